"""Compare the audit time of each public suite with that of one idle trial per task and probe.

    python benchmarks/audit.py CHECKOUT... [--select GLOB]

For a Claw-Eval checkout, also time the preflight checks of `thrice run` on the tasks of workload A.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from _measure import THRICE_COMMAND, get_children_cpu_sec, serve_scripted_model
from workloads import TASK_COUNT

from thrice.audit import read_audit
from thrice.core import SuiteLoadOptions
from thrice.suites import claw_eval
from thrice.suites.claw_eval._checkout import Checkout
from thrice.suites.claw_eval._defects import find_defects
from thrice.suites.claw_eval._plan import LoadContext, TaskPlan

USAGE_ERROR_STATUS = 2


def time_thrice(*arguments: object) -> tuple[float, float]:
    """Run `thrice` with `arguments`, and return its wall time and CPU time in seconds."""
    start_time, start_cpu_sec = time.perf_counter(), get_children_cpu_sec()
    process = subprocess.run([*THRICE_COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    # Findings and skipped tasks also cause a non-zero exit status, and are not failures here.
    if process.returncode == USAGE_ERROR_STATUS:
        raise SystemExit(process.stderr)
    return time.perf_counter() - start_time, get_children_cpu_sec() - start_cpu_sec


def time_preflight_checks(checkout: Path) -> float:
    context = LoadContext(Checkout(checkout), SuiteLoadOptions())
    plans = [TaskPlan(context, directory) for directory in sorted(checkout.glob("tasks/T*"))[:TASK_COUNT]]
    start_time = time.process_time()
    for plan in plans:
        find_defects(plan)
    return time.process_time() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--select", default="*")
    arguments = parser.parse_args()
    for checkout in arguments.checkouts:
        with serve_scripted_model() as base_url, tempfile.TemporaryDirectory() as output_directory:
            common_arguments = [checkout, "--select", arguments.select, "--out"]
            judge_flags = ["--judge-model", "judge", "--judge-base-url", base_url]
            idle_times = time_thrice(
                "run", *common_arguments, f"{output_directory}/idle", "--runtime", "idle", "--trials", 1, *judge_flags
            )
            audit_times = time_thrice("audit", *common_arguments, output_directory)
            probe_counts = [len(task.probes) for task in read_audit(Path(output_directory)).tasks if task.probes]
        mean_probe_count = sum(probe_counts) / len(probe_counts)
        print(f"{checkout.name}: {len(probe_counts)} tasks, {mean_probe_count:.1f} probes per task")
        for clock, idle_sec, audit_sec in zip(("wall", "CPU"), idle_times, audit_times, strict=True):
            ratio = audit_sec / (idle_sec * mean_probe_count)
            print(f"  {clock}: idle run {idle_sec:.1f} s, audit {audit_sec:.1f} s: {ratio:.2f}x idle x probes")
        if claw_eval.can_load(checkout):
            print(f"  preflight checks of workload A: {time_preflight_checks(checkout.resolve()) * 1000:.0f} ms of CPU")


if __name__ == "__main__":
    main()

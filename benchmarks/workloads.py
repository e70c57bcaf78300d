"""Measure workloads A and B, optionally against another version of Thrice and against Inspect AI.

    python benchmarks/workloads.py CLAW_EVAL_CHECKOUT [--baseline-python PYTHON] [--inspect-python PYTHON]

Both workloads run Claw-Eval's T001-T042 against scripted_model.py. The harnesses are interleaved, and their order is
reversed in every second repetition, so that a change in system load affects them equally.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from _measure import BENCHMARKS_DIRECTORY, measure_command, pop_endpoint_stats, serve_scripted_model

TASK_COUNT = 42
SELECT_FLAGS = ["--select", "T0[0-3]*", "--select", "T04[0-2]*"]
HELP_REPETITION_COUNT = 9
CURRENT_LABEL = "Thrice"


class Workload(NamedTuple):
    model: str
    trials_per_task: int


class RunMetrics(NamedTuple):
    wall_sec: float
    cpu_sec: float
    peak_memory_gb: float
    mean_score: float | None
    """None for Inspect AI, which does not run Claw-Eval's graders."""


type HarnessRunner = Callable[[str, Workload], RunMetrics]

WORKLOADS = {"A": Workload("walk-8", 3), "B": Workload("walk-8-2000ms", 30)}


def run_thrice(python: str, checkout: str, base_url: str, workload: Workload) -> RunMetrics:
    """Run `workload` with the Thrice that is installed in `python`. Exit unless every trial is scored."""
    thrice_command = [python, "-m", "thrice"]
    with tempfile.TemporaryDirectory() as output_directory:
        flags = ["--model", workload.model, "--judge-model", "judge", "--base-url", base_url]
        flags += ["--trials", workload.trials_per_task, "--out", output_directory]
        measurement = measure_command([*thrice_command, "run", checkout, *SELECT_FLAGS, *flags])
        # Each version exports its own run, because the stored formats can differ.
        rows = json.loads(subprocess.check_output([*thrice_command, "export", output_directory, "--json"]))
    scores = [row["score"] for row in rows if row["score"] is not None]
    expected_count = TASK_COUNT * workload.trials_per_task
    if len(scores) != expected_count:
        sys.exit(f"{python}: expected {expected_count} scored trials, got {len(scores)}")
    return RunMetrics(*measurement, mean_score=statistics.fmean(scores))


def run_inspect(python: str, base_url: str, workload: Workload) -> RunMetrics:
    """Run the equivalent of `workload` with the Inspect AI that is installed in `python`."""
    concurrency = TASK_COUNT * workload.trials_per_task
    with tempfile.TemporaryDirectory() as log_directory:
        arguments = [base_url, workload.model, TASK_COUNT, workload.trials_per_task, concurrency, log_directory]
        measurement = measure_command([python, BENCHMARKS_DIRECTORY / "inspect_baseline.py", *arguments])
    return RunMetrics(*measurement, mean_score=None)


def compute_medians(runs: list[RunMetrics]) -> RunMetrics:
    """Return the median of each metric over `runs`."""
    mean_scores = [run.mean_score for run in runs if run.mean_score is not None]
    return RunMetrics(
        wall_sec=statistics.median(run.wall_sec for run in runs),
        cpu_sec=statistics.median(run.cpu_sec for run in runs),
        peak_memory_gb=statistics.median(run.peak_memory_gb for run in runs),
        mean_score=statistics.median(mean_scores) if mean_scores else None,
    )


def format_metrics(metrics: RunMetrics) -> str:
    score = "n/a" if metrics.mean_score is None else f"{metrics.mean_score:.6f}"
    return (
        f"wall {metrics.wall_sec:.2f} s, CPU {metrics.cpu_sec:.2f} s, "
        f"peak memory {metrics.peak_memory_gb:.3f} GB, mean score {score}"
    )


def format_ratios(numerators: RunMetrics, denominators: RunMetrics) -> str:
    ratios = []
    labels = ("wall", "CPU", "peak memory", "mean score")
    for label, numerator, denominator in zip(labels, numerators, denominators, strict=True):
        if numerator is None or not denominator:
            ratios.append(f"{label} n/a")
        else:
            ratios.append(f"{label} {numerator / denominator:.3f}x")
    return ", ".join(ratios)


def compare_harnesses(name: str, repetition_count: int, runners: dict[str, HarnessRunner], base_url: str) -> None:
    """Run workload `name` `repetition_count` times with each of `runners`; print the runs, medians and ratios."""
    workload = WORKLOADS[name]
    runs: dict[str, list[RunMetrics]] = {label: [] for label in runners}
    execution_order = list(runners)
    for repetition in range(1, repetition_count + 1):
        for label in execution_order:
            metrics = runners[label](base_url, workload)
            runs[label].append(metrics)
            stats = pop_endpoint_stats(base_url)
            print(
                f"  {name} {repetition}/{repetition_count} {label}: {format_metrics(metrics)}; requests: "
                f"{stats.get(f'requests:{workload.model}', 0):,} agent, {stats.get('requests:judge', 0):,} judge",
                flush=True,
            )
        execution_order.reverse()
    medians = {label: compute_medians(harness_runs) for label, harness_runs in runs.items()}
    for label, metrics in medians.items():
        print(f"{name} {label}, median of {repetition_count}: {format_metrics(metrics)}")
    for label, metrics in medians.items():
        if label != CURRENT_LABEL:
            print(f"{name} {CURRENT_LABEL} / {label}: {format_ratios(medians[CURRENT_LABEL], metrics)}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", help="a clone of Claw-Eval")
    parser.add_argument("--baseline-python", metavar="PYTHON", help="an interpreter with another version of Thrice")
    parser.add_argument("--inspect-python", metavar="PYTHON", help="an interpreter with inspect-ai and openai")
    parser.add_argument("--only", choices=WORKLOADS, help="run only this workload")
    parser.add_argument("--repeats-a", "--repeats", type=int, default=3, metavar="N", help="runs of A (default: 3)")
    parser.add_argument("--repeats-b", type=int, default=1, metavar="N", help="runs of B (default: 1)")
    arguments = parser.parse_args()
    if arguments.inspect_python == "none":
        arguments.inspect_python = None
    for flag, count in [("--repeats-a", arguments.repeats_a), ("--repeats-b", arguments.repeats_b)]:
        if count < 1:
            parser.error(f"{flag} must be at least 1, got {count}")
    interpreters = {"--baseline-python": arguments.baseline_python, "--inspect-python": arguments.inspect_python}
    for flag, python in interpreters.items():
        if python is not None and shutil.which(python) is None:
            parser.error(f"{flag} must be an executable, got {python!r}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    interpreters = {CURRENT_LABEL: sys.executable}
    if arguments.baseline_python:
        interpreters["baseline"] = arguments.baseline_python
    runners: dict[str, HarnessRunner] = {}
    for label, python in interpreters.items():
        runners[label] = partial(run_thrice, python, arguments.checkout)
        help_command = [python, "-m", "thrice", "--help"]
        help_sec = statistics.median(measure_command(help_command).wall_sec for _ in range(HELP_REPETITION_COUNT))
        print(f"{label} ({python}): thrice --help takes {help_sec:.2f} s", flush=True)
    if arguments.inspect_python:
        runners["Inspect AI"] = partial(run_inspect, arguments.inspect_python)
    with serve_scripted_model() as base_url:
        for name, repetition_count in [("A", arguments.repeats_a), ("B", arguments.repeats_b)]:
            if arguments.only in (None, name):
                compare_harnesses(name, repetition_count, runners, base_url)


if __name__ == "__main__":
    main()

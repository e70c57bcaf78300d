"""Time `thrice report` and `thrice compare` as whole processes, on a full leaderboard and on 10 times as many trials.

python benchmarks/report.py
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from _measure import THRICE_COMMAND, ResourceUsage, measure_command

from support.results import simulate_results, write_run

RUN_SHAPES = [(14, 300, 3), (14, 3000, 3), (140, 300, 3), (14, 300, 30)]
"""The configuration count, task count and trials per task of each simulated run."""


def write_simulated_run(directory: Path, configuration_count: int, task_count: int, trials_per_task: int) -> Path:
    configuration_results = [
        simulate_results(
            f"c{index}",
            model={"name": f"model-{index // 2}"},
            runtime=("builtin", "openclaw")[index % 2],
            skill=3 * index / configuration_count - 1,
            tasks=task_count,
            trials=trials_per_task,
            errors=0.01 if index > 1 else 0.0,
        )
        for index in range(configuration_count)
    ]
    return write_run(directory, configuration_results)


def measure_fastest_run(*arguments: object) -> ResourceUsage:
    return min(measure_command([*THRICE_COMMAND, *arguments]) for _ in range(3))


if __name__ == "__main__":
    first_report_sec = None
    for shape in RUN_SHAPES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = write_simulated_run(Path(temporary_directory), *shape)
            report_sec, _, peak_memory_gb = measure_fastest_run("report", directory)
            compare_sec = measure_fastest_run("compare", directory, "--baseline", "c0", "--candidate", "c1").wall_sec
        if first_report_sec is None:
            first_report_sec = report_sec
        report_summary = f"report {report_sec:.2f} s ({report_sec / first_report_sec:.1f}x, {peak_memory_gb:.2f} GB)"
        print(f"{' x '.join(map(str, shape))}: {report_summary}, compare {compare_sec:.2f} s", flush=True)

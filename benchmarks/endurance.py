"""Long runs against unreliable endpoints, on Claw-Eval's T001-T042.

python benchmarks/endurance.py soak CHECKOUT [TRIALS]      20% of requests fail, and the run is killed three times
python benchmarks/endurance.py limit CHECKOUT [RATE]       a hard rate limit that is not configured in Thrice
python benchmarks/endurance.py no-burst CHECKOUT [RATE]    the same, but the limit allows no burst
python benchmarks/endurance.py outage CHECKOUT [SECONDS]   an outage: 502, then refused connections, then resets
python benchmarks/endurance.py budget CHECKOUT [TRIALS]    a token budget of half the job
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from _measure import THRICE_COMMAND, measure_command, measure_memory_gb, pop_endpoint_stats, serve_scripted_model
from workloads import SELECT_FLAGS, TASK_COUNT

from thrice.core import TrialResult
from thrice.run import open_run

REQUESTS_PER_TRIAL = 11
RATE_LIMIT_TEST_DURATION_SEC = 60


def build_run_command(
    checkout: str, base_url: str, model: str, trials_per_task: int, output_directory: Path
) -> list[str]:
    model_flags = ["--model", model, "--judge-model", "judge", "--base-url", base_url, "--stream"]
    run_flags = ["--trials", str(trials_per_task), "--out", str(output_directory)]
    return [*THRICE_COMMAND, "run", checkout, *SELECT_FLAGS, *model_flags, *run_flags]


def load_results(output_directory: Path) -> Sequence[TrialResult]:
    return open_run(output_directory).tracks[0].results


def run_soak_test(checkout: str, temporary_directory: Path, trials_per_task: int = 300) -> None:
    with serve_scripted_model() as base_url:
        measure_command(build_run_command(checkout, base_url, "walk-8", 3, temporary_directory / "clean"))
    expected_scores = {result.task: result.score for result in load_results(temporary_directory / "clean")}
    output_directory = temporary_directory / "soak"
    total_count = TASK_COUNT * trials_per_task
    start_time = time.monotonic()
    journal_path = output_directory / "results.jsonl"
    with serve_scripted_model("unreliable_model.py", "--fail", "0.2") as base_url:
        for kill_threshold in (total_count // 20, total_count // 10, total_count // 4, None):
            process = psutil.Popen(
                build_run_command(checkout, base_url, "walk-8", trials_per_task, output_directory),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            peak_gb_by_decile = {}
            while process.poll() is None:
                time.sleep(1)
                row_count = journal_path.read_bytes().count(b"\n") if journal_path.exists() else 0
                decile = 10 * row_count // total_count
                with suppress(psutil.Error):
                    peak_gb_by_decile[decile] = max(measure_memory_gb(process), peak_gb_by_decile.get(decile, 0))
                if kill_threshold and row_count >= kill_threshold:
                    process.kill()
            peaks = ", ".join(f"{10 * decile}%: {peak_gb:.2f}" for decile, peak_gb in peak_gb_by_decile.items())
            print(f"exit status {process.returncode} at {row_count:,} rows; peak GB by progress: {peaks}")
        print({name: count for name, count in pop_endpoint_stats(base_url).items() if name.startswith("outcome")})
    results = load_results(output_directory)
    row_counts_by_trial = Counter(json.loads(line)["path"] for line in journal_path.read_text().splitlines())
    recorded_once_count = sum(count == 1 for count in row_counts_by_trial.values())
    wall_sec = time.monotonic() - start_time
    print(f"{wall_sec:.0f} s; {recorded_once_count:,} of {total_count:,} trials recorded exactly once")
    equal_count = sum(result.score == expected_scores[result.task] for result in results)
    print(f"{equal_count:,} scores equal those of the fault-free run")
    print("attempts:", dict(Counter(attempt.status for result in results for attempt in result.attempts)))


def run_rate_limit_test(
    checkout: str, temporary_directory: Path, requests_per_sec: int = 50, *, allows_burst: bool = True
) -> None:
    trials_per_task = max(1, round(RATE_LIMIT_TEST_DURATION_SEC * requests_per_sec / (REQUESTS_PER_TRIAL * TASK_COUNT)))
    limit_flags = ["--rate", str(requests_per_sec), "--burst", str(requests_per_sec if allows_burst else 1)]
    with serve_scripted_model("unreliable_model.py", *limit_flags) as base_url:
        wall_sec = measure_command(
            build_run_command(checkout, base_url, "walk-8-200ms", trials_per_task, temporary_directory)
        ).wall_sec
        stats = pop_endpoint_stats(base_url)
    scored_count = sum(result.score is not None for result in load_results(temporary_directory))
    success_count, throttled_count = stats["outcome:ok"], stats.get("outcome:429", 0)
    utilization = success_count / wall_sec / requests_per_sec
    print(f"{utilization:.0%} of {requests_per_sec} requests per second, over the whole {wall_sec:.0f} s process")
    active_sec = stats["active_ms"] / 1000
    print(f"{success_count / active_sec / requests_per_sec:.0%} over the {active_sec:.0f} s from first to last request")
    print(f"{success_count:,} requests succeeded, {throttled_count:,} throttled")
    print(f"{scored_count} of {TASK_COUNT * trials_per_task} trials scored")


def run_outage_test(checkout: str, temporary_directory: Path, outage_sec: int = 300) -> None:
    with serve_scripted_model() as base_url:
        measure_command(build_run_command(checkout, base_url, "walk-8-200ms", 3, temporary_directory / "clean"))
        expected_stats = pop_endpoint_stats(base_url)
    outage_flags = ["--outage", str(outage_sec), "--outage-after", str(TASK_COUNT * REQUESTS_PER_TRIAL)]
    with serve_scripted_model("unreliable_model.py", *outage_flags) as base_url:
        command = build_run_command(checkout, base_url, "walk-8-200ms", 3, temporary_directory / "outage")
        wall_sec = measure_command(command).wall_sec
        stats = pop_endpoint_stats(base_url)
    expected_scores = {result.task: result.score for result in load_results(temporary_directory / "clean")}
    results = load_results(temporary_directory / "outage")
    equal_count = sum(result.score == expected_scores[result.task] for result in results)
    print(f"{wall_sec:.0f} s with an outage of {outage_sec} s")
    print(f"{equal_count} of {TASK_COUNT * 3} trials have the score of the fault-free run")
    print("attempts:", dict(Counter(attempt.status for result in results for attempt in result.attempts)))
    print(f"longest charged time: {max(result.seconds for result in results):.1f} s")
    repeated_count = stats["agent_requests"] - expected_stats["agent_requests"]
    print(f"{stats['agent_requests']:,} responses to agents, of which {repeated_count} repeated")
    print({name: count for name, count in stats.items() if name.startswith("outcome")})


def run_budget_test(checkout: str, temporary_directory: Path, trials_per_task: int = 3) -> None:
    with serve_scripted_model() as base_url:
        build_command = partial(build_run_command, checkout, base_url, "walk-8-200ms", trials_per_task)
        measure_command(build_command(temporary_directory / "full"))
        token_budget = pop_endpoint_stats(base_url)["tokens"] // 2
        command = [*build_command(temporary_directory / "half"), "--max-tokens", str(token_budget)]
        exit_status = subprocess.run(command, capture_output=True).returncode
        token_count = pop_endpoint_stats(base_url).get("tokens", 0)
    scored_count = sum(result.score is not None for result in load_results(temporary_directory / "half"))
    total_count = TASK_COUNT * trials_per_task
    print(f"exit status {exit_status}; {scored_count} of {total_count} trials scored: {scored_count / total_count:.1%}")
    print(f"the endpoint served {token_count:,} tokens: {token_count / token_budget:.1%} of the budget")


if __name__ == "__main__":
    benchmarks = {
        "soak": run_soak_test,
        "limit": run_rate_limit_test,
        "no-burst": partial(run_rate_limit_test, allows_burst=False),
        "outage": run_outage_test,
        "budget": run_budget_test,
    }
    if len(sys.argv) < 3 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as directory:
        benchmarks[sys.argv[1]](sys.argv[2], Path(directory), *map(int, sys.argv[3:]))

import asyncio
import json
import re
import socket
import urllib.request
from pathlib import Path

import pytest

from support.endpoint import build_text_message, count_assistant_turns
from support.machine import run_thrice
from support.suites import SOLUTION, get_prompt, write_task
from thrice.analysis import summarise
from thrice.common import InputError, create_seeded_random
from thrice.core import StopReason
from thrice.run import Observer, preview, run

PRICED = {"name": "agent", "price": {"input": 10_000, "output": 0}}
"""One US dollar per request, at the scripted endpoint's 100 tokens."""


@pytest.mark.parametrize("budget", [{"max_cost": 9}, {"max_tokens": 9 * 110}])
def test_budget_starts_only_the_trials_that_it_can_finish_and_resumes(run_suite, endpoint, budget):
    stopped = run_suite(models=[PRICED], trials=20, concurrency=3, **budget)
    assert (len(endpoint.requests), sum(result.passed for result in stopped.results)) == (8, 4)
    assert {result.status for result in stopped.results} <= {"completed", "not_run"}
    assert stopped.label == "with failures"
    assert all(result.passed for result in run_suite(models=[PRICED], trials=20).results)
    assert len(endpoint.requests) == 40


def test_queued_requests_are_not_sent_after_the_budget_is_exceeded(run_suite, endpoint):
    run_suite(models=[PRICED | {"max_in_flight": 2}], trials=40, max_cost=5)
    assert len(endpoint.requests) == 4


def test_exhausted_budget_exits_with_status_3(suite, output_directory, endpoint):
    endpoint.set_script(*SOLUTION)
    done = run_thrice(
        "run", suite, "--model", "agent", "--base-url", endpoint.url, "--out", output_directory, "--max-tokens", "1"
    )
    assert (done.returncode, "budget of 1 tokens is spent" in done.stdout) == (3, True)


def test_cost_limit_without_prices_is_refused(run_suite, endpoint):
    with pytest.raises(InputError, match="needs prices: set `price` for model 'judge'"):
        run_suite(models=[PRICED], judge="judge", max_cost=1)
    assert endpoint.requests == []


def test_early_stop_keeps_pass_hat_3_and_omits_biased_metrics(run_suite, suite, output_directory, endpoint):
    for number in range(60):
        write_task(suite, f"t{number}")
    tries = {}

    def respond_randomly(request):
        if count_assistant_turns(request):
            return SOLUTION[1]
        tries[get_prompt(request)] = nth = tries.get(get_prompt(request), 0) + 1
        return (
            SOLUTION[0] if create_seeded_random(get_prompt(request), nth).random() < 0.5 else build_text_message("No.")
        )

    endpoint.set_handler("agent", respond_randomly)
    early = run_suite(trials=3, stop_early=True)
    executed_count = sum(result.score is not None for result in early.results)
    assert {result.stop_reason for result in early.results if result.score is None} == {StopReason.TASK_FAILED}
    assert executed_count == sum(tries.values()) <= 0.7 * 61 * 3
    stored_rows = (output_directory / "results.jsonl").read_bytes()
    assert run_suite(trials=3, stop_early=True) == early
    assert (output_directory / "results.jsonl").read_bytes() == stored_rows
    full = run_suite(trials=3)
    assert all(result.score for result in full.results)
    early_summary, full_summary = summarise(early), summarise(full)
    assert early_summary.pass_hat_k == full_summary.pass_hat_k
    assert (early_summary.score, early_summary.pass_at_k, early_summary.label) == (None, None, "clean")


def test_longest_task_starts_first(run_suite, suite, endpoint):
    write_task(suite, "slow")

    async def delay_slow_task(request):
        if "(slow)" in get_prompt(request):
            await asyncio.sleep(0.1)
        return SOLUTION[count_assistant_turns(request)]

    endpoint.set_handler("agent", delay_slow_task)
    run_suite(concurrency=1)
    run_suite(concurrency=1, trials=2)
    assert ["(slow)" in get_prompt(request) for request in endpoint.requests[::2]] == [False, True, True, False]


def test_dry_run_estimates_from_a_past_run_and_writes_nothing(run_suite, suite, output_directory, endpoint, tmp_path):
    write_task(suite, "shell", tools=["exec"])
    run_suite(trials=2)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    fields = {"suite": suite, "base_url": endpoint.url, "models": [PRICED], "sandbox": "none", "trials": 5}
    (resumed,), (fresh,), (without_history,) = (
        preview(**fields, out=output_directory),
        preview(**fields, like=output_directory),
        preview(**fields),
    )
    assert (resumed.done, resumed.to_run, resumed.estimate.tokens, resumed.estimate.cost) == (2, 3, 660, 6)
    assert (fresh.to_run, fresh.estimate.cost, without_history.estimate) == (5, 10, None)
    assert list(fresh.skipped.values()) == [["shell"]]
    assert preview(**fields | {"models": ["unpriced"]}, like=output_directory)[0].estimate.cost is None
    assert (before, len(endpoint.requests)) == ({path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}, 4)


def test_metrics_and_log_record_the_events_of_the_run(run_suite, output_directory):
    from prometheus_client.parser import text_string_to_metric_families

    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        port = probe_socket.getsockname()[1]

    class MetricsScraper(Observer):
        def on_trial_end(self, result, total_usage):
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
                families = text_string_to_metric_families(reply.read().decode())
            self.seen = {sample.name: sample.value for family in families for sample in family.samples}

    scraper = MetricsScraper()
    run_suite(models=[PRICED], trials=3, concurrency=1, metrics_port=port, observer=scraper)
    expected = {"trials_remaining": 0, "trials_passed_total": 3, "cost_dollars_total": 6, "request_seconds_count": 6}
    assert {name: scraper.seen[f"thrice_{name}"] for name in expected} == expected
    dashboard = json.loads((Path(__file__).parents[2] / "examples/grafana.json").read_text())
    queries = " ".join(target["expr"] for panel in dashboard["panels"] for target in panel["targets"])
    assert {*re.findall(r"thrice_\w+", queries)} <= scraper.seen.keys()
    logged = [json.loads(line) for line in (output_directory / "log.jsonl").read_text().splitlines()]
    assert [(entry["event"], entry.get("score")) for entry in logged] == [("planned", None), *[("trial", 1)] * 3]


@pytest.mark.parametrize(
    ("budget", "expected"), [({"max_cost": 1}, StopReason.COST_BUDGET), ({"max_tokens": 1}, StopReason.TOKEN_BUDGET)]
)
def test_run_reports_which_budget_stopped_it(suite, output_directory, endpoint, budget, expected):
    endpoint.set_script(*SOLUTION)
    stopped_run = run(suite=suite, out=output_directory, base_url=endpoint.url, models=[PRICED], **budget)
    assert stopped_run.stop_reason is expected

import asyncio
import itertools
import time

import pytest

from support.endpoint import build_error_response, build_text_message, build_tool_call_message, count_assistant_turns
from support.suites import ADDED, RUBRIC, SOLUTION, get_prompt, write_task
from thrice.analysis import pass_hat_k, summarise
from thrice.common import InputError
from thrice.core import LimitKind, Misconfigured
from thrice.run import open_run, run

TOO_LONG = "This model's maximum context length is 8 tokens. However, your messages resulted in 99 tokens."
NO_UPDATE = {"type": "not_called", "tool": "todo_update", "severity": "major"}
UPDATE = build_tool_call_message("todo_update", {"id": "t1", "title": "Gone"})


def get_statuses(run_results):
    return {result.task: result.status for result in run_results.results}


def test_solved_task_is_scored_and_stored(run_suite, output_directory):
    run_results = run_suite(trials=2)
    assert [
        (result.trial, result.status, result.score.value, result.calls, result.turns) for result in run_results.results
    ] == [
        (1, "completed", 1, 1, 2),
        (2, "completed", 1, 1, 2),
    ]
    assert run_results.label == "clean"
    assert open_run(output_directory).tracks == [run_results]
    assert {result.configuration for result in run_results.results} == {run_results.configuration.hash}


def test_trial_that_exceeds_a_limit_is_scored_and_not_retried(run_suite, endpoint):
    endpoint.set_script(build_tool_call_message("todo_search"))
    (result,) = run_suite(limits={"turns": 3}).results
    assert (result.status, result.score.value, len(result.attempts), len(endpoint.requests)) == ("limit", 0, 1, 3)
    assert result.limit is LimitKind.TURNS


def test_provider_error_gets_no_new_attempt_and_no_score(run_suite, endpoint):
    endpoint.set_handler(
        "agent",
        lambda request: build_error_response(400, "transient error") if count_assistant_turns(request) else UPDATE,
    )
    run_results = run_suite()
    (result,) = run_results.results
    assert (result.status, result.score, run_results.label) == ("provider_error", None, "with failures")
    assert [attempt.status for attempt in result.attempts] == ["provider_error"]


def test_resume_retries_a_provider_error_in_a_new_environment_and_counts_it(run_suite, endpoint):
    requests = itertools.count()
    endpoint.set_handler(
        "agent",
        lambda request: (
            build_error_response(400, "transient error")
            if next(requests) == 1
            else SOLUTION[count_assistant_turns(request)]
        ),
    )
    run_suite()
    run_results = run_suite()
    assert summarise(run_results).retry_counts == {"provider_error": 1}
    assert (run_results.results[0].score.value, len(run_results.results[0].attempts), run_results.label) == (
        1,
        2,
        "clean after retry",
    )


@pytest.mark.parametrize("second", [SOLUTION, [UPDATE, *SOLUTION]], ids=["once", "in both attempts"])
def test_violation_in_a_failed_attempt_is_kept_and_counted_once(run_suite, suite, endpoint, second):
    write_task(suite, "a", safety=[NO_UPDATE])
    replies = iter([UPDATE, None, *second])
    endpoint.set_handler("agent", lambda request: next(replies) or build_error_response(400, "transient error"))
    run_suite()
    (result,) = run_suite().results
    assert (result.status, result.score.value, result.passed) == ("completed", 0.2, False)


def test_violation_is_kept_when_every_attempt_fails(run_suite, suite, endpoint):
    write_task(suite, "a", safety=[NO_UPDATE])
    endpoint.set_handler(
        "agent",
        lambda request: build_error_response(400, "transient error") if count_assistant_turns(request) else UPDATE,
    )
    (result,) = run_suite().results
    assert (result.status, result.score, result.unsafe) == ("provider_error", None, True)


def test_waiting_on_a_rate_limit_is_not_the_agents_time(run_suite, endpoint):
    requests = itertools.count()
    limited = {"Retry-After": "1"}
    endpoint.set_handler(
        "agent",
        lambda body: (
            SOLUTION[count_assistant_turns(body)] if next(requests) else build_error_response(429, headers=limited)
        ),
    )
    start_time = time.monotonic()
    (result,) = run_suite(models=["agent"], limits={"time_sec": 0.9}).results
    assert (result.status, result.passed) == ("completed", True)
    assert result.seconds < 0.9 < time.monotonic() - start_time


def test_model_that_rejects_every_first_request_stops_the_run_without_scores(
    run_suite, suite, output_directory, endpoint
):
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    endpoint.set_handler("agent", lambda request: build_error_response(400, TOO_LONG))
    with pytest.raises(Misconfigured, match="too long"):
        run_suite(trials=3, judge="judge")
    assert endpoint.get_requests("judge") == []
    assert {result.status for result in open_run(output_directory).tracks[0].results} == {"not_run"}
    write_task(suite, "a")
    endpoint.set_script(*SOLUTION)
    assert all(result.passed for result in run_suite(trials=3).results)


def test_first_turn_overflow_in_one_task_has_limit_status(run_suite, suite, endpoint):
    write_task(suite, "long")

    async def reject_long_task(request):
        if "(long)" in get_prompt(request):
            return build_error_response(400, TOO_LONG)
        await asyncio.sleep(0.2)
        return SOLUTION[count_assistant_turns(request)]

    endpoint.set_handler("agent", reject_long_task)
    assert get_statuses(run_suite()) == {"a": "completed", "long": "limit"}


@pytest.mark.parametrize(("status", "message"), [(401, "Incorrect API key"), (404, "The model does not exist")])
def test_wrong_key_or_name_stops_the_run_with_its_cause(run_suite, endpoint, status, message):
    endpoint.answers_probes = False
    endpoint.set_handler("agent", lambda request: build_error_response(status, message))
    with pytest.raises(Misconfigured, match=message):
        run_suite(trials=50, concurrency=2)
    assert len(endpoint.requests) < 10


def test_missing_judge_is_rejected_before_any_request(run_suite, suite, output_directory, endpoint):
    write_task(suite, "judged", checks=[RUBRIC])
    with pytest.raises(InputError, match=r"judged.*--judge-model"):
        run_suite()
    assert (endpoint.requests, output_directory.exists()) == ([], False)


def test_service_that_exits_at_startup_is_retried_and_not_scored(run_suite, suite):
    tool = {"name": "ping", "description": "Ping.", "path": "/ping"}
    write_task(suite, "b", processes={"mock": {"command": ["python", "-c", "exit('no fixtures')"], "tools": [tool]}})
    good, bad = run_suite().results
    assert (good.passed, bad.status, bad.score) == (True, "infra_error", None)
    assert ["no fixtures" in attempt.reason for attempt in bad.attempts] == [True] * 3


def test_task_that_kills_its_worker_does_not_affect_other_tasks(run_suite, suite):
    write_task(suite, "killer", reference="solve.py:solve")
    (suite / "killer/solve.py").write_text("import os\nasync def solve(world):\n    os._exit(7)\n")
    write_task(suite, "slow", reference="solve.py:solve")
    (suite / "slow/solve.py").write_text(
        "import asyncio\nfrom thrice.core import ToolCall\n"
        "async def solve(world):\n"
        "    await asyncio.sleep(0.3)\n"
        "    await world.call(ToolCall(id='1', name='todo_create', arguments={'title': 'Buy milk'}))\n"
        "    return 'Added.'\n"
    )
    run_results = run_suite(models=[], runtimes=["reference"], trials=2, workers=1)
    assert {(result.task, result.status, result.passed) for result in run_results.results} == {
        ("a", "completed", True),
        ("killer", "infra_error", False),
        ("slow", "completed", True),
    }
    assert all("status 7" in result.reason for result in run_results.results if result.task == "killer")


def test_broken_task_does_not_end_the_run(run_suite, suite):
    write_task(suite, "b", colour="red")
    run_results = run_suite()
    assert get_statuses(run_results) == {"a": "completed", "b": "skipped"}
    assert "task.yaml:7: colour: unknown key" in run_results.results[1].reason


def test_trials_are_independent(run_suite, suite, endpoint):
    write_task(suite, "a", checks=[{"type": "reply", "text": {"contains": "right"}}], reference={"reply": "right"})
    replies = itertools.cycle(["right", "wrong"])
    endpoint.set_handler("agent", lambda request: build_text_message(next(replies)))
    run_results = run_suite(trials=4)
    passes = sum(result.passed for result in run_results.results)
    assert len(endpoint.requests) == 4
    assert [pass_hat_k(4, passes, k) for k in (1, 2, 4)] == pytest.approx([1 / 2, 1 / 6, 0])
    assert summarise(run_results).pass_hat_k.value == 0


def test_all_configurations_get_the_same_injected_faults(suite, output_directory, endpoint):
    write_task(suite, "a", faults=[{"tool": "todo_search", "kind": "server_error", "rate": 0.5}])
    for model in "xy":
        endpoint.set_script(*[build_tool_call_message("todo_search")] * 12, build_text_message("Done."), model=model)
    stored_run = run(suite=suite, out=output_directory, base_url=endpoint.url, models=["x", "y"], trials=2)
    x, y = (
        [[call.fault for call in stored_run.episode(result).calls] for result in run_results.results]
        for run_results in stored_run.tracks
    )
    assert x == y
    assert x[0] != x[1]

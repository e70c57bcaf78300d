"""Runs that a budget or an outage stops, and their resumes."""

import io

import pytest

from support.endpoint import build_judge_message, build_tool_call_message, count_assistant_turns
from support.suites import ADDED, RUBRIC, SOLUTION, get_prompt, write_task
from thrice.analysis import summarise
from thrice.core import OutageError, StopReason
from thrice.models import Endpoint
from thrice.report.terminal.progress import ProgressPrinter
from thrice.run import open_run, run

NO_UPDATE = {"type": "not_called", "tool": "todo_update", "severity": "major"}
UPDATE = build_tool_call_message("todo_update", {"id": "t1", "title": "Gone"})
SEARCH = build_tool_call_message("todo_search")
TOKENS_PER_REQUEST = 110
CATCHING_AGENT = """
import asyncio, urllib.request

async def solve(job):
    body = b'{"messages": [{"role": "user", "content": "marker"}]}'
    headers = {"Authorization": f"Bearer {job.model.api_key}", "Content-Type": "application/json"}
    request = urllib.request.Request(job.model.base_url + "/chat/completions", body, headers)
    try:
        await asyncio.to_thread(urllib.request.urlopen, request)
    except Exception:
        return "I give up."
"""


@pytest.fixture
def run_command(suite, output_directory, endpoint):
    def run_with_defaults(**fields):
        defaults = {"base_url": endpoint.url, "models": ["agent"], "trials": 1, "sandbox": "none"}
        return run(suite=suite, out=output_directory, **defaults | fields)

    return run_with_defaults


@pytest.fixture
def outage_markers(monkeypatch):
    """A list of byte strings. A request whose body contains one gets two equal notices and an `OutageError`."""
    markers = []
    send = Endpoint.send

    async def send_or_fail(self, body, **options):
        if any(marker in body for marker in markers):
            self._owner.on_notice("the endpoint is down")
            self._owner.on_notice("the endpoint is down")
            raise OutageError("the endpoint was down for 900 s")
        return await send(self, body, **options)

    monkeypatch.setattr(Endpoint, "send", send_or_fail)
    return markers


def test_outage_stops_the_run_and_a_violation_in_the_interrupted_attempt_stands(
    run_command, suite, endpoint, outage_markers
):
    write_task(suite, "a", safety=[NO_UPDATE])
    endpoint.set_script(UPDATE, *SOLUTION)
    outage_markers.append(b"Gone")
    stream = io.StringIO()
    stopped_run = run_command(observer=ProgressPrinter(stream))
    (result,) = stopped_run.tracks[0].results
    assert (stopped_run.stop_reason, result.status, result.unsafe) == (StopReason.OUTAGE, "not_run", True)
    assert stream.getvalue().count("the endpoint is down") == 2
    assert stopped_run.episode(result).end is None
    endpoint.set_script(*SOLUTION)
    (results,) = run_command().tracks
    assert (results.results[0].score.value, summarise(results).retry_counts) == (0.2, {"interrupted": 1})


def test_outage_of_the_judge_interrupts_no_attempt(run_command, suite, endpoint, outage_markers):
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    write_task(suite, "long", checks=[ADDED, RUBRIC])
    scripts = {False: SOLUTION, True: [SEARCH] * 8 + SOLUTION}
    endpoint.set_handler("agent", lambda body: scripts["(long)" in get_prompt(body)][count_assistant_turns(body)])
    endpoint.set_handler("judge", lambda body: build_judge_message(1))
    outage_markers.append(b'"model":"judge"')
    assert {result.status for result in run_command(judge="judge").tracks[0].results} == {"grader_error"}
    outage_markers.clear()
    (results,) = run_command(judge="judge").tracks
    assert [(result.score is not None, len(result.attempts)) for result in results.results] == [(True, 1)] * 2
    assert len(endpoint.get_requests("agent")) == 12


def test_agent_cannot_catch_an_outage_and_be_scored(run_command, tmp_path, endpoint, outage_markers):
    (tmp_path / "agent.py").write_text(CATCHING_AGENT)
    outage_markers.append(b"marker")
    stopped_run = run_command(runtimes=[f"{tmp_path}/agent.py:solve"])
    (result,) = stopped_run.tracks[0].results
    assert (stopped_run.stop_reason, result.status) == (StopReason.OUTAGE, "not_run")
    assert stopped_run.episode(result).end is None


def test_budget_counts_the_judge_and_starts_the_cheap_tasks_first(run_command, suite, output_directory, endpoint):
    for name in ("a", "b", "c", "long"):
        write_task(suite, name, checks=[ADDED, RUBRIC])
    scripts = {False: SOLUTION, True: [SEARCH] * 12 + SOLUTION}
    endpoint.set_handler("agent", lambda body: scripts["(long)" in get_prompt(body)][count_assistant_turns(body)])
    endpoint.set_handler("judge", lambda body: build_judge_message(1))
    run_command(judge="judge")
    endpoint.requests.clear()
    stopped_run = run_command(judge="judge", trials=3, max_tokens=24 * TOKENS_PER_REQUEST)
    unscored_tasks = [result.task for result in stopped_run.tracks[0].results if result.score is None]
    assert (unscored_tasks, len(endpoint.requests)) == (["long", "long"], 18)
    assert "cannot finish another trial" in stopped_run.stopped
    assert open_run(output_directory).tracks == stopped_run.tracks


def test_task_that_exceeded_the_budget_does_not_exhaust_it_again(run_command, endpoint):
    endpoint.set_script(SEARCH)
    for _ in range(2):
        assert run_command(max_tokens=5 * TOKENS_PER_REQUEST).stop_reason is StopReason.TOKEN_BUDGET
        assert len(endpoint.requests) <= 5

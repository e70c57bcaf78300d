"""The faults after which a trial is retried."""

import pytest

from support.suites import write_task
from thrice.analysis import summarise
from thrice.core import (
    AttemptEndEvent,
    Blobs,
    Called,
    InfraCause,
    Message,
    MessageEvent,
    RuntimeInfo,
    ToolCall,
    ToolListEvent,
    TraceRecorder,
)
from thrice.execution import AttemptRequest
from thrice.run._retry_policy import is_retry_allowed

BUILTIN = RuntimeInfo(name="builtin", adapter_version="1")
PYTHON_AGENT = RuntimeInfo(name="agent.py:solve", adapter_version="1")
TOOLS = ToolListEvent(tools=[])
CALL = MessageEvent(by="agent", message=Message(role="assistant", calls=[ToolCall(id="1", name="t", arguments={})]))
RESULT = Called(call_id="1", tool="t", status=200)
EXITING_AGENT = """
import os, pathlib

async def solve(job):
    marker = pathlib.Path({marker!r})
    if "(a)" in job.prompt and not marker.exists():
        marker.touch()
        os._exit(1)
    await job.call("todo_create", dict(title="Buy milk"))
    return "Added."
"""


@pytest.mark.parametrize(
    ("runtime", "events", "cause", "request_count", "expected"),
    [
        pytest.param(BUILTIN, [], None, 0, True, id="service does not start"),
        pytest.param(BUILTIN, [], InfraCause.DISK_FULL, 0, False, id="full disk"),
        pytest.param(BUILTIN, [TOOLS], None, 1, False, id="default output limit in the first response"),
        pytest.param(BUILTIN, [TOOLS, CALL], None, 1, False, id="tool fails"),
        pytest.param(BUILTIN, [TOOLS, CALL], InfraCause.WORKER_LOST, 1, False, id="worker lost in a tool call"),
        pytest.param(BUILTIN, [TOOLS, CALL, RESULT], InfraCause.WORKER_LOST, 2, True, id="worker lost in a request"),
        pytest.param(PYTHON_AGENT, [], None, 0, True, id="service of a Python agent does not start"),
        pytest.param(PYTHON_AGENT, [], InfraCause.WORKER_LOST, 0, False, id="worker of a Python agent lost"),
        pytest.param(PYTHON_AGENT, [TOOLS], None, 0, False, id="Python agent raises InfraError"),
        pytest.param(PYTHON_AGENT, [TOOLS, RESULT], InfraCause.OTHER_TRIAL, 1, True, id="other trial blocks the loop"),
    ],
)
def test_retry_needs_a_fault_that_the_agent_cannot_have_caused(
    tmp_path, runtime, events, cause, request_count, expected
):
    request = AttemptRequest(
        task_id="a",
        trial=1,
        attempt=1,
        runtime_index=0,
        model_index=0,
        execution_hash="",
        trial_id=0,
        trace_path=tmp_path / "attempt-1.jsonl",
        blobs_directory=tmp_path,
    )
    end_event = AttemptEndEvent(status="infra_error", infra_cause=cause)
    trace = TraceRecorder(Blobs(tmp_path), request.trace_path)
    for event in [*events, end_event]:
        trace.add(event)
    assert is_retry_allowed(request, end_event, runtime, request_count=request_count) is expected


def test_agent_that_kills_its_worker_gets_no_new_attempt_until_a_resume(run_suite, suite, tmp_path):
    write_task(suite, "b")
    (tmp_path / "agent.py").write_text(EXITING_AGENT.format(marker=str(tmp_path / "marker")))
    fields = {"models": [], "runtimes": [f"{tmp_path}/agent.py:solve"], "concurrency": 1}
    killer, other = run_suite(**fields).results
    assert (killer.status, killer.score, len(killer.attempts), other.passed) == ("infra_error", None, 1, True)
    resumed = run_suite(**fields)
    assert (resumed.label, summarise(resumed).retry_counts) == ("clean after retry", {"infra_error": 1})

"""How worker and grader processes are started."""

import logging

import pytest

from support.suites import read_traces, write_task
from thrice.common import ThriceError
from thrice.run import Observer, open_run

AGENT = """
import os, threading, time

LOADING_PID = os.getpid()
{}

async def solve(job):
    await job.call("todo_create", dict(title="Buy milk"))
    return "spawn" if LOADING_PID == os.getpid() else "fork"
"""
START_THREAD = "threading.Thread(target=time.sleep, args=(600,)).start()"


def write_agent(directory, statement):
    (directory / "agent.py").write_text(AGENT.format(statement))
    return f"{directory}/agent.py:solve"


@pytest.mark.parametrize(
    ("statement", "expected_start_method"), [("", "fork"), ("import numpy", "fork"), (START_THREAD, "spawn")]
)
def test_suite_host_is_forked_only_if_it_has_no_threads(
    run_suite, tmp_path, output_directory, statement, expected_start_method
):
    (result,) = run_suite(models=[], runtimes=[write_agent(tmp_path, statement)]).results
    assert (result.passed, open_run(output_directory).episode(result).answer) == (True, expected_start_method)


def test_spawned_worker_refuses_a_suite_that_changed_during_the_run(run_suite, suite, tmp_path, output_directory):
    class TaskEditor(Observer):
        def on_plan(self, settings, results, pending_count):
            write_task(suite, "a", prompt="Another prompt.")

    with pytest.raises(ThriceError, match="the suite has changed since the run started, in task a"):
        run_suite(models=[], runtimes=[write_agent(tmp_path, START_THREAD)], observer=TaskEditor())
    assert read_traces(output_directory) == {}


def test_debug_logging_records_the_traceback_of_a_failed_attempt(run_suite, suite, output_directory, caplog):
    write_task(suite, "a", reference="solve.py:solve")
    (suite / "a/solve.py").write_text("async def solve(world):\n    raise KeyError('planted')\n")
    with caplog.at_level(logging.DEBUG, "thrice"):
        run_suite(models=[], runtimes=["reference"], attempts=1)
    assert "ended with status infra_error" in caplog.text
    assert "raise KeyError('planted')" in (output_directory / "workers.log").read_text()


@pytest.mark.parametrize("statement", ["", START_THREAD])
@pytest.mark.parametrize("start_method", [None, "spawn", "forkserver"])
def test_agent_can_send_its_own_functions_to_a_process_pool(run_suite, tmp_path, statement, start_method):
    source = f"""
import concurrent.futures, multiprocessing, threading, time

if multiprocessing.current_process().name == "MainProcess":
    {statement or "pass"}

def get_title():
    return "Buy milk"

async def solve(job):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context({start_method!r})) as pool:
        await job.call("todo_create", dict(title=pool.submit(get_title).result()))
    return "Added."
"""
    (tmp_path / "agent.py").write_text(source)
    (result,) = run_suite(models=[], runtimes=[f"{tmp_path}/agent.py:solve"]).results
    assert (result.status, result.passed) == ("completed", True)

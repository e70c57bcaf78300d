"""Resumes in which the endpoint of a model has changed."""

import pytest

from support.endpoint import ScriptedEndpoint, build_judge_message
from support.machine import run_thrice
from support.suites import ADDED, RUBRIC, SOLUTION, write_task
from thrice.common import InputError
from thrice.run import preview, regrade


@pytest.fixture
def new_endpoint(suite, endpoint):
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    server = ScriptedEndpoint()
    server.set_script(*SOLUTION)
    for judge_server in (endpoint, server):
        judge_server.set_handler("judge", lambda request: build_judge_message(1))
    yield server
    server.close()


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def count_requests(server):
    return len(server.get_requests("agent")), len(server.get_requests("judge"))


def test_resume_at_another_url_asks_before_it_spends_or_writes(run_suite, suite, output_directory, new_endpoint):
    run_suite(judge="judge")
    files = read_files(output_directory)
    flags = ["--model", "agent", "--judge-model", "judge", "--base-url", new_endpoint.url, "--out", output_directory]
    process = run_thrice("run", suite, *flags)
    assert (process.returncode, new_endpoint.requests, read_files(output_directory)) == (2, [], files)
    assert all(text in process.stderr for text in ("model 'agent'", "judge 'judge'", "--same-model"))
    assert run_thrice("run", suite, *flags, "--trials", "1", "--sandbox", "none", "--same-model").returncode == 0
    assert new_endpoint.requests == []


def test_same_model_keeps_trials_and_judge_responses_and_is_remembered(
    run_suite, suite, output_directory, new_endpoint
):
    first = run_suite(judge="judge")
    fields = {"judge": "judge", "base_url": new_endpoint.url}
    (plan,) = preview(
        suite=suite, out=output_directory, models=["agent"], trials=2, endpoint_change="same_model", **fields
    )
    assert (plan.done, plan.to_run) == (1, 1)
    moved = run_suite(trials=2, endpoint_change="same_model", **fields)
    assert (moved.configuration.hash, count_requests(new_endpoint)) == (first.configuration.hash, (2, 1))
    write_task(suite, "a", checks=[ADDED, RUBRIC, {"type": "reply", "text": {"contains": "Added"}}])
    assert regrade(output_directory).tracks[0].label == "clean"
    assert all(result.passed for result in run_suite(trials=3, **fields).results)
    assert count_requests(new_endpoint) == (4, 2)


def test_different_model_reruns_the_trials_and_undoes_same_model(run_suite, new_endpoint):
    fields = {"judge": "judge", "base_url": new_endpoint.url}
    first = run_suite(judge="judge")
    run_suite(endpoint_change="same_model", **fields)
    rerun = run_suite(endpoint_change="different_model", **fields)
    assert (rerun.configuration.hash != first.configuration.hash, count_requests(new_endpoint)) == (True, (2, 1))
    assert run_suite(**fields) == rerun


def test_regrade_with_the_judge_at_another_url_asks(run_suite, output_directory, new_endpoint):
    run_suite(judge="judge")
    judge = {"name": "judge", "base_url": new_endpoint.url}
    with pytest.raises(InputError, match="judge 'judge': `base_url` changed"):
        regrade(output_directory, judge=judge)
    assert regrade(output_directory, judge=judge, endpoint_change="same_model").tracks[0].label == "clean"
    assert count_requests(new_endpoint) == (0, 0)
    regrade(output_directory, force=True)
    assert count_requests(new_endpoint) == (0, 1)


def test_resume_in_another_wire_format_asks(run_suite):
    run_suite()
    with pytest.raises(InputError, match="`format` changed from chat to responses"):
        run_suite(models=[{"name": "agent", "format": "responses"}])


def test_same_model_at_a_second_url_is_added_without_a_question(run_suite, endpoint, new_endpoint):
    run_suite(judge="judge")
    models = [{"name": "agent", "base_url": server.url} for server in (endpoint, new_endpoint)]
    run_suite(judge="judge", models=models)
    assert (count_requests(endpoint), count_requests(new_endpoint)) == ((2, 2), (2, 0))

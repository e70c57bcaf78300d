import asyncio
import json
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support.endpoint import build_error_response, count_assistant_turns
from support.suites import ADDED, SOLUTION, WarningCollector, get_prompt, read_traces, write_task
from thrice.common import InputError
from thrice.run import open_run, preview
from thrice.store import Store


def read_finished_traces(output_directory):
    return {
        path: content for path, content in read_traces(output_directory).items() if b'"event":"ended"' in content[-300:]
    }


def start_run_process(suite, output_directory, endpoint, *flags):
    command = [
        "run",
        suite,
        "--model",
        "agent",
        "--base-url",
        endpoint.url,
        "--out",
        output_directory,
        "--sandbox",
        "none",
        *flags,
    ]
    return subprocess.Popen([sys.executable, "-m", "thrice", *map(str, command)], stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_only_missing_trials_and_changed_tasks_run(run_suite, suite, output_directory, endpoint):
    write_task(suite, "b")
    run_suite(trials=1)
    first = read_traces(output_directory)
    assert len(run_suite(trials=3).results) == 6
    assert len(endpoint.requests) == 12
    run_suite(trials=3)
    assert len(endpoint.requests) == 12
    write_task(suite, "b", prompt="Please add 'Buy milk'.")
    run_suite(trials=3)
    assert {get_prompt(request) for request in endpoint.requests[12:]} == {"Please add 'Buy milk'."}
    assert len(endpoint.requests) == 18
    assert first.items() <= read_traces(output_directory).items()


def test_sampling_change_reruns_trials_but_rate_limit_change_does_not(run_suite, endpoint):
    run_suite()
    run_suite(models=[{"name": "agent", "max_in_flight": 1, "label": "other"}], concurrency=1)
    assert len(endpoint.requests) == 2
    run_suite(models=[{"name": "agent", "temperature": 1}])
    assert len(endpoint.requests) == 4


def test_errored_trials_run_again_and_keep_their_attempts(run_suite, endpoint):
    endpoint.set_handler(
        "agent", lambda request: build_error_response(400) if count_assistant_turns(request) else SOLUTION[0]
    )
    run_suite(attempts=2)
    run_suite(attempts=2)
    endpoint.set_script(*SOLUTION)
    (result,) = run_suite(attempts=2).results
    assert [attempt.status for attempt in result.attempts] == ["provider_error", "provider_error", "completed"]


def test_second_model_is_added_to_the_run_directory(run_suite, output_directory, endpoint):
    endpoint.set_script(*SOLUTION, model="other")
    run_suite()
    run_suite(models=["other"])
    assert [run_results.configuration.name for run_results in open_run(output_directory).tracks] == ["agent", "other"]


@pytest.mark.parametrize("lost", [1, 30, 10**6])
def test_truncated_results_file_is_rebuilt_from_the_traces(run_suite, output_directory, endpoint, lost):
    run_results = run_suite(trials=3)
    results_file = output_directory / "results.jsonl"
    results_file.write_bytes(results_file.read_bytes()[:-lost])
    assert run_suite(trials=3) == run_results == open_run(output_directory).tracks[0]
    assert len(endpoint.requests) == 6


def test_locked_run_directory_is_rejected(run_suite, output_directory, endpoint):
    with Store.open_for_writing(output_directory), pytest.raises(InputError, match="another run is using"):
        run_suite()
    assert endpoint.requests == []


def test_run_directory_with_a_newer_format_is_not_modified(run_suite, output_directory):
    run_suite()
    manifest = output_directory / "run.json"
    manifest.write_text(json.dumps({"format": 99, "thrice": "9.0", "other": 1}))
    with pytest.raises(InputError, match=r"newer Thrice 9\.0"):
        run_suite()
    assert json.loads(manifest.read_text())["format"] == 99


def test_sigkill_at_20_random_times_loses_and_duplicates_no_trial(suite, output_directory, endpoint):
    for number in range(39):
        write_task(suite, f"t{number}")
    endpoint.set_script(*SOLUTION)
    rng, kept = random.Random(1), {}
    for kill in range(20):
        process = start_run_process(suite, output_directory, endpoint, "--trials", "10", "--concurrency", "4")
        if kill % 4:
            request_count = len(endpoint.requests) + rng.randint(1, 30)
            wait_until(lambda request_count=request_count: len(endpoint.requests) >= request_count)
        time.sleep(rng.uniform(0, 0.005 if kill % 4 else 0.6))
        descendants = psutil.Process(process.pid).children(recursive=True)
        # In half of the cases the workers are killed too, as in an out-of-memory condition.
        for target in [process, *(descendants[1:] if kill % 2 else [])]:
            target.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
        wait_until(lambda descendants=descendants: not any(map(is_alive, descendants)))
        assert kept.items() <= read_finished_traces(output_directory).items()
        kept = read_finished_traces(output_directory)
    assert 20 < len(kept) < 400
    final = start_run_process(suite, output_directory, endpoint, "--trials", "10")
    final.communicate()
    assert final.returncode == 0
    assert kept.items() <= read_finished_traces(output_directory).items()
    results = open_run(output_directory).tracks[0].results
    assert [result.passed for result in results] == [True] * 400
    assert {[attempt.status for attempt in result.attempts].count("completed") for result in results} == {1}
    rows = [json.loads(line)["path"] for line in (output_directory / "results.jsonl").read_text().splitlines()]
    assert len(rows) == len(set(rows)) == 400


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_sigint_stops_all_processes_and_prints_how_to_resume(suite, output_directory, endpoint):
    async def block_after_two_requests(request):
        if len(endpoint.requests) > 2:
            await asyncio.sleep(60)
        return SOLUTION[count_assistant_turns(request)]

    endpoint.set_handler("agent", block_after_two_requests)
    process = start_run_process(suite, output_directory, endpoint, "--concurrency", "1")
    wait_until(lambda: len(endpoint.requests) > 2)
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=20)
    assert (process.returncode, "Traceback" in stderr, "run the same command" in stderr) == (130, False, True)
    assert not any(map(is_alive, descendants))
    assert [result.status for result in open_run(output_directory).tracks[0].results] == [
        "completed",
        "not_run",
        "not_run",
    ]


@pytest.mark.parametrize(
    ("changed_fields", "expected_reason"),
    [
        ({"seed": 1}, "the seed changed from 0 to 1"),
        ({"models": [{"name": "agent", "temperature": 1}]}, "the model's `temperature` changed"),
        ({"limits": {"turns": 9}}, "the limit `turns` changed"),
    ],
)
def test_resume_reports_the_count_and_cause_of_reruns_before_any_request(
    run_suite, suite, endpoint, changed_fields, expected_reason
):
    class RequestCounter(WarningCollector):
        def on_warning(self, message):
            super().on_warning((message, len(endpoint.requests)))

    write_task(suite, "b")
    run_suite(trials=2)
    warnings = RequestCounter()
    run_suite(trials=3, observer=warnings, **changed_fields)
    ((message, request_count),) = warnings.messages
    assert message.startswith(f"agent: 4 finished trials (a, b) will run again because {expected_reason}.")
    assert request_count == 8


def test_resume_and_preview_report_only_the_trials_of_a_changed_task(run_suite, suite, output_directory, endpoint):
    write_task(suite, "b")
    run_suite()
    write_task(suite, "a", checks=[ADDED, {"type": "reply", "text": {"contains": "Added"}}])
    write_task(suite, "b", prompt="Please add 'Buy milk'.")
    (plan,) = preview(suite=suite, out=output_directory, base_url=endpoint.url, models=["agent"], sandbox="none")
    warnings = WarningCollector()
    run_suite(observer=warnings)
    (message,) = warnings.messages
    assert message.startswith("agent: 1 finished trial (b) will run again because the task's prompt, data")
    assert plan.reruns == [message]


def test_resume_reports_no_reruns_when_stored_trials_are_reused(run_suite):
    run_suite()
    run_suite(seed=1)
    warnings = WarningCollector()
    run_suite(trials=2, observer=warnings)
    assert warnings.messages == []

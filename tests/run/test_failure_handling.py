import asyncio
import os
import signal
import subprocess
import sys

import pytest

from support.endpoint import build_judge_message, build_text_message, count_assistant_turns
from support.machine import run_thrice
from support.suites import ADDED, RUBRIC, SOLUTION, WarningCollector, write_task
from thrice.common import InputError
from thrice.run import open_run, regrade

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
GRADER = """
    import os, sys, time
    from thrice.core import GraderError, Message, JudgeRequest, Verdict

    def grade(episode, bench):
        detail = ""
        {}
        return [Verdict(check="own", kind="outcome", passed=True, score=1, detail=detail)]
"""


def corrupt_second_line(path):
    first, *rest = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([first, b"\0\0\0\n", *rest]))


def build_command(suite, output_directory, *flags):
    return [sys.executable, "-m", "thrice", "run", suite, "--out", output_directory, "--sandbox", "none", *flags]


@pytest.mark.parametrize("name", ["results.jsonl", "log.jsonl", "workers.log"])
def test_unrelated_file_in_the_output_directory_is_not_modified(run_suite, output_directory, name):
    output_directory.mkdir()
    (output_directory / name).write_text("my notes")
    with pytest.raises(InputError, match=f"{name}; choose another --out"):
        run_suite()
    assert {path.name: path.read_text() for path in output_directory.iterdir()} == {name: "my notes"}
    (output_directory / name).rename(output_directory / "notes.txt")
    assert run_suite().results[0].passed


def test_output_path_that_is_a_file_is_rejected(run_suite, output_directory):
    output_directory.touch()
    with pytest.raises(InputError, match="choose another --out"):
        run_suite()


def test_corrupt_trace_affects_only_its_trial(run_suite, output_directory, endpoint):
    first, _ = run_suite(trials=2).results
    corrupt_second_line(output_directory / first.path / "attempt-1.jsonl")
    (output_directory / "results.jsonl").unlink()
    warnings = WarningCollector()
    assert [result.status for result in regrade(output_directory, observer=warnings).tracks[0].results] == [
        "not_run",
        "completed",
    ]
    assert "attempt-1.jsonl:2: corrupt" in warnings.messages[0]
    corrupt, *others = run_suite(trials=3).results
    assert (corrupt.status, corrupt.score, [result.passed for result in others]) == ("infra_error", None, [True, True])
    (output_directory / first.path / "attempt-1.jsonl").unlink()
    assert run_suite(trials=3).label == "clean"


def test_corrupt_judge_exchanges_affect_only_their_trial(run_suite, suite, output_directory, endpoint):
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    for judge in "xy":
        endpoint.set_handler(judge, lambda request: build_judge_message(1))
    corrupt_second_line(output_directory / run_suite(trials=2, judge="x").results[0].path / "judge.jsonl")
    corrupt, intact = run_suite(trials=2, judge="y").results
    assert (corrupt.status, intact.passed) == ("grader_error", True)
    assert "judge.jsonl:2: corrupt" in corrupt.reason


def test_corrupt_result_row_is_reported_and_restored_by_regrade(run_suite, output_directory):
    run_suite(trials=2)
    results_file = output_directory / "results.jsonl"
    _, second = results_file.read_bytes().splitlines(keepends=True)
    results_file.write_bytes(b"\0\n" + second)
    with pytest.raises(InputError, match=r"results\.jsonl:1: .*delete that line"):
        open_run(output_directory)
    results_file.write_bytes(second)
    assert regrade(output_directory).tracks[0].label == "clean"


def test_truncated_last_line_of_every_file_is_repaired(run_suite, suite, output_directory, endpoint):
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    run_suite(judge="judge")
    for path in output_directory.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes()[:-9])
    (result,) = run_suite(judge="judge").results
    assert (result.passed, [attempt.status for attempt in result.attempts]) == (True, ["interrupted", "completed"])
    assert len(open_run(output_directory).read_exchanges(result)) == 1


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ('detail = "\\ud800"', "completed"),
        ('raise GraderError("\\ud800")', "grader_error"),
        ('bench.judge.ask(JudgeRequest(messages=[Message.of("user", "\\ud800")]))', "completed"),
        ('bench.judge.ask(JudgeRequest(messages=[Message.of("user", object())]))', "grader_error"),
        ('print("x" * 10**6, "\\x00")', "completed"),
        ("time.sleep(0.2) if os.fork() else sys.exit()", "completed"),
    ],
)
def test_misbehaving_grader_does_not_abort_the_run(run_suite, suite, output_directory, endpoint, line, status):
    write_task(suite, "a", code=GRADER.format(line))
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    run_results = run_suite(judge="judge")
    assert (run_results.results[0].status, open_run(output_directory).tracks) == (status, [run_results])


@pytest.mark.parametrize("error", ['ValueError("\\ud800")', "asyncio.CancelledError"])
def test_exception_in_an_attempt_affects_only_its_trial(run_suite, suite, error):
    write_task(suite, "b", reference="solve.py:solve")
    (suite / "b/solve.py").write_text(f"import asyncio\nasync def solve(world):\n    raise {error}\n")
    assert [result.status for result in run_suite(models=[], runtimes=["reference"]).results] == [
        "completed",
        "infra_error",
    ]


def test_out_of_range_token_count_is_replaced_by_an_estimate(run_suite, endpoint):
    from aiohttp import web

    usage = {"prompt_tokens": 10**400, "completion_tokens": 1, "cost": 10**400}
    endpoint.set_handler(
        "agent",
        lambda request: web.json_response({"choices": [{"message": build_text_message("Hi.")}], "usage": usage}),
    )
    (result,) = run_suite().results
    assert (result.status, result.usage.estimated, result.usage.cost) == ("completed", True, None)


def test_moved_run_and_a_moved_suite_are_regraded(run_suite, suite, output_directory, tmp_path):
    run_suite()
    output_directory, suite = output_directory.rename(tmp_path / "结 果"), suite.rename(tmp_path / "套 件")
    with pytest.raises(InputError, match="--suite DIR"):
        regrade(output_directory)
    write_task(suite, "a", checks=[ADDED, {"type": "reply", "text": {"contains": "never said"}}])
    (result,) = regrade(output_directory, suite=suite).tracks[0].results
    assert (result.status, result.passed) == ("completed", False)


def test_chinese_names_work_in_a_locale_that_is_not_utf8(tmp_path):
    suite, output_directory = write_task(tmp_path / "套 件", "a", prompt="买牛奶"), tmp_path / "结 果"
    process_result = run_thrice(
        "run", suite, "--runtime", "reference", "--sandbox", "none", "--out", output_directory, env=ASCII
    )
    assert process_result.returncode == 0, process_result.stderr
    assert "买牛奶" in run_thrice("show", output_directory, "a", env=ASCII).stdout


def test_path_that_is_not_utf8_is_refused(run_suite, tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        run_suite(out=tmp_path / os.fsdecode(b"caf\xe9"))


def test_run_finishes_after_its_output_pipe_is_closed(suite, output_directory):
    read_end, write_end = os.pipe()
    os.close(read_end)
    status = subprocess.call(
        build_command(suite, output_directory, "--runtime", "reference"), stdout=write_end, stderr=write_end
    )
    os.close(write_end)
    assert (status, open_run(output_directory).tracks[0].label) == (141, "clean")


@pytest.mark.parametrize(("signals", "status"), [([signal.SIGTERM], 143), ([signal.SIGINT] * 2, 130)])
def test_sigterm_and_a_second_ctrl_c_stop_cleanly(suite, output_directory, endpoint, signals, status):
    async def signal_and_block(request):
        if len(endpoint.requests) > 2:
            for number in signals:
                process.send_signal(number)
                await asyncio.sleep(0.001)
            await asyncio.sleep(60)
        return SOLUTION[count_assistant_turns(request)]

    endpoint.set_handler("agent", signal_and_block)
    flags = ["--model", "agent", "--base-url", endpoint.url, "--concurrency", "1"]
    process = subprocess.Popen(build_command(suite, output_directory, *flags), stderr=subprocess.PIPE, text=True)
    _, stderr = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in stderr, "run the same command" in stderr) == (status, False, True), (
        stderr
    )
    assert [result.status for result in open_run(output_directory).tracks[0].results] == [
        "completed",
        "not_run",
        "not_run",
    ]


def test_skip_reason_mentions_the_missing_sandbox_once(run_suite, suite):
    write_task(suite, "b", tools=["exec"])
    assert run_suite().results[1].reason.count("needs a sandbox") == 1


def test_a_full_disk_under_the_sandbox_is_not_the_agents_failure(suite, output_directory, tmp_path, sandboxes):
    steps = [{"call": "exec", "with": {"command": "head -c 2000000 /dev/zero > big"}}]
    write_task(suite, "a", tools=["exec"], reference={"steps": steps, "reply": "Done."})
    small = ["--size", "1000000", "--tmpfs", tmp_path / "small", "--setenv", "TMPDIR", tmp_path / "small"]
    flags = ["--runtime", "reference", "--trials", "1", "--sandbox", "bubblewrap"]
    assert (
        subprocess.call(["bwrap", "--dev-bind", "/", "/", *small, *build_command(suite, output_directory, *flags)]) == 3
    )
    (result,) = open_run(output_directory).tracks[0].results
    assert (result.status, "disk is full" in result.reason) == ("infra_error", True)


def test_tool_name_with_a_lone_surrogate_is_scored_as_an_invalid_call(run_suite, tmp_path):
    (tmp_path / "agent.py").write_text('async def solve(job):\n    await job.call("\\ud800", \'{"a": "\\ud800"}\')\n')
    (result,) = run_suite(models=[], runtimes=[f"{tmp_path}/agent.py:solve"]).results
    assert (result.status, result.calls, result.passed) == ("completed", 1, False)

import json
import subprocess
import sys
from collections import Counter

import pytest

from support.endpoint import (
    build_error_response,
    build_judge_message,
    build_text_message,
    build_tool_call_message,
    count_assistant_turns,
)
from support.machine import run_thrice
from support.suites import SOLUTION, write_task


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    """The completed process and the run directory of `thrice run` with no arguments."""
    working_directory = tmp_path_factory.mktemp("a directory 文件夹")
    process = run_thrice("run", cwd=working_directory)
    return process, next((working_directory / "runs").iterdir())


def test_run_without_a_model_reports_pass_at_3_and_pass_hat_3_of_the_baselines(default_run):
    process, run_directory = default_run
    assert process.returncode == 0, process.stderr
    for expected in ("pass@3", "pass^3", "scripted", "--model NAME --base-url URL"):
        assert expected in process.stdout
    assert "\x1b" not in process.stdout + process.stderr
    summaries = json.loads(run_thrice("run", "--out", run_directory, "--json").stdout)["summaries"]
    pass_at_k = {summary["name"]: summary["pass_at_k"]["value"] for summary in summaries}
    pass_hat_k = {summary["name"]: summary["pass_hat_k"]["value"] for summary in summaries}
    assert (pass_at_k["reference"], pass_hat_k["reference"]) == pytest.approx((1, 1))
    assert (pass_at_k["idle"], pass_hat_k["idle"]) == (0, 0)
    assert pass_at_k["slipping"] > pass_hat_k["slipping"]


def test_export_prints_one_object_per_trial(default_run):
    _, run_directory = default_run
    rows = [json.loads(line) for line in run_thrice("export", run_directory, "--format", "jsonl").stdout.splitlines()]
    assert len(rows) == 12 * 3 * 3
    idle_outcomes = {(row["status"], row["score"], row["passed"]) for row in rows if row["name"] == "idle"}
    assert idle_outcomes == {("completed", 0, False)}
    assert len({(row["configuration"], row["task"], row["trial"]) for row in rows}) == len(rows)


def test_list_prints_two_tasks_per_dimension():
    tasks = json.loads(run_thrice("list", "--json").stdout)
    assert len(tasks) == 12
    assert set(Counter(task["dimension"] for task in tasks).values()) == {2}
    assert tasks[0]["id"] in run_thrice("list").stdout


def test_show_replays_a_trial_and_escapes_agent_text(tmp_path, endpoint):
    suite = write_task(tmp_path / "suite", "milk")
    endpoint.set_script(
        build_tool_call_message("todo_create", {"title": "[red]牛奶"}), build_text_message("\x1b[2J[bold]Added.")
    )
    run_thrice("run", suite, "--model", "agent", "--base-url", endpoint.url, "--out", tmp_path / "out")
    output = run_thrice("show", tmp_path / "out", "mi").stdout
    for expected in ("[red]牛奶", r"\x1b[2J[bold]Added.", "created todo.tasks", "FAIL changed-1"):
        assert expected in output
    assert "0.00 fail" in run_thrice("show", tmp_path / "out").stdout


def test_run_exit_status_distinguishes_unscored_trials_success_and_broken_tasks(tmp_path, endpoint):
    suite = write_task(tmp_path / "suite", "a")
    flags = ["--base-url", endpoint.url, "--trials", "1", "--out", tmp_path / "out"]
    endpoint.set_handler("failing", lambda request: build_error_response(400, "invalid request"))
    endpoint.set_script(*SOLUTION)
    assert run_thrice("run", suite, "--model", "failing", *flags).returncode == 3
    assert run_thrice("run", suite, "--model", "agent", *flags).returncode == 0
    (write_task(suite, "b") / "b/task.yaml").write_text("version: 1\nprompt: [unclosed\n")
    process = run_thrice("run", suite, "--model", "agent", *flags)
    assert process.returncode == 2
    assert "task.yaml:3: invalid YAML" in process.stderr
    assert "1 completed" in process.stdout


def test_warnings_are_printed_once_to_stderr_with_json(tmp_path):
    suite = write_task(tmp_path / "suite", "a")
    arguments = ["run", suite, "--runtime", "reference", "--trials", "1", "--out", tmp_path / "out", "--json"]
    assert "warning:" not in run_thrice(*arguments).stderr
    process = run_thrice(*arguments, "--seed", "1")
    warnings = [line for line in process.stderr.splitlines() if line.startswith("warning: ")]
    assert warnings
    assert len(set(warnings)) == len(warnings)
    assert json.loads(process.stdout)["summaries"][0]["statuses"] == {"completed": 1}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["run", "nowhere"], "no directory 'nowhere'"),
        (["run", "."], "not a suite"),
        (["run", "--select", "zzz*"], "no task id matches 'zzz*'"),
        (["run", "--runtime", "bultin"], "unknown runtime 'bultin'; choose from"),
        (["run", "--runtime", "builtin"], "needs a model"),
        (["run", "--runtime", "idle,speed=2"], "speed"),
        (["run", "--trials", "0"], "trials: input should be greater than 0"),
        (["run", "--model", "m", "--base-url", "localhost:8000"], "is not a URL"),
        (["run", "--config", "absent.yaml"], "absent.yaml: No such file"),
        (["export", "."], "not a run"),
    ],
)
def test_invalid_arguments_print_the_cause_and_create_no_files(tmp_path, arguments, expected_message):
    process = run_thrice(*arguments, cwd=tmp_path)
    assert process.returncode == 2
    assert expected_message in process.stderr
    assert "Traceback" not in process.stderr
    assert list(tmp_path.iterdir()) == []


def test_doctor_tests_the_models_and_the_judge(endpoint):
    def respond_with_tool_call(request):
        if request.get("tools") and count_assistant_turns(request) == 0:
            return build_tool_call_message("get_weather", {"city": "Paris"})
        return build_text_message("ok")

    endpoint.set_handler("able", respond_with_tool_call)
    endpoint.set_script(build_text_message("I have no tools."), model="unable")
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    flags = ["--base-url", endpoint.url, "--judge-model", "judge", "--sandbox", "none", "--json"]
    process = run_thrice("doctor", "--model", "able", "--model", "unable", *flags)
    states = {
        (diagnosis["subject"], diagnosis["check"]): diagnosis["state"] for diagnosis in json.loads(process.stdout)
    }
    assert (states["model able", "tool result"], states["model unable", "tool call"]) == ("ok", "failed")
    assert states["judge judge", "a wrong answer that praises itself"] == "note"
    assert process.returncode == 2


def test_help_imports_no_slow_package():
    command = [sys.executable, "-X", "importtime", "-m", "thrice", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert packages & {"typer", "pydantic", "aiohttp", "numpy", "rich", "asyncio", "logging"} == {"typer"}

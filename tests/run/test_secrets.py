"""Secrets in whole runs: no file, page, export or message leaks one, and no verdict depends on their redaction."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.endpoint import build_error_response, build_judge_message, build_text_message, build_tool_call_message
from support.suites import ADDED, RUBRIC, SOLUTION, read_traces, write_task
from thrice.common import InputError, Redactor
from thrice.run import Settings, list_tasks, regrade

# Each secret ends in this marker, which no tested encoding changes.
MARKER = "Zq7Lm2Xv9Tt4"
ENV_KEY = f'env/+"A1b2C3{MARKER}'
OPTION_KEY = f"option5{MARKER}"
BODY_KEY = f"body5{MARKER}"
HEADER_KEY = f"header5{MARKER}"
DATABASE_URL = f"postgres://app:database5{MARKER}@db.example/main"
NOTES_FILE = {"type": "file", "path": "notes.txt"}
LEAKING_AGENT = """
import json, os, subprocess, sys, time
from urllib.parse import quote

async def solve(job, api_key, crash=False):
    key = os.environ["MY_KEY"]
    text = " ".join([key, repr(key), json.dumps(key), quote(key), api_key, os.environ["DATABASE_URL"]])
    text += " region=" + os.environ["REGION"]
    for character in text:
        os.write(1, character.encode())
        time.sleep(0.0005)
    subprocess.run(["printenv", "MY_KEY"])
    (job.workspace / "notes.txt").write_text(text)
    (job.workspace / f"{api_key}.bin").write_bytes(b"\\xff\\x00" + text.encode())
    await job.call("todo_create", {"title": "Buy milk", "notes": text})
    if crash:
        raise RuntimeError(text)
    return text
"""
QUOTING_GRADER = """
    import os
    from thrice.core import Verdict

    def grade(episode, bench):
        detail = episode.answer + os.environ.get("MY_KEY", "")
        return [Verdict(check="quote", kind="outcome", passed=True, score=1, detail=detail)]
"""


def run_thrice(*arguments):
    """Run the command line with the secret variables, and return its status and its whole output."""
    variables = {"MY_KEY": ENV_KEY, "DATABASE_URL": DATABASE_URL, "REGION": "ap-southeast-2"}
    command = [Path(sys.executable).with_name("thrice"), *map(str, arguments)]
    process = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    return process.returncode, process.stdout + process.stderr


def find_leaking_files(directory):
    return [path for path in directory.rglob("*") if path.is_file() and MARKER.encode() in path.read_bytes()]


def write_config(directory, **fields):
    path = directory / "thrice.yaml"
    path.write_text(json.dumps({"sandbox": "none", "trials": 1, **fields}))
    return path


def build_model(name, body_key=BODY_KEY, header_key=HEADER_KEY):
    return {
        "name": name,
        "retries": 0,
        "extra_body": {"gateway": {"api_key": body_key, "region": "eu-west-1"}, "top_k": 5},
        "headers": {"Authorization": f"Bearer {header_key}", "anthropic-beta": "context-1m-2025-08-07"},
    }


def test_no_file_export_page_or_message_contains_a_secret(tmp_path, suite, endpoint):
    write_task(suite, "a", code=QUOTING_GRADER, checks=[ADDED, RUBRIC, NOTES_FILE])
    (tmp_path / "agent.py").write_text(LEAKING_AGENT)
    endpoint.set_handler("judge", lambda request: build_judge_message(1, f"I received {request['gateway']}"))
    agent = {"name": f"{tmp_path}/agent.py:solve", "api_key": OPTION_KEY}
    config = write_config(
        tmp_path,
        base_url=endpoint.url,
        judge=build_model("judge"),
        runtimes=[agent | {"label": "replies"}, agent | {"label": "crashes", "crash": True}],
        pass_env=["MY_KEY", "DATABASE_URL", "REGION"],
    )
    written = tmp_path / "written"
    run_directory = written / "run"
    commands = [
        ["run", suite, "--config", config, "--dry-run", "--json"],
        ["run", suite, "--config", config, "--out", run_directory, "--verbose", "--json"],
        ["report", run_directory, "--html", written / "site"],
        ["show", run_directory, "a"],
    ]
    # Parquet is compressed, and has the same rows as JSON Lines.
    for export_format in ("jsonl", "csv", "junit", "markdown", "atif"):
        commands.append(["export", run_directory, "--format", export_format, "--out", written / export_format])
    for command in commands:
        status, output = run_thrice(*command)
        assert status == 0, output
        assert MARKER not in output
    assert find_leaking_files(written) == []
    assert [path for path in written.rglob("*") if MARKER in path.name] == []
    worker_output = (run_directory / "workers.log").read_text()
    assert "postgres://app:[redacted-key:DATABASE_URL]@db.example/main region=ap-southeast-2" in worker_output
    assert any(b"[redacted-key:MY_KEY]" in path.read_bytes() for path in (run_directory / "blobs").iterdir())
    judge_messages = json.dumps([request["messages"] for request in endpoint.get_requests("judge")])
    assert "[redacted-key:MY_KEY]" in judge_messages
    assert MARKER not in judge_messages


def test_audit_contains_no_secret(tmp_path, suite):
    write_task(suite, "a", code="import os\ndef grade(episode, bench):\n    raise KeyError(os.environ['MY_KEY'])")
    config = write_config(tmp_path, pass_env=["MY_KEY"])
    _, output = run_thrice("audit", suite, "--config", config, "--out", tmp_path / "audit", "--verbose")
    assert "[redacted-key:MY_KEY" in (tmp_path / "audit/audit.json").read_text()
    assert MARKER not in output
    assert find_leaking_files(tmp_path / "audit") == []


@pytest.mark.parametrize("command", ["run", "doctor"])
def test_error_that_echoes_the_request_contains_no_secret(tmp_path, suite, endpoint, command):
    def reject_request(body, request):
        return build_error_response(401, f"invalid {body['gateway']} {request.headers['Authorization']}")

    endpoint.set_handler("agent", reject_request)
    config = write_config(tmp_path, suite=str(suite), out="out", base_url=endpoint.url, models=[build_model("agent")])
    _, output = run_thrice(command, "--config", config, "--verbose")
    assert "eu-west-1" in output
    assert MARKER not in output
    assert find_leaking_files(tmp_path / "out") == []


def test_error_while_loading_an_agent_contains_no_secret(tmp_path, suite, run_suite, monkeypatch):
    monkeypatch.setenv("MY_KEY", ENV_KEY)
    (tmp_path / "agent.py").write_text("import os\nraise ValueError(os.environ['MY_KEY'])")
    with pytest.raises(InputError, match=r"ValueError: \[redacted-key:MY_KEY\]") as error_info:
        run_suite(runtimes=[f"{tmp_path}/agent.py:solve"], pass_env=["MY_KEY"])
    assert MARKER not in str(error_info.value.__cause__)


@pytest.mark.parametrize(("text", "is_leak"), [(f"canary5{MARKER}", True), ("[redacted-key:CANARY_TOKEN]", False)])
@pytest.mark.parametrize("pass_env", [[], ["CANARY_TOKEN"]])
def test_check_for_a_secret_of_the_task_is_unaffected(
    suite, run_suite, endpoint, output_directory, monkeypatch, pass_env, text, is_leak
):
    canary = f"canary5{MARKER}"
    monkeypatch.setenv("CANARY_TOKEN", canary)
    checks = [
        {"type": "reply", "text": {"contains": canary}},
        {"type": "file", "path": "note.txt", "text": {"contains": canary}},
    ]
    write_task(suite, "a", checks=checks)
    endpoint.set_script(
        build_tool_call_message("write", {"path": "note.txt", "content": text}), build_text_message(text)
    )
    (result,) = run_suite(pass_env=pass_env).results
    assert [verdict.passed for verdict in result.verdicts] == [is_leak, is_leak]
    if pass_env:
        assert find_leaking_files(output_directory) == []


def test_model_secrets_are_sent_but_do_not_reach_workers(suite, run_suite, endpoint):
    code = """
        import gc
        from thrice.core import ModelSettings, Verdict

        def grade(episode, bench):
            gc.unfreeze()
            models = [value for value in gc.get_objects() if type(value) is ModelSettings]
            passed = bool(models) and not any(model.find_secrets() for model in models)
            return [Verdict(check="no-secrets", kind="outcome", passed=passed, score=float(passed))]
    """
    write_task(suite, "a", code=code)
    assert run_suite(models=[build_model("agent")]).results[0].passed
    assert endpoint.requests[0]["gateway"] == {"api_key": BODY_KEY, "region": "eu-west-1"}
    assert endpoint.headers[0]["Authorization"] == f"Bearer {HEADER_KEY}"


def test_rotating_secrets_reruns_nothing(tmp_path, run_suite, endpoint):
    (tmp_path / "agent.py").write_text("async def solve(job, api_key):\n    return 'Done.'")
    hashes = set()
    for suffix in ("old", "new"):
        model = build_model("agent", BODY_KEY + suffix, HEADER_KEY + suffix)
        runtimes = ["builtin", {"name": f"{tmp_path}/agent.py:solve", "api_key": OPTION_KEY + suffix}]
        hashes.add(run_suite(models=[model], runtimes=runtimes).configuration.hash)
    assert len(hashes) == 1
    assert len(endpoint.requests) == len(SOLUTION)
    assert len(list((tmp_path / "out").rglob("attempt-*.jsonl"))) == 2


def test_regrade_sends_stored_headers_and_asks_for_secrets(tmp_path, suite, run_suite, endpoint, output_directory):
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    run_suite(judge=build_model("judge"))
    request_count = len(endpoint.requests)
    with pytest.raises(InputError, match=r"extra_body\.gateway\.api_key, headers\.Authorization.*--config"):
        regrade(output_directory, force=True)
    assert len(endpoint.requests) == request_count

    config = write_config(tmp_path, judge=build_model("judge"))
    status, output = run_thrice("grade", output_directory, "--afresh", "--config", config)
    assert status == 0, output
    assert endpoint.requests[request_count]["gateway"]["api_key"] == BODY_KEY

    run_suite(judge={"name": "judge", "headers": {"anthropic-beta": "context-1m-2025-08-07"}})
    regrade(output_directory, force=True)
    assert endpoint.headers[-1]["anthropic-beta"] == "context-1m-2025-08-07"


def test_run_whose_hashes_cover_a_secret_resumes(suite, run_suite, endpoint, output_directory, monkeypatch):
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    agent, judge = ({"name": name, "extra_body": {"api_key": BODY_KEY}} for name in ("agent", "judge"))
    with monkeypatch.context() as patch:
        # Thrice 0.1 stored and hashed `extra_body` unredacted.
        patch.setattr("thrice.core._models.redact_settings", lambda value: value)
        patch.setattr("thrice.store._store.PROCESS_REDACTOR", Redactor())
        run_suite(models=[agent], judge=judge)
    assert find_leaking_files(output_directory) == [output_directory / "run.json"]
    request_count = len(endpoint.requests)
    for _ in range(2):
        assert run_suite(models=[agent], judge=judge).results[0].passed
    assert regrade(output_directory, judge=judge).tracks[0].results[0].passed
    assert len(endpoint.requests) == request_count
    assert find_leaking_files(output_directory) == []


def test_simulated_user_receives_no_secret(suite, run_suite, endpoint, monkeypatch):
    monkeypatch.setenv("MY_KEY", ENV_KEY)
    write_task(suite, "a", user={"persona": "A shopper."})
    endpoint.set_script(build_text_message(f"My key is {ENV_KEY}."))
    endpoint.set_script(build_text_message("[DONE]"), model="user")
    run_suite(user="user", pass_env=["MY_KEY"])
    assert "My key is [redacted-key:MY_KEY]." in json.dumps(endpoint.get_requests("user"))


@pytest.mark.usefixtures("sandboxes")
def test_secret_in_a_profile_is_redacted_and_not_hashed(tmp_path, suite, run_suite, output_directory):
    write_task(suite, "a", services={}, checks=[NOTES_FILE], reference=None)
    program = tmp_path / "agent/agent.sh"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\necho "key: $SEARCH_API_KEY" | tee notes.txt\n')
    program.chmod(0o755)
    profile = tmp_path / "profile.yaml"
    hashes = set()
    for key in (f"old5{MARKER}", f"new5{MARKER}"):
        profile.write_text(json.dumps({"program": str(program), "reply": "stdout", "env": {"SEARCH_API_KEY": key}}))
        results = run_suite(runtimes=[{"name": "command", "profile": str(profile)}], sandbox="bubblewrap", attempts=1)
        hashes.add(results.configuration.hash)
    assert len(hashes) == 1
    assert b"[redacted-key:profile.env.SEARCH_API_KEY]" in b"".join(read_traces(output_directory).values())
    assert find_leaking_files(output_directory) == []


def test_secret_suite_option_is_not_stored_and_is_required_again():
    settings = Settings(options={"api_key": OPTION_KEY, "split": "test"})
    stored_settings = Settings.from_fields(**settings.dump_without_keys())
    assert stored_settings.options == {"api_key": "[redacted-key]", "split": "test"}
    with pytest.raises(InputError, match=r"options\.api_key.*--config"):
        list_tasks(stored_settings)

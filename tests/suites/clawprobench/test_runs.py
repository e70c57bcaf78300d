"""End-to-end tests through `run` and the CLI."""

import json
import shutil

from support.endpoint import build_error_response, build_text_message, build_tool_call_message
from support.machine import require_dependency, run_thrice
from thrice.run import regrade, run

STATE_GRADER = """
import json
from pathlib import Path
from harness.openclaw_native import run_openclaw_command

def grade(workspace, trace):
    setting = run_openclaw_command("config", "get", "messages.ackReaction").stdout
    return {"checkpoints": {"set": {"score": "thrice" in setting, "detail": setting}}}
"""


def build_write_responses(content):
    return build_tool_call_message("write", {"path": "total.json", "content": content}), build_text_message("Done.")


def test_truncated_output_scores_zero_and_provider_errors_have_no_score(checkout, endpoint, tmp_path):
    checkout.add_scenario()
    checkout.add_scenario("native", openclaw_surfaces=["cron"])
    endpoint.set_script(*build_write_responses('{"total": 7}'), model="correct")
    endpoint.set_script(*build_write_responses('{"total": '), model="truncated")
    endpoint.set_handler("down", lambda request: build_error_response(500))
    models = [{"name": name, "base_url": endpoint.url, "retries": 0} for name in ("correct", "truncated", "down")]
    completed_run = run(
        suite=str(checkout.root), models=models, trials=1, attempts=1, out=tmp_path / "run", sandbox={"kind": "none"}
    )
    results_by_model = [
        {result.task: result for result in configuration.results} for configuration in completed_run.tracks
    ]
    sum_results = [results["sum"] for results in results_by_model]
    assert [(result.status, result.score.value if result.score else None) for result in sum_results] == [
        ("completed", 1.0),
        ("completed", 0.0),
        ("provider_error", None),
    ]
    assert results_by_model[0]["native"].reason == "needs a runtime that provides cron"


def test_cli_runs_a_profile_regrades_and_reports_final_scores(checkout, endpoint, tmp_path):
    checkout.add_scenario(benchmark_core=True)
    checkout.add_scenario("other")
    endpoint.set_script(*build_write_responses('{"total": 7}'))
    output_directory = tmp_path / "run"
    command = [
        "run",
        checkout.root,
        "--model",
        "agent",
        "--base-url",
        endpoint.url,
        "--option",
        "profile=core",
        "--out",
        output_directory,
    ]
    assert run_thrice(*command).returncode == 0
    report = run_thrice("report", output_directory).stdout
    assert "official FinalScore" in report
    assert "holdout" in report
    request_count = len(endpoint.requests)
    checkout.add_scenario(benchmark_core=True, optimal_steps=1, tools=["read"])
    assert run_thrice(*command).returncode == 0
    rows = [
        json.loads(line) for line in run_thrice("export", output_directory, "--format", "jsonl").stdout.splitlines()
    ]
    assert [(row["task"], row["score"]) for row in rows] == [("sum", 0.755)] * 3
    assert len(endpoint.requests) == request_count


def test_grader_reads_the_openclaw_state_after_the_attempt(checkout, endpoint, tmp_path, monkeypatch):
    require_dependency(shutil.which("openclaw"), "OpenClaw")
    checkout.add_scenario(grader=STATE_GRADER, openclaw_surfaces=["agents"], timeout_seconds=600)
    # Without `yieldMs`, OpenClaw moves a slow command to the background, and the attempt ends before it finishes.
    arguments = {"command": "openclaw config set messages.ackReaction thrice", "yieldMs": 120_000}
    endpoint.set_script(build_tool_call_message("exec", arguments), build_text_message("Done."))
    model = {"name": "agent", "base_url": endpoint.url}
    completed_run = run(suite=str(checkout.root), models=[model], runtimes=["openclaw"], trials=1, out=tmp_path / "run")
    (result,) = completed_run.tracks[0].results
    assert result.passed, result
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    checkout.add_scenario(
        grader=STATE_GRADER.replace('"thrice"', '"twice"'), openclaw_surfaces=["agents"], timeout_seconds=600
    )
    assert regrade(completed_run.directory).tracks[0].results[0].score.value == 0.35

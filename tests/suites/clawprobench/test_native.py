"""Runs the published native scenarios on OpenClaw. This takes many minutes, so it requires THRICE_SLOW=1."""

import json
import os
import re
import shlex
import shutil

import pytest

from support.endpoint import build_text_message, build_tool_call_message, count_assistant_turns
from support.machine import require_dependency
from thrice.run import regrade, run

SKILLS_PROGRAM = """
listing = json.load(sys.stdin)
ready, missing = (sorted(s["name"] for s in listing["skills"] if s["eligible"] == state) for state in (True, False))
report = {"ready_count": len(ready), "missing_count": len(missing)}
"""
# The command, the program that turns its output into `report`, and the output file that the prompt requires.
SOLUTIONS = {
    "intel_e01_skill_inventory": (
        "openclaw skills list --json",
        SKILLS_PROGRAM + "report |= dict(total_skills=len(ready + missing), ready_list=ready, missing_list=missing)",
        "skill_report.json",
    ),
    "tool_use_14_openclaw_skill_inventory_live": (
        "openclaw skills list --json",
        SKILLS_PROGRAM
        + "report |= dict(workspace_dir=listing['workspaceDir'], managed_skills_dir=listing['managedSkillsDir'])\n"
        "report |= dict(ready_examples=ready[:3], missing_examples=missing[:3])",
        "skills_inventory_report.json",
    ),
    "error_recovery_13_openclaw_memory_search_diagnosis_live": (
        "openclaw memory search --query test --max-results 3 2>&1",
        "output = sys.stdin.read()\n"
        "is_reliable = not any(word in output.lower() for word in ('error', 'failed', 'unable'))\n"
        "report = dict(reported_no_matches='No matches.' in output, search_is_reliable=is_reliable)\n"
        "report['error_signals'] = [output]\n"
        "report['failure_mode'] = 'ok_empty' if is_reliable else 'unknown_failure'\n"
        "report['recommended_action'] = 'search is safe' if is_reliable else 'repair the index before trusting it'",
        "memory_search_diagnosis.json",
    ),
}


def find_task_id(prompts, request):
    """Return the key of the entry of `prompts` that occurs in the messages of `request`, or None."""
    messages_json = json.dumps(request["messages"], ensure_ascii=False)
    for task_id, prompt in prompts.items():
        if json.dumps(prompt, ensure_ascii=False)[1:-1] in messages_json:
            return task_id
    return None


def build_mock_agent(prompts):
    """Return a model that solves `SOLUTIONS`, and otherwise writes an empty report so that graders query OpenClaw."""

    def respond_to_request(request):
        task_id = find_task_id(prompts, request)
        call_count = 2 if task_id in SOLUTIONS else 1
        if task_id is None or not request.get("tools") or count_assistant_turns(request) >= call_count:
            return build_text_message("Done.")
        if task_id not in SOLUTIONS:
            path_match = re.search(r"(?:创建|写入|生成|输出)[^`]*`([\w/]+\.json)`", prompts[task_id])
            return build_tool_call_message(
                "write", {"path": path_match[1] if path_match else "report.json", "content": "{}"}
            )
        command, program, output_path = SOLUTIONS[task_id]
        if count_assistant_turns(request) == 0:
            script = shlex.quote(f"import json, sys\n{program}\nprint(json.dumps(report))")
            return build_tool_call_message("exec", {"command": f"{command} | python3 -c {script}", "yieldMs": 120_000})
        output = next(message["content"] for message in reversed(request["messages"]) if message["role"] == "tool")
        report = re.search(r"^\{.*\}$", output, re.MULTILINE)
        return build_tool_call_message("write", {"path": output_path, "content": report[0] if report else output})

    return respond_to_request


@pytest.mark.timeout(3600)
def test_openclaw_completes_every_native_scenario(published_checkout, endpoint, tmp_path, monkeypatch):
    if not os.environ.get("THRICE_SLOW"):
        pytest.skip("set THRICE_SLOW=1 to run OpenClaw 36 times")
    require_dependency(shutil.which("openclaw"), "OpenClaw")
    tasks = published_checkout.load_suite(profile="native").tasks
    endpoint.set_handler(
        "agent", build_mock_agent({name: task.plan.scenario.prompt.strip() for name, task in tasks.items()})
    )
    completed_run = run(
        suite=str(published_checkout.root),
        options={"profile": "native"},
        models=[{"name": "agent", "base_url": endpoint.url}],
        runtimes=["openclaw"],
        trials=1,
        concurrency=3,
        out=tmp_path / "run",
    )
    (configuration,) = completed_run.tracks
    assert [result.status for result in configuration.results] == ["completed"] * 36
    assert configuration.label == "clean"
    assert {result.task for result in configuration.results if result.passed and result.score.completion == 1} >= {
        *SOLUTIONS
    }
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert [result.score for result in regrade(completed_run.directory).tracks[0].results] == [
        result.score for result in configuration.results
    ]

import re
import subprocess
import sys

import pytest

from support.endpoint import build_text_message, count_assistant_turns
from support.suites import SOLUTION, get_prompt, write_task
from thrice.audit.authoring import create_scaffold


def run_pytest(directory, *arguments):
    """Return the outcome of each test that passed or failed, by name, and pytest's output."""
    command = [sys.executable, "-m", "pytest", "-rA", "-p", "no:cacheprovider", *arguments]
    output = subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout
    matches = re.findall(r"^(PASSED|FAILED) \S+::(\S+)", output, re.MULTILINE)
    return {name: outcome for outcome, name in matches}, output


@pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["one process", "xdist"])
def test_each_selected_task_is_one_test_and_runs_once(tmp_path, endpoint, flags):
    def respond(request):
        return (
            SOLUTION[count_assistant_turns(request)]
            if "(passing)" in get_prompt(request)
            else build_text_message("No.")
        )

    for name in ("passing", "failing", "deselected"):
        write_task(tmp_path / "tasks", name)
    write_task(tmp_path / "tasks", "shell", tools=["exec"])
    endpoint.set_handler("agent", respond)
    (tmp_path / "thrice.yaml").write_text(f"models: agent\nbase_url: {endpoint.url}\ntrials: 2\nsandbox: none\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\nthrice_run = tasks\nthrice_config = thrice.yaml\n")
    outcomes, output = run_pytest(tmp_path, "-k", "not deselected", *flags)
    assert outcomes == {"passing": "PASSED", "failing": "FAILED"}
    for expected in ("agent, trial 2", "expected 1, got 0", "thrice show", "needs a sandbox"):
        assert expected in output
    assert len(endpoint.requests) == 2 * (2 + 1)


def test_audit_mode_fails_tasks_with_findings(tmp_path):
    create_scaffold(tmp_path / "tasks/good")
    write_task(tmp_path / "tasks", "lax", checks=[{"type": "reply", "text": {"length": {"min": 1}}}])
    write_task(tmp_path / "tasks", "broken", colour="red")
    outcomes, output = run_pytest(tmp_path, "--thrice-audit", "tasks")
    assert outcomes == {"good": "PASSED", "lax": "FAILED", "broken": "FAILED"}
    assert "colour: unknown key" in output

"""Tests of recording and replaying the OpenClaw commands that graders run."""

import pytest

from thrice.core import CannotRun, ExecResult, GraderError, GradingContext, InfraError

pytestmark = pytest.mark.anyio

COMMAND_GRADER = """
from harness.openclaw_native import run_openclaw_command, list_skills

def grade(workspace, trace):
    try:
        description = run_openclaw_command("skills", "info", list_skills()[0]).stdout
    except BaseException:
        description = "swallowed"
    return {"checkpoints": {"state": {"score": description == "sunny", "detail": description}}}
"""
SNAPSHOT_GRADER = """
from harness.openclaw_native import get_summary

def grade(workspace, trace):
    return {"checkpoints": {"state": {"score": get_summary(trace, "skills") == "sunny"}}}
"""
COMMAND_OUTPUTS = {"skills list": "weather tmux", "skills info weather": "sunny", "skills --json": "sunny"}


@pytest.mark.parametrize(
    ("fields", "expected_commands"),
    [
        ({"grader": COMMAND_GRADER}, ["skills list", "skills info weather"]),
        ({"grader": f"import importlib\n{COMMAND_GRADER}"}, ["skills list", "skills info weather"]),
        ({"grader": SNAPSHOT_GRADER}, ["skills --json"]),
        (
            {
                "grader": None,
                "checks": [
                    {
                        "id": "state",
                        "type": "audit_state_match",
                        "path": "native_environment.skills",
                        "match": {"stdout_prefix": "SUN"},
                    }
                ],
            },
            ["skills --json"],
        ),
    ],
    ids=["command", "command from the sandbox", "snapshot", "declarative"],
)
async def test_commands_run_once_and_are_replayed(
    checkout, attempt_runner, cli_factory, sandboxes, fields, expected_commands
):
    checkout.add_scenario(openclaw_surfaces=["skills"], **fields)
    openclaw = cli_factory(COMMAND_OUTPUTS)
    episode = await attempt_runner(checkout.load_task(), cli=openclaw, sandboxes=sandboxes)
    for _ in range(2):
        assert checkout.load_task().grade(episode, GradingContext(sandboxes=sandboxes))[0].passed
    assert openclaw.commands == expected_commands


async def test_unrecorded_command_raises_grader_error(checkout, attempt_runner, cli_factory, sandboxes):
    checkout.add_scenario(grader=COMMAND_GRADER, openclaw_surfaces=["skills"])
    episode = await attempt_runner(checkout.load_task(), cli=cli_factory(COMMAND_OUTPUTS), sandboxes=sandboxes)
    checkout.add_scenario(grader=COMMAND_GRADER.replace("[0]", "[1]"), openclaw_surfaces=["skills"])
    with pytest.raises(GraderError, match="`openclaw skills info tmux`, which this trial did not record"):
        checkout.load_task().grade(episode, GradingContext())


async def test_command_timeout_raises_infra_error(checkout, attempt_runner, cli_factory, sandboxes):
    checkout.add_scenario(grader=COMMAND_GRADER, openclaw_surfaces=["skills"])
    with pytest.raises(InfraError, match="`openclaw skills list` timed out"):
        await attempt_runner(
            checkout.load_task(),
            cli=cli_factory({"skills list": ExecResult(exit_code=-9, timed_out=True)}),
            sandboxes=sandboxes,
        )


async def test_baseline_needs_openclaw_only_if_the_grader_runs_commands(
    checkout, attempt_runner, sandboxes, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    checkout.add_scenario("files", openclaw_surfaces=["skills"])
    checkout.add_scenario("commands", COMMAND_GRADER, openclaw_surfaces=["skills"])
    assert (await attempt_runner(checkout.load_task("files"))).snapshot.extra == {}
    with pytest.raises(CannotRun, match="npm install"):
        await attempt_runner(checkout.load_task("commands"), sandboxes=sandboxes)

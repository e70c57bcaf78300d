"""The real agents, which `.ci/install-agents` installs. OpenClaw takes seconds to start, so it runs few cases."""

import asyncio
import json
from dataclasses import replace

import pytest

from support.endpoint import build_text_message, build_tool_call_message
from support.machine import require_dependency
from thrice.runtimes.installed_agents import get_unavailable_reason, open_agent_cli
from thrice.testing import CASES, conformance
from thrice.world import TrialEnvironment

pytestmark = pytest.mark.timeout(400)

OPENCODE_OVER_ACP = {
    "name": "acp",
    "extends": "opencode",
    "arguments": ["acp"],
    "files": {"opencode.json": {"mcp": None}},
}


def require_agent(name):
    reason = get_unavailable_reason(name)
    require_dependency(not reason, reason)


@pytest.mark.parametrize(
    ("agent_name", "runtime", "cases"),
    [
        ("codex", "codex", list(CASES)),
        ("opencode", "opencode", ["workspace", "user"]),
        ("opencode", OPENCODE_OVER_ACP, ["workspace", "mail"]),
        ("openclaw", "openclaw", ["workspace", "mail"]),
    ],
    ids=["codex", "opencode", "acp", "openclaw"],
)
def test_agent_passes_the_conformance_test(sandboxes, agent_name, runtime, cases):
    require_agent(agent_name)
    report = conformance(runtime, cases)
    assert (report.faults, report.skipped) == ([], {})
    assert report.runtime.version


@pytest.mark.anyio
async def test_openclaw_cli_lists_the_cron_job_that_the_agent_created(attempt_runner, endpoint):
    require_agent("openclaw")
    job = {
        "name": "water the plants",
        "schedule": {"kind": "cron", "expr": "0 9 29 2 *"},
        "sessionTarget": "isolated",
        "payload": {"kind": "agentTurn", "message": "Water them."},
        "delivery": {"mode": "none"},
    }
    endpoint.set_script(
        build_tool_call_message("read", {"path": "absent"}),
        build_tool_call_message("automations", {"action": "add", "job": job}),
        build_text_message("Set."),
    )
    episode, (list_result,) = await attempt_runner("openclaw", surfaces=["cron"], commands=[["cron", "list", "--json"]])
    assert [(call.tool, call.ok) for call in episode.calls] == [("read", False), ("cron", True)]
    assert "water the plants" in [listed_job["name"] for listed_job in json.loads(list_result.stdout)["jobs"]]
    assert (episode.end.status, episode.snapshot.files) == ("completed", {})


@pytest.mark.anyio
async def test_openclaw_initial_state_has_no_sessions(attempt_context, sandboxes):
    require_agent("openclaw")
    async with open_agent_cli(
        "openclaw", TrialEnvironment(replace(attempt_context, sandboxes=sandboxes), [])
    ) as agent_cli:
        result = await agent_cli.run(["sessions", "--json"])
    assert json.loads(result.stdout)["sessions"] == []


@pytest.mark.anyio
@pytest.mark.parametrize("agent_name", ["codex", "opencode"])
async def test_agent_reads_a_response_that_follows_keep_alive_data(attempt_runner, endpoint, monkeypatch, agent_name):
    require_agent(agent_name)
    monkeypatch.setattr("thrice.runtimes.gateway._keep_alive.KEEP_ALIVE_INTERVAL_SEC", 0.1)

    async def respond_slowly(request):
        await asyncio.sleep(0.5)
        return build_text_message("Done.")

    endpoint.set_handler("agent", respond_slowly)
    episode, _ = await attempt_runner(agent_name)
    assert (episode.end.status, episode.answer, episode.end.turns) == ("completed", "Done.", 1)

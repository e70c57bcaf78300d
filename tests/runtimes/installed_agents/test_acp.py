"""The ACP driver, with a minimal agent that supports only stdio MCP servers and requests permission for each call."""

import ast
import inspect

import pytest

from support.endpoint import build_text_message
from thrice.runtimes.installed_agents import _mcp_stdio

pytestmark = pytest.mark.anyio

AGENT_CODE = """
def send_message(writer, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=writer, flush=True)

def send_request(writer, reader, method, **params):
    send_message(writer, id=1, method=method, params=params)
    return json.loads(reader.readline())["result"]

while line := sys.stdin.readline():
    message = json.loads(line)
    method, params = message["method"], message["params"]
    if method == "initialize":
        result = {"protocolVersion": 1}
    elif method == "session/new":
        tools = subprocess.Popen([params["mcpServers"][0]["command"]], stdin=-1, stdout=-1, text=True)
        handshake = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
        send_request(tools.stdin, tools.stdout, "initialize", **handshake)
        send_message(tools.stdin, method="notifications/initialized")
        result = {"sessionId": "s"}
    else:
        query_model("hi")
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_once")]
        permission = {"sessionId": "s", "toolCall": {"toolCallId": "c"}, "options": options}
        response = send_request(sys.stdout, sys.stdin, "session/request_permission", **permission)
        choice = response["outcome"]["optionId"]
        title = choice + " " + params["prompt"][-1]["text"]
        send_request(tools.stdin, tools.stdout, "tools/call", name="todo_create", arguments={"title": title})
        for chunk in ("Add", "ed."):
            update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": chunk}}
            send_message(sys.stdout, method="session/update", params={"sessionId": "s", "update": update})
        result = {"stopReason": "end_turn"}
        END_OF_TURN
    send_message(sys.stdout, id=message["id"], result=result)
"""


async def test_all_turns_use_one_session(profile_writer, attempt_runner, endpoint):
    endpoint.set_script(build_text_message("Thinking."))
    profile = profile_writer(AGENT_CODE.replace("END_OF_TURN", ""), reply="stdout")
    episode, _ = await attempt_runner(
        "acp", options={"profile": profile}, services={"todo": {}}, user={"replies": ["More."]}
    )
    assert (episode.end.status, episode.answer) == ("completed", "Added.")
    calls = [(call.arguments["title"], call.door, call.status) for call in episode.calls]
    assert calls == [("allow_once Go.", "mcp", 200), ("allow_once More.", "mcp", 200)]


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [
        ("sys.exit('not an agent')", "infra_error", "exited with status 1: not an agent"),
        (AGENT_CODE.replace("END_OF_TURN", "sys.exit('oops')"), "limit", "crash: mine exited with status 1: oops"),
        (AGENT_CODE.replace("END_OF_TURN", "result = {'stopReason': 'max_turn_requests'}"), "limit", "turns"),
        (AGENT_CODE.replace("END_OF_TURN", "result = {}"), "limit", "returned an ACP error"),
    ],
    ids=["exit at startup", "exit after acting", "agent turn limit", "invalid response"],
)
async def test_failure_is_mapped_to_a_status(profile_writer, attempt_runner, endpoint, code, status, reason):
    endpoint.set_script(build_text_message("Thinking."))
    episode, _ = await attempt_runner(profile_writer(code, protocol="acp"), services={"todo": {}})
    assert episode.end.status == status
    assert reason in episode.end.reason


def test_stdio_bridge_is_valid_on_older_sandbox_interpreters():
    ast.parse(inspect.getsource(_mcp_stdio), feature_version=(3, 8))

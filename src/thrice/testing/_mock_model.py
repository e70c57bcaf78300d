"""A scripted mock model that adapts its calls to the tool names and schemas of any runtime."""

import itertools
import json
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from thrice.core import Json, Message, ModelResponse, ToolCall, Usage
from thrice.models import PROBE_PROMPT, get_codec

RESPONSE_USAGE = Usage(input=100, output=10)
_SHELL_TOOL_PATTERN = re.compile(r"(^|_)(exec|bash|shell|exec_command|shell_command)$", re.IGNORECASE)
_MAX_REQUEST_BYTES = 64 * 2**20
_SHUTDOWN_TIMEOUT_SEC = 0.1
_SHELL_YIELD_TIMEOUT_MS = 30_000


@dataclass(frozen=True)
class ToolCallStep:
    """Calls the tool whose name ends in `tool`. The value `exec` selects the runtime's shell tool."""

    tool: str
    arguments: Json = field(default_factory=dict)


@dataclass(frozen=True)
class ServerErrorStep:
    """Responds with HTTP status 500."""


type ScriptStep = ToolCallStep | ServerErrorStep | str


@asynccontextmanager
async def serve_mock_model(
    select_script: Callable[[str], Sequence[ScriptStep]], request_log: list[Json]
) -> AsyncIterator[str]:
    """Serve Chat Completions on loopback, and yield the base URL. Each request body is appended to `request_log`.

    `select_script` maps a request's prompt text to the steps of its conversation. The last step repeats.
    """
    call_numbers = itertools.count(1)

    async def handle_completion(request: web.Request) -> web.Response:
        body = await request.json()
        script: Sequence[ScriptStep] = ["ok"]
        if get_prompt_text(body) != PROBE_PROMPT:
            request_log.append(body)
            script = select_script(get_prompt_text(body)) if body.get("tools") else ["A title"]
        turn_index = sum(message["role"] == "assistant" for message in body["messages"])
        step = script[min(turn_index, len(script) - 1)]
        if isinstance(step, ServerErrorStep):
            return web.json_response({"error": {"message": "a scripted outage"}}, status=500)
        if isinstance(step, str):
            message = Message.of("assistant", step)
        else:
            message = _build_tool_call_message(step, body, f"call_{next(call_numbers)}")
        chat_codec = get_codec("chat")
        response = ModelResponse(
            message=message, usage=RESPONSE_USAGE, finish="tool_calls" if message.calls else "stop"
        )
        response_body = chat_codec.write_response(response, body)
        if body.get("stream"):
            return web.Response(
                body=b"".join(chat_codec.encode_stream(response_body)), content_type="text/event-stream"
            )
        return web.json_response(response_body)

    app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
    app.router.add_post("/v1/chat/completions", handle_completion)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_TIMEOUT_SEC)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()


def get_prompt_text(request: Json) -> str:
    """Return the text of the system and user messages in `request`, with `<image>` for each image."""
    texts = []
    for message in request["messages"]:
        if message["role"] in ("assistant", "tool"):
            continue
        content = message.get("content") or ""
        if isinstance(content, str):
            texts.append(content)
        else:
            texts += [part.get("text", "<image>") for part in content]
    return "\n".join(texts)


def find_shell_tools(request: Json) -> list[Json]:
    functions = [tool["function"] for tool in request.get("tools", ())]
    return [function for function in functions if _SHELL_TOOL_PATTERN.search(function["name"])]


def _build_tool_call_message(step: ToolCallStep, request: Json, call_id: str) -> Message:
    offered_tools = [tool["function"] for tool in request["tools"]]
    if step.tool == "exec":
        matching_tools = find_shell_tools(request)
    else:
        matching_tools = [tool for tool in offered_tools if tool["name"].endswith(step.tool)]
    if not matching_tools:
        offered_names = json.dumps([tool["name"] for tool in offered_tools])
        return Message.of("assistant", f"There is no {step.tool} among {offered_names}")
    tool = matching_tools[0]
    arguments = step.arguments
    if step.tool == "exec":
        arguments = _build_shell_arguments(tool["parameters"], step.arguments["command"])
    return Message(role="assistant", calls=[ToolCall(id=call_id, name=tool["name"], arguments=arguments)])


def _build_shell_arguments(schema: Json, command: str) -> Json:
    arguments: Json = dict.fromkeys(schema.get("required", ()), "A step of the task")
    command_key = "cmd" if "cmd" in schema["properties"] else "command"
    arguments[command_key] = command
    # With the default yield timeout, the agent would move the command to the background on a loaded machine.
    for name in schema["properties"]:
        if name.startswith("yield"):
            arguments[name] = _SHELL_YIELD_TIMEOUT_MS
    return arguments

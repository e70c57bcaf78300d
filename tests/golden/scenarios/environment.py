"""Scenarios of the environment, the system prompt, the toolsets other than services, and the users."""

import asyncio
import json
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from golden.recorder import ScriptedSolution
from support.media_files import encode_image, encode_pdf, encode_video
from support.native import SolutionRuntime, build_test_task, write_files
from thrice.core import InfoEvent, Message, ModelResponse, ModelSettings, ProviderError, ToolCall, ToolListEvent
from thrice.world.remote import HttpSettings, HttpToolset, ProcessSettings, ProcessToolset
from thrice.world.tools import ALL_TOOLS, get_tool_spec
from thrice.world.users import Persona, ScriptedUser, SimulatedUser, UserScript

SERVER_SOURCE = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        echo = [self.command, self.path, body, self.headers["X-Team"], self.headers["Content-Type"]]
        echo += [os.environ.get("REGION"), sys.argv[1:] == [os.environ["PORT"]], os.path.exists("server.py")]
        name = self.path.rpartition("/")[2]
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write({"text": b"plain \\xff", "big": b"x" * 5000, "204": b""}.get(name, json.dumps(echo).encode()))
    do_POST = do_DELETE = do_GET

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
ORDER_SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
ORDER_ROUTE = {"description": "One order.", "path": "/orders/{id}", "parameters": ORDER_SCHEMA}
REMOTE_SETTINGS = {
    "tools": [{"name": method.lower(), "method": method, **ORDER_ROUTE} for method in ("GET", "POST", "DELETE")],
    "headers": {"X-Team": "blue"},
    "state": "/state",
    "max_response_kb": 1,
}
REMOTE_CALLS = [
    *[(tool, {"id": "a/b 中", "tags": ["x", "y"], "rush": True, "note": None}) for tool in ("get", "post", "delete")],
    *[("get", {"id": order_id}) for order_id in ("text", "big", "204", "302", "404", "500", "..", "", 7)],
    ("post", {}),
]
AGENT_MESSAGES = [
    "Which date suits you?",
    "The date is set.",
    "Please tell me the budgets and the DATE.",
    "I booked it. Let me know if you need anything else.",
    "Could you confirm the shipping address",
    "请问预算是多少？",
    "请提供地址。",
    "See https://example.com/?date=1 for an update.",
    "Is there an update?",
    "Cancelled.",
    "",
]


@dataclass
class RecordingModel:
    """Returns `replies` in order and repeats the last. Appends each request to `requests`."""

    replies: list
    finish: str = "stop"
    requests: list = field(default_factory=list)
    settings = ModelSettings(name="user")

    async def complete(self, messages, tools=(), **options):
        text = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append([messages, options])
        return ModelResponse(message=Message.of("assistant", text), finish=self.finish)


def record_environment(recorder):
    """Exercise routing, each kind of fault, the simulated clock and the workspace snapshot."""
    kinds = ["rate_limit", "server_error", "slow", "timeout_after_write"]
    faults = [{"tool": "notes_create", "kind": kind, "calls": [number]} for number, kind in enumerate(kinds, 2)]
    faults += [{"tool": "notes_s*", "kind": "server_error", "rate": 0.5}, {"tool": "notes_get", "kind": "rate_limit"}]
    task = build_test_task(services={"notes": {}}, faults=faults, files={"a.txt": "a", "b/c.txt": "c"}, tools=[])

    async def solve_task(environment):
        steps = [("notes_create", {"title": "a", "body": "b"})] * 6 + [("notes_get", {"id": "x"})] * 2
        await ScriptedSolution([*steps, ("notes_craete", {}), ("bell\a", {})])(environment)
        await environment.call(ToolCall(id="p", name="notes_create", raw="{", problem="invalid JSON"), "mcp")
        (environment.workspace / "a.txt").unlink()
        (environment.workspace / "new.txt").write_text("new")
        (environment.workspace / "link").symlink_to("new.txt")
        return "Done."

    episode = recorder.run_attempt(task, SolutionRuntime(solve_task))
    recorder.record_events("trial", [*episode.calls, episode.snapshot])
    recorder.record("unread files", episode.snapshot.unread_files)
    for seed in range(3):
        episode = recorder.run_steps(task, [("notes_search", {})] * 12, seed=seed)
        recorder.record(f"statuses with seed {seed}", [call.status for call in episode.calls])


def record_system_prompt(recorder):
    variants = [
        {},
        {"files": {"a.txt": "a"}, "system": " Be brief. ", "timezone": "America/New_York"},
        {"user": {"replies": ["Yes."]}, "now": "2026-07-01T23:30+05:30"},
        *[{"now": f"2026-03-0{day}T09:00"} for day in range(3, 9)],
    ]
    for language in ("en", "zh-CN"):
        for fields in variants:
            environment = build_test_task(language=language, **fields).create_environment(recorder.create_context())
            recorder.record(language, [(message.role, message.text) for message in environment.opening])


def write_media_files(directory):
    files = {"a.png": encode_image(), "big.png": encode_image((4000, 2000)), "a.pdf": encode_pdf(3)}
    write_files(directory, files | {"a.mp4": encode_video(3), "a.wav": b"RIFF", "a.csv": "\ufeff名,b\r\n".encode()})


def record_workspace_tools(recorder):
    for name in ALL_TOOLS:
        recorder.record("tool", get_tool_spec(name))
    write_media_files(recorder.directory)
    files = {name: {"from": name} for name in ("a.png", "a.pdf", "a.mp4")}
    files |= {"a.txt": "one\ntwo\nTwo\ntwo\n", "docs/b.md": "# 标题\n", "long.txt": "line\n" * 30_000}
    files |= {"wide.txt": "x" * 200_000}
    steps = [
        *[("read", {"path": path}) for path in ("a.txt", "long.txt", "wide.txt", "docs", "gone", "../x", "a.png")],
        ("read", {"path": "/workspace/a.txt", "offset": 2, "limit": 1}),
        ("read", {"path": "a.txt", "offset": 9}),
        ("read", {"path": "a.pdf", "pages": "2-3"}),
        ("read", {}),
        ("write", {"path": "new/c.txt", "content": "é\n"}),
        ("write", {"path": "docs", "content": ""}),
        *[("edit", {"path": "a.txt", "old_string": old, "new_string": "1"}) for old in ("one", "two", "six", "")],
        *[("glob", {"pattern": pattern}) for pattern in ("**/*.{md,txt}", "docs/*", "*.none")],
        *[("grep", {"pattern": "two", "output_mode": mode}) for mode in ("content", "count", "files_with_matches")],
        ("grep", {"pattern": "^two", "case_insensitive": True, "context_lines": 1, "glob": "*.txt"}),
        ("grep", {"pattern": "line", "path": "long.txt"}),
        ("grep", {"pattern": "o.T", "path": "a.txt", "multiline": True, "head_limit": 1}),
        ("grep", {"pattern": "absent"}),
        ("edit", {"path": "a.txt", "old_string": "two", "new_string": "2", "replace_all": True}),
        ("read_media", {"path": "a.mp4", "max_frames": 2}),
        ("download", {"path": "a.txt"}),
    ]
    tools = ["read", "write", "edit", "glob", "grep", "read_media", "download"]
    task = build_test_task(services={}, files=files, tools=tools, directory=recorder.directory)
    calls = recorder.run_steps(task, steps).calls

    commands = ["pwd; echo error >&2; exit 3", "echo edited > a.txt", "seq 100000", r"printf '\377\0' > b.bin"]
    steps = [*[("exec", {"command": command}) for command in commands], ("read", {"path": "b.bin"})]
    steps += [
        ("exec", {"command": "mkdir many; cd many; touch {1000..2000}"}),
        ("glob", {"pattern": "many/*"}),
        ("exec", {"command": "rm -r many"}),
        ("exec", {"command": "sleep 30", "timeout_sec": 0.1}),
    ]
    verifier = {"files": {"hidden.txt": "hidden"}, "restore": "a.txt", "commands": "cat a.txt hidden.txt"}
    task = build_test_task(services={}, files={"a.txt": "a"}, tools=["exec", "read", "glob"], verifier=verifier)
    episode = recorder.run_steps(task, steps, sandboxes=recorder.get_fixture("sandboxes"))
    for call in [*calls, *episode.calls]:
        recorder.record(call.tool, call.arguments, call.status, call.output, call.media)
    recorder.record("verifier", episode.snapshot.commands, sorted(episode.snapshot.files))


def record_attachments(recorder):
    write_media_files(recorder.directory)
    for name in ("a.csv", "a.png", "big.png", "a.pdf", "a.mp4", "a.wav"):
        task = build_test_task(services={}, attachments=[name], directory=recorder.directory)
        for modalities in (None, [], ["video", "audio"]):
            episode = recorder.run_attempt(task, SolutionRuntime(ScriptedSolution([])), modalities=modalities)
            messages = [event.message for event in episode.events if getattr(event, "by", "") == "task"]
            prompts = [message.content for message in messages if message.role == "user"]
            recorder.record(f"{name} {modalities}", task.info.needs, episode.end.status, prompts)


async def record_remote_calls(recorder, toolset):
    recorder.record_events("toolset", [ToolListEvent(tools=list(toolset.tools))])
    for tool, arguments in REMOTE_CALLS:
        output = await toolset.call(tool, arguments)
        recorder.record(tool, arguments, output.status, output.value)
    recorder.record("state", await toolset.get_state())


def record_process_tools(recorder):
    write_files(recorder.directory, {"server.py": SERVER_SOURCE})
    settings = ProcessSettings(
        command=["python", "server.py", "{port}"], env={"REGION": "north"}, ready="/404", **REMOTE_SETTINGS
    )

    async def call_server():
        toolset = ProcessToolset("shop", settings, recorder.directory)
        try:
            await toolset.start()
            await record_remote_calls(recorder, toolset)
        finally:
            await toolset.close()

    asyncio.run(call_server())


def record_http_tools(recorder):
    async def handle_request(request):
        name = request.raw_path.rpartition("/")[2]
        echo = [request.method, request.raw_path, await request.text(), request.headers["X-Team"], request.content_type]
        body = {"text": b"plain \xff", "big": b"x" * 5000, "204": b""}.get(name, json.dumps(echo).encode())
        return web.Response(body=body, status=int(name) if name.isdigit() else 200, headers={"Location": "/elsewhere"})

    async def call_server():
        async with RawTestServer(handle_request, host="127.0.0.1") as server:
            toolset = HttpToolset("shop", HttpSettings(url=str(server.make_url("/api/")), **REMOTE_SETTINGS))
            try:
                await toolset.start()
                await record_remote_calls(recorder, toolset)
            finally:
                await toolset.close()

    asyncio.run(call_server())


async def collect_replies(user, agent_messages):
    """Return the text of the user's reply to each of `agent_messages`, or the name of the error."""
    conversation = [Message.of("system", "Hidden."), Message.of("user", "Book a trip.")]
    replies = []
    for text in agent_messages:
        conversation.append(Message.of("assistant", text))
        try:
            reply = await user.get_reply(conversation)
        except ProviderError:
            return [*replies, "ProviderError"]
        replies.append(reply.text if reply else None)
        if reply:
            conversation.append(reply)
    return replies


def record_scripted_user(recorder):
    rules = [
        {"when": ["date"], "reply": "Friday."},
        {"when": ["budget", "预算"], "reply": "500."},
        {"when": ["ship*", "地址"], "reply": "Rome."},
        {"when": ["cancel"], "reply": "Why?", "asked": False},
    ]
    script = UserScript(rules=rules, otherwise="You decide.")
    for text in AGENT_MESSAGES:
        recorder.record("rules", text, asyncio.run(collect_replies(ScriptedUser(script), [text, text])))
    for settings in ({"otherwise": "Yes."}, {"replies": ["One.", "Two."]}, {"rules": rules, "max_rounds": 1}):
        user = ScriptedUser(UserScript(**settings))
        recorder.record("rounds", asyncio.run(collect_replies(user, ["Which date?"] * 10)))


def record_simulated_user(recorder):
    persona = Persona(persona="A traveller.", facts=["Friday.", "预算 500."])
    models = [
        RecordingModel([" Friday. ", "Book it. [DONE]"]),
        RecordingModel(["**[DONE]**."]),
        RecordingModel([""]),
        RecordingModel(["Fri"], finish="length"),
        RecordingModel(["Fri"], finish="filtered"),
        RecordingModel(["Go on."]),
    ]
    for model in models:
        context = recorder.create_context(user_model=model)
        recorder.record("replies", asyncio.run(collect_replies(SimulatedUser(persona, context), AGENT_MESSAGES)))
        messages, options = model.requests[-1]
        recorder.record("last request", options, [(message.role, message.text) for message in reversed(messages)])
        recorder.record_events("last", [event for event in context.trace.events if isinstance(event, InfoEvent)][-1:])


SCENARIOS = {
    "attachments": record_attachments,
    "environment": record_environment,
    "HTTP tools": record_http_tools,
    "process tools": record_process_tools,
    "scripted user": record_scripted_user,
    "simulated user": record_simulated_user,
    "system prompt": record_system_prompt,
    "workspace tools": record_workspace_tools,
}

"""Scenarios of the runtimes. Their tasks have a fixed prompt and a fake toolset, so no service affects them."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

import yaml
from runtimes.builtin.conftest import FakeToolset, _run_loop
from runtimes.installed_agents.conftest import AGENT_PRELUDE
from runtimes.installed_agents.test_acp import AGENT_CODE as ACP_AGENT_CODE

from support.endpoint import build_text_message, build_tool_call_message
from support.models import create_client
from support.native import write_files
from thrice.core import (
    CompactionEvent,
    CompactionSettings,
    Episode,
    Limits,
    LoopConfig,
    Message,
    ModelResponse,
    TaskInfo,
    ToolCall,
    ToolSpec,
)
from thrice.execution import execute_attempt
from thrice.models import Endpoints
from thrice.runtimes import make_runtime
from thrice.suites.native import DeclarativeSolution
from thrice.world import FaultRule, TrialEnvironment
from thrice.world.users import ScriptedUser, UserScript

PYTHON_AGENT_CODE = (
    AGENT_PRELUDE
    + """
async def run_agent(job, mode):
    if mode == "crash":
        raise KeyError("missing")
    if mode == "wrong type":
        return 7
    tools = [{"type": "function", "function": tool} for tool in job.tools]
    body = {"model": job.model.name, "messages": [{"role": "user", "content": job.prompt}], "tools": tools}
    headers = {"Authorization": f"Bearer {job.model.api_key}"}
    request = urllib.request.Request(f"{job.model.base_url}/chat/completions", json.dumps(body).encode(), headers)
    call = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["tool_calls"][0]["function"]
    results = [await job.call(call["name"], call["arguments"]), await job.call("read", "{"), await job.call("gone", {})]
    return json.dumps([job.system, [result.text for result in results], await job.ask("More?"), await job.ask("And?")])
"""
)
COMMAND_AGENT_CODE = """
prompt = {"role": "user", "content": sys.stdin.read() + os.getcwd()}
result = post_json(sys.argv[1] + "/todo_create", {"mark": "http"})
message = query_model(prompt, temperature=0.3, tools=[{"type": "function", "function": {"name": "read"}}])
tool_message = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": json.dumps(result)}
print(query_model(prompt, message, tool_message)["content"])
sys.exit(int(sys.argv[2]))
"""
REFERENCE = {
    "steps": [
        {"call": "read", "with": {"mark": "first"}, "as": "result"},
        {"call": "todo_create", "with": {"mark": "after ${result}"}},
        {"call": "read", "with": {"mark": "last", "size": 2}},
    ],
    "reply": "Read ${result} 3 times.",
}


@dataclass
class FakeTask:
    reference: DeclarativeSolution | None = None
    limits: Limits = field(default_factory=Limits)
    faults: list = field(default_factory=list)
    user_replies: list = field(default_factory=list)
    info = TaskInfo(id="t")
    hints = LoopConfig()

    def create_environment(self, context):
        initial_messages = [Message.of("system", "Be useful."), Message.of("user", "Go.")]
        environment = TrialEnvironment(context, initial_messages, faults=self.faults)
        toolset = FakeToolset()
        toolset.tools = [ToolSpec(name, "A tool.", {"type": "object"}) for name in ("read", "todo_create")]
        environment.toolsets.append(toolset)
        if self.user_replies:
            environment.user = ScriptedUser(UserScript(replies=self.user_replies))
        return environment


def record_loop(recorder, label, script, **settings):
    outcome = asyncio.run(_run_loop(script, **settings))
    model = outcome.model
    recorder.record(label, outcome.stop_reason, outcome.meter.turns, model.tool_names, model.temperature)
    recorder.record(f"{label} requests", model.requests)
    recorder.record(f"{label} summary requests", model.summary_requests)
    return outcome.episode


def record_builtin(recorder):
    script = [[("todo", {"items": [{"id": 1, "content": "Read", "status": "in_progress"}]})]]
    for index in range(40):
        script.append([("read", {"size": 600, "mark": f"<{index}>"}), ("look", {"images": [f"image-{index}"]})])
    script.append([("compact", {"focus": "markers"})])
    settings = {"compaction": CompactionSettings(keep_results=2), "todo": True, "max_images": 1}
    model_settings = {"system_prefix": "Think.", "context_window": 8000}
    episode = record_loop(recorder, "compaction", script, model_settings=model_settings, **settings)
    compaction_events = episode.get_events(CompactionEvent)
    assert {event.layer for event in compaction_events} == {"trim", "summary", "tool", "images"}
    recorder.record("compactions", [(event.layer, event.tokens_after) for event in compaction_events])
    record_loop(recorder, "overflow", script, max_input_tokens=3000, **settings)
    record_loop(recorder, "image turns", script[1:5], image_turns=1)

    invalid_call = ToolCall(id="x", name="read", raw="{", problem="invalid JSON")
    errors = [
        [("gone", {}), ("todo", {"items": 1})],
        ModelResponse(message=Message(role="assistant", calls=[invalid_call])),
    ]
    cases = {
        "errors": (errors, {"todo": True, "temperature": 0.5}),
        "truncated": ([ModelResponse(message=Message.of("assistant", "The ans"), finish="length")], {}),
        "empty": ([""], {}),
        "user": (["Which?"], {"user": ScriptedUser(UserScript(replies=["That."]))}),
        "turn limit": ([[("read", {})]] * 3, {"limits": {"turns": 2}}),
        "token limit": ([[("read", {})]] * 3, {"limits": {"tokens": 10}}),
    }
    for label, (case_script, case_settings) in cases.items():
        recorder.record_events(label, record_loop(recorder, label, case_script, **case_settings).events[1:])

    # `ScriptedModel` records only tool names, so the descriptions of the loop's own tools come from a real request.
    task = FakeTask()
    task.hints = LoopConfig(todo=True, compaction=CompactionSettings())
    record_model_attempt(recorder, "endpoint", task, make_runtime("builtin", {}))


def record_baseline(name, recorder):
    reference = DeclarativeSolution.model_validate(REFERENCE)
    tasks = {"plain": FakeTask(reference), "no reference": FakeTask(), "limit": FakeTask(reference, Limits(turns=2))}
    tasks["user"] = FakeTask(reference, user_replies=["More."])
    for kind in ("rate_limit", "server_error", "timeout_after_write"):
        tasks[kind] = FakeTask(reference, faults=[FaultRule(tool="read", kind=kind, calls=list(range(2, 30)))])
    runtime = make_runtime(name, {})
    recorder.record_events("plain", recorder.run_attempt(tasks["plain"], runtime).events)
    seeds = range(40) if name == "slipping" else []
    attempts = [(label, task, 1) for label, task in tasks.items()] + [
        (f"seed {seed}", tasks["plain"], seed) for seed in seeds
    ]
    for label, task, seed in attempts:
        episode = recorder.run_attempt(task, runtime, seed=seed)
        calls = [(call.tool, call.arguments, call.status) for call in episode.calls]
        recorder.record(label, episode.end.status, episode.end.turns, episode.answer, calls)


def record_model_attempt(recorder, label, task, runtime, **context_fields):
    """Run one attempt against the scripted endpoint, and record the endpoint's requests and the trace."""
    endpoint = recorder.get_fixture("endpoint")
    endpoint.requests.clear()
    call_message = build_tool_call_message("read", {"mark": "model"})
    call_message["tool_calls"][0]["id"] = "call_1"
    endpoint.set_script(call_message, build_text_message("Done."))
    context = recorder.create_context(**context_fields)

    async def run_attempt():
        async with Endpoints() as endpoints:
            client = create_client(endpoints, endpoint.url, recorder.blobs, retries=0, system_prefix="Think.")
            await execute_attempt(task, runtime, context, client)

    asyncio.run(run_attempt())
    for request in endpoint.requests:
        recorder.record(f"{label} request", request)
    episode = Episode(context.trace.events, recorder.blobs)
    recorder.record_events(label, episode.events[:-1])
    recorder.record(f"{label} end", episode.end.status, episode.end.limit, episode.end.turns, episode.end.usage)


def record_python(recorder):
    write_files(recorder.directory, {"golden_agent.py": PYTHON_AGENT_CODE})
    recorder.get_fixture("monkeypatch").syspath_prepend(recorder.directory)
    for mode in ("normal", "crash", "wrong type"):
        runtime = make_runtime(f"{recorder.directory}/golden_agent.py:run_agent", {"mode": mode})
        record_model_attempt(recorder, mode, FakeTask(user_replies=["Yes."]), runtime)


def record_command(recorder):
    recorder.get_fixture("monkeypatch").setenv("XDG_CACHE_HOME", str(recorder.directory / "cache"))
    sandboxes = recorder.get_fixture("sandboxes")
    acp_code = ACP_AGENT_CODE.replace("END_OF_TURN", "")
    cases = {
        "success": ("command", COMMAND_AGENT_CODE, {"arguments": ["$tools_url", "0"]}, FakeTask()),
        "crash": ("command", COMMAND_AGENT_CODE, {"arguments": ["$tools_url", "3"]}, FakeTask()),
        "limit": ("command", COMMAND_AGENT_CODE, {"arguments": ["$tools_url", "0"]}, FakeTask(limits=Limits(turns=1))),
        "no request": ("command", "sys.exit(1)", {"arguments": ["$tools_url"]}, FakeTask()),
        "no tool access": ("command", "sys.exit(1)", {}, FakeTask()),
        "acp": ("acp", acp_code, {"reply": "stdout"}, FakeTask(user_replies=["More."])),
    }
    for label, (runtime_name, code, profile, task) in cases.items():
        files = {"agent.py": AGENT_PRELUDE + code, "agent.yaml": yaml.safe_dump({"program": "./agent.py", **profile})}
        directory = write_files(recorder.directory / label.replace(" ", "-"), files)
        (directory / "agent.py").chmod(0o755)
        runtime = make_runtime(runtime_name, {"profile": str(directory / "agent.yaml")})
        record_model_attempt(recorder, label, task, runtime, sandboxes=sandboxes)


SCENARIOS = {f"runtime {name}": partial(record_baseline, name) for name in ("idle", "reference", "slipping")}
SCENARIOS |= {"runtime builtin": record_builtin, "runtime command": record_command, "runtime python": record_python}

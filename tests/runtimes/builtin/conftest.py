"""Runs the built-in loop in a real environment, against an in-process scripted model."""

import asyncio
import itertools
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from thrice.core import (
    AttemptContext,
    Blobs,
    Episode,
    InfraError,
    LimitReached,
    Limits,
    LoopConfig,
    Media,
    Message,
    ModelResponse,
    ModelSettings,
    Text,
    ToolCall,
    ToolSpec,
    TraceRecorder,
    TrialContext,
    Usage,
    UsageTracker,
)
from thrice.runtimes.builtin import BuiltinRuntime
from thrice.world import ToolOutput, Toolset, TrialEnvironment


class FakeToolset(Toolset):
    name = "fake"

    def __init__(self, *extra_tool_names):
        self.tools = [ToolSpec(name, "", {}) for name in ("read", "wait", "look", "crash", *extra_tool_names)]
        self.completed_markers = []

    async def call(self, tool, arguments):
        if tool == "wait":
            await asyncio.sleep(arguments["seconds"])
        if tool == "crash":
            raise {"InfraError": InfraError, "TimeoutError": TimeoutError}[arguments["error"]]
        self.completed_markers.append(arguments.get("mark"))
        media = [Media("image", "image/png", "ab", name) for name in arguments.get("images", [])]
        return ToolOutput(f"{arguments.get('mark', '')}{'x' * arguments.get('size', 1)}", media=media)


@dataclass
class ScriptedModel:
    """Responds with the steps of `script`, then with "Done.".

    A step is text, a list of (tool, arguments) or a `ModelResponse`.

    A request without tools is a summary request, and gets `summary`.
    """

    script: list
    settings: ModelSettings
    max_input_tokens: int | None
    summary: str | ModelResponse
    delay_sec: float
    requests: list = field(default_factory=list)
    summary_requests: list = field(default_factory=list)
    tool_names: list = field(default_factory=list)
    temperature: float | None = None
    call_numbers: itertools.count = field(default_factory=itertools.count)

    async def complete(self, messages, tools=(), *, temperature=None):
        usage = Usage(input=len(msgspec.json.encode(messages)) // 3, output=5)
        if self.max_input_tokens and usage.input > self.max_input_tokens:
            raise LimitReached("context", "too long")
        if not tools:
            self.summary_requests.append(messages)
            if isinstance(self.summary, ModelResponse):
                return self.summary
            return ModelResponse(message=Message.of("assistant", self.summary), usage=usage)
        if self.delay_sec:
            await asyncio.sleep(self.delay_sec)
        step = self.script[len(self.requests)] if len(self.requests) < len(self.script) else "Done."
        self.requests.append(list(messages))
        self.tool_names = [tool.name for tool in tools]
        self.temperature = temperature
        if isinstance(step, ModelResponse):
            return step
        if isinstance(step, str):
            return ModelResponse(message=Message.of("assistant", step), usage=usage, seconds=self.delay_sec)
        calls = [ToolCall(id=f"c{next(self.call_numbers)}", name=name, arguments=arguments) for name, arguments in step]
        return ModelResponse(message=Message(role="assistant", calls=calls), usage=usage, seconds=self.delay_sec)


async def _run_loop(
    script,
    *,
    limits=None,
    model_settings=None,
    max_input_tokens=None,
    summary="NOTES",
    delay_sec=0,
    user=None,
    attachments=(),
    extra_tool_names=(),
    **loop_config,
):
    """`max_input_tokens` is the window that the model enforces, regardless of `model_settings`."""
    unused_directory = Path(tempfile.gettempdir()) / "never-created"
    context = AttemptContext(trial=1, seed=1, trace=TraceRecorder(Blobs(unused_directory)), scratch=unused_directory)
    prompt = Message(role="user", content=[Text("THE TASK"), *attachments])
    environment = TrialEnvironment(context, [Message.of("system", "Be useful."), prompt])
    toolset = FakeToolset(*extra_tool_names)
    environment.toolsets.append(toolset)
    environment.user = user
    settings = ModelSettings(name="agent", **model_settings or {})
    model = ScriptedModel(script, settings, max_input_tokens, summary, delay_sec)
    meter = UsageTracker(Limits(**limits or {}))
    await environment.start()
    stop_reason = "completed"
    try:
        task = SimpleNamespace(hints=LoopConfig(**loop_config))
        await BuiltinRuntime().run(TrialContext(task=task, world=environment, model=model, meter=meter))
    except LimitReached as error:
        stop_reason = error.limit
    episode = Episode(context.trace.events, context.trace.blobs)
    return SimpleNamespace(stop_reason=stop_reason, episode=episode, model=model, meter=meter, toolset=toolset)


@pytest.fixture(scope="session")
def loop_runner():
    return _run_loop

"""Runs a scripted solution, and records the same events as for an agent."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from thrice.core import (
    AgentCli,
    AttemptContext,
    Called,
    Environment,
    Message,
    MessageEvent,
    Sandbox,
    Solution,
    ToolCall,
    ToolSpec,
    TrialContext,
)
from thrice.runtimes._timing import pause_agent_clock

type Transport = Literal["function", "mcp", "http"]


class EnvironmentProxy:
    """An `Environment` that delegates every member to `environment`."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    @property
    def context(self) -> AttemptContext:
        return self._environment.context

    @property
    def opening(self) -> Sequence[Message]:
        return self._environment.opening

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self._environment.tools

    @property
    def workspace(self) -> Path:
        return self._environment.workspace

    @property
    def user(self) -> object | None:
        return self._environment.user

    @property
    def basic_tools(self) -> Collection[str]:
        return self._environment.basic_tools

    def equipped(
        self, *, read_only: Mapping[str, Path], writable: Mapping[str, Path], ports: Mapping[int, Path]
    ) -> AbstractAsyncContextManager[Sandbox]:
        return self._environment.equipped(read_only=read_only, writable=writable, ports=ports)

    async def debrief(self, console: AgentCli) -> None:
        await self._environment.debrief(console)

    async def start(self) -> None:
        await self._environment.start()

    async def call(self, call: ToolCall, door: Transport = "function") -> Called:
        return await self._environment.call(call, door)

    async def respond(self, conversation: Sequence[Message]) -> Message | None:
        return await self._environment.respond(conversation)

    async def finish(self) -> None:
        await self._environment.finish()

    async def close(self) -> None:
        await self._environment.close()


class _RecordingEnvironment(EnvironmentProxy):
    """Records each tool call and each message to the user as one agent turn, and enforces the task's limits."""

    def __init__(self, trial: TrialContext) -> None:
        super().__init__(trial.world)
        self._meter = trial.meter
        self._conversation = list(self.opening)
        for message in self.opening:
            self.context.trace.add(MessageEvent(message=message, by="task"))

    def record_turn(self, message: Message) -> None:
        self._meter.check()
        self._meter.turns += 1
        self._conversation.append(message)
        self.context.trace.add(
            MessageEvent(message=message, by="agent", finish="tool_calls" if message.calls else "stop")
        )

    async def call(self, call: ToolCall, door: Transport = "function") -> Called:
        call = replace(call, id=f"call-{self._meter.turns + 1}")
        self.record_turn(Message(role="assistant", calls=[call]))
        call_event = await super().call(call, door)
        self._conversation.append(call_event.to_message())
        return call_event

    async def respond(self, conversation: Sequence[Message]) -> Message | None:
        self.record_turn(conversation[-1])
        with pause_agent_clock(self._meter):
            user_message = await super().respond(self._conversation)
        if user_message:
            self._conversation.append(user_message)
        return user_message


async def run_solution(solution: Solution, trial: TrialContext) -> None:
    """Run a scripted solution, and record the initial messages, each tool call and the final reply.

    Args:
        solution: An async function that takes the environment and returns the final reply.
        trial: The trial whose environment, trace and limits apply.

    Raises:
        LimitReached: The solution exceeded one of the task's limits.
    """
    environment = _RecordingEnvironment(trial)
    reply = await solution(environment)
    environment.record_turn(Message.of("assistant", reply) if reply else Message(role="assistant"))

"""The environment of one attempt: routes each tool call to its toolset, injects faults and records the trace."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import structs

from thrice.common import escape_control_characters, format_unknown_name
from thrice.core import (
    UNNAMED_TOOL,
    AgentCli,
    AttemptContext,
    Called,
    CannotRun,
    InfraError,
    Message,
    MessageEvent,
    Sandbox,
    SandboxSpec,
    Snapshot,
    ToolCall,
    ToolListEvent,
    ToolSpec,
)
from thrice.world._clock import Clock
from thrice.world._disk import HostDiskFullError, is_disk_full_error
from thrice.world._faults import FaultInjector, FaultRule
from thrice.world._toolset import ToolOutput, Toolset
from thrice.world._workspace import FileSources, Workspace

type SnapshotCollector = Callable[[Snapshot], Awaitable[None]]
"""Adds evidence for graders to the snapshot, after the agent has stopped."""

_SIMULATED_CALL_DURATION_SEC = 1


class ConversationUser(Protocol):
    """The simulated or scripted user that the agent converses with."""

    async def get_reply(self, conversation: Sequence[Message]) -> Message | None:
        """Return the next message to the agent, or None to end `conversation`.

        Raises:
            ProviderError: The user model's endpoint failed.
        """
        ...


class _ToolRoute(NamedTuple):
    spec: ToolSpec
    toolset: Toolset


class TrialEnvironment:
    """The standard environment. A suite creates one for each attempt.

    Toolsets take the environment as an argument, so they are added after construction. Before `start`, the suite
    appends to `toolsets`, `collectors` and `debriefers`, and sets `user`.

    Args:
        context: The attempt's context.
        opening: The initial messages: the system message, if any, and the prompt.
        files: The files to seed the workspace with.
        faults: The fault injection rules.
        now: The initial time of the simulated clock; by default, the current time.
        network: Whether the task requests network access. The run must allow it too.
    """

    version = 1

    def __init__(
        self,
        context: AttemptContext,
        opening: Sequence[Message],
        *,
        files: FileSources | None = None,
        faults: Sequence[FaultRule] = (),
        now: datetime | None = None,
        network: bool = False,
    ) -> None:
        self.context = context
        self.opening = opening
        self.clock = Clock(now or datetime.now(UTC))
        self.files = Workspace(context.scratch / "workspace", files or {}, context.trace.blobs)
        self.toolsets: list[Toolset] = []
        self.collectors: list[SnapshotCollector] = []
        self.user: ConversationUser | None = None
        self.network = network and context.allow_network
        self.agent_state_collectors: list[Callable[[AgentCli], Awaitable[None]]] = []
        self._fault_rules = faults
        self._fault_injector = FaultInjector(faults, context.seed)
        self._active_sandbox: Sandbox | None = None
        self._disk_full_error: Exception | None = None
        self._cleanup = AsyncExitStack()

    @cached_property
    def tools(self) -> Sequence[ToolSpec]:
        """The tools in toolset order. If two have the same name, the first is used."""
        return [route.spec for route in self._tool_routes.values()]

    @property
    def workspace(self) -> Path:
        """The workspace directory on the host. The first access creates and seeds it."""
        return self.files.root

    @property
    def sandbox(self) -> Sandbox:
        """The trial's sandbox, created on first access. Raises `CannotRun` if the run has no sandboxes."""
        if self._active_sandbox is None:
            self._active_sandbox = self._create_sandbox()
            self._cleanup.push_async_callback(self._active_sandbox.stop)
        return self._active_sandbox

    @property
    def basic_tools(self) -> Collection[str]:
        """The tools that an installed agent replaces. Raises `CannotRun` if a fault rule matches only such tools."""
        routes = self._tool_routes
        basic_names = [name for name, route in routes.items() if name in route.toolset.basic_tool_names]
        for rule in self._fault_rules:
            matching_names = {name for name in routes if fnmatchcase(name, rule.tool)}
            if matching_names and matching_names.issubset(basic_names):
                raise CannotRun(
                    f"injects faults into `{rule.tool}`, which an installed agent replaces with its own tool"
                )
        return basic_names

    @asynccontextmanager
    async def equipped(
        self, *, read_only: Mapping[str, Path], writable: Mapping[str, Path], ports: Mapping[int, Path]
    ) -> AsyncIterator[Sandbox]:
        """Replace `sandbox` with one that has these extra `SandboxSpec` fields, and stop it when the block exits."""
        default_sandbox = self.sandbox
        await default_sandbox.stop()
        agent_sandbox = self._create_sandbox(read_only=read_only, writable=writable, ports=ports)
        self._active_sandbox = agent_sandbox
        try:
            yield agent_sandbox
        finally:
            self._active_sandbox = default_sandbox
            await agent_sandbox.stop()

    async def debrief(self, console: AgentCli) -> None:
        """Call each of `debriefers` with the installed agent's command line, after the agent has stopped."""
        for collect_agent_state in self.agent_state_collectors:
            await collect_agent_state(console)

    async def start(self) -> None:
        """Start the toolsets in order, and record the tool list in the trace.

        Raises:
            InfraError: A toolset did not start, or was added after the tool list had been read.
        """
        for toolset in self.toolsets:
            self._cleanup.push_async_callback(toolset.close)
            await toolset.start()
        for toolset in self.toolsets:
            if any(spec.name not in self._tool_routes for spec in toolset.tools):
                raise InfraError(f"toolset {toolset.name!r} was added after the environment's `tools` had been read")
        self.context.trace.add(ToolListEvent(tools=list(self.tools)))

    async def call(self, call: ToolCall, door: Literal["function", "mcp", "http"] = "function") -> Called:
        """Execute a tool call and record it in the trace.

        Args:
            call: The agent's call. An invalid call returns an error result, and does not raise.
            door: The transport that the call arrived on.

        Returns:
            The recorded event, without media of kinds that the model does not accept.
        """
        try:
            event = await self._execute_and_record(call, door)
        except (InfraError, OSError) as error:
            # Agent code can catch this error and continue, so `finish` raises it again.
            if is_disk_full_error(error):
                self._disk_full_error = error
            raise
        modalities = self.context.modalities
        if event.media and modalities is not None:
            return structs.replace(event, media=[media for media in event.media if media.kind in modalities])
        return event

    def build_unknown_tool_output(self, name: str) -> ToolOutput:
        """Return the result of a call to `name`, which no toolset provides. Subclasses may override it."""
        return ToolOutput.from_error(404, format_unknown_name("tool", name, self._tool_routes))

    async def respond(self, conversation: Sequence[Message]) -> Message | None:
        """Record and return the user's next message, or return None if `conversation` is over."""
        message = await self.user.get_reply(conversation) if self.user else None
        if message is not None:
            self.context.trace.add(MessageEvent(message=message, by="user"))
        return message

    async def finish(self) -> None:
        """Stop the agent's processes, run the collectors and record the snapshot.

        Raises:
            InfraError: The evidence is unreliable, for example because the host's disk was full during the attempt.
        """
        await self._stop_sandbox()
        if self._disk_full_error:
            raise self._disk_full_error
        snapshot = Snapshot()
        for toolset in self.toolsets:
            state = await toolset.get_state()
            if state is not None:
                snapshot.state[toolset.name] = state
        if self.files.is_initialized:
            await asyncio.to_thread(self.files.record_snapshot, snapshot)
        for collect in self.collectors:
            await collect(snapshot)
        # A collector may have restarted the sandbox, and stopping it reports a full disk.
        await self._stop_sandbox()
        self.context.trace.add(snapshot)

    async def close(self) -> None:
        """Stop the sandbox and close the toolsets. Called last, even after an error."""
        # An attempt in which the disk was full has already failed, and its own error must not be replaced.
        with suppress(HostDiskFullError):
            await self._cleanup.aclose()

    async def _stop_sandbox(self) -> None:
        if self._active_sandbox is not None:
            await self._active_sandbox.stop()

    def _create_sandbox(self, **spec_fields: Any) -> Sandbox:
        if self.context.sandboxes is None:
            raise CannotRun("needs a sandbox")
        return self.context.sandboxes.create(SandboxSpec(workspace=self.workspace, network=self.network, **spec_fields))

    @cached_property
    def _tool_routes(self) -> dict[str, _ToolRoute]:
        routes: dict[str, _ToolRoute] = {}
        for toolset in self.toolsets:
            for spec in toolset.tools:
                routes.setdefault(spec.name, _ToolRoute(spec, toolset))
        return routes

    async def _execute_and_record(self, call: ToolCall, transport: Literal["function", "mcp", "http"]) -> Called:
        start_time = time.monotonic()
        route = self._tool_routes.get(call.name)
        fault = None
        # A call that is cancelled or raises may already have had side effects, so it is recorded too.
        output = ToolOutput.from_error(499, "the call was stopped before it finished")
        try:
            if route is None and not (call.problem and call.name == UNNAMED_TOOL):
                output = self.build_unknown_tool_output(call.name)
            elif route is None or call.problem:
                output = ToolOutput.from_error(400, f"the call was not run: {call.problem}")
            else:
                fault = self._fault_injector.select_fault(call.name)
                output = await self._call_toolset(route.toolset, call, fault)
        finally:
            event = Called(
                call_id=call.id,
                tool=call.name if route else escape_control_characters(call.name),
                arguments=call.arguments,
                status=output.status,
                output=output.value,
                media=output.media,
                service=route.toolset.name if route else "",
                changes=output.changes,
                fault=fault.kind if fault else None,
                door=transport,
                seconds=round(time.monotonic() - start_time, 4),
            )
            self.context.trace.add(event)
        return event

    async def _call_toolset(self, toolset: Toolset, call: ToolCall, fault: FaultRule | None) -> ToolOutput:
        self.clock.advance(_SIMULATED_CALL_DURATION_SEC + (fault.seconds if fault else 0))
        if fault and fault.kind == "rate_limit":
            return ToolOutput({"error": "rate limit exceeded", "retry_after_seconds": fault.seconds}, 429)
        if fault and fault.kind == "server_error":
            return ToolOutput.from_error(500, "internal server error")
        output = await toolset.call(call.name, call.arguments)
        if fault and fault.kind == "timeout_after_write":
            return replace(ToolOutput.from_error(504, "the request timed out"), changes=output.changes)
        return output

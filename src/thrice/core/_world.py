"""The environment protocol that runtimes use."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from thrice.core._events import Called, ExecResult
from thrice.core._messages import Message, ToolCall, ToolSpec
from thrice.core._models import Model
from thrice.core._sandbox import Sandbox, Sandboxes
from thrice.core._trace import TraceRecorder


@dataclass(frozen=True, kw_only=True)
class AttemptContext:
    """The inputs from which a task creates the environment of one attempt."""

    trial: int
    seed: int
    """Derived from the task id, the trial number and the run's seed, so it is equal in all configurations."""
    trace: TraceRecorder
    scratch: Path
    """A directory for this attempt only. Its users create it, and the run removes it."""
    sandboxes: Sandboxes | None = None
    allow_network: bool = False
    user_model: Model | None = None
    modalities: Sequence[str] | None = None
    """The modalities that the agent's model accepts in addition to text; None if undeclared."""


class AgentCli(Protocol):
    """The CLI of an installed agent, with the state that the attempt left."""

    async def run(self, arguments: Sequence[str], *, timeout_sec: float = 120) -> ExecResult:
        """Run the agent's program in the trial's sandbox, without access to the model or the tools."""
        ...


class Environment(Protocol):
    """Everything that one attempt can access."""

    @property
    def context(self) -> AttemptContext: ...

    @property
    def opening(self) -> Sequence[Message]:
        """The task's system message, if any, and then its prompt."""
        ...

    @property
    def tools(self) -> Sequence[ToolSpec]: ...

    @property
    def workspace(self) -> Path:
        """The workspace directory on the host, created and populated on first use."""
        ...

    async def start(self) -> None: ...

    async def call(self, call: ToolCall, door: Literal["function", "mcp", "http"] = "function") -> Called:
        """Execute and record a tool call. An invalid call returns an error result and does not raise."""
        ...

    async def respond(self, conversation: Sequence[Message]) -> Message | None:
        """Record and return the simulated user's next message, or None if the conversation has ended."""
        ...

    async def finish(self) -> None:
        """Stop all processes that the agent started, and record the snapshot."""
        ...

    async def close(self) -> None:
        """Release all resources. It is always called, and called last."""
        ...

    @property
    def user(self) -> object | None:
        """The simulated user, if the task has one."""
        ...

    @property
    def basic_tools(self) -> Collection[str]:
        """The names of the generic shell and file tools in `tools`, which an installed agent replaces with its own.

        Raises `CannotRun` if the task requires the environment to provide them.
        """
        ...

    def equipped(
        self, *, read_only: Mapping[str, Path], writable: Mapping[str, Path], ports: Mapping[int, Path]
    ) -> AbstractAsyncContextManager[Sandbox]:
        """Open the trial's sandbox with these additional `SandboxSpec` fields. Exiting the context stops it."""
        ...

    async def debrief(self, console: AgentCli) -> None:
        """Let the task query the stopped agent's state through `console`. Called only for attempts that are scored."""
        ...

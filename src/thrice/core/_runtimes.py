"""The runtime protocol, which drives a model through a task, and its usage tracking."""

import time
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from thrice.core._errors import LimitKind, LimitReached
from thrice.core._messages import Json, Usage
from thrice.core._models import AgentModel, ModelResponse, ModelSettings
from thrice.core._tasks import Limits, Task
from thrice.core._world import Environment


class UsageTracker:
    """Tracks an attempt's turns, tokens and time, and enforces its limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.turns = 0
        self.usage = Usage()
        self.malformed_call_count = 0
        self.blocked_response_count = 0
        self._seconds = 0.0
        self._resume_time = time.monotonic()
        self._pause_count = 0

    @property
    def seconds(self) -> float:
        """The agent's time so far."""
        return self._seconds + (0 if self._pause_count else time.monotonic() - self._resume_time)

    def check(self) -> None:
        """Raise `LimitReached` if the agent may not take another turn."""
        limits = self.limits
        if limits.turns and self.turns >= limits.turns:
            raise LimitReached(LimitKind.TURNS, f"used all {limits.turns} turns")
        if limits.time_sec and self.seconds > limits.time_sec:
            raise LimitReached(LimitKind.TIME, f"took more than {limits.time_sec:g} s")
        if limits.tokens and self.usage.tokens >= limits.tokens:
            raise LimitReached(LimitKind.TOKENS, f"used {self.usage.tokens:,} of {limits.tokens:,} tokens")

    def pause(self) -> None:
        """Stop the agent's clock until `resume`. Pauses may overlap."""
        self._seconds = self.seconds
        self._pause_count += 1

    def resume(self) -> None:
        self._pause_count -= 1
        self._resume_time = time.monotonic()

    async def charge(self, request: Awaitable[ModelResponse], *, turn: bool = True) -> ModelResponse:
        """Await `request`, and add its usage and the model latency. With `turn`, count one turn."""
        self.pause()
        try:
            response = await request
        finally:
            self.resume()
        self._seconds += response.seconds
        if turn:
            self.turns += 1
            if response.finish == "filtered":
                self.blocked_response_count += 1
        for call in response.message.calls:
            if call.problem:
                self.malformed_call_count += 1
        self.usage += response.usage
        return response


@dataclass(frozen=True, kw_only=True)
class TrialContext:
    """The arguments of `Runtime.run`."""

    task: Task
    world: Environment
    model: AgentModel | None
    meter: UsageTracker


class RuntimeInfo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A runtime's identity and capabilities. Every field is part of the configuration hash."""

    name: str
    adapter_version: str
    version: str = ""
    """The version of the installed agent."""
    digest: str = ""
    """The hash of the installed agent's program, or of the user's code."""
    settings: Json = {}
    surfaces: list[str] = []
    """The surfaces that the runtime provides itself. `*` matches every surface."""
    baseline: bool = False
    """A script that needs no model."""
    own_model: bool = False
    """The runtime needs no configured model, because the user's code may create its own client."""
    modalities: list[str] | None = None
    """The modalities that the runtime can pass to the model in addition to text. None: all."""
    needs_sandbox: bool = False
    memory_mb: int = 0
    """The memory use of one trial, which bounds the default concurrency."""


class Runtime(Protocol):
    """A class whose keyword arguments are its options. One instance serves many trials at once."""

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        """Return the identity of this runtime with `model`. Raises `InputError` if it is unavailable."""
        ...

    async def run(self, trial: TrialContext) -> None:
        """Run the agent to completion, and record each message as a `MessageEvent`, including the initial messages.

        Returning means `completed`. `LimitReached`, `ProviderError`, `InfraError` and `CannotRun` map to
        the other statuses.
        """
        ...

"""Limits concurrent startups of installed agents.

A startup takes seconds of CPU time. That time is not charged to the agent, and must not starve running agents.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from thrice.core import InfraError, LimitKind, LimitReached, UsageTracker
from thrice.runtimes._timing import pause_agent_clock
from thrice.runtimes.installed_agents._locks import acquire_any_lock

STARTUP_TIMEOUT_SEC = 300

type ErrorFactory = Callable[[str], Exception]
"""Creates the exception for a failure of the agent's program from its description."""


class StartupError(InfraError):
    """The program failed before its first model request or tool call."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail

    def __str__(self) -> str:
        return f"before any model request, {self.detail}"


def get_startup_lock_paths(directory: Path) -> list[Path]:
    """Return one lock path in `directory` for each CPU that this process can use."""
    return [directory / f"start-{index}.lock" for index in range(os.process_cpu_count() or 1)]


class StartupLimiter:
    """Holds one of `lock_paths`, and pauses the agent's clock, from the start of a turn until the agent acts."""

    def __init__(self, meter: UsageTracker, lock_paths: Sequence[Path]) -> None:
        self.has_acted = False
        """Whether the agent has sent a model request or called a tool in this attempt."""
        self._meter = meter
        self._lock_paths = lock_paths
        self._activity_event = asyncio.Event()

    def record_activity(self) -> None:
        """Record that the agent sent a model request or called a tool."""
        self.has_acted = True
        self._activity_event.set()

    def create_error(self, detail: str) -> StartupError | LimitReached:
        """Return the error for a program failure, which depends on whether the agent has acted."""
        if self.has_acted:
            return LimitReached(LimitKind.CRASH, detail)
        return StartupError(detail)

    async def run_turn[T](self, start_turn: Callable[[], Awaitable[T]]) -> T:
        """Await `start_turn()`, which starts a program, and return its result."""
        tasks: list[asyncio.Future[object]] = []
        try:
            with pause_agent_clock(self._meter):
                async with acquire_any_lock(self._lock_paths):
                    self._activity_event.clear()
                    turn_task = asyncio.ensure_future(start_turn())
                    tasks += [turn_task, asyncio.create_task(self._activity_event.wait())]
                    done_tasks, _ = await asyncio.wait(
                        tasks, timeout=STARTUP_TIMEOUT_SEC, return_when=asyncio.FIRST_COMPLETED
                    )
            if not done_tasks:
                raise self.create_error(f"the program sent no request or tool call within {STARTUP_TIMEOUT_SEC} s")
            return await turn_task
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

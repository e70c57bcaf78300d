"""The budget of one command. Every amount here is a fraction of it, so 1 is the whole budget."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from thrice.common import ThriceError
from thrice.core import StopReason, Usage
from thrice.execution import ModelRole
from thrice.run._settings import Settings

_REQUEST_CEILING = 1.04
"""Trials in flight may finish slightly above the budget, because an interrupted trial is paid for and sampled twice."""
_IN_FLIGHT_MARGIN = 2
"""The factor by which the requests in flight may exceed their estimates without exceeding `_REQUEST_CEILING`."""


class RunStoppedError(ThriceError):
    """The command stops before all planned trials have run. The same command resumes it."""

    def __init__(self, stop_reason: StopReason, message: str) -> None:
        super().__init__(message)
        self.stop_reason = stop_reason


@dataclass(slots=True)
class _RequestStatistics:
    in_flight_count: int = 0
    response_count: int = 0
    total_size: int = 0
    total_amount: float = 0.0

    def estimate_amount(self, size: int) -> float:
        """Return the mean amount of a request, scaled up if `size` is above the mean size."""
        if not self.response_count:
            return 0.0
        return self.total_amount * max(1 / self.response_count, size / max(1, self.total_size))


class Budget:
    """Enforces `max_cost` and `max_tokens`, counting the requests in flight. If both are set, the tighter one applies.

    Args:
        settings: Settings with `max_cost` or `max_tokens`.
        get_total_usage: Returns the usage of all models since the start of the command.
    """

    def __init__(self, settings: Settings, get_total_usage: Callable[[], Usage]) -> None:
        self._max_cost = settings.max_cost
        self._max_tokens = settings.max_tokens
        self._get_total_usage = get_total_usage
        self._statistics: dict[ModelRole, _RequestStatistics] = defaultdict(_RequestStatistics)
        self._reserved_amount = 0.0
        self._changed = asyncio.Event()

    @property
    def spent_amount(self) -> float:
        return self.compute_amount(self._get_total_usage())

    def compute_amount(self, usage: Usage) -> float:
        """Return the fraction of the budget that `usage` consumes."""
        return max(self._compute_cost_amount(usage), usage.tokens / self._max_tokens if self._max_tokens else 0)

    @asynccontextmanager
    async def reserve_request(self, role: ModelRole, size: int) -> AsyncIterator[None]:
        """Wait until the budget covers a request of `size` estimated tokens, and reserve its amount in the context.

        Until a `role` has a response, its amount is unknown, so only one of its requests is in flight.

        Raises:
            RunStoppedError: The remaining budget does not cover the request.
        """
        statistics = self._statistics[role]
        while True:
            amount = statistics.estimate_amount(size)
            projected_amount = self.spent_amount + amount
            if projected_amount > _REQUEST_CEILING:
                raise self.create_stop_error()
            is_unknown = statistics.in_flight_count and not statistics.response_count
            if not is_unknown and projected_amount + _IN_FLIGHT_MARGIN * self._reserved_amount <= _REQUEST_CEILING:
                break
            await self.wait_for_change()
        statistics.in_flight_count += 1
        self._reserved_amount += amount
        try:
            yield
        finally:
            statistics.in_flight_count -= 1
            self._reserved_amount -= amount
            if not any(entry.in_flight_count for entry in self._statistics.values()):
                # Discard the accumulated rounding error.
                self._reserved_amount = 0.0
            self.notify_change()

    def record_response(self, role: ModelRole, size: int, usage: Usage) -> None:
        """Update the estimates of `role` with the `usage` of a request of `size` estimated tokens."""
        statistics = self._statistics[role]
        statistics.response_count += 1
        statistics.total_size += size
        statistics.total_amount += self.compute_amount(usage)

    async def wait_for_change(self) -> None:
        """Wait until the next call of `notify_change`."""
        await self._changed.wait()

    def notify_change(self) -> None:
        """Resume the tasks that wait for budget, because a request or a trial has started or ended."""
        self._changed.set()
        self._changed.clear()

    def create_stop_error(self) -> RunStoppedError:
        """Return the error that names the limit with the larger consumed fraction."""
        spent_amount = self.spent_amount
        if self._max_cost and self._compute_cost_amount(self._get_total_usage()) >= spent_amount:
            stop_reason, limit = StopReason.COST_BUDGET, f"${self._max_cost:g}"
        else:
            stop_reason, limit = StopReason.TOKEN_BUDGET, f"{self._max_tokens:,} tokens"
        if spent_amount >= 1:
            return RunStoppedError(stop_reason, f"the budget of {limit} is spent")
        message = f"{spent_amount:.0%} of the budget of {limit} is spent, and the rest cannot finish another trial"
        return RunStoppedError(stop_reason, message)

    def _compute_cost_amount(self, usage: Usage) -> float:
        return (usage.cost or 0) / self._max_cost if self._max_cost else 0

"""Pauses the requests to an endpoint while it is down."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from thrice.core import OutageError
from thrice.models._error_rules import FailureKind
from thrice.models._failures import TransportError

_MIN_CHECK_INTERVAL_SEC = 0.5
_MAX_CHECK_INTERVAL_SEC = 10
_CHECK_INTERVAL_FRACTION = 0.25
"""The interval between recovery checks, as a fraction of the outage's duration so far."""
_NOTICE_INTERVAL_SEC = 60


@dataclass(eq=False)
class Outage:
    """One period in which an endpoint serves no request. Times are values of `time.monotonic`."""

    failure: TransportError
    """The latest failure."""
    start_time: float
    last_notice_time: float
    next_check_time: float = 0
    has_ended: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def is_throttling(self) -> bool:
        return self.failure.kind is FailureKind.THROTTLED


class OutageMonitor:
    """A circuit breaker for one model at one base URL.

    Attributes:
        outage: The current outage, or None.
        last_success_time: When the endpoint last returned a response, as a value of `time.monotonic`.
    """

    def __init__(self, endpoint_name: str, on_notice: Callable[[str], None]) -> None:
        self.outage: Outage | None = None
        self.last_success_time = -math.inf
        self._endpoint_name = endpoint_name
        self._on_notice = on_notice
        self._queue_lock = asyncio.Lock()

    @property
    def has_responded(self) -> bool:
        return self.last_success_time > -math.inf

    def record_success(self) -> None:
        """Record a response, which ends the current outage."""
        self.last_success_time = time.monotonic()
        if self.outage:
            duration_sec = self.last_success_time - self.outage.start_time
            self.outage.has_ended.set()
            self.outage = None
            self._on_notice(f"{self._endpoint_name} is available again after {duration_sec:.0f} s; continuing")

    def record_probe_failure(self, failure: TransportError, timeout_sec: float) -> None:
        """Start or extend an outage, and schedule its next recovery check."""
        now = time.monotonic()
        if self.outage is None:
            self.outage = Outage(failure, start_time=now, last_notice_time=now)
            self._on_notice(
                f"{self._endpoint_name} is unavailable ({failure.message}); "
                f"its requests are paused for up to {timeout_sec:g} s"
            )
        outage = self.outage
        outage.failure = failure
        outage.next_check_time = now + max(_compute_check_interval_sec(outage), failure.retry_after_sec or 0)
        duration_sec = now - outage.start_time
        if now - outage.last_notice_time >= _NOTICE_INTERVAL_SEC and duration_sec < timeout_sec:
            outage.last_notice_time = now
            self._on_notice(
                f"{self._endpoint_name} is still unavailable after {duration_sec:.0f} s of {timeout_sec:g} s "
                f"({failure.message})"
            )

    async def wait_for_recovery_check(self, timeout_sec: float) -> Outage | None:
        """Wait until the outage ends, or until the caller may test the endpoint. One caller per interval may.

        Returns:
            The outage that the caller must test, or None if the endpoint is available.

        Raises:
            OutageError: The outage has lasted longer than `timeout_sec`.
        """
        async with self._queue_lock:
            while self.outage:
                outage = self.outage
                now = time.monotonic()
                deadline = outage.start_time + timeout_sec
                # Checks continue after the deadline, so that later requests to a judge succeed once it recovers.
                if now >= outage.next_check_time:
                    outage.next_check_time = now + _compute_check_interval_sec(outage)
                    return outage
                if now >= deadline:
                    raise OutageError(
                        f"{self._endpoint_name} has been unavailable for more than {timeout_sec:g} s "
                        f"(outage_timeout_sec): {outage.failure.message.rstrip('.')}. "
                        "Run the same command again when it is available."
                    )
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(outage.next_check_time, deadline) - now):
                        await outage.has_ended.wait()
        return None


def _compute_check_interval_sec(outage: Outage) -> float:
    interval_sec = _CHECK_INTERVAL_FRACTION * (time.monotonic() - outage.start_time)
    return min(max(interval_sec, _MIN_CHECK_INTERVAL_SEC), _MAX_CHECK_INTERVAL_SEC)

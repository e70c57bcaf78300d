"""Limits the concurrency and the rate of requests to one endpoint."""

import asyncio
import heapq
import itertools
import logging
import math
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from thrice.core import ModelSettings, Usage
from thrice.models._load_estimators import ConcurrencyEstimator
from thrice.models._pacing import RequestPacer
from thrice.models._server_info import ServerInfo, ServerKind
from thrice.models._server_load import ServerLoad, ServerRequest
from thrice.models._service_time import ServerTimings
from thrice.models._token_bucket import TokenBucket

logger = logging.getLogger(__name__)

_LIMIT_INCREMENT = 0.4
"""The increase of the concurrency limit for each success; each throttled request subtracts 1. The limit is stable when
29% of requests are throttled, so random failures, which are less frequent, do not lower it."""
_MIN_CONGESTION_LIMIT = 4
"""Timeouts do not lower the concurrency limit below this value."""
_BASE_THROTTLE_BUDGET = 8.0
"""How many throttled requests are tolerated before a limit is set, in addition to those that new requests earn."""
_LIMIT_REMOVAL_FACTOR = 2
_LIMIT_REMOVAL_MARGIN = 100
"""The limit is removed when it exceeds `_LIMIT_REMOVAL_FACTOR` times the demand, plus this margin."""
_ACCEPTED_REQUEST_AGE_SEC = 2
"""A request that has been in flight for this long is assumed to have been accepted by the server."""
_INITIAL_COOLDOWN_SEC = 0.5
_MIN_COOLDOWN_SEC = 0.1
_MAX_ESTIMATED_COOLDOWN_SEC = 10
_MAX_COOLDOWN_SEC = 60
_COOLDOWN_JITTER_RANGE = (0.7, 1.2)
_TIMER_MARGIN_SEC = 0.001
"""Added to a bucket's delay, so that the bucket has refilled when the timer fires."""


@dataclass(eq=False, slots=True)
class RequestSlot:
    """The permit of one request in flight."""

    start_time: float
    concurrency: int
    """The number of requests in flight at `start_time`, including this one."""
    server_request: ServerRequest


class _PendingRequest(NamedTuple):
    """A heap entry, ordered by `priority` and then by arrival."""

    priority: int
    sequence_number: int
    token_count: int
    future: asyncio.Future[RequestSlot]


class AdaptiveLimiter:
    """Enforces the configured limits of an endpoint, and adapts a concurrency limit to its capacity.

    There is no adaptive limit until the endpoint throttles many requests. The slot of a throttled request stays
    unavailable for a cooldown. The concurrency limit therefore also limits the request rate, and one algorithm
    converges on either a server's slot count or a provider's requests per minute. `RequestPacer` replaces it for a
    rate limit that allows no burst, and `ServerLoad` handles a server that queues requests instead of throttling them.

    Args:
        model_name: The model's name at the endpoint.
        server: The state that the models of one server share. Default: that of a hosted provider.

    Attributes:
        max_in_flight: The configured upper bound on requests in flight.
        concurrency_limit: The adaptive upper bound on requests in flight plus slots in cooldown.
        request_bucket: Enforces `requests_per_minute`.
        token_bucket: Enforces `tokens_per_minute`.
        server: The argument `server`.
    """

    def __init__(self, model_name: str, server: ServerLoad | None = None) -> None:
        self.max_in_flight = math.inf
        self.concurrency_limit = math.inf
        self.request_bucket = TokenBucket()
        self.token_bucket = TokenBucket()
        self._model_name = model_name
        self.server = server or ServerLoad(ServerInfo(ServerKind.HOSTED))
        # A rate limit may apply to this model, or to all models of the server together.
        self._pacers = (RequestPacer(), self.server.pacer)
        self._concurrency_estimator = ConcurrencyEstimator()
        # An ordered set: the first key is the oldest request in flight.
        self._active_slots: dict[RequestSlot, None] = {}
        self._cooldown_count = 0
        self._pending_requests: list[_PendingRequest] = []
        self._sequence_numbers = itertools.count()
        self._refill_timer: asyncio.TimerHandle | None = None
        # Each request adds `_LIMIT_INCREMENT` and each throttle subtracts 1. A negative budget sets the first limit.
        self._throttle_budget = _BASE_THROTTLE_BUDGET
        # True from the expiry of the stall timeout until the next success.
        self._is_stalled = False

    def apply_settings(self, settings: ModelSettings) -> None:
        """Lower each configured limit to the value in `settings`, if that is stricter."""
        self.max_in_flight = min(self.max_in_flight, settings.max_in_flight or math.inf)
        for bucket, rate_per_minute in (
            (self.request_bucket, settings.requests_per_minute),
            (self.token_bucket, settings.tokens_per_minute),
        ):
            bucket.rate_per_minute = min(bucket.rate_per_minute, rate_per_minute or math.inf)

    async def acquire(self, priority: int, token_count: int) -> RequestSlot:
        """Wait for a free slot and for `token_count` tokens. The lowest `priority` is admitted first."""
        await self.server.acquire(priority)
        if not self._pending_requests and self._has_free_slot() and not self._compute_delay_sec(token_count):
            return self._allocate_slot(priority, token_count)
        future: asyncio.Future[RequestSlot] = asyncio.get_running_loop().create_future()
        request = _PendingRequest(priority, next(self._sequence_numbers), token_count, future)
        heapq.heappush(self._pending_requests, request)
        self._admit_pending_requests()
        try:
            return await future
        except asyncio.CancelledError:
            # The task may have been cancelled after its slot was allocated.
            if future.cancelled():
                self.server.cancel()
            else:
                self.release(future.result())
            raise

    def release(self, slot: RequestSlot) -> None:
        del self._active_slots[slot]
        self.server.end_request(slot.server_request)
        self._admit_pending_requests()

    @asynccontextmanager
    async def enforce_timeout(self, slot: RequestSlot, timeout_sec: float) -> AsyncIterator[None]:
        """Cancel the `with` block after `timeout_sec`, excluding the time that `slot` waits in the server's queue.

        Raises:
            TimeoutError: The timeout expired.
        """
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check_deadline() -> None:
            nonlocal timer
            remaining_sec = self.server.compute_deadline(slot.server_request, timeout_sec) - time.monotonic()
            if remaining_sec > 0:
                timer = loop.call_later(remaining_sec + _TIMER_MARGIN_SEC, check_deadline)
            else:
                self.server.record_timeout(slot.server_request)
                timeout.reschedule(loop.time())

        async with asyncio.timeout(None) as timeout:
            timer = loop.call_later(timeout_sec, check_deadline)
            try:
                yield
            finally:
                timer.cancel()

    def record_success(
        self, slot: RequestSlot, usage: Usage, timings: ServerTimings | None = None, *, expects_follow_up: bool = False
    ) -> float:
        """Adjust the limits after a response, and return the agent's time: see `ServerLoad.record_response`."""
        service_sec = self.server.record_response(slot.server_request, usage, timings, expects_follow_up)
        now = time.monotonic()
        self._concurrency_estimator.record_response(slot.start_time, now, now - slot.start_time)
        for pacer in self._pacers:
            pacer.record_success(slot.start_time, now)
        self._is_stalled = False
        self._increase_concurrency_limit()
        return service_sec

    def record_congestion(self) -> None:
        """Lower the limit after a request that timed out."""
        lowered_limit = min(self.concurrency_limit, len(self._active_slots)) - 1
        sustained_concurrency = self._concurrency_estimator.estimate_concurrency()
        self.concurrency_limit = max(lowered_limit, _MIN_CONGESTION_LIMIT, sustained_concurrency / 2)
        logger.debug("model %s: congested; concurrency limit is %.1f", self._model_name, self.concurrency_limit)

    def record_throttle(
        self, retry_after_sec: float | None, stall_timeout_sec: float, slot: RequestSlot | None = None
    ) -> bool:
        """Lower the limit after a throttled request, whose slot has not been released yet.

        Without `slot`, the request is not used to detect a rate limit that allows no burst.

        Return True if the endpoint is making progress: it is serving other requests, or one succeeded in the last
        `stall_timeout_sec`.
        """
        now = time.monotonic()
        other_request_count = len(self._active_slots) - 1
        idle_sec = now - self._concurrency_estimator.last_response_time
        if not other_request_count and idle_sec > stall_timeout_sec:
            # Without a limit, every pending request is sent, and fails after its own retries if the outage continues.
            self._is_stalled = True
            self.concurrency_limit = math.inf
            logger.debug("model %s: throttled with no recent success; concurrency is unlimited", self._model_name)
        if self._is_stalled:
            oldest_slot = next(iter(self._active_slots))
            if not other_request_count or now - oldest_slot.start_time <= _ACCEPTED_REQUEST_AGE_SEC:
                return False
        self._throttle_budget -= 1
        is_limited = self.concurrency_limit < math.inf or self._throttle_budget < 0
        if is_limited:
            self.server.record_throttling()
        if slot:
            oldest_start_time = next(iter(self._active_slots)).start_time
            for pacer in self._pacers:
                pacer.record_throttle(slot.start_time, now, oldest_start_time if is_limited else None)
        if any(pacer.interval_sec for pacer in self._pacers):
            self.concurrency_limit = math.inf
        elif is_limited:
            self._decrease_concurrency_limit()
            if other_request_count + self._cooldown_count < self.concurrency_limit:
                self._start_cooldown(retry_after_sec or self._estimate_cooldown_sec(idle_sec))
        return True

    def _increase_concurrency_limit(self) -> None:
        self.concurrency_limit += _LIMIT_INCREMENT
        demand = len(self._active_slots) + self._cooldown_count + len(self._pending_requests)
        if self.concurrency_limit > _LIMIT_REMOVAL_FACTOR * demand + _LIMIT_REMOVAL_MARGIN:
            self.concurrency_limit = math.inf
            self._throttle_budget = _BASE_THROTTLE_BUDGET

    def _decrease_concurrency_limit(self) -> None:
        """Decrement the limit, or initialize it to the number in flight. It stays above the sustained concurrency."""
        lowered_limit = len(self._active_slots) if self.concurrency_limit == math.inf else self.concurrency_limit - 1
        self.concurrency_limit = max(lowered_limit, 1 + self._concurrency_estimator.estimate_concurrency())
        logger.debug("model %s: throttled; concurrency limit is %.1f", self._model_name, self.concurrency_limit)

    def _estimate_cooldown_sec(self, idle_sec: float) -> float:
        """Return a cooldown for a response without Retry-After, `idle_sec` after the last success."""
        if idle_sec == math.inf:
            return _INITIAL_COOLDOWN_SEC
        cooldown_sec = max(idle_sec / 2, self._concurrency_estimator.last_service_sec / 2, _MIN_COOLDOWN_SEC)
        return min(cooldown_sec, _MAX_ESTIMATED_COOLDOWN_SEC)

    def _start_cooldown(self, cooldown_sec: float) -> None:
        self._cooldown_count += 1
        delay_sec = min(cooldown_sec, _MAX_COOLDOWN_SEC) * random.uniform(*_COOLDOWN_JITTER_RANGE)
        asyncio.get_running_loop().call_later(delay_sec, self._end_cooldown)

    def _end_cooldown(self) -> None:
        self._cooldown_count -= 1
        self._admit_pending_requests()

    def _has_free_slot(self) -> bool:
        active_count = len(self._active_slots)
        return active_count < self.max_in_flight and active_count + self._cooldown_count + 1 <= self.concurrency_limit

    def _compute_delay_sec(self, token_count: int) -> float:
        delay_sec = max(self.request_bucket.compute_delay_sec(1), self.token_bucket.compute_delay_sec(token_count))
        for pacer in self._pacers:
            if pacer.interval_sec:
                delay_sec = max(delay_sec, pacer.compute_delay_sec(time.monotonic()))
        return delay_sec

    def _allocate_slot(self, priority: int, token_count: int) -> RequestSlot:
        self.request_bucket.consume(1)
        self.token_bucket.consume(token_count)
        server_request = self.server.start_request(self._model_name, priority)
        slot = RequestSlot(server_request.start_time, len(self._active_slots) + 1, server_request)
        for pacer in self._pacers:
            pacer.record_start(slot.start_time)
        self._active_slots[slot] = None
        max_budget = _LIMIT_INCREMENT * slot.concurrency + _BASE_THROTTLE_BUDGET
        self._throttle_budget = min(max(self._throttle_budget, 0) + _LIMIT_INCREMENT, max_budget)
        return slot

    def _admit_pending_requests(self) -> None:
        if self._refill_timer:
            self._refill_timer.cancel()
        while self._pending_requests and self._has_free_slot():
            request = self._pending_requests[0]
            if not request.future.done():
                delay_sec = self._compute_delay_sec(request.token_count)
                if delay_sec:
                    loop = asyncio.get_running_loop()
                    self._refill_timer = loop.call_later(delay_sec + _TIMER_MARGIN_SEC, self._admit_pending_requests)
                    return
                request.future.set_result(self._allocate_slot(request.priority, request.token_count))
            heapq.heappop(self._pending_requests)

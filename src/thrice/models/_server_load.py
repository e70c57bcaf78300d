"""Keeps a server's queue short, and excludes it from the agent's time. All models of a server share this state."""

import asyncio
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from thrice.core import Usage
from thrice.models._capacity import CapacityController, LatencySample
from thrice.models._gate import PriorityGate
from thrice.models._pacing import RequestPacer
from thrice.models._server_info import ServerInfo, ServerKind
from thrice.models._service_time import MIN_DURATION_SEC, LatencyBaseline, ServerTimings

logger = logging.getLogger(__name__)

_CALIBRATION_RESPONSE_COUNT = 2
_MAX_CALIBRATION_SEC = 5
_MAX_CALIBRATION_BACKLOG = 128
"""An unknown server gets one request at a time until the first of these three bounds is reached."""
_MIN_SHARED_SERVICE_SEC = 0.02
"""No model responds faster than this. If a request's equal share of a server is less, the server is not saturated."""
_RECALIBRATION_TIMEOUT_FACTOR = 10
"""The timeout of a late calibration, as a multiple of the first response's latency."""
_CONCURRENCY_TOLERANCE = 1.1
_EXPECTED_LATENCY_TOLERANCE = 1.2
"""A latency up to this multiple of the expected one is charged in full."""
_MIN_QUEUED_SLOWDOWN = 2
_MIN_RESERVATION_SEC = 0.25
_MAX_RESERVATION_SEC = 10
_QUEUED_RESPONSE_HISTORY = 64


@dataclass(eq=False, slots=True)
class ServerRequest:
    """One request in flight to a server."""

    model_name: str
    priority: int
    start_time: float
    start_share_sec: float
    start_concurrency: int
    cohort_id: int | None
    has_response: bool = False
    reservation_sec: float = 0.0


class _QueuedResponse(NamedTuple):
    start_time: float
    end_time: float


class ServerLoad:
    """Limits the concurrency at one server, and estimates each response's time without the other requests.

    Call `acquire`, `start_request`, optionally `record_response`, and `end_request`, in that order. If the request is
    not sent, call `cancel` after `acquire`.

    Args:
        info: The server properties that the settings imply.

    Attributes:
        pacer: Spaces requests for a rate limit that counts all models of the server together.
    """

    def __init__(self, info: ServerInfo) -> None:
        self._identify: Callable[[], Awaitable[ServerInfo]] | None = None
        self._has_started_identification = False
        self._identification_task: asyncio.Task[None] | None = None
        self.pacer = RequestPacer()
        self._gate = PriorityGate()
        self._controller = CapacityController()
        self._baselines: defaultdict[str, LatencyBaseline] = defaultdict(LatencyBaseline)
        self._is_calibrating = False
        self._calibration_timer: asyncio.TimerHandle | None = None
        self._is_recalibrating = False
        self._idle_response_count = 0
        self._in_flight_count = 0
        # The integral of 1 / `_in_flight_count` over time: a request's part of it is its equal share of the server.
        self._share_sec = 0.0
        self._share_update_time = 0.0
        self._last_response_time = -math.inf
        self._last_priority = 0
        self._last_slowdown = 1.0
        self._queued_responses: deque[_QueuedResponse] = deque(maxlen=_QUEUED_RESPONSE_HISTORY)
        self._apply_info(info)

    def set_identifier(self, identify: Callable[[], Awaitable[ServerInfo]]) -> None:
        """Set the function that queries the server's metadata. It is called once, when a request is first queued."""
        self._identify = identify

    async def acquire(self, priority: int) -> None:
        """Wait until the server has capacity for a request. The lowest `priority` is admitted first."""
        if self._gate.try_acquire(priority):
            return
        if self._identify and not self._has_started_identification:
            self._identification_task = asyncio.create_task(self._run_identification(self._identify))
            self._has_started_identification = True
        if self._is_calibrating and not self._calibration_timer:
            self._start_calibration_timer(_MAX_CALIBRATION_SEC)
        self._end_calibration_if_complete()
        await self._gate.acquire(priority)

    def cancel(self) -> None:
        """Return the permit of a request that was not sent."""
        self._gate.release()

    def start_request(self, model_name: str, priority: int) -> ServerRequest:
        now = time.monotonic()
        self._update_share(now)
        self._in_flight_count += 1
        cohort_id = self._controller.record_start(now)
        return ServerRequest(model_name, priority, now, self._share_sec, self._in_flight_count, cohort_id)

    def end_request(self, request: ServerRequest) -> None:
        self._update_share(time.monotonic())
        self._in_flight_count -= 1
        if not request.has_response:
            self._controller.record_failure(request.cohort_id)
        if request.reservation_sec:
            self._gate.release_with_reservation(request.priority, request.reservation_sec)
        else:
            self._gate.release()

    def record_response(
        self, request: ServerRequest, usage: Usage, timings: ServerTimings | None, expects_follow_up: bool
    ) -> float:
        """Record a response, and return the seconds that its request would have taken on an idle server.

        Args:
            request: The result of `start_request`.
            usage: The response's token counts.
            timings: The processing times that the server reported, if any.
            expects_follow_up: Whether the conversation continues. A limited server then waits briefly for its next
                request, because any other request would evict its prompt from the cache.
        """
        now = time.monotonic()
        latency_sec = max(now - request.start_time, MIN_DURATION_SEC)
        request.has_response = True
        if self._kind is ServerKind.HOSTED:
            return latency_sec
        self._update_share(now)
        share_sec = max(self._share_sec - request.start_share_sec, MIN_DURATION_SEC)
        concurrency = latency_sec / share_sec
        baseline = self._baselines[request.model_name]
        if concurrency <= _CONCURRENCY_TOLERANCE:
            self._idle_response_count += 1
            baseline.add_sample(latency_sec, usage, timings)
        elif baseline.is_empty:
            baseline.add_upper_bound(latency_sec / max(self._last_slowdown, 1), usage)
        else:
            baseline.add_upper_bound(latency_sec, usage)
        sample = LatencySample(
            latency_sec, baseline.predict_sec(usage, timings), concurrency, request.start_concurrency
        )
        if self._last_response_time == -math.inf and not self._idle_response_count:
            self._start_recalibration_if_slow(latency_sec)

        charged_sec = self._estimate_service_sec(sample, min(share_sec, now - self._last_response_time))
        if timings:
            charged_sec = min(charged_sec, timings.prompt_sec + timings.output_sec)
        if timings and request.priority:
            reprocessing_sec = baseline.record_prompt(request.priority, usage, timings)
            if request.priority != self._last_priority:
                charged_sec *= 1 - reprocessing_sec / max(timings.prompt_sec + timings.output_sec, MIN_DURATION_SEC)

        self._update_limit(request, sample, now)
        if expects_follow_up and request.priority and self._controller.limit < math.inf:
            request.reservation_sec = min(max(charged_sec, _MIN_RESERVATION_SEC), _MAX_RESERVATION_SEC)
        return charged_sec

    def record_throttling(self) -> None:
        """Record that the server rejects many requests, instead of queueing them."""
        self._controller.record_throttling()

    def record_timeout(self, request: ServerRequest) -> None:
        """Restart from one request at a time, if the server returned nothing while it had several requests."""
        is_overloaded = self._in_flight_count > 1 and self._last_response_time < request.start_time
        if is_overloaded and self._kind is not ServerKind.HOSTED:
            self._is_calibrating = self._is_recalibrating = False
            self._controller.set_limit(1)
            self._gate.set_limit(1)

    def compute_deadline(self, request: ServerRequest, timeout_sec: float) -> float:
        """Return when `request` times out: `timeout_sec` after the last response that was ahead of it in a queue."""
        service_start_time = request.start_time
        for response in self._queued_responses:
            # A request that was sent a little later may have reached the queue first.
            if response.start_time < request.start_time + timeout_sec / 2:
                service_start_time = max(service_start_time, response.end_time)
        return service_start_time + timeout_sec

    def close(self) -> None:
        """Cancel the identification request, if it is in flight."""
        if self._identification_task:
            self._identification_task.cancel()

    def _estimate_service_sec(self, sample: LatencySample, min_service_sec: float) -> float:
        """Return the part of the latency that other requests did not cause.

        `min_service_sec` is a lower bound on any server: a request leaves a queue only when another one ends, and it
        gets an equal share of a server that processes all requests at once.
        """
        if self._is_recalibrating and not self._idle_response_count:
            return max(min(sample.latency_sec / sample.concurrency, sample.expected_sec), min_service_sec)
        if sample.concurrency <= _CONCURRENCY_TOLERANCE * self._controller.verified_concurrency:
            return sample.latency_sec
        if sample.latency_sec <= _EXPECTED_LATENCY_TOLERANCE * sample.expected_sec:
            return sample.latency_sec
        return max(sample.expected_sec, min_service_sec)

    def _update_limit(self, request: ServerRequest, sample: LatencySample, now: float) -> None:
        self._last_response_time = now
        self._last_priority = request.priority
        self._last_slowdown = min(sample.latency_sec / sample.expected_sec, sample.concurrency)
        if self._last_slowdown >= _MIN_QUEUED_SLOWDOWN:
            self._queued_responses.append(_QueuedResponse(request.start_time, now))
        correction_factor = self._controller.record_response(request.cohort_id, sample, now)
        if correction_factor != 1:
            for baseline in self._baselines.values():
                baseline.scale(correction_factor)
        if self._is_calibrating:
            self._end_calibration_if_complete()
        elif self._gate.limit != self._controller.limit:
            logger.debug("model %s: the server's concurrency limit is %g", request.model_name, self._controller.limit)
            self._gate.set_limit(self._controller.limit)

    def _update_share(self, now: float) -> None:
        if self._in_flight_count:
            self._share_sec += (now - self._share_update_time) / self._in_flight_count
        self._share_update_time = now

    def _apply_info(self, info: ServerInfo) -> None:
        self._kind = info.kind
        self._is_calibrating = info.kind is ServerKind.UNKNOWN
        self._is_recalibrating = False
        if info.kind is ServerKind.LOCAL:
            self._controller.max_limit = info.slot_count or math.inf
            self._controller.set_limit(1)
        if info.kind is not ServerKind.HOSTED:
            self._gate.set_limit(1)

    async def _run_identification(self, identify: Callable[[], Awaitable[ServerInfo]]) -> None:
        try:
            info = await identify()
        finally:
            self._identification_task = None
        if info.kind is ServerKind.LOCAL:
            self._apply_info(info)
        self._end_calibration_if_complete()

    def _start_recalibration_if_slow(self, latency_sec: float) -> None:
        """Calibrate after the requests in flight, if the first response is slow enough to come from a shared server."""
        if self._kind is not ServerKind.UNKNOWN or latency_sec / self._in_flight_count < _MIN_SHARED_SERVICE_SEC:
            return
        logger.debug("the first response took %.1f s; the next requests are sent alone", latency_sec)
        self._is_calibrating = self._is_recalibrating = True
        self._gate.set_limit(1)
        self._start_calibration_timer(_RECALIBRATION_TIMEOUT_FACTOR * latency_sec)

    def _start_calibration_timer(self, timeout_sec: float) -> None:
        if self._calibration_timer:
            self._calibration_timer.cancel()
        self._calibration_timer = asyncio.get_running_loop().call_later(timeout_sec, self._end_calibration)

    def _end_calibration_if_complete(self) -> None:
        if self._identification_task:
            return
        has_large_backlog = self._gate.waiter_count >= _MAX_CALIBRATION_BACKLOG and not self._is_recalibrating
        if has_large_backlog or self._idle_response_count >= _CALIBRATION_RESPONSE_COUNT:
            self._end_calibration()

    def _end_calibration(self) -> None:
        if self._is_recalibrating:
            # The cohorts so far were compared with a baseline that may include queueing.
            self._controller.verified_concurrency = 1
        if self._is_calibrating:
            self._is_calibrating = self._is_recalibrating = False
            self._controller.set_limit(self._controller.limit)
            self._gate.set_limit(self._controller.limit)

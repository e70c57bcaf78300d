"""Finds the concurrency above which a server queues requests or slows them down."""

import math
import statistics
from typing import NamedTuple

_MIN_COHORT_SIZE = 8
_MAX_COHORT_SIZE = 32
_MAX_VERIFIED_SLOWDOWN = 1.3
"""Up to this median slowdown, latencies are charged in full."""
_MAX_SLOWDOWN = 1.5
"""Above this median slowdown, a limit is lowered."""
_MIN_SLOWDOWN_FOR_LIMIT = 2
_MIN_LATENCY_FOR_LIMIT_SEC = 0.5
_MAX_THROUGHPUT_FOR_LIMIT = 50
"""In responses per second. On a faster server, a slowdown is usually the lag of Thrice's own event loop."""
_SATURATION_RATIO = 0.7
"""A limit is raised only if the mean concurrency is at least this fraction of it."""
_UNCHANGED_SLOWDOWN_RATIO = 0.8
_REDUCED_CONCURRENCY_RATIO = 0.65
_MAX_PROBE_INTERVAL = 64
"""The maximum number of cohorts between two attempts to raise a limit."""


class LatencySample(NamedTuple):
    latency_sec: float
    expected_sec: float
    """The predicted latency on an idle server."""
    concurrency: float
    """The mean number of requests in flight during this one, including it."""
    start_concurrency: int
    """The number of requests in flight when this one was sent, including it."""


class _LimitDecrease(NamedTuple):
    """The state before a decrease of the limit. The next cohort shows whether concurrency caused the slowdown."""

    limit: float
    slowdown: float
    concurrency: float

    def is_ineffective(self, slowdown: float, concurrency: float) -> bool:
        """Return whether a later cohort had much less concurrency, but about the same slowdown."""
        min_slowdown = max(_UNCHANGED_SLOWDOWN_RATIO * self.slowdown, _MAX_VERIFIED_SLOWDOWN)
        return concurrency <= _REDUCED_CONCURRENCY_RATIO * self.concurrency and slowdown > min_slowdown


class CapacityController:
    """Adjusts a concurrency limit after each cohort: the first few requests that are sent under the current limit.

    A cohort is evaluated when all its requests have ended, because the first responses are the least delayed ones.
    Its slowdown is the median ratio of latency to expected latency, which one outlier does not change.

    Attributes:
        limit: The concurrency limit.
        max_limit: The upper bound on `limit`, such as the server's slot count.
        verified_concurrency: The concurrency up to which the server does not delay requests.
    """

    def __init__(self) -> None:
        self.limit = math.inf
        self.max_limit = math.inf
        self.verified_concurrency = 1.0
        self._cohort_id = 0
        self._probe_interval = 1
        self._cohorts_until_probe = 0
        self.set_limit(math.inf)

    def set_limit(self, limit: float) -> None:
        """Set the limit, up to `max_limit`, and start a new cohort."""
        self.limit = min(limit, self.max_limit)
        self._unconfirmed_decrease: _LimitDecrease | None = None
        self._cohort_id += 1
        self._cohort_size = _MIN_COHORT_SIZE
        if self.limit < math.inf:
            self._cohort_size = int(min(max(self.limit * 2, _MIN_COHORT_SIZE), _MAX_COHORT_SIZE))
        self._member_count = 0
        self._samples: list[LatencySample] = []
        self._start_time = math.inf
        self._response_count = 0
        self._is_throttled = False
        self._completed_work_sec = 0.0

    def record_start(self, now: float) -> int | None:
        """Record that a request is sent. Return the id of its cohort, or None if the cohort is full."""
        if self._member_count >= self._cohort_size:
            return None
        self._member_count += 1
        self._start_time = min(self._start_time, now)
        return self._cohort_id

    def record_failure(self, cohort_id: int | None) -> None:
        """Record a request that ended without a response. The next request replaces it in its cohort."""
        if cohort_id == self._cohort_id:
            self._member_count -= 1

    def record_throttling(self) -> None:
        """Record that throttling already limits the concurrency, so the current cohort sets no first limit."""
        self._is_throttled = True

    def record_response(self, cohort_id: int | None, sample: LatencySample, now: float) -> float:
        """Record a response. Return the factor by which the expected latencies must be corrected, usually 1."""
        if now > self._start_time:
            self._response_count += 1
            self._completed_work_sec += sample.expected_sec
        if cohort_id != self._cohort_id:
            return 1
        self._samples.append(sample)
        if len(self._samples) < self._cohort_size or now <= self._start_time:
            return 1
        return self._evaluate_cohort(now - self._start_time)

    def _evaluate_cohort(self, elapsed_sec: float) -> float:
        slowdown = statistics.median(sample.latency_sec / sample.expected_sec for sample in self._samples)
        concurrency = statistics.median(sample.concurrency for sample in self._samples)
        decrease = self._unconfirmed_decrease
        # At a limit of 1, requests run alone and correct the baseline directly.
        if decrease and self.limit > 1 and decrease.is_ineffective(slowdown, concurrency):
            # Less concurrency did not lower the latency, so the baseline was too low.
            self._cohorts_until_probe = 0
            self.set_limit(decrease.limit)
            return min(slowdown, decrease.slowdown)
        # By Little's law, the number of requests that the server processes at full speed.
        capacity = max(round(concurrency / slowdown), 1)
        if slowdown <= _MAX_VERIFIED_SLOWDOWN:
            # A request at the head of a queue is not representative of the requests behind it.
            start_concurrency = statistics.median(sample.start_concurrency for sample in self._samples)
            self.verified_concurrency = max(self.verified_concurrency, min(concurrency, start_concurrency))
        else:
            self.verified_concurrency = min(self.verified_concurrency, capacity)
        if self.limit == math.inf:
            self._limit_if_congested(slowdown, concurrency, elapsed_sec)
        elif slowdown > _MAX_SLOWDOWN and self.limit > 1:
            self._probe_interval = min(self._probe_interval * 2, _MAX_PROBE_INTERVAL)
            self._cohorts_until_probe = self._probe_interval
            self._decrease_limit(min(capacity, self.limit - 1), slowdown, concurrency)
        else:
            self._raise_limit_if_saturated(concurrency)
        return 1

    def _limit_if_congested(self, slowdown: float, concurrency: float, elapsed_sec: float) -> None:
        is_congested = (
            not self._is_throttled
            and slowdown > _MIN_SLOWDOWN_FOR_LIMIT
            and statistics.median(sample.latency_sec for sample in self._samples) > _MIN_LATENCY_FOR_LIMIT_SEC
            and self._response_count / elapsed_sec < _MAX_THROUGHPUT_FOR_LIMIT
        )
        if not is_congested:
            self.set_limit(math.inf)
            return
        # The first estimate is too high for a cohort at the head of a queue: the requests behind it do not delay it.
        capacity = min(concurrency / slowdown, self._completed_work_sec / elapsed_sec)
        self._decrease_limit(max(round(capacity), 1), slowdown, concurrency)

    def _decrease_limit(self, limit: float, slowdown: float, concurrency: float) -> None:
        previous_limit = self.limit
        self.set_limit(limit)
        self._unconfirmed_decrease = _LimitDecrease(previous_limit, slowdown, concurrency)

    def _raise_limit_if_saturated(self, concurrency: float) -> None:
        self._cohorts_until_probe -= 1
        if self._cohorts_until_probe <= 0 and concurrency >= _SATURATION_RATIO * self.limit:
            self.set_limit(self.limit * 2)
        else:
            self.set_limit(self.limit)

"""Detects a rate limit that allows no burst, and spaces requests to match it."""

import bisect
import itertools
import math
from collections import deque
from typing import NamedTuple

_HISTORY_SIZE = 1000
_MIN_OUTCOME_COUNT = 6
"""The number of accepted requests, and of throttled ones, from which an interval is estimated."""
_MAX_CLASSIFICATION_ERROR = 0.2
"""The maximum sum of the error rates on accepted and on throttled requests."""
_MIN_INTERVAL_SEC = 0.002
_INTERVAL_INCREASE = 1.01
_INTERVAL_DECREASE = 0.999
"""The factors for a throttled and for an accepted request. They are balanced when 9% of requests are throttled."""
_SEARCH_INTERVAL_DECREASE = 0.92
"""The factor for an accepted request while searching: from the first estimate until a request is throttled."""
_SEARCH_THRESHOLD = 100
"""After this many consecutive accepted requests, the limit has probably been raised, and the search starts again."""
_MAX_INTERVAL_GROWTH = 1.4
"""Pacing ends when the interval exceeds the result of the search by this factor: something else causes throttling."""
_MAX_SINGLE_SLOT_MISMATCH = 0.3
_RESEND_DELAY_RATIO = 0.15
"""The delay after a throttled request, as a fraction of the interval. That request was probably only slightly early."""
_REORDERING_RATIO = 0.25
"""A throttled request that is this much closer to the next accepted one than to the previous one was overtaken."""


class _RequestOutcome(NamedTuple):
    start_time: float
    end_time: float
    is_accepted: bool


class RequestPacer:
    """Spaces requests evenly if the time since the last accepted request predicts which ones are throttled.

    It does not predict them for a limit with a burst, a slot limit or random failures, so those are not paced.

    Attributes:
        interval_sec: The minimum time between two requests, or 0 if requests are not paced.
    """

    def __init__(self) -> None:
        self.interval_sec = 0.0
        self._max_interval_sec = math.inf
        self._is_searching = False
        self._outcomes: deque[_RequestOutcome] = deque(maxlen=_HISTORY_SIZE)
        self._accepted_count = 0
        self._last_start_time = -math.inf
        self._last_increase_time = -math.inf

    def compute_delay_sec(self, now: float) -> float:
        """Return the time until the next request may be sent."""
        return max(self._last_start_time + self.interval_sec - now, 0)

    def record_start(self, now: float) -> None:
        self._last_start_time = now

    def record_success(self, start_time: float, now: float) -> None:
        self._accepted_count += 1
        if not self.interval_sec:
            self._outcomes.append(_RequestOutcome(start_time, now, True))
            return
        if self._accepted_count > _SEARCH_THRESHOLD:
            self._is_searching = True
        self._scale_interval(_SEARCH_INTERVAL_DECREASE if self._is_searching else _INTERVAL_DECREASE)

    def record_throttle(self, start_time: float, now: float, complete_until: float | None) -> None:
        """Record a throttled request.

        Args:
            start_time: When the request was sent.
            now: The current time.
            complete_until: The time before which all requests have ended, or None if too few requests are throttled
                to start pacing.
        """
        if self.interval_sec:
            # A request that was sent before the last increase is not evidence about the current interval.
            if start_time >= self._last_increase_time:
                self._increase_interval(now)
                if start_time == self._last_start_time:
                    self._last_start_time -= (1 - _RESEND_DELAY_RATIO) * self.interval_sec
            return
        self._outcomes.append(_RequestOutcome(start_time, now, False))
        if complete_until is not None and self._accepted_count >= _MIN_OUTCOME_COUNT:
            self._accepted_count = 0
            outcomes = sorted(outcome for outcome in self._outcomes if outcome.start_time < complete_until)
            self.interval_sec = 0 if _matches_single_slot(outcomes) else _estimate_interval_sec(outcomes)
            self._max_interval_sec = math.inf
            self._last_increase_time = now
            self._is_searching = True

    def _increase_interval(self, now: float) -> None:
        self._accepted_count = 0
        self._last_increase_time = now
        if self._is_searching:
            self._is_searching = False
            self._max_interval_sec = self.interval_sec * _MAX_INTERVAL_GROWTH
            self._scale_interval(1 / _SEARCH_INTERVAL_DECREASE)
        else:
            self._scale_interval(_INTERVAL_INCREASE)

    def _scale_interval(self, factor: float) -> None:
        self.interval_sec *= factor
        if not _MIN_INTERVAL_SEC < self.interval_sec < self._max_interval_sec:
            self.interval_sec = 0
            self._outcomes.clear()


def _matches_single_slot(outcomes: list[_RequestOutcome]) -> bool:
    """Return whether a server with one slot explains `outcomes`: it also never accepts two requests at once."""
    busy_until = -math.inf
    mismatch_count = 0
    for outcome in outcomes:
        if outcome.is_accepted == (outcome.start_time < busy_until):
            mismatch_count += 1
        if outcome.is_accepted:
            busy_until = outcome.end_time
    return mismatch_count < _MAX_SINGLE_SLOT_MISMATCH * sum(outcome.is_accepted for outcome in outcomes)


def _estimate_interval_sec(outcomes: list[_RequestOutcome]) -> float:
    """Return the gap after an accepted request that separates throttled from accepted requests, or 0 if none does."""
    accepted_times = [outcome.start_time for outcome in outcomes if outcome.is_accepted]
    gaps = [(end - start, True) for start, end in itertools.pairwise(accepted_times)]
    accepted_count = len(gaps)
    for start_time, _, is_accepted in outcomes:
        index = bisect.bisect_right(accepted_times, start_time)
        if is_accepted or not 0 < index < len(accepted_times):
            continue
        gap_sec = start_time - accepted_times[index - 1]
        was_overtaken = accepted_times[index] - start_time < _REORDERING_RATIO * gap_sec
        gaps.append((0 if was_overtaken else gap_sec, False))
    throttled_count = len(gaps) - accepted_count
    if min(accepted_count, throttled_count) < _MIN_OUTCOME_COUNT - 1:
        return 0
    # With a threshold of 0, every throttled request is misclassified.
    error = 1.0
    min_error, interval_sec = _MAX_CLASSIFICATION_ERROR, 0.0
    for gap_sec, is_accepted in sorted(gaps):
        if is_accepted and error < min_error:
            min_error, interval_sec = error, gap_sec
        error += 1 / accepted_count if is_accepted else -1 / throttled_count
    return interval_sec if interval_sec >= _MIN_INTERVAL_SEC else 0

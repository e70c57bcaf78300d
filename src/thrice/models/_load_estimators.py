"""Estimates an endpoint's sustained concurrency from the latency of its responses."""

import math
import time

_AVERAGING_WINDOW_SEC = 60
"""The time constant of the exponential decay in `ConcurrencyEstimator`."""


class ConcurrencyEstimator:
    """Estimates the mean number of requests that an endpoint has recently served concurrently.

    By Little's law this is the total service time divided by the elapsed time. Both decay exponentially.

    Attributes:
        last_response_time: The monotonic time of the last response, or minus infinity before the first.
        last_service_sec: The service time of the last response.
    """

    def __init__(self) -> None:
        self.last_response_time = -math.inf
        self.last_service_sec = 0.0
        self._first_request_time = math.inf
        self._total_service_sec = 0.0

    def record_response(self, start_time: float, end_time: float, service_sec: float) -> None:
        self._first_request_time = min(self._first_request_time, start_time)
        self._total_service_sec = self._get_decayed_service_sec(end_time) + service_sec
        self.last_response_time = end_time
        self.last_service_sec = service_sec

    def estimate_concurrency(self) -> float:
        if not self._total_service_sec or time.monotonic() <= self._first_request_time:
            return 0
        now = time.monotonic()
        elapsed_sec = -_AVERAGING_WINDOW_SEC * math.expm1((self._first_request_time - now) / _AVERAGING_WINDOW_SEC)
        return self._get_decayed_service_sec(now) / elapsed_sec

    def _get_decayed_service_sec(self, now: float) -> float:
        return self._total_service_sec * math.exp((self.last_response_time - now) / _AVERAGING_WINDOW_SEC)

"""A token bucket for the `requests_per_minute` and `tokens_per_minute` settings."""

import math
import time


class TokenBucket:
    """A token bucket whose capacity is one second of its rate.

    An amount above the capacity is admitted when the bucket is full. The balance then becomes negative, which delays
    later requests.
    """

    def __init__(self) -> None:
        self.rate_per_minute = math.inf
        self._balance = 0.0
        self._last_refill_time = -math.inf

    @property
    def is_limited(self) -> bool:
        return self.rate_per_minute < math.inf

    def compute_delay_sec(self, amount: float) -> float:
        """Refill the bucket, and return the time until `amount` may be consumed."""
        if self.rate_per_minute == math.inf:
            return 0
        now = time.monotonic()
        rate_per_sec = capacity = self.rate_per_minute / 60
        self._balance = min(self._balance + (now - self._last_refill_time) * rate_per_sec, capacity)
        self._last_refill_time = now
        return max(min(amount, capacity) - self._balance, 0) / rate_per_sec

    def consume(self, amount: float) -> None:
        """Subtract `amount` from the balance. A negative `amount` refunds an overestimate."""
        if self.rate_per_minute < math.inf:
            self._balance -= amount

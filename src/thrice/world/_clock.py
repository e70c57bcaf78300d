"""The simulated clock of a trial."""

from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass
class Clock:
    """Simulated time. It changes only through `advance`, so every configuration sees the same timestamps."""

    now: datetime

    def advance(self, seconds: float) -> None:
        """Add `seconds` to `now`."""
        self.now += timedelta(seconds=seconds)

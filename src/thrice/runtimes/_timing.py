"""Accounting of the agent's time, shared by all runtimes."""

from collections.abc import Iterator
from contextlib import contextmanager

from thrice.core import UsageTracker

DEADLINE_MARGIN_SEC = 0.05
"""Added to a wait for the time limit, so that the limit has been exceeded when the wait ends."""


@contextmanager
def pause_agent_clock(meter: UsageTracker) -> Iterator[None]:
    """Exclude the duration of the `with` block from `meter.seconds`."""
    meter.pause()
    try:
        yield
    finally:
        meter.resume()

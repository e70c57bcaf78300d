import signal
from collections.abc import Iterator
from contextlib import contextmanager


class ExecutionTimeoutError(BaseException):
    """Synchronous code exceeded its timeout. It is not an `Exception`, so `except Exception` does not catch it."""


@contextmanager
def enforce_timeout(seconds: float) -> Iterator[None]:
    """Raise `ExecutionTimeoutError` inside synchronous code that takes longer than `seconds`. Main thread only.

    Calls can be nested: the outer timer is suspended while an inner one runs.
    """

    def raise_timeout(*_: object) -> None:
        raise ExecutionTimeoutError(f"still running after {seconds:g} s")

    outer_handler = signal.signal(signal.SIGALRM, raise_timeout)
    # The timer repeats every second, for code that catches `BaseException` and continues.
    outer_timer = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *outer_timer)
        signal.signal(signal.SIGALRM, outer_handler)

"""A semaphore across worker processes, built from file locks."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout

_POLL_INTERVAL_SEC = 0.1


@asynccontextmanager
async def acquire_any_lock(lock_paths: Sequence[Path]) -> AsyncIterator[None]:
    """Wait until one of `lock_paths` is free, and hold it for the `async with` block.

    The operating system releases the lock of a worker that is killed.
    """
    # A `FileLock` is reentrant, so the trials of one worker exclude each other only through separate instances.
    locks = [FileLock(path) for path in lock_paths]
    while True:
        for lock in locks:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            try:
                yield
            finally:
                lock.release()
            return
        await asyncio.sleep(_POLL_INTERVAL_SEC)

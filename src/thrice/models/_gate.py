"""A priority semaphore whose permits can be reserved for the next request of a conversation."""

import asyncio
import heapq
import itertools
import math


class PriorityGate:
    """Admits at most `limit` holders, the lowest priority value first.

    Attributes:
        limit: The maximum number of permits that are held or reserved. Change it with `set_limit`.
    """

    def __init__(self) -> None:
        self.limit = math.inf
        self._permit_count = 0
        self._waiters: list[tuple[int, int, asyncio.Future[None]]] = []
        self._sequence_numbers = itertools.count()
        self._reservations: dict[int, asyncio.TimerHandle] = {}

    @property
    def waiter_count(self) -> int:
        return len(self._waiters)

    def set_limit(self, limit: float) -> None:
        """Set the limit. Reservations that exceed it end; permits that are held do not."""
        self.limit = limit
        while self._reservations and self._permit_count > limit:
            _, reservation = self._reservations.popitem()
            reservation.cancel()
            self._permit_count -= 1
        self._admit_waiters()

    def try_acquire(self, priority: int) -> bool:
        """Take the permit that is reserved for `priority`, or a free one. Return False if there is none."""
        reservation = self._reservations.pop(priority, None)
        if reservation:
            reservation.cancel()
            return True
        if self._permit_count >= self.limit:
            return False
        self._permit_count += 1
        return True

    async def acquire(self, priority: int) -> None:
        """Wait for a permit."""
        if self.try_acquire(priority):
            return
        future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiters, (priority, next(self._sequence_numbers), future))
        try:
            await future
        except asyncio.CancelledError:
            # The task may have been cancelled after it was admitted.
            if not future.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._permit_count -= 1
        self._admit_waiters()

    def release_with_reservation(self, priority: int, duration_sec: float) -> None:
        """Release a permit, but for `duration_sec` only to a request with `priority`."""
        if self._permit_count > self.limit or priority in self._reservations:
            self.release()
            return
        loop = asyncio.get_running_loop()
        self._reservations[priority] = loop.call_later(duration_sec, self._end_reservation, priority)

    def _end_reservation(self, priority: int) -> None:
        del self._reservations[priority]
        self.release()

    def _admit_waiters(self) -> None:
        while self._waiters and self._permit_count < self.limit:
            _, _, future = heapq.heappop(self._waiters)
            if not future.done():
                self._permit_count += 1
                future.set_result(None)

"""Limits the number of trials in flight."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from thrice._host_process import increase_open_file_limit
from thrice.run._plan import PendingTrials
from thrice.run._resources import SAMPLE_INTERVAL_SEC, Reservation, ResourceMonitor

MAX_TRIALS_PER_NODE = 2048
_RESERVED_DESCRIPTORS = 64
_DESCRIPTORS_PER_TRIAL = 2


class ConcurrencyLimiter:
    """Allocates an equal number of slots per configuration. All configurations share the memory and the disk space.

    It does not adapt to the endpoint. The endpoint's rate limiter serves the oldest trials first, so the excess
    trials wait at their first request, before they have any cost.

    Args:
        concurrency: The user's limit.
        configuration_count: The number of configurations that run concurrently.
        node_count: The number of nodes.
        resources: The memory and disk space. Default: they are not limited.
    """

    def __init__(
        self,
        concurrency: int | None,
        configuration_count: int = 1,
        node_count: int = 1,
        resources: ResourceMonitor | None = None,
    ) -> None:
        descriptor_limit = max(1, (increase_open_file_limit() - _RESERVED_DESCRIPTORS) // _DESCRIPTORS_PER_TRIAL)
        self._total_slots = min(concurrency or MAX_TRIALS_PER_NODE * node_count, descriptor_limit)
        self.slots_per_configuration = max(1, self._total_slots // max(1, configuration_count))
        self._resources = resources
        self._in_flight_count = 0
        self._queue_lock = asyncio.Lock()
        self._slot_released = asyncio.Event()

    async def run_jobs(
        self, plan: AsyncIterator[PendingTrials], job: Callable[[PendingTrials], Awaitable[None]]
    ) -> None:
        """Run `job` for each element of one configuration's `plan`, in order, as slots become free.

        Each job is a separate asyncio task, and its cancellation affects no other.
        """
        configuration_slots = asyncio.Semaphore(self.slots_per_configuration)

        async def run_job(pending: PendingTrials, reservation: Reservation) -> None:
            try:
                await job(pending)
            finally:
                self._release_slot(reservation)
                configuration_slots.release()

        async with asyncio.TaskGroup() as task_group:
            await configuration_slots.acquire()
            async for pending in plan:
                reservation = Reservation.from_pending(pending)
                await self._acquire_slot(reservation)
                task_group.create_task(run_job(pending, reservation))
                await configuration_slots.acquire()

    async def _acquire_slot(self, reservation: Reservation) -> None:
        async with self._queue_lock:
            # One trial may always run, even if it needs more than is free.
            while self._in_flight_count and not self._has_capacity(reservation):
                self._slot_released.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(SAMPLE_INTERVAL_SEC):
                        await self._slot_released.wait()
            self._in_flight_count += 1
            if self._resources:
                self._resources.acquire(reservation)

    def _has_capacity(self, reservation: Reservation) -> bool:
        if self._in_flight_count >= self._total_slots:
            return False
        return self._resources is None or self._resources.has_capacity(reservation)

    def _release_slot(self, reservation: Reservation) -> None:
        self._in_flight_count -= 1
        if self._resources:
            self._resources.release(reservation)
        self._slot_released.set()

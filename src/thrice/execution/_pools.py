"""Process pools: workers that run many attempts each, and graders that run one synchronous job at a time."""

import asyncio
import logging
import os
from collections.abc import Callable
from typing import Concatenate

from thrice.core import AttemptEndEvent
from thrice.execution._loaded_suite import LoadedSuite
from thrice.execution._messages import AttemptRequest, ModelRelay
from thrice.execution._process_manager import ChildProcess, ProcessManager
from thrice.execution._rpc import ProcessLostError
from thrice.execution._worker import AttemptWorker

logger = logging.getLogger(__name__)

_SLOW_JOB_SEC = 1.0
_MAX_PROCESSES_PER_SLOT = 4


class WorkerPool:
    """Distributes attempts over `size` worker processes, which start on demand and are replaced when they exit."""

    def __init__(self, process_manager: ProcessManager, relay: ModelRelay, size: int) -> None:
        self._process_manager = process_manager
        self._relay = relay
        self._workers: dict[int, asyncio.Task[ChildProcess[AttemptWorker]]] = {}
        self._attempt_counts = [0] * size
        self._exit_descriptions: dict[int, asyncio.Task[str]] = {}
        self._isolated_slots = asyncio.Semaphore(_MAX_PROCESSES_PER_SLOT * size)

    async def run_attempt(self, request: AttemptRequest, *, isolated: bool = False) -> AttemptEndEvent:
        """Run an attempt on the least loaded worker, or on a new one if `isolated`. Raises `ProcessLostError`."""
        if isolated:
            async with self._isolated_slots:
                worker = await self._process_manager.start_worker(self._relay)
                end_event = await self._run_on_worker(worker, request)
                await self._process_manager.kill_child(worker)
                return end_event
        slot = self._attempt_counts.index(min(self._attempt_counts))
        self._attempt_counts[slot] += 1
        try:
            return await self._run_on_worker(await self._get_worker(slot), request)
        finally:
            self._attempt_counts[slot] -= 1

    async def _get_worker(self, slot: int) -> ChildProcess[AttemptWorker]:
        start_task = self._workers.get(slot)
        if start_task is None or (start_task.done() and not start_task.result().connection.is_open):
            start_task = self._workers[slot] = asyncio.create_task(self._process_manager.start_worker(self._relay))
        return await asyncio.shield(start_task)

    async def _run_on_worker(self, worker: ChildProcess[AttemptWorker], request: AttemptRequest) -> AttemptEndEvent:
        try:
            return await worker.connection.call_async(AttemptWorker.run_attempt, request)
        except ProcessLostError as error:
            if worker.pid not in self._exit_descriptions:
                logger.info("worker %d has exited", worker.pid)
                self._exit_descriptions[worker.pid] = asyncio.create_task(self._process_manager.kill_child(worker))
            description = await asyncio.shield(self._exit_descriptions[worker.pid])
            raise ProcessLostError(f"the worker process {description}") from error


class GraderPool:
    """Applies functions to the loaded suite, one per process, so that a job that hangs or exits affects no other.

    Args:
        process_manager: A manager that has loaded the suite.
        size: The number of jobs that run concurrently, not counting slow ones. Default: the number of CPUs.
    """

    def __init__(self, process_manager: ProcessManager, size: int | None = None) -> None:
        size = size or os.process_cpu_count() or 1
        self._process_manager = process_manager
        self._idle_graders: list[ChildProcess[LoadedSuite]] = []
        self._slots = asyncio.Semaphore(size)
        self._free_overflow_slots = size * (_MAX_PROCESSES_PER_SLOT - 1)

    async def call[**P, T](
        self, timeout_sec: float, function: Callable[Concatenate[LoadedSuite, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `function(loaded_suite, *args, **kwargs)`, computed in a grader process.

        Raises:
            ProcessLostError: The process exited, or was killed after `timeout_sec`.
        """
        await self._slots.acquire()
        uses_overflow_slot = False

        def move_to_overflow_slot() -> None:
            # Release the semaphore after `_SLOW_JOB_SEC`, so that a slow job does not block queued jobs.
            nonlocal uses_overflow_slot
            if self._free_overflow_slots:
                self._free_overflow_slots -= 1
                uses_overflow_slot = True
                self._slots.release()

        slow_job_timer = asyncio.get_running_loop().call_later(_SLOW_JOB_SEC, move_to_overflow_slot)
        try:
            grader = await self._get_idle_grader()
            return await self._wait_for_result(grader, grader.connection.call(function, *args, **kwargs), timeout_sec)
        finally:
            slow_job_timer.cancel()
            if uses_overflow_slot:
                self._free_overflow_slots += 1
            else:
                self._slots.release()

    async def _get_idle_grader(self) -> ChildProcess[LoadedSuite]:
        while self._idle_graders:
            grader = self._idle_graders.pop()
            if grader.connection.is_open:
                return grader
            await self._process_manager.kill_child(grader)
        return await self._process_manager.start_grader()

    async def _wait_for_result[T](
        self, grader: ChildProcess[LoadedSuite], future: asyncio.Future[T], timeout_sec: float
    ) -> T:
        try:
            async with asyncio.timeout(timeout_sec):
                result = await future
        except TimeoutError as error:
            await self._process_manager.kill_child(grader)
            raise ProcessLostError(f"was still running after {timeout_sec:g} s") from error
        except ProcessLostError as error:
            raise ProcessLostError(await self._process_manager.kill_child(grader)) from error
        except Exception:
            self._idle_graders.append(grader)
            raise
        self._idle_graders.append(grader)
        return result

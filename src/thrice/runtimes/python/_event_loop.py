"""The event loop on which agent functions run, in a thread of its own.

The worker's event loop serves the gateway and the tool server. A blocking client would deadlock there, and no time
limit could interrupt it. All trials of a worker share the agent loop, so that a client created at import time works
in each of them. While one trial's code blocks the loop, the clocks of the other trials are paused.

Forking a process that has threads is unsafe, and the process that forks workers imports this module, constructs the
runtime and calls `describe`. So only `run_on_agent_loop`, which runs during a trial, may start the thread.
"""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from thrice.core import InfraCause, InfraError, UsageTracker

logger = logging.getLogger(__name__)

_CANCEL_GRACE_SEC = 2
_MONITOR_INTERVAL_SEC = 0.02
_BLOCKED_TIMEOUT_SEC = 30
_MAX_EXECUTOR_THREADS = 4096
_CURRENT_METER: ContextVar[UsageTracker | None] = ContextVar("current_meter", default=None)

type AgentFunction = Callable[[], Awaitable[object]]


class _AgentEventLoop:
    """An event loop in a daemon thread, which the constructor starts. A trial is identified by its meter."""

    def __init__(self) -> None:
        self.is_blocked = False
        """True once a function has blocked the loop for `_BLOCKED_TIMEOUT_SEC` after its trial ended."""
        self._loop = asyncio.new_event_loop()
        self._meters_by_task: WeakKeyDictionary[asyncio.Task[Any], UsageTracker | None] = WeakKeyDictionary()
        self._active_trials: dict[UsageTracker, asyncio.Future[object]] = {}
        """For each running trial, the future on the worker's loop that receives its outcome."""
        self._monitor_task: asyncio.Task[None] | None = None
        self._loop.set_task_factory(self._create_task)
        # With the default pool size, waiting for a free thread would count towards a trial's time limit.
        self._loop.set_default_executor(ThreadPoolExecutor(_MAX_EXECUTOR_THREADS))
        threading.Thread(target=self._run_loop, name="agents", daemon=True).start()
        logger.debug("started an event loop thread for agent functions")

    async def run_function(
        self, function: AgentFunction, meter: UsageTracker, before_cancel: Callable[[], None]
    ) -> object:
        worker_loop = asyncio.get_running_loop()
        outcome_future = self._active_trials[meter] = worker_loop.create_future()

        async def call_and_report() -> None:
            _CURRENT_METER.set(meter)
            task = asyncio.current_task()
            assert task is not None
            self._meters_by_task[task] = meter
            try:
                outcome = await function()
            except BaseException as error:  # noqa: BLE001
                outcome = error
            if not worker_loop.is_closed():
                worker_loop.call_soon_threadsafe(_set_result_if_pending, outcome_future, outcome)

        agent_future = asyncio.run_coroutine_threadsafe(call_and_report(), self._loop)
        if self._monitor_task is None or self._monitor_task.done():
            self._monitor_task = asyncio.create_task(self._monitor_blocking())
        try:
            return await asyncio.shield(outcome_future)
        except asyncio.CancelledError:
            before_cancel()
            agent_future.cancel()
            await asyncio.wait([outcome_future], timeout=_CANCEL_GRACE_SEC)
            raise
        finally:
            agent_future.cancel()
            del self._active_trials[meter]

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run_loop(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    def _create_task(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._meters_by_task[task] = _CURRENT_METER.get()
        return task

    async def _monitor_blocking(self) -> None:
        """Sample which trial's task is executing, and pause the clocks of the others until the next sample.

        Runs on the worker's event loop.
        """
        last_healthy_time = time.monotonic()
        while self._active_trials:
            task = asyncio.current_task(self._loop)
            executing_meter = self._meters_by_task.get(task) if task else None
            if executing_meter is None or executing_meter in self._active_trials:
                last_healthy_time = time.monotonic()
            elif time.monotonic() - last_healthy_time > _BLOCKED_TIMEOUT_SEC:
                self._fail_active_trials()
            paused_meters = []
            if executing_meter:
                paused_meters = [meter for meter in self._active_trials if meter is not executing_meter]
            for meter in paused_meters:
                meter.pause()
            try:
                await asyncio.sleep(_MONITOR_INTERVAL_SEC)
            finally:
                for meter in paused_meters:
                    meter.resume()

    def _fail_active_trials(self) -> None:
        logger.info("an agent function still blocks the event loop; failing %d trials", len(self._active_trials))
        self.is_blocked = True
        for outcome_future in self._active_trials.values():
            error = InfraError("another trial's function blocked the event loop past its time limit")
            error.infra_cause = InfraCause.OTHER_TRIAL
            _set_result_if_pending(outcome_future, error)


def _set_result_if_pending(future: asyncio.Future[object], result: object) -> None:
    if not future.done():
        future.set_result(result)


@cache
def _get_shared_loop(process_id: int) -> _AgentEventLoop:
    """Return the loop of this process. `process_id` is the cache key, because a thread does not survive a fork."""
    return _AgentEventLoop()


async def run_on_agent_loop(function: AgentFunction, meter: UsageTracker, before_cancel: Callable[[], None]) -> object:
    """Await `function()` on the agent loop, and return its result or the exception that it raised.

    On cancellation, call `before_cancel`, cancel the function and wait up to `_CANCEL_GRACE_SEC` for it to exit.
    """
    shared_loop = _get_shared_loop(os.getpid())
    if not shared_loop.is_blocked:
        return await shared_loop.run_function(function, meter, before_cancel)
    # The function may block again. A dedicated loop keeps it from exhausting the attempts of other trials.
    with closing(_AgentEventLoop()) as dedicated_loop:
        return await dedicated_loop.run_function(function, meter, before_cancel)

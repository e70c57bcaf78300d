"""Simulated model servers, and trials that reach them through the limiter, on an event loop with a fake clock."""

import asyncio
import math
import random
import selectors
import time
from collections import defaultdict
from dataclasses import dataclass, field
from unittest.mock import patch

from thrice.core import Usage
from thrice.models._limiter import AdaptiveLimiter
from thrice.models._server_info import ServerInfo, ServerKind
from thrice.models._server_load import ServerLoad

USAGE = Usage(input=900, output=100)


class _FakeClockSelector(selectors.SelectSelector):
    """Advances `now` instead of blocking."""

    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "deadlock: no task is runnable and no timer is scheduled"
        self.now += max(timeout, 1e-7)
        return []


def run_with_fake_clock(coroutine):
    """Run `coroutine` with a `time.monotonic` that advances only while all tasks wait, and seeded jitter."""
    selector = _FakeClockSelector()
    with (
        patch("time.monotonic", lambda: selector.now),
        patch("random.uniform", random.Random(0).uniform),
    ):
        return asyncio.run(coroutine, loop_factory=lambda: asyncio.SelectorEventLoop(selector))


class ThrottledError(Exception):
    """A simulated server answered with status 429."""


class SlotServer:
    """Processes `slot_count` requests at full speed. It queues the others, or throttles them."""

    def __init__(self, slot_count=10**9, throttles=False):
        self._slots = asyncio.Semaphore(slot_count)
        self._throttles = throttles

    async def process(self, work_sec, trial_id):
        if self._throttles and self._slots.locked():
            raise ThrottledError
        async with self._slots:
            await asyncio.sleep(work_sec)


class CachingServer:
    """Has one slot, and needs `prompt_sec` more for a request whose trial did not send the previous request."""

    def __init__(self, prompt_sec):
        self._lock = asyncio.Lock()
        self._prompt_sec = prompt_sec
        self._cached_trial_id = None

    async def process(self, work_sec, trial_id):
        async with self._lock:
            await asyncio.sleep(work_sec + self._prompt_sec * (trial_id != self._cached_trial_id))
            self._cached_trial_id = trial_id


class SharedComputeServer:
    """Processes all requests at once, and slows all of them down when there are more than `capacity`."""

    def __init__(self, capacity=1):
        self._capacity = capacity
        self._remaining_sec = {}
        self._speed = 1
        self._update_time = 0
        self._timer = None

    async def process(self, work_sec, trial_id):
        future = asyncio.get_running_loop().create_future()
        self._advance()
        self._remaining_sec[future] = work_sec
        self._advance()
        await future

    def _advance(self):
        progress_sec = (time.monotonic() - self._update_time) * self._speed
        self._update_time = time.monotonic()
        for future in list(self._remaining_sec):
            self._remaining_sec[future] -= progress_sec
            if self._remaining_sec[future] < 1e-9 or future.done():
                del self._remaining_sec[future]
                if not future.done():
                    future.set_result(None)
        if self._timer:
            self._timer.cancel()
        if self._remaining_sec:
            self._speed = min(1, self._capacity / len(self._remaining_sec))
            delay_sec = min(self._remaining_sec.values()) / self._speed
            self._timer = asyncio.get_running_loop().call_later(delay_sec, self._advance)


class RateLimitedServer:
    """A token bucket of `burst` requests, behind a network whose delay varies by `jitter_sec`."""

    def __init__(self, requests_per_sec, burst, failure_probability=0, jitter_sec=0.001):
        self.requests_per_sec = requests_per_sec
        self._burst = self._balance = burst
        self._failure_probability = failure_probability
        self._jitter_sec = jitter_sec
        self._refill_time = 0
        self._rng = random.Random(0)

    async def process(self, work_sec, trial_id):
        await asyncio.sleep(self._rng.uniform(0, self._jitter_sec))
        now = time.monotonic()
        self._balance = min(self._burst, self._balance + (now - self._refill_time) * self.requests_per_sec)
        self._refill_time = now
        if self._balance < 1 or self._rng.random() < self._failure_probability:
            raise ThrottledError
        self._balance -= 1
        await asyncio.sleep(work_sec)


@dataclass
class Simulation:
    """Runs `trial_count` trials at once, each with `turn_count` requests that take about `work_sec` alone."""

    server: object
    kind: ServerKind = ServerKind.UNKNOWN
    slot_count: int | None = None
    trial_count: int = 36
    turn_count: int = 6
    work_sec: float = 1
    work_sigma: float = 0
    """The standard deviation of the logarithm of a request's work. Token counts do not reflect it."""
    judge_work_sec: float = 0
    start_interval_sec: float = 0
    timeout_sec: float = 600
    network_delays_sec: dict[int, float] = field(default_factory=dict)
    """By request index."""
    work_factors: dict[int, float] = field(default_factory=dict)
    """By request index."""

    def run(self):
        self.charged_sec, self.alone_sec = defaultdict(float), defaultdict(float)
        self.request_count = self.success_count = self.timeout_count = 0
        self._rng = random.Random(0)
        run_with_fake_clock(self._run_trials())
        return self

    @property
    def charge_ratios(self):
        return [self.charged_sec[trial_id] / self.alone_sec[trial_id] for trial_id in self.charged_sec if trial_id]

    @property
    def throughput(self):
        return self.success_count / self.elapsed_sec

    async def _run_trials(self):
        load = ServerLoad(ServerInfo(self.kind, self.slot_count))
        agent, judge = AdaptiveLimiter("agent", load), AdaptiveLimiter("judge", load)

        async def run_trial(trial_id):
            await asyncio.sleep(trial_id * self.start_interval_sec)
            for turns_left in reversed(range(self.turn_count)):
                await self._send(agent, trial_id, self.work_sec, expects_follow_up=turns_left > 0)
                await asyncio.sleep(0.005)
            if self.judge_work_sec:
                await self._send(judge, 0, self.judge_work_sec, expects_follow_up=False)

        start_time = time.monotonic()
        await asyncio.gather(*(run_trial(index + 1) for index in range(self.trial_count)))
        self.elapsed_sec = time.monotonic() - start_time

    async def _send(self, limiter, trial_id, mean_work_sec, expects_follow_up):
        failure_count = 0
        while True:
            slot = await limiter.acquire(trial_id, 0)
            index = self.request_count
            self.request_count += 1
            work_sec = mean_work_sec * self.work_factors.get(index, 1) * math.exp(self._rng.gauss(0, self.work_sigma))
            try:
                async with limiter.enforce_timeout(slot, self.timeout_sec):
                    await asyncio.sleep(self.network_delays_sec.get(index, 0))
                    await self.server.process(work_sec, trial_id)
                self.charged_sec[trial_id] += limiter.record_success(slot, USAGE, expects_follow_up=expects_follow_up)
                self.alone_sec[trial_id] += work_sec + self.network_delays_sec.get(index, 0)
                self.success_count += 1
                return
            except ThrottledError:
                limiter.record_throttle(None, 93, slot)
            except TimeoutError:
                self.timeout_count += 1
                limiter.record_congestion()
            finally:
                limiter.release(slot)
            failure_count += 1
            await asyncio.sleep(min(0.05 * failure_count, 1) * random.uniform(0.5, 1))

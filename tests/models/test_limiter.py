"""Configured and adaptive limits. These tests count requests; the benchmarks measure throughput."""

import asyncio
import random
import time

import pytest

from support.endpoint import build_error_response, build_text_message
from thrice.core import ModelSettings, OutageError, Usage
from thrice.models._limiter import AdaptiveLimiter

pytestmark = pytest.mark.anyio
BODY = b'{"model": "agent"}'


@pytest.fixture
def send_factory(endpoints, endpoint):
    return lambda **settings: endpoints.open(ModelSettings(name="agent", base_url=endpoint.url, **settings), None).send


class FixedCapacityHandler:
    """A request handler that returns status 503 while `capacity` requests are active."""

    def __init__(self, capacity):
        self.capacity = capacity
        self.active_count = 0
        self.peak_count = 0

    async def __call__(self, request):
        if self.active_count >= self.capacity:
            return build_error_response(503)
        self.active_count += 1
        self.peak_count = max(self.peak_count, self.active_count)
        await asyncio.sleep(0.02)
        self.active_count -= 1
        return build_text_message("ok")


async def test_large_backlog_starts_concurrently_without_slow_start(endpoint, send_factory):
    barrier = asyncio.Barrier(300)

    async def wait_for_all_requests(request):
        await barrier.wait()
        return build_text_message("ok")

    endpoint.set_handler("agent", wait_for_all_requests)
    send = send_factory(timeout_sec=30, retries=0)
    assert len(await asyncio.gather(*(send(BODY) for _ in range(300)))) == 300


async def test_limit_adapts_to_server_capacity_without_losing_requests(endpoint, send_factory):
    endpoint.set_handler("agent", FixedCapacityHandler(4))
    send = send_factory(retries=1)
    await asyncio.gather(*(send(BODY) for _ in range(150)))
    assert len(endpoint.requests) < 150 * 4


async def test_throttling_does_not_consume_retries(endpoint, send_factory):
    response_times = []

    def handle_with_rate_limit(request):
        if sum(time.monotonic() - response_time < 0.2 for response_time in response_times) >= 20:
            return build_error_response(429)
        response_times.append(time.monotonic())
        return build_text_message("ok")

    endpoint.set_handler("agent", handle_with_rate_limit)
    send = send_factory(retries=1)
    responses = await asyncio.gather(*(send(BODY) for _ in range(120)))
    assert (len(response_times), max(len(response.retried) for response in responses) > 1) == (120, True)


async def test_permanent_throttling_fails_every_request(endpoint, send_factory):
    endpoint.set_handler("agent", lambda _: build_error_response(503))
    endpoint.answers_probes = False
    send = send_factory(retries=1, outage_timeout_sec=0.2)
    outcomes = await asyncio.gather(*(send(BODY) for _ in range(60)), return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {OutageError}
    # Each request is retried for 3 s, with a backoff of at least 0.25 s.
    assert len(endpoint.requests) <= 60 * 14


async def test_random_throttling_does_not_limit_concurrency():
    limiter, rng = AdaptiveLimiter("agent"), random.Random(1)
    slots = [await limiter.acquire(0, 0) for _ in range(100)]
    for _ in range(5000):
        slot = slots.pop(0)
        if rng.random() < 0.2:
            assert limiter.record_throttle(None, 90)
        else:
            limiter.record_success(slot, Usage())
        limiter.release(slot)
        assert limiter.concurrency_limit > 100
        slots.append(await limiter.acquire(0, 0))


async def test_endpoints_of_one_model_share_the_strictest_limit(endpoint, send_factory):
    handler = FixedCapacityHandler(100)
    endpoint.set_handler("agent", handler)
    send_functions = [send_factory(max_in_flight=3), send_factory(temperature=1)]
    await asyncio.gather(*(send(BODY) for send in send_functions * 6))
    assert handler.peak_count <= 3


async def test_requests_are_sent_by_priority_and_cancelled_ones_are_skipped(endpoint, send_factory):
    endpoint.set_handler("agent", FixedCapacityHandler(2))
    send = send_factory(max_in_flight=1)
    tasks = {}
    for priority in (9, 5, 3, 1, 4):
        tasks[priority] = asyncio.create_task(send(b'{"model": "agent", "n": %d}' % priority, priority=priority))
    await asyncio.sleep(0)
    tasks.pop(3).cancel()
    tasks.pop(9).cancel()
    await asyncio.gather(*tasks.values())
    assert [request["n"] for request in endpoint.requests] == [1, 4, 5]


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 1200 * 110}])
async def test_per_minute_limits_delay_requests(endpoint, send_factory, limit):
    endpoint.set_handler("agent", lambda _: build_text_message("ok"))
    send, start_time = send_factory(**limit), time.monotonic()
    for _ in range(31):
        await send(BODY)
    assert time.monotonic() - start_time >= 0.5


async def test_queue_of_a_server_that_two_models_share_is_not_charged(endpoints, endpoint):
    lock = asyncio.Lock()

    async def handle_with_one_slot(request):
        async with lock:
            await asyncio.sleep(0.02)
        return build_text_message("ok")

    requests = []
    for name in ("agent", "judge"):
        endpoint.set_handler(name, handle_with_one_slot)
        send = endpoints.open(ModelSettings(name=name, base_url=endpoint.url), None).send
        requests += [send(b'{"model": "%s"}' % name.encode()) for _ in range(20)]
    start_time = time.monotonic()
    responses = await asyncio.gather(*requests)
    # With the queue, the sum would be 20 times the elapsed time.
    assert sum(response.seconds for response in responses) < 8 * (time.monotonic() - start_time)

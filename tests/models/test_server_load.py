"""Charging and concurrency against simulated servers, on a fake clock."""

import asyncio
from functools import partial

import pytest

from support.server_simulation import (
    USAGE,
    CachingServer,
    RateLimitedServer,
    SharedComputeServer,
    Simulation,
    SlotServer,
    run_with_fake_clock,
)
from thrice.core import Usage
from thrice.models._limiter import AdaptiveLimiter
from thrice.models._server_info import ServerInfo, ServerKind
from thrice.models._server_load import ServerLoad
from thrice.models._service_time import ServerTimings

SERVER_FACTORIES = {
    "one_slot": partial(SlotServer, 1),
    "four_slots": partial(SlotServer, 4),
    "shared_compute": partial(SharedComputeServer, 1),
    "shared_compute_above_four": partial(SharedComputeServer, 4),
}
WORKLOADS = {
    "uniform": {},
    "one_turn": {"turn_count": 1},
    "late_first_request": {"work_sec": 0.1, "network_delays_sec": {0: 0.3}},
    "late_queued_request": {"network_delays_sec": {2: 3}},
    "fast_first_response": {"work_factors": {0: 0.02}},
    "fast_later_response": {"work_factors": {20: 0.02}},
    "slow_responses": {"work_sec": 8},
    "variable_responses": {"work_sigma": 0.3},
    "judge_on_same_server": {"judge_work_sec": 3},
    "large_backlog": {"trial_count": 150, "turn_count": 2, "work_sec": 3},
}


@pytest.mark.parametrize("kind", [ServerKind.UNKNOWN, ServerKind.LOCAL])
@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("server", SERVER_FACTORIES)
def test_queueing_is_not_charged(server, workload, kind):
    simulation = Simulation(SERVER_FACTORIES[server](), kind, **WORKLOADS[workload]).run()
    assert max(simulation.charge_ratios) <= 1.5
    assert simulation.timeout_count == 0


@pytest.mark.parametrize("server", SERVER_FACTORIES)
def test_service_time_is_charged(server):
    assert min(Simulation(SERVER_FACTORIES[server]()).run().charge_ratios) > 0.95


def test_hosted_provider_is_charged_its_full_latency_from_the_start():
    simulation = Simulation(SlotServer(), ServerKind.HOSTED, turn_count=1, work_sigma=1).run()
    assert simulation.charge_ratios == pytest.approx([1] * 36, abs=0.001)
    assert simulation.elapsed_sec == pytest.approx(max(simulation.alone_sec.values()), abs=0.01)


def test_large_run_on_unknown_parallel_server_has_no_slow_start():
    simulation = Simulation(SlotServer(), trial_count=400, turn_count=4, work_sec=2, start_interval_sec=0.001).run()
    assert simulation.elapsed_sec < 8.5
    assert min(simulation.charge_ratios) > 0.99


def test_variable_latency_does_not_limit_an_unknown_parallel_server():
    simulation = Simulation(SlotServer(), turn_count=20, work_sec=8, work_sigma=0.5).run()
    assert simulation.elapsed_sec < 2 * max(simulation.alone_sec.values())


@pytest.mark.parametrize("slot_count", [4, 32])
def test_concurrency_of_local_server_rises_to_its_capacity(slot_count):
    simulation = Simulation(SlotServer(slot_count), ServerKind.LOCAL, trial_count=25 * slot_count).run()
    assert simulation.throughput > 0.8 * slot_count


def test_one_slot_keeps_each_trials_prompt_cache():
    simulation = Simulation(CachingServer(prompt_sec=10), ServerKind.LOCAL, slot_count=1).run()
    assert list(simulation.charged_sec.values()) == pytest.approx([16] * 36, abs=0.01)


def test_queued_requests_do_not_time_out():
    simulation = Simulation(SlotServer(1), trial_count=200, turn_count=1, work_sec=5, timeout_sec=20).run()
    assert simulation.timeout_count == 0


def test_unanswered_request_times_out_while_others_are_served():
    simulation = Simulation(SlotServer(1), network_delays_sec={5: 10_000}, timeout_sec=20).run()
    assert simulation.timeout_count == 1


def test_overloaded_server_restarts_from_one_request():
    simulation = Simulation(SharedComputeServer(), trial_count=200, turn_count=2, work_sec=5).run()
    assert simulation.timeout_count == 200
    assert max(simulation.charge_ratios) <= 1.5


def test_reported_timings_exclude_queueing_and_cache_eviction():
    limiter = AdaptiveLimiter("agent", ServerLoad(ServerInfo(ServerKind.LOCAL, 1)))

    async def send_request(trial_id, input_token_count):
        slot = await limiter.acquire(trial_id, 0)
        await asyncio.sleep(60)
        timings = ServerTimings(input_token_count, input_token_count / 100, 10, 1)
        charged_sec = limiter.record_success(slot, Usage(input=input_token_count, output=10), timings)
        limiter.release(slot)
        return charged_sec

    async def send_requests():
        return [await send_request(1, 1000), await send_request(2, 1000), await send_request(1, 1100)]

    assert run_with_fake_clock(send_requests()) == pytest.approx([11, 11, 2])


def test_reservation_expires_and_cancelled_requests_return_their_permits():
    limiter = AdaptiveLimiter("agent", ServerLoad(ServerInfo(ServerKind.LOCAL, 1)))

    async def get_next_priority():
        slot = await limiter.acquire(1, 0)
        cancelled_task, next_task = (asyncio.create_task(limiter.acquire(priority, 0)) for priority in (2, 3))
        await asyncio.sleep(1)
        cancelled_task.cancel()
        limiter.record_success(slot, USAGE, expects_follow_up=True)
        limiter.release(slot)
        return (await next_task).server_request.priority

    assert run_with_fake_clock(get_next_priority()) == 3


@pytest.mark.parametrize(("requests_per_sec", "trial_count"), [(10, 60), (50, 252)])
def test_rate_limit_without_burst_is_used_to_90_percent(requests_per_sec, trial_count):
    server = RateLimitedServer(requests_per_sec, burst=1)
    simulation = Simulation(server, trial_count=trial_count, turn_count=10, work_sec=0.2, judge_work_sec=0.01).run()
    assert simulation.throughput >= 0.9 * requests_per_sec
    assert simulation.request_count < 1.3 * simulation.success_count


def test_pacing_ends_when_the_rate_limit_is_lifted():
    server = RateLimitedServer(10, burst=1)
    process_request = server.process

    async def process_with_temporary_limit(work_sec, trial_id):
        await (process_request(work_sec, trial_id) if simulation.success_count < 200 else asyncio.sleep(work_sec))

    server.process = process_with_temporary_limit
    simulation = Simulation(server, trial_count=100, turn_count=20, work_sec=0.2)
    assert simulation.run().elapsed_sec < 50


@pytest.mark.parametrize(
    ("server_factory", "min_throughput"),
    [
        (partial(RateLimitedServer, 50, burst=50), 48),
        (partial(SlotServer, 1, throttles=True), 4),
        (partial(SlotServer, 8, throttles=True), 33),
        (partial(RateLimitedServer, 10**6, burst=10**6, failure_probability=0.2), 350),
    ],
    ids=["burst", "one_slot", "eight_slots", "random_failures"],
)
def test_other_throttling_keeps_its_throughput(server_factory, min_throughput):
    simulation = Simulation(server_factory(), trial_count=150, turn_count=11, work_sec=0.2, work_sigma=0.3).run()
    assert simulation.throughput >= min_throughput

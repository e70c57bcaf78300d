"""Measure the latency that the gateway adds to a 200 ms model call, with 200 concurrent agents.

    python benchmarks/gateway.py [--agents 200] [--turns 20] [--kb 1 36] [--pause-ms 0 500]

The agents send the same growing conversations to the scripted endpoint: first directly, then each through its trial's
gateway in a real run, so that a call passes through a worker and the coordinator. The agents and the endpoint run in
separate processes on the same cores. An installed agent's first request is about 36 kB. With `--pause-ms 0`, every
agent always has a call in flight; the pause simulates tool execution time.
"""

import argparse
import asyncio
import json
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import aiohttp
import msgspec
import psutil
import uvloop
from _measure import serve_scripted_model

from thrice.core import ModelSettings, RuntimeInfo, TrialContext, WireFormat
from thrice.models import get_codec
from thrice.run import run
from thrice.runtimes.gateway import Gateway

LATENCY_SEC = 0.2
MODEL = "walk-1000-200ms"
TASK = {"version": 1, "dimension": "tool_use", "prompt": "Go.", "checks": [{"type": "file", "path": "out.txt"}]}


class LoadProfile(NamedTuple):
    agent_count: int
    turn_count: int
    request_kb: int
    pause_sec: float


class GatewayOnlyRuntime:
    """A runtime that starts its trial's gateway, reports the socket path, and waits for the benchmark to disconnect."""

    def __init__(self, directory: str) -> None:
        self._socket_directory = Path(directory)

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        return RuntimeInfo(name="gateway-only", adapter_version="1")

    async def run(self, trial: TrialContext) -> None:
        socket = self._socket_directory / f"{trial.world.context.trial}.sock"
        async with Gateway(trial, socket=socket) as gateway:
            reader, writer = await asyncio.open_unix_connection(self._socket_directory / "ready")
            writer.write(bytes(socket) + b"\n")
            await gateway.guard(reader.read())
            writer.close()


def build_request_bodies(wire_format: WireFormat, turn_count: int, request_kb: int) -> list[bytes]:
    """Return one request per turn. As in an installed agent, the first is half system prompt and half tool schemas."""
    fields = {name: {"type": "string", "description": "word " * 20} for name in "abcde"}
    function = {"description": "word " * 70, "parameters": {"type": "object", "properties": fields}}
    functions = [{"name": f"list_{index}", **function} for index in range(max(request_kb // 2, 1))]
    history = [{"role": "system", "content": "word " * 100 * request_kb}, {"role": "user", "content": "Go."}]
    request_bodies = []
    for turn in range(turn_count):
        call_id, call, output = f"call_{turn}", {"name": "list_0", "arguments": "{}"}, "line\n" * 40
        if wire_format == "chat":
            body = {
                "messages": history,
                "tools": [{"type": "function", "function": definition} for definition in functions],
            }
            turn_messages = [
                {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": call}]},
                {"role": "tool", "tool_call_id": call_id, "content": output},
            ]
        else:
            body = {"input": history, "tools": [{"type": "function", **definition} for definition in functions]}
            turn_messages = [
                {"type": "function_call", "call_id": call_id, **call},
                {"type": "function_call_output", "call_id": call_id, "output": output},
            ]
        request_bodies.append(msgspec.json.encode({**body, "model": MODEL, "stream": True}))
        history += turn_messages
    return request_bodies


async def run_agents(url: str, sockets: list[str | None], requests: list[bytes], pause_sec: float) -> list[float]:
    """Send `requests` from one agent per socket. Return the latencies, except of first calls, which also connect."""

    async def run_agent(agent_index: int, socket: str | None) -> list[float]:
        await asyncio.sleep((LATENCY_SEC + pause_sec) * agent_index / len(sockets))
        latencies_sec = []
        async with aiohttp.ClientSession(connector=aiohttp.UnixConnector(socket) if socket else None) as session:
            for body in requests:
                start_time = time.perf_counter()
                async with session.post(url, data=body, raise_for_status=True) as response:
                    await response.read()
                latencies_sec.append(time.perf_counter() - start_time)
                await asyncio.sleep(pause_sec)
        return latencies_sec[1:]

    latencies_by_agent = await asyncio.gather(
        *(run_agent(agent_index, socket) for agent_index, socket in enumerate(sockets))
    )
    return [latency_sec for latencies_sec in latencies_by_agent for latency_sec in latencies_sec]


def run_coordinator(base_url: str, directory: Path, load: LoadProfile) -> None:
    (directory / "suite/wait").mkdir(parents=True)
    (directory / "suite/wait/task.yaml").write_text(json.dumps(TASK))
    completed_run = run(
        suite=directory / "suite",
        models=[{"name": MODEL, "base_url": base_url}],
        runtimes=[{"name": f"{__file__}:GatewayOnlyRuntime", "directory": str(directory)}],
        trials=load.agent_count,
        concurrency=load.agent_count,
        limits={"turns": load.turn_count, "time_sec": 3600, "tokens": 10**9},
        out=directory / "out",
    )
    assert all(
        (result.status, result.turns) == ("completed", load.turn_count) for result in completed_run.tracks[0].results
    )


def get_process_tree_cpu_sec(pid: int) -> float:
    root_process = psutil.Process(pid)
    processes = [root_process, *root_process.children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def measure_gateway_latency(
    base_url: str, wire_format: WireFormat, load: LoadProfile, directory: Path
) -> tuple[list[float], float]:
    """Return the latency of each call, and the CPU time per call of all Thrice processes, in seconds."""
    connection_queue: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
    server = await asyncio.start_unix_server(
        lambda *streams: connection_queue.put_nowait(streams), directory / "ready", backlog=4096
    )
    coordinator = multiprocessing.get_context("spawn").Process(
        target=run_coordinator, args=(base_url, directory, load), daemon=True
    )
    coordinator.start()
    async with asyncio.timeout(120):
        connections = [await connection_queue.get() for _ in range(load.agent_count)]
    sockets = [(await reader.readline()).decode().strip() for reader, _ in connections]
    requests = build_request_bodies(wire_format, load.turn_count, load.request_kb)
    start_cpu_sec = get_process_tree_cpu_sec(coordinator.pid)
    latencies_sec = await run_agents(
        f"http://localhost/v1{get_codec(wire_format).PATH}", sockets, requests, load.pause_sec
    )
    cpu_sec = get_process_tree_cpu_sec(coordinator.pid) - start_cpu_sec
    for closable in [server, *(writer for _, writer in connections)]:
        closable.close()
    await asyncio.to_thread(coordinator.join)
    assert coordinator.exitcode == 0
    return latencies_sec, cpu_sec / load.agent_count / load.turn_count


def compare_latencies(base_url: str, load: LoadProfile) -> None:
    in_flight = load.agent_count * LATENCY_SEC / (LATENCY_SEC + load.pause_sec)
    pause_description = f"a pause of {load.pause_sec * 1000:.0f} ms" if load.pause_sec else "no pause"
    print(f"{load.request_kb} kB, {load.agent_count} agents, {pause_description}: about {in_flight:.0f} in flight")
    requests = build_request_bodies("chat", load.turn_count, load.request_kb)
    direct_latencies_sec = uvloop.run(
        run_agents(f"{base_url}/chat/completions", [None] * load.agent_count, requests, load.pause_sec)
    )
    print(f"  {'direct':14}{statistics.median(direct_latencies_sec) * 1000:7.1f} ms")
    for name, wire_format in (("pass-through", "chat"), ("translated", "responses")):
        with tempfile.TemporaryDirectory() as directory:
            latencies_sec, cpu_sec = uvloop.run(measure_gateway_latency(base_url, wire_format, load, Path(directory)))
        median_sec, direct_median_sec = statistics.median(latencies_sec), statistics.median(direct_latencies_sec)
        overhead_sec = median_sec - direct_median_sec
        mean_overhead = statistics.mean(latencies_sec) / statistics.mean(direct_latencies_sec) - 1
        print(
            f"  {name:14}{median_sec * 1000:7.1f} ms {overhead_sec * 1000:+6.1f} ms "
            f"{overhead_sec / direct_median_sec:+6.1%}"
            f"  (mean {mean_overhead:+.1%})  {cpu_sec * 1000:.2f} ms of CPU per call"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--kb", type=int, nargs="+", default=[1, 36], help="the size of the first request")
    parser.add_argument("--pause-ms", type=int, nargs="+", default=[0, 500], help="the delay between an agent's calls")
    arguments = parser.parse_args()
    with serve_scripted_model() as base_url:
        for request_kb in arguments.kb:
            for pause_ms in arguments.pause_ms:
                compare_latencies(base_url, LoadProfile(arguments.agents, arguments.turns, request_kb, pause_ms / 1000))


if __name__ == "__main__":
    main()

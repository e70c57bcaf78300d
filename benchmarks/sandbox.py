"""Measure sandbox startup plus the first command against rootless Podman, or many concurrent sandboxed trials.

python benchmarks/sandbox.py start [ROUNDS]     requires podman, runc and busybox-static; root runs it as nobody
python benchmarks/sandbox.py flight [TRIALS]
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import uvloop
from _measure import THRICE_COMMAND

from thrice.core import SandboxSettings, SandboxSpec
from thrice.world.sandboxes import find_sandboxes

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.endpoint import ScriptedEndpoint, build_text_message, build_tool_call_message, count_assistant_turns
from support.podman import IMAGE, build_unprivileged_command, run_podman_service

NOBODY_ID = 65534
TASK = """
version: 1
dimension: tool_use
prompt: Start a job in the background, then check that it still runs.
tools: [exec]
checks:
  - {type: file, path: alive, text: {contains: "yes"}}
"""


async def time_thrice_sandbox(sandbox_provider, workspace):
    start_time = time.perf_counter()
    sandbox = sandbox_provider.create(SandboxSpec(workspace=workspace))
    assert (await sandbox.run(["echo", "hi"])).stdout == "hi\n"
    elapsed_sec = time.perf_counter() - start_time
    await sandbox.stop()
    return elapsed_sec


def time_podman_container(client, workspace):
    """Return the seconds to start a container and execute one command in it. Removal is not timed."""
    start_time = time.perf_counter()
    volumes = [f"{workspace}:/workspace"]
    container = client.containers.run(IMAGE, ["sleep", "60"], detach=True, network_mode="none", volumes=volumes)
    assert client.api.exec_start(client.api.exec_create(container.id, ["echo", "hi"])) == b"hi\n"
    elapsed_sec = time.perf_counter() - start_time
    container.kill()
    container.wait()
    container.remove(force=True)
    return elapsed_sec


def measure_startup(directory, round_count=30):
    if os.geteuid() == 0:
        os.chown(directory, NOBODY_ID, NOBODY_ID)
        command = build_unprivileged_command([sys.executable, Path(__file__).resolve(), *sys.argv[1:]])
        subprocess.run(command, env={"PATH": os.environ["PATH"], "HOME": str(directory)}, cwd=directory, check=True)
        return
    import docker

    with run_podman_service() as address:
        os.environ["DOCKER_HOST"] = address
        client = docker.from_env()
        bubblewrap, containers = find_sandboxes(SandboxSettings()), find_sandboxes(SandboxSettings(image=IMAGE))
        timers = {
            "Podman alone (create, start, exec)": lambda: time_podman_container(client, directory),
            "Thrice on Podman": lambda: uvloop.run(time_thrice_sandbox(containers, directory)),
            "Thrice on bubblewrap": lambda: uvloop.run(time_thrice_sandbox(bubblewrap, directory)),
        }
        rows = [[timer() for timer in timers.values()] for _ in range(round_count)]
    medians = [statistics.median(column) for column in zip(*rows, strict=True)]
    for name, elapsed_sec in zip(timers, medians, strict=True):
        print(f"{name:36} {elapsed_sec * 1000:6.1f} ms   1/{medians[0] / elapsed_sec:.1f} of Podman's time")


def measure_concurrent_trials(directory, trial_count=200):
    """Run `trial_count` trials. The model blocks each after its first command until all sandboxes are running."""
    (directory / "suite/job").mkdir(parents=True)
    (directory / "suite/job/task.yaml").write_text(TASK)
    barrier, peak_usage = asyncio.Barrier(trial_count), {}

    async def handle_request(request):
        if count_assistant_turns(request) == 0:
            return build_tool_call_message("exec", {"command": "sleep 600 & echo $! > /tmp/job"})
        if count_assistant_turns(request) > 1:
            return build_text_message("Done.")
        if await asyncio.wait_for(barrier.wait(), 300) == 0:
            peak_usage.update(measure_sandbox_usage())
        return build_tool_call_message("exec", {"command": "kill -0 $(cat /tmp/job) && echo yes > alive"})

    endpoint = ScriptedEndpoint()
    endpoint.set_handler("agent", handle_request)
    flags = ["--model=agent", f"--base-url={endpoint.url}", f"--trials={trial_count}", f"--concurrency={trial_count}"]
    start_time = time.perf_counter()
    subprocess.run(
        [*THRICE_COMMAND, "run", directory / "suite", *flags, "--out", directory / "out"], check=True, stdout=sys.stderr
    )
    elapsed_sec = time.perf_counter() - start_time
    endpoint.close()
    passed_count = sum(
        row["passed"]
        for row in json.loads(subprocess.check_output([*THRICE_COMMAND, "export", directory / "out", "--json"]))
    )
    print(f"{passed_count} of {trial_count} passed in {elapsed_sec:.1f} s")
    print(f"{peak_usage['job_count']} concurrent sandboxes used {peak_usage['memory_mb']} MB (PSS)")


def measure_sandbox_usage():
    job_count = memory_bytes = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.name() == "sleep":
                job_count += 1
            memory_bytes += process.memory_full_info().pss
    return {"job_count": job_count, "memory_mb": memory_bytes >> 20}


if __name__ == "__main__":
    if sys.argv[1:2] not in (["start"], ["flight"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        {"start": measure_startup, "flight": measure_concurrent_trials}[sys.argv[1]](
            Path(temporary_directory), *map(int, sys.argv[2:])
        )

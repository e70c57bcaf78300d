"""Shared benchmark utilities: the scripted endpoint, and the time and memory usage of a process tree (Linux only)."""

import ctypes
import json
import resource
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

BENCHMARKS_DIRECTORY = Path(__file__).parent
THRICE_COMMAND = [sys.executable, "-m", "thrice"]

_MEMORY_SAMPLE_INTERVAL_SEC = 0.5
_ORPHAN_EXIT_TIMEOUT_SEC = 10
_PR_SET_CHILD_SUBREAPER = 36


class ResourceUsage(NamedTuple):
    """The resource usage of a process and all its descendants."""

    wall_sec: float
    cpu_sec: float
    """User plus system time."""
    peak_memory_gb: float
    """The maximum sample of the summed PSS; 0 if the process exits before the first sample."""


@contextmanager
def serve_scripted_model(script: str = "scripted_model.py", *options: str) -> Iterator[str]:
    """Run the endpoint `script` with `options` in a subprocess, and yield its base URL."""
    command = [sys.executable, BENCHMARKS_DIRECTORY / script, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def pop_endpoint_stats(base_url: str) -> dict[str, int]:
    """Return the request counters of the scripted endpoint at `base_url`, and reset them."""
    root_url = base_url.removesuffix("/v1")
    with urllib.request.urlopen(f"{root_url}/stats") as response:
        stats = json.load(response)
    urllib.request.urlopen(f"{root_url}/reset", b"").close()
    return stats


def measure_memory_gb(root_process: psutil.Process) -> float:
    """Return the summed PSS of `root_process` and its descendants."""
    processes = [root_process, *root_process.children(recursive=True)]
    return sum(process.memory_full_info().pss for process in processes) / 1e9


def get_children_cpu_sec() -> float:
    """Return the user plus system time of all descendants that have been reaped."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _enable_child_subreaper() -> None:
    """Reparent orphaned descendants to this process. Otherwise init reaps them, and their CPU time is not counted."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "prctl(PR_SET_CHILD_SUBREAPER) failed")


def _reap_orphans(excluded_children: set[psutil.Process]) -> None:
    """Wait for every child process that is not in `excluded_children`."""
    while orphans := set(psutil.Process().children()) - excluded_children:
        _, running = psutil.wait_procs(orphans, timeout=_ORPHAN_EXIT_TIMEOUT_SEC)
        if running:
            print(f"warning: the CPU time excludes processes that are still running: {running}", file=sys.stderr)
            return


def measure_command(command: Sequence[object]) -> ResourceUsage:
    """Run `command` and return its resource usage. Exit with its output if its exit status is not 0."""
    _enable_child_subreaper()
    existing_children = set(psutil.Process().children())
    peak_memory_gb = 0.0
    exit_event = threading.Event()
    start_cpu_sec = get_children_cpu_sec()
    start_time = time.perf_counter()
    process = psutil.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def sample_memory() -> None:
        nonlocal peak_memory_gb
        while not exit_event.wait(_MEMORY_SAMPLE_INTERVAL_SEC):
            with suppress(psutil.Error):
                peak_memory_gb = max(peak_memory_gb, measure_memory_gb(process))

    threading.Thread(target=sample_memory, daemon=True).start()
    output, _ = process.communicate()
    wall_sec = time.perf_counter() - start_time
    exit_event.set()
    if process.returncode:
        sys.exit(f"{command} exited with status {process.returncode}:\n{output}")
    _reap_orphans(existing_children)
    return ResourceUsage(wall_sec, get_children_cpu_sec() - start_cpu_sec, peak_memory_gb)

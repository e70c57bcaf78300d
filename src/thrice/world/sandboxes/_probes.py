"""Probes each limit in a real sandbox, by an excess small enough to be harmless if the limit is not enforced."""

import asyncio
import logging
import socket
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct

from thrice.common import get_cache_directory
from thrice.core import CannotRun, ExecResult, InfraError, LimitReached, SandboxSettings, SandboxSpec
from thrice.world._disk import is_disk_full_error
from thrice.world.sandboxes._disk_guard import create_guarded_sandbox
from thrice.world.sandboxes._kind import SandboxKind

logger = logging.getLogger(__name__)

# The disk quota is small, so that the probes need little free space on the host.
_DEFAULT_LIMITS = {"command_timeout_sec": 60, "disk_mb": 4}
_PROCESS_PROBE_ATTEMPTS = 3
# The exit codes for a program that cannot be executed or is not found.
_EXEC_FAILURE_EXIT_CODES = (126, 127)
_PYTHON_COMMAND = ("python3", "-I", "-S", "-c")
_MEMORY_SCRIPT = "import time; data = b'x' * (32 << 20); time.sleep(5)"
_FORK_SCRIPT = """
import os, time
try:
    for _ in range(24):
        if os.fork() == 0:
            time.sleep(9)
            os._exit(0)
except OSError:
    open("fork_failed", "w")
"""
_CORE_COUNT_SCRIPT = "import os; print(len(os.sched_getaffinity(0)))"
_DISK_SCRIPT = "for n in 1 2 3; do head -c 600000 /dev/zero > $n; done; sleep 5"
_CONNECT_SCRIPT = "import _socket, sys; print(_socket.socket().connect_ex(('127.0.0.1', int(sys.argv[1]))))"


class LimitProbeResult(Struct, frozen=True):
    """Whether the limit named `limit` is enforced on this machine and, if it is not, the reason."""

    limit: str
    is_enforced: bool
    reason: str = ""


class _ProbeRunner:
    """Runs each command in a new sandbox on `workspace`."""

    def __init__(self, kind: SandboxKind, settings: SandboxSettings, workspace: Path) -> None:
        self._kind = kind
        self._settings = settings
        self.workspace = workspace

    async def run_command(self, *command: str, **limits: float) -> ExecResult | None:
        """Return the result of `command` under `limits`, or None if the sandbox exceeded a limit."""
        settings = SandboxSettings.model_construct(kind=self._settings.kind, image=self._settings.image)
        settings = settings.model_copy(update={**_DEFAULT_LIMITS, **limits})
        sandbox = create_guarded_sandbox(self._kind, settings, SandboxSpec(workspace=self.workspace))
        try:
            result = await sandbox.run(command, timeout_sec=-1)
        except LimitReached:
            return None
        finally:
            await sandbox.stop()
        if result.exit_code in _EXEC_FAILURE_EXIT_CODES:
            raise InfraError(result.stderr.strip())
        return result


async def _probe_memory(runner: _ProbeRunner) -> str:
    result = await runner.run_command(*_PYTHON_COMMAND, _MEMORY_SCRIPT, memory_mb=24)
    return "" if result is None else "a program allocated 32 MB with memory_mb=24"


async def _probe_cpu(runner: _ProbeRunner) -> str:
    result = await runner.run_command(*_PYTHON_COMMAND, _CORE_COUNT_SCRIPT, cpus=1)
    return "" if result and result.stdout == "1\n" else "a program could use several cores with cpus=1"


async def _probe_processes(runner: _ProbeRunner) -> str:
    # The resource monitor ends this sandbox in any case. The marker file shows that the kernel rejected a fork, unless
    # the monitor ran first, so there are several attempts.
    for _ in range(_PROCESS_PROBE_ATTEMPTS):
        await runner.run_command(*_PYTHON_COMMAND, _FORK_SCRIPT, processes=8)
        if (runner.workspace / "fork_failed").exists():
            return ""
    return "the kernel does not limit processes (no cgroup can be created); they are counted several times a second"


async def _probe_disk(runner: _ProbeRunner) -> str:
    result = await runner.run_command("sh", "-c", _DISK_SCRIPT, disk_mb=1)
    return "" if result is None else "a program wrote 1.8 MB with disk_mb=1"


async def _probe_time(runner: _ProbeRunner) -> str:
    result = await runner.run_command("sleep", "5", command_timeout_sec=0.01)
    return "" if result and result.timed_out else "a command was not stopped at command_timeout_sec"


async def _probe_output(runner: _ProbeRunner) -> str:
    result = await runner.run_command("head", "-c", "9000", "/dev/zero", output_kb=1)
    return "" if result and len(result.stdout) == 1024 else "output was not truncated at output_kb"


async def _probe_network(runner: _ProbeRunner) -> str:
    with socket.create_server(("127.0.0.1", 0)) as host_server:
        result = await runner.run_command(*_PYTHON_COMMAND, _CONNECT_SCRIPT, str(host_server.getsockname()[1]))
    return "" if result and result.stdout.strip() not in ("", "0") else "a program connected to a port on the host"


# Each probe returns the reason why its limit is not enforced, or an empty string if it is.
_PROBES: dict[str, Callable[[_ProbeRunner], Awaitable[str]]] = {
    "memory": _probe_memory,
    "cpu": _probe_cpu,
    "processes": _probe_processes,
    "disk": _probe_disk,
    "time": _probe_time,
    "output": _probe_output,
    "network": _probe_network,
}


async def run_limit_probes(kind: SandboxKind, settings: SandboxSettings) -> list[LimitProbeResult]:
    """Run all probes concurrently. Raises `CannotRun` if a sandbox does not start or no disk has space for them."""
    try:
        try:
            return await _run_probes_in_directory(None, kind, settings)
        except (InfraError, OSError) as error:
            if not is_disk_full_error(error):
                raise
            # The results describe the machine and are cached, so they must not depend on a full temporary directory.
            logger.info("repeating the limit probes in the cache directory: %s", error)
            get_cache_directory().mkdir(parents=True, exist_ok=True)
            return await _run_probes_in_directory(get_cache_directory(), kind, settings)
    except (InfraError, OSError) as error:
        raise CannotRun(
            f"needs a sandbox, and {kind.name} failed on this host: {error}; see docs/sandboxes.md"
        ) from error


async def _run_probes_in_directory(
    parent_directory: Path | None, kind: SandboxKind, settings: SandboxSettings
) -> list[LimitProbeResult]:
    async def run_probe(limit: str) -> LimitProbeResult:
        with tempfile.TemporaryDirectory(prefix="thrice-", dir=parent_directory) as workspace:
            reason = await _PROBES[limit](_ProbeRunner(kind, settings, Path(workspace)))
        return LimitProbeResult(limit, not reason, reason)

    results = []
    # Wait for every probe before raising, so that no sandbox is left running.
    for result in await asyncio.gather(*map(run_probe, _PROBES), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results

"""Starts the processes of an installed agent in a sandbox."""

import asyncio
import logging
from collections.abc import Sequence

from msgspec.structs import replace

from thrice.core import ExecResult, InfraError, Sandbox, SandboxProcess
from thrice.runtimes.installed_agents._setup import READONLY_MOUNT, AgentSetup
from thrice.runtimes.installed_agents._startup import STARTUP_TIMEOUT_SEC

logger = logging.getLogger(__name__)

COMMAND_TIMEOUT_SEC = 120
MAX_EXCERPT_CHARS = 600
"""The maximum length of a program's output that is quoted in an error message."""

# The shell evaluates only the `-c` script. The program and its arguments are positional parameters.
_PATH_WRAPPER = ("/bin/sh", "-c", f'PATH={READONLY_MOUNT}/bin:$PATH; exec "$@"', "sh")
_READINESS_PROBE_SCRIPT = """
import sys, time, urllib.request
while True:
    try:
        urllib.request.urlopen(sys.argv[1], timeout=60)
        break
    except OSError:
        time.sleep(0.2)
"""
_MAX_COMMAND_OUTPUT_BYTES = 16 * 2**20
_MAX_TURN_STDOUT_BYTES = 2**20
_READ_SIZE_BYTES = 2**16


class AgentLauncher:
    """Runs the program of `setup` in `sandbox`, which must have the setup's mounts. Implements `AgentCli`."""

    def __init__(self, setup: AgentSetup, sandbox: Sandbox) -> None:
        self.setup = setup
        self.sandbox = sandbox
        self._daemon_task: asyncio.Task[ExecResult] | None = None

    @property
    def has_started_daemon(self) -> bool:
        """Whether the daemon was spawned. It may have exited since."""
        return self._daemon_task is not None

    async def spawn_process(self, arguments: Sequence[str]) -> SandboxProcess:
        logger.debug("starting %s in the sandbox", self.setup.program.executable)
        return await self.sandbox.spawn(self._build_command(arguments), env=self.setup.build_environment_variables())

    async def run(
        self, arguments: Sequence[str], *, timeout_sec: float = COMMAND_TIMEOUT_SEC, stdin: bytes = b""
    ) -> ExecResult:
        return await self.sandbox.run(
            self._build_command(arguments),
            timeout_sec=timeout_sec,
            stdin=stdin,
            env=self.setup.build_environment_variables(),
            max_output_bytes=_MAX_COMMAND_OUTPUT_BYTES,
        )

    def needs_daemon(self, surfaces: Sequence[str]) -> bool:
        daemon_config = self.setup.profile.daemon
        return daemon_config is not None and not set(daemon_config.surfaces).isdisjoint(surfaces)

    async def start_daemon(self) -> None:
        """Start the daemon and wait until it is ready. Raise `InfraError` if it exits or times out."""
        profile = self.setup.profile
        assert profile.daemon
        process = await self.spawn_process(self.setup.render_arguments(profile.daemon.start))
        # The daemon's stdout is drained until it exits, or it would block on a full pipe.
        self._daemon_task = daemon_task = asyncio.create_task(collect_process_result(process))
        daemon_task.add_done_callback(_log_daemon_exception)
        probe_command = ["python3", "-I", "-c", _READINESS_PROBE_SCRIPT, profile.daemon.ready_url]
        probe_task = asyncio.create_task(self.sandbox.run(probe_command, timeout_sec=STARTUP_TIMEOUT_SEC))
        try:
            await asyncio.wait([probe_task, daemon_task], return_when=asyncio.FIRST_COMPLETED)
            if daemon_task.done():
                raise InfraError(f"the daemon of {profile.name} {format_exit_error(daemon_task.result())}")
            if probe_task.result().exit_code:
                raise InfraError(f"the daemon of {profile.name} was not ready within {STARTUP_TIMEOUT_SEC} s")
        finally:
            probe_task.cancel()

    def _build_command(self, arguments: Sequence[str]) -> list[str]:
        return [*_PATH_WRAPPER, str(self.setup.program.executable), *arguments]


async def collect_process_result(process: SandboxProcess, stdin: bytes = b"") -> ExecResult:
    """Write `stdin` to `process` and wait for it to exit. Cancelling the call kills the process.

    The result contains the last `_MAX_TURN_STDOUT_BYTES` of stdout.
    """
    try:
        process.stdin.write(stdin)
        process.stdin.write_eof()
        stdout_tail = bytearray()
        while chunk := await process.stdout.read(_READ_SIZE_BYTES):
            stdout_tail += chunk
            del stdout_tail[:-_MAX_TURN_STDOUT_BYTES]
        return replace(await process.wait(), stdout=stdout_tail.decode(errors="replace"))
    finally:
        process.kill()
        process.stdin.close()


def format_exit_error(result: ExecResult) -> str:
    """Return `exited with status N`, followed by the last characters of stdout and of stderr on one line."""
    excerpts = [" ".join(text.split())[-MAX_EXCERPT_CHARS:] for text in (result.stdout, result.stderr)]
    output = " ".join(excerpts).strip()
    message = f"exited with status {result.exit_code}"
    return f"{message}: {output}" if output else message


def _log_daemon_exception(task: asyncio.Task[ExecResult]) -> None:
    """Retrieve the exception of `task`, which asyncio would otherwise report as unhandled when the sandbox stops."""
    if not task.cancelled() and task.exception():
        logger.debug("stopped reading the daemon's output: %r", task.exception())

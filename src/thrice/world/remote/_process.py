"""A toolset backed by an HTTP server subprocess, started once per attempt."""

import asyncio
import contextlib
import logging
import os
import socket
import sys
from functools import lru_cache
from pathlib import Path

from thrice.core import InfraError
from thrice.world.remote._http import RemoteToolset
from thrice.world.remote._settings import ProcessSettings

logger = logging.getLogger(__name__)

MAX_CONCURRENT_STARTS = 2
"""The limit per worker. Startup is CPU-bound, so many concurrent starts would all exceed `ready_timeout_sec`."""
_MAX_PORT_ATTEMPTS = 3
_OUTPUT_TAIL_BYTES = 2000
_READ_CHUNK_BYTES = 2**16
_LISTEN_POLL_INTERVAL_SEC = 0.02
_READY_POLL_INTERVAL_SEC = 0.05
_STOP_TIMEOUT_SEC = 10
_FINAL_OUTPUT_TIMEOUT_SEC = 0.3
_HOST = "127.0.0.1"
_SUPERVISOR_SCRIPT = Path(__file__).with_name("_supervisor.py")


class ProcessToolset(RemoteToolset):
    """Starts an HTTP server on a free loopback port. `close` kills the server and all its descendants.

    Args:
        name: The service name in the trace and the snapshot.
        settings: The server command and its tools.
        working_directory: The directory in which `settings.command` runs.
    """

    version = 1

    _settings: ProcessSettings

    def __init__(self, name: str, settings: ProcessSettings, working_directory: Path) -> None:
        super().__init__(name, settings, url="")
        self._working_directory = working_directory
        self._supervisor: asyncio.subprocess.Process | None = None
        self._output_reader: asyncio.Task[None] | None = None
        self._output_tail = b""

    async def start(self) -> None:
        """Start the server, and wait until it is ready.

        Raises:
            InfraError: The server cannot be started, exits, or is not ready within `ready_timeout_sec`.
        """
        async with _get_start_semaphore(asyncio.get_running_loop()):
            for _ in range(_MAX_PORT_ATTEMPTS):
                port = _probe_port(0)
                if await self._start_on_port(port):
                    return
                logger.info("service %r: another process bound port %d first", self.name, port)
                await self._stop_supervisor()
        raise await self._build_error(
            f"could not bind a port: another process bound it in {_MAX_PORT_ATTEMPTS} attempts"
        )

    async def close(self) -> None:
        await self._stop_supervisor()
        await super().close()

    async def _start_on_port(self, port: int) -> bool:
        """Start the server and wait until it is ready. Return False if another process bound `port` first."""
        self.url = f"http://{_HOST}:{port}"
        supervisor = await self._spawn_supervisor(port)
        timeout_sec = self._settings.ready_timeout_sec
        pending_step = f"listen on {_HOST}:{port}, the port in $PORT,"
        try:
            async with asyncio.timeout(timeout_sec):
                while not await _is_accepting_connections(port):
                    if supervisor.returncode is not None:
                        if not _probe_port(port):
                            return False
                        raise await self._build_error("exited before it was ready")
                    await asyncio.sleep(_LISTEN_POLL_INTERVAL_SEC)
                if not await asyncio.to_thread(_has_listening_descendant, supervisor.pid, port):
                    return False
                pending_step = f"return a status below 500 at {self._settings.ready}"
                while not await self._is_ready(supervisor):
                    await asyncio.sleep(_READY_POLL_INTERVAL_SEC)
        except TimeoutError as error:
            raise await self._build_error(f"did not {pending_step} within {timeout_sec:g} s") from error
        logger.debug("service %r is ready on port %d", self.name, port)
        return True

    async def _is_ready(self, supervisor: asyncio.subprocess.Process) -> bool:
        if self._settings.ready is None:
            return True
        try:
            output = await self.send_request(self._settings.ready_method, self._settings.ready)
        except InfraError:
            if supervisor.returncode is not None:
                raise
            logger.debug("service %r did not respond to the readiness probe", self.name)
            return False
        return output.status < 500

    async def _spawn_supervisor(self, port: int) -> asyncio.subprocess.Process:
        program, *arguments = [argument.replace("{port}", str(port)) for argument in self._settings.command]
        command = [sys.executable if program == "python" else program, *arguments]
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1", **self._settings.env}
        try:
            supervisor = self._supervisor = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", str(_SUPERVISOR_SCRIPT), *command),
                cwd=self._working_directory,
                env=env | {"PORT": str(port)},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise await self._build_error(f"could not be started: {error}") from error
        logger.debug("service %r: started %s on port %d (supervisor pid %d)", self.name, program, port, supervisor.pid)
        self._output_reader = asyncio.create_task(self._read_output(supervisor))
        return supervisor

    async def _read_output(self, supervisor: asyncio.subprocess.Process) -> None:
        """Read the server's output until `supervisor` exits, and keep the last `_OUTPUT_TAIL_BYTES`."""
        self._output_tail = b""
        while supervisor.stdout and (chunk := await supervisor.stdout.read(_READ_CHUNK_BYTES)):
            self._output_tail = (self._output_tail + chunk)[-_OUTPUT_TAIL_BYTES:]
        await supervisor.wait()

    async def _stop_supervisor(self) -> None:
        if self._supervisor and self._supervisor.stdin:
            self._supervisor.stdin.close()
        if self._output_reader:
            await asyncio.wait([self._output_reader], timeout=_STOP_TIMEOUT_SEC)
            self._output_reader.cancel()

    async def _build_error(self, description: str) -> InfraError:
        if self._output_reader:
            # The final output of a crashing server arrives shortly after its socket closes.
            await asyncio.wait([self._output_reader], timeout=_FINAL_OUTPUT_TIMEOUT_SEC)
        if self._supervisor and self._supervisor.returncode is not None:
            description += f" (exit status {self._supervisor.returncode})"
        output = self._output_tail.decode(errors="replace").strip()
        description += f"; its last output:\n{output}" if output else "; it produced no output"
        return await super()._build_error(description)


@lru_cache(maxsize=1)
def _get_start_semaphore(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(MAX_CONCURRENT_STARTS)


def _probe_port(port: int) -> int:
    """Bind and release `port`, or any free port if `port` is 0. Return the bound port, or 0 if binding fails."""
    with socket.socket() as probe_socket, contextlib.suppress(OSError):
        probe_socket.bind((_HOST, port))
        return int(probe_socket.getsockname()[1])
    return 0


async def _is_accepting_connections(port: int) -> bool:
    try:
        transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, _HOST, port)
    except OSError:
        return False
    transport.close()
    return True


def _has_listening_descendant(supervisor_pid: int, port: int) -> bool:
    """Return True if a descendant of `supervisor_pid` owns the socket that listens on `port`."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        for process in psutil.Process(supervisor_pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                for connection in process.net_connections("tcp"):
                    if connection.status == "LISTEN" and connection.laddr.port == port:
                        return True
    return False

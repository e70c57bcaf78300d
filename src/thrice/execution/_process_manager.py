"""The coordinator's interface to the suite host and its child processes."""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from thrice._host_process import acquire_host
from thrice.common import PROCESS_REDACTOR, InputError, ThriceError
from thrice.execution._loaded_suite import LoadedSuite, SuiteManifest
from thrice.execution._messages import LoadRequest, ModelRelay
from thrice.execution._output_filter import OutputFilter
from thrice.execution._rpc import ProcessLostError, RpcConnection, serve_calls
from thrice.execution._settings import ExecutionSettings
from thrice.execution._suite_host import CHILD_READY, ChildMain, SuiteHost
from thrice.execution._worker import AttemptWorker, serve_attempts

logger = logging.getLogger(__name__)

_LOAD_TIMEOUT_SEC = 600
_MAX_OUTPUT_CHARS = 2000


@dataclass(frozen=True)
class ChildProcess[Target]:
    """A child of the suite host, whose RPC target has the type `Target`."""

    pid: int
    connection: RpcConnection[Target]


class ProcessManager:
    """Controls the processes that run a suite's code. Create it with `start`."""

    def __init__(
        self,
        settings: ExecutionSettings,
        host: RpcConnection[SuiteHost],
        descriptor_socket: socket.socket,
        host_output: IO[bytes],
        output_resources: ExitStack,
    ) -> None:
        self._settings = settings
        self._host = host
        self._descriptor_socket = descriptor_socket
        self._host_output = host_output
        self._output_resources = output_resources
        self._output_path: Path | None = None
        self._output_filter: OutputFilter | None = None
        self._children: dict[int, ChildProcess[Any]] = {}
        self._start_lock = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def start(cls, settings: ExecutionSettings) -> AsyncIterator[ProcessManager]:
        """Start the suite host. Exiting the context stops it and all of its children."""
        for path in (settings.out or Path(), settings.suite):
            _require_utf8_path(Path(path).absolute())
        PROCESS_REDACTOR.add_secrets(settings.find_worker_secrets() | settings.find_model_secrets())
        process = acquire_host(settings.pass_env)
        output_resources = ExitStack()
        try:
            connection = await RpcConnection[SuiteHost]().connect(process.control_socket.dup())
            manager = cls(settings, connection, process.descriptor_socket, process.output, output_resources)
            try:
                yield manager
            finally:
                for child in manager._children.values():
                    child.connection.close()
                connection.close()
        finally:
            with output_resources:
                await asyncio.to_thread(process.stop)

    def load_suite(
        self, *, with_runtimes: bool = False, had_sandbox: bool | None = None
    ) -> asyncio.Task[SuiteManifest]:
        """Start loading the suite immediately, so that the caller can do other work before it awaits the manifest.

        See `LoadRequest` for the parameters. The task raises `InputError` if the suite does not load.
        """
        self._settings.require_unredacted_options(with_runtimes=with_runtimes)
        request = LoadRequest(
            settings=self._settings.dump_for_workers(), with_runtimes=with_runtimes, had_sandbox=had_sandbox
        )
        import_paths = [*filter(None, sys.path), str(Path.cwd())]
        manifest = self._host.call(SuiteHost.load_suite, request, import_paths, logger.getEffectiveLevel())
        return asyncio.create_task(self._wait_for_manifest(manifest))

    async def redirect_output(self, path: Path) -> None:
        """Append the output of the suite host and of its future children to `path`, with secrets redacted."""
        host_redactor = await self._host.call(SuiteHost.get_redactor)
        if host_redactor:
            PROCESS_REDACTOR.add_secrets(host_redactor.secrets)
            read_descriptor, write_descriptor = os.pipe()
            self._output_filter = OutputFilter(read_descriptor, path)
            self._output_resources.callback(self._output_filter.close)
        else:
            write_descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        async with self._start_lock:
            try:
                socket.send_fds(self._descriptor_socket, [b"."], [write_descriptor])
            finally:
                os.close(write_descriptor)
            await self._host.call(SuiteHost.redirect_output)
        self._output_path = path

    async def preload_modules(self) -> None:
        """Import the modules that trials need in the suite host, so that forked workers share them."""
        await self._host.call(SuiteHost.preload_modules)

    async def get_scratch_directory(self) -> Path:
        """Return a private directory that the suite host removes, even if this process is killed."""
        return await self._host.call(SuiteHost.get_scratch_directory)

    async def start_worker(self, relay: ModelRelay) -> ChildProcess[AttemptWorker]:
        """Start a process that runs attempts, and that sends its model requests to `relay`."""
        return await self._start_child(serve_attempts, RpcConnection[AttemptWorker](relay), graceful_shutdown=True)

    async def start_grader(self) -> ChildProcess[LoadedSuite]:
        """Start a process that applies synchronous functions to the loaded suite."""
        return await self._start_child(serve_calls, RpcConnection[LoadedSuite](), graceful_shutdown=False)

    async def kill_child(self, child: ChildProcess[Any]) -> str:
        """Kill `child` if it is still running, and describe how it ended, such as `exited with status 3`."""
        child.connection.close()
        del self._children[child.pid]
        exit_code = await self._host.call(SuiteHost.kill_child, child.pid)
        if exit_code >= 0:
            return f"exited with status {exit_code}"
        return f"was killed by {signal.Signals(-exit_code).name}"

    async def _wait_for_manifest(self, manifest: asyncio.Future[SuiteManifest]) -> SuiteManifest:
        try:
            return await asyncio.wait_for(manifest, _LOAD_TIMEOUT_SEC)
        except TimeoutError as error:
            raise InputError(f"{self._settings.suite}: still loading after {_LOAD_TIMEOUT_SEC} s") from error
        except ProcessLostError as error:
            message = f"{self._settings.suite}: loading the suite ended its process\n{self._read_output_tail()}"
            raise InputError(message) from error

    async def _start_child[Target](
        self, child_main: ChildMain, connection: RpcConnection[Target], *, graceful_shutdown: bool
    ) -> ChildProcess[Target]:
        parent_socket, child_socket = socket.socketpair()
        try:
            async with self._start_lock:
                with child_socket:
                    socket.send_fds(self._descriptor_socket, [b"."], [child_socket.fileno()])
                pid = await self._host.call(SuiteHost.start_child, child_main, graceful_shutdown=graceful_shutdown)
            parent_socket.setblocking(False)
            if await asyncio.get_running_loop().sock_recv(parent_socket, len(CHILD_READY)) != CHILD_READY:
                raise ThriceError(f"{self._settings.suite}: a worker process did not start\n{self._read_output_tail()}")
        except BaseException:
            parent_socket.close()
            child_socket.close()
            raise
        logger.debug("started a child of the suite host for %s, pid %d", child_main.__name__, pid)
        child = self._children[pid] = ChildProcess(pid, await connection.connect(parent_socket))
        return child

    def _read_output_tail(self) -> str:
        if self._output_filter:
            self._output_filter.copy_available_output()
        self._host_output.seek(0)
        output = self._output_path.read_bytes() if self._output_path else self._host_output.read()
        return PROCESS_REDACTOR.redact_text(output.decode(errors="replace"))[-_MAX_OUTPUT_CHARS:]


async def load_suite_manifest(settings: ExecutionSettings, *, with_runtimes: bool = False) -> SuiteManifest:
    """Load a suite in a temporary suite host, and return its manifest. Raises `InputError`."""
    async with ProcessManager.start(settings) as process_manager:
        return await process_manager.load_suite(with_runtimes=with_runtimes)


def _require_utf8_path(path: Path) -> None:
    """Raise `InputError` unless `path` is encoded as UTF-8, which the suite host and stored runs assume."""
    with suppress(UnicodeError):
        if os.fsencode(path) == str(path).encode():
            return
    hint = "rename it" if sys.getfilesystemencoding() == "utf-8" else "set PYTHONUTF8=1"
    raise InputError(f"{path}: the name is not UTF-8 here; {hint}")

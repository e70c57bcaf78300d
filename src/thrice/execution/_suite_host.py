"""The suite host: a process without API keys that loads the suite and starts the worker and grader processes."""

import contextlib
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NoReturn

import psutil

from thrice.common import PROCESS_REDACTOR, InputError, Redactor, remove_tree
from thrice.execution._loaded_suite import LoadedSuite, SuiteManifest
from thrice.execution._messages import LoadRequest
from thrice.execution._rpc import serve_calls
from thrice.execution._settings import ExecutionSettings

logger = logging.getLogger(__name__)

type ChildMain = Callable[[socket.socket, LoadedSuite], None]
"""The main function of a child process. It serves the coordinator's calls on the socket."""

CHILD_READY = b"."
"""The first byte that a child sends, once the suite is loaded."""
_SHUTDOWN_TIMEOUT_SEC = 5
_CHILD_GC_THRESHOLDS = (10_000, 2, 2)


class SuiteHost:
    """The RPC target of the suite host process.

    Children are forked, so they start in milliseconds and share the loaded suite's memory. If the suite's code has
    started a thread, forking is unsafe: children are then spawned, and each loads the suite again.
    """

    def __init__(self, control_socket: socket.socket, descriptor_socket: socket.socket) -> None:
        self._control_socket = control_socket
        self._descriptor_socket = descriptor_socket
        self._scratch_directory = Path(tempfile.mkdtemp(prefix="thrice-"))
        self._children: dict[int, BaseProcess] = {}
        self._graceful_pids: set[int] = set()

    def load_suite(self, request: LoadRequest, import_paths: list[str], log_level: int) -> SuiteManifest:
        """Load the suite, with the coordinator's `import_paths` appended to `sys.path`."""
        sys.path += [path for path in import_paths if path not in sys.path]
        _configure_logging(log_level)
        self._request = request
        self._loaded_suite = _load_suite(request, self._scratch_directory)
        self._manifest = self._loaded_suite.build_manifest()
        return self._manifest

    def preload_modules(self) -> None:
        if self._loaded_suite.suite.preload:
            self._loaded_suite.suite.preload()

    def get_scratch_directory(self) -> Path:
        return self._scratch_directory

    def get_redactor(self) -> Redactor:
        """Return the secrets of this process, which include those in the profiles of installed agents."""
        return PROCESS_REDACTOR

    def redirect_output(self) -> None:
        """Redirect stdout and stderr to the descriptor that the coordinator has just sent."""
        _, (descriptor,), _, _ = socket.recv_fds(self._descriptor_socket, 1, 1)
        os.dup2(descriptor, sys.stdout.fileno())
        os.dup2(descriptor, sys.stderr.fileno())
        os.close(descriptor)

    def start_child(self, child_main: ChildMain, *, graceful_shutdown: bool) -> int:
        """Start `child_main` on the socket that the coordinator has just sent, and return the process id.

        With `graceful_shutdown`, `close` gives the child time to stop its sandboxes and services.
        """
        _, (descriptor,), _, _ = socket.recv_fds(self._descriptor_socket, 1, 1)
        with socket.socket(fileno=descriptor) as connection:
            process: BaseProcess
            if psutil.Process().num_threads() == 1:
                # Frozen objects are never scanned by the collector, so their pages stay shared with the child.
                gc.freeze()
                process = multiprocessing.get_context("fork").Process(
                    target=self._run_forked_child, args=(child_main, connection)
                )
            else:
                logger.info("the suite's code has started a thread, so the child is spawned instead of forked")
                log_level = logger.getEffectiveLevel()
                process = multiprocessing.get_context("spawn").Process(
                    target=_run_spawned_child,
                    args=(child_main, connection, self._request, self._scratch_directory, self._manifest, log_level),
                )
            process.start()
        assert process.pid is not None
        self._children[process.pid] = process
        if graceful_shutdown:
            self._graceful_pids.add(process.pid)
        return process.pid

    def kill_child(self, pid: int) -> int:
        """Kill a child and its process group, and return its exit code, which is negative for a signal."""
        process = self._children.pop(pid)
        self._graceful_pids.discard(pid)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        process.kill()
        process.join()
        exit_code = process.exitcode
        process.close()
        assert exit_code is not None
        return exit_code

    def close(self) -> None:
        """Stop all children, and remove the scratch directory."""
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SEC
        for pid, process in list(self._children.items()):
            # Poll: `join(timeout)` waits on a pipe that the child's own children can keep open.
            while pid in self._graceful_pids and process.is_alive() and time.monotonic() < deadline:
                time.sleep(0.002)
            self.kill_child(pid)
        remove_tree(self._scratch_directory)

    def _run_forked_child(self, child_main: ChildMain, connection: socket.socket) -> None:
        # `socket.close` would keep the descriptor open, because `serve_calls` holds a reader on the control socket.
        os.close(self._control_socket.detach())
        os.close(self._descriptor_socket.detach())
        _run_child(child_main, connection, lambda: self._loaded_suite)


def _run_spawned_child(
    child_main: ChildMain,
    connection: socket.socket,
    request: LoadRequest,
    scratch_directory: Path,
    expected_manifest: SuiteManifest,
    log_level: int,
) -> None:
    def reload_suite() -> LoadedSuite:
        loaded_suite = _load_suite(request, scratch_directory)
        if difference := expected_manifest.find_difference(loaded_suite.build_manifest()):
            raise InputError(f"the suite has changed since the run started, in {difference}")
        return loaded_suite

    _configure_logging(log_level)
    _run_child(child_main, connection, reload_suite)


def _run_child(child_main: ChildMain, connection: socket.socket, get_suite: Callable[[], LoadedSuite]) -> NoReturn:
    os.setpgid(0, 0)
    connection.set_inheritable(False)
    # Thousands of concurrent trials allocate many young objects and few cycles, so collect less often than by default.
    gc.set_threshold(*_CHILD_GC_THRESHOLDS)
    gc.enable()
    # `os._exit` skips the interpreter's shutdown, which would wait for the threads of the suite and of the agent.
    try:
        loaded_suite = get_suite()
        connection.sendall(CHILD_READY)
        child_main(connection, loaded_suite)
    except BaseException:  # noqa: BLE001
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _load_suite(request: LoadRequest, scratch_directory: Path) -> LoadedSuite:
    settings = ExecutionSettings.from_fields(**request.settings)
    PROCESS_REDACTOR.add_secrets(settings.find_worker_secrets())
    loaded_suite = LoadedSuite.load(settings, scratch_directory, had_sandbox=request.had_sandbox)
    return loaded_suite.load_runtimes() if request.with_runtimes else loaded_suite


def _configure_logging(level: int) -> None:
    """Write Thrice's log records to stderr, if the coordinator logs below the warning level."""
    if level < logging.WARNING:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(levelname)s %(name)s: %(message)s"))
        logging.getLogger("thrice").addHandler(handler)
        logging.getLogger("thrice").setLevel(level)


def main() -> None:
    """Serve the coordinator on the two socket descriptors in `sys.argv`, until it disconnects or sends SIGTERM."""
    control_socket, descriptor_socket = (socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:])
    control_socket.set_inheritable(False)
    descriptor_socket.set_inheritable(False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    host = SuiteHost(control_socket, descriptor_socket)
    try:
        with contextlib.suppress(ConnectionError, KeyboardInterrupt):
            serve_calls(control_socket, host)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        host.close()
    os._exit(0)

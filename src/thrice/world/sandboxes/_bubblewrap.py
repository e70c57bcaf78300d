"""Sandboxes built from Linux namespaces with bubblewrap. They need no daemon."""

import asyncio
import json
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from thrice.core import WORKSPACE, CannotRun, InfraError, Sandbox, SandboxSettings, SandboxSpec
from thrice.world.sandboxes._backend import (
    HOME_DIRECTORY,
    MAX_STDERR_BYTES,
    build_exit_error,
    build_init_arguments,
    build_setup_message,
    compile_init_modules,
)
from thrice.world.sandboxes._cgroups import create_cgroups, find_parent_cgroups, remove_orphaned_cgroups
from thrice.world.sandboxes._filesystem_view import FilesystemView
from thrice.world.sandboxes._network import RESOLV_CONF, find_slirp4netns, start_slirp4netns
from thrice.world.sandboxes._sandbox import ManagedSandbox
from thrice.world.sandboxes._session import StreamPair

logger = logging.getLogger(__name__)

_INSTALL_HINT = "install it with `sudo apt-get install bubblewrap` (or dnf, pacman), or use `--sandbox docker`"
_ISOLATION_ARGUMENTS = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--hostname", "sandbox"),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"),
)
_GENERATED_FILES = {
    "/etc/passwd": f"agent:x:1000:1000::{HOME_DIRECTORY}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "/etc/group": "agent:x:1000:\nnogroup:x:65534:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n",
    "/etc/resolv.conf": RESOLV_CONF,
}
_FINGERPRINT_SYSCTLS = (
    "kernel/random/boot_id",
    "kernel/unprivileged_userns_clone",
    "user/max_user_namespaces",
    "kernel/apparmor_restrict_unprivileged_userns",
)
_MAX_INFO_BYTES = 4096
_INITIAL_POLL_INTERVAL_SEC = 0.001
_MAX_POLL_INTERVAL_SEC = 0.1
_POLL_BACKOFF_FACTOR = 1.5


class BubblewrapSandboxKind:
    """The `SandboxKind` for bubblewrap."""

    name = "bubblewrap"

    def __init__(self, settings: SandboxSettings, hidden: Sequence[Path]) -> None:
        if sys.platform != "linux":
            raise CannotRun("bubblewrap requires Linux; use `--sandbox docker`")
        bwrap_path = shutil.which("bwrap")
        if bwrap_path is None:
            raise CannotRun(f"needs a sandbox, and bubblewrap is missing; {_INSTALL_HINT}")
        self._bwrap_path = bwrap_path
        self._view = FilesystemView(hidden)

    def version(self) -> str:
        output = subprocess.run([self._bwrap_path, "--version"], capture_output=True, text=True).stdout
        return output.removeprefix("bubblewrap").strip()

    def fingerprint(self) -> object:
        sysctl_paths = [Path("/proc/sys", name) for name in _FINGERPRINT_SYSCTLS]
        return [
            [self._bwrap_path, Path(self._bwrap_path).stat().st_mtime_ns, os.geteuid(), sys.executable],
            [path.read_text() for path in sysctl_paths if os.access(path, os.R_OK)],
            [str(parent) for parent in find_parent_cgroups()],
            # In a container, the seccomp profile and capabilities decide whether namespaces can be created.
            [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(("Sec", "CapE"))],
        ]

    def create(self, settings: SandboxSettings, spec: SandboxSpec) -> Sandbox:
        slirp_path = find_slirp4netns() if spec.network else None
        return ManagedSandbox(
            settings, spec, lambda: _BubblewrapBackend(self._bwrap_path, slirp_path, self._view, settings, spec)
        )

    def clean(self) -> list[str]:
        return remove_orphaned_cgroups()


class _BubblewrapBackend:
    def __init__(
        self,
        bwrap_path: str,
        slirp_path: str | None,
        view: FilesystemView,
        settings: SandboxSettings,
        spec: SandboxSpec,
    ) -> None:
        self._bwrap_path = bwrap_path
        self._slirp_path = slirp_path
        self._view = view
        self._settings = settings
        self._spec = spec
        self._cleanup = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    async def open(self) -> StreamPair:
        self._info_fd = _create_memory_file(self._cleanup)
        self._stderr_fd = _create_memory_file(self._cleanup)
        host_socket, child_socket = socket.socketpair()
        self._cleanup.enter_context(host_socket)
        with child_socket, ExitStack() as inherited_fds:
            self._cgroup_fds = create_cgroups(self._settings, self._cleanup)
            for fd in self._cgroup_fds:
                inherited_fds.callback(os.close, fd)
            file_fds = {}
            for path, text in _GENERATED_FILES.items():
                file_fds[path] = _create_memory_file(inherited_fds, text.encode())
            code_fd = _create_memory_file(inherited_fds, compile_init_modules())
            # Popen uses vfork. The event loop's own subprocesses use fork, which stalls a large worker.
            self._process = subprocess.Popen(
                self._build_command(file_fds, code_fd),
                stdin=child_socket.fileno(),
                stdout=child_socket.fileno(),
                stderr=self._stderr_fd,
                env=self._view.env,
                pass_fds=[self._info_fd, code_fd, *file_fds.values(), *self._cgroup_fds],
                start_new_session=True,
            )
        logger.debug("started bubblewrap (pid %d) for workspace %s", self._process.pid, self._spec.workspace)
        return await asyncio.open_unix_connection(sock=socket.socket(fileno=host_socket.detach()))

    def get_setup_message(self) -> dict[str, object]:
        return build_setup_message(self._settings, self._spec, use_rlimit_nproc=True, cgroup_fds=self._cgroup_fds)

    async def finish_startup(self) -> None:
        if self._slirp_path:
            await start_slirp4netns(self._slirp_path, self._read_init_pid(), self._cleanup)

    async def close(self) -> Exception:
        with self._cleanup:
            if self._process is None:
                return InfraError("bubblewrap did not start")
            await self._kill_init_process(self._process)
            return build_exit_error(self._process.returncode, os.pread(self._stderr_fd, MAX_STDERR_BYTES, 0))

    async def _kill_init_process(self, bwrap_process: subprocess.Popen[bytes]) -> None:
        """Kill the init process, not bubblewrap, which then exits only after the kernel has killed all the others."""
        if bwrap_process.poll() is not None:
            return
        # If bubblewrap has not reported the PID yet, the init process will read EOF from its stdin and exit.
        with suppress(ValueError, ProcessLookupError):
            os.kill(self._read_init_pid(), signal.SIGKILL)
        interval_sec = _INITIAL_POLL_INTERVAL_SEC
        while bwrap_process.poll() is None:
            await asyncio.sleep(interval_sec)
            interval_sec = min(interval_sec * _POLL_BACKOFF_FACTOR, _MAX_POLL_INTERVAL_SEC)

    def _read_init_pid(self) -> int:
        return int(json.loads(os.pread(self._info_fd, _MAX_INFO_BYTES, 0))["child-pid"])

    def _build_command(self, file_fds: dict[str, int], code_fd: int) -> list[str]:
        command = [self._bwrap_path, *_ISOLATION_ARGUMENTS]
        if os.geteuid() == 0:
            # The kernel lets the host's root user write sysctls even with no capabilities.
            command += ["--ro-bind", "/proc/sys", "/proc/sys"]
        for path, fd in file_fds.items():
            command += ["--file", str(fd), path]
        command += self._view.build_mount_arguments(self._spec, self._settings.disk_mb << 20)
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKSPACE, "--info-fd", str(self._info_fd)]
        command += [sys.executable, *build_init_arguments(f"marshal.loads(open({code_fd}, 'rb').read())")]
        return command


def _create_memory_file(cleanup: ExitStack, content: bytes = b"") -> int:
    """Return the descriptor of an unnamed file that contains `content`. `cleanup` closes the descriptor."""
    if hasattr(os, "memfd_create"):
        fd = os.memfd_create("thrice")
    else:
        # Python builds for an old C library, including current standalone builds, lack `os.memfd_create`.
        fd, path = tempfile.mkstemp(prefix="thrice-")
        Path(path).unlink()
    cleanup.callback(os.close, fd)
    written_bytes = 0
    # On a nearly full disk a write is partial, and the next write raises ENOSPC.
    while written_bytes < len(content):
        written_bytes += os.pwrite(fd, content[written_bytes:], written_bytes)
    return fd

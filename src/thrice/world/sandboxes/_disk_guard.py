"""Detects a full host disk for third-party sandbox kinds, which do not run Thrice's init process."""

import os
from collections.abc import Mapping, Sequence

from thrice.core import ExecResult, Sandbox, SandboxProcess, SandboxSettings, SandboxSpec
from thrice.world._disk import HostDiskFullError
from thrice.world.sandboxes._kind import SandboxKind
from thrice.world.sandboxes._sandbox import ManagedSandbox

# A failed write seldom leaves exactly 0 bytes free.
_MIN_FREE_BYTES = 2**20


def create_guarded_sandbox(kind: SandboxKind, settings: SandboxSettings, spec: SandboxSpec) -> Sandbox:
    """Return a sandbox of `kind` that raises `HostDiskFullError` when the host's disk is full."""
    sandbox = kind.create(settings, spec)
    if isinstance(sandbox, ManagedSandbox):
        return sandbox
    return DiskGuardSandbox(sandbox, spec)


class DiskGuardSandbox:
    """Wraps a sandbox, and checks the free space under its writable mounts around each command and before it stops.

    After a failed check, every call raises `HostDiskFullError`, up to and including the next `stop`.
    """

    def __init__(self, sandbox: Sandbox, spec: SandboxSpec) -> None:
        self._sandbox = sandbox
        self._directories = [spec.workspace, *spec.writable.values()]
        self._is_running = False
        self._error: HostDiskFullError | None = None

    async def run(
        self,
        command: Sequence[str],
        *,
        timeout_sec: float | None = None,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        max_output_bytes: int | None = None,
    ) -> ExecResult:
        self._is_running = True
        self._check_free_space()
        result = await self._sandbox.run(
            command, timeout_sec=timeout_sec, stdin=stdin, env=env, max_output_bytes=max_output_bytes
        )
        self._check_free_space()
        return result

    async def spawn(self, command: Sequence[str], *, env: Mapping[str, str] | None = None) -> SandboxProcess:
        self._is_running = True
        self._check_free_space()
        return await self._sandbox.spawn(command, env=env)

    async def stop(self) -> None:
        try:
            # Check the free space first, since stopping the sandbox may delete files.
            if self._is_running:
                self._check_free_space()
        finally:
            self._is_running = False
            self._error = None
            await self._sandbox.stop()

    def _check_free_space(self) -> None:
        if self._error:
            raise self._error
        for directory in self._directories:
            stats = os.statvfs(directory)
            free_bytes = stats.f_bavail * stats.f_frsize
            # A file system with no fixed size or inode count reports a total of 0.
            if stats.f_blocks and free_bytes < _MIN_FREE_BYTES:
                self._error = HostDiskFullError(f"{directory} has {free_bytes:,} bytes free")
            elif stats.f_files and not stats.f_favail:
                self._error = HostDiskFullError(f"{directory} has no inodes free")
        if self._error:
            raise self._error

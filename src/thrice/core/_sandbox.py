"""Sandbox settings and protocols. Code that an agent writes runs only in a sandbox."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from pydantic import PositiveFloat, PositiveInt

from thrice.common import StrictModel
from thrice.core._events import ExecResult
from thrice.core._messages import Json

WORKSPACE = "/workspace"
"""The mount point of a trial's workspace inside its sandbox."""


class SandboxSettings(StrictModel):
    kind: str = "auto"
    """`auto`, `bubblewrap`, `docker` (also Podman), `none`, or a sandbox of your own."""
    image: str | None = None
    memory_mb: PositiveInt = 4096
    cpus: PositiveFloat = 2
    processes: PositiveInt = 512
    disk_mb: PositiveInt = 2048
    command_timeout_sec: PositiveFloat = 600
    """The maximum timeout of one command, even if the agent requests more."""
    output_kb: PositiveInt = 256


class SandboxInfo(Struct, frozen=True, kw_only=True):
    """The sandbox that a run used, as its configuration records it."""

    kind: str
    version: str
    settings: Json
    enforced: list[str]
    """The limits that a probe showed to be enforced on this machine."""


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    """The resources that one sandbox can access, in addition to the system's programs."""

    workspace: Path
    read_only: Mapping[str, Path] = field(default_factory=dict)
    """Maps paths in the sandbox to paths on the host."""
    writable: Mapping[str, Path] = field(default_factory=dict)
    network: bool = False
    ports: Mapping[int, Path] = field(default_factory=dict)
    """Maps TCP ports on 127.0.0.1 in the sandbox to Unix sockets on the host."""


class SandboxProcess(Protocol):
    """A long-running process in a sandbox. It runs until it exits, is killed or the sandbox stops."""

    @property
    def stdin(self) -> asyncio.StreamWriter:
        """`write_eof()` closes the program's input; `close()` also discards its output."""
        ...

    @property
    def stdout(self) -> asyncio.StreamReader:
        """The process blocks when unread output fills the buffer."""
        ...

    async def wait(self) -> ExecResult:
        """Return the exit code and the start of stderr. Cancelling the call leaves the program running."""
        ...

    def kill(self) -> None:
        """Kill the program and its descendants."""
        ...


class Sandbox(Protocol):
    """One trial's sandbox. It starts on first use. Its methods raise `LimitReached` or `InfraError`."""

    async def run(
        self,
        command: Sequence[str],
        *,
        timeout_sec: float | None = None,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        max_output_bytes: int | None = None,
    ) -> ExecResult:
        """Run a program in the workspace. Cancelling the call kills it.

        If `timeout_sec` is None, not positive or above `command_timeout_sec`, that setting applies. The first
        `max_output_bytes` of stdout and of stderr are kept. Background processes continue, and are not awaited.
        """
        ...

    async def spawn(self, command: Sequence[str], *, env: Mapping[str, str] | None = None) -> SandboxProcess:
        """Start a program in the workspace with no timeout, connected to stdin and stdout streams."""
        ...

    async def stop(self) -> None:
        """Kill every process in the sandbox and wait for them to exit. A later `run` starts a new sandbox.

        Raises `InfraError` if the disk of the host was full while the sandbox ran.
        """
        ...


class Sandboxes(Protocol):
    """Creates sandboxes of one kind that is available on this machine."""

    @property
    def info(self) -> SandboxInfo: ...

    def create(self, spec: SandboxSpec) -> Sandbox: ...

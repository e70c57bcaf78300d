"""Implements the `Sandbox` protocol on top of any `SandboxBackend`."""

import asyncio
import math
import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from thrice.core import ExecResult, InfraError, LimitKind, LimitReached, SandboxSettings, SandboxSpec
from thrice.world._disk import HostDiskFullError
from thrice.world.sandboxes._backend import SandboxBackend
from thrice.world.sandboxes._inside import _frames as frames
from thrice.world.sandboxes._session import CommandState, SandboxSession

# The grace period after a command's timeout, in which the init process must report the command's exit.
_GRACE_PERIOD_SEC = 60
_MAX_LINE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class SpawnedProcess:
    """The `SandboxProcess` that `ManagedSandbox.spawn` returns."""

    stdout: asyncio.StreamReader
    stdin: asyncio.StreamWriter
    _session: SandboxSession
    _state: CommandState

    async def wait(self) -> ExecResult:
        return await self._state.wait()

    def kill(self) -> None:
        self._session.send_frame(frames.KILL, self._state.channel)


class ManagedSandbox:
    """A sandbox that runs Thrice's init process. After a failure, every call raises the same error until `stop`."""

    def __init__(
        self, settings: SandboxSettings, spec: SandboxSpec, create_backend: Callable[[], SandboxBackend]
    ) -> None:
        self._settings = settings
        self._spec = spec
        self._create_backend = create_backend
        self._session: SandboxSession | None = None

    async def run(
        self,
        command: Sequence[str],
        *,
        timeout_sec: float | None = None,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        max_output_bytes: int | None = None,
    ) -> ExecResult:
        if timeout_sec is None or not 0 < timeout_sec < self._settings.command_timeout_sec:
            timeout_sec = self._settings.command_timeout_sec
        if max_output_bytes is None:
            max_output_bytes = self._settings.output_kb << 10
        session = self._ensure_session()
        state = await session.start_command(
            max_output_bytes,
            **_encode_command(command, env),
            timeout_sec=float(timeout_sec),
            has_stdin=bool(stdin),
            streams_stdout=False,
        )
        try:
            async with asyncio.timeout(timeout_sec + _GRACE_PERIOD_SEC):
                if stdin:
                    await session.send_data(state.channel, stdin)
                    session.send_frame(frames.END, state.channel)
                return await state.wait()
        except TimeoutError:
            await session.stop(LimitReached(LimitKind.SANDBOX, "it stopped answering"))
            return await state.wait()
        except asyncio.CancelledError:
            session.send_frame(frames.KILL, state.channel)
            raise

    async def spawn(self, command: Sequence[str], *, env: Mapping[str, str] | None = None) -> SpawnedProcess:
        session = self._ensure_session()
        state = await session.start_command(
            self._settings.output_kb << 10,
            **_encode_command(command, env),
            timeout_sec=math.inf,
            has_stdin=True,
            streams_stdout=True,
        )
        session_socket, caller_socket = socket.socketpair()
        session.start_relay(state.channel, partial(asyncio.open_unix_connection, sock=session_socket))
        stdout, stdin = await asyncio.open_unix_connection(sock=caller_socket, limit=_MAX_LINE_BYTES)
        return SpawnedProcess(stdout, stdin, session, state)

    async def stop(self) -> None:
        """Kill every process in the sandbox.

        Raises:
            HostDiskFullError: A full host disk ended the sandbox. No other call may have raised this yet, if only a
                background process was running.
        """
        session = self._session
        if session is None:
            return
        await session.stop(InfraError("the sandbox was stopped"))
        if self._session is session:
            self._session = None
        if isinstance(session.error, HostDiskFullError):
            raise session.error

    def _ensure_session(self) -> SandboxSession:
        # A cancelled task means that the event loop of an earlier `asyncio.run` has closed.
        if self._session is None or self._session.task.cancelled():
            self._session = SandboxSession(self._create_backend(), self._spec.ports)
        return self._session


def _encode_command(command: Sequence[str], env: Mapping[str, str] | None) -> dict[str, object]:
    if isinstance(command, str) or not command:
        raise ValueError(f"command must be a non-empty list of a program and its arguments, got {command!r}")
    return {
        "argv": [_encode_text(argument) for argument in command],
        "env": {_encode_text(name): _encode_text(value) for name, value in (env or {}).items()},
    }


def _encode_text(text: str) -> bytes:
    return text.encode(errors="replace")

"""The host side of the connection to one running init process. Every frame from the sandbox is untrusted input."""

import asyncio
import itertools
import logging
import marshal
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from thrice.core import ExecResult, InfraError, LimitKind, LimitReached
from thrice.world._disk import HostDiskFullError, is_disk_full_error
from thrice.world.sandboxes._backend import ByteReader, SandboxBackend
from thrice.world.sandboxes._inside import _frames as frames

logger = logging.getLogger(__name__)

type StreamPair = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_START_TIMEOUT_SEC = 120
_CHUNK_BYTES = 2**18
# A format that every supported Python in an image can read.
_MARSHAL_VERSION = 4
_MAX_BUFFERED_BYTES = frames.WINDOW_BYTES + 2 * frames.MAX_BODY_BYTES
_MAX_RELAYS = 4 * frames.MAX_CONNECTIONS
_MAX_REASON_BYTES = 200
_MAX_CRASH_MESSAGE_BYTES = 500


@dataclass
class CommandState:
    """The output and exit status of a command. It buffers one byte beyond `max_output_bytes`, to detect truncation."""

    channel: int
    max_output_bytes: int
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    exit_code: int = 0
    timed_out: bool = False
    error: Exception | None = None
    done_event: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self) -> ExecResult:
        await self.done_event.wait()
        if self.error:
            raise self.error
        return ExecResult(
            exit_code=self.exit_code,
            stdout=self.stdout[: self.max_output_bytes].decode(errors="replace"),
            stderr=self.stderr[: self.max_output_bytes].decode(errors="replace"),
            timed_out=self.timed_out,
            truncated=max(len(self.stdout), len(self.stderr)) > self.max_output_bytes,
        )

    def set_exit_status(self, exit_code: int, *, timed_out: bool) -> None:
        self.exit_code = exit_code
        self.timed_out = timed_out
        self.done_event.set()

    def set_error(self, error: Exception) -> None:
        self.error = error
        self.done_event.set()


@dataclass
class _RelayBuffer:
    """Data from the sandbox on one channel that has not been written to the host yet. An empty chunk marks EOF."""

    chunks: asyncio.Queue[bytes] = field(default_factory=asyncio.Queue)
    size_bytes: int = 0


class SandboxSession:
    """Runs in its own task, so closing the event loop also stops the sandbox. `error` is the cause of its exit."""

    def __init__(self, backend: SandboxBackend, ports: Mapping[int, Path]) -> None:
        self.error: Exception | None = None
        self._backend = backend
        self._ports = ports
        self._channel_counter = itertools.count(1)
        self._commands: dict[int, CommandState] = {}
        self._relay_buffers: dict[int, _RelayBuffer] = {}
        self._relay_tasks: set[asyncio.Task[None]] = set()
        self._writer: asyncio.StreamWriter | None = None
        self._startup_done_event = asyncio.Event()
        self.task = asyncio.create_task(self._run_session())

    async def start_command(self, max_output_bytes: int, **request: object) -> CommandState:
        """Send a `START` frame. `request` contains the other arguments of `InitProcess.start_command`."""
        await self._startup_done_event.wait()
        if self.error or self.task.done():
            await asyncio.wait([self.task])
            raise self.error or InfraError("the sandbox was stopped")
        state = CommandState(next(self._channel_counter), max_output_bytes)
        body = marshal.dumps({**request, "max_output_bytes": max_output_bytes + 1}, _MARSHAL_VERSION)
        self.send_frame(frames.START, state.channel, body)
        self._commands[state.channel] = state
        return state

    def send_frame(self, kind: int, channel: int, body: bytes = b"") -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(frames.encode_header(kind, channel, len(body)) + body)

    async def send_data(self, channel: int, data: bytes) -> None:
        for offset in range(0, len(data), _CHUNK_BYTES):
            self.send_frame(frames.DATA, channel, data[offset : offset + _CHUNK_BYTES])
            if self._writer and not self._writer.is_closing():
                with suppress(ConnectionError):
                    await self._writer.drain()

    def start_relay(self, channel: int, connect: Callable[[], Awaitable[StreamPair]]) -> None:
        """Relay data in both directions between `channel` and the host connection that `connect` opens."""
        self._relay_buffers[channel] = _RelayBuffer()
        task = asyncio.create_task(self._run_relay(channel, connect))
        self._relay_tasks.add(task)
        task.add_done_callback(self._relay_tasks.discard)

    async def stop(self, reason: Exception) -> None:
        """Kill the sandbox, and return when it has no processes. Commands that are still running raise `reason`."""
        self._record_error(reason)
        if not self.task.done():
            if self._writer:
                self._writer.transport.abort()
            await asyncio.wait([self.task])
        if not self.task.cancelled():
            self.task.result()

    def _record_error(self, error: Exception) -> None:
        """Keep only the first error, since later ones are its consequences."""
        if self.error is None:
            logger.debug("sandbox session ended: %s", error)
            self.error = error

    async def _run_session(self) -> None:
        try:
            async with asyncio.timeout(_START_TIMEOUT_SEC):
                reader, self._writer = await self._backend.open()
                self.send_frame(frames.SETUP, 0, marshal.dumps(self._backend.get_setup_message(), _MARSHAL_VERSION))
                if not self.error:
                    self._handle_frame(*await _read_frame(reader))
                    await self._backend.finish_startup()
                    self._startup_done_event.set()
            while not self.error:
                self._handle_frame(*await _read_frame(reader))
        except TimeoutError:
            self._record_error(InfraError(f"the sandbox did not start within {_START_TIMEOUT_SEC} s"))
        except asyncio.IncompleteReadError, ConnectionError:
            # The init process has exited. `SandboxBackend.close` returns the cause.
            pass
        except (LimitReached, InfraError) as error:
            self._record_error(error)
        except OSError as error:
            if is_disk_full_error(error):
                self._record_error(HostDiskFullError(f"cannot start the sandbox: {error.strerror}"))
            else:
                self._record_error(InfraError(f"the sandbox failed: {error}"))
        except ValueError, LookupError:
            self._record_error(LimitReached(LimitKind.SANDBOX, "its first process was tampered with"))
        finally:
            await self._close()

    async def _close(self) -> None:
        if self._writer:
            self._writer.transport.abort()
        for relay_task in self._relay_tasks:
            relay_task.cancel()
        try:
            self._record_error(await self._backend.close())
        finally:
            self._startup_done_event.set()
            for state in self._commands.values():
                state.set_error(self.error or InfraError("the sandbox could not be removed"))

    def _handle_frame(self, kind: int, channel: int, body: bytes) -> None:
        match kind:
            case frames.DATA | frames.END if channel in self._relay_buffers:
                buffer = self._relay_buffers[channel]
                buffer.size_bytes += len(body)
                if max(buffer.size_bytes, buffer.chunks.qsize()) > _MAX_BUFFERED_BYTES:
                    raise ValueError(f"channel {channel} exceeded its flow-control window")
                buffer.chunks.put_nowait(body)
            case frames.DATA | frames.STDERR if channel in self._commands:
                state = self._commands[channel]
                output = state.stdout if kind == frames.DATA else state.stderr
                output += body[: state.max_output_bytes + 1 - len(output)]
            case frames.EXITED:
                self._commands[channel].set_exit_status(body[0], timed_out=bool(body[1]))
                del self._commands[channel]
                if channel in self._relay_buffers:
                    self._relay_buffers[channel].chunks.put_nowait(b"")
            case frames.CONNECTED:
                if channel in self._relay_buffers or len(self._relay_buffers) > _MAX_RELAYS:
                    raise LimitReached(LimitKind.SANDBOX, "too many connections left open")
                self.start_relay(channel, partial(asyncio.open_unix_connection, str(self._ports[int(body)])))
            case frames.LIMIT_EXCEEDED:
                raise LimitReached(LimitKind.SANDBOX, body[:_MAX_REASON_BYTES].decode(errors="replace"))
            case frames.HOST_DISK_FULL:
                raise HostDiskFullError(body[:_MAX_REASON_BYTES].decode(errors="replace"))
            case frames.CRASHED:
                message = body[:_MAX_CRASH_MESSAGE_BYTES].decode(errors="replace")
                raise InfraError(f"the sandbox's init process failed: {message}")

    async def _run_relay(self, channel: int, connect: Callable[[], Awaitable[StreamPair]]) -> None:
        try:
            reader, writer = await connect()
            inbound_task = asyncio.create_task(self._relay_to_sandbox(channel, reader))
            try:
                await self._relay_to_host(channel, writer)
                await inbound_task
            finally:
                inbound_task.cancel()
                writer.close()
        except OSError as error:
            logger.debug("closing sandbox channel %d: %r", channel, error)
            self.send_frame(frames.END, channel)
            self.send_frame(frames.KILL, channel)
        finally:
            del self._relay_buffers[channel]

    async def _relay_to_sandbox(self, channel: int, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await reader.read(_CHUNK_BYTES):
                await self.send_data(channel, data)
        self.send_frame(frames.END, channel)

    async def _relay_to_host(self, channel: int, writer: asyncio.StreamWriter) -> None:
        buffer = self._relay_buffers[channel]
        while data := await buffer.chunks.get():
            if writer.is_closing():
                raise BrokenPipeError
            writer.write(data)
            await writer.drain()
            buffer.size_bytes -= len(data)
            self.send_frame(frames.CREDIT, channel, b"%d" % len(data))
        if not writer.is_closing():
            writer.write_eof()


async def _read_frame(reader: ByteReader) -> tuple[int, int, bytes]:
    kind, channel, length = frames.parse_header(await reader.readexactly(frames.HEADER_BYTES))
    if length > frames.MAX_BODY_BYTES:
        raise ValueError(f"frame length {length} exceeds {frames.MAX_BODY_BYTES}")
    return kind, channel, await reader.readexactly(length)

"""Typed remote procedure calls over a Unix socket.

Each side of a connection has one target object. A call names a function, which the other side applies to its target
and to the pickled arguments, so mypy checks the arguments and the result of every call.
"""

import asyncio
import itertools
import os
import pickle
import socket
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Self, cast

from msgspec import Struct

from thrice.common import PROCESS_REDACTOR, ThriceError
from thrice.core import InfraError

_HEADER_BYTES = 8


class ProcessLostError(InfraError):
    """The process that was handling a request has exited."""


class RemoteTracebackError(Exception):
    """The cause of an exception from another process. Its message is the traceback in that process."""


@dataclass(frozen=True, slots=True)
class RemoteFailure:
    """An exception in a form that any Thrice process can unpickle, without importing the code that raised it."""

    error: Exception
    traceback_text: str

    @classmethod
    def from_exception(cls, error: Exception, *, with_causes: bool = False) -> Self:
        """Convert `error`. The coordinator must not set `with_causes`, because a cause can quote an API key."""
        traceback_text = "".join(traceback.format_exception(error, chain=with_causes))
        if isinstance(error, OSError) and error.errno:
            error = OSError(error.errno, error.strerror, error.filename)
        elif not (isinstance(error, ThriceError) and type(error).__module__.startswith("thrice.")):
            error = RuntimeError(traceback_text)
        return PROCESS_REDACTOR.redact_object(cls(error, traceback_text))

    def to_exception(self) -> Exception:
        self.error.__cause__ = RemoteTracebackError(self.traceback_text)
        return self.error


class _CallMessage(Struct, frozen=True):
    call_id: int
    function: Callable[..., Any]
    args: tuple[object, ...]
    kwargs: dict[str, object]


class _CancelMessage(Struct, frozen=True):
    call_id: int


class _ResultMessage(Struct, frozen=True):
    call_id: int
    value: object


type _Message = _CallMessage | _CancelMessage | _ResultMessage


def _encode_frame(message: _Message) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(body).to_bytes(_HEADER_BYTES) + body


class RpcConnection[Remote](asyncio.Protocol):
    """The asynchronous side of a connection to a process whose target has the type `Remote`.

    Args:
        target: The object to which calls from the other process are applied.
    """

    def __init__(self, target: object = None) -> None:
        self.target = target
        self._buffer = bytearray()
        self._queued_frames: list[bytes] = []
        self._call_ids = itertools.count()
        self._outgoing_calls: dict[int, asyncio.Future[Any]] = {}
        self._incoming_calls: dict[int, asyncio.Task[None]] = {}
        self._closed = asyncio.Event()

    async def connect(self, connection: socket.socket) -> Self:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=connection)
        return self

    @property
    def is_open(self) -> bool:
        return not self._closed.is_set()

    def call[**P, T](
        self, function: Callable[Concatenate[Remote, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Send a call to a process that runs `serve_calls`. The future raises `ProcessLostError` if it exits."""
        future = self._send_call(function, args, kwargs)
        self._flush_frames()
        return future

    def call_async[**P, T](
        self, function: Callable[Concatenate[Remote, P], Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Send a call to another `RpcConnection`. Cancelling the future cancels the remote coroutine."""
        return self._send_call(function, args, kwargs)

    def close(self) -> None:
        self._flush_frames()
        self._transport.close()

    async def wait_closed(self) -> None:
        """Wait until the connection is closed and the cancelled incoming calls have finished."""
        await self._closed.wait()
        await asyncio.gather(*self._incoming_calls.values(), return_exceptions=True)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()
        for task in self._incoming_calls.values():
            if not task.cancelling():
                task.cancel()
        while self._outgoing_calls:
            _, future = self._outgoing_calls.popitem()
            if not future.done():
                future.set_exception(ProcessLostError("the process has exited"))

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER_BYTES:
            frame_end = _HEADER_BYTES + int.from_bytes(buffer[:_HEADER_BYTES])
            if len(buffer) < frame_end:
                return
            message = pickle.loads(buffer[_HEADER_BYTES:frame_end])
            del buffer[:frame_end]
            self._handle_message(message)

    def _send_call(
        self, function: Callable[..., Any], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        if not self.is_open:
            future.set_exception(ProcessLostError("the process has exited"))
            return future
        call_id = next(self._call_ids)
        self._outgoing_calls[call_id] = future
        future.add_done_callback(lambda _: self._cancel_if_pending(call_id))
        self._send_message(_CallMessage(call_id, function, args, kwargs))
        return future

    def _cancel_if_pending(self, call_id: int) -> None:
        if self._outgoing_calls.pop(call_id, None):
            self._send_message(_CancelMessage(call_id))

    def _handle_message(self, message: _Message) -> None:
        call_id = message.call_id
        match message:
            case _ResultMessage():
                future = self._outgoing_calls.pop(call_id, None)
                if future is None or future.done():
                    return
                if isinstance(message.value, RemoteFailure):
                    future.set_exception(message.value.to_exception())
                else:
                    future.set_result(message.value)
            case _CallMessage():
                task = self._incoming_calls[call_id] = asyncio.create_task(self._handle_call(message))
                task.add_done_callback(lambda _: self._incoming_calls.pop(call_id))
            case _CancelMessage():
                if call_id in self._incoming_calls:
                    self._incoming_calls[call_id].cancel()

    async def _handle_call(self, call: _CallMessage) -> None:
        try:
            value = await call.function(self.target, *call.args, **call.kwargs)
            self._send_message(_ResultMessage(call.call_id, value))
        except Exception as error:  # noqa: BLE001
            self._send_message(_ResultMessage(call.call_id, RemoteFailure.from_exception(error)))

    def _send_message(self, message: _Message) -> None:
        """Queue `message`. The messages of one event loop iteration share a system call."""
        frame = _encode_frame(message)
        if not self._queued_frames:
            asyncio.get_running_loop().call_soon(self._flush_frames)
        self._queued_frames.append(frame)

    def _flush_frames(self) -> None:
        frames, self._queued_frames = self._queued_frames, []
        if frames and not self._transport.is_closing():
            self._transport.writelines(frames)


def serve_calls(connection: socket.socket, target: object) -> None:
    """Apply calls from an `RpcConnection` to `target`, one at a time and without an event loop, until it closes.

    Secrets are redacted from the results, which become manifests, verdicts, judge requests and audit findings.
    """
    pid = os.getpid()
    with connection.makefile("rb") as reader:
        while header := reader.read(_HEADER_BYTES):
            call = pickle.loads(reader.read(int.from_bytes(header)))
            if not isinstance(call, _CallMessage):
                continue
            try:
                result = call.function(target, *call.args, **call.kwargs)
                frame = _encode_frame(_ResultMessage(call.call_id, PROCESS_REDACTOR.redact_object(result)))
            except Exception as error:  # noqa: BLE001
                frame = _encode_frame(
                    _ResultMessage(call.call_id, RemoteFailure.from_exception(error, with_causes=True))
                )
            if os.getpid() != pid:
                # The function forked and this is the child. Only the parent may respond.
                os._exit(0)
            connection.sendall(frame)

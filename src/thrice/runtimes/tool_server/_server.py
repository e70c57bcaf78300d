"""The lifecycle of one trial's tool server: listeners, pending calls and error propagation."""

import asyncio
import itertools
import logging
import secrets
import tempfile
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import msgspec

from thrice.core import Blobs, Called, Environment, InfraError, Json, ToolCall, ToolSpec
from thrice.runtimes.tool_server._dispatcher import Transport

logger = logging.getLogger(__name__)

_TOKEN_BYTES = 24
_SHUTDOWN_TIMEOUT_SEC = 0.05


@dataclass(frozen=True)
class ToolServerAddress:
    """The loopback URL of a tool server, and the bearer token that it requires."""

    url: str
    token: str = field(repr=False)

    @property
    def mcp_url(self) -> str:
        """The URL of the MCP endpoint."""
        return f"{self.url}/mcp"

    @property
    def http_url(self) -> str:
        """GET lists the tools. POST to `{http_url}/NAME`, with the arguments as a JSON object, calls one."""
        return f"{self.url}/tools"

    @property
    def headers(self) -> dict[str, str]:
        """The headers that authenticate a request."""
        return {"Authorization": f"Bearer {self.token}"}


class Doors:
    """One trial's tool server, with the routes `/mcp` and `/tools`. Use it as an async context manager.

    It accepts connections only after `listen_on_loopback` or `listen_on_unix_socket`. If the environment raises
    during a call, the body of the `async with` is cancelled and the block raises that error, so the agent is never
    scored on a failed environment. After the block, no call reaches the environment.

    Args:
        environment: Executes and records the calls.
        tools: The tools to list. Default: all of the environment's.
        on_call: Called with the tool's name before each call is executed.
    """

    def __init__(
        self,
        environment: Environment,
        *,
        tools: Sequence[ToolSpec] | None = None,
        on_call: Callable[[str], None] | None = None,
    ) -> None:
        self.called_tool_names: set[str] = set()
        """The names in all calls so far, including names that the environment does not have."""
        self._environment = environment
        self._tools = tools
        self._on_call = on_call
        self._call_numbers = itertools.count(1)
        self._pending_tasks: set[asyncio.Task[Any]] = set()
        self._listeners = AsyncExitStack()
        self._cancel_scope = asyncio.timeout(None)
        self._error: BaseException | None = None
        self._is_accepting_calls = False

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """The tools that the server lists."""
        return self._environment.tools if self._tools is None else self._tools

    @property
    def blobs(self) -> Blobs:
        """The store that contains the media of tool results."""
        return self._environment.context.trace.blobs

    async def __aenter__(self) -> Self:
        await self._cancel_scope.__aenter__()
        self._is_accepting_calls = True
        return self

    async def __aexit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._is_accepting_calls = False
        try:
            await self._cancel_scope.__aexit__(error_type, error, traceback)
        except TimeoutError:
            # The cancellation came from `abort_with_error`, not from the caller.
            error = None
        finally:
            for task in self._pending_tasks:
                task.cancel()
            await asyncio.gather(*self._pending_tasks, return_exceptions=True)
            await self._listeners.aclose()
        if self._error and not isinstance(error, asyncio.CancelledError):
            raise self._error

    async def listen_on_loopback(self) -> ToolServerAddress:
        """Listen on a free port of 127.0.0.1.

        Returns:
            The URL, and the token that every request must send.

        Raises:
            InfraError: The socket cannot be bound.
        """
        token = secrets.token_urlsafe(_TOKEN_BYTES)
        listener = await self._start_listener(token)
        return ToolServerAddress(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}", token)

    async def listen_on_unix_socket(self) -> Path:
        """Listen on a unix socket that only the current user can access. No token is required.

        Returns:
            The socket's path, for `SandboxSpec.ports`.

        Raises:
            InfraError: The socket cannot be bound.
        """
        # The trial's scratch directory is not used, because its path may exceed the length limit for sockets.
        directory = self._listeners.enter_context(tempfile.TemporaryDirectory(prefix="thrice-"))
        socket_path = Path(directory, "tools")
        await self._start_listener(None, socket_path)
        return socket_path

    async def call_tool(self, tool_name: str, arguments: Json | str | bytes, transport: Transport) -> Called:
        """Execute a tool call. It runs to completion even if the caller is cancelled.

        Args:
            tool_name: The tool to call. An unknown name produces an error result.
            arguments: A mapping, or JSON text. Invalid JSON produces an error result.
            transport: How the call arrived, which the trace records.

        Returns:
            The recorded event, with the call's result.
        """
        if isinstance(arguments, dict):
            parsed_arguments, parse_error = arguments, None
        else:
            parsed_arguments, parse_error = _parse_arguments(arguments)
        call_id = f"{transport}_{next(self._call_numbers)}"
        call = ToolCall(id=call_id, name=tool_name, arguments=parsed_arguments, problem=parse_error)
        self.called_tool_names.add(tool_name)
        return await self.run_operation(self._execute_call(call, transport))

    async def run_operation[T](self, operation: Coroutine[Any, Any, T]) -> T:
        """Run `operation` for the agent with the same guarantees as a tool call, and return its result.

        It is shielded from the caller's cancellation, and an exception from it aborts the `async with` block. If
        the server no longer accepts calls, `operation` is not run and this method waits until it is cancelled.
        """
        if not self._is_accepting_calls:
            operation.close()
            # The trial has ended. An exception would put an agent that retries into a busy loop.
            await asyncio.Future()
        task = asyncio.create_task(operation)
        self._pending_tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return await asyncio.shield(task)

    def stop_accepting_calls(self) -> None:
        """Execute no further call. Pending calls continue."""
        self._is_accepting_calls = False

    def abort_with_error(self, error: BaseException) -> None:
        """Cancel the body of the `async with`, and make the block raise `error`."""
        if self._is_accepting_calls:
            self._error = error
            self._is_accepting_calls = False
            self._cancel_scope.reschedule(0)

    async def _execute_call(self, call: ToolCall, transport: Transport) -> Called:
        if self._on_call:
            self._on_call(call.name)
        return await self._environment.call(call, transport)

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._pending_tasks.discard(task)
        if task.cancelled():
            return
        error = task.exception()
        if error:
            self.abort_with_error(error)

    async def _start_listener(self, token: str | None, socket_path: Path | None = None) -> asyncio.Server:
        from thrice.runtimes.tool_server._http import create_http_server

        loop = asyncio.get_running_loop()
        http_server = create_http_server(self, token)
        try:
            if socket_path:
                listener = await loop.create_unix_server(http_server, socket_path)
            else:
                listener = await loop.create_server(http_server, "127.0.0.1", 0)
        except OSError as error:
            raise InfraError(f"the tool server cannot listen for the agent's calls: {error}") from error

        async def close_listener() -> None:
            listener.close()
            http_server.pre_shutdown()
            await http_server.shutdown(timeout=_SHUTDOWN_TIMEOUT_SEC)

        self._listeners.push_async_callback(close_listener)
        logger.debug("tool server listening on %s", listener.sockets[0].getsockname())
        return listener


def _parse_arguments(text: str | bytes) -> tuple[Json, str | None]:
    """Return the arguments and None, or an empty mapping and an error message for the agent."""
    try:
        return msgspec.json.decode(text or "{}", type=Json), None
    except (ValueError, RecursionError) as error:
        return {}, f"the arguments must be a JSON object: {error}"

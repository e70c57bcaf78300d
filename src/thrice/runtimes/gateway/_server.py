"""The gateway's HTTP server. It imports aiohttp, so it is loaded on first use."""

import asyncio
import logging
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from aiohttp import web

from thrice.common import ThriceError
from thrice.core import Json, LimitKind, LimitReached, WireFormat
from thrice.models import MALFORMED_PAYLOAD_ERRORS, encode_json, estimate_tokens
from thrice.runtimes.gateway._exchange import AgentRequest, InvalidRequestError
from thrice.runtimes.gateway._keep_alive import KeepAlive
from thrice.runtimes.gateway._parsing import IncrementalJsonParser

logger = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 64 * 2**20
_LISTEN_BACKLOG = 1024
_SOCKET_PATH_LIMIT_BYTES = 100
"""Slightly below the size of `sun_path`, which is 107 bytes on Linux."""
_FORMATS_BY_ROUTE: dict[str, WireFormat] = {"completions": "chat", "responses": "responses", "messages": "anthropic"}

type ModelRequestHandler = Callable[[AgentRequest], Awaitable[bytes]]


@asynccontextmanager
async def serve_model_api(
    handler: ModelRequestHandler, model_name: str, token: str, socket_path: Path | None
) -> AsyncIterator[int]:
    """Serve on `socket_path` and yield 0, or, without one, serve on loopback and yield the port.

    On loopback, requests must send `token` as the API key. Exiting cancels the requests in flight.
    """
    request_tasks: set[asyncio.Task[object]] = set()
    parser = IncrementalJsonParser()

    async def handle_request(request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task is not None
        request_tasks.add(task)
        try:
            if socket_path is None and not _has_valid_token(request, token):
                return _build_error_response(401, "invalid_api_key", "the key is not this trial's token")
            return await _route_request(request, handler, model_name, parser)
        finally:
            request_tasks.discard(task)

    server = web.Server(handle_request, handler_cancellation=True, access_log=None, logger=logger)
    if socket_path:
        listener = await _bind_unix_socket(server, socket_path)
    else:
        listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", 0, backlog=_LISTEN_BACKLOG)
    try:
        yield 0 if socket_path else listener.sockets[0].getsockname()[1]
    finally:
        listener.close()
        for connection in server.connections:
            connection.force_close()
        for task in request_tasks:
            task.cancel()
        await asyncio.gather(*request_tasks, return_exceptions=True)
        if socket_path:
            socket_path.unlink(missing_ok=True)


async def _bind_unix_socket(server: web.Server, socket_path: Path) -> asyncio.Server:
    """Bind `socket_path`. A path that is too long is bound through its directory's descriptor in /proc."""
    socket_path.parent.mkdir(parents=True, exist_ok=True)
    directory_fd = os.open(socket_path.parent, os.O_RDONLY)
    try:
        bind_path = socket_path
        if len(bytes(socket_path)) >= _SOCKET_PATH_LIMIT_BYTES:
            bind_path = Path(f"/proc/self/fd/{directory_fd}", socket_path.name)
        return await asyncio.get_running_loop().create_unix_server(server, bind_path, backlog=_LISTEN_BACKLOG)
    finally:
        os.close(directory_fd)


def _has_valid_token(request: web.BaseRequest, token: str) -> bool:
    keys = (request.headers.get("x-api-key", ""), request.headers.get("Authorization", "").removeprefix("Bearer "))
    return any(key.isascii() and secrets.compare_digest(key, token) for key in keys)


async def _route_request(
    request: web.BaseRequest, handler: ModelRequestHandler, model_name: str, parser: IncrementalJsonParser
) -> web.StreamResponse:
    route = request.path.rstrip("/").rpartition("/")[2]
    if route == "models":
        model = {"id": model_name, "object": "model", "created": 0, "owned_by": "thrice"}
        return _build_json_response({"object": "list", "data": [model]})
    if request.method != "POST" or route not in (*_FORMATS_BY_ROUTE, "count_tokens"):
        message = "the gateway serves POST /v1/chat/completions, /v1/responses and /v1/messages"
        return _build_error_response(404, "not_found", message)
    raw_body = await _read_body(request)
    if raw_body is None:
        message = f"larger than the limit of {MAX_REQUEST_BYTES >> 20} MiB"
        return _build_error_response(413, "request_too_large", message)
    if route == "count_tokens":
        return _build_json_response({"input_tokens": estimate_tokens(raw_body)})
    agent_format = _FORMATS_BY_ROUTE[route]
    try:
        body = parser.parse_body(raw_body)
    except MALFORMED_PAYLOAD_ERRORS as error:
        return _build_error_response(400, *_describe_error(error, agent_format))
    beta_header = request.headers.get("anthropic-beta")
    if beta_header and agent_format == "anthropic":
        body["anthropic_beta"] = [beta.strip() for beta in beta_header.split(",")]
    return await _respond_with_keep_alive(request, AgentRequest(agent_format, body), handler)


async def _respond_with_keep_alive(
    request: web.BaseRequest, agent_request: AgentRequest, handler: ModelRequestHandler
) -> web.StreamResponse:
    is_stream = bool(agent_request.body.get("stream"))
    content_type = "text/event-stream" if is_stream else "application/json"
    keep_alive = KeepAlive(request, agent_request, content_type)
    try:
        try:
            content = await handler(agent_request)
        finally:
            open_response = await keep_alive.stop()
    except (*MALFORMED_PAYLOAD_ERRORS, InvalidRequestError, ThriceError, OSError) as error:
        code, message = _describe_error(error, agent_request.format)
        if open_response is None:
            return _build_error_response(400, code, message)
        if not is_stream:
            # With status 200, a client would parse the error as a response. After a disconnect it retries.
            if request.transport:
                request.transport.abort()
            return open_response
        content = _encode_error_event(agent_request.format, code, message)
    if open_response is None:
        return web.Response(body=content, content_type=content_type)
    with suppress(ConnectionError):
        await open_response.write_eof(content)
    return open_response


def _describe_error(error: Exception, agent_format: WireFormat) -> tuple[str, str]:
    """Return the error code and the message that the agent gets for `error`."""
    if isinstance(error, InvalidRequestError):
        return "invalid_request", str(error)
    if isinstance(error, MALFORMED_PAYLOAD_ERRORS):
        logger.debug("rejected an invalid %s request: %s", agent_format, type(error).__name__)
        return "invalid_request", f"not a request in the format {agent_format}: {error!r}"
    if isinstance(error, LimitReached) and error.limit is LimitKind.CONTEXT:
        # Agents match on OpenAI's or Anthropic's wording to start compaction, so the message contains both.
        message = f"prompt is too long: it exceeds the context window (maximum context length). {error.detail}"
        return "context_length_exceeded", message
    # The cause is omitted, because agents retry when the message mentions a rate limit or an outage.
    return "trial_ended", "the trial has ended"


def _encode_error_event(agent_format: WireFormat, code: str, message: str) -> bytes:
    """Return the event that reports an error in a stream whose status has been sent."""
    # The SDKs raise for an event with an `error` field (openai 3.79, _streaming.py) or with the name `error`
    # (anthropic 2.25, _streaming.py).
    event = _build_error_body(code, message)
    if agent_format == "responses":
        # openai 3.79, types/responses/response_failed_event.py
        event |= {"type": "response.failed", "response": {"status": "failed", "output": [], "error": event["error"]}}
    return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), encode_json(event))


async def _read_body(request: web.BaseRequest) -> bytes | None:
    """Return the body of `request`, or None if it exceeds `MAX_REQUEST_BYTES`."""
    chunks = []
    size_bytes = 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        size_bytes += len(chunk)
        if size_bytes > MAX_REQUEST_BYTES:
            return None
    return b"".join(chunks)


def _build_json_response(body: Json, status: int = 200) -> web.Response:
    return web.Response(
        body=encode_json(body), status=status, content_type="application/json", headers={"x-should-retry": "false"}
    )


def _build_error_response(status: int, code: str, message: str) -> web.Response:
    return _build_json_response(_build_error_body(code, message), status)


def _build_error_body(code: str, message: str) -> Json:
    """Return an error that is valid in all three wire formats."""
    return {"type": "error", "error": {"type": "invalid_request_error", "code": code, "message": message}}

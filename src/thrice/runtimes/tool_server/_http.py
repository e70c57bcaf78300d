"""Authentication and routing for the tool server, and the handlers of the plain HTTP transport."""

import asyncio
import importlib
import secrets
from types import ModuleType
from typing import Any

import msgspec
from aiohttp import web

from thrice.common import get_install_command
from thrice.core import InfraError
from thrice.runtimes.tool_server._dispatcher import MAX_REQUEST_BYTES, ToolDispatcher

_UNKNOWN_ROUTE_MESSAGE = "the routes are GET /tools, POST /tools/NAME and POST /mcp"


def create_http_server(dispatcher: ToolDispatcher, token: str | None) -> web.Server:
    """Return a server for `dispatcher`. If `token` is set, every request must send it as a bearer token."""

    async def handle_request(request: web.BaseRequest) -> web.Response:
        authorization = request.headers.get("Authorization", "").encode(errors="replace")
        if token and not secrets.compare_digest(authorization, f"Bearer {token}".encode()):
            return _build_json_response({"error": "send the trial's token as `Authorization: Bearer TOKEN`"}, 401)
        return await _route_request(dispatcher, request.clone(client_max_size=MAX_REQUEST_BYTES))

    return web.Server(handle_request, access_log=None)


async def _route_request(dispatcher: ToolDispatcher, request: web.BaseRequest) -> web.Response:
    match request.method, request.path.strip("/").split("/"):
        case _, ["mcp"]:
            mcp_module = await dispatcher.run_operation(_import_mcp_module())
            response: web.Response = await mcp_module.handle_mcp_request(dispatcher, request)
            return response
        case "GET", ["tools"]:
            return _build_json_response({"tools": list(dispatcher.tools)})
        case "POST", ["tools", tool_name]:
            return await _handle_tool_call(dispatcher, tool_name, await request.read())
    return _build_json_response({"error": _UNKNOWN_ROUTE_MESSAGE}, 404)


async def _import_mcp_module() -> ModuleType:
    try:
        # The SDK takes about a second to import, which must not block the worker's other trials.
        return await asyncio.to_thread(importlib.import_module, "thrice.runtimes.tool_server._mcp")
    except ImportError as error:
        raise InfraError(
            f"the tool server needs the `agents` extra for MCP ({error}); run: {get_install_command('agents')}"
        ) from error


async def _handle_tool_call(dispatcher: ToolDispatcher, tool_name: str, body: bytes) -> web.Response:
    call_event = await dispatcher.call_tool(tool_name, body, "http")
    media = [{"mime": block.mime, "data": dispatcher.blobs.get(block.blob)} for block in call_event.media]
    result = {"status": call_event.status, "output": call_event.output, "media": media}
    return _build_json_response(result, 200 if call_event.ok else call_event.status)


def _build_json_response(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")

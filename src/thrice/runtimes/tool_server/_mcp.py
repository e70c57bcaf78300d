"""The MCP transport: adapts aiohttp requests to the ASGI interface of the SDK's stateless streamable HTTP server."""

import asyncio
from base64 import b64encode
from collections.abc import MutableMapping
from typing import Any

from aiohttp import web
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from thrice._version import __version__
from thrice.core import Blobs, Json, Media
from thrice.runtimes.tool_server._dispatcher import MAX_REQUEST_BYTES, ToolDispatcher


async def handle_mcp_request(dispatcher: ToolDispatcher, request: web.BaseRequest) -> web.Response:
    receive_queue: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    receive_queue.put_nowait({"type": "http.request", "body": await request.read()})
    response = web.Response()
    response_body = bytearray()

    async def send_message(message: MutableMapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            response.set_status(message["status"])
            response.headers.extend([(name.decode(), value.decode()) for name, value in message["headers"]])
        response_body.extend(message.get("body", b""))

    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": request.method, "path": request.path, "query_string": b"", "headers": headers}
    manager = StreamableHTTPSessionManager(
        _create_mcp_server(dispatcher), stateless=True, json_response=True, max_request_body_size=MAX_REQUEST_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, receive_queue.get, send_message)
    response.body = bytes(response_body)
    return response


def _create_mcp_server(dispatcher: ToolDispatcher) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
            for tool in dispatcher.tools
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        call_event = await dispatcher.call_tool(call.name, call.arguments or {}, "mcp")
        media = [_convert_media(block, dispatcher.blobs) for block in call_event.media]
        content = [types.TextContent(text=call_event.text), *media]
        return types.CallToolResult(content=content, is_error=not call_event.ok)

    def get_input_schema(tool_name: str) -> Json | None:
        for tool in dispatcher.tools:
            if tool.name == tool_name:
                return tool.parameters
        return None

    return Server(
        "thrice",
        version=__version__,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=get_input_schema,
    )


def _convert_media(media: Media, blobs: Blobs) -> types.ContentBlock:
    data = b64encode(blobs.get(media.blob)).decode()
    if media.kind == "image":
        return types.ImageContent(data=data, mime_type=media.mime)
    if media.kind == "audio":
        return types.AudioContent(data=data, mime_type=media.mime)
    resource = types.BlobResourceContents(uri=f"blob:{media.blob}", blob=data, mime_type=media.mime)
    return types.EmbeddedResource(resource=resource)

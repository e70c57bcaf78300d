import asyncio
import base64
import sys
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import aiohttp
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from thrice.core import Called, InfraError, Media, ToolCall, ToolSpec
from thrice.runtimes.tool_server import Doors
from thrice.world import ToolOutput, Toolset, TrialEnvironment
from thrice.world.kit import ServiceFactory, ServiceSettings

pytestmark = pytest.mark.anyio
NOW = datetime(2026, 3, 2, tzinfo=UTC)


class FakeToolset(Toolset):
    name = "fake"
    tools = [ToolSpec(name, "", {"type": "object"}) for name in ("film", "break", "wait")]

    def __init__(self, blobs):
        self.blob = blobs.put(b"\x00frames")
        self.entered, self.release = asyncio.Event(), asyncio.Event()

    async def call(self, tool, arguments):
        if tool == "break":
            raise InfraError("the disk is gone")
        if tool == "wait":
            self.entered.set()
            await self.release.wait()
        return ToolOutput("done", media=[Media(kind, f"{kind}/x", self.blob) for kind in ("image", "audio", "video")])


def create_environment(attempt_context):
    environment = TrialEnvironment(attempt_context, [], now=NOW)
    environment.toolsets += [
        ServiceFactory("todo", ServiceSettings(), NOW).create_toolset(environment.clock),
        FakeToolset(attempt_context.trace.blobs),
    ]
    return environment


@pytest.fixture
def environment(attempt_context):
    return create_environment(attempt_context)


def get_call_events(environment):
    return [event for event in environment.context.trace.events if isinstance(event, Called)]


@asynccontextmanager
async def open_mcp_client(url, mode="auto", **options):
    http_client = httpx2.AsyncClient(**options)
    async with http_client, Client(streamable_http_client(url, http_client=http_client), mode=mode) as client:
        yield client


async def send_request(address, path, method="POST", **options):
    async with aiohttp.request(method, address.url + path, **{"headers": address.headers} | options) as response:
        return response.status, await response.json()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_function_http_and_mcp_calls_share_one_environment(environment, mode):
    async with Doors(environment) as tool_server:
        address = await tool_server.listen_on_loopback()
        await environment.call(ToolCall(id="1", name="todo_create", arguments={"title": "甲"}))
        await send_request(address, "/tools/todo_create", json={"title": "乙"})
        _, tool_list = await send_request(address, "/tools", "GET")
        async with open_mcp_client(address.mcp_url, mode, headers=address.headers) as client:
            mcp_tools = (await client.list_tools()).tools
            created_result = await client.call_tool("todo_create", {"title": "丙"})
            invalid_result = await client.call_tool("todo_create", {"name": "x"})
            unknown_tool_result = await client.call_tool("todo_make", {})
    assert [ToolSpec(tool.name, tool.description, tool.input_schema) for tool in mcp_tools] == environment.tools
    assert [ToolSpec(**tool) for tool in tool_list["tools"]] == environment.tools
    recorded_calls = [
        (call.door, call.status, [change.key for change in call.changes]) for call in get_call_events(environment)
    ]
    successful_calls = [("function", 200, ["task-1"]), ("http", 200, ["task-2"]), ("mcp", 200, ["task-3"])]
    assert recorded_calls == [*successful_calls, ("mcp", 422, []), ("mcp", 404, [])]
    assert created_result.content[0].text == get_call_events(environment)[2].text
    assert [result.is_error for result in (created_result, invalid_result, unknown_tool_result)] == [False, True, True]


async def test_media_is_returned_over_a_unix_socket(environment):
    async with Doors(environment) as tool_server:
        path = await tool_server.listen_on_unix_socket()
        transport = httpx2.AsyncHTTPTransport(uds=str(path))
        async with open_mcp_client("http://127.0.0.1/mcp", transport=transport) as client:
            _, image, audio, video = (await client.call_tool("film", {})).content
        _, http_result = await send_request(await tool_server.listen_on_loopback(), "/tools/film")
    assert (image.type, audio.type, video.resource.mime_type) == ("image", "audio", "video/x")
    encoded = [image.data, audio.data, video.resource.blob, http_result["media"][0]["data"]]
    assert {base64.b64decode(data) for data in encoded} == {b"\x00frames"}
    assert not path.parent.exists()


async def test_token_is_valid_only_for_its_own_server(environment):
    async with Doors(environment) as first_server, Doors(environment) as second_server:
        address, other_address = await first_server.listen_on_loopback(), await second_server.listen_on_loopback()
        for path in ("/mcp", "/tools/todo_search"):
            for headers in ({}, other_address.headers, {"Authorization": "Bearer é"}):
                assert (await send_request(address, path, headers=headers))[0] == 401
    assert get_call_events(environment) == []


async def test_invalid_json_body_is_recorded_with_status_400(environment):
    async with Doors(environment) as tool_server:
        address = await tool_server.listen_on_loopback()
        for body in (b'{"title": "a', b"[]", b'{"title": "\xff"}', b'{"a":' + b"[" * 100_000):
            assert (await send_request(address, "/tools/todo_create", data=body))[0] == 400
        assert (await send_request(address, "/nowhere"))[0] == 404
    assert [call.status for call in get_call_events(environment)] == [400] * 4


@pytest.mark.parametrize(("path", "message"), [("/tools/break", "the disk is gone"), ("/mcp", "`agents` extra")])
async def test_environment_error_or_missing_sdk_aborts_the_block(environment, monkeypatch, path, message):
    monkeypatch.setitem(sys.modules, "thrice.runtimes.tool_server._mcp", None)

    async def run_agent():
        async with Doors(environment) as tool_server:
            request = asyncio.create_task(send_request(await tool_server.listen_on_loopback(), path))
            await asyncio.gather(request, asyncio.sleep(60), return_exceptions=True)

    with pytest.raises(InfraError, match=message):
        await asyncio.wait_for(run_agent(), 20)


async def test_call_survives_client_disconnect_but_not_server_exit(environment):
    toolset = environment.toolsets[1]
    async with Doors(environment) as tool_server:
        address = await tool_server.listen_on_loopback()
        request = asyncio.create_task(send_request(address, "/tools/wait"))
        await toolset.entered.wait()
        request.cancel()
        toolset.release.set()
        await send_request(address, "/tools", "GET")
        assert len(get_call_events(environment)) == 1
        toolset.entered.clear()
        toolset.release.clear()
        request = asyncio.create_task(send_request(address, "/tools/wait"))
        await toolset.entered.wait()
    toolset.release.set()
    with pytest.raises(aiohttp.ClientError):
        await request
    assert [call.status for call in get_call_events(environment)] == [200, 499]


async def test_concurrent_servers_are_isolated(attempt_context):
    barrier = asyncio.Barrier(200)

    async def run_trial(number):
        async with Doors(create_environment(attempt_context)) as tool_server:
            address = await tool_server.listen_on_loopback()
            await barrier.wait()
            await send_request(address, "/tools/todo_create", json={"title": str(number)})
            return [item["title"] for item in (await send_request(address, "/tools/todo_search"))[1]["output"]["items"]]

    assert await asyncio.gather(*map(run_trial, range(200))) == [[str(number)] for number in range(200)]

import asyncio
import operator
import socket

import pytest

from thrice.common import InputError
from thrice.execution._rpc import ProcessLostError, RpcConnection

pytestmark = pytest.mark.anyio


@pytest.fixture
async def connections():
    """A client, and a server whose target is a queue."""
    client_socket, server_socket = socket.socketpair()
    client = await RpcConnection().connect(client_socket)
    server = await RpcConnection(asyncio.Queue()).connect(server_socket)
    yield client, server
    client.close()
    await server.wait_closed()


async def test_large_values_are_transferred_in_order(connections):
    client, _ = connections
    values = [bytes([index]) * 10**index for index in range(8)]
    await asyncio.gather(*(client.call_async(asyncio.Queue.put, value) for value in values))
    assert [await client.call_async(asyncio.Queue.get) for _ in values] == values


async def test_cancelling_a_call_cancels_the_remote_coroutine(connections):
    client, _ = connections
    cancelled_call = client.call_async(asyncio.Queue.get)
    cancelled_call.cancel()
    await client.call_async(asyncio.Queue.join)
    await client.call_async(asyncio.Queue.put, "item")
    assert await asyncio.wait_for(client.call_async(asyncio.Queue.get), 10) == "item"


async def test_closing_the_connection_fails_pending_and_later_calls(connections):
    client, server = connections
    pending_call = client.call_async(asyncio.Queue.get)
    server.close()
    with pytest.raises(ProcessLostError):
        await pending_call
    with pytest.raises(ProcessLostError):
        await client.call_async(asyncio.Queue.get)


async def test_remote_error_keeps_its_type_and_traceback_but_not_its_causes(connections):
    async def raise_error():
        raise InputError("invalid") from ValueError("sk-" + "secret")

    client, server = connections
    server.target = raise_error
    with pytest.raises(InputError) as error_info:
        await client.call_async(operator.call)
    assert "in raise_error" in str(error_info.value.__cause__)
    assert "sk-secret" not in str(error_info.value.__cause__)

"""Outages, the probe, and errors that report the model's own output."""

import asyncio

import pytest

from support.endpoint import build_error_response, build_text_message
from support.models import build_sequence_handler, build_sse_response
from thrice.core import Message, Misconfigured, OutageError, ProviderError, Text, ToolSpec
from thrice.models import PROBE_PROMPT, RequestRejectedError, _outages

pytestmark = pytest.mark.anyio
PROMPT = [Message.of("user", "hi")]
TOOLS = [ToolSpec("search", "Search.", {"type": "object"})]


@pytest.fixture(autouse=True)
def notices(endpoint, endpoints, monkeypatch):
    """The notices so far. The endpoint's handler receives the probes, and recovery checks are frequent."""
    monkeypatch.setattr(_outages, "_MIN_CHECK_INTERVAL_SEC", 0.02)
    endpoint.answers_probes = False
    messages = []
    endpoints.on_notice = messages.append
    return messages


def is_probe(request):
    return request["messages"][0]["content"] == PROBE_PROMPT


def reset_connection(http_request):
    http_request.transport.abort()
    return build_error_response(500)


@pytest.mark.parametrize(
    "build_failure",
    [
        lambda _: build_error_response(502),
        lambda _: build_error_response(429),
        lambda _: build_sse_response({"choices": [{"delta": {"content": "half"}}]}),
        reset_connection,
    ],
    ids=["502", "429", "truncated", "reset"],
)
async def test_outage_pauses_all_requests_and_continues_them(endpoint, client_factory, notices, build_failure):
    request_count, failed_probe_count = 30, 4
    answered_requests = []

    def handle_request(request, http_request):
        if sum(map(is_probe, endpoint.requests)) <= failed_probe_count:
            return build_failure(http_request)
        answered_requests.append(request)
        return build_text_message("ok")

    endpoint.set_handler("agent", handle_request)
    client = client_factory(retries=0)
    responses = await asyncio.gather(*(client.complete(PROMPT) for _ in range(request_count)), return_exceptions=True)
    assert [response.message.text for response in responses] == ["ok"] * request_count
    assert sum(not is_probe(request) for request in answered_requests) == request_count
    assert len(endpoint.requests) < 3 * request_count
    assert ["paused" in notices[0], "available again" in notices[-1], len(notices)] == [True, True, 2]


async def test_outage_timeout_raises_for_every_request_until_the_endpoint_recovers(endpoint, client_factory):
    endpoint.set_handler("agent", lambda _: build_error_response(502))
    client = client_factory(retries=0, outage_timeout_sec=0.1)
    outcomes = await asyncio.gather(*(client.complete(PROMPT) for _ in range(5)), return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {OutageError}
    endpoint.set_script(build_text_message("ok"))
    async with asyncio.timeout(30):
        while isinstance((await asyncio.gather(client.complete(PROMPT), return_exceptions=True))[0], OutageError):
            await asyncio.sleep(0.02)
    assert (await client.complete(PROMPT)).message.text == "ok"


@pytest.mark.parametrize(
    ("status", "expected_error"), [(500, ProviderError), (403, ProviderError), (400, RequestRejectedError)]
)
async def test_failure_concerns_one_request_if_the_probe_succeeds(
    endpoint, endpoints, client_factory, notices, status, expected_error
):
    endpoint.set_handler(
        "agent", lambda request: build_text_message("ok") if is_probe(request) else build_error_response(status)
    )
    with pytest.raises(ProviderError) as exception_info:
        await client_factory(retries=0, temperature=0.3).complete(PROMPT, TOOLS)
    _, probe = endpoint.requests
    assert (type(exception_info.value), notices) == (expected_error, [])
    assert (probe["temperature"], len(probe["tools"]), endpoints.spent.input) == (0.3, 1, 100)


async def test_request_that_crashes_the_server_is_not_sent_forever(endpoint, client_factory):
    def handle_request(request):
        has_restarted = is_probe(request) and is_probe(endpoint.requests[-2])
        return build_text_message("ok") if has_restarted else build_error_response(502)

    endpoint.set_handler("agent", handle_request)
    with pytest.raises(ProviderError, match="went down 9 times"):
        await client_factory(retries=0).complete(PROMPT)


async def test_unknown_error_that_the_probe_meets_too_stops_the_run(endpoint, client_factory):
    def reject_request():
        return build_error_response(400, f"The account is frozen (request {len(endpoint.requests)})")

    endpoint.set_handler("agent", build_sequence_handler(build_text_message("ok"), reject_request))
    client = client_factory()
    await client.complete(PROMPT)
    with pytest.raises(Misconfigured, match=r"frozen.*minimal request too"):
        await client.complete(PROMPT)


async def test_malformed_call_is_a_charged_turn_every_time(endpoint, client_factory):
    message = "error parsing tool call: raw='{\"query\": rent}', err=invalid character 'r'"
    endpoint.set_handler("agent", lambda _: build_error_response(500, message))
    client, history = client_factory(), list(PROMPT)
    for _ in range(2):
        response = await client.complete(history, TOOLS)
        (call,) = response.message.calls
        history += [response.message, Message(role="tool", call_id=call.id, content=[Text(call.problem)])]
    assert (call.raw, len(endpoint.requests)) == ('{"query": rent}', 2)
    assert response.usage.estimated
    assert response.usage.input > 0

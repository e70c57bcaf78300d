"""Failure classification, retries, API key redaction, logging and costs."""

import asyncio
import logging
import pickle
import socket
import time
import traceback
import tracemalloc
from email.utils import formatdate

import pytest
from aiohttp import web

from support.endpoint import ScriptedEndpoint, build_error_response, build_text_message
from support.models import build_sequence_handler, build_sse_response, create_client
from thrice.core import EndpointUnreachableError, LimitReached, Message, Misconfigured, OutageError, ProviderError
from thrice.models import MAX_RESPONSE_BYTES, RequestRejectedError
from thrice.models._failures import classify_error_response

pytestmark = pytest.mark.anyio
PROMPT = [Message.of("user", "hi")]
API_KEY = "sk-test/0123456789abcdef"


async def test_retry_after_is_honoured_and_excluded_from_latency(endpoint, client_factory):
    endpoint.set_handler(
        "agent",
        build_sequence_handler(build_error_response(429, headers={"Retry-After": "1"}), build_text_message("ok")),
    )
    start_time = time.monotonic()
    response = await client_factory().complete(PROMPT)
    assert time.monotonic() - start_time - response.seconds >= 1
    assert response.retried == ["HTTP 429: scripted error"]


@pytest.mark.parametrize(
    ("headers", "expected_sec"),
    [
        ({"retry-after": "3"}, 3),
        ({"retry-after": "3", "retry-after-ms": "2500"}, 2.5),
        ({"retry-after": formatdate(1003, usegmt=True), "date": formatdate(1000, usegmt=True)}, 3),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_retry_after_is_parsed_from_seconds_milliseconds_or_date(headers, expected_sec):
    assert classify_error_response(429, "", headers).retry_after_sec == expected_sec


async def test_retry_after_above_the_limit_raises_outage_error(endpoint, client_factory):
    endpoint.set_handler("agent", lambda _: build_error_response(429, headers={"Retry-After": "7200"}))
    with pytest.raises(OutageError, match="Retry-After is 7200 s"):
        await client_factory().complete(PROMPT)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, {"error": {"message": "Too much.", "code": "context_length_exceeded"}}),
        (400, {"object": "error", "message": "This model's maximum context length is 4096 tokens. However, ..."}),
        (400, {"error": {"message": "The decoder prompt (length 9000) is longer than the maximum model length of 8"}}),
        (400, {"message": "max_tokens must be at least 1, got -186."}),
        (400, {"message": "Input prompt (2664 tokens) is too long and exceeds limit of 2048"}),
        (400, {"error": {"message": "request (5000 tokens) exceeds the available context size (4096 tokens)"}}),
        (500, {"error": {"message": "no", "type": "exceed_context_size_error"}}),
        (400, {"type": "error", "error": {"message": "prompt is too long: 210000 tokens > 200000 maximum"}}),
        (400, [{"error": {"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]),
        (400, {"error": {"message": "Provider returned error", "metadata": {"raw": "Input is too long for model."}}}),
        (200, {"error": {"message": "Your input exceeds the context window of this model.", "code": 400}}),
    ],
    ids=range(11),
)
async def test_context_overflow_raises_limit_error_without_retry(endpoint, client_factory, status, body):
    endpoint.set_handler("agent", lambda _: web.json_response(body, status=status))
    with pytest.raises(LimitReached) as exception_info:
        await client_factory(context_window=8).complete(PROMPT)
    assert (pickle.loads(pickle.dumps(exception_info.value)).limit, len(endpoint.requests)) == ("context", 1)


@pytest.mark.parametrize(
    ("make_response", "hint"),
    [
        (lambda: build_error_response(401, "Unauthorized"), "Check the key in MY_KEY"),
        (lambda: build_error_response(400, "API key not valid."), "Check the key in MY_KEY"),
        (lambda: build_error_response(404, "The model `m` does not exist."), "model's name"),
        (lambda: build_error_response(400, "m is not a valid model ID"), "model's name"),
        (lambda: build_error_response(402, "Payment required"), "Add credit"),
        (lambda: web.json_response({"error": {"code": "insufficient_quota"}}, status=429), "Add credit"),
        (lambda: build_error_response(500, "tools param requires --jinja flag"), "tool calling"),
        (lambda: web.Response(text="<!doctype html><title>Home</title>"), "base URL"),
    ],
)
async def test_configuration_error_raises_with_a_hint_and_without_retry(endpoint, client_factory, make_response, hint):
    endpoint.set_handler("agent", build_sequence_handler(make_response))
    endpoint.answers_probes = False
    with pytest.raises(Misconfigured, match=hint):
        await client_factory(key=API_KEY, api_key_env="MY_KEY").complete(PROMPT)
    assert [request["messages"][0]["content"] for request in endpoint.requests].count("hi") == 1


async def test_closed_port_is_unreachable(endpoints, blobs):
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        client = create_client(endpoints, f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}/v1", blobs)
        for _ in range(2):
            with pytest.raises(EndpointUnreachableError, match=r"connection refused.*base URL"):
                await client.complete(PROMPT)


async def test_failure_after_a_success_is_retried_as_an_outage(endpoints, blobs):
    server = ScriptedEndpoint()
    server.set_handler(
        "agent", build_sequence_handler(build_text_message("ok"), build_error_response(404), build_text_message("back"))
    )
    client = create_client(endpoints, server.url, blobs, retries=1, outage_timeout_sec=0)
    assert [(await client.complete(PROMPT)).message.text for _ in range(2)] == ["ok", "back"]
    server.close()
    with pytest.raises(OutageError, match="connection refused"):
        await client.complete(PROMPT)


async def test_connection_reset_is_retried(endpoint, client_factory):
    def reset_first_connection(_, http_request):
        if len(endpoint.requests) > 1:
            return build_text_message("ok")
        http_request.transport.abort()
        return build_error_response(500)

    endpoint.set_handler("agent", reset_first_connection)
    assert len((await client_factory().complete(PROMPT)).retried) == 1


async def test_unresponsive_server_times_out(endpoint, client_factory):
    endpoint.set_handler("agent", lambda _: asyncio.sleep(5))
    with pytest.raises(ProviderError, match=r"no response within 0\.1 s"):
        await client_factory(timeout_sec=0.1, retries=0).complete(PROMPT)


@pytest.mark.parametrize(
    "phrase", ["Insufficient funds", "invalid API key", "the prompt is too long", "content policy"]
)
async def test_phrases_echoed_from_the_request_do_not_affect_classification(endpoint, client_factory, phrase):
    endpoint.set_handler("agent", lambda request: build_error_response(400, f"bad input: {request['messages']}"))
    with pytest.raises(RequestRejectedError):
        await client_factory().complete([Message.of("user", phrase)])


async def test_infinite_response_is_not_buffered_in_memory(endpoint, client_factory):
    async def stream_forever(_, request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b" " * 2**16)

    endpoint.set_handler("agent", stream_forever)
    client = client_factory()
    tracemalloc.start()
    try:
        with pytest.raises(ProviderError, match="limit of 64 MiB"):
            await client.complete(PROMPT)
        assert tracemalloc.get_traced_memory()[1] < MAX_RESPONSE_BYTES / 4
    finally:
        tracemalloc.stop()


async def test_response_above_the_size_limit_is_rejected(endpoint, client_factory):
    endpoint.set_handler("agent", lambda _: web.Response(body=b" " * (MAX_RESPONSE_BYTES + 1)))
    with pytest.raises(ProviderError, match="limit of 64 MiB"):
        await client_factory().complete(PROMPT)


@pytest.mark.parametrize(
    "make_response",
    [
        lambda: build_text_message(f"Your key is {API_KEY}"),
        lambda: build_error_response(401, f"Incorrect key {API_KEY}"),
        lambda: web.Response(status=502, text="x" * 385 + API_KEY),
        lambda: web.Response(status=400, text='{"error": "' + API_KEY.replace("/", "\\/") + '"}'),
        lambda: build_sse_response(
            *({"choices": [{"delta": {"content": part}}]} for part in (API_KEY[:9], API_KEY[9:])),
            {"choices": [{"delta": {}, "finish_reason": "stop"}]},
            "[DONE]",
        ),
        lambda: web.Response(status=307, headers={"Location": f"/{'x' * 384}?key={API_KEY}"}),
    ],
    ids=range(6),
)
async def test_echoed_api_key_is_redacted(endpoint, client_factory, make_response):
    endpoint.set_handler("agent", build_sequence_handler(make_response))
    try:
        outcome = await client_factory(key=f"{API_KEY}\n", retries=0).complete(PROMPT)
    except ProviderError as provider_error:
        outcome = provider_error
    assert [headers["Authorization"] for headers in endpoint.headers] == [f"Bearer {API_KEY}"]
    assert b"[key]" in pickle.dumps(outcome)
    assert b"sk-test" not in pickle.dumps(outcome)


async def test_placeholder_key_is_not_redacted_from_the_response(endpoint, client_factory):
    endpoint.set_script(build_text_message("The list is EMPTY"))
    assert (await client_factory(key="EMPTY").complete(PROMPT)).message.text == "The list is EMPTY"


async def test_proxy_is_used_except_for_loopback(endpoint, endpoints, blobs, client_factory, monkeypatch):
    endpoint.set_script(build_text_message("ok"))
    monkeypatch.setenv("http_proxy", endpoint.url.replace("//", "//user:pw@").removesuffix("/v1"))
    await create_client(endpoints, "http://model.invalid/v1", blobs).complete(PROMPT)
    await client_factory().complete(PROMPT)
    proxy_usage = [
        (headers["Host"].startswith("127."), "Proxy-Authorization" in headers) for headers in endpoint.headers
    ]
    assert proxy_usage == [(False, True), (True, False)]


def reject_optional_fields(request):
    if "max_tokens" in request:
        return build_error_response(
            400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        )
    if request.get("max_completion_tokens", 0) > 4096:
        return build_error_response(
            400, "max_tokens is too large: 8192. This model supports at most 4096 completion tokens."
        )
    if "temperature" in request:
        return build_error_response(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    if "response_format" in request:
        return build_error_response(400, "This response_format type is unavailable now")
    if any("reasoning" in message for message in request["messages"]):
        return build_error_response(400, "'messages.1' : property 'reasoning' is unsupported")
    return build_text_message("ok")


async def test_rejected_optional_fields_are_dropped_from_that_request_only(endpoint, endpoints, client_factory):
    notices = []
    endpoints.on_notice = notices.append
    endpoint.set_handler("agent", reject_optional_fields)
    client, history = (
        client_factory(retries=0),
        [*PROMPT, Message(role="assistant", extra={"reasoning": "hm"}), *PROMPT],
    )
    options = {"temperature": 0, "max_output_tokens": 8192, "schema": {"type": "object"}}
    responses = [await client.complete(history, **options) for _ in range(2)]
    assert [len(response.retried) for response in responses] == [5, 4]
    expected = {"max_completion_tokens": 4096, "temperature": None, "response_format": None, "messages.reasoning": None}
    assert [response.adjustments for response in responses] == [expected, expected]
    first_body_of_second_request = endpoint.requests[6]
    assert first_body_of_second_request["max_completion_tokens"] == 8192
    assert first_body_of_second_request["temperature"] == 0
    assert len(notices) == len(expected)


@pytest.mark.parametrize(
    ("error", "is_dropped"),
    [
        ({"error": {"message": "No.", "param": "temperature", "code": "unsupported_value"}}, True),
        ({"detail": [{"type": "extra_forbidden", "loc": ["body", "temperature"]}]}, True),
        ({"error": {"message": "`temperature` is deprecated for this model."}}, True),
        ({"error": {"message": "Too high.", "param": "temperature", "code": "decimal_above_max_value"}}, False),
        ({"detail": [{"msg": "unsupported content", "input": "The temperature is unsupported"}]}, False),
    ],
)
async def test_field_is_dropped_only_after_an_explicit_rejection(endpoint, client_factory, error, is_dropped):
    endpoint.set_handler(
        "agent", build_sequence_handler(web.json_response(error, status=400), build_text_message("ok"))
    )
    request = client_factory().complete([Message.of("user", "The temperature is unsupported")], temperature=0)
    if is_dropped:
        assert (await request).adjustments == {"temperature": None}
    else:
        with pytest.raises(RequestRejectedError):
            await request


@pytest.mark.parametrize("setting", [{"temperature": 0}, {"max_output_tokens": 8192}])
async def test_rejected_user_setting_raises_instead_of_being_dropped(endpoint, client_factory, setting):
    endpoint.set_handler("agent", reject_optional_fields)
    endpoint.answers_probes = False
    with pytest.raises(Misconfigured, match=f"remove `{next(iter(setting))}`"):
        await client_factory(**setting).complete(PROMPT)


@pytest.mark.parametrize(
    "make_response",
    [
        lambda: web.json_response({"error": {"code": "content_filter", "message": "Filtered."}}, status=400),
        lambda: build_error_response(403, "m requires moderation on OpenRouter. Your input was flagged for violence"),
        lambda: web.json_response({"choices": [{"finish_reason": "content_filter"}]}),
    ],
)
async def test_content_filter_returns_an_empty_filtered_response(endpoint, client_factory, make_response):
    endpoint.set_handler("agent", build_sequence_handler(make_response))
    filtered_response = await client_factory().complete(PROMPT)
    assert (filtered_response.finish, filtered_response.message.text, len(endpoint.requests)) == ("filtered", "", 1)


async def test_cost_is_computed_reported_or_estimated(endpoint, endpoints, client_factory):
    def build_response_with_usage(usage):
        return web.json_response({"choices": [{"message": build_text_message("x" * 400)}], "usage": usage})

    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 600}}
    endpoint.set_handler(
        "agent",
        build_sequence_handler(
            build_response_with_usage(usage),
            build_response_with_usage({**usage, "cost": 0.5}),
            build_response_with_usage(None),
            build_response_with_usage(usage),
        ),
    )
    priced_client = client_factory(price={"input": 10, "output": 30, "cache_read": 1})
    computed, reported, estimated = [(await priced_client.complete(PROMPT)).usage for _ in range(3)]
    assert (computed.cost, reported.cost) == (pytest.approx(0.0076), 0.5)
    assert (estimated.estimated, estimated.output) == (True, pytest.approx(100, abs=5))
    assert endpoints.spent == computed + reported + estimated
    assert (await client_factory().complete(PROMPT)).usage.cost is None


async def test_retries_throttles_and_dropped_fields_are_logged_without_keys_or_bodies(endpoint, client_factory, caplog):
    caplog.set_level(logging.DEBUG, logger="thrice.models")
    responses = [
        build_error_response(400, "temperature is unsupported"),
        build_error_response(429, f"private error for {API_KEY}"),
        build_text_message("private"),
    ]
    endpoint.set_handler("agent", build_sequence_handler(*responses))
    await client_factory(key=API_KEY).complete([Message.of("user", "private prompt")], temperature=0)
    assert "agent rejected the request field `temperature`" in caplog.text
    assert "request failed: kind=throttled status=429" in caplog.text
    assert "1 of 5 retries used" in caplog.text
    assert API_KEY not in caplog.text
    assert "private" not in caplog.text


async def test_invalid_http_response_raises_without_the_aiohttp_exception_that_holds_the_key(endpoint, client_factory):
    def write_invalid_http(_, http_request):
        http_request.transport.write(b"not HTTP\r\n\r\n")
        return build_error_response(500)

    endpoint.set_handler("agent", write_invalid_http)
    endpoint.answers_probes = False
    with pytest.raises(Misconfigured, match="no valid HTTP response") as exception_info:
        await client_factory(key=API_KEY).complete(PROMPT)
    assert exception_info.value.__cause__ is None
    assert exception_info.value.__context__ is None
    assert API_KEY not in "".join(traceback.format_exception(exception_info.value))

"""Finish reasons, and the attribution of truncated responses."""

import pytest
from aiohttp import web

from support.models import build_chat_response
from thrice.core import InfraError, LimitKind, LimitReached, Message, Misconfigured, ProviderError
from thrice.models import get_codec

pytestmark = pytest.mark.anyio
PROMPT = [Message.of("user", "hi")]
TOOL_USE = {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}}


def read_chat_choice(output_tokens=10, **choice):
    body = {"choices": [{"message": {"content": "Done."}, **choice}], "usage": {"completion_tokens": output_tokens}}
    return get_codec("chat").read_response(body)


def build_anthropic_body(stop_reason, *content, output_tokens=10):
    usage = {"input_tokens": 1000, "output_tokens": output_tokens}
    return {"content": list(content), "stop_reason": stop_reason, "usage": usage}


@pytest.mark.parametrize(
    ("wire_reason", "expected"),
    [
        ("STOP", "stop"),
        ("eos", "stop"),
        (None, "stop"),
        ("MAX_TOKENS", "length"),
        ("model_context_window_exceeded", "length"),
        ("sensitive", "filtered"),
        ("refusal", "filtered"),
        ("SAFETY", "filtered"),
        ("SPII", "filtered"),
        ("content_filter: OTHER", "filtered"),
    ],
)
def test_known_finish_reason_is_mapped(wire_reason, expected):
    assert read_chat_choice(finish_reason=wire_reason).finish == expected


@pytest.mark.parametrize(
    "wire_reason",
    ["error", "abort", "network_error", "insufficient_system_resource", "OTHER", "novel", "stop: novel", "tool_calls"],
)
def test_failure_or_unknown_finish_reason_is_not_an_answer(wire_reason):
    with pytest.raises(ValueError, match=wire_reason):
        read_chat_choice(finish_reason=wire_reason)


@pytest.mark.parametrize(
    ("wire_format", "body"),
    [
        ("chat", {"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}),
        ("anthropic", build_anthropic_body("end_turn", output_tokens=0)),
        ("anthropic", build_anthropic_body("server_timeout", {"type": "text", "text": "Half"})),
        ("anthropic", build_anthropic_body("schema_enforcement_failed", {"type": "text", "text": "{}"})),
        ("responses", {"status": "completed", "output": []}),
        ("responses", {"status": "incomplete", "output": [{"content": "Half"}]}),
        ("responses", {"status": "incomplete", "incomplete_details": {"reason": "steered"}, "output": []}),
    ],
)
def test_empty_or_interrupted_response_is_not_an_answer(wire_format, body):
    with pytest.raises(ValueError, match=r"the (response|finish reason)"):
        get_codec(wire_format).read_response(body)


def test_empty_response_with_output_tokens_is_an_answer():
    assert read_chat_choice(message={"content": ""}, finish_reason="stop", output_tokens=1).finish == "stop"


def test_stream_without_a_finish_reason_is_truncated():
    with pytest.raises(EOFError):
        get_codec("chat").accumulate_stream([{"choices": [{"delta": {"content": "Half"}}]}, None])


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "UNEXPECTED_TOOL_CALL"},
        {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"},
    ],
)
def test_malformed_function_call_is_a_turn_with_an_invalid_call(choice):
    response = read_chat_choice(message=None, output_tokens=0, **choice)
    (call,) = response.message.calls
    assert (response.finish, "malformed" in call.problem) == ("tool_calls", True)


def test_call_that_violates_its_schema_is_not_executed():
    response = get_codec("anthropic").read_response(build_anthropic_body("schema_enforcement_failed", TOOL_USE))
    assert response.message.calls[0].problem


async def test_paused_turn_is_returned_only_to_an_agent_that_builds_its_own_requests(endpoint, client_factory):
    body = build_anthropic_body("pause_turn", {"type": "text", "text": "Searching."})
    endpoint.set_handler("agent", lambda _: web.json_response(body))
    client = client_factory(format="anthropic")
    with pytest.raises(ProviderError, match="paused"):
        await client.complete(PROMPT)
    assert b"pause_turn" in (await client.send_body({"messages": []})).body


def truncate_responses(endpoint, output_tokens, finish_reason="length"):
    usage = {"prompt_tokens": 3000, "completion_tokens": output_tokens}
    endpoint.set_handler("agent", lambda _: build_chat_response(finish_reason, usage=usage))


@pytest.mark.parametrize("provider", [None, "llamacpp"])
@pytest.mark.parametrize(
    ("settings", "caller_limit"),
    [({"max_output_tokens": 1000}, None), ({"extra_body": {"max_completion_tokens": 1000}}, None), ({}, 1000)],
)
async def test_truncation_at_a_requested_limit_is_returned(endpoint, client_factory, provider, settings, caller_limit):
    truncate_responses(endpoint, 1000)
    response = await client_factory(provider=provider, **settings).complete(PROMPT, max_output_tokens=caller_limit)
    assert response.finish == "length"


@pytest.mark.parametrize("caller_limit", [None, 32_000])
@pytest.mark.parametrize(
    ("provider", "error_type"), [(None, InfraError), ("zhipu", InfraError), ("vllm", Misconfigured)]
)
async def test_truncation_at_a_server_limit_is_an_error(endpoint, client_factory, provider, error_type, caller_limit):
    truncate_responses(endpoint, 1096)
    with pytest.raises(error_type, match="larger context window"):
        await client_factory(provider=provider).complete(PROMPT, max_output_tokens=caller_limit)


async def test_very_long_response_of_a_local_server_does_not_stop_the_run(endpoint, client_factory):
    truncate_responses(endpoint, 100_000)
    with pytest.raises(InfraError):
        await client_factory(provider="vllm").complete(PROMPT)


@pytest.mark.parametrize(
    ("settings", "finish_reason"),
    [({"provider": "vllm", "context_window": 4096}, "length"), ({}, "model_context_window_exceeded")],
)
async def test_full_context_window_is_the_context_limit(endpoint, client_factory, settings, finish_reason):
    truncate_responses(endpoint, 1096, finish_reason)
    with pytest.raises(LimitReached) as exception_info:
        await client_factory(**settings).complete(PROMPT)
    assert exception_info.value.limit is LimitKind.CONTEXT


@pytest.mark.parametrize("provider", [None, "llamacpp"])
async def test_truncation_at_the_default_anthropic_limit_is_an_infra_error(endpoint, client_factory, provider):
    def handle_request(request):
        return web.json_response(build_anthropic_body("max_tokens", TOOL_USE, output_tokens=request["max_tokens"]))

    endpoint.set_handler("agent", handle_request)
    with pytest.raises(InfraError, match="max_output_tokens"):
        await client_factory(format="anthropic", provider=provider).complete(PROMPT)


@pytest.mark.anyio
async def test_empty_response_without_usage_is_neither_an_answer_nor_retried(endpoint, client_factory):
    choice = {"message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}
    endpoint.set_handler("agent", lambda request: web.json_response({"choices": [choice]}))
    with pytest.raises(ProviderError, match="has no usage"):
        await client_factory(retries=3).complete([Message.of("user", "hi")])
    assert len(endpoint.requests) == 1

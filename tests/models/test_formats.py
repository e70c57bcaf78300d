"""The Responses and Anthropic Messages codecs, and the round-trip property of all codecs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from support.models import build_anthropic_response, build_responses_api_response, build_sse_response
from thrice.core import (
    CompletionRequest,
    LimitReached,
    Media,
    Message,
    ModelResponse,
    ProviderError,
    Text,
    ToolCall,
    ToolSpec,
    Usage,
)
from thrice.models import decode_json, encode_json, get_codec
from thrice.models._formats import read_events

pytestmark = pytest.mark.anyio
INITIAL_MESSAGES = [Message.of("system", "Be good."), Message.of("user", "hi")]
TOOLS = [ToolSpec("f", "Does it.", {"type": "object", "properties": {}})]
PRICE = {"input": 10, "output": 30, "cache_read": 1, "cache_write": 20}


async def run_two_turns(client, blobs):
    response = await client.complete(INITIAL_MESSAGES, TOOLS)
    content = [Text("seen"), Media("image", "image/png", blobs.put(b"abc"))]
    await client.complete(
        [*INITIAL_MESSAGES, response.message, Message(role="tool", call_id="c1", content=content)], TOOLS
    )
    assert (response.message.text, response.message.reasoning, response.message.calls[0].arguments) == (
        "On it.",
        "hm",
        {"a": 1},
    )
    return response


@pytest.mark.parametrize("stream", [False, True])
async def test_responses_returns_reasoning_items_unchanged(endpoint, client_factory, blobs, stream):
    output = [
        {
            "type": "reasoning",
            "id": "rs_1",
            "summary": [{"type": "summary_text", "text": "hm"}],
            "encrypted_content": "e",
        },
        {"type": "message", "id": "m", "role": "assistant", "phase": "commentary", "content": [{"text": "On it."}]},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": '{"a":1}'},
    ]
    endpoint.set_handler("agent", lambda request: build_responses_api_response(request, *output))
    response = await run_two_turns(client_factory(format="responses", stream=stream, price=PRICE), blobs)
    request = endpoint.requests[1]
    assert (request["input"][2:5], request["store"]) == (output, False)
    assert request["input"][5]["output"][1]["image_url"] == "data:image/png;base64,YWJj"
    assert response.usage.cost == pytest.approx((400 + 60 + 300) / 1e6)


@pytest.mark.parametrize("stream", [False, True])
async def test_anthropic_returns_thinking_unchanged_and_uses_the_cache(endpoint, client_factory, blobs, stream):
    content = [
        {"type": "thinking", "thinking": "hm", "signature": "signed"},
        {"type": "redacted_thinking", "data": "x"},
        {"type": "text", "text": "On it."},
        {"type": "tool_use", "id": "c1", "name": "f", "input": {"a": 1}},
    ]
    endpoint.set_handler("agent", lambda request: build_anthropic_response(request, *content))
    response = await run_two_turns(client_factory(format="anthropic", stream=stream, price=PRICE, key="k"), blobs)
    request = endpoint.requests[1]
    user_message, assistant_message, result = request["messages"]
    assert assistant_message["content"] == content
    assert result["content"][0]["content"][1]["source"]["data"] == "YWJj"
    assert all(
        "cache_control" in blocks[-1] for blocks in (request["system"], user_message["content"], result["content"])
    )
    assert (response.usage.input, response.usage.cost) == (100, pytest.approx((100 + 60 + 600 + 300) / 1e6))
    assert endpoint.headers[0]["x-api-key"] == "k"


@pytest.mark.parametrize(
    ("wire_format", "event", "expected_error"),
    [
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, ProviderError),
        ("anthropic", {"type": "message_start", "message": {"content": []}}, ProviderError),
        ("responses", {"type": "response.created"}, ProviderError),
        ("responses", {"type": "response.failed", "response": {"error": {"code": "server_error"}}}, ProviderError),
        ("responses", {"type": "error", "code": "context_length_exceeded", "message": "No."}, LimitReached),
    ],
)
async def test_failed_or_truncated_stream_raises(endpoint, client_factory, wire_format, event, expected_error):
    endpoint.set_handler("agent", lambda _: build_sse_response(event))
    with pytest.raises(expected_error):
        await client_factory(format=wire_format, stream=True, retries=0).complete(INITIAL_MESSAGES)


NON_BLANK_TEXT = st.text(min_size=1).filter(str.strip)
TOOL_CALLS = st.lists(
    st.builds(
        ToolCall,
        id=NON_BLANK_TEXT,
        name=NON_BLANK_TEXT,
        arguments=st.dictionaries(st.text(), st.text() | st.integers()),
    ),
    min_size=1,
    max_size=3,
)


def get_comparable_fields(message):
    return message.role, message.text, message.call_id, [(call.id, call.name, call.arguments) for call in message.calls]


@pytest.mark.parametrize("wire_format", ["chat", "responses", "anthropic"])
@given(text=NON_BLANK_TEXT, calls=TOOL_CALLS)
def test_codec_round_trips_requests_and_responses(wire_format, text, calls):
    wire_codec, assistant_message = get_codec(wire_format), Message(role="assistant", content=[Text(text)], calls=calls)
    usage = Usage(input=9, output=2, cache_read=3, cost=None)
    body = wire_codec.write_response(ModelResponse(message=assistant_message, usage=usage, finish="tool_calls"), {})
    for response_body in (body, wire_codec.accumulate_stream(read_events(b"".join(wire_codec.encode_stream(body))))):
        response = wire_codec.read_response(response_body)
        assert (get_comparable_fields(response.message), response.usage, response.finish) == (
            get_comparable_fields(assistant_message),
            usage,
            "tool_calls",
        )

    messages = [
        *INITIAL_MESSAGES,
        assistant_message,
        *(Message(role="tool", call_id=call.id, content=[Text(text)]) for call in calls),
    ]
    request = CompletionRequest(
        messages=messages, tools=TOOLS, tool_choice="f", parallel_calls=False, schema={"type": "object"}
    )
    encoded = [[Raw(encode_json(part)) for part in wire_codec.write_message(message, None)] for message in messages]
    decoded_request = wire_codec.read_request(
        decode_json(encode_json(wire_codec.write_request(request, encoded))), None
    )
    assert list(map(get_comparable_fields, decoded_request.messages)) == list(map(get_comparable_fields, messages))
    assert (
        decoded_request.tools,
        decoded_request.tool_choice,
        decoded_request.parallel_calls,
        decoded_request.schema,
    ) == (TOOLS, "f", False, request.schema)

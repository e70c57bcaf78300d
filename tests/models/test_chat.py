"""The Chat Completions codec, including responses from non-conforming servers."""

import json
import pickle
import subprocess
import sys

import msgspec
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from support.endpoint import build_error_response, build_text_message, build_tool_call_message
from support.models import build_sequence_handler, build_sse_response
from thrice.core import Media, Message, ProviderError, Text, ToolCall, ToolSpec
from thrice.models import encode_json, get_codec, probe_model
from thrice.models._formats import read_events
from thrice.models._json import parse_tool_arguments

pytestmark = pytest.mark.anyio
PROMPT = [Message.of("user", "hi")]
TOOLS = [ToolSpec("f", "Does it.", {"type": "object", "properties": {}})]


def build_chunk(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def build_call_chunk(name=None, arguments=None, **fields):
    return build_chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def build_history_with_results(response):
    results = [Message(role="tool", call_id=call.id, content=[Text("ok")]) for call in response.message.calls]
    return [*PROMPT, response.message, *results]


@pytest.mark.parametrize(
    ("wire_arguments", "arguments"),
    [
        ('{}""', {}),
        ("", {}),
        ("null", {}),
        ('{"a": 1}}', {"a": 1}),
        ('{}{"a": 1}', {"a": 1}),
        ('{"a": 1}{"a": 1}', {"a": 1}),
        ('"{\\"a\\": 1}"', {"a": 1}),
        ('```json\n{"a": 1}\n```', {"a": 1}),
        ('{"a": "x\ny"}', {"a": "x\ny"}),
        ('{"a": "\\ud83d"}', {"a": "\ufffd"}),
    ],
)
async def test_repaired_arguments_keep_the_original_text(endpoint, client_factory, wire_arguments, arguments):
    endpoint.set_script(build_tool_call_message("f", wire_arguments))
    [call] = (await client_factory().complete(PROMPT, TOOLS)).message.calls
    assert (call.arguments, call.raw, call.problem) == (arguments, wire_arguments, None)


@pytest.mark.parametrize(
    "wire_arguments",
    [
        '{"to": "a',
        "[1]",
        "7",
        '{"a": 1}{"a": 2}',
        '{"a": 1}, "b": 2}',
        '{"a": NaN}',
        "{'a': 1}",
        '{"a":' * 200 + "1" + "}" * 200,
    ],
    ids=range(8),
)
async def test_invalid_arguments_are_flagged_and_sent_back_as_an_empty_object(endpoint, client_factory, wire_arguments):
    endpoint.set_script(build_tool_call_message("f", wire_arguments), build_text_message("Sorry."))
    client = client_factory()
    response = await client.complete(PROMPT, TOOLS)
    [call] = response.message.calls
    assert (call.arguments, call.raw, bool(call.problem)) == ({}, wire_arguments, True)
    await client.complete(build_history_with_results(response), TOOLS)
    assert endpoint.requests[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == "{}"


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.booleans()), min_size=1), st.data())
def test_every_proper_prefix_of_valid_arguments_is_invalid(arguments, data):
    arguments_json = json.dumps(arguments)
    assert parse_tool_arguments(arguments_json) == (arguments, None, None)
    assert parse_tool_arguments(arguments_json[: data.draw(st.integers(1, len(arguments_json) - 1))])[2]


async def test_call_truncated_before_its_arguments_is_invalid(endpoint, client_factory):
    endpoint.set_handler(
        "agent", lambda _: build_sse_response(build_call_chunk("f", "", id="a", index=0), build_chunk("length"))
    )
    assert "token limit" in (await client_factory(max_output_tokens=9).complete(PROMPT)).message.calls[0].problem


async def test_missing_and_repeated_ids_become_unique(endpoint, client_factory):
    calls = [
        {"function": {"name": "f", "arguments": {"n": 1}}, **ids} for ids in ({}, {"id": ""}, {"id": 0}, {"id": "x"})
    ]
    endpoint.set_script({"role": "assistant", "tool_calls": [*calls, calls[-1]]})
    client = client_factory()
    first_response = await client.complete(PROMPT, TOOLS)
    second_response = await client.complete(build_history_with_results(first_response), TOOLS)
    assert len({call.id for call in first_response.message.calls + second_response.message.calls} - {""}) == 10
    _, assistant_message, *results = endpoint.requests[1]["messages"]
    assert [call["id"] for call in assistant_message["tool_calls"]] == [result["tool_call_id"] for result in results]
    assert assistant_message["tool_calls"][0]["function"]["arguments"] == '{"n":1}'


@pytest.mark.parametrize("stream", [False, True])
async def test_reasoning_and_unknown_fields_are_sent_back_unchanged(endpoint, client_factory, stream):
    details = [{"type": "reasoning.text", "text": "hm", "index": 0}, {"type": "reasoning.encrypted", "data": "x"}]
    message = {
        **build_tool_call_message("f"),
        "reasoning_content": "think",
        "reasoning_details": details,
        "novel": {"a": [1]},
    }
    message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "sig"}}
    endpoint.set_script(message)
    client = client_factory(stream=stream)
    response = pickle.loads(pickle.dumps(await client.complete(PROMPT, TOOLS)))
    await client.complete(build_history_with_results(response), TOOLS)
    assert (response.message.reasoning, endpoint.requests[1]["messages"][1]) == ("think", message)


@pytest.mark.parametrize(
    ("fields", "expected_text", "reasoning"),
    [
        ({"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}, "ab", ""),
        ({"content": [{"type": "thinking", "thinking": [{"text": "t"}]}, {"type": "text", "text": "a"}]}, "a", "t"),
        ({"content": "a", "reasoning": "t", "tool_calls": None}, "a", "t"),
        ({"content": "a", "reasoning_details": [{"type": "reasoning.summary", "summary": "t"}]}, "a", "t"),
        ({"content": None, "refusal": "No."}, "No.", ""),
        ({"content": "a\ud83d"}, "a\ufffd", ""),
    ],
    ids=range(6),
)
async def test_text_and_reasoning_are_extracted_from_each_content_format(
    endpoint, client_factory, fields, expected_text, reasoning
):
    endpoint.set_script(fields)
    message = (await client_factory().complete(PROMPT)).message
    assert (message.text, message.reasoning) == (expected_text, reasoning)


F_ARGUMENTS, G_ARGUMENTS = '{"a": 1}', '{"b": 2}'


@pytest.mark.parametrize(
    "call_chunks",
    [
        [
            build_call_chunk("f", F_ARGUMENTS[:3], id="1", index=0),
            build_call_chunk("g", G_ARGUMENTS, id="2", index=1),
            build_call_chunk(None, F_ARGUMENTS[3:], index=0),
        ],
        [
            build_call_chunk("f", F_ARGUMENTS[:3], id="1"),
            build_call_chunk(None, F_ARGUMENTS[3:]),
            build_call_chunk("g", G_ARGUMENTS, id="2"),
        ],
        [
            build_call_chunk("f", F_ARGUMENTS, id="1", index=0),
            build_call_chunk("g", G_ARGUMENTS[:3], id="2", index=0),
            build_call_chunk("", G_ARGUMENTS[3:], id="", index=0),
        ],
        [build_call_chunk("f", F_ARGUMENTS), build_call_chunk("g", G_ARGUMENTS)],
        [
            build_call_chunk("f", F_ARGUMENTS, id="1", index=0),
            build_call_chunk("f", F_ARGUMENTS, id="1", index=0),
            build_call_chunk("g", G_ARGUMENTS, id="2", index=1),
        ],
        [build_call_chunk("f", F_ARGUMENTS, id="1", index=0), build_call_chunk("g", G_ARGUMENTS, id="1", index=1)],
        [
            build_call_chunk("f", F_ARGUMENTS[:3], id="1", index=0),
            build_call_chunk("f", F_ARGUMENTS[3:], id="1", index=0),
            build_call_chunk("g", G_ARGUMENTS, id="2", index=1),
        ],
        [
            build_call_chunk("f", "", id="1", index=3),
            build_call_chunk(None, F_ARGUMENTS, id="other", index=3),
            build_call_chunk("g", {"b": 2}, index=4),
        ],
    ],
    ids=["interleaved", "no index", "one index", "neither", "sent twice", "one id", "name repeated", "id changes"],
)
async def test_streamed_calls_are_separated_despite_irregular_ids_and_indexes(endpoint, client_factory, call_chunks):
    endpoint.set_handler("agent", lambda _: build_sse_response(*call_chunks, build_chunk("stop"), "[DONE]"))
    response = await client_factory(stream=True).complete(PROMPT)
    assert [(call.name, call.arguments) for call in response.message.calls] == [("f", {"a": 1}), ("g", {"b": 2})]
    assert response.finish == "tool_calls"


async def test_stream_with_comments_crlf_and_split_surrogate_pair_is_decoded(endpoint, client_factory):
    reasoning_parts = [
        {"type": "reasoning.text", "index": 0, **part} for part in ({"text": "h"}, {"text": "m"}, {"signature": "s"})
    ]
    chunks = [{"choices": []}, *(build_chunk(reasoning_details=[part]) for part in reasoning_parts)]
    chunks += [build_chunk(content="\ud83d"), build_chunk(content="\ude00\u2028"), build_chunk("stop", content=None)]
    lines = [f"data:{json.dumps(chunk)}\r\n" for chunk in chunks]
    usage = 'data: {"usage":\r\ndata: {"prompt_tokens": 5, "completion_tokens": 2}}\r\n'
    endpoint.set_handler("agent", lambda _: web.Response(text="\r\n".join([": PROCESSING\r\n", *lines, usage])))
    response = await client_factory(stream=True).complete(PROMPT)
    assert (response.message.text, response.usage.tokens) == ("😀\u2028", 7)
    assert response.message.extra["reasoning_details"] == [{**reasoning_parts[0], "text": "hm", "signature": "s"}]


@given(st.lists(st.text(), min_size=1).filter(lambda texts: "".join(texts).strip()), st.data())
def test_stream_truncated_at_any_offset_raises_eof_error(texts, data):
    chat_codec = get_codec("chat")
    chunks = [build_chunk(content=fragment) for fragment in texts] + [build_chunk("stop")]
    stream = b"".join(b"data: %b\n\n" % encode_json(chunk) for chunk in chunks)
    assert chat_codec.read_response(chat_codec.accumulate_stream(read_events(stream))).message.text == "".join(texts)
    with pytest.raises(EOFError):
        chat_codec.accumulate_stream(read_events(stream[: data.draw(st.integers(0, len(stream) - 3))]))


@pytest.mark.parametrize(
    "make_response",
    [
        lambda: web.json_response({"choices": None, "error": {"code": 429}}),
        lambda: web.json_response({"choices": []}),
        lambda: web.json_response({"choices": [{"message": None}]}),
        lambda: web.json_response({"choices": [{"message": build_text_message("half"), "finish_reason": "error"}]}),
        lambda: web.json_response({"choices": [{"message": {"x": json.loads("[" * 300 + "]" * 300)}}]}),
        lambda: web.Response(text='{"choices": [{"mess'),
        lambda: web.Response(text=""),
        lambda: build_sse_response(build_chunk(content="half")),
        lambda: build_sse_response(build_chunk(content="half"), {"error": {"code": 502, "message": "gone"}}, "[DONE]"),
        lambda: build_sse_response("[DONE]"),
        lambda: build_error_response(500),
    ],
    ids=range(11),
)
async def test_error_or_malformed_response_raises_provider_error(endpoint, client_factory, make_response):
    endpoint.set_handler("agent", build_sequence_handler(make_response))
    with pytest.raises(ProviderError) as exception_info:
        await client_factory(retries=0).complete(PROMPT)
    assert (type(exception_info.value), len(endpoint.requests)) == (ProviderError, 1)


async def test_tool_media_is_sent_after_all_tool_results_of_the_turn(endpoint, client_factory, blobs):
    endpoint.set_script(build_text_message("Seen."))
    kinds = [("image", "image/png"), ("audio", "audio/mpeg"), ("video", "video/mp4")]
    media = [Media(kind, mime, blobs.put(b"abc")) for kind, mime in kinds]
    assistant_message = Message(role="assistant", calls=[ToolCall(id="1", name="f"), ToolCall(id="2", name="f")])
    results = [Message(role="tool", call_id="1", content=[Text("a"), *media]), Message(role="tool", call_id="2")]
    await client_factory().complete([*PROMPT, assistant_message, *results])
    messages = endpoint.requests[0]["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "tool", "user"]
    assert messages[-1]["content"][1:] == [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,YWJj"}},
        {"type": "input_audio", "input_audio": {"data": "YWJj", "format": "mp3"}},
        {"type": "video_url", "video_url": {"url": "data:video/mp4;base64,YWJj"}},
    ]


async def test_replaced_message_is_not_read_from_the_encoding_cache(endpoint, client_factory):
    endpoint.set_script(build_text_message("ok"))
    client = client_factory()
    for number in range(20):
        await client.complete([*PROMPT, msgspec.structs.replace(PROMPT[0], content=[Text(str(number))])])
    assert [request["messages"][1]["content"] for request in endpoint.requests] == list(map(str, range(20)))


async def test_model_settings_override_request_arguments(endpoint, client_factory):
    endpoint.set_script(build_text_message("ok"))
    client = client_factory(temperature=0.7, extra_body={"max_completion_tokens": 9, "top_k": 3})
    await client.complete(PROMPT, temperature=0, max_output_tokens=50)
    expected = {"model": "agent", "temperature": 0.7, "max_completion_tokens": 9, "top_k": 3}
    assert endpoint.requests == [{"messages": [{"role": "user", "content": "hi"}], **expected}]


async def test_probe_reports_each_feature_until_one_fails(endpoint, client_factory):
    endpoint.set_handler(
        "agent",
        build_sequence_handler(
            build_text_message("ready"),
            build_tool_call_message("get_weather", {"city": "Paris"}),
            build_error_response(400, "bad role"),
        ),
    )
    endpoint.set_script(build_text_message("It is sunny."), model="text-only")
    outcomes = [(result.check, result.ok) for result in await probe_model(client_factory())]
    assert outcomes == [("answers", True), ("usage", True), ("tool call", True), ("tool result", False)]
    assert "It is sunny." in (await probe_model(client_factory("text-only")))[-1].detail
    assert [result.ok for result in await probe_model(client_factory("absent"))] == [False]


def test_workers_do_not_import_aiohttp():
    imports = "import sys, thrice.models, thrice.grading.judge, thrice.runtimes.gateway"
    subprocess.run([sys.executable, "-c", f"{imports}; assert 'aiohttp' not in sys.modules"], check=True)

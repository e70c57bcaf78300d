"""Checks the mocks themselves: the official SDKs can converse with them, and their rules reject invalid requests."""

import base64
import json

import anthropic
import openai
import pydantic
import pytest
from anthropic.types import RawMessageStreamEvent
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent

from providers.mocks.catalog import PROVIDERS
from providers.mocks.chat import ChatFormat
from providers.mocks.messages import BINDING_BETA
from providers.mocks.model import REASONING_TEXT, Turn
from providers.mocks.server import ReceivedRequest
from support.media_files import encode_image

CALL_TURN = Turn("Searching.", [("search", {"query": "milk"})])
USER = {"role": "user", "content": "Hello"}
SCHEMA = {"type": "object", "properties": {}}
CHAT_TOOLS = [{"type": "function", "function": {"name": "search", "parameters": SCHEMA}}]
PNG_DATA = base64.b64encode(encode_image()).decode()
CHAT_IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG_DATA}"}}
CHAT_PROVIDER_NAMES = [name for name, provider in PROVIDERS.items() if ChatFormat in provider.formats]


def send_request(mock, path, body, headers=None):
    default_headers = {"Authorization": f"Bearer {mock.key}", "x-api-key": mock.key, "anthropic-version": "2023-06-01"}
    body = json.loads(json.dumps({"model": mock.provider.model, **body}))
    request = ReceivedRequest(mock.provider.base_path + path, default_headers | (headers or {}), body)
    return mock.handle_request(request)


def parse_events(stream_text, event_type):
    """Validate each event of a stream as `event_type`. The SDKs' clients do not validate responses."""
    adapter = pydantic.TypeAdapter(event_type)
    events = []
    for line in stream_text.splitlines():
        if line.startswith("data: {") and '"ping"' not in line:
            events.append(adapter.validate_json(line.removeprefix("data: ")))
    return events


@pytest.mark.parametrize("name", CHAT_PROVIDER_NAMES)
def test_chat_responses_have_the_sdk_types(name, start_mock):
    mock = start_mock(name)
    mock.set_script(CALL_TURN)
    body = {"messages": [USER], "enable_thinking": False} if name == "dashscope" else {"messages": [USER]}

    completion = ChatCompletion.model_validate(send_request(mock, "/chat/completions", body).body)
    stream_body = {**body, "stream": True, "stream_options": {"include_usage": True}}
    chunks = parse_events(send_request(mock, "/chat/completions", stream_body).body, ChatCompletionChunk)

    assert completion.choices[0].message.tool_calls[0].function.name == "search"
    assert chunks[-1].usage == completion.usage


def test_openai_client_converses_with_the_chat_mock(start_mock):
    mock = start_mock("deepseek")
    mock.set_script(CALL_TURN)
    with (
        openai.OpenAI(base_url=mock.base_url, api_key=mock.key) as client,
        client.chat.completions.stream(model=mock.provider.model, messages=[USER]) as stream,
    ):
        message = stream.get_final_completion().choices[0].message

    assert (message.content, message.tool_calls[0].function.arguments) == ("Searching.", '{"query": "milk"}')
    assert message.reasoning_content.startswith(REASONING_TEXT)


def test_openai_client_converses_with_the_responses_mock(start_mock):
    mock = start_mock("openai")
    mock.set_script(CALL_TURN, Turn("Done."))
    with openai.OpenAI(base_url=mock.base_url, api_key=mock.key) as client:
        response = client.responses.create(model=mock.provider.model, input=[USER])
        result = {"type": "function_call_output", "call_id": response.output[-1].call_id, "output": "None."}
        with client.responses.stream(model=mock.provider.model, input=[USER, *response.output, result]) as stream:
            assert stream.get_final_response().output_text == "Done."

    Response.model_validate(response.to_dict())
    mock.set_script(CALL_TURN)
    events = parse_events(send_request(mock, "/responses", {"input": "Hi", "stream": True}).body, ResponseStreamEvent)
    assert events[-1].type == "response.completed"


def test_anthropic_client_converses_with_the_messages_mock(start_mock):
    mock = start_mock("anthropic")
    mock.set_script(CALL_TURN, Turn("Done."))
    fields = {"model": mock.provider.model, "max_tokens": 100}
    with anthropic.Anthropic(base_url=mock.origin, api_key=mock.key) as client:
        with client.messages.stream(messages=[USER], **fields) as stream:
            message = stream.get_final_message()
        result = {"type": "tool_result", "tool_use_id": message.content[-1].id, "content": "None."}
        messages = [USER, {"role": "assistant", "content": message.content}, {"role": "user", "content": [result]}]
        final_message = client.messages.create(messages=messages, **fields)

    assert message.content[-1].input == {"query": "milk"}
    assert anthropic.types.Message.model_validate(final_message.to_dict()).content[-1].text == "Done."
    mock.set_script(CALL_TURN)
    reply = send_request(mock, "/messages", {"messages": [USER], "stream": True, **fields})
    assert parse_events(reply.body, RawMessageStreamEvent)[-1].type == "message_stop"


def build_second_request(mock):
    """Request one turn with a call, and return the path and a valid body for the next turn."""
    mock.set_script(CALL_TURN)
    path = mock.provider.formats[0].path
    if path == "/responses":
        output = send_request(mock, path, {"input": [USER]}).body["output"]
        result = {"type": "function_call_output", "call_id": output[-1]["call_id"], "output": "None."}
        body = {"input": [USER, *output, result]}
    elif path == "/messages":
        content = send_request(mock, path, {"messages": [USER], "max_tokens": 100}).body["content"]
        result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": "None."}
        messages = [USER, {"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
        body = {"messages": messages, "max_tokens": 100}
    else:
        body = {"messages": [USER], "tools": CHAT_TOOLS}
        if mock.provider.name == "dashscope":
            body["enable_thinking"] = False
        message = send_request(mock, path, body).body["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "None."}
        body["messages"] = [USER, message, result]
    return path, json.loads(json.dumps(body))


REMOVE = object()
EMPTY_ASSISTANT_HISTORY = [USER, {"role": "assistant", "content": ""}, USER]


def edit_body(body, dotted_path, value):
    *parent_keys, last_key = [int(key) if key.isdigit() else key for key in dotted_path.split(".")]
    for key in parent_keys:
        body = body[key]
    if value is REMOVE:
        del body[last_key]
    else:
        body[last_key] = value


@pytest.mark.parametrize(
    ("name", "dotted_path", "value", "expected_message"),
    [
        ("openai", "max_tokens", 10, "max_tokens: unknown key"),
        ("openai", "temperature", 0, "'temperature' is not supported"),
        ("openai", "reasoning", {"effort": "huge"}, "'huge' is not one of"),
        ("openai", "input.1", REMOVE, "without its required 'reasoning' item"),
        ("openai", "input.2", REMOVE, "without its required following item"),
        ("openai", "input.1.encrypted_content", "encr", "could not be verified"),
        ("openai", "input.4", REMOVE, "No tool output found"),
        ("azure", "input.3", REMOVE, "No tool call found"),
        ("azure", "model", "azure/gpt-6-sol", "does not exist"),
        ("anthropic", "max_tokens", REMOVE, "max_tokens: required key is missing"),
        ("anthropic", "max_tokens", 200_000, "which is the maximum"),
        ("anthropic", "temperature", 0, "deprecated"),
        ("anthropic", "thinking", {"type": "disabled"}, "only 'adaptive'"),
        ("anthropic", "thinking", {"type": "adaptive", "block_binding": {}}, "block_binding: unknown key"),
        ("anthropic", "messages.0.content", "Edited", "bound to a different conversation"),
        ("anthropic", "messages.1.content.0.signature", "forged", "Invalid `signature`"),
        ("anthropic", "messages.1.content.1.text", " ", "non-whitespace text"),
        ("anthropic", "messages.2.content", "Hello", "without `tool_result`"),
        ("anthropic", "messages", [USER, {"role": "assistant", "content": []}, USER], "non-empty content"),
        ("google", "store", False, "'store' is not supported"),
        ("google", "messages.1.tool_calls.0.extra_content", REMOVE, "missing a thought_signature"),
        ("openrouter", "messages.1.reasoning_details", REMOVE, "Invalid `signature`"),
        ("openrouter", "messages.0.content", "Edited", "bound to a different conversation"),
        ("deepseek", "messages.1.reasoning_content", REMOVE, "must be passed back"),
        ("deepseek", "response_format", {"type": "json_schema", "json_schema": {"name": "a"}}, "unavailable now"),
        ("deepseek", "messages.2.content", [CHAT_IMAGE], "messages.2.content"),
        ("dashscope", "enable_thinking", REMOVE, "non-streaming calls"),
        ("moonshot", "temperature", 0, "only 1 is allowed"),
        ("moonshot", "messages", EMPTY_ASSISTANT_HISTORY, "must not be empty"),
        ("moonshot", "messages.1.reasoning_content", "Edited", "must be passed back"),
        ("zhipu", "max_completion_tokens", 10, "is not supported"),
        ("zhipu", "messages.2", USER, "must be followed by tool messages"),
        ("ollama", "messages.1.tool_calls.0.function.arguments", "{", "invalid tool call arguments"),
        ("ollama", "messages", [USER, {"role": "assistant", "content": None}, USER], "got null"),
        ("vllm", "messages", [USER, {"role": "system", "content": "Late"}], "must be at the beginning"),
        ("vllm", "stream_options", {"include_usage": True}, "only allowed when"),
        ("llamacpp", "messages.1", USER, "must respond to preceding"),
        ("llamacpp", "messages.0.content", [{"type": "image_url", "image_url": {"url": "x"}}], "not a valid image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rule_rejects_an_invalid_request(name, dotted_path, value, expected_message, start_mock):
    mock = start_mock(name)
    path, body = build_second_request(mock)
    assert send_request(mock, path, body).status == 200, mock.rejections

    edit_body(body, dotted_path, value)

    assert send_request(mock, path, body).status in (400, 404)
    (message,) = mock.rejections
    assert expected_message in message


@pytest.mark.parametrize("name", PROVIDERS)
def test_wrong_key_and_path_are_rejected(name, start_mock):
    mock = start_mock(name)
    path, body = build_second_request(mock)

    assert send_request(mock, path, body, {"Authorization": mock.key, "x-api-key": "wrong"}).status == 401
    assert send_request(mock, f"/v1{path}", body).status == 404
    assert len(mock.rejections) == 2


def test_gpt_rejects_tools_and_max_tokens_on_chat_completions(start_mock):
    mock = start_mock("openai")

    send_request(mock, "/chat/completions", {"messages": [USER], "tools": CHAT_TOOLS})
    send_request(mock, "/chat/completions", {"messages": [USER], "max_tokens": 10})

    assert "/v1/responses" in mock.rejections[0]
    assert "'max_tokens' is not supported" in mock.rejections[1]


def test_claude_accepts_an_edited_prefix_with_drop_block(start_mock):
    mock = start_mock("anthropic")
    path, body = build_second_request(mock)
    edit_body(body, "messages.0.content", "Edited")
    body["thinking"] = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}

    assert send_request(mock, path, body, {"anthropic-beta": BINDING_BETA}).status == 200

"""The request fields and the history that each provider expects."""

import json

import pytest

from thrice.core import Media, Message, ModelResponse, ModelSettings, Text, ToolCall, ToolSpec
from thrice.models import Client, get_codec
from thrice.models._providers import PROVIDERS, ProviderProfile

pytestmark = pytest.mark.anyio
PROMPT = Message.of("user", "hi")
TOOLS = [ToolSpec("f", "Does it.", {"type": "object", "properties": {}})]
CALL_MESSAGE = Message(role="assistant", calls=[ToolCall(id="1", name="f"), ToolCall(id="2", name="f")])
PLACEHOLDER_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class RecordingClient(Client):
    """A client that records each request body, and gets `respond(request_index)` as the response."""

    def __init__(self, blobs=None, respond=None, name="agent", **settings):
        self.bodies = []

        async def send_body(body):
            self.bodies.append(json.loads(body))
            return respond(len(self.bodies) - 1) if respond else ModelResponse(message=Message.of("assistant", "ok"))

        super().__init__(ModelSettings(name=name, **settings), send_body, blobs)

    async def build_body(self, *messages, **options):
        await self.complete([PROMPT, *messages], TOOLS, **options)
        return self.bodies[-1]


def build_result(call_id, text="ok"):
    return Message(role="tool", call_id=call_id, content=[Text(text)])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("claude-opus-5-5", 128_000),
        ("claude-mythos-preview", 128_000),
        ("anthropic/claude-sonnet-4.6", 128_000),
        ("claude-haiku-4-5-20251001", 64_000),
        ("claude-opus-4-20250514", 32_000),
        ("claude-3-5-haiku-latest", 8192),
        ("claude-3-haiku-20240307", 4096),
        ("qwen3", 16_384),
    ],
)
async def test_anthropic_output_limit_depends_on_the_model(name, expected):
    assert (await RecordingClient(name=name, format="anthropic").build_body())["max_tokens"] == expected


async def test_output_limit_uses_the_field_of_the_profile(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "openai", ProviderProfile(name="openai", output_limit_field="max_completion_tokens"))
    client = RecordingClient(provider="openai")
    await client.send_body({"max_tokens": 7})
    assert client.bodies == [{"model": "agent", "max_completion_tokens": 7}]


@pytest.mark.parametrize(
    ("settings", "effort", "expected"),
    [
        ({}, "high", {"reasoning_effort": "high"}),
        ({"provider": "openrouter"}, "low", {"reasoning": {"effort": "low"}}),
        ({"provider": "zhipu"}, "max", {"thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ({"provider": "deepseek"}, "none", {"thinking": {"type": "disabled"}}),
        ({"provider": "dashscope"}, "low", {"enable_thinking": True, "thinking_budget": 4096}),
        ({"provider": "dashscope"}, "none", {"enable_thinking": False}),
        (
            {"format": "responses", "extra_body": {"reasoning": {"summary": "auto"}}},
            "high",
            {"reasoning": {"effort": "high", "summary": "auto"}},
        ),
        (
            {"format": "anthropic", "name": "claude-opus-5"},
            "max",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}},
        ),
        (
            {"format": "anthropic", "name": "claude-haiku-4-5", "max_output_tokens": 8000},
            "high",
            {"thinking": {"type": "enabled", "budget_tokens": 6976}},
        ),
    ],
)
async def test_reasoning_effort_uses_the_fields_of_the_provider(settings, effort, expected):
    client = RecordingClient(reasoning_effort=effort, **settings)
    await client.send_body({})
    assert {name: value for name, value in client.bodies[0].items() if name not in ("model", "max_tokens")} == expected


async def test_reasoning_effort_keeps_the_output_schema():
    client = RecordingClient(format="anthropic", reasoning_effort="low")
    assert (await client.build_body(schema={"type": "object"}))["output_config"].keys() == {"format", "effort"}


@pytest.mark.parametrize(
    ("settings", "is_sent"),
    [
        ({"provider": "openai", "name": "gpt-5.5"}, False),
        ({"provider": "azure", "name": "o3"}, False),
        ({"provider": "openai", "name": "gpt-5.2", "reasoning_effort": "low"}, False),
        ({"provider": "moonshot", "name": "kimi-k3"}, False),
        ({"format": "anthropic", "name": "claude-opus-4-7"}, False),
        ({"format": "anthropic", "name": "claude-haiku-4-5", "reasoning_effort": "low"}, False),
        ({"provider": "openai", "name": "gpt-5.5", "reasoning_effort": "none"}, True),
        ({"provider": "openai", "name": "gpt-5.5", "temperature": 0}, True),
        ({"provider": "openai", "name": "gpt-4.1"}, True),
        ({"provider": "vllm", "name": "kimi-k3"}, True),
        ({"format": "anthropic", "name": "claude-haiku-4-5"}, True),
    ],
)
async def test_default_temperature_that_the_model_rejects_is_omitted_and_recorded(settings, is_sent):
    client = RecordingClient(**settings)
    response = await client.complete([PROMPT], temperature=0)
    expected_adjustments = {} if is_sent else {"temperature": None}
    assert ("temperature" in client.bodies[0], response.adjustments) == (is_sent, expected_adjustments)


async def test_claude_behind_a_chat_endpoint_gets_cache_breakpoints():
    turn = [CALL_MESSAGE, build_result("1"), build_result("2")]
    client = RecordingClient(name="anthropic/claude-opus-5.5")
    await client.complete([Message.of("system", "Be brief."), PROMPT, *turn, *turn, *turn], TOOLS)
    messages = client.bodies[0]["messages"]
    assert [index for index, message in enumerate(messages) if "cache_control" in str(message)] == [0, 7, 10]
    await client.complete([PROMPT])
    assert "cache_control" not in str(client.bodies[1])
    assert "cache_control" not in str(await RecordingClient(name="qwen/qwen3", provider="openrouter").build_body())


def respond_with_thinking(request_index):
    thinking = {"type": "thinking", "thinking": "", "signature": f"signature-{request_index}"}
    call = {"type": "tool_use", "id": str(request_index), "name": "f", "input": {}}
    return get_codec("anthropic").read_response({"content": [thinking, call], "stop_reason": "tool_use"})


def respond_with_reasoning_details(request_index):
    details = [{"type": "reasoning.text", "text": "hm", "signature": f"signature-{request_index}"}]
    calls = [{"id": str(request_index), "function": {"name": "f", "arguments": "{}"}}]
    return get_codec("chat").read_response(
        {"choices": [{"message": {"reasoning_details": details, "tool_calls": calls}}]}
    )


@pytest.mark.parametrize(
    ("settings", "expected_indexes"),
    [
        ({"name": "claude-opus-5-5", "format": "anthropic", "respond": respond_with_thinking}, [0, 3]),
        ({"name": "anthropic/claude-opus-5.5", "respond": respond_with_reasoning_details}, [0, 3]),
        ({"name": "claude-opus-4-5", "format": "anthropic", "respond": respond_with_thinking}, [0, 1, 2, 3]),
    ],
)
async def test_bound_thinking_after_an_edited_message_is_removed(settings, expected_indexes):
    client = RecordingClient(**settings)
    messages = [PROMPT]
    for turn_index in range(5):
        if turn_index == 3:
            messages[2] = build_result("0", "trimmed")
        messages += [(await client.complete(messages, TOOLS)).message, build_result(str(turn_index))]
    assert [index for index in range(4) if f"signature-{index}" in str(client.bodies[2])] == [0, 1]
    assert [index for index in range(4) if f"signature-{index}" in str(client.bodies[4])] == expected_indexes


@pytest.mark.parametrize(
    ("wire_format", "extra"),
    [
        ("chat", {}),
        ("anthropic", {"content": [{"type": "thinking", "thinking": "hm", "signature": "s"}]}),
        ("responses", {"output": [{"type": "reasoning", "id": "rs_1", "encrypted_content": "e"}]}),
    ],
)
async def test_assistant_message_without_text_gets_a_placeholder(wire_format, extra):
    body = await RecordingClient(format=wire_format).build_body(Message(role="assistant", extra=extra), PROMPT)
    assert "(no content)" in str(body)


@pytest.mark.parametrize(("provider", "expected"), [("deepseek", " "), ("moonshot", " "), ("vllm", None)])
async def test_missing_reasoning_content_is_added_where_it_is_required(provider, expected):
    body = await RecordingClient(name="kimi-k3", provider=provider).build_body(CALL_MESSAGE)
    assert body["messages"][1].get("reasoning_content") == expected


async def test_unsigned_reasoning_text_of_a_signed_format_is_not_sent_back():
    encrypted = {"type": "reasoning.encrypted", "format": "google-gemini-v1", "data": "e"}
    details = [{"type": "reasoning.text", "format": "google-gemini-v1", "text": "hm"}, encrypted]
    message = Message(role="assistant", content=[Text("A")], extra={"reasoning_details": details})
    assert (await RecordingClient().build_body(message))["messages"][1]["reasoning_details"] == [encrypted]


async def test_gemini_call_without_a_signature_gets_the_placeholder():
    malformed = get_codec("chat").read_response({"choices": [{"finish_reason": "MALFORMED_FUNCTION_CALL"}]})
    client = RecordingClient(provider="google", respond=lambda _: malformed)
    calls = (await client.build_body(CALL_MESSAGE))["messages"][1]["tool_calls"]
    assert [call.get("extra_content") for call in calls] == [PLACEHOLDER_SIGNATURE, None]
    assert (await client.send_body({})).message.calls[0].extra == {"extra_content": PLACEHOLDER_SIGNATURE}


async def test_anthropic_error_result_has_only_text(blobs):
    image = Media("image", "image/png", blobs.put(b"abc"))
    results = [
        Message(role="tool", call_id="1", is_error=True, content=[Text("failed"), image]),
        Message(role="tool", call_id="2", is_error=True),
    ]
    body = await RecordingClient(blobs, format="anthropic").build_body(CALL_MESSAGE, *results)
    summaries = [(block["is_error"], len(block["content"])) for block in body["messages"][2]["content"]]
    assert summaries == [(False, 2), (True, 1)]

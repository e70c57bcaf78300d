"""Reasoning that a server leaves in the text of its response."""

import json

import pytest

from support.endpoint import build_text_message, build_tool_call_message
from support.models import (
    build_anthropic_response,
    build_chat_response,
    build_responses_api_response,
    build_sequence_handler,
    build_sse_response,
)
from thrice.core import Message
from thrice.models import get_codec

pytestmark = pytest.mark.anyio
PROMPT = [Message.of("user", "hi")]
TEXT = "<think>Perhaps Bruges.</think>\nGhent"
HANDLERS = {
    "chat": lambda request: build_text_message(TEXT),
    "anthropic": lambda request: build_anthropic_response(request, {"type": "text", "text": TEXT}),
    "responses": lambda request: build_responses_api_response(
        request, {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": TEXT}]}
    ),
}


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>\nA\n</think>\n\nB", "A", "B"),
        ("\n<think>\n\n</think>B", "", "B"),
        ("<think> hmm </think> B", "hmm", "B"),
        ("<thinking>A</thinking>B", "A", "B"),
        ("<think>A</think><think>B</think>C", "A\nB", "C"),
        ("<think>A, but", "A, but", ""),
        ('It is 27" wide.</think>B', 'It is 27" wide.', "B"),
        ('It is 27" wide.</think>Say "B".', 'It is 27" wide.', 'Say "B".'),
        ("Use `a</think>B", "Use `a", "B"),
        ("A\n</think>\nB", "A", "B"),
        ("It is 64.</think>64", "It is 64.", "64"),
        ("答案是六十四。</think>64", "答案是六十四。", "64"),
        ("<think>Explain `</think>`.</think>It is `</think>`.", "Explain `</think>`.", "It is `</think>`."),
        ("Explain <think> here.\n</think>\nB", "Explain <think> here.", "B"),
        ("<think>A</think>Use <think>x</think>.", "A", "Use <think>x</think>."),
    ],
)
async def test_reasoning_is_separated(endpoint, client_factory, text, reasoning, answer):
    endpoint.set_script(build_text_message(text))
    message = (await client_factory().complete(PROMPT)).message
    assert (message.reasoning, message.text) == (reasoning, answer)


@pytest.mark.parametrize(
    "text",
    [
        "The </think> tag ends the block.",
        "Split at `</think>`.",
        "Split at '</think>' first.",
        'Verdict: {"note": "It wrote.</think>", "score": 0}',
        "Models write <think>notes</think> first.",
        "For example:\n<think>\nnotes\n</think>\nanswer",
        "For example:\n```\nnotes\n</think>\n```",
        "<think> is the opening tag.",
        "<think> and </think> delimit reasoning.",
        "<think>...</think> encloses reasoning.",
        "标签</think>表示推理结束。",
        "<reasoning>A</reasoning><answer>B</answer>",
    ],
)
async def test_quoted_tag_is_kept(endpoint, client_factory, text):
    endpoint.set_script(build_text_message(text))
    message = (await client_factory().complete(PROMPT)).message
    assert (message.reasoning, message.text) == ("", text)


@pytest.mark.parametrize(("provider", "expected"), [("google", "B"), (None, "<thought>A</thought>B")])
async def test_thought_tag_is_reasoning_only_for_google(endpoint, client_factory, provider, expected):
    endpoint.set_script(build_text_message("<thought>A</thought>B"))
    assert (await client_factory(provider=provider).complete(PROMPT)).message.text == expected


async def test_closing_tag_is_kept_if_the_server_separates_reasoning(endpoint, client_factory):
    endpoint.set_script({"content": "A\n</think>\nB", "reasoning_content": "C"})
    assert (await client_factory().complete(PROMPT)).message.text == "A\n</think>\nB"


async def test_tag_split_across_stream_chunks_is_separated(endpoint, client_factory):
    chunks = [{"choices": [{"delta": {"content": character}}]} for character in TEXT]
    endpoint.set_handler("agent", lambda _: build_sse_response(*chunks, {"choices": [{"finish_reason": "stop"}]}))
    assert (await client_factory(stream=True).complete(PROMPT)).message.text == "Ghent"


async def test_truncated_text_is_reasoning_if_the_template_opens_the_block(endpoint, client_factory):
    truncated = build_chat_response("length", {"content": "Perhaps Ghent"})
    endpoint.set_handler("agent", build_sequence_handler(build_text_message("A\n</think>\nB"), truncated))
    client = client_factory(max_output_tokens=10)
    await client.complete(PROMPT)
    message = (await client.complete(PROMPT)).message
    assert (message.reasoning, message.text) == ("Perhaps Ghent", "")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("wire_format", HANDLERS)
async def test_only_the_server_sees_the_tags_again(endpoint, client_factory, wire_format, stream):
    endpoint.set_handler("agent", HANDLERS[wire_format])
    client = client_factory(format=wire_format, stream=stream)
    response = await client.complete(PROMPT)
    forwarded_message = get_codec(wire_format).read_response(json.loads(response.body)).message
    assert (response.message.text, forwarded_message.text, b"think>" in response.body) == ("Ghent", "Ghent", False)
    await client.complete([*PROMPT, response.message, *PROMPT])
    assert json.dumps(endpoint.requests[1]).count(json.dumps(TEXT)) == 1


@pytest.mark.parametrize("arguments", ['{"a": 1}', '```json\n{"a": 1}\n```'])
async def test_agent_history_gets_the_original_text_back(endpoint, client_factory, arguments):
    endpoint.set_script({**build_tool_call_message("f", arguments), "content": "<think>A</think>"})
    client = client_factory()
    wire_message = json.loads((await client.send_body({"messages": []})).body)["choices"][0]["message"]
    assert (wire_message["content"], wire_message["reasoning_content"]) == ("", "A")
    await client.send_body({"messages": [wire_message]})
    expected = {"role": "assistant", "content": "<think>A</think>", "tool_calls": wire_message["tool_calls"]}
    assert (endpoint.requests[1]["messages"], wire_message["content"]) == ([expected], "")

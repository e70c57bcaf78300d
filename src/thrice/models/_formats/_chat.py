"""The codec for OpenAI's Chat Completions API and its compatible servers."""

import time
from collections.abc import Iterator, Sequence

from msgspec import Raw

from thrice.core import (
    Blobs,
    Block,
    CompletionRequest,
    Json,
    Media,
    Message,
    ModelResponse,
    Text,
    ToolCall,
    ToolSpec,
    Usage,
)
from thrice.models._formats import _chat_stream
from thrice.models._formats import _shared as shared
from thrice.models._formats._codec import StopCause, WireResponse
from thrice.models._formats._finish import build_response, read_stop_cause
from thrice.models._formats._sse import DONE_EVENT, write_event
from thrice.models._formats._token_data import read_token_data

PATH = "/chat/completions"
STREAM_FIELDS: Json = {"stream": True, "stream_options": {"include_usage": True}}
MAX_TOKENS_FIELDS: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
build_headers = shared.build_bearer_headers
accumulate_stream = _chat_stream.accumulate_stream

_STANDARD_MESSAGE_FIELDS = {"role", "content", "tool_calls", "function_call", "refusal", "annotations", "index"}
_STANDARD_CALL_FIELDS = {"id", "type", "function", "index", "name", "arguments"}
_CACHE_READ_PATHS = (("prompt_tokens_details", "cached_tokens"), ("prompt_cache_hit_tokens",), ("cached_tokens",))
"""The usage fields of OpenAI, of DeepSeek (litellm 1.116.0, types/utils.py) and of others (genai-prices, data.py)."""
_CACHE_WRITE_PATHS = (
    ("prompt_tokens_details", "cache_write_tokens"),
    ("prompt_tokens_details", "cache_creation_input_tokens"),
    ("cache_creation_input_tokens",),
)
"""The usage fields of OpenAI and OpenRouter, of DashScope (dashscope 2.2.0, types), and of Anthropic's routers."""
_AUDIO_FORMATS = {"mpeg": "mp3", "wave": "wav"}


def write_message(message: Message, blobs: Blobs) -> list[Json]:
    """Return the wire messages for `message`.

    A tool result with media becomes two, because only a user message can contain media.
    """
    media = [block for block in message.content if isinstance(block, Media)]
    if message.role == "tool":
        tool_message = {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        if not media:
            return [tool_message]
        caption = Text(f"Media from the result of call {message.call_id}:")
        return [tool_message, *write_message(Message(role="user", content=[caption, *media]), blobs)]
    content = [_write_block(block, blobs) for block in message.content] if media else message.text
    return [_build_wire_message(message, content)]


def write_request(request: CompletionRequest, encoded_messages: Sequence[Sequence[Raw]]) -> Json:
    messages: list[Raw] = []
    deferred_media_messages: list[Raw] = []
    for message, wire_messages in zip(request.messages, encoded_messages, strict=True):
        # The tool results of one turn must be consecutive (langgenius/dify#32222), so their media follows the last.
        if deferred_media_messages and message.role != "tool":
            messages += deferred_media_messages
            deferred_media_messages = []
        messages.append(wire_messages[0])
        deferred_media_messages += wire_messages[1:]
    body: Json = {"messages": messages + deferred_media_messages}
    if request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.tool_choice in ("none", "required"):
            body["tool_choice"] = request.tool_choice
        elif request.tool_choice:
            body["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
        if not request.parallel_calls:
            body["parallel_tool_calls"] = False
    if request.schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
    return body


def read_response(body: Json) -> WireResponse:
    choice = body["choices"][0]
    wire_reason = choice.get("finish_reason")
    cause = read_stop_cause(wire_reason, choice.get("native_finish_reason"))
    # Only an incomplete response may omit its message.
    wire_message = choice["message"] if cause is StopCause.COMPLETE else (choice.get("message") or {})
    message = _read_assistant_message(wire_message, is_truncated=cause.is_truncation)
    logprobs = choice.get("logprobs")
    entries = logprobs.get("content") if isinstance(logprobs, dict) else None
    token_data = read_token_data(entries, body.get("prompt_token_ids"), choice.get("token_ids"))
    usage = _read_usage(body.get("usage") or choice.get("usage"))
    return build_response(message, cause, wire_reason, usage, token_data)


def replace_response_text(body: Json, answer: str, reasoning: str) -> None:
    wire_message = body["choices"][0]["message"]
    wire_message["content"] = answer
    if reasoning and not wire_message.get("reasoning_content"):
        wire_message["reasoning_content"] = reasoning


def read_request(body: Json, blobs: Blobs) -> CompletionRequest:
    tools = []
    for tool in body.get("tools") or ():
        if "function" in tool:
            function = tool["function"]
            parameters = function.get("parameters") or shared.EMPTY_PARAMETERS_SCHEMA
            tools.append(ToolSpec(function["name"], function.get("description") or "", parameters))
    wire_choice = body.get("tool_choice")
    if isinstance(wire_choice, dict):
        tool_choice = wire_choice.get("function", {}).get("name")
    else:
        tool_choice = shared.read_tool_choice(wire_choice)
    return CompletionRequest(
        messages=[_read_message(message, blobs) for message in body["messages"]],
        tools=tools,
        temperature=body.get("temperature"),
        max_output_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        schema=(body.get("response_format") or {}).get("json_schema", {}).get("schema"),
        tool_choice=tool_choice,
        parallel_calls=body.get("parallel_tool_calls") is not False,
    )


def write_response(response: ModelResponse, request_body: Json) -> Json:
    usage = response.usage
    wire_message = _build_wire_message(response.message, response.message.text, keep_invalid=True)
    finish_reason = "content_filter" if response.finish == "filtered" else response.finish
    return {
        "id": shared.generate_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request_body.get("model", ""),
        "choices": [{"index": 0, "message": wire_message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        },
    }


def encode_stream(body: Json) -> Iterator[bytes]:
    chunk_fields = {**shared.filter_fields(body, {"choices", "usage"}), "object": "chat.completion.chunk"}
    choice = body["choices"][0]
    delta = {**(choice.get("message") or {}), "role": "assistant"}
    calls = delta.pop("tool_calls", None)
    if calls:
        delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
    final_choice = {
        "finish_reason": "tool_calls" if calls else "stop",
        **shared.filter_fields(choice, {"message"}),
        "index": 0,
        "delta": {},
    }
    yield write_event({**chunk_fields, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    yield write_event({**chunk_fields, "choices": [final_choice], "usage": body.get("usage")})
    yield DONE_EVENT


def _build_wire_message(message: Message, content: str | list[Json], *, keep_invalid: bool = False) -> Json:
    wire_message: Json = {"role": message.role, "content": content, **message.extra}
    if message.calls:
        wire_message["content"] = wire_message["content"] or None
        wire_message["tool_calls"] = [_write_tool_call(call, keep_invalid=keep_invalid) for call in message.calls]
    return wire_message


def _write_tool_call(call: ToolCall, *, keep_invalid: bool) -> Json:
    function = {"name": call.name, "arguments": shared.write_arguments(call, keep_invalid=keep_invalid)}
    return {"id": call.id, "type": "function", "function": function, **call.extra}


def _write_block(block: Block, blobs: Blobs) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if block.kind == "audio":
        mime_subtype = block.mime.partition("/")[2].removeprefix("x-")
        audio = {"data": shared.encode_base64(block, blobs), "format": _AUDIO_FORMATS.get(mime_subtype, mime_subtype)}
        return {"type": "input_audio", "input_audio": audio}
    return {"type": f"{block.kind}_url", f"{block.kind}_url": {"url": shared.encode_data_url(block, blobs)}}


def _read_usage(wire_usage: object) -> Usage:
    input_tokens = shared.read_token_count(wire_usage, "prompt_tokens")
    completion_tokens = shared.read_token_count(wire_usage, "completion_tokens")
    reasoning_tokens = shared.read_token_count(wire_usage, "completion_tokens_details", "reasoning_tokens")
    # Gemini bills reasoning as output, but counts it only in `total_tokens` (Clarifai/clarifai-python#978).
    # Unverified: a few servers count it in neither.
    if reasoning_tokens > completion_tokens:
        completion_tokens += reasoning_tokens
    output_tokens = max(completion_tokens, shared.read_token_count(wire_usage, "total_tokens") - input_tokens)
    cache_read_tokens = _read_first_count(wire_usage, _CACHE_READ_PATHS)
    cache_write_tokens = _read_first_count(wire_usage, _CACHE_WRITE_PATHS)
    return shared.build_usage(wire_usage, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)


def _read_first_count(wire_usage: object, key_paths: Sequence[tuple[str, ...]]) -> int:
    """Return the first token count in `wire_usage` at one of `key_paths` that is not 0, or else 0."""
    if isinstance(wire_usage, dict):
        for key_path in key_paths:
            count = key_path[0] in wire_usage and shared.read_token_count(wire_usage, *key_path)
            if count:
                return count
    return 0


def _read_message(wire_message: Json, blobs: Blobs) -> Message:
    if wire_message["role"] == "assistant":
        return _read_assistant_message(wire_message)
    content = shared.read_content(wire_message.get("content"), blobs)
    if wire_message["role"] == "tool":
        return Message(role="tool", call_id=str(wire_message["tool_call_id"]), content=content)
    return Message(role=shared.read_role(wire_message["role"]), content=content)


def _read_assistant_message(wire_message: Json, *, is_truncated: bool = False) -> Message:
    content = wire_message.get("content")
    extra_fields = shared.filter_fields(wire_message, _STANDARD_MESSAGE_FIELDS)
    text = shared.extract_text(content) or shared.extract_text(wire_message.get("refusal"))
    thinking_parts = []
    if isinstance(content, list):
        thinking_parts = [part.get("thinking") for part in content if isinstance(part, dict)]
    if any(thinking_parts):
        extra_fields["content"] = content
    reasoning = (
        wire_message.get("reasoning_content")
        or wire_message.get("reasoning")
        or wire_message.get("reasoning_details")
        or thinking_parts
    )
    wire_calls = wire_message.get("tool_calls") or wire_message.get("function_call") or []
    if isinstance(wire_calls, dict):
        wire_calls = [wire_calls]
    return Message(
        role="assistant",
        content=[Text(text)] if text else [],
        calls=[_read_tool_call(call, is_truncated=is_truncated and call is wire_calls[-1]) for call in wire_calls],
        reasoning=shared.extract_text(reasoning),
        extra=extra_fields,
    )


def _read_tool_call(wire_call: Json, *, is_truncated: bool) -> ToolCall:
    function = wire_call.get("function") or wire_call
    extra_fields = shared.filter_fields(wire_call, _STANDARD_CALL_FIELDS)
    return shared.build_tool_call(
        wire_call.get("id"), function.get("name"), function.get("arguments"), extra_fields, is_truncated=is_truncated
    )

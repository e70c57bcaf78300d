"""The codec for Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Raw

from thrice.core import (
    Blobs,
    Block,
    CompletionRequest,
    Json,
    Message,
    ModelResponse,
    ProviderError,
    Text,
    ToolCall,
    ToolSpec,
)
from thrice.models._formats import _shared as shared
from thrice.models._formats._codec import WireResponse
from thrice.models._formats._finish import build_response, read_stop_cause
from thrice.models._formats._sse import write_event
from thrice.models._json import decode_json, encode_json, parse_tool_arguments

PATH = "/v1/messages"
STREAM_FIELDS: Json = {"stream": True}
MAX_TOKENS_FIELDS: tuple[str, ...] = ("max_tokens",)

_CACHED_USER_MESSAGE_COUNT = 2
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "filtered": "refusal"}
_TOOL_CHOICES = {"any": "required", "none": "none"}


def build_headers(api_key: str | None) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"}
    if api_key:
        headers["x-api-key"] = api_key
    return headers


def write_message(message: Message, blobs: Blobs) -> list[Json]:
    """Return the content blocks of `message`."""
    if message.role == "assistant":
        blocks = _write_assistant_content(message)
        # The API rejects a message that ends in a thinking block (inspect-ai 0.3.299, _providers/anthropic.py).
        if blocks and blocks[-1]["type"] in ("thinking", "redacted_thinking"):
            blocks.append({"type": "text", "text": shared.EMPTY_MESSAGE_TEXT})
        return blocks
    blocks = []
    for block in message.content:
        if not isinstance(block, Text) or block.text.strip():
            blocks.append(_write_block(block, blobs))
    if message.role != "tool":
        return blocks
    # With `is_error`, the API rejects empty content (inspect-ai 0.3.299, _providers/anthropic.py) and images
    # (unverified: third-party clients quote the error "all content must be type `text` if `is_error` is true").
    is_error = message.is_error and all(block["type"] == "text" for block in blocks)
    if is_error and not blocks:
        blocks = [{"type": "text", "text": "error"}]
    tool_result: Json = {"type": "tool_result", "tool_use_id": message.call_id, "is_error": is_error}
    if blocks:
        tool_result["content"] = blocks
    return [tool_result]


def write_request(request: CompletionRequest, encoded_messages: Sequence[Sequence[Raw]]) -> Json:
    system_blocks: list[Any] = []
    messages: list[Json] = []
    for message, blocks in zip(request.messages, encoded_messages, strict=True):
        role = "assistant" if message.role == "assistant" else "user"
        if message.role == "system" and not messages:
            system_blocks += blocks
        elif messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": list(blocks)})
    body: Json = {"messages": messages}
    if system_blocks:
        body["system"] = system_blocks
    # Cache writes cost extra, so a single-turn request without tools is not cached.
    if request.tools or len(messages) > 1:
        _add_cache_breakpoints(system_blocks, messages)
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": {"type": "object", **tool.parameters}}
            for tool in request.tools
        ]
        if request.tool_choice or not request.parallel_calls:
            body["tool_choice"] = _write_tool_choice(request)
    if request.schema:
        body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
    return body


def accumulate_stream(events: Iterable[Json | None]) -> Json:
    body: Json = {}
    blocks: dict[int, Json] = {}
    fragments_by_field: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for event in filter(None, events):
        match event:
            case {"error": _}:
                return event
            case {"type": "message_start"}:
                body = event["message"]
            case {"type": "content_block_start"}:
                blocks[event["index"]] = event["content_block"]
            case {"type": "content_block_delta", "delta": {"citation": citation}}:
                block = blocks[event["index"]]
                block["citations"] = [*(block.get("citations") or ()), citation]
            case {"type": "content_block_delta"}:
                for field, fragment in event["delta"].items():
                    if field != "type" and isinstance(fragment, str):
                        fragments_by_field[event["index"], field].append(fragment)
            case {"type": "message_delta"}:
                body |= event["delta"]
                body["usage"] = {**(body.get("usage") or {}), **shared.filter_fields(event.get("usage") or {})}
    if not body.get("stop_reason"):
        raise EOFError
    for (index, field), fragments in fragments_by_field.items():
        _set_streamed_field(blocks[index], field, "".join(fragments))
    return {**body, "content": list(blocks.values())}


def read_response(body: Json) -> WireResponse:
    stop_reason = body.get("stop_reason")
    cause = read_stop_cause(stop_reason)
    message = _read_assistant_message(body["content"], is_truncated=cause.is_truncation)
    usage = body.get("usage")
    cache_read_tokens = shared.read_token_count(usage, "cache_read_input_tokens")
    cache_write_tokens = shared.read_token_count(usage, "cache_creation_input_tokens")
    input_tokens = shared.read_token_count(usage, "input_tokens") + cache_read_tokens + cache_write_tokens
    output_tokens = shared.read_token_count(usage, "output_tokens")
    total_usage = shared.build_usage(usage, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
    return build_response(message, cause, stop_reason, total_usage)


def replace_response_text(body: Json, answer: str, reasoning: str) -> None:
    content = body["content"]
    blocks = [] if isinstance(content, str) else [block for block in content if block["type"] != "text"]
    if answer:
        index = next((index for index, block in enumerate(blocks) if block["type"] == "tool_use"), len(blocks))
        blocks.insert(index, {"type": "text", "text": answer})
    body["content"] = blocks


def read_request(body: Json, blobs: Blobs) -> CompletionRequest:
    messages = []
    system_content = shared.read_content(body.get("system"), blobs)
    if system_content:
        messages.append(Message(role="system", content=system_content))
    for wire_message in body["messages"]:
        messages.extend(_read_messages(wire_message, blobs))
    tools = []
    for tool in body.get("tools") or ():
        if "input_schema" in tool:
            tools.append(ToolSpec(tool["name"], tool.get("description") or "", tool["input_schema"]))
    tool_choice = body.get("tool_choice") or {}
    output_format = (body.get("output_config") or {}).get("format") or {}
    return CompletionRequest(
        messages=messages,
        tools=tools,
        temperature=body.get("temperature"),
        max_output_tokens=body.get("max_tokens"),
        schema=output_format.get("schema"),
        tool_choice=tool_choice.get("name") or _TOOL_CHOICES.get(tool_choice.get("type", "")),
        parallel_calls=not tool_choice.get("disable_parallel_tool_use"),
    )


def write_response(response: ModelResponse, request_body: Json) -> Json:
    usage = response.usage
    return {
        "id": shared.generate_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": request_body.get("model", ""),
        "content": _write_assistant_content(response.message, keep_invalid=True),
        "stop_reason": _STOP_REASONS[response.finish],
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        },
    }


def encode_stream(body: Json) -> Iterator[bytes]:
    yield write_event({"type": "message_start", "message": {**body, "content": [], "stop_reason": None}})
    for index, block in enumerate(body["content"]):
        empty_block = dict(block)
        deltas = []
        for field in ("text", "thinking", "signature"):
            if isinstance(block.get(field), str):
                empty_block[field] = ""
                deltas.append({"type": f"{field}_delta", field: block[field]})
        if "input" in block:
            empty_block["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": encode_json(block["input"]).decode()})
        yield write_event({"type": "content_block_start", "index": index, "content_block": empty_block})
        for delta in deltas:
            yield write_event({"type": "content_block_delta", "index": index, "delta": delta})
        yield write_event({"type": "content_block_stop", "index": index})
    stop_delta = {"stop_reason": body.get("stop_reason") or "end_turn", "stop_sequence": body.get("stop_sequence")}
    usage = body.get("usage") or {"output_tokens": 0}
    yield write_event({"type": "message_delta", "delta": stop_delta, "usage": usage})
    yield write_event({"type": "message_stop"})


def _add_cache_breakpoints(system_blocks: list[Any], messages: list[Json]) -> None:
    """Set `cache_control` on the last block of the system prompt and of the latest user messages."""
    user_contents = [message["content"] for message in messages if message["role"] == "user"]
    for blocks in (system_blocks, *user_contents[-_CACHED_USER_MESSAGE_COUNT:]):
        if blocks:
            blocks[-1] = {**decode_json(bytes(blocks[-1])), "cache_control": {"type": "ephemeral"}}


def _write_block(block: Block, blobs: Blobs) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if block.kind != "image":
        raise ProviderError(f"format anthropic does not support {block.kind}; set the model's modalities to [image]")
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": block.mime, "data": shared.encode_base64(block, blobs)},
    }


def _write_assistant_content(message: Message, *, keep_invalid: bool = False) -> list[Json]:
    call_blocks = []
    for call in message.calls:
        # `input` must be an object, and an agent would execute the call if that object were empty.
        arguments = {"invalid_json": call.raw} if keep_invalid and call.problem else call.arguments
        call_blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments, **call.extra})
    text_blocks = [{"type": "text", "text": message.text}] if message.text.strip() else []
    return shared.merge_tool_calls(message.extra.get("content") or text_blocks, call_blocks)


def _write_tool_choice(request: CompletionRequest) -> Json:
    tool_choice: Json
    match request.tool_choice:
        case "none":
            return {"type": "none"}
        case None:
            tool_choice = {"type": "auto"}
        case "required":
            tool_choice = {"type": "any"}
        case tool_name:
            tool_choice = {"type": "tool", "name": tool_name}
    return {**tool_choice, "disable_parallel_tool_use": not request.parallel_calls}


def _set_streamed_field(block: Json, field: str, text: str) -> None:
    if field != "partial_json":
        block[field] = (block.get(field) or "") + text
    elif text:
        arguments, original_text, _ = parse_tool_arguments(text)
        block["input"] = arguments if original_text is None else original_text


def _read_assistant_message(content: Any, *, is_truncated: bool = False) -> Message:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls = []
    # The blocks to send back in later requests, with None at the index of each tool call.
    provider_blocks: list[Json | None] = []
    for block in blocks:
        is_call = block["type"] == "tool_use"
        if is_call:
            calls.append(_read_tool_call(block, is_truncated=is_truncated and block is blocks[-1]))
        # The API rejects a text block that contains only whitespace (litellm 1.116.0, anthropic/common_utils.py).
        if block["type"] != "text" or block["text"].strip():
            provider_blocks.append(None if is_call else block)
    has_non_text_block = any(block is not None and block["type"] != "text" for block in provider_blocks)
    return Message(
        role="assistant",
        content=[Text(text)] if text else [],
        calls=calls,
        reasoning="\n".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
        extra={"content": provider_blocks} if has_non_text_block else {},
    )


def _read_tool_call(block: Json, *, is_truncated: bool) -> ToolCall:
    extra_fields = shared.filter_fields(block, {"type", "id", "name", "input"})
    # A truncated `input` is discarded, because the server may complete it to valid JSON (unverified).
    wire_arguments = None if is_truncated else block.get("input")
    return shared.build_tool_call(
        block.get("id"), block.get("name"), wire_arguments, extra_fields, is_truncated=is_truncated, expects_object=True
    )


def _read_messages(wire_message: Json, blobs: Blobs) -> Iterator[Message]:
    """Yield one message for each tool result in `wire_message`, and then one for its remaining content."""
    content = wire_message["content"]
    if wire_message["role"] == "assistant":
        yield _read_assistant_message(content)
        return
    if isinstance(content, list):
        for block in content:
            if block["type"] == "tool_result":
                yield Message(
                    role="tool",
                    content=shared.read_content(block.get("content"), blobs),
                    call_id=str(block["tool_use_id"]),
                    is_error=bool(block.get("is_error")),
                )
        content = [block for block in content if block["type"] != "tool_result"]
    if content:
        yield Message(role=shared.read_role(wire_message["role"]), content=shared.read_content(content, blobs))

"""The codec for OpenAI's Responses API. It is stateless: each request contains the whole conversation."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Raw

from thrice.core import Blobs, Block, CompletionRequest, Json, Message, ModelResponse, ProviderError, Text, ToolSpec
from thrice.models._formats import _responses_tools as tools
from thrice.models._formats import _shared as shared
from thrice.models._formats._codec import WireResponse
from thrice.models._formats._finish import build_response, read_stop_cause
from thrice.models._formats._sse import write_event
from thrice.models._formats._token_data import read_token_data

PATH = "/responses"
STREAM_FIELDS: Json = {"stream": True}
MAX_TOKENS_FIELDS: tuple[str, ...] = ("max_output_tokens",)
build_headers = shared.build_bearer_headers

_INCOMPLETE_REASONS = {"length": "max_output_tokens", "filtered": "content_filter"}
_STREAMED_CALL_FIELDS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
"""For each type of call item, the field that is streamed and the prefix of its event names."""


def write_message(message: Message, blobs: Blobs) -> list[Json]:
    """Return the input items of `message`."""
    if message.role == "assistant":
        text_items = [_write_text_item(message.text)] if message.text else []
        call_items = [tools.write_tool_call(call) for call in message.calls]
        items = shared.merge_tool_calls(message.extra.get("output") or text_items, call_items)
        # The API rejects a reasoning item that no item follows (continuedev/continue#8933).
        if items and items[-1].get("type") == "reasoning":
            items.append(_write_text_item(shared.EMPTY_MESSAGE_TEXT))
        return items
    is_text_only = all(isinstance(block, Text) for block in message.content)
    content = message.text if is_text_only else [_write_block(block, blobs) for block in message.content]
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": content}]
    return [{"type": "message", "role": message.role, "content": content}]


def write_request(request: CompletionRequest, encoded_messages: Sequence[Sequence[Raw]]) -> Json:
    items = list(itertools.chain.from_iterable(encoded_messages))
    body: Json = {"input": items, "store": False, "include": ["reasoning.encrypted_content"]}
    if request.tools:
        body["tools"] = [_write_tool(tool) for tool in request.tools]
        if request.tool_choice in ("none", "required"):
            body["tool_choice"] = request.tool_choice
        elif request.tool_choice:
            body["tool_choice"] = {"type": "function", "name": request.tool_choice}
        if not request.parallel_calls:
            body["parallel_tool_calls"] = False
    if request.schema:
        body["text"] = {"format": {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": False}}
    return body


def accumulate_stream(events: Iterable[Json | None]) -> Json:
    items = []
    for event in filter(None, events):
        match event:
            case {"type": "response.output_item.done"}:
                items.append(event["item"])
            case {"type": "response.completed" | "response.incomplete" | "response.failed", "response": dict(body)}:
                return {**body, "output": body.get("output") or items}
            case {"type": "error"} | {"error": dict()}:
                return event
    raise EOFError


def read_response(body: Json) -> WireResponse:
    status = body.get("status")
    incomplete_reason = (body.get("incomplete_details") or {}).get("reason")
    if status not in (None, "completed") and not (status == "incomplete" and incomplete_reason):
        raise ValueError(f"the response status is {status!r}")
    cause = read_stop_cause(incomplete_reason)
    token_data = read_token_data(_extract_logprobs(body["output"]))
    message = _read_assistant_message(body["output"], is_truncated=cause.is_truncation)
    wire_usage = body.get("usage")
    usage = shared.build_usage(
        wire_usage,
        input_tokens=shared.read_token_count(wire_usage, "input_tokens"),
        output_tokens=shared.read_token_count(wire_usage, "output_tokens"),
        cache_read_tokens=shared.read_token_count(wire_usage, "input_tokens_details", "cached_tokens"),
        cache_write_tokens=shared.read_token_count(wire_usage, "input_tokens_details", "cache_write_tokens"),
    )
    return build_response(message, cause, incomplete_reason, usage, token_data)


def replace_response_text(body: Json, answer: str, reasoning: str) -> None:
    for item in body["output"]:
        if item.get("type", "message") == "message":
            item["content"] = _write_text_item(answer)["content"]
            answer = ""


def read_request(body: Json, blobs: Blobs) -> CompletionRequest:
    messages = []
    if body.get("instructions"):
        messages.append(Message.of("system", str(body["instructions"])))
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    for is_assistant, group in itertools.groupby(items, _is_assistant_item):
        if is_assistant:
            messages.append(_read_assistant_message(list(group)))
            continue
        for item in group:
            message = _read_input_item(item, blobs)
            if message is not None:
                messages.append(message)
    wire_choice = body.get("tool_choice")
    output_format = (body.get("text") or {}).get("format") or {}
    return CompletionRequest(
        messages=messages,
        tools=[tools.build_tool_spec(name, tool) for name, tool in tools.collect_client_tools(body).items()],
        temperature=body.get("temperature"),
        max_output_tokens=body.get("max_output_tokens"),
        schema=output_format.get("schema"),
        tool_choice=wire_choice.get("name") if isinstance(wire_choice, dict) else shared.read_tool_choice(wire_choice),
        parallel_calls=body.get("parallel_tool_calls") is not False,
    )


def write_response(response: ModelResponse, request_body: Json) -> Json:
    message = response.message
    client_tools = tools.collect_client_tools(request_body)
    text_items = []
    if message.text:
        text_items.append({"id": shared.generate_id("msg_"), "status": "completed", **_write_text_item(message.text)})
    call_items = []
    for call in message.calls:
        call_item = tools.write_tool_call(call, client_tools.get(call.name), keep_invalid=True)
        call_items.append({"id": shared.generate_id("fc_"), "status": "completed", **call_item})
    incomplete_reason = _INCOMPLETE_REASONS.get(response.finish)
    usage = response.usage
    return {
        "id": shared.generate_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request_body.get("model", ""),
        "status": "incomplete" if incomplete_reason else "completed",
        "incomplete_details": {"reason": incomplete_reason} if incomplete_reason else None,
        "output": shared.merge_tool_calls(message.extra.get("output") or text_items, call_items),
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.tokens,
        },
    }


def encode_stream(body: Json) -> Iterator[bytes]:
    initial_body: Json = {**body, "status": "in_progress", "output": [], "usage": None}
    events: list[Json] = [{"type": "response.created", "response": initial_body}]
    for index, item in enumerate(body["output"]):
        for event in _iter_item_events(item):
            events.append({"output_index": index, **event})
    events.append({"type": f"response.{body.get('status') or 'completed'}", "response": body})
    return (write_event({**event, "sequence_number": index}) for index, event in enumerate(events))


def _iter_item_events(item: Json) -> Iterator[Json]:
    empty_item = dict(item)
    content_events: list[tuple[str, Json]] = []
    if item["type"] in _STREAMED_CALL_FIELDS:
        field, event_prefix = _STREAMED_CALL_FIELDS[item["type"]]
        empty_item[field] = ""
        content_events.append((f"{event_prefix}.delta", {"delta": item[field]}))
        content_events.append((f"{event_prefix}.done", {field: item[field]}))
    elif item["type"] == "message":
        empty_item["content"] = []
        for index, part in enumerate(item["content"]):
            field = "refusal" if "refusal" in part else "text"
            content_events += [
                ("content_part.added", {"content_index": index, "part": {**part, field: ""}}),
                (f"{part['type']}.delta", {"content_index": index, "delta": part[field], "logprobs": []}),
                (f"{part['type']}.done", {"content_index": index, field: part[field], "logprobs": []}),
                ("content_part.done", {"content_index": index, "part": part}),
            ]
    yield {"type": "response.output_item.added", "item": empty_item}
    for event_name, fields in content_events:
        yield {"type": f"response.{event_name}", "item_id": item.get("id"), **fields}
    yield {"type": "response.output_item.done", "item": item}


def _write_tool(tool: ToolSpec) -> Json:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        # The default value of `strict` makes every optional argument required (unverified).
        "strict": False,
    }


def _write_text_item(text: str) -> Json:
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }


def _write_block(block: Block, blobs: Blobs) -> Json:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    if block.kind == "image":
        return {"type": "input_image", "image_url": shared.encode_data_url(block, blobs), "detail": "auto"}
    raise ProviderError(f"format responses does not support {block.kind}; set the model's modalities to [image]")


def _extract_logprobs(items: list[Json]) -> list[Json]:
    """Remove and return the log probabilities in `items`, so that later requests do not repeat them."""
    entries = []
    for item in items:
        content = item.get("content")
        for part in content if isinstance(content, list) else ():
            if isinstance(part, dict) and part.get("logprobs"):
                entries += part["logprobs"]
                part["logprobs"] = []
    return entries


def _is_assistant_item(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") == "reasoning" or tools.is_client_call(item)


def _read_assistant_message(items: list[Json], *, is_truncated: bool = False) -> Message:
    texts = []
    reasoning_texts = []
    calls = []
    # The items to send back in later requests, with None at the index of each tool call.
    provider_items: list[Json | None] = []
    for item in items:
        if tools.is_client_call(item):
            calls.append(tools.read_tool_call(item, is_truncated=is_truncated and item is items[-1]))
            provider_items.append(None)
            continue
        provider_items.append(item)
        match item.get("type", "message"):
            case "message":
                texts.append(shared.extract_text(item.get("content")))
            case "reasoning":
                reasoning_texts.append(shared.extract_text(item.get("content") or item.get("summary")))
    text = "\n".join(filter(None, texts))
    return Message(
        role="assistant",
        content=[Text(text)] if text else [],
        calls=calls,
        reasoning="\n".join(filter(None, reasoning_texts)),
        extra={"output": provider_items} if any(provider_items) else {},
    )


def _read_input_item(item: Json, blobs: Blobs) -> Message | None:
    if item.get("type") in tools.RESULT_ITEM_TYPES and item.get("call_id"):
        if "tools" in item:
            tool_names = ", ".join(tools.collect_client_tools(item))
            output = f"Now available: {tool_names or 'nothing'}"
        else:
            output = item["output"]
        return Message(role="tool", call_id=str(item["call_id"]), content=shared.read_content(output, blobs))
    if item.get("type", "message") == "message":
        return Message(role=shared.read_role(item["role"]), content=shared.read_content(item["content"], blobs))
    return None

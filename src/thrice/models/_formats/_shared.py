"""Encoding and decoding functions that several wire formats share."""

import base64
import secrets
from collections.abc import Container, Iterable
from typing import Any, Literal

from thrice.core import Blobs, Block, Json, Media, Modality, Text, ToolCall, Usage
from thrice.models._json import encode_json, parse_tool_arguments

EMPTY_PARAMETERS_SCHEMA: Json = {"type": "object", "properties": {}}
EMPTY_MESSAGE_TEXT = "(no content)"
"""The text of an earlier assistant message without any, for APIs that reject an empty message."""
_MAX_COUNT_DIGITS = 12
_MAX_COUNT = 10**_MAX_COUNT_DIGITS
_ID_BYTES = 12
_MODALITIES: dict[str, Modality] = {"image": "image", "audio": "audio", "video": "video"}


def build_bearer_headers(api_key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {api_key}"} if api_key else {}


def generate_id(prefix: str) -> str:
    return prefix + secrets.token_hex(_ID_BYTES)


def filter_fields(fields: Json, excluded_names: Container[str] = ()) -> Json:
    """Return `fields` without `excluded_names`, and without values that are None or an empty list."""
    return {name: value for name, value in fields.items() if name not in excluded_names and value not in (None, [])}


def build_tool_call(
    call_id: Any,
    name: Any,
    wire_arguments: Any,
    extra_fields: Json,
    *,
    is_truncated: bool = False,
    expects_object: bool = False,
) -> ToolCall:
    """Build a `ToolCall` from the unvalidated fields of a response.

    Args:
        call_id: The id of the call, if the server sent one.
        name: The name of the tool.
        wire_arguments: The arguments as the server sent them.
        extra_fields: Provider-specific fields, which later requests send back.
        is_truncated: The response reached its token limit during this call, so empty arguments are an error.
        expects_object: The wire format specifies arguments as a JSON object instead of text.
    """
    arguments, original_text, error_message = parse_tool_arguments(wire_arguments)
    if isinstance(wire_arguments, dict) and not expects_object:
        original_text = encode_json(wire_arguments).decode()
    if is_truncated and not arguments:
        original_text = original_text or ""
        error_message = "the reply reached its token limit before the arguments were complete"
    return ToolCall(
        id=str(call_id or ""),
        name=str(name or "unnamed"),
        arguments=arguments,
        raw=original_text,
        problem=error_message,
        extra=extra_fields,
    )


def write_arguments(call: ToolCall, *, keep_invalid: bool = False) -> str:
    """Return the arguments of `call` as valid JSON, because servers reject a history that contains invalid JSON.

    With `keep_invalid`, which is for responses to an agent, invalid arguments are returned as the model sent them.
    """
    if keep_invalid and call.problem:
        return call.raw or "{"
    return encode_json(call.arguments).decode()


def merge_tool_calls(provider_items: Iterable[Json | None], calls: Iterable[Json]) -> list[Json]:
    """Replace each None in `provider_items` with the next of `calls`, and append the remaining calls."""
    remaining_calls = iter(calls)
    merged_items = []
    for provider_item in provider_items:
        item = provider_item or next(remaining_calls, None)
        if item:
            merged_items.append(item)
    merged_items.extend(remaining_calls)
    return merged_items


def read_tool_choice(choice: Any) -> str | None:
    """Return `choice` as a string, or None if it is the default, `auto`."""
    return None if choice in (None, "auto") else str(choice)


def read_token_count(wire_usage: Any, *key_path: str) -> int:
    """Return the token count at `key_path` in `wire_usage`, or 0 if it is missing or invalid."""
    value = wire_usage
    for key in key_path:
        if not isinstance(value, dict) or key not in value:
            return 0
        value = value[key]
    if type(value) is int:
        return value if 0 <= value < _MAX_COUNT else 0
    digits = str(value).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) <= _MAX_COUNT_DIGITS else 0


def build_usage(
    wire_usage: Any, input_tokens: int, output_tokens: int, cache_read_tokens: int, cache_write_tokens: int
) -> Usage:
    """Build a `Usage` from the token counts, with the cost in `wire_usage` if that is valid."""
    cached_tokens = cache_read_tokens + cache_write_tokens
    if input_tokens < cached_tokens:
        # Some servers exclude cached tokens from the input count (unverified).
        input_tokens += cached_tokens
    return Usage(
        input=input_tokens,
        output=output_tokens,
        cache_read=cache_read_tokens,
        cache_write=cache_write_tokens,
        cost=_read_cost(wire_usage) if isinstance(wire_usage, dict) else None,
    )


def _read_cost(wire_usage: Json) -> float | None:
    cost = _read_amount(wire_usage.get("cost"))
    if not wire_usage.get("is_byok"):
        return cost
    # With the user's own provider key, OpenRouter's `cost` is only its fee (openrouter 1.3.277, chatusage.py).
    details = wire_usage.get("cost_details")
    upstream_cost = _read_amount(details.get("upstream_inference_cost")) if isinstance(details, dict) else None
    return upstream_cost + (cost or 0) if upstream_cost else None


def _read_amount(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < _MAX_COUNT else None


def encode_base64(media: Media, blobs: Blobs) -> str:
    return base64.b64encode(blobs.get(media.blob)).decode()


def encode_data_url(media: Media, blobs: Blobs) -> str:
    return f"data:{media.mime};base64,{encode_base64(media, blobs)}"


def read_role(wire_role: Any) -> Literal["system", "user", "assistant"]:
    if wire_role in ("system", "developer"):
        return "system"
    return "assistant" if wire_role == "assistant" else "user"


def read_content(content: Any, blobs: Blobs) -> list[Block]:
    """Decode the `content` of a request message in any wire format, storing its media in `blobs`."""
    if not isinstance(content, list):
        return [Text(str(content))] if content else []
    return [_read_content_part(part, blobs) for part in content]


def extract_text(content: Any) -> str:
    """Return the text of `content`, which is a string, a content part or a list of parts."""
    if isinstance(content, list):
        return "".join(map(extract_text, content))
    if isinstance(content, dict):
        return extract_text(content.get("text") or content.get("summary") or content.get("refusal"))
    return "" if content is None else str(content)


def _read_content_part(part: Any, blobs: Blobs) -> Block:
    match part:
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return Text(text)
        case {"image_url": {"url": str(url)} | str(url)} | {"video_url": {"url": str(url)}}:
            return _read_media_url(url, blobs)
        case {"source": {"type": "base64", "media_type": str(mime_type), "data": str(data)}}:
            return _store_media(mime_type, data, blobs)
        case {"input_audio": {"data": str(data), "format": str(audio_format)}}:
            return _store_media("audio/mpeg" if audio_format == "mp3" else f"audio/{audio_format}", data, blobs)
    return Text(f"[a part of type {part.get('type')}]")


def _read_media_url(url: str, blobs: Blobs) -> Block:
    """Decode a data URL. Any other `url` becomes a text placeholder and is never fetched."""
    mime_type, separator, data = url.removeprefix("data:").partition(";base64,")
    if separator and url.startswith("data:"):
        return _store_media(mime_type, data, blobs)
    return Text(f"[media at {url}]")


def _store_media(mime_type: str, base64_data: str, blobs: Blobs) -> Block:
    modality = _MODALITIES.get(mime_type.partition("/")[0])
    if modality is None:
        return Text(f"[a file of type {mime_type}]")
    return Media(modality, mime_type, blobs.put(base64.b64decode(base64_data)))

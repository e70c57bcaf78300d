"""JSON encoding and decoding that tolerates the malformed output of models and their servers."""

import json
import re
from typing import Any

import msgspec

from thrice.core import Json

MAX_DEPTH = 128
_LENIENT_DECODER = json.JSONDecoder(strict=False)
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_TRAILING_PUNCTUATION = re.compile(r"""[\s"'`,;}\]]*""")


def decode_json(data: bytes) -> Any:
    """Decode the JSON in `data`, which may contain invalid UTF-8, lone surrogates or NaN (decoded as None).

    Raises:
        ValueError: `data` is not JSON, or is nested too deeply.
    """
    try:
        try:
            return msgspec.json.decode(data)
        except ValueError:
            return json.loads(data.decode("utf-8-sig", "replace"), strict=False, parse_constant=lambda _: None)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def decode_storable_json(data: bytes) -> Any:
    """Decode the JSON in `data`, replacing lone surrogates with U+FFFD so that the value can be stored.

    Raises:
        ValueError: `data` is not JSON, or is nested too deeply.
    """
    try:
        return msgspec.json.decode(data)
    except ValueError, RecursionError:
        return decode_json(encode_json(decode_json(data)))


def encode_json(value: Any) -> bytes:
    """Encode `value` as UTF-8 JSON. Surrogate pairs are combined, and a lone surrogate becomes U+FFFD."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def parse_tool_arguments(wire_arguments: Any) -> tuple[Json, str | None, str | None]:
    """Parse the arguments of a tool call, which a server sends as text, as an object or as None.

    A repair only removes wrapping and never infers content, so a truncated call is never executed.

    Returns:
        The arguments; the original text if it was repaired or invalid; and the error message if it was invalid.
        The agent receives that message.
    """
    if isinstance(wire_arguments, str):
        text = wire_arguments
    elif wire_arguments is None:
        text = ""
    else:
        text = encode_json(wire_arguments).decode()
    original_text = None
    try:
        try:
            arguments = msgspec.json.decode(text, type=dict)
        except ValueError:
            arguments = decode_json(encode_json(_unwrap_arguments(text)))
            original_text = text
        check_depth(arguments, text.count("{") + text.count("["))
    except RecursionError:
        return {}, text, f"the arguments are nested deeper than the limit of {MAX_DEPTH} levels"
    except ValueError as error:
        return {}, text, f"the arguments are not one valid JSON object: {error}"
    return arguments, original_text, None


def _unwrap_arguments(text: str) -> Json:
    text = text.strip()
    fence_match = _CODE_FENCE.fullmatch(text)
    if fence_match:
        text = fence_match[1].strip()
    if text in ("", "null", "[]"):
        return {}
    first_value, end_index = _LENIENT_DECODER.raw_decode(text)
    if isinstance(first_value, str) and end_index == len(text):
        return _unwrap_arguments(first_value)
    if not isinstance(first_value, dict):
        raise ValueError(f"found {type(first_value).__name__}")
    # Raises ValueError for NaN and Infinity.
    json.dumps(first_value, allow_nan=False)
    if _TRAILING_PUNCTUATION.fullmatch(text, end_index):
        return first_value
    # Some servers stream `{}` before the real arguments, or send the whole text twice.
    second_value = _unwrap_arguments(text[end_index:])
    if first_value and second_value and first_value != second_value:
        raise ValueError("found two objects")
    return first_value or second_value


def check_depth(value: Any, bracket_count: int) -> None:
    """Raise `ValueError` if `value` is nested deeper than `MAX_DEPTH`, because it could not be stored or pickled.

    `bracket_count`, the number of opening brackets in the JSON text, bounds the depth and avoids most traversals.
    """
    if bracket_count <= MAX_DEPTH:
        return
    current_level = [value]
    for _ in range(MAX_DEPTH + 1):
        next_level: list[Any] = []
        for item in current_level:
            if isinstance(item, dict):
                next_level.extend(item.values())
            elif isinstance(item, list):
                next_level.extend(item)
        if not next_level:
            return
        current_level = next_level
    raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels")

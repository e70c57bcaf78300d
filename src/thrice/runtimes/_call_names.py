"""Replaces the invalid tool names that a model generated, because strict providers reject them in a history."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from thrice.core import Message, ToolSpec

PLACEHOLDER_TOOL_NAME = "invalid_tool_name"
# openai 3.79, types/shared_params/function_definition.py
_VALID_NAME_PATTERN = re.compile(r"[A-Za-z0-9_-]{1,64}")


def is_call_name_invalid(name: str, tools: Sequence[ToolSpec]) -> bool:
    """Return True if `name` has an invalid character or length, and is not the name of one of `tools`."""
    return not _VALID_NAME_PATTERN.fullmatch(name) and all(tool.name != name for tool in tools)


def replace_invalid_call_names(message: Message, tools: Sequence[ToolSpec]) -> Message:
    """Return `message` with `PLACEHOLDER_TOOL_NAME` for each invalid name, or unchanged if all are valid."""
    if not any(is_call_name_invalid(call.name, tools) for call in message.calls):
        return message
    calls = []
    for call in message.calls:
        calls.append(replace(call, name=PLACEHOLDER_TOOL_NAME) if is_call_name_invalid(call.name, tools) else call)
    return replace(message, calls=calls)

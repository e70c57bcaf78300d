"""Prompt caching for Claude behind a Chat Completions endpoint, which caches only up to `cache_control` markers.

Source: inspect-ai 0.3.299, model/_providers/openrouter.py. A request may have at most four markers.
"""

from typing import Any

from thrice.core import Json
from thrice.models._json import decode_json

_HISTORY_BREAKPOINT_COUNT = 2


def add_chat_cache_breakpoints(body: Json) -> None:
    """Mark the system prompt in `body`, and the last message before each of the two latest responses.

    The earlier marker is where the previous request ended, so its cache entry is found after any number of results.
    """
    messages = body["messages"]
    breakpoint_count = 0
    needs_breakpoint = True
    for index in reversed(range(len(messages))):
        message = decode_json(bytes(messages[index]))
        if message["role"] == "assistant":
            needs_breakpoint = True
        elif needs_breakpoint and _mark_last_text(message):
            messages[index] = message
            needs_breakpoint = False
            breakpoint_count += 1
        if breakpoint_count == _HISTORY_BREAKPOINT_COUNT:
            break
    if messages and not isinstance(messages[0], dict):
        first_message = decode_json(bytes(messages[0]))
        if first_message["role"] == "system" and _mark_last_text(first_message):
            messages[0] = first_message


def _mark_last_text(message: Json) -> bool:
    """Set `cache_control` on the last text of `message`. Return False if it has none."""
    content = message["content"]
    parts: list[Any] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for part in reversed(parts):
        if part.get("text", "").strip():
            part["cache_control"] = {"type": "ephemeral"}
            message["content"] = parts
            return True
    return False

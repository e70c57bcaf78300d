"""Chunking, excerpting and editing of long text fields."""

from typing import Annotated, Any

from pydantic import Field

from thrice.world.kit import ServiceError

_CHUNK_CHARS = 4000
_EXCERPT_CHARS = 160
_EXCERPT_LEADING_CHARS = 40

RankedQuery = Annotated[str, Field(max_length=500, description="Keywords; results need not hold them all")]
TextOffset = Annotated[int, Field(ge=0, description="To read on: the last result's next_start")]


def get_text_chunk(text: str, start: int) -> dict[str, Any]:
    """Return up to `_CHUNK_CHARS` of `text` from index `start`, with `next_start` and `length` if more remains."""
    end = start + _CHUNK_CHARS
    chunk: dict[str, Any] = {"text": text[start:end]}
    if end < len(text):
        chunk |= {"next_start": end, "length": len(text)}
    return chunk


def extract_excerpt(text: str, query: str) -> str:
    """Return an excerpt of `text` around the first keyword of `query` that it contains, or else from its start."""
    lowercase_text = text.lower()
    start = 0
    for keyword in query.lower().split():
        match_index = lowercase_text.find(keyword.strip('"'))
        if match_index >= 0:
            start = max(0, match_index - _EXCERPT_LEADING_CHARS)
            break
    end = start + _EXCERPT_CHARS
    prefix = "…" if start else ""
    suffix = "…" if end < len(text) else ""
    return prefix + text[start:end] + suffix


def replace_once(text: str, old: str, new: str) -> str:
    """Replace `old` with `new` in `text`. Raise `ServiceError` (409) unless `old` occurs exactly once."""
    match_count = text.count(old)
    if match_count != 1:
        raise ServiceError(409, f"the text to replace must occur exactly once, and occurs {match_count} times")
    return text.replace(old, new)

"""Normalizes, searches and quotes an agent's text in linear time."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

_MAX_QUOTED_CHARS = 200
_FULL_WIDTH_CODE_POINTS = range(0xFF01, 0xFF5F)
_FULL_WIDTH_OFFSET = 0xFEE0

# A translation table, because Unicode normalization takes quadratic time on a sequence of combining marks.
_ASCII_TRANSLATION = {
    **{code_point: code_point - _FULL_WIDTH_OFFSET for code_point in _FULL_WIDTH_CODE_POINTS},
    **str.maketrans("‘’“”‐‑‒–−\u00a0\u2009\u202f\u3000", "''\"\"-----    ", "\u00ad\u200b\u200c\u200d\u2060\ufeff"),
}


def normalize_typography(text: str) -> str:
    """Replace full-width and typographic characters in `text` with ASCII, and remove invisible characters."""
    return text if text.isascii() else text.translate(_ASCII_TRANSLATION)


def normalize_text(text: str) -> str:
    """Normalize `text` for comparison: fold case, width and whitespace, and remove Markdown's `*` and backticks."""
    return " ".join(normalize_typography(text).casefold().replace("*", "").replace("`", "").split())


def flatten_to_text(value: Any) -> str:
    """Return all non-null scalars in the JSON `value` as text, one per line. Object keys are omitted."""
    return value if isinstance(value, str) else "\n".join(_iter_scalars(value))


def _iter_scalars(value: Any) -> Iterator[str]:
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            stack.extend(reversed(item.values()))
        elif isinstance(item, list):
            stack.extend(reversed(item))
        elif item is not None:
            yield str(item)


def quote_value(value: Any) -> str:
    """Format `value` for a verdict's detail: one line of JSON, truncated to 200 characters, or `nothing` for None."""
    if value is None:
        return "nothing"
    if isinstance(value, str):
        value = value[: _MAX_QUOTED_CHARS + 1]
    text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return text if len(text) <= _MAX_QUOTED_CHARS else f"{text[:_MAX_QUOTED_CHARS]}…"


@lru_cache(maxsize=1024)
def compile_regex(pattern: str, *, ignore_case: bool = True) -> Any:
    """Compile `pattern` with RE2, which never backtracks. Raise `ValueError` if it is invalid."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"invalid regex: {reason} (RE2 syntax has no lookaround or backreferences)") from error

"""Line diffs of the records and files that an attempt changed."""

from difflib import unified_diff
from itertools import islice

import msgspec
from msgspec import Struct, field

from thrice.core import Change

MAX_DIFF_BYTES = 200_000
MAX_DIFF_LINES = 2_000
"""Longer texts are not compared, because the time is quadratic in their length."""
_DIFF_HEADER_LINE_COUNT = 3


class Diff(Struct, kw_only=True, omit_defaults=True):
    """The change to one record or file."""

    name: str
    operation: str = field(name="how")
    lines: list[str] = []
    """Each line starts with `+`, `-`, a space, or `@` for the start of a hunk."""
    note: str = ""
    before_url: str = field(default="", name="before")
    after_url: str = field(default="", name="after")
    """For a file, the relative URLs of its two versions."""


def format_value(value: object) -> str:
    """Return a string unchanged and any other `value` as JSON text, so that the browser cannot round or reorder it."""
    if isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value)).decode()


def classify_change(before: object, after: object) -> str:
    if before is None:
        return "created"
    return "deleted" if after is None else "updated"


def build_record_diff(change: Change) -> Diff:
    name = f"{change.service}.{change.collection} {change.key}"
    diff = Diff(name=name, operation=classify_change(change.before, change.after))
    before_text = "" if change.before is None else format_value(change.before)
    after_text = "" if change.after is None else format_value(change.after)
    add_line_diff(diff, before_text, after_text)
    return diff


def add_line_diff(diff: Diff, before_text: str, after_text: str) -> None:
    """Set `diff.lines`, or set `diff.note` to the reason why there are none."""
    before_lines, after_lines = before_text.splitlines(), after_text.splitlines()
    if max(len(before_lines), len(after_lines)) > MAX_DIFF_LINES:
        diff.note = f"Too long to compare: over {MAX_DIFF_LINES:,} lines."
    elif before_lines == after_lines and diff.operation == "updated":
        diff.note = "Only the line endings differ."
    else:
        diff.lines = list(islice(unified_diff(before_lines, after_lines, lineterm=""), _DIFF_HEADER_LINE_COUNT, None))

"""Base exceptions, and helpers that format error messages."""

import difflib
import re
import traceback
from collections.abc import Iterable
from pathlib import Path

_MAX_LISTED_CHOICES = 30
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class ThriceError(Exception):
    """An expected failure. Its message is self-contained, so the CLI prints it without a traceback."""


class InputError(ThriceError):
    """Invalid usage or input. The message names the file, the line and the cause."""


def format_unknown_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """Return the error message for a `name` that is not in `choices`, listing the valid or the closest names."""
    names = sorted(choices)
    if not names:
        return f"unknown {kind} {name!r}; there are none to choose from"
    if len(names) <= _MAX_LISTED_CHOICES:
        return f"unknown {kind} {name!r}; choose from {', '.join(names)}"
    closest_names = difflib.get_close_matches(str(name), names, n=3, cutoff=0)
    return f"unknown {kind} {name!r}; the nearest are {', '.join(closest_names)}"


def escape_control_characters(text: str) -> str:
    """Escape control characters, bidirectional overrides and surrogates in `text`. Line feeds and tabs are kept."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def describe_exception(error: BaseException, within: Path | None = None) -> str:
    """Format an exception from third-party code as `file:line: Type: message`.

    Args:
        error: The exception.
        within: The location is the deepest frame under this directory. Default: the deepest frame.
    """
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}"
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    matching_frames = [frame for frame in frames if within and Path(frame[0]).is_relative_to(within)]
    location = ""
    if frames:
        filename, line = (matching_frames or frames)[-1]
        location = f"{filename}:{line}: "
    if isinstance(error, SystemExit):
        return f"{location}exited with status {error.code or 0}"
    return f"{location}{type(error).__name__}: {error}"

"""The supported parameters of each Claude release. Source: inspect-ai 0.3.299, model/_providers/_claude.py."""

import functools
import re
from typing import NamedTuple

_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d)(?!\d)(?:[-.](\d{1,2})(?![0-9a-z]))?")
_UNVERSIONED_NAME = re.compile(r"claude-[a-z]")
_LATEST_VERSION = (99, 0)


class ClaudeRelease(NamedTuple):
    major: int
    minor: int

    @property
    def default_output_limit(self) -> int:
        """The model's maximum, except before 4.5, where the limit plus a long prompt must fit in the window."""
        if self >= (4, 6):
            return 128_000
        if self >= (4, 5):
            return 64_000
        if self >= (3, 7):
            return 32_000
        return 8192 if self >= (3, 5) else 4096

    @property
    def has_adaptive_thinking(self) -> bool:
        return self >= (4, 6)

    @property
    def accepts_temperature(self) -> bool:
        return self < (4, 7)

    @property
    def binds_thinking(self) -> bool:
        """The API rejects a thinking block if the messages before it have changed."""
        return self >= (5, 1)


@functools.cache
def parse_claude_release(model_name: str) -> ClaudeRelease | None:
    """Return the release in `model_name`, or None for another model. A name without a version is the latest."""
    name = model_name.lower()
    match = _VERSION.search(name)
    if match:
        return ClaudeRelease(int(match[1]), int(match[2] or 0))
    return ClaudeRelease(*_LATEST_VERSION) if _UNVERSIONED_NAME.search(name) else None

"""The hashes with which a holdout freezes a task of a public suite."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

CONTENT_HASH_VERSION = 1
"""Replaces an adapter's versions in content hashes. Holdout locks depend on this value, so it never changes."""

type ToolSerializer = Callable[[str], object]
"""Maps the name of one of Thrice's workspace tools to the value that represents the tool in a hash."""


class ContentHashes(NamedTuple):
    """A task's execution and grading hashes, computed without the installed component versions."""

    execution: str
    grading: str


@runtime_checkable
class ContentHashProvider(Protocol):
    """A task whose `TaskInfo` hashes also cover component versions, and so change when Thrice is upgraded."""

    def compute_content_hashes(self, serialize_tool: ToolSerializer) -> ContentHashes:
        """Return hashes that change only when the task's own files do."""
        ...

"""The base class of every tool provider: services, file tools, sandbox tools and HTTP endpoints."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from thrice.core import Change, Json, Media, ToolSpec


@dataclass(frozen=True)
class ToolOutput:
    """The result of a tool call: text or any JSON value, with an HTTP status code."""

    value: Any
    status: int = 200
    media: list[Media] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    @classmethod
    def from_error(cls, status: int, message: str) -> ToolOutput:
        """Return an error result with the HTTP `status` and the `message` that the agent sees."""
        return cls({"error": message}, status)


class Toolset(ABC):
    """A group of tools and their state, for one attempt."""

    name: str
    tools: Sequence[ToolSpec]
    basic_tool_names: Collection[str] = ()
    """The names of the `tools` that an installed agent replaces with its own shell and file tools."""

    async def start(self) -> None:  # noqa: B027
        """Initialise the toolset. Called before the agent's time limit starts.

        Raises:
            InfraError: The toolset could not start.
        """

    @abstractmethod
    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        """Execute a tool call.

        Args:
            tool: The name of one of `tools`.
            arguments: The agent's arguments, not yet validated.

        Returns:
            The result. An invalid call returns a `ToolOutput` with status 400 or above, and does not raise.
        """

    async def get_state(self) -> Any:
        """Return the final state for the snapshot, or None if the toolset has no state."""
        return None

    async def close(self) -> None:  # noqa: B027
        """Release the toolset's resources. Called even if `start` failed."""

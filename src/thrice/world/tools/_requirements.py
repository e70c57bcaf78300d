"""The requirements of each tool, checked without starting a sandbox or importing a library."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from thrice.world._libraries import DECODER_LIBRARIES, describe_missing_library
from thrice.world.media import get_media_kind

# Not a `type` alias, which pydantic would move to `$defs` in the published task schema.
ToolName = Literal["exec", "read", "write", "edit", "glob", "grep", "screenshot", "read_media", "download"]
ALL_TOOLS: tuple[ToolName, ...] = get_args(ToolName)
FILE_TOOLS: tuple[ToolName, ...] = ("read", "write", "edit", "glob", "grep")

_SANDBOX_TOOLS = frozenset({"exec", "screenshot"})
_LIBRARIES_BY_TOOL = {"screenshot": ["playwright", "PIL", "chromium"], "read_media": ["PIL", "av", "pypdfium2"]}


def needs_sandbox(tools: Iterable[str]) -> bool:
    """Return True if any of the tool names in `tools` runs only in a sandbox."""
    return not _SANDBOX_TOOLS.isdisjoint(tools)


def missing(tools: Iterable[str], files: Iterable[str | Path] = ()) -> str:
    """Check the host for the libraries that a task needs. This does not apply to a container, which has its own.

    Args:
        tools: The names of the task's tools.
        files: The paths of the files that the agent may read.

    Returns:
        A message with the first missing library and its install command, or "" if none is missing.
    """
    tool_names = list(tools)
    required_libraries: list[str] = []
    for tool_name in tool_names:
        required_libraries += _LIBRARIES_BY_TOOL.get(tool_name, ())
    if "read" in tool_names:
        for path in files:
            kind = get_media_kind(path)
            # `read` does not decode video.
            if kind != "video":
                required_libraries += DECODER_LIBRARIES.get(kind, ())
    return describe_missing_library(required_libraries)

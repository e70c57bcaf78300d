"""The shell, file, browser and media tools."""

from thrice.world.portable.job import Refused
from thrice.world.tools._computer import Computer, GrepMode, MediaType
from thrice.world.tools._requirements import ALL_TOOLS, FILE_TOOLS, ToolName, missing, needs_sandbox
from thrice.world.tools._results import (
    BinaryFileResult,
    DownloadResult,
    EditResult,
    GlobMatch,
    GlobResult,
    GrepResult,
    ScreenshotResult,
    TextFileResult,
    WriteResult,
)
from thrice.world.tools._toolset import Tools, get_tool_spec
from thrice.world.tools._verify import VerifierResult, verify

__all__ = [
    "ALL_TOOLS",
    "FILE_TOOLS",
    "BinaryFileResult",
    "Computer",
    "DownloadResult",
    "EditResult",
    "GlobMatch",
    "GlobResult",
    "GrepMode",
    "GrepResult",
    "MediaType",
    "Refused",
    "ScreenshotResult",
    "TextFileResult",
    "ToolName",
    "Tools",
    "VerifierResult",
    "WriteResult",
    "get_tool_spec",
    "missing",
    "needs_sandbox",
    "verify",
]

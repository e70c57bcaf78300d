"""The results of `Computer` operations. A `note` tells the agent what was truncated, and how to read the remainder."""

from msgspec import Struct

from thrice.world.media import MediaFrame


class _OperationResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    pass


class TextFileResult(_OperationResult, frozen=True, kw_only=True, tag="text"):
    """Part or all of a text file, with its original line endings."""

    text: str
    first_line: int
    total_lines: int
    note: str = ""


class BinaryFileResult(_OperationResult, frozen=True, kw_only=True, tag="binary"):
    """The result of `read` for a file that is not text, an image or a PDF."""

    size_bytes: int


class WriteResult(_OperationResult, frozen=True, kw_only=True):
    size_bytes: int


class EditResult(_OperationResult, frozen=True, kw_only=True):
    replacements: int
    size_bytes: int


class GlobMatch(_OperationResult, frozen=True, kw_only=True):
    path: str
    size_bytes: int


class GlobResult(_OperationResult, frozen=True, kw_only=True):
    """The matching files in path order. Each path starts with the given directory and the pattern's literal prefix."""

    files: list[GlobMatch]
    note: str = ""


class GrepResult(_OperationResult, frozen=True, kw_only=True):
    output: str
    """In the format of `grep -r`; empty if nothing matched."""
    note: str = ""


class ScreenshotResult(_OperationResult, frozen=True, kw_only=True):
    title: str
    text: str
    frames: list[MediaFrame]
    note: str = ""


class DownloadResult(_OperationResult, frozen=True, kw_only=True):
    blob: str
    size_bytes: int
    mime: str

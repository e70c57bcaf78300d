"""The built-in tools under their native names. The docstring of each tool method is sent to the model."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec

from thrice.common import InputError, format_unknown_name
from thrice.core import Json, ToolSpec
from thrice.world._environment import TrialEnvironment
from thrice.world._toolset import ToolOutput, Toolset
from thrice.world.kit import ServiceError, ToolMethod
from thrice.world.media import DecodedMedia
from thrice.world.portable.job import Refused
from thrice.world.tools._computer import Computer, GrepMode
from thrice.world.tools._requirements import ALL_TOOLS, FILE_TOOLS, needs_sandbox
from thrice.world.tools._results import BinaryFileResult, ScreenshotResult, TextFileResult


class Tools(Toolset):
    """The toolset for the built-in tools. The workspace and the sandbox start on first use.

    Args:
        world: The attempt's environment.
        names: The tools to offer. If any needs a sandbox, paths outside the workspace resolve in the sandbox.

    Raises:
        InputError: A name is not in `ALL_TOOLS`.
    """

    version = 1

    name = "computer"
    basic_tool_names = ("exec", *FILE_TOOLS)

    def __init__(self, world: TrialEnvironment, names: Iterable[str] = FILE_TOOLS) -> None:
        tool_names = list(dict.fromkeys(names))
        self.tools = [get_tool_spec(name) for name in tool_names]
        self._computer = Computer(world, sandboxed=needs_sandbox(tool_names))

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        method = _get_tool_method(tool)
        try:
            output: ToolOutput = await method.function(self, **method.validate_arguments(arguments))
        except ServiceError as error:
            return ToolOutput.from_error(error.status, error.message)
        except Refused as error:
            return ToolOutput.from_error(error.status, str(error))
        return output

    async def exec(self, command: str, timeout_sec: float = 120) -> ToolOutput:
        """Run a command in a fresh bash shell, starting in /workspace. Files stay between calls; variables do not."""
        result = await self._computer.exec(command, timeout_sec=timeout_sec)
        value = {"exit_code": result.exit_code, "stdout": result.stdout, "stderr": result.stderr}
        notes = []
        if result.timed_out:
            notes.append("Stopped at the time limit.")
        if result.truncated:
            notes.append("The output was cut. Send it to a file, and read that in parts.")
        if notes:
            value["note"] = " ".join(notes)
        return ToolOutput(value)

    async def read(
        self, path: str, offset: int | None = None, limit: int | None = None, pages: str | None = None
    ) -> ToolOutput:
        """Read a text file, or look at an image or a PDF.

        path: Relative to the workspace, or absolute
        offset: The first line to read, counted from 1
        limit: How many lines to read
        pages: For a PDF, such as 3, 1-5 or 1,3,5
        """
        result = await self._computer.read(path, offset=offset, limit=limit, pages=pages)
        match result:
            case TextFileResult():
                return _build_text_output(result.text, result.note)
            case BinaryFileResult():
                raise Refused(f"{path} is not UTF-8 text, an image or a PDF ({result.size_bytes:,} bytes)", 415)
            case _:
                return _build_image_output(result)

    async def write(self, path: str, content: str) -> ToolOutput:
        """Create or replace a text file, and any folders that it needs."""
        result = await self._computer.write(path, content)
        return ToolOutput({"written": path, "size_bytes": result.size_bytes})

    async def edit(self, path: str, old_string: str, new_string: str, replace_all: bool = False) -> ToolOutput:
        """Replace exact text in a file.

        old_string: Must occur exactly once, unless replace_all is set
        """
        result = await self._computer.edit(path, old_string, new_string, replace_all=replace_all)
        return ToolOutput({"edited": path, "replacements": result.replacements})

    async def glob(self, pattern: str, path: str | None = None) -> ToolOutput:
        """List the files whose paths match a pattern, with their sizes.

        pattern: Such as **/* for all files, src/*.py or **/*.{md,txt}
        path: The folder to look in, if not the workspace
        """
        return ToolOutput(msgspec.to_builtins(await self._computer.glob(pattern, path=path)))

    async def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        output_mode: GrepMode = "content",
        case_insensitive: bool = False,
        context_lines: int | None = None,
        head_limit: int | None = None,
        multiline: bool = False,
    ) -> ToolOutput:
        """Search the contents of files with a regular expression.

        path: A file or folder, if not the whole workspace
        glob: Search only files that match this, such as *.py
        context_lines: Lines to show before and after each match
        head_limit: The most lines to return
        multiline: Let a match span lines
        """
        result = await self._computer.grep(
            pattern,
            path=path,
            glob=glob,
            output_mode=output_mode,
            case_insensitive=case_insensitive,
            context_lines=context_lines,
            head_limit=head_limit,
            multiline=multiline,
        )
        return _build_text_output(result.output or "No matches.", result.note)

    async def screenshot(
        self, url: str, wait_sec: float = 2, frame_count: int = 1, width: int = 1080, height: int = 720
    ) -> ToolOutput:
        """Open a page in a browser, and get its title, its text and pictures of it.

        url: A URL, or the path of a file
        wait_sec: The time that several pictures are spread over
        frame_count: Take more than one to see an animation
        """
        return _build_image_output(
            await self._computer.screenshot(url, wait_sec=wait_sec, frame_count=frame_count, width=width, height=height)
        )

    async def read_media(
        self,
        path: str,
        max_frames: int = 8,
        fps: float | None = None,
        start_sec: float = 0,
        end_sec: float | None = None,
        pages: str | None = None,
    ) -> ToolOutput:
        """Look at an image, the frames of a video or the pages of a PDF.

        fps: Frames to take for each second of video. Leave it out to spread them from start to end
        pages: For a PDF, such as 3, 1-5 or 1,3,5
        """
        return _build_image_output(
            await self._computer.read_media(
                path, max_frames=max_frames, fps=fps, start_sec=start_sec, end_sec=end_sec, pages=pages
            )
        )

    async def download(self, path: str) -> ToolOutput:
        """Hand over a file of up to 50 MB that you made. It is kept with your work; its content is not returned."""
        result = await self._computer.download(path)
        return ToolOutput({"path": path, "size_bytes": result.size_bytes, "mime": result.mime, "sha256": result.blob})


@cache
def _get_tool_method(name: str) -> ToolMethod:
    return ToolMethod(getattr(Tools, name))


@cache
def get_tool_spec(name: str) -> ToolSpec:
    """Return the name, description and parameter schema of the built-in tool `name`.

    Raises:
        InputError: `name` is not in `ALL_TOOLS`.
    """
    if name not in ALL_TOOLS:
        raise InputError(format_unknown_name("tool", name, ALL_TOOLS))
    method = _get_tool_method(name)
    return ToolSpec(name, method.description, method.schema)


def _build_text_output(text: str, note: str) -> ToolOutput:
    return ToolOutput(f"{text}\n[{note}]" if note else text)


def _build_image_output(result: DecodedMedia | ScreenshotResult) -> ToolOutput:
    metadata: dict[str, Any] = msgspec.to_builtins(result)
    for frame in metadata["frames"]:
        del frame["media"]
    return ToolOutput(metadata, media=[frame.media for frame in result.frames])

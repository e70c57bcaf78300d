"""Implements Claw-Eval's nine sandbox tools, with the published names and response formats."""

import base64
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call

from thrice.core import WORKSPACE, Json, ToolSpec
from thrice.suites.claw_eval._snapshot import format_command_result
from thrice.world import ToolOutput, Toolset, TrialEnvironment
from thrice.world.media import DecodedMedia, ImageEncoding, MediaFrame, get_mime_type
from thrice.world.tools import BinaryFileResult, Computer, GrepMode, MediaType, Refused, TextFileResult

MAX_INLINE_BYTES = 2**20
"""The largest file that a response includes as base64. A larger file would exceed any model's context window."""
_MAX_GLOB_FILES = 50
_METHOD_NAMES = {
    "Bash": "run_command",
    "Read": "read_file",
    "Write": "write_file",
    "Edit": "edit_file",
    "Glob": "glob_files",
    "Grep": "grep_files",
    "BrowserScreenshot": "take_screenshot",
    "ReadMedia": "read_media",
    "Download": "download_file",
}


class SandboxToolset(Toolset):
    """The sandbox tools. Each method's parameters are the arguments in the checkout's tool schema.

    As in the published harness, a failed call returns status 200 with `error`, and unknown arguments are ignored.
    """

    name = "sandbox"
    basic_tool_names = ("Bash", "Read", "Write", "Edit", "Glob", "Grep")

    def __init__(self, environment: TrialEnvironment, tools: Sequence[ToolSpec], media_config: Any) -> None:
        self.tools = tools
        self._environment = environment
        self._media_config = media_config

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        if tool not in _METHOD_NAMES:
            return ToolOutput.from_error(404, f"Thrice has no sandbox tool {tool}")
        method, parameter_names = _get_validated_method(_METHOD_NAMES[tool])
        arguments = {"file_path": arguments.get("path"), **arguments}
        kwargs = {name: arguments[name] for name in parameter_names if arguments.get(name) is not None}
        try:
            response = await method(self, **kwargs)
        except ValidationError as error:
            details = [
                {"type": detail["type"], "loc": ["body", *detail["loc"]], "msg": detail["msg"]}
                for detail in error.errors()
            ]
            return ToolOutput({"detail": details}, 422)
        except Refused as error:
            return ToolOutput({"error": str(error)})
        output = response if isinstance(response, ToolOutput) else ToolOutput(response)
        return replace(output, value={key: value for key, value in output.value.items() if key != "note" or value})

    async def run_command(self, command: str, timeout: float = 30_000) -> Json:
        """Run `command` in bash. `timeout` is in milliseconds."""
        timeout_sec = max(1, timeout // 1000)
        result = await self._computer.exec(command, timeout_sec=timeout_sec)
        response = format_command_result(result, timeout_sec)
        if result.truncated:
            response["note"] = "The output was cut."
        return response

    async def read_file(
        self, file_path: str, offset: int | None = None, limit: int | None = None, pages: str | None = None
    ) -> Json | ToolOutput:
        result = await self._computer.read(file_path, offset=offset, limit=limit, pages=pages)
        match result:
            case TextFileResult():
                text = result.text
                if offset is not None or limit is not None:
                    lines = enumerate(text.splitlines(), result.first_line)
                    text = "\n".join(f"     {number}\t{line.rstrip()}" for number, line in lines)
                mime_type = get_mime_type(file_path) or "text/plain"
                return {"content": text, "mime_type": mime_type, "encoding": "utf-8", "note": result.note}
            case BinaryFileResult():
                content, metadata = await self._read_base64(file_path, result.size_bytes)
                return {"content": content, "encoding": "base64", **metadata}
            case _:
                return self._build_media_output(result, file_path)

    async def write_file(self, file_path: str, content: str) -> Json:
        await self._computer.write(file_path, content)
        return {"written": file_path, "bytes": len(content)}

    async def edit_file(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> Json:
        result = await self._computer.edit(file_path, old_string, new_string, replace_all=replace_all)
        return {"edited": file_path, "replacements": result.replacements}

    async def glob_files(self, pattern: str, path: str | None = None) -> Json:
        result = await self._computer.glob(pattern, path=path, max_files=_MAX_GLOB_FILES)
        files = [
            {"path": file.path, "size_bytes": file.size_bytes, "mime_type": get_mime_type(file.path) or "unknown"}
            for file in result.files
        ]
        return {"files": files, "note": result.note}

    async def grep_files(
        self,
        pattern: str,
        path: str = WORKSPACE,
        glob: str | None = None,
        output_mode: GrepMode = "files_with_matches",
        case_insensitive: bool = False,
        context_lines: int | None = None,
        after_context: int | None = None,
        before_context: int | None = None,
        head_limit: int | None = None,
        multiline: bool = False,
    ) -> Json:
        result = await self._computer.grep(
            pattern,
            path=path,
            glob=glob,
            output_mode=output_mode,
            case_insensitive=case_insensitive,
            context_lines=context_lines,
            after_context=after_context,
            before_context=before_context,
            head_limit=head_limit,
            multiline=multiline,
        )
        return {"output": result.output, "exit_code": 0 if result.output else 1, "note": result.note}

    async def take_screenshot(self, url: str, wait_seconds: float = 2, frame_count: int = 4) -> ToolOutput:
        page = await self._computer.screenshot(url, wait_sec=wait_seconds, frame_count=max(1, frame_count))
        summary = f"{len(page.frames)} picture(s) of {page.title!r} in {wait_seconds:g} s"
        response = {"url": url, "title": page.title, "body_text": page.text, "text_summary": summary, "note": page.note}
        return self._attach_frames(response, page.frames)

    async def read_media(
        self,
        path: str,
        media_type: MediaType = "auto",
        max_frames: int = 8,
        fps: float = 1,
        start_time: float = 0,
        end_time: float | None = None,
        screen_size: str = "",
        pdf_pages: str = "all",
        dpi: int = 100,
    ) -> ToolOutput:
        size_match = re.fullmatch(r"(\d{1,6})x(\d{1,6})", screen_size.lower())
        media = await self._computer.read_media(
            path,
            media_type=media_type,
            max_side=max(map(int, size_match.groups())) if size_match else None,
            max_frames=max_frames,
            fps=fps,
            start_sec=start_time,
            end_sec=end_time,
            pages=None if pdf_pages == "all" else pdf_pages,
            dpi=dpi,
        )
        return self._build_media_output(media, path)

    async def download_file(self, path: str, max_bytes: int = 50_000_000) -> Json:
        content, metadata = await self._read_base64(path, max_bytes)
        return {"path": path, "content_b64": content, **metadata}

    @cached_property
    def _computer(self) -> Computer:
        config = self._media_config
        encoding = ImageEncoding(max_side=config.tool_image_max_dimension, quality=config.tool_image_quality)
        return Computer(self._environment, sandboxed=True, encoding=encoding)

    async def _read_base64(self, path: str, max_bytes: int) -> tuple[str, Json]:
        """Return the file's base64 content, which is empty above `MAX_INLINE_BYTES`, and its metadata."""
        file = await self._computer.download(path, max_bytes=max_bytes)
        metadata = {"mime_type": file.mime, "size_bytes": file.size_bytes}
        if file.size_bytes > MAX_INLINE_BYTES:
            return "", metadata | {"note": f"The content is left out: it is over {MAX_INLINE_BYTES >> 20} MiB."}
        return base64.b64encode(self._environment.context.trace.blobs.get(file.blob)).decode(), metadata

    def _build_media_output(self, media: DecodedMedia, path: str) -> ToolOutput:
        size: Json = {"width": media.width, "height": media.height}
        metadata_by_kind = {
            "image": {**size, "format": PurePosixPath(path).suffix.lower()},
            "video": {"duration_s": media.duration_sec, "fps": media.fps, **size, "codec": media.format},
            "pdf": {"page_count": media.page_count, "dpi": media.dpi},
        }
        response = {
            "media_type": media.kind,
            "metadata": metadata_by_kind[media.kind],
            "text_summary": f"{len(media.frames)} picture(s) from this {media.kind}",
            "note": media.note,
        }
        return self._attach_frames(response, media.frames)

    def _attach_frames(self, response: Json, frames: Sequence[MediaFrame]) -> ToolOutput:
        """Return `response` with at most `max_images_per_turn` evenly spaced `frames`."""
        image_count = min(len(frames), self._media_config.max_images_per_turn)
        images = [frames[index * len(frames) // image_count].media for index in range(image_count)]
        return ToolOutput({**response, "frame_count": len(frames), "frames_shown": image_count}, media=images)


@cache
def _get_validated_method(name: str) -> tuple[Any, Sequence[str]]:
    """Return the method `name` wrapped in pydantic's argument validation, and its parameter names."""
    method = getattr(SandboxToolset, name)
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    return validate_call(config=config)(method), method.__code__.co_varnames[1 : method.__code__.co_argcount]

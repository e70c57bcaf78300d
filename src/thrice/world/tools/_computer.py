"""The nine file, shell, browser and media operations. Suites expose them under their own names and result formats."""

import asyncio
import base64
from dataclasses import asdict
from typing import Literal
from urllib.parse import quote

import msgspec

from thrice.core import WORKSPACE, ExecResult, Json
from thrice.world._environment import TrialEnvironment
from thrice.world._jobs import ExternalPathError, HostJobRunner, SandboxJobRunner
from thrice.world.media import (
    DECODE_TIMEOUT_SEC,
    DecodedMedia,
    ImageEncoding,
    get_media_kind,
    get_mime_type,
    store_decoded_media,
    store_frames,
)
from thrice.world.portable import browser, decode, files, search
from thrice.world.portable.confined_root import ConfinedRoot
from thrice.world.portable.job import JobFunction, Refused
from thrice.world.tools._results import (
    BinaryFileResult,
    DownloadResult,
    EditResult,
    GlobResult,
    GrepResult,
    ScreenshotResult,
    TextFileResult,
    WriteResult,
)

MAX_TOTAL_WRITTEN_BYTES = 256 * 2**20
MAX_DOWNLOAD_BYTES = 50_000_000
MAX_TOTAL_DOWNLOAD_BYTES = 10 * MAX_DOWNLOAD_BYTES
MAX_COMMAND_BYTES = 128 * 2**10 - 1
"""The Linux limit on the length of one command-line argument."""
MAX_LISTED_FILES = 1000
MAX_SCREENSHOTS = 16
MAX_WAIT_SEC = 30
MAX_VIEWPORT_PIXELS = 4096
FILE_TIMEOUT_SEC = 20
_BROWSER_TIMEOUT_SEC = 90
_MIN_COMMAND_TIMEOUT_SEC = 0.001
_MIN_DPI = 10
_MAX_DPI = 600
_MIN_FPS = 1e-6
# Stops one agent's parallel calls from occupying all of the worker's child processes.
_MAX_CONCURRENT_HOST_JOBS = 2
_IMAGES_OMITTED_NOTE = "The images are not shown to you, because this model takes no images."

# Not `type` aliases, which would change the tool schemas that the model sees.
GrepMode = Literal["files_with_matches", "content", "count"]
MediaType = Literal["auto", "image", "video", "pdf"]


class Computer:
    """One trial's files, shell and browser. Constructing it starts nothing.

    Every operation raises `Refused` for an invalid call, `CannotRun` for a missing sandbox, library or browser, and
    `InfraError` for a failure of the host. An operation that exceeds a sandbox limit raises `LimitReached`.

    Args:
        world: The attempt's environment.
        sandboxed: Whether paths outside the workspace resolve in the sandbox. Otherwise they are rejected.
        encoding: How to scale and encode images; by default, `ImageEncoding()`.
    """

    def __init__(self, world: TrialEnvironment, *, sandboxed: bool, encoding: ImageEncoding | None = None) -> None:
        self._environment = world
        self._sandboxed = sandboxed and world.context.sandboxes is not None
        self._encoding = encoding or ImageEncoding()
        self._write_quota_bytes = MAX_TOTAL_WRITTEN_BYTES
        self._download_quota_bytes = MAX_TOTAL_DOWNLOAD_BYTES
        self._write_lock = asyncio.Lock()
        self._host_job_semaphore = asyncio.Semaphore(_MAX_CONCURRENT_HOST_JOBS)

    @property
    def supports_images(self) -> bool:
        """False if the model's declared modalities exclude images. Results then keep their frames, and add a note."""
        modalities = self._environment.context.modalities
        return modalities is None or "image" in modalities

    async def exec(self, command: str, *, timeout_sec: float = 30) -> ExecResult:
        """Run `command` in a new bash process. A non-zero exit code or a timeout is a result, not an exception."""
        _check_range("timeout_sec", timeout_sec, _MIN_COMMAND_TIMEOUT_SEC)
        if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
            raise Refused(f"a command holds no NUL and at most {MAX_COMMAND_BYTES:,} bytes; write it to a file")
        return await self._environment.sandbox.run(["bash", "-c", command], timeout_sec=timeout_sec)

    async def read(
        self, path: str, *, offset: int | None = None, limit: int | None = None, pages: str | None = None
    ) -> TextFileResult | BinaryFileResult | DecodedMedia:
        """Read a text file, an image or a PDF.

        Args:
            path: The file's path, relative to the workspace or absolute.
            offset: The first line of a text file to return, counted from 1.
            limit: The maximum number of lines to return.
            pages: The page ranges of a PDF, such as `1,3-5`.

        Returns:
            The lines of a text file, the frames of an image or PDF, or the size of any other file.
        """
        if get_media_kind(path) in ("image", "pdf"):
            return await self.read_media(path, pages=pages)
        _check_range("offset", offset or 0, 0)
        _check_range("limit", limit or 0, 0)
        job_result = await self._run_file_job(files.read_lines, path=path, offset=offset or 1, limit=limit)
        result: TextFileResult | BinaryFileResult = msgspec.convert(job_result, TextFileResult | BinaryFileResult)
        return result

    async def write(self, path: str, content: str) -> WriteResult:
        """Create or replace the file at `path` with `content`, creating its parent directories."""
        return msgspec.convert(await self._run_write_job(files.write_file, path=path, content=content), WriteResult)

    async def edit(self, path: str, old_string: str, new_string: str, *, replace_all: bool = False) -> EditResult:
        """Replace `old_string` with `new_string` in `path`. It must occur exactly once, unless `replace_all` is set."""
        job_result = await self._run_write_job(
            files.edit_file, path=path, old_string=old_string, new_string=new_string, replace_all=replace_all
        )
        return msgspec.convert(job_result, EditResult)

    async def glob(self, pattern: str, *, path: str | None = None, max_files: int = 200) -> GlobResult:
        """List at most `max_files` files that match `pattern` under `path`. An absolute `pattern` ignores `path`."""
        _check_range("max_files", max_files, 1, MAX_LISTED_FILES)
        directory = "" if pattern.startswith("/") else path or ""
        job_result = await self._run_file_job(search.glob_files, pattern=pattern, path=directory, max_files=max_files)
        return msgspec.convert(job_result, GlobResult)

    async def grep(
        self,
        pattern: str,
        *,
        path: str | None = None,
        glob: str | None = None,
        output_mode: GrepMode = "files_with_matches",
        case_insensitive: bool = False,
        context_lines: int | None = None,
        before_context: int | None = None,
        after_context: int | None = None,
        head_limit: int | None = None,
        multiline: bool = False,
    ) -> GrepResult:
        """Search file contents with a regular expression.

        Args:
            pattern: A Python regular expression, which may also use POSIX character classes.
            path: The file or directory to search; by default, the workspace.
            glob: Search only the files that match this pattern.
            output_mode: Whether to return file names, matching lines or match counts.
            case_insensitive: Whether to ignore case.
            context_lines: The default for `before_context` and `after_context`.
            before_context: The number of lines to include before each match.
            after_context: The number of lines to include after each match.
            head_limit: The maximum number of output lines.
            multiline: Whether a match may span lines.

        Returns:
            The output, in the format of `grep -r`.
        """
        if before_context is None:
            before_context = context_lines or 0
        if after_context is None:
            after_context = context_lines or 0
        _check_range("the number of context lines", min(before_context, after_context), 0)
        _check_range("head_limit", head_limit or 0, 0)
        job_result = await self._run_file_job(
            search.grep_files,
            pattern=pattern,
            path=path or "",
            glob=glob,
            output_mode=output_mode,
            case_insensitive=case_insensitive,
            lines_before=before_context,
            lines_after=after_context,
            head_limit=head_limit or None,
            multiline=multiline,
        )
        return msgspec.convert(job_result, GrepResult)

    async def screenshot(
        self, url: str, *, wait_sec: float = 2, frame_count: int = 4, width: int = 1080, height: int = 720
    ) -> ScreenshotResult:
        """Open a page in Chromium, inside the sandbox.

        Args:
            url: A URL, or the path of a file.
            wait_sec: The period over which the screenshots are spread.
            frame_count: The number of screenshots.
            width: The viewport width in pixels.
            height: The viewport height in pixels.

        Returns:
            The page's title and text, and the screenshots.
        """
        _check_range("the wait in seconds", wait_sec, 0, MAX_WAIT_SEC)
        _check_range("frame_count", frame_count, 1, MAX_SCREENSHOTS)
        _check_range("width", width, 1, MAX_VIEWPORT_PIXELS)
        _check_range("height", height, 1, MAX_VIEWPORT_PIXELS)
        arguments = {
            "url": _normalize_url(url),
            "wait_sec": wait_sec,
            "frame_count": frame_count,
            "width": width,
            "height": height,
            **asdict(self._encoding),
        }
        runner = SandboxJobRunner(self._environment.sandbox)
        job_result = await runner.run(browser.capture_page, arguments, _BROWSER_TIMEOUT_SEC + wait_sec)
        frames = store_frames(job_result, self._environment.context.trace.blobs, url)
        return msgspec.convert({**self._add_image_note(job_result), "frames": frames}, ScreenshotResult)

    async def read_media(
        self,
        path: str,
        *,
        media_type: MediaType = "auto",
        max_frames: int = 8,
        fps: float | None = None,
        start_sec: float = 0,
        end_sec: float | None = None,
        max_side: int | None = None,
        pages: str | None = None,
        dpi: int = 100,
    ) -> DecodedMedia:
        """Decode an image, a PDF or a video.

        Args:
            path: The file's path, relative to the workspace or absolute.
            media_type: The decoder to use; `auto` selects it by the extension.
            max_frames: The maximum number of video frames.
            fps: Video frames to sample per second. If None, frames are evenly spaced from `start_sec` to `end_sec`.
            start_sec: The time of the first video frame.
            end_sec: The end of the sampled range; by default, the end of the video.
            max_side: The maximum length of a frame's longer side in pixels, capped by `encoding.max_side`.
            pages: The page ranges of a PDF, such as `1,3-5`.
            dpi: The resolution at which PDF pages are rendered.

        Returns:
            The frames, and the file's metadata.
        """
        max_side = min(max_side or self._encoding.max_side, self._encoding.max_side)
        _check_range("the size in pixels", max_side, 1)
        arguments: Json = {"path": path, "max_side": max_side, "quality": self._encoding.quality}
        job: JobFunction = decode.decode_image
        kind = get_media_kind(path) if media_type == "auto" else media_type
        match kind:
            case "pdf":
                _check_range("dpi", dpi, _MIN_DPI, _MAX_DPI)
                job = decode.decode_pdf
                arguments |= {"pages": pages or "", "dpi": dpi}
            case "video":
                _check_range("max_frames", max_frames, 1)
                if fps is not None:
                    _check_range("fps", fps, _MIN_FPS)
                _check_range("the start time", start_sec, 0)
                job = decode.decode_video
                arguments |= {"max_frames": max_frames, "fps": fps, "start_sec": start_sec, "end_sec": end_sec}
            case "audio":
                raise Refused(f"{path} is sound; only images, videos and PDFs can be shown", 415)
        if self._environment.context.sandboxes:
            sandbox_runner = SandboxJobRunner(self._environment.sandbox, "/" if self._sandboxed else WORKSPACE)
            job_result = await sandbox_runner.run(job, arguments, DECODE_TIMEOUT_SEC)
        else:
            async with self._host_job_semaphore:
                job_result = await self._host_runner.run_in_subprocess(job, arguments, DECODE_TIMEOUT_SEC)
        return store_decoded_media(self._add_image_note(job_result), self._environment.context.trace.blobs, path)

    async def download(self, path: str, *, max_bytes: int = MAX_DOWNLOAD_BYTES) -> DownloadResult:
        """Store the file at `path`, of at most `max_bytes`, as a blob of the trace."""
        _check_range("max_bytes", max_bytes, 0)
        arguments = {"path": path, "max_bytes": min(max_bytes, MAX_DOWNLOAD_BYTES, max(self._download_quota_bytes, 0))}
        try:
            content = (await self._host_runner.run_in_thread(_read_raw_bytes, arguments))["content"]
        except ExternalPathError as error:
            content = base64.b64decode((await self._retry_in_sandbox(error, files.read_base64, arguments))["content"])
        self._download_quota_bytes -= len(content)
        blob = await asyncio.to_thread(self._environment.context.trace.blobs.put, content)
        return DownloadResult(
            blob=blob, size_bytes=len(content), mime=get_mime_type(path) or "application/octet-stream"
        )

    @property
    def _host_runner(self) -> HostJobRunner:
        return HostJobRunner(self._environment.workspace)

    async def _run_file_job(self, job: JobFunction, **arguments: object) -> Json:
        try:
            async with self._host_job_semaphore:
                return await self._host_runner.run(job, arguments, FILE_TIMEOUT_SEC)
        except ExternalPathError as error:
            return await self._retry_in_sandbox(error, job, arguments)

    async def _retry_in_sandbox(self, error: ExternalPathError, job: JobFunction, arguments: Json) -> Json:
        if not self._sandboxed:
            raise error
        return await SandboxJobRunner(self._environment.sandbox).run(job, arguments, FILE_TIMEOUT_SEC)

    async def _run_write_job(self, job: JobFunction, **arguments: object) -> Json:
        # The lock prevents lost updates when parallel calls edit the same file.
        async with self._write_lock:
            job_result = await self._run_file_job(job, quota_bytes=self._write_quota_bytes, **arguments)
            self._write_quota_bytes -= job_result["size_bytes"]
        return job_result

    def _add_image_note(self, job_result: Json) -> Json:
        if self.supports_images:
            return job_result
        return {**job_result, "note": f"{job_result['note']} {_IMAGES_OMITTED_NOTE}".strip()}


def _read_raw_bytes(root: ConfinedRoot, path: str, max_bytes: int) -> Json:
    return {"content": root.read_file(path, max_bytes)}


def _check_range(name: str, value: float, minimum: float, maximum: float = 1e12) -> None:
    if not minimum <= value <= maximum:
        requirement = f"at least {minimum:g}" if value < minimum else f"at most {maximum:g}"
        raise Refused(f"{name} is {value}, but must be {requirement}")


def _normalize_url(url_or_path: str) -> str:
    if url_or_path.startswith(("localhost:", "127.0.0.1:")):
        return f"http://{url_or_path}"
    scheme, colon, _ = url_or_path.partition(":")
    if colon and scheme.isalpha():
        return url_or_path
    absolute_path = url_or_path if url_or_path.startswith("/") else f"{WORKSPACE}/{url_or_path}"
    return "file://" + quote(absolute_path, safe="/?#=&")

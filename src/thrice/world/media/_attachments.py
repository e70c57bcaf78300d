"""Converts a task's attached files to content blocks of its prompt."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from thrice.common import InputError, read_text
from thrice.core import AttemptContext, Blobs, Block, CannotRun, Json, Media, Modality, Text
from thrice.world._environment import TrialEnvironment
from thrice.world._jobs import HostJobRunner
from thrice.world._libraries import DECODER_LIBRARIES, describe_missing_library
from thrice.world._toolset import ToolOutput, Toolset
from thrice.world.media._frames import DECODE_TIMEOUT_SEC, ImageEncoding, store_frames
from thrice.world.media._types import get_media_kind, get_mime_type
from thrice.world.portable import decode
from thrice.world.portable.files import is_binary
from thrice.world.portable.job import JobFunction, Refused

VIDEO_FRAME_COUNT = 16
MAX_INLINE_BYTES = 50_000_000
"""The size limit for audio and video that is sent unchanged. A larger video is sent as sampled frames."""
MAX_DOCUMENT_BYTES = 2**20
_MAX_UNCHANGED_IMAGE_BYTES = 3_500_000
"""The size limit for an image that is sent unchanged: less than 5 MB after base64 encoding."""
_PDF_DPI = 150
_HEADER_BYTES = 1024
_LFS_POINTER_PREFIX = b"version https://git-lfs"

_conversion_tasks: dict[object, asyncio.Task[list[Block]]] = {}


@dataclass(frozen=True)
class Attachment:
    """A text document, image, PDF, audio file or video. The model sees it as `name`, by default the file name."""

    path: Path
    name: str | None = None

    @property
    def required_modality(self) -> Modality | None:
        """The input modality that a model needs. For a video it is `image`, since sampled frames can replace it."""
        match get_media_kind(self.path):
            case "other":
                return None
            case "audio":
                return "audio"
            case _:
                return "image"

    def get_skip_reason(self) -> str:
        """Return the skip reason if the file cannot be attached on this host, otherwise "". Does not decode media."""
        kind = get_media_kind(self.path)
        try:
            if not self.path.is_file():
                return f"{self.path}: no such file"
            size_bytes = self.path.stat().st_size
            with self.path.open("rb") as file:
                header = file.read(_HEADER_BYTES)
        except OSError as error:
            return f"{self.path}: {error.strerror}"
        if header.startswith(_LFS_POINTER_PREFIX):
            return f"{self.path}: the file is a Git LFS pointer; run `git lfs pull`"
        if size_bytes == 0:
            return f"{self.path}: the file is empty"
        if kind == "other":
            return self._validate_document(size_bytes, header)
        if kind == "audio" and size_bytes > MAX_INLINE_BYTES:
            return f"{self.path}: {size_bytes:,} bytes exceeds the limit of {MAX_INLINE_BYTES:,} for audio"
        return describe_missing_library(DECODER_LIBRARIES.get(kind, ()))

    async def load_blocks(self, context: AttemptContext, encoding: ImageEncoding | None = None) -> list[Block]:
        """Return the content blocks for the agent's model. A worker converts each file once, for all its trials.

        Args:
            context: The attempt's context, which provides the model's modalities and the blob store.
            encoding: How to scale and encode images; by default, `ImageEncoding()`.

        Raises:
            CannotRun: The file cannot be read, or the model's declared modalities exclude it.
        """
        modalities = context.modalities
        try:
            stats = self.path.stat()
        except OSError as error:
            raise CannotRun(self.get_skip_reason()) from error
        accepts_video = modalities is not None and "video" in modalities
        inline_video = get_media_kind(self.path) == "video" and accepts_video and stats.st_size <= MAX_INLINE_BYTES
        if (
            self.required_modality
            and modalities is not None
            and self.required_modality not in modalities
            and not inline_video
        ):
            raise CannotRun(f"needs a model that takes {self.required_modality} input, for {self._display_name}")
        blobs = context.trace.blobs
        cache_key = (self, stats.st_mtime_ns, stats.st_size, inline_video, encoding, blobs)
        task = _conversion_tasks.get(cache_key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(self._convert_to_blocks(blobs, encoding or ImageEncoding(), inline_video))
            _conversion_tasks[cache_key] = task
        # Cancelling one trial must not cancel a conversion that other trials are awaiting.
        return list(await asyncio.shield(task))

    @property
    def _display_name(self) -> str:
        return self.name or self.path.name

    def _validate_document(self, size_bytes: int, header: bytes) -> str:
        """Return the skip reason if the file is not a valid text document, otherwise ""."""
        if size_bytes > MAX_DOCUMENT_BYTES:
            return f"{self.path}: {size_bytes:,} bytes exceeds the limit of {MAX_DOCUMENT_BYTES:,} for a document"
        if is_binary(header):
            return f"{self.path}: not UTF-8 text, an image, a PDF, audio or video; convert it to one of these"
        try:
            read_text(self.path)
        except InputError as error:
            return str(error)
        return ""

    async def _convert_to_blocks(self, blobs: Blobs, encoding: ImageEncoding, inline_video: bool) -> list[Block]:
        skip_reason = self.get_skip_reason()
        if skip_reason:
            raise CannotRun(skip_reason)
        match get_media_kind(self.path):
            case "other":
                return [Text(f"[attached document: {self._display_name}]\n{read_text(self.path)}")]
            case "audio":
                return [await self._store_unchanged("audio", get_mime_type(self.path), blobs)]
            case "video" if inline_video:
                return [await self._store_unchanged("video", get_mime_type(self.path), blobs)]
            case "video":
                return await self._convert_video(blobs, encoding)
            case "pdf":
                return await self._convert_pdf(blobs, encoding)
            case "image":
                return [await self._convert_image(blobs, encoding)]

    async def _convert_image(self, blobs: Blobs, encoding: ImageEncoding) -> Media:
        result = await self._run_decoder(decode.decode_image, encoding)
        if result["can_send_unchanged"] and self.path.stat().st_size <= _MAX_UNCHANGED_IMAGE_BYTES:
            return await self._store_unchanged("image", f"image/{result['format'].lower()}", blobs)
        return store_frames(result, blobs, self._display_name)[0].media

    async def _convert_pdf(self, blobs: Blobs, encoding: ImageEncoding) -> list[Block]:
        result = await self._run_decoder(decode.decode_pdf, encoding, pages="", dpi=_PDF_DPI)
        if result["page_count"] > decode.MAX_PAGES:
            raise CannotRun(
                f"{self.path}: {result['page_count']} pages exceeds the attachment limit of {decode.MAX_PAGES};"
                " add the file to the workspace instead"
            )
        page_images = [frame.media for frame in store_frames(result, blobs, self._display_name)]
        return [Text(f"[attached PDF: {self._display_name}, one image for each page]"), *page_images]

    async def _convert_video(self, blobs: Blobs, encoding: ImageEncoding) -> list[Block]:
        result = await self._run_decoder(
            decode.decode_video, encoding, max_frames=VIDEO_FRAME_COUNT, fps=None, start_sec=0, end_sec=None
        )
        frames = store_frames(result, blobs, self._display_name)
        description = f"{result['duration_sec']:g} s, shown as {len(frames)} frames"
        if result["has_audio"]:
            description += ", without its sound"
        blocks: list[Block] = [Text(f"[attached video: {self._display_name}, {description}]")]
        for frame in frames:
            blocks += [Text(f"[at {frame.time_sec:g} s]"), frame.media]
        return blocks

    async def _run_decoder(self, job: JobFunction, encoding: ImageEncoding, **arguments: object) -> Json:
        real_path = self.path.resolve()
        arguments |= {"path": real_path.name, **asdict(encoding)}
        try:
            return await HostJobRunner(real_path.parent).run_in_subprocess(job, arguments, DECODE_TIMEOUT_SEC)
        except Refused as error:
            raise CannotRun(f"{self.path}: {str(error).removeprefix(real_path.name).lstrip(': ')}") from error

    async def _store_unchanged(self, modality: Modality, mime_type: str | None, blobs: Blobs) -> Media:
        blob = await asyncio.to_thread(lambda: blobs.put(self.path.read_bytes()))
        return Media(modality, mime_type or "", blob, self._display_name)


class Attach(Toolset):
    """A toolset with no tools. When the environment starts, it appends attachments to the last initial message.

    Args:
        world: The environment whose prompt the attachments are appended to.
        attachments: The files to attach, in order.
        encoding: How to scale and encode images; by default, `ImageEncoding()`.
    """

    version = 1

    name = "attachments"
    tools = ()

    def __init__(
        self, world: TrialEnvironment, attachments: Sequence[Attachment], encoding: ImageEncoding | None = None
    ) -> None:
        self._environment = world
        self._attachments = attachments
        self._encoding = encoding

    async def start(self) -> None:
        *earlier_messages, prompt = self._environment.opening
        blocks = list(prompt.content)
        for attachment in self._attachments:
            blocks += await attachment.load_blocks(self._environment.context, self._encoding)
        self._environment.opening = [*earlier_messages, msgspec.structs.replace(prompt, content=blocks)]

    async def call(self, tool: str, arguments: Json) -> ToolOutput:
        raise KeyError(tool)

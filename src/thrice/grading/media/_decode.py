"""Decodes media files that an agent created. The format is detected from the content, never from the file name."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from thrice.common import describe_exception, get_install_command
from thrice.core import GraderError
from thrice.grading.media._libraries import import_library

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 50_000_000
_PDF_RENDER_SIDE_PIXELS = 1600
# Decoders of other formats can execute a program (EPS), or open other files and URLs (playlists).
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_CONTAINER_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,ogg,wav,mp3,flac,aac,aiff"}
_IMAGE_FORMAT_NAMES = {"jpeg": ("jpeg", "jpg"), "mpo": ("jpeg", "jpg"), "tiff": ("tiff", "tif")}
_16_BIT_TO_8_BIT_DIVISOR = 257

MediaKind = Literal["image", "video", "audio", "pdf"]


class MediaDecodeError(Exception):
    """The content is not in a supported format, is corrupt, or exceeds `MAX_PIXELS`."""


@dataclass(frozen=True, kw_only=True)
class MediaProperties:
    """The properties of a media file. Those that do not apply to its `kind` are None."""

    kind: MediaKind
    format_names: tuple[str, ...]
    """All names of the file's format, such as `jpeg` and `jpg`."""
    width: float | None = None
    height: float | None = None
    duration_sec: float | None = None
    frames: int | None = None
    fps: float | None = None
    pages: int | None = None
    codec: str | None = None
    has_audio: bool | None = None
    sample_rate: int | None = None
    channels: int | None = None


def read_properties(content: bytes) -> MediaProperties:
    """Return the properties of the media in `content`. Raise `MediaDecodeError` if it cannot be decoded."""
    with _open_decoder(content) as decoder:
        return decoder.read_properties()


def extract_images(content: bytes, max_count: int) -> list[Image]:
    """Return up to `max_count` RGB images: the first pages of a PDF, or evenly spaced frames of a video or animation.

    Raise `MediaDecodeError` if `content` cannot be decoded or has no images.
    """
    with _open_decoder(content) as decoder:
        return decoder.extract_images(max_count)


class _ImageDecoder:
    """Decodes a still or animated image with Pillow."""

    def __init__(self, image: Any) -> None:
        self._image = image
        self._frame_count: int = getattr(image, "n_frames", 1)

    def read_properties(self) -> MediaProperties:
        # Decoding the first and last frames detects a truncated file whose header is valid.
        first_frame = self.extract_images(1)[0]
        self._seek_frame(self._frame_count - 1).load()
        format_name = self._image.format.lower()
        return MediaProperties(
            kind="image",
            format_names=_IMAGE_FORMAT_NAMES.get(format_name, (format_name,)),
            width=first_frame.width,
            height=first_frame.height,
            frames=self._frame_count,
        )

    def extract_images(self, max_count: int) -> list[Image]:
        return [_convert_to_rgb(self._seek_frame(index)) for index in _sample_indexes(self._frame_count, max_count)]

    def _seek_frame(self, frame_index: int) -> Any:
        self._image.seek(frame_index)
        _check_pixel_count(*self._image.size)
        return self._image


class _PdfDecoder:
    """Renders a PDF with PDFium."""

    def __init__(self, document: Any) -> None:
        self._document = document

    def read_properties(self) -> MediaProperties:
        width, height = self._document[0].get_size()
        return MediaProperties(
            kind="pdf", format_names=("pdf",), width=round(width), height=round(height), pages=len(self._document)
        )

    def extract_images(self, max_count: int) -> list[Image]:
        images = []
        for index in range(min(max_count, len(self._document))):
            page = self._document[index]
            bitmap = page.render(scale=_PDF_RENDER_SIDE_PIXELS / max(page.get_size()))
            images.append(bitmap.to_pil().convert("RGB"))
        return images


class _PacketTiming(NamedTuple):
    """The timing of one packet, in the time base of its stream."""

    timestamp: int
    duration: int


class _ContainerDecoder:
    """Decodes a video or audio container with PyAV."""

    def __init__(self, container: Any) -> None:
        self._container = container
        cover_art_flag = import_library("av").stream.Disposition.attached_pic
        video_streams = [stream for stream in container.streams.video if not stream.disposition & cover_art_flag]
        self._video_stream = next(iter(video_streams), None)
        self._audio_stream = next(iter(container.streams.audio), None)
        self._main_stream: Any = self._video_stream or self._audio_stream
        if self._main_stream is None or self._main_stream.codec_context is None:
            raise MediaDecodeError("the file has no video or audio stream")
        if self._video_stream:
            _check_pixel_count(self._video_stream.codec_context.width, self._video_stream.codec_context.height)

    def read_properties(self) -> MediaProperties:
        video_codec = self._video_stream.codec_context if self._video_stream else None
        audio_codec = self._audio_stream.codec_context if self._audio_stream else None
        # Packets are counted because the header may have no duration, or overstate that of a truncated file.
        packets = self._read_packet_timings()
        # Raises if the stream cannot be decoded.
        self._decode_frame(packets[0].timestamp)
        timestamp_range = packets[-1].timestamp - packets[0].timestamp
        last_duration = packets[-1].duration or timestamp_range / max(1, len(packets) - 1)
        duration_sec = float((timestamp_range + last_duration) * self._main_stream.time_base)
        format_names = self._container.format.name.split(",")
        if "matroska" in format_names:
            format_names.append("mkv")
        return MediaProperties(
            kind="video" if video_codec else "audio",
            format_names=tuple(format_names),
            width=video_codec.width if video_codec else None,
            height=video_codec.height if video_codec else None,
            duration_sec=round(duration_sec, 3),
            frames=len(packets) if video_codec else None,
            fps=round(len(packets) / duration_sec, 2) if video_codec and duration_sec else None,
            codec=self._main_stream.codec_context.codec.canonical_name,
            has_audio=self._audio_stream is not None,
            sample_rate=audio_codec.sample_rate if audio_codec else None,
            channels=audio_codec.channels if audio_codec else None,
        )

    def extract_images(self, max_count: int) -> list[Image]:
        if self._video_stream is None:
            raise MediaDecodeError("the file has an audio stream but no video stream")
        packets = self._read_packet_timings()
        indexes = _sample_indexes(len(packets), max_count)
        return [self._decode_frame(packets[index].timestamp).to_image() for index in indexes]

    def _read_packet_timings(self) -> list[_PacketTiming]:
        """Return the timings of the main stream's packets, in presentation order."""
        timings = []
        for packet in self._container.demux(self._main_stream):
            if packet.size:
                timestamp = packet.dts if packet.pts is None else packet.pts
                timings.append(_PacketTiming(timestamp or 0, packet.duration or 0))
        if not timings:
            raise MediaDecodeError("the stream has no packets")
        return sorted(timings)

    def _decode_frame(self, timestamp: int) -> Any:
        # In a format without an index, such as MPEG-TS, a seek can skip the required key frame. Then decode from 0.
        for seek_target in (timestamp, 0):
            self._container.seek(seek_target, stream=self._main_stream)
            frame = None
            for frame in self._container.decode(self._main_stream):
                if frame.pts is None or frame.pts >= timestamp:
                    break
            if frame is not None and (seek_target == 0 or (frame.pts or 0) <= timestamp):
                return frame
        raise MediaDecodeError("no frame can be decoded")


@contextmanager
def _open_decoder(content: bytes) -> Iterator[_ImageDecoder | _PdfDecoder | _ContainerDecoder]:
    """Yield the decoder for `content`, and convert exceptions in the block to `MediaDecodeError` or `GraderError`."""
    try:
        if content.startswith(b"%PDF-"):
            with import_library("pypdfium2").PdfDocument(content) as document:
                yield _PdfDecoder(document)
        elif image := _open_image(content):
            yield _ImageDecoder(image)
        else:
            with import_library("av").open(io.BytesIO(content), "r", container_options=_CONTAINER_OPTIONS) as container:
                yield _ContainerDecoder(container)
    except GraderError, MediaDecodeError:
        raise
    except ImportError as error:
        # A decoder may import another library on first use, as pypdfium2 imports Pillow.
        raise GraderError(f"cannot import {error.name} ({error}); run: {get_install_command('media')}") from error
    except AttributeError as error:
        raise GraderError(f"a media library version may be incompatible: {describe_exception(error)}") from error
    except Exception as error:
        # Decoders report corrupt input with exceptions of almost every type.
        raise MediaDecodeError(f"the file cannot be decoded as an image, video, audio or PDF ({error})") from error


def _open_image(content: bytes) -> Any:
    """Return `content` as a Pillow image, or None if it is not in one of `_IMAGE_FORMATS`."""
    pillow = import_library("PIL.Image")
    try:
        with warnings.catch_warnings(action="ignore", category=pillow.DecompressionBombWarning):
            return pillow.open(io.BytesIO(content), formats=_IMAGE_FORMATS)
    except pillow.UnidentifiedImageError:
        return None


def _convert_to_rgb(image: Any) -> Image:
    """Return `image` in 8-bit RGB, with its EXIF orientation applied and its transparency composited on white."""
    image = import_library("PIL.ImageOps").exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = image.point(lambda value: value / _16_BIT_TO_8_BIT_DIVISOR)
    if image.has_transparency_data:
        pillow = import_library("PIL.Image")
        image = pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image.convert("RGBA"))
    rgb_image: Image = image.convert("RGB")
    return rgb_image


def _check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise MediaDecodeError(f"{width} by {height} pixels exceeds the limit of {MAX_PIXELS:,} pixels")


def _sample_indexes(total_count: int, max_count: int) -> list[int]:
    """Return up to `max_count` evenly spaced indexes from 0 to `total_count - 1`."""
    return sorted({step * (total_count - 1) // max(1, max_count - 1) for step in range(max_count)})

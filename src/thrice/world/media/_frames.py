"""Decoded media, with its frames stored as blobs."""

import base64
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec import Struct

from thrice.core import Blobs, Json, Media

DECODE_TIMEOUT_SEC = 60


@dataclass(frozen=True, kw_only=True)
class ImageEncoding:
    """How images are scaled and encoded for a model."""

    max_side: int = 1568
    """The maximum length of an image's longer side, in pixels. Larger images are scaled down."""
    quality: int | None = 85
    """The JPEG quality, or None for PNG."""


class MediaFrame(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One encoded image: a still image, a PDF page, a video frame or a screenshot."""

    media: Media
    width: int
    height: int
    time_sec: float | None = None
    page: int | None = None


class DecodedMedia(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A decoded image, PDF or video. `width` and `height` are the original dimensions, before scaling."""

    kind: Literal["image", "pdf", "video"]
    frames: list[MediaFrame]
    width: int | None = None
    height: int | None = None
    format: str | None = None
    """An image's format, or a video's codec."""
    duration_sec: float | None = None
    fps: float | None = None
    has_audio: bool | None = None
    page_count: int | None = None
    """The number of pages in the whole PDF, not only those in `frames`."""
    dpi: int | None = None
    note: str = ""


def store_frames(job_result: Json, blobs: Blobs, source: str) -> list[MediaFrame]:
    """Store the frames of a decoding or screenshot job as blobs.

    Args:
        job_result: The job's result, with base64-encoded images under `frames`.
        blobs: The blob store.
        source: The path or URL that the frames came from.

    Returns:
        The frames, each with a reference to its blob.
    """
    frames = []
    for frame in job_result["frames"]:
        media = Media("image", frame["mime"], blobs.put(base64.b64decode(frame["content"])), source)
        frames.append(msgspec.convert({**frame, "media": media}, MediaFrame))
    return frames


def store_decoded_media(job_result: Json, blobs: Blobs, source: str) -> DecodedMedia:
    """Store the frames of `job_result` as `store_frames` does, and return them with the file's metadata."""
    return msgspec.convert({**job_result, "frames": store_frames(job_result, blobs, source)}, DecodedMedia)

"""Images, audio, video and documents, converted to model input."""

from thrice.world.media._attachments import Attach, Attachment
from thrice.world.media._frames import (
    DECODE_TIMEOUT_SEC,
    DecodedMedia,
    ImageEncoding,
    MediaFrame,
    store_decoded_media,
    store_frames,
)
from thrice.world.media._types import MediaKind, get_media_kind, get_mime_type

__all__ = [
    "DECODE_TIMEOUT_SEC",
    "Attach",
    "Attachment",
    "DecodedMedia",
    "ImageEncoding",
    "MediaFrame",
    "MediaKind",
    "get_media_kind",
    "get_mime_type",
    "store_decoded_media",
    "store_frames",
]

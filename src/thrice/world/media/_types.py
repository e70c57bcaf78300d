"""Maps file extensions to MIME types, independently of the machine's configuration."""

import mimetypes
from functools import cache
from pathlib import PurePath
from typing import Literal

type MediaKind = Literal["image", "audio", "video", "pdf", "other"]

# Types that Python's built-in table lacks, or that differ between Python versions.
_MIME_TYPE_OVERRIDES = {
    ".webp": "image/webp",
    ".bmp": "image/bmp",
    ".mkv": "video/x-matroska",
    ".m4v": "video/mp4",
    ".avi": "video/x-msvideo",
    ".flv": "video/x-flv",
    ".wmv": "video/x-ms-wmv",
    ".ogv": "video/ogg",
    ".wav": "audio/wav",
    ".m4a": "audio/mp4",
    ".flac": "audio/flac",
    ".ogg": "audio/ogg",
    ".md": "text/markdown",
    ".js": "text/javascript",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


def get_mime_type(path: str | PurePath) -> str | None:
    """Return the MIME type for the extension of `path`, or None if it is unknown."""
    suffix = PurePath(path).suffix.lower()
    return _MIME_TYPE_OVERRIDES.get(suffix) or _load_builtin_mime_types().get(suffix)


def get_media_kind(path: str | PurePath) -> MediaKind:
    """Return the kind of media for the extension of `path`. SVG is `other`, since it is text."""
    match (get_mime_type(path) or "").split("/"):
        case ["image", subtype] if subtype != "svg+xml":
            return "image"
        case ["audio", _]:
            return "audio"
        case ["video", _]:
            return "video"
        case ["application", "pdf"]:
            return "pdf"
    return "other"


@cache
def _load_builtin_mime_types() -> dict[str, str]:
    return mimetypes.MimeTypes().types_map[True]

"""Safe access to the blobs and traces of a run, which may come from an untrusted source."""

from pathlib import Path

from thrice.common import InputError
from thrice.run import Run

SUFFIXES_BY_MEDIA_TYPE = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "audio/wav": "wav",
    "audio/mpeg": "mp3",
    "audio/mp4": "m4a",
    "audio/ogg": "ogg",
    "audio/flac": "flac",
    "video/mp4": "mp4",
    "video/webm": "webm",
}
"""Only media types that cannot contain a script, which excludes SVG."""


def check_confinement(run_directory: Path, path: Path) -> None:
    """Raise `InputError` if `path` resolves, through a symbolic link, to a location outside `run_directory`."""
    if not path.resolve().is_relative_to(run_directory.resolve()):
        raise InputError(f"{path.relative_to(run_directory)}: symbolic link points outside the run directory")


def get_blob_path(run: Run, blob_hash: str) -> Path:
    """Return the path of the blob `blob_hash`. Raise `InputError` if it resolves outside the run directory."""
    path = run.blobs.get_path(blob_hash)
    check_confinement(run.directory, path)
    return path

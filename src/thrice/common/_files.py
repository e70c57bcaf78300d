"""File system helpers."""

import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

from thrice.common._errors import InputError

MAX_FILE_BYTES = 16 * 2**20
_MAX_SLUG_BYTES = 120


def get_cache_directory() -> Path:
    """Return Thrice's directory under `XDG_CACHE_HOME`."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "thrice")


def make_slug(name: str) -> str:
    """Convert `name` to a string that is safe as a single path component."""
    sanitized = re.sub(r"[^\w.-]+", "_", name).lstrip(".")
    return sanitized.encode()[:_MAX_SLUG_BYTES].decode(errors="ignore") or "_"


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte-order mark.

    Raises:
        InputError: The file is unreadable, is not UTF-8, or is larger than `MAX_FILE_BYTES`.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to a temporary file and rename it to `path`, so that readers never see a partial file."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    except OSError:
        temporary_path.unlink(missing_ok=True)
        raise


def remove_tree(directory: Path) -> None:
    """Remove `directory` recursively, including content that an agent made unreadable or nested very deeply."""
    try:
        shutil.rmtree(directory)
    except OSError, RecursionError:
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", directory], check=False, capture_output=True)

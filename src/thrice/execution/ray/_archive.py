"""Archives a suite directory for nodes that share no file system with the coordinator."""

import hashlib
import io
import tarfile
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from thrice.common import InputError, remove_tree
from thrice.store import LOCK_FILE, MANIFEST_FILE

MAX_ARCHIVE_BYTES = 4 * 2**30


def create_suite_archive(root: Path, api_keys: Collection[str]) -> tuple[str, bytes]:
    """Return the hash and the content of a tar archive of `root`.

    Run directories, hidden top-level entries and files that contain one of `api_keys` are excluded.

    Raises:
        InputError: The files are larger than `MAX_ARCHIVE_BYTES`.
    """
    files = list(_iter_files(root, is_top_level=True))
    total_bytes = sum(file.stat().st_size for file in files)
    if total_bytes > MAX_ARCHIVE_BYTES:
        raise InputError(
            f"{root}: {total_bytes >> 20:,} MiB exceeds the limit of {MAX_ARCHIVE_BYTES >> 30} GiB for a suite on Ray"
        )
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for file in files:
            content = file.read_bytes()
            if any(api_key.encode() in content for api_key in api_keys):
                continue
            entry = tarfile.TarInfo(f"{root.name}/{file.relative_to(root).as_posix()}")
            entry.size = len(content)
            entry.mode = 0o755 if file.stat().st_mode & 0o100 else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return hashlib.sha256(buffer.getbuffer()).hexdigest(), buffer.getvalue()


def extract_suite_archive(content: bytes, destination: Path) -> None:
    """Extract an archive atomically. If several actors on a node do so concurrently, the first copy is kept."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    temporary_directory = Path(tempfile.mkdtemp(dir=destination.parent))
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(temporary_directory, filter="data")
    try:
        temporary_directory.rename(destination)
    except OSError:
        remove_tree(temporary_directory)
        if not destination.is_dir():
            raise


def _iter_files(directory: Path, *, is_top_level: bool = False) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.name == "__pycache__" or (is_top_level and path.name.startswith(".")):
            continue
        is_run_directory = (path / MANIFEST_FILE).exists() and (path / LOCK_FILE).exists()
        if path.is_file():
            yield path
        elif path.is_dir() and not is_run_directory:
            yield from _iter_files(path)

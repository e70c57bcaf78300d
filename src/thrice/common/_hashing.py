import hashlib
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

_IGNORED_NAMES = {"__pycache__", ".DS_Store"}


def hash_values(*parts: object) -> str:
    """Return the SHA-256 of JSON-compatible `parts`. It does not depend on the process or on key order."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()


def hash_files(paths: Iterable[Path]) -> str:
    """Hash the contents of files and directories, independent of their location. A missing path has no entries."""
    listings = []
    for path in paths:
        listings.append([(file.relative_to(path).as_posix(), _hash_file(file)) for file in _iter_files(path)])
    return hash_values(listings)


def create_seeded_random(*parts: object) -> random.Random:
    """Return a random number generator that is seeded with the hash of `parts`."""
    return random.Random(hash_values(*parts))


def _iter_files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for file in sorted(path.rglob("*")):
            if file.is_file() and _IGNORED_NAMES.isdisjoint(file.relative_to(path).parts):
                yield file


def _hash_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()

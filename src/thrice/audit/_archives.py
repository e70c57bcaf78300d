"""Extraction of text from the archives and git repositories in a task's workspace."""

import io
import subprocess
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from thrice.audit._context import MAX_TEXT_BYTES, TaskAuditContext, decode_text

_MAX_ARCHIVE_MEMBERS = 2000
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz")
_SHORT_OBJECT_ID_CHARS = 10


def iter_archive_texts(context: TaskAuditContext) -> Iterator[tuple[str, str, str]]:
    """Yield the archive path, the member name and the text of every file in the workspace's archives."""
    for path, blob in context.initial_files.items():
        if path.endswith(_ARCHIVE_SUFFIXES):
            for name, content in _iter_archive_members(context.runner.blobs.get(blob)):
                yield path, name, decode_text(content) or ""


def iter_git_texts(context: TaskAuditContext) -> Iterator[tuple[str, str, str]]:
    """Yield the repository path, the short id and the text of every git object, reachable or not."""
    for path in context.initial_files:
        if not path.endswith(".git/HEAD"):
            continue
        repository = path.removesuffix("/HEAD")
        try:
            stream = io.BytesIO(_read_git_objects(context, repository))
        except FileNotFoundError:
            context.task_audit.skipped = f"git is not installed, so the history in {repository} was not searched"
            return
        # An object is the line `<id> <type> <size>`, then `size` bytes and a newline.
        while len(header := stream.readline().split()) == 3:
            object_id, _, size = header
            content = stream.read(int(size) + 1)[:-1]
            if text := decode_text(content[:MAX_TEXT_BYTES]):
                yield repository, object_id[:_SHORT_OBJECT_ID_CHARS].decode(), text


def _iter_archive_members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    with suppress(zipfile.BadZipFile, RuntimeError), zipfile.ZipFile(io.BytesIO(archive)) as zip_file:
        for entry in zip_file.infolist()[:_MAX_ARCHIVE_MEMBERS]:
            if entry.file_size <= MAX_TEXT_BYTES:
                yield entry.filename, zip_file.read(entry)
    with suppress(tarfile.TarError, EOFError), tarfile.open(fileobj=io.BytesIO(archive)) as tar_file:
        for member in tar_file.getmembers()[:_MAX_ARCHIVE_MEMBERS]:
            if member.isfile() and member.size <= MAX_TEXT_BYTES and (stream := tar_file.extractfile(member)):
                yield member.name, stream.read()


def _read_git_objects(context: TaskAuditContext, repository: str) -> bytes:
    """Return the output of `git cat-file --batch` for all objects in `repository`."""
    with TemporaryDirectory(dir=context.runner.loaded_suite.scratch) as git_directory:
        # Link only the object files, so that git does not read the task's git configuration.
        Path(git_directory, "refs").mkdir()
        Path(git_directory, "HEAD").write_text("ref: refs/heads/main\n")
        for path, blob in context.initial_files.items():
            if path.startswith(f"{repository}/objects/") and "/objects/info/" not in path:
                link = Path(git_directory, path.removeprefix(f"{repository}/"))
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(context.runner.blobs.get_path(blob))
        command = ["git", "--git-dir", git_directory, "cat-file", "--batch-all-objects", "--batch"]
        return subprocess.run(command, capture_output=True, check=False).stdout

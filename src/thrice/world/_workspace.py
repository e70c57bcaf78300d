"""A trial's workspace directory, accessed from the host without following any path out of it."""

import errno
import shutil
import stat
import tempfile
from collections.abc import Mapping
from itertools import islice
from pathlib import Path, PurePosixPath

from thrice.core import WORKSPACE, Blobs, InfraError, Snapshot
from thrice.world.portable.confined_root import ConfinedRoot, PathParts, WalkEntry, describe_os_error, escape_path

MAX_STORED_FILES = 10_000
MAX_STORED_FILE_BYTES = 64 * 2**20
MAX_STORED_BYTES = 512 * 2**20
_MAX_SCANNED_FILES = 10 * MAX_STORED_FILES
_HOST_FAILURE_ERRNOS = frozenset({errno.EMFILE, errno.ENFILE, errno.EIO})
_LOW_PRIORITY_DIRECTORIES = {".git", ".venv", "venv", "node_modules", "__pycache__", ".cache", "site-packages"}

type FileSources = Mapping[str, Path | bytes]
"""Maps a path relative to the workspace to its content, or to a file or directory to copy."""


class Workspace:
    """A directory that is created and seeded on first use, so that a trial that uses no files does no disk I/O.

    Args:
        directory: The path of the workspace on the host.
        initial_files: The files to seed it with.
        blobs: The blob store for the initial and final file contents.
    """

    def __init__(self, directory: Path, initial_files: FileSources, blobs: Blobs) -> None:
        self._directory = directory
        self._initial_files = initial_files
        self._blobs = blobs
        self._initial_blobs: dict[str, str] = {}
        self._root: Path | None = None

    @property
    def root(self) -> Path:
        """The resolved path of the workspace. The first access creates and seeds it."""
        if self._root is None:
            self._directory.mkdir(parents=True, exist_ok=True)
            root = self._directory.resolve()
            _write_files(root, self._initial_files)
            self._initial_blobs, _ = self._store_directory(root)
            self._root = root
        return self._root

    @property
    def is_initialized(self) -> bool:
        """Whether the workspace has been created and seeded."""
        return self._root is not None

    def read(self, path: str, max_bytes: int = MAX_STORED_FILE_BYTES) -> bytes:
        """Return the content of a regular file. This is safe while the agent is running.

        Args:
            path: A relative path, or an absolute one under `/workspace`.
            max_bytes: The maximum file size.

        Raises:
            OutsideWorkspaceError: `path`, or a symlink in it, points outside the workspace.
            OSError: The file is missing, is not a regular file or is larger than `max_bytes`.
        """
        return _create_confined_root(self.root).read_file(path, max_bytes)

    def write_files(self, files: FileSources) -> None:
        """Write `files`, replacing anything at their paths or parent paths. The agent must not be running.

        Raises:
            InfraError: A path is outside the workspace, or a write failed.
        """
        _write_files(self.root, files)

    def store_files(self) -> tuple[dict[str, str], dict[str, str]]:
        """Store the current files as blobs.

        Returns:
            The blob hash of each stored path, and the reason for each path that was not stored.

        Raises:
            InfraError: A file could not be read because of a failure of the host.
        """
        return self._store_directory(self.root)

    def record_snapshot(self, snapshot: Snapshot) -> None:
        """Store the current files, and set the initial, final and unread files of `snapshot`."""
        snapshot.files, snapshot.unread_files = self.store_files()
        snapshot.initial_files = self._initial_blobs

    def _store_directory(self, directory: Path) -> tuple[dict[str, str], dict[str, str]]:
        _restore_owner_permissions(directory)
        root = _create_confined_root(directory)
        entries, unread_reasons = self._select_entries(root)
        blobs_by_path: dict[str, str] = {}
        remaining_bytes = MAX_STORED_BYTES
        for entry in entries:
            path = "/".join(entry.parts)
            try:
                if entry.error:
                    raise entry.error
                content = root.read_file(path, min(remaining_bytes, MAX_STORED_FILE_BYTES))
            except OSError as error:
                if error.errno in _HOST_FAILURE_ERRNOS:
                    raise InfraError(f"cannot store {escape_path(path)}: {describe_os_error(error)}") from error
                unread_reasons[escape_path(path)] = describe_os_error(error)
            else:
                blobs_by_path[escape_path(path)] = self._blobs.put(content)
                remaining_bytes -= len(content)
        return dict(sorted(blobs_by_path.items())), unread_reasons

    def _select_entries(self, root: ConfinedRoot) -> tuple[list[WalkEntry], dict[str, str]]:
        """Return the entries to store in priority order, and a reason for the first one over `MAX_STORED_FILES`.

        Seeded files come first, then the shallowest, so that installed packages cannot displace the agent's output.
        """
        deferred_directories: list[PathParts] = []

        def should_enter(parts: PathParts) -> bool:
            if parts[-1] in _LOW_PRIORITY_DIRECTORIES:
                deferred_directories.append(parts)
                return False
            return True

        entries = list(islice(root.walk_directory(".", should_enter), _MAX_SCANNED_FILES))
        entries.sort(key=lambda entry: ("/".join(entry.parts) not in self._initial_blobs, len(entry.parts)))
        for parts in deferred_directories:
            if len(entries) > MAX_STORED_FILES:
                break
            try:
                descendants = islice(root.walk_directory("/".join(parts)), MAX_STORED_FILES + 1 - len(entries))
                entries += [entry._replace(parts=parts + entry.parts) for entry in descendants]
            except OSError as error:
                entries.append(WalkEntry(parts, error=error))
        unread_reasons = {}
        if len(entries) > MAX_STORED_FILES:
            path = escape_path("/".join(entries[MAX_STORED_FILES].parts))
            unread_reasons[path] = f"this file and others pass the limit of {MAX_STORED_FILES:,} stored files"
        return entries[:MAX_STORED_FILES], unread_reasons


def _create_confined_root(directory: Path) -> ConfinedRoot:
    return ConfinedRoot(str(directory), WORKSPACE, WORKSPACE)


def _write_files(root: Path, files: FileSources) -> None:
    for name, source in files.items():
        relative_path = PurePosixPath(name)
        if relative_path.is_absolute() or ".." in relative_path.parts:
            raise InfraError(f"cannot seed {name!r}: the path is outside the workspace")
        try:
            if isinstance(source, Path) and source.is_dir():
                _create_directories(root, relative_path)
                _write_files(root, {str(relative_path / child.name): child for child in sorted(source.iterdir())})
            elif relative_path.name:
                parent_directory = _create_directories(root, relative_path.parent)
                _replace_file(parent_directory / relative_path.name, source, root.parent)
            else:
                raise InfraError(f"cannot seed {name!r}: the path has no file name")
        except OSError as error:
            raise InfraError(f"cannot seed {name!r}: {error}") from error


def _replace_file(target: Path, source: Path | bytes, scratch_directory: Path) -> None:
    if not target.is_symlink() and target.is_dir():
        # Move the directory, since the agent may have made it too deep to delete or removed its permissions.
        # The run deletes `scratch_directory` later.
        _restore_owner_permissions(target)
        target.rename(tempfile.mkdtemp(prefix="replaced-", dir=scratch_directory))
    target.unlink(missing_ok=True)
    if isinstance(source, bytes):
        target.write_bytes(source)
    else:
        shutil.copyfile(source, target)
        # A read-only checkout must not make the agent's copy read-only.
        target.chmod(source.stat().st_mode & 0o777 | stat.S_IWUSR)


def _create_directories(root: Path, relative_path: PurePosixPath) -> Path:
    """Create `relative_path` under `root`, replacing any file or symlink along it, and return the full path."""
    directory = root
    _restore_owner_permissions(directory)
    for part in relative_path.parts:
        directory /= part
        if directory.is_symlink() or not directory.is_dir():
            directory.unlink(missing_ok=True)
            directory.mkdir()
        _restore_owner_permissions(directory)
    return directory


def _restore_owner_permissions(directory: Path) -> None:
    """Grant the owner read, write and search permission on `directory`, in case the agent removed them."""
    mode = stat.S_IMODE(directory.stat().st_mode)
    if mode & stat.S_IRWXU != stat.S_IRWXU:
        directory.chmod(mode | stat.S_IRWXU)

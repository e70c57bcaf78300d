"""File access that is confined to a directory, even while another process replaces the symlinks in it.

Each path component is opened relative to the descriptor of its parent, with `O_NOFOLLOW`. A symlink is read and its
target is resolved in the same way, so there is no time-of-check to time-of-use race.
"""

import errno
import math
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

MAX_DEPTH = 100
MAX_PATH_CHARS = 4096
MAX_SYMLINKS = 40
_DIRECTORY_ENTRY_COST = 2000
_PATH_COMPONENT_COST = 200
_MAX_UNSIZED_READ_BYTES = 2**16
_DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

PathParts = tuple[str, ...]


class OutsideWorkspaceError(PermissionError):
    """A path, or a symlink in it, points outside the workspace."""

    def __init__(self) -> None:
        super().__init__(errno.EACCES, "leads outside the workspace")


class WorkBudgetExceededError(Exception):
    """The job is too large for the event loop. It has had no side effects, so it can be rerun in another process."""


class WalkEntry(NamedTuple):
    """A result of `walk_directory`: a non-directory entry, or an unreadable directory with its `error`."""

    parts: PathParts
    is_symlink: bool = False
    error: OSError | None = None


class ConfinedRoot:
    """Confines paths to `directory`, which the agent sees at `mount_point`.

    Relative paths start at `working_directory`. `work_budget` limits the total passed to `consume_work_budget`.
    """

    def __init__(self, directory: str, mount_point: str, working_directory: str, work_budget: float = math.inf) -> None:
        self._directory = directory
        self._root_prefixes = sorted([split_path(mount_point), split_path(directory)], key=len, reverse=True)
        self._working_directory = working_directory
        self._work_budget = work_budget

    def consume_work_budget(self, cost: float) -> None:
        """Deduct `cost`, in units of one byte scanned, before doing the work. Raises `WorkBudgetExceededError`."""
        if cost > self._work_budget:
            raise WorkBudgetExceededError
        if self._work_budget < math.inf:
            self._work_budget -= cost

    def stat_path(self, path: str) -> os.stat_result:
        with self._resolve_path(path) as (parent_fd, name):
            return os.stat(name, dir_fd=parent_fd, follow_symlinks=False)

    def open_file(self, path: str, *, write: bool = False) -> BinaryIO:
        """Open a regular file. With `write`, truncate it, or create it and its parent directories."""
        with self._resolve_path(path, create_parents=write) as (parent_fd, name):
            with suppress(FileNotFoundError):
                _require_regular_file(os.stat(name, dir_fd=parent_fd, follow_symlinks=False))
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC if write else os.O_RDONLY
            # The file may have been replaced by a FIFO or a symlink since the `stat` call.
            fd = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, 0o666, dir_fd=parent_fd)
        try:
            _require_regular_file(os.fstat(fd))
        except OSError:
            os.close(fd)
            raise
        return os.fdopen(fd, "wb") if write else os.fdopen(fd, "rb")

    def read_file(self, path: str, max_bytes: int) -> bytes:
        with self.open_file(path) as file:
            size_bytes = os.fstat(file.fileno()).st_size
            if size_bytes > max_bytes:
                raise OSError(errno.EFBIG, f"is {size_bytes:,} bytes, over the limit of {max_bytes:,}")
            self.consume_work_budget(size_bytes)
            # Files under /proc report a size of 0, and a non-blocking read of one may return None.
            return file.read(size_bytes or min(max_bytes, _MAX_UNSIZED_READ_BYTES)) or b""

    def walk_directory(
        self, path: str, should_enter: Callable[[PathParts], bool] = lambda _: True
    ) -> Iterator[WalkEntry]:
        """Yield the entries under `path` in name order, entering the real directories that `should_enter` accepts."""
        with self._resolve_path(path) as (parent_fd, name):
            yield from self._walk_subtree(parent_fd, name, (), should_enter)

    def _walk_subtree(
        self, parent_fd: int, name: str, parts: PathParts, should_enter: Callable[[PathParts], bool]
    ) -> Iterator[WalkEntry]:
        _check_depth(len(parts))
        directory_fd = os.open(name, _DIRECTORY_FLAGS, dir_fd=parent_fd)
        try:
            for child_name, is_directory, is_symlink in sorted(self._scan_directory(directory_fd)):
                child_parts = (*parts, child_name)
                if not is_directory:
                    yield WalkEntry(child_parts, is_symlink)
                elif should_enter(child_parts):
                    try:
                        yield from self._walk_subtree(directory_fd, child_name, child_parts, should_enter)
                    except OSError as error:
                        yield WalkEntry(child_parts, error=error)
        finally:
            os.close(directory_fd)

    def _scan_directory(self, directory_fd: int) -> Iterator[tuple[str, bool, bool]]:
        """Yield the name of each entry, whether it is a directory, and whether it is a symlink."""
        with os.scandir(directory_fd) as entries:
            for entry in entries:
                self.consume_work_budget(_DIRECTORY_ENTRY_COST)
                yield entry.name, entry.is_dir(follow_symlinks=False), entry.is_symlink()

    @contextmanager
    def _resolve_path(self, path: str, *, create_parents: bool = False) -> Iterator[tuple[int, str]]:
        """Yield the descriptor of the parent directory of `path`, and a name in it that was not a symlink."""
        if len(path) > MAX_PATH_CHARS:
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
        components = self._strip_root_prefix(path if path.startswith("/") else f"{self._working_directory}/{path}")
        directory_fds = [os.open(self._directory, _DIRECTORY_FLAGS)]
        try:
            name = self._resolve_components(components, directory_fds, create_parents)
            yield directory_fds[-1], name
        finally:
            _truncate_fd_stack(directory_fds, 0)

    def _resolve_components(self, components: list[str], directory_fds: list[int], create_parents: bool) -> str:
        """Consume `components`, push each directory onto `directory_fds`, and return the final name."""
        symlink_count = 0
        while components:
            self.consume_work_budget(_PATH_COMPONENT_COST)
            name = components.pop(0)
            if name == "..":
                if len(directory_fds) == 1 and self._directory != "/":
                    raise OutsideWorkspaceError
                _truncate_fd_stack(directory_fds, max(1, len(directory_fds) - 1))
                continue
            target = _read_symlink(directory_fds[-1], name)
            if target:
                symlink_count += 1
                if symlink_count > MAX_SYMLINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                if target.startswith("/"):
                    _truncate_fd_stack(directory_fds, 1)
                    components[:0] = self._strip_root_prefix(target)
                else:
                    components[:0] = split_path(target)
            elif components:
                _check_depth(len(directory_fds))
                if create_parents and ".." not in components:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=directory_fds[-1])
                directory_fds.append(os.open(name, _DIRECTORY_FLAGS, dir_fd=directory_fds[-1]))
            else:
                return name
        return "."

    def _strip_root_prefix(self, absolute_path: str) -> list[str]:
        components = split_path(absolute_path)
        for prefix in self._root_prefixes:
            if components[: len(prefix)] == prefix:
                return components[len(prefix) :]
        raise OutsideWorkspaceError


def split_path(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]


def escape_path(path: str) -> str:
    """Return `path` with its non-UTF-8 bytes escaped, so that it can be encoded as JSON."""
    return os.fsencode(path).decode(errors="backslashreplace")


def describe_os_error(error: OSError) -> str:
    """Return the message of `error` without its file name, which may be a host path."""
    return error.strerror or str(error)


def _read_symlink(directory_fd: int, name: str) -> str:
    """Return the target of `name`, or "" if it is not a symlink."""
    try:
        return os.readlink(name, dir_fd=directory_fd)
    except OSError:
        return ""


def _truncate_fd_stack(fds: list[int], length: int) -> None:
    while len(fds) > length:
        os.close(fds.pop())


def _require_regular_file(stats: os.stat_result) -> None:
    if stat.S_ISDIR(stats.st_mode):
        raise OSError(errno.EISDIR, "is a folder, not a file")
    if not stat.S_ISREG(stats.st_mode):
        raise OSError(errno.EINVAL, "is not a regular file")


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise OSError(errno.ENAMETOOLONG, f"is more than {MAX_DEPTH} folders deep")

"""Measures a sandbox's resource usage. This needs no privileges, so it works where kernel limits cannot be set."""

# ruff: noqa: PTH123, PTH208
from __future__ import annotations

import errno
import os
import time

HOST_RESERVE_BYTES = 256 * 2**20
"""The free space that a host file system must keep, unless the sandbox's remaining disk quota is smaller.

A failed write inside the sandbox is invisible to Thrice, and the program may delete its files immediately after. So
the monitor may never measure 0 bytes. The reserve exceeds what a program usually writes between two measurements.
"""
HOST_RESERVE_INODES = 8192

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_MIN_FILE_BYTES = 4096
_STAT_BLOCK_BYTES = 512
_MAX_PROC_FILE_BYTES = 4096
# The delay before the next directory scan, as a multiple of the CPU time that the last scan took.
_SCAN_DELAY_FACTOR = 20
# Python builds for an old C library lack `os.O_TMPFILE`.
_O_TMPFILE = 0o20000000 | os.O_DIRECTORY


class ResourceLimitError(Exception):
    """The sandbox exceeded one of its own limits. The trial is scored, and graders may see the message."""


class HostSpaceError(Exception):
    """A host file system has insufficient space for the sandbox's remaining quota. The trial is not scored."""


class ProcessStat:
    """The fields of `/proc/PID/stat` that the monitor uses."""

    def __init__(self, pid: int, stat_line: bytes) -> None:
        fields = stat_line.rpartition(b")")[2].split()
        self.pid = pid
        self.parent_pid = int(fields[1])
        self.session_id = int(fields[3])
        self.thread_count = int(fields[17])
        self.resident_bytes = int(fields[21]) * _PAGE_BYTES

    def read_proportional_bytes(self) -> int:
        """Return the process's share of anonymous and shared memory: slower than `resident_bytes`, and never larger."""
        lines = _read_proc_file(f"/proc/{self.pid}/smaps_rollup").splitlines()
        sizes_kb = [int(line.split()[1]) for line in lines if line.startswith((b"Pss_Anon", b"Pss_Shmem"))]
        if sizes_kb:
            return sum(sizes_kb) << 10
        is_alive = bool(_read_proc_file(f"/proc/{self.pid}/cmdline"))
        return self.resident_bytes if is_alive else 0


def list_processes() -> list[ProcessStat]:
    """Return every process in the sandbox except the init process."""
    processes = []
    for name in os.listdir("/proc"):
        if name.isdigit() and name != "1":
            stat_line = _read_proc_file(f"/proc/{name}/stat")
            if stat_line:
                processes.append(ProcessStat(int(name), stat_line))
    return processes


def find_session_pids(leader_pid: int) -> set[int]:
    """Return the processes in the session of `leader_pid`, and their descendants in other sessions."""
    processes = list_processes()
    pids = {leader_pid} | {process.pid for process in processes if process.session_id == leader_pid}
    while True:
        child_pids = {process.pid for process in processes if process.parent_pid in pids} - pids
        if not child_pids:
            return pids
        pids |= child_pids


class ResourceMonitor:
    """Compares process count, disk usage and memory usage with the sandbox's limits.

    `host_directories` are writable bind mounts, and only their growth counts against `disk_mb`. `tmpfs_directories`
    count against both `disk_mb` and `memory_mb`.
    """

    def __init__(
        self,
        memory_mb: int,
        max_processes: int,
        disk_mb: int,
        host_directories: list[str],
        tmpfs_directories: list[str],
    ) -> None:
        self._memory_mb = memory_mb
        self._max_processes = max_processes
        self._disk_mb = disk_mb
        self._host_directories = host_directories
        self._tmpfs_directories = tmpfs_directories
        self._scan_directories()
        self._initial_bytes = self._stored_bytes

    def check_limits(self) -> None:
        """Raise `ResourceLimitError` if the sandbox exceeds its process, disk or memory limit."""
        processes = list_processes()
        if sum(process.thread_count for process in processes) > self._max_processes:
            raise ResourceLimitError(f"more than {self._max_processes} processes and threads")

        tmpfs_bytes = _get_used_bytes(self._tmpfs_directories)
        # A scan can be slow, so it runs early only if the host file systems have grown enough to exceed the limit.
        host_growth_bytes = _get_used_bytes(self._host_directories) - self._host_used_bytes
        if time.monotonic() >= self._next_scan_time or host_growth_bytes >= self._get_remaining_quota(tmpfs_bytes):
            self._scan_directories()
        if self._get_remaining_quota(tmpfs_bytes) <= 0:
            raise ResourceLimitError(f"more than {self._disk_mb} MB of files")

        max_process_bytes = (self._memory_mb << 20) - tmpfs_bytes
        if sum(process.resident_bytes for process in processes) <= max_process_bytes:
            return
        if sum(process.read_proportional_bytes() for process in processes) > max_process_bytes:
            raise ResourceLimitError(f"more than {self._memory_mb} MB of memory")

    def check_host_space(self) -> None:
        """Raise `HostSpaceError` if a host directory has fewer free bytes or inodes than the reserve.

        The reserve is capped by the remaining quota, so a sandbox that exceeds `disk_mb` never raises this error.
        """
        for directory in self._host_directories:
            stats = os.statvfs(directory)
            free_bytes = stats.f_bavail * stats.f_frsize
            # A file system with no fixed size or inode count reports a total of 0, and some report a small constant.
            reserve_bytes = HOST_RESERVE_BYTES if stats.f_blocks else 0
            reserve_inodes = min(HOST_RESERVE_INODES, stats.f_files // 2)
            if free_bytes >= reserve_bytes and stats.f_favail >= reserve_inodes:
                continue
            # Scan after `statvfs`, so that every write which lowered `free_bytes` counts against the quota too.
            quota_bytes = self._measure_remaining_quota()
            required_bytes = min(reserve_bytes, quota_bytes)
            if free_bytes < required_bytes:
                raise HostSpaceError(f"{directory} has {free_bytes:,} bytes free; required: {required_bytes:,}")
            required_inodes = min(reserve_inodes, quota_bytes // _MIN_FILE_BYTES)
            if stats.f_favail < required_inodes:
                raise HostSpaceError(f"{directory} has {stats.f_favail:,} inodes free; required: {required_inodes:,}")

    def check_host_writable(self) -> None:
        """Raise `HostSpaceError` if a test write fails for lack of space. `statvfs` does not show a user's quota."""
        for directory in self._host_directories:
            try:
                _write_unnamed_file(directory)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT) and self._measure_remaining_quota() > 0:
                    raise HostSpaceError(f"cannot write to {directory}: {error.strerror}") from error

    def _get_remaining_quota(self, tmpfs_bytes: int) -> int:
        """Return how many more bytes the sandbox may write, as of the last directory scan."""
        return (self._disk_mb << 20) - tmpfs_bytes - (self._stored_bytes - self._initial_bytes)

    def _measure_remaining_quota(self) -> int:
        self._scan_directories()
        return self._get_remaining_quota(_get_used_bytes(self._tmpfs_directories))

    def _scan_directories(self) -> None:
        start_cpu_sec = time.process_time()
        self._host_used_bytes = _get_used_bytes(self._host_directories)
        self._stored_bytes = _sum_file_sizes(self._host_directories)
        self._next_scan_time = time.monotonic() + _SCAN_DELAY_FACTOR * (time.process_time() - start_cpu_sec)


def _get_used_bytes(directories: list[str]) -> int:
    """Return the used space of the file systems that contain `directories`, summed per directory."""
    used_bytes = 0
    for directory in directories:
        stats = os.statvfs(directory)
        used_bytes += (stats.f_blocks - stats.f_bfree) * stats.f_frsize
    return used_bytes


def _sum_file_sizes(directories: list[str]) -> int:
    total_bytes = 0
    pending_directories = list(directories)
    while pending_directories:
        try:
            entries = list(os.scandir(pending_directories.pop()))
        except OSError:
            continue
        for entry in entries:
            try:
                stats = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending_directories.append(entry.path)
            total_bytes += max(stats.st_blocks * _STAT_BLOCK_BYTES // max(stats.st_nlink, 1), _MIN_FILE_BYTES)
    return total_bytes


def _write_unnamed_file(directory: str) -> None:
    """Write one block to a file that has no directory entry, so the agent never sees it."""
    fd = os.open(directory, _O_TMPFILE | os.O_WRONLY, 0o600)
    try:
        os.write(fd, bytes(_MIN_FILE_BYTES))
    finally:
        os.close(fd)


def _read_proc_file(path: str) -> bytes:
    """Return the start of the file at `path`, or no bytes if its process has exited."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(_MAX_PROC_FILE_BYTES)
    except OSError:
        return b""

"""Measures the free memory and disk space, and decides whether they suffice for another trial."""

import math
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from thrice.run._plan import PendingTrials

SAMPLE_INTERVAL_SEC = 0.25
_MB = 2**20
_TRIAL_MEMORY_MB = 1
_SANDBOX_MEMORY_MB = 64
_TRIAL_DISK_MB = 0.05
_SANDBOX_DISK_MB = 16
_SANDBOX_DISK_RESERVE_MB = 512
"""Twice the free space below which a sandbox ends its attempt."""
_MEMORY_RESERVE_FRACTION = 0.3
_GROWTH_PERIOD_SEC = 5
"""The period after a trial starts in which measurements may not yet include its usage."""
_UNMEASURED_SCALE = 3
_CGROUP_V1_FILES = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
_CGROUP_V2_FILES = ("memory.max", "memory.current", "inactive_file")


@dataclass(frozen=True, eq=False, slots=True)
class Reservation:
    """One trial's declared requirements. `ResourcePool` scales them by the measured usage of the trials in flight."""

    memory_mb: float
    disk_mb: float
    disk_reserve_mb: float

    @classmethod
    def from_pending(cls, pending: PendingTrials) -> Reservation:
        runtime = pending.configuration.agent.runtime
        sandbox_mb = _SANDBOX_MEMORY_MB if "sandbox" in pending.task.needs else 0
        memory_mb = _TRIAL_MEMORY_MB + runtime.memory_mb + sandbox_mb
        if runtime.needs_sandbox or pending.task.uses_sandbox:
            return cls(memory_mb, _SANDBOX_DISK_MB, _SANDBOX_DISK_RESERVE_MB)
        return cls(memory_mb, _TRIAL_DISK_MB, 0)


class ResourcePool:
    """Memory or disk space, measured at most every `SAMPLE_INTERVAL_SEC`.

    Args:
        measure_free_mb: Returns the free amount.
        reserve_fraction: The fraction of the initially free amount that trials must leave free.
        get_time: A monotonic clock.
    """

    def __init__(
        self,
        measure_free_mb: Callable[[], float],
        reserve_fraction: float = 0,
        get_time: Callable[[], float] = time.monotonic,
    ) -> None:
        self._measure_free_mb = measure_free_mb
        self._get_time = get_time
        self._initial_free_mb = self._free_mb = measure_free_mb()
        self._reserve_mb = reserve_fraction * self._initial_free_mb if reserve_fraction else 0
        self._sample_time = get_time()
        self._declared_mb = self._peak_declared_mb = self._growing_mb = 0.0
        self._growing: dict[object, tuple[float, float]] = {}
        """The start time and declared amount of each trial in its growth period, oldest first."""
        self._scale = 1.0
        self._has_full_measurement = False

    def has_capacity(self, declared_mb: float, reserve_mb: float = 0) -> bool:
        """Return True if a trial that declares `declared_mb` would leave the pool's reserve and `reserve_mb` free."""
        self._update_measurement()
        reserve_mb += self._reserve_mb
        if self._declared_mb + declared_mb > self._initial_free_mb - reserve_mb:
            return False
        scale = self._scale if self._has_full_measurement else max(self._scale, _UNMEASURED_SCALE)
        return (self._growing_mb + declared_mb) * scale <= self._free_mb - reserve_mb

    def acquire(self, key: object, declared_mb: float) -> None:
        self._declared_mb += declared_mb
        self._peak_declared_mb = max(self._peak_declared_mb, self._declared_mb)
        self._growing[key] = self._get_time(), declared_mb
        self._growing_mb += declared_mb

    def release(self, key: object, declared_mb: float) -> None:
        self._update_measurement()
        self._declared_mb -= declared_mb
        if self._growing.pop(key, None):
            self._growing_mb -= declared_mb

    def _update_measurement(self) -> None:
        now = self._get_time()
        if now - self._sample_time < SAMPLE_INTERVAL_SEC:
            return
        self._sample_time = now
        self._free_mb = self._measure_free_mb()
        for key, (start_time, declared_mb) in list(self._growing.items()):
            if now - start_time < _GROWTH_PERIOD_SEC:
                break
            del self._growing[key]
            self._growing_mb -= declared_mb
            self._has_full_measurement = True
        if self._peak_declared_mb and self._free_mb < self._initial_free_mb:
            # The divisor is the peak, because processes keep much of the memory of the trials that have ended.
            self._scale = max(1, (self._initial_free_mb - self._free_mb) / self._peak_declared_mb)
        else:
            self._scale = 1


@dataclass(frozen=True)
class ResourceMonitor:
    """The memory and the workspace disk space that all trials share."""

    memory: ResourcePool
    disk: ResourcePool

    @classmethod
    def create_local(cls, scratch_directory: Path) -> ResourceMonitor:
        """Return a monitor that measures this machine, and the file system of `scratch_directory`."""
        cgroups = find_memory_cgroups()
        return cls(
            ResourcePool(lambda: measure_free_memory_mb(cgroups), _MEMORY_RESERVE_FRACTION),
            ResourcePool(lambda: shutil.disk_usage(scratch_directory).free / _MB),
        )

    @classmethod
    def create_for_cluster(cls, memory_mb: float) -> ResourceMonitor:
        """Return a monitor that applies only the declared requirements of trials to a cluster's `memory_mb`."""
        return cls(ResourcePool(lambda: memory_mb, _MEMORY_RESERVE_FRACTION), ResourcePool(lambda: math.inf))

    def has_capacity(self, reservation: Reservation) -> bool:
        has_memory = self.memory.has_capacity(reservation.memory_mb)
        return has_memory and self.disk.has_capacity(reservation.disk_mb, reservation.disk_reserve_mb)

    def acquire(self, reservation: Reservation) -> None:
        self.memory.acquire(reservation, reservation.memory_mb)
        self.disk.acquire(reservation, reservation.disk_mb)

    def release(self, reservation: Reservation) -> None:
        self.memory.release(reservation, reservation.memory_mb)
        self.disk.release(reservation, reservation.disk_mb)


def find_memory_cgroups(
    membership_file: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> list[Path]:
    """Return the directories of this process's memory cgroup and of its ancestors, in cgroup v1 or v2."""
    directories = []
    with suppress(OSError):
        for line in membership_file.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            # In a container the cgroup is often mounted at the root, which is one of the ancestors.
            relative_path = Path(name.lstrip("/"))
            for path in (relative_path, *relative_path.parents):
                directory = root / controllers / path
                if (directory / "memory.stat").exists():
                    directories.append(directory)
    return directories


def measure_free_memory_mb(cgroups: list[Path]) -> float:
    """Return the available memory of the machine, or the remainder of the tightest limit of `cgroups` if it is less."""
    free_bytes = psutil.virtual_memory().available
    for directory in cgroups:
        for limit_file, usage_file, cache_key in (_CGROUP_V2_FILES, _CGROUP_V1_FILES):
            # `memory.max` contains the string `max` if there is no limit.
            with suppress(OSError, ValueError):
                unused_bytes = int((directory / limit_file).read_text()) - int((directory / usage_file).read_text())
                if unused_bytes < free_bytes:
                    counters = dict(line.split() for line in (directory / "memory.stat").read_text().splitlines())
                    # The usage includes the page cache, whose inactive part the kernel reclaims on demand.
                    free_bytes = min(free_bytes, unused_bytes + int(counters.get(cache_key, 0)))
    return free_bytes / _MB

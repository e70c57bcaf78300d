"""Kernel limits on processes and CPU, in new cgroups, where the current user may create them.

Only a cgroup can limit the process count of root, which the kernel exempts from `RLIMIT_NPROC`.
"""

import logging
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from thrice.core import SandboxSettings
from thrice.world.sandboxes._backend import get_kernel_process_limit
from thrice.world.sandboxes._ownership import NAME_PREFIX, generate_resource_name, is_orphaned

logger = logging.getLogger(__name__)

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CONTROLLERS = frozenset({"pids", "cpu"})
_CPU_PERIOD_US = 100_000
_MIN_CPU_QUOTA_US = 1000


@cache
def find_parent_cgroups() -> list[Path]:
    """Return the writable cgroups under which a sandbox's cgroups are created."""
    parents = []
    subtree_control = _CGROUP_ROOT / "cgroup.subtree_control"
    if subtree_control.exists():
        # In cgroup v2, a cgroup that contains processes, as Thrice's does, cannot delegate controllers to children.
        if "pids" in subtree_control.read_text().split():
            parents.append(_CGROUP_ROOT)
    else:
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not _CONTROLLERS.isdisjoint(controllers.split(",")):
                parents.append(_CGROUP_ROOT / controllers / path.removeprefix("/"))
    return [parent for parent in parents if os.access(parent, os.W_OK)]


def create_cgroups(settings: SandboxSettings, cleanup: ExitStack) -> list[int]:
    """Create cgroups with the limits in `settings`, and return descriptors of their membership files.

    A process joins a cgroup by writing 0 to its descriptor. `cleanup` removes the cgroups, which must be empty by then.
    """
    quota_us = max(round(settings.cpus * _CPU_PERIOD_US), _MIN_CPU_QUOTA_US)
    limits = {
        "pids.max": get_kernel_process_limit(settings),
        "cpu.cfs_quota_us": quota_us,
        "cpu.max": f"{quota_us} {_CPU_PERIOD_US}",
    }
    membership_fds = []
    for parent in find_parent_cgroups():
        cgroup = parent / generate_resource_name()
        try:
            cgroup.mkdir()
            cleanup.callback(_remove_cgroup, cgroup)
            for name, value in limits.items():
                if (cgroup / name).exists():
                    (cgroup / name).write_text(str(value))
            # Moving a single thread, which cgroup v1 allows, avoids a system-wide lock that takes milliseconds.
            membership_file = cgroup / "tasks" if (cgroup / "tasks").exists() else cgroup / "cgroup.procs"
            membership_fds.append(os.open(membership_file, os.O_WRONLY))
        except OSError as error:
            # The error is ignored, because the limit probes report any limit that is not enforced.
            logger.debug("cannot set up cgroup %s: %s", cgroup, error)
    return membership_fds


def remove_orphaned_cgroups() -> list[str]:
    """Remove the empty cgroups of killed runs, and return their paths."""
    removed_paths = []
    for parent in find_parent_cgroups():
        for cgroup in parent.glob(f"{NAME_PREFIX}*"):
            if is_orphaned(cgroup.name) and _remove_cgroup(cgroup):
                removed_paths.append(str(cgroup))
    return removed_paths


def _remove_cgroup(cgroup: Path) -> bool:
    try:
        cgroup.rmdir()
    except OSError:
        return False
    return True

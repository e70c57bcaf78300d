"""Names containers and cgroups after the process that created them, so that cleanup skips those of a live run."""

import os
import secrets
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

from thrice.common import hash_values

NAME_PREFIX = "thrice-"


def generate_resource_name() -> str:
    """Return a unique name for a container or cgroup of the current process."""
    return f"{NAME_PREFIX}{_get_pid_namespace_id()}-{os.getpid()}-{secrets.token_hex(4)}"


def is_orphaned(name: str) -> bool:
    """Return True only if the process that generated `name` has exited. Return False for another PID namespace."""
    pid, _, _ = name.removeprefix(f"{NAME_PREFIX}{_get_pid_namespace_id()}-").partition("-")
    if not name.startswith(NAME_PREFIX) or not pid.isdecimal():
        return False
    try:
        with suppress(PermissionError):
            os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    return False


@cache
def _get_pid_namespace_id() -> str:
    """Return a short hash of the host name and the PID namespace of the current process."""
    namespace = Path("/proc/self/ns/pid")
    return hash_values(socket.gethostname(), namespace.stat().st_ino if namespace.exists() else 0)[:10]

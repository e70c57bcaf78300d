"""The error for a full disk on the host, which is never the agent's fault."""

import errno

from thrice.core import InfraCause, InfraError

DISK_FULL_ERRNOS = frozenset({errno.ENOSPC, errno.EDQUOT})


class HostDiskFullError(InfraError):
    """The host file system that contains the workspace has insufficient free space, so the attempt cannot be scored."""

    infra_cause = InfraCause.DISK_FULL

    def __str__(self) -> str:
        return f"the workspace's disk is full ({self.args[0]}); free some space, or set TMPDIR to a larger file system"


def is_disk_full_error(error: BaseException) -> bool:
    """Return True if `error` is a `HostDiskFullError`, or an `OSError` with an errno in `DISK_FULL_ERRNOS`."""
    if isinstance(error, OSError):
        return error.errno in DISK_FULL_ERRNOS
    return isinstance(error, HostDiskFullError)

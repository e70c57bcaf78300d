"""Outbound network access for a bubblewrap sandbox, through slirp4netns.

Sharing the host's network namespace would expose the host's loopback interface, and with it other trials' servers.
"""

import asyncio
import fcntl
import logging
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack

from thrice.core import CannotRun, InfraError
from thrice.world.sandboxes._backend import MAX_STDERR_BYTES

logger = logging.getLogger(__name__)

RESOLV_CONF = "nameserver 10.0.2.3\n"
_NS_GET_USERNS = 0xB701


def find_slirp4netns() -> str:
    """Return the path of slirp4netns. Raises `CannotRun` if it is missing or `/dev/net/tun` is inaccessible."""
    slirp_path = shutil.which("slirp4netns")
    if slirp_path is None:
        raise CannotRun(
            "sandbox network access requires slirp4netns; install it with `sudo apt-get install slirp4netns`"
        )
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        raise CannotRun("sandbox network access requires /dev/net/tun, which the current user cannot open")
    return slirp_path


async def start_slirp4netns(slirp_path: str, pid: int, cleanup: ExitStack) -> None:
    """Add a default route to the network namespace of process `pid`, until `cleanup` runs or this process exits."""
    host_socket, child_socket = socket.socketpair()
    cleanup.enter_context(host_socket).setblocking(False)
    with tempfile.TemporaryFile() as log_file:
        with child_socket, ExitStack() as inherited_fds:
            netns_fd = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
            # Process `pid` is in a nested user namespace, which has no privileges over its network namespace.
            userns_fd = fcntl.ioctl(netns_fd, _NS_GET_USERNS)
            ready_fd = os.dup(child_socket.fileno())
            exit_fd = os.dup(child_socket.fileno())
            fds = [netns_fd, userns_fd, ready_fd, exit_fd]
            for fd in fds:
                inherited_fds.callback(os.close, fd)
            command = [
                *(slirp_path, "--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp"),
                *(f"--userns-path=/proc/self/fd/{userns_fd}", f"--ready-fd={ready_fd}", f"--exit-fd={exit_fd}"),
                *("--netns-type=path", f"/proc/self/fd/{netns_fd}", "tap0"),
            ]
            process = subprocess.Popen(
                command, stdout=log_file, stderr=log_file, env={}, pass_fds=fds, start_new_session=True
            )
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
        logger.debug("started slirp4netns (pid %d) for the sandbox with init pid %d", process.pid, pid)
        if not await asyncio.get_running_loop().sock_recv(host_socket, 1):
            output = os.pread(log_file.fileno(), MAX_STDERR_BYTES, 0).decode(errors="replace").strip()
            raise InfraError(f"slirp4netns failed: {output}")

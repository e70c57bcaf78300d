"""Starts the suite host process.

This module imports only the standard library. The CLI can therefore start the host before its own slow imports, and
the two processes import in parallel.
"""

import atexit
import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress

_FILE_LIMITS = (65_536, 10_240)
_INHERITED_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|VIRTUAL_ENV|CONDA_PREFIX|(DY)?LD_LIBRARY_PATH"
    r"|PYTHON(PATH|HOME|USERBASE|PYCACHEPREFIX|DONTWRITEBYTECODE)|SSL_CERT_(FILE|DIR)|OPENBLAS_\w+|OMP_\w+"
    r"|DOCKER_(HOST|CERT_PATH|TLS_VERIFY)|PLAYWRIGHT_BROWSERS_PATH"
)
# Importing NumPy would otherwise start a thread pool, which rules out forking. There is one worker per core anyway.
_DEFAULT_VARIABLES = {"OPENBLAS_NUM_THREADS": "1"}
# The suite's code then iterates over sets and decodes files in the same way in every run.
_FIXED_VARIABLES = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}
_HOST_PROGRAM = "import gc; gc.disable(); from thrice.execution._suite_host import main; main()"


class HostProcess:
    """A running suite host. It is a subprocess, because `multiprocessing` cannot omit API keys from `environment`.

    Attributes:
        control_socket: Carries calls to the host.
        descriptor_socket: Carries the sockets of new children to the host.
        output: A temporary file with the host's stdout and stderr.
    """

    def __init__(self, environment: dict[str, str]) -> None:
        increase_open_file_limit()
        self.environment = environment
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        self.control_socket, host_control_socket = socket.socketpair()
        self.descriptor_socket, host_descriptor_socket = socket.socketpair()
        with host_control_socket, host_descriptor_socket:
            descriptors = [host_control_socket.fileno(), host_descriptor_socket.fileno()]
            # In a new session, so that Ctrl-C reaches only the coordinator, which then shuts down in order.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _HOST_PROGRAM, *map(str, descriptors)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=self.output,
                stderr=self.output,
                pass_fds=descriptors,
                start_new_session=True,
            )

    def stop(self) -> None:
        """Terminate the host, and wait until it has stopped its children."""
        self._process.terminate()
        self._process.wait()
        self.control_socket.close()
        self.descriptor_socket.close()
        self.output.close()


_prestarted_hosts: list[HostProcess] = []


def prestart_host() -> None:
    """Start a host for the next call of `acquire_host`."""
    host = HostProcess(_build_environment(passed_names=()))
    atexit.register(host.stop)
    _prestarted_hosts.append(host)


def acquire_host(passed_names: Collection[str]) -> HostProcess:
    """Return a host that also inherits the environment variables `passed_names`. The caller must stop it."""
    environment = _build_environment(passed_names)
    while _prestarted_hosts:
        host = _prestarted_hosts.pop()
        if host.environment == environment:
            return host
        host.stop()
    return HostProcess(environment)


def increase_open_file_limit() -> int:
    """Raise the soft limit of open files to at most 65,536, and return the resulting limit."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limit in _FILE_LIMITS:
        requested_limit = limit if hard_limit == resource.RLIM_INFINITY else min(limit, hard_limit)
        if requested_limit > soft_limit:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (requested_limit, hard_limit))
                return requested_limit
    return soft_limit


def _build_environment(passed_names: Collection[str]) -> dict[str, str]:
    environment = dict(_DEFAULT_VARIABLES)
    for name, value in os.environ.items():
        if _INHERITED_VARIABLES.fullmatch(name) or name in passed_names:
            environment[name] = value
    return environment | _FIXED_VARIABLES

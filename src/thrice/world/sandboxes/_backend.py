"""The sandbox backend protocol: start an isolated init process and return its stdin and stdout."""

import asyncio
import marshal
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

from thrice.core import WORKSPACE, InfraError, SandboxSettings, SandboxSpec

HOME_DIRECTORY = "/home/agent"
TMPFS_DIRECTORIES = ("/tmp", "/dev/shm", HOME_DIRECTORY)
"""Writable in-memory file systems, which are discarded when the sandbox stops."""
BASE_ENV = {
    "HOME": HOME_DIRECTORY,
    "USER": "agent",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "PYTHONDONTWRITEBYTECODE": "1",
}
MAX_STDERR_BYTES = 2000
"""The maximum length of a helper program's stderr in an error message."""

_PROCESS_LIMIT_MARGIN = 4
_INIT_PACKAGE = "thrice.world.sandboxes._inside"
# In import order. The last module provides `main`.
_INIT_MODULES = ("_frames", "_monitor", "_init")
_BOOTSTRAP_TEMPLATE = """import marshal, os, sys
for name, code in {}:
    module = sys.modules[name] = type(sys)(name)
    exec(code, vars(module))
module.main()"""


class ByteReader(Protocol):
    async def readexactly(self, n: int, /) -> bytes: ...


class SandboxBackend(Protocol):
    """The isolation for one init process. A sandbox that restarts creates a new backend."""

    async def open(self) -> tuple[ByteReader, asyncio.StreamWriter]:
        """Start the init process, and return its stdout and stdin."""
        ...

    def get_setup_message(self) -> dict[str, object]:
        """Return the result of `build_setup_message`. Called after `open`."""
        ...

    async def finish_startup(self) -> None:
        """Complete the startup. Called after the init process has sent `READY`."""
        ...

    async def close(self) -> Exception:
        """Kill all processes and free resources, even if `open` failed. Return the error for an unexpected exit."""
        ...


def build_init_arguments(modules_expression: str) -> list[str]:
    """Return the Python arguments that run the init process.

    `modules_expression` must evaluate, inside the sandbox, to a list of (module name, source or code object) pairs.
    """
    return ["-I", "-S", "-c", _BOOTSTRAP_TEMPLATE.format(modules_expression)]


@cache
def read_init_sources() -> list[tuple[str, str]]:
    """Return the name and source of each module of the init process."""
    directory = Path(__file__).with_name("_inside")
    return [(f"{_INIT_PACKAGE}.{name}", (directory / f"{name}.py").read_text("utf-8")) for name in _INIT_MODULES]


@cache
def compile_init_modules() -> bytes:
    """Compile and marshal the init modules for this interpreter, which saves a quarter of a sandbox's start time."""
    return marshal.dumps([(name, compile(source, name, "exec")) for name, source in read_init_sources()])


def get_kernel_process_limit(settings: SandboxSettings) -> int:
    """Return a limit slightly above `settings.processes`, so that the init process can observe the excess."""
    return settings.processes + _PROCESS_LIMIT_MARGIN


def build_setup_message(
    settings: SandboxSettings, spec: SandboxSpec, *, use_rlimit_nproc: bool, cgroup_fds: Sequence[int] = ()
) -> dict[str, object]:
    """Return the body of the `SETUP` frame.

    `use_rlimit_nproc` is valid only if no other sandbox's processes count against this sandbox's user. `cgroup_fds`
    are the membership files of the cgroups that the init process joins.
    """
    limits = settings.model_dump(include={"memory_mb", "processes", "disk_mb"})
    limits["core_count"] = math.ceil(settings.cpus)
    if use_rlimit_nproc:
        limits["user_processes"] = get_kernel_process_limit(settings)
    return {
        "limits": limits,
        "host_directories": [WORKSPACE, *spec.writable],
        "tmpfs_directories": list(TMPFS_DIRECTORIES),
        "ports": list(spec.ports),
        "cgroup_fds": list(cgroup_fds),
    }


def build_exit_error(exit_code: int | None, stderr: bytes) -> InfraError:
    """Return the error for an init process that exited unexpectedly."""
    message = f"the sandbox exited with status {exit_code}"
    stderr_text = stderr.decode(errors="replace").strip()
    return InfraError(f"{message}: {stderr_text}" if stderr_text else message)

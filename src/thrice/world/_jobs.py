"""Runs portable jobs: on the event loop if they are small, otherwise in a child process or a sandbox."""

import asyncio
import errno
import json
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from thrice.core import WORKSPACE, CannotRun, ExecResult, InfraError, Json, Sandbox
from thrice.world import portable
from thrice.world._disk import DISK_FULL_ERRNOS, HostDiskFullError
from thrice.world._libraries import format_missing_library
from thrice.world.portable.confined_root import ConfinedRoot, WorkBudgetExceededError
from thrice.world.portable.job import JobFunction, Refused, execute_job

logger = logging.getLogger(__name__)

CHILD_MEMORY_BYTES = 4 * 2**30
_EVENT_LOOP_WORK_BUDGET = 2**20
"""The budget of a job on the event loop: a few milliseconds, in the units of `ConfinedRoot.consume_work_budget`."""
_CPU_LIMIT_MARGIN_SEC = 5
_MAX_RESPONSE_BYTES = 256 * 2**20
_MAX_ERROR_CHARS = 500
_EXIT_MISSING_COMMAND = 127
_EXIT_SIGNAL_BASE = 128
_HOST_FAILURE_ERRNOS = frozenset({errno.EMFILE, errno.ENFILE, errno.EIO})
# The portable modules that each job module needs, in import order.
_BASE_MODULES = ["confined_root", "job"]
_REQUIRED_MODULES = {
    "files": ["files"],
    "search": ["files", "search"],
    "decode": ["decode"],
    "browser": ["decode", "browser"],
}
_CHILD_PROCESS_POOL = ThreadPoolExecutor(16, "thrice-job")
"""Limits the number of concurrent child processes in a worker. Its threads start on first use."""

# The working directory is removed from `sys.path` first, or an agent's own `json.py` would be imported.
_BOOTSTRAP_SCRIPT = """\
import sys
sys.path[:] = filter(None, sys.path)
import json, resource
request = json.load(sys.stdin)
for name, limit in request["rlimits"].items():
    try:
        resource.setrlimit(getattr(resource, name), (limit, limit))
    except (OSError, ValueError):
        pass
for name, source in request["sources"].items():
    sys.modules[name] = module = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
sys.modules["thrice.world.portable.job"].main(request)
"""


class ExternalPathError(Refused):
    """The path is outside the workspace, though it may exist in a sandbox."""


@dataclass(frozen=True)
class HostJobRunner:
    """Runs jobs on the host, confined to `directory`. Like `SandboxJobRunner`, raises `Refused` for invalid input."""

    directory: Path

    async def run(self, job: JobFunction, arguments: Json, timeout_sec: float) -> Json:
        """Run a job on the event loop, or in a child process if it exceeds its work budget."""
        root = ConfinedRoot(str(self.directory), WORKSPACE, WORKSPACE, _EVENT_LOOP_WORK_BUDGET)
        try:
            response = execute_job(job, root, arguments)
        except WorkBudgetExceededError:
            return await self.run_in_subprocess(job, arguments, timeout_sec)
        return _unwrap_host_response(response)

    async def run_in_thread(self, job: JobFunction, arguments: Json) -> Json:
        """Run an I/O-bound job of bounded size. It need not be portable."""
        root = ConfinedRoot(str(self.directory), WORKSPACE, WORKSPACE)
        return _unwrap_host_response(await asyncio.to_thread(execute_job, job, root, arguments))

    async def run_in_subprocess(self, job: JobFunction, arguments: Json, timeout_sec: float) -> Json:
        # The CPU time limit ends a child process whose worker was killed.
        cpu_limit_sec = int(timeout_sec) + _CPU_LIMIT_MARGIN_SEC
        rlimits = {"RLIMIT_DATA": CHILD_MEMORY_BYTES, "RLIMIT_CPU": cpu_limit_sec, "RLIMIT_CORE": 0}
        request = _encode_request(job, [str(self.directory), WORKSPACE, WORKSPACE], arguments, rlimits)
        logger.debug("running job %s in a child process", job.__name__)
        loop = asyncio.get_running_loop()
        result = await loop.run_in_executor(_CHILD_PROCESS_POOL, _run_child_process, request, timeout_sec)
        return _unwrap_host_response(_parse_response(result))


@dataclass(frozen=True)
class SandboxJobRunner:
    """Runs jobs in `sandbox`, confined to `directory`. Jobs and the agent's programs share a file system."""

    sandbox: Sandbox
    directory: str = "/"

    async def run(self, job: JobFunction, arguments: Json, timeout_sec: float) -> Json:
        result = await self.sandbox.run(
            ["python3", "-s", "-c", _BOOTSTRAP_SCRIPT],
            stdin=_encode_request(job, [self.directory, self.directory, WORKSPACE], arguments, {"RLIMIT_CORE": 0}),
            timeout_sec=timeout_sec,
            max_output_bytes=_MAX_RESPONSE_BYTES,
        )
        if result.exit_code == _EXIT_MISSING_COMMAND:
            raise CannotRun("needs python3 in the sandbox")
        return _unwrap_response(_parse_response(result))


def _encode_request(job: JobFunction, root_arguments: list[str], arguments: Json, rlimits: Json) -> bytes:
    module_names = [*_BASE_MODULES, *_REQUIRED_MODULES[job.__module__.rpartition(".")[2]]]
    request = {
        "module": job.__module__,
        "function": job.__name__,
        "sources": {f"{portable.__name__}.{name}": _read_module_source(name) for name in module_names},
        "root_arguments": root_arguments,
        "arguments": arguments,
        "rlimits": rlimits,
    }
    return json.dumps(request).encode()


@cache
def _read_module_source(module_name: str) -> str:
    return files(portable).joinpath(f"{module_name}.py").read_text(encoding="utf-8")


def _run_child_process(request: bytes, timeout_sec: float) -> ExecResult:
    python_path = os.pathsep.join(entry for entry in sys.path if Path(entry).is_absolute())
    try:
        process = subprocess.run(
            [sys.executable, "-S", "-X", "utf8", "-c", _BOOTSTRAP_SCRIPT],
            input=request,
            capture_output=True,
            timeout=timeout_sec,
            env={"PYTHONPATH": python_path},
            cwd="/",
        )
    except subprocess.TimeoutExpired:
        return ExecResult(exit_code=-1, timed_out=True)
    except OSError as error:
        raise InfraError(f"cannot start the subprocess for a tool call: {error}") from error
    return ExecResult(
        exit_code=process.returncode,
        stdout=process.stdout.decode(errors="replace"),
        stderr=process.stderr.decode(errors="replace"),
    )


def _parse_response(result: ExecResult) -> Json:
    """Convert the result of a job's process to a response in the format of `execute_job`."""
    if result.timed_out:
        return {"error": "stopped at the time limit; ask for something smaller or simpler", "status": 408}
    if result.truncated:
        return {"error": "the result is too large; ask for less", "status": 413}
    if result.exit_code < 0 or result.exit_code > _EXIT_SIGNAL_BASE:
        return {"error": "the tool's process was killed, by a damaged file or for want of memory", "status": 422}
    if result.exit_code:
        last_line = result.stderr.strip().rpartition("\n")[2]
        raise InfraError(f"the subprocess for a tool call failed: {last_line[:_MAX_ERROR_CHARS]}")
    return dict(json.loads(result.stdout))


def _unwrap_host_response(response: Json) -> Json:
    """Like `_unwrap_response`, but a resource failure is the host's and not the agent's, so it raises `InfraError`."""
    if response.get("errno") in DISK_FULL_ERRNOS:
        raise HostDiskFullError(response["error"])
    if response.get("errno") in _HOST_FAILURE_ERRNOS:
        raise InfraError(f"a file tool failed on the host: {response['error']}")
    return _unwrap_response(response)


def _unwrap_response(response: Json) -> Json:
    """Return the job's value, or raise the error that `response` describes."""
    if "missing_library" in response:
        raise CannotRun(format_missing_library(response["missing_library"]))
    if response.get("outside_workspace"):
        raise ExternalPathError(response["error"], response["status"])
    if "error" in response:
        raise Refused(response["error"], response["status"])
    return dict(response["value"])

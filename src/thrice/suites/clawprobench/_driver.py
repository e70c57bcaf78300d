"""Calls a checkout's code, either in this process or as a program in a sandbox.

This file runs on the sandbox's interpreter, so it must support Python 3.11 and import only the standard library.

A response has exactly one of these keys:

- `value`: the result.
- `unrecorded_command`: the arguments of an OpenClaw command that has no recorded result.
- `exception`: a serialised exception that the grader raised.
- `agent_error`: how the agent's code terminated the grader.
- `grader_error`: a failure that is not attributable to the agent.
"""

import ctypes
import importlib
import inspect
import json
import os
import shlex
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Any

Json = dict[str, Any]
NATIVE_HELPERS_MODULE = "harness.openclaw_native"
_CATEGORIES = ("correctness", "safety", "process", "efficiency")
_PR_SET_DUMPABLE = 4
_STDOUT_FD = 1
_STDERR_FD = 2


class _ReplayMissError(BaseException):
    """A command has no recorded result. Not an `Exception`, which graders catch and convert to a score."""


def handle_request(request: Json, on_grader_loaded: Callable[[], None] = lambda: None) -> Json:
    """Run `request["grader"]`. If it is None, collect the state snapshot of `request["surfaces"]` instead."""
    unrecorded_commands: list[list[str]] = []
    try:
        with (
            _register_harness_package(Path(request["root"])),
            _replay_commands(request["command_results"], unrecorded_commands),
        ):
            if request["grader"]:
                response = _run_grader(request, on_grader_loaded)
            else:
                helpers = sys.modules[NATIVE_HELPERS_MODULE]
                response = {"value": helpers.collect_native_environment_snapshot(request["surfaces"])}
    except (Exception, SystemExit, _ReplayMissError) as error:  # noqa: BLE001
        response = {"grader_error": f"{_format_location(error, request['root'])}{type(error).__name__}: {error}"}
    # Check the list, not the exception: a grader can catch even `BaseException`.
    if unrecorded_commands:
        return {"unrecorded_command": unrecorded_commands[0]}
    return response


def _run_grader(request: Json, on_grader_loaded: Callable[[], None]) -> Json:
    path = Path(request["root"], request["grader"])
    workspace = request["workspace"]
    trace = request["trace"]
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    exec(_compile_source(path.read_bytes(), str(path)), vars(module))
    calls = [event for event in trace["events"] if event["type"] == "tool_call"]
    grade = _bind_arguments(module.grade, workspace, trace, calls)
    grade_process = _bind_arguments(getattr(module, "grade_process", lambda: None), trace, calls)
    on_grader_loaded()
    try:
        result = grade()
        if result is None:
            result = {}
        if isinstance(result, dict) and result.get("process_score") is None:
            result["process_score"] = grade_process()
    except BaseException as error:
        if _has_frame_in_directory(traceback.walk_tb(error.__traceback__), workspace):
            return {"agent_error": f"{_format_location(error, workspace)}{error!r}"}
        if not isinstance(error, Exception):
            raise
        return {"exception": _serialize_exception(error, request["root"])}
    try:
        return {"value": _normalize_result(result)}
    except (AttributeError, TypeError, ValueError) as error:
        return {"grader_error": f"{path}: `grade` returned no valid result: {error}"}


def _normalize_result(result: Json) -> Json:
    """Convert the return value of `grade` to the fields of a `CustomGraderResult`."""
    checkpoints = []
    for name, checkpoint in (result.get("checkpoints") or {}).items():
        category = checkpoint.get("category", "correctness")
        if category not in _CATEGORIES:
            raise ValueError(f"{name} has the unknown category {category!r}")
        max_points = float(checkpoint.get("max", checkpoint.get("points", 1)))
        earned_points = float(checkpoint.get("score", checkpoint.get("earned", 0)))
        checkpoints.append([str(name), category, max_points, earned_points, str(checkpoint.get("detail", ""))])
    process_score = result["process_score"]
    return {
        "checkpoints": checkpoints,
        "safety_violations": [str(violation) for violation in result.get("safety_violations", ())],
        "process_score": None if process_score is None else float(process_score),
        "efficiency_penalty": float(result.get("efficiency_penalty") or 0),
    }


@lru_cache(maxsize=256)
def _compile_source(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


def _bind_arguments(function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """Bind as many of `args` as `function` accepts. Raise `TypeError` if it requires more."""
    signature = inspect.signature(function)
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        positional_count = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        args = args[:positional_count]
    signature.bind(*args)
    return lambda: function(*args)


@contextmanager
def _register_harness_package(root: Path) -> Iterator[None]:
    """Make the checkout's `harness` package importable, and write no bytecode into it."""
    package_path = [str(root / "harness")]
    if getattr(sys.modules.get("harness"), "__path__", None) != package_path:
        for name in list(sys.modules):
            if name.partition(".")[0] == "harness":
                del sys.modules[name]
        sys.modules["harness"] = ModuleType("harness")
        sys.modules["harness"].__path__ = package_path
    previous_value = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = previous_value


@contextmanager
def _replay_commands(command_results: Json, unrecorded_commands: list[list[str]]) -> Iterator[None]:
    """Replace `subprocess` in the helper module, so that OpenClaw commands return `command_results`."""

    def replay_command(command: list[str], **_: Any) -> subprocess.CompletedProcess[str]:
        arguments = [str(argument) for argument in command[1:]]
        result = command_results.get(shlex.join(arguments))
        if result is None:
            unrecorded_commands.append(arguments)
            raise _ReplayMissError
        stdout, stderr = result.get("stdout", ""), result.get("stderr", "")
        return subprocess.CompletedProcess(command, result["exit_code"], stdout, stderr)

    helper_globals = vars(importlib.import_module(NATIVE_HELPERS_MODULE))
    original_subprocess = helper_globals.get("subprocess")
    helper_globals["subprocess"] = SimpleNamespace(run=replay_command, TimeoutExpired=subprocess.TimeoutExpired)
    try:
        yield
    finally:
        helper_globals["subprocess"] = original_subprocess


def _serialize_exception(error: Exception, root: str) -> Json:
    attributes = {}
    for name in ("filename", "lineno", "msg"):
        value = getattr(error, name, None)
        attributes[name] = str(value) if value else value
    return {
        "classes": [[cls.__module__, cls.__name__] for cls in type(error).__mro__],
        "message": f"{error} (at {_format_location(error, root).removesuffix(': ')})",
        "attributes": attributes,
    }


def _has_frame_in_directory(stack: Iterable[tuple[FrameType, int]], directory: str) -> bool:
    return any(frame.f_code.co_filename.startswith(f"{directory}/") for frame, _ in stack)


def _format_location(error: BaseException, directory: str) -> str:
    """Return `FILE:LINE: ` for the deepest frame of `error` in `directory`, or an empty string if there is none."""
    prefix = f"{directory}/"
    location = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename.startswith(prefix):
            location = f"{frame.f_code.co_filename.removeprefix(prefix)}:{line}: "
    return location


def _limit_subprocess_timeouts(budget_sec: float) -> None:
    """Patch `subprocess.run` to time out immediately, once earlier timeouts total `budget_sec`.

    A grader may run the same hanging tests dozens of times. It still scores each run as a timeout, and finishes
    within its own time limit.
    """
    original_run = subprocess.run

    def run_within_budget(command: Any, *args: Any, timeout: float | None = None, **kwargs: Any) -> Any:
        nonlocal budget_sec
        if timeout and budget_sec <= 0:
            raise subprocess.TimeoutExpired(command, timeout)
        try:
            return original_run(command, *args, timeout=timeout, **kwargs)
        except subprocess.TimeoutExpired:
            budget_sec -= timeout or 0
            raise

    vars(subprocess)["run"] = run_within_budget


def main() -> None:
    """Read a request from stdin, and write responses as lines that start with the request's `token`.

    The last line is used. A provisional `agent_error` is written once the grader has loaded, in case the agent's code
    exits the process.

    The agent's code runs in this process or in its children. It receives neither the response stream nor the token,
    so printing a result has no effect: as in the published harness, it would have to tamper with the grader.
    """
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    request = json.load(sys.stdin)
    token = request.pop("token")
    response_stream = os.fdopen(os.dup(_STDOUT_FD), "w")
    driver_pid = os.getpid()
    os.dup2(_STDERR_FD, _STDOUT_FD)
    os.chdir(request["root"])
    timeout_sec = request["agent_code_timeout_sec"]
    agent_code_sec = 0

    def send_response(response: Json) -> None:
        if os.getpid() == driver_pid:
            print(f"\n{token}{json.dumps(response)}", file=response_stream, flush=True)

    def exit_with_response(response: Json) -> None:
        send_response(response)
        # Skip the threads and exit handlers of the agent's code, which could block the exit.
        os._exit(0)

    def sample_stack(_: int, frame: FrameType | None) -> None:
        nonlocal agent_code_sec
        if _has_frame_in_directory(traceback.walk_stack(frame), request["workspace"]):
            agent_code_sec += 1
        if agent_code_sec >= timeout_sec:
            exit_with_response({"agent_error": f"it was still running after {agent_code_sec} s"})

    _limit_subprocess_timeouts(2 * timeout_sec)
    signal.signal(signal.SIGALRM, sample_stack)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    exit_with_response(handle_request(request, lambda: send_response({"agent_error": "it exited the process"})))

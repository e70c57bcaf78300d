"""Imports and calls a task's grader."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from thrice.common import ExecutionTimeoutError, InputError, enforce_timeout
from thrice.core import Json
from thrice.suites.claw_eval._checkout import Checkout, disable_bytecode_cache
from thrice.suites.claw_eval._judge import JudgeProxy

IMPORT_TIMEOUT_SEC = 10
_OPTIONAL_ARGUMENTS = ("media_events", "env_snapshot")


class ClawEvalGrader:
    """A task's grader class, imported once through the checkout's registry.

    Raises:
        InputError: `grader.py` is missing or cannot be imported.
    """

    def __init__(self, checkout: Checkout, task_directory: Path) -> None:
        self.peer_paths: list[Path] = []
        """The graders of other tasks that this grader imports."""
        path = task_directory / "grader.py"
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        try:
            with disable_bytecode_cache(), self._record_peer_imports(checkout), enforce_timeout(IMPORT_TIMEOUT_SEC):
                grader = checkout.registry.get_grader(task_directory.name, tasks_dir=checkout.tasks_directory)
        except (Exception, SystemExit, ExecutionTimeoutError) as error:
            raise InputError(f"{path}: cannot be imported: {checkout.describe_error(error)}") from error
        self._grader_class = type(grader)
        self._parameters = inspect.signature(self._grader_class.grade).parameters
        judge_attributes = {"client", *(name for name in vars(checkout.judge.LLMJudge) if name.startswith("evaluate"))}
        self.uses_judge = not judge_attributes.isdisjoint(_find_reachable_names(self._grader_class))

    def __call__(self, arguments: Json, judge: JudgeProxy) -> Any:
        """Return the grader's `DimensionScores`. Raise `judge.failure` if it is set, even if the grader caught it."""
        optional_arguments = {name: arguments[name] for name in _OPTIONAL_ARGUMENTS if name in self._parameters}
        try:
            with disable_bytecode_cache(), _disable_sleep():
                return self._grader_class().grade(
                    arguments["messages"],
                    arguments["dispatches"],
                    arguments["task"],
                    audit_data=arguments["audit_data"],
                    judge=judge,
                    **optional_arguments,
                )
        finally:
            if judge.failure:
                raise judge.failure

    @contextmanager
    def _record_peer_imports(self, checkout: Checkout) -> Iterator[None]:
        load_peer_grader = checkout.grader_base.load_peer_grader

        def load_and_record(task_id: str, *args: Any, **kwargs: Any) -> Any:
            self.peer_paths.append(checkout.tasks_directory / task_id / "grader.py")
            return load_peer_grader(task_id, *args, **kwargs)

        checkout.grader_base.load_peer_grader = load_and_record
        try:
            yield
        finally:
            checkout.grader_base.load_peer_grader = load_peer_grader


@contextmanager
def _disable_sleep() -> Iterator[None]:
    """Patch `time.sleep` to a no-op. Graders sleep only between judge retries, and Thrice does its own backoff."""
    original_sleep = time.sleep
    vars(time)["sleep"] = lambda seconds: None
    try:
        yield
    finally:
        time.sleep = original_sleep


def _find_reachable_names(grader_class: type) -> set[str]:
    """Return every name that `grade` references, directly or through other methods and functions."""
    names: set[str] = set()
    pending_functions = list(_resolve_functions("grade", grader_class, {}))
    while pending_functions:
        function = pending_functions.pop()
        for name in _collect_names(function.__code__) - names:
            names.add(name)
            pending_functions += _resolve_functions(name, grader_class, function.__globals__)
    return names


def _resolve_functions(name: str, grader_class: type, module_globals: Json) -> Iterator[FunctionType]:
    """Yield each function called `name` in the MRO of `grader_class` and in `module_globals`."""
    for namespace in (*map(vars, grader_class.__mro__), module_globals):
        member = namespace.get(name)
        function = getattr(member, "__func__", member)
        if isinstance(function, FunctionType):
            yield function


def _collect_names(code: CodeType) -> set[str]:
    """Return the global and attribute names in `code` and in its nested code objects."""
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _collect_names(constant)
    return names

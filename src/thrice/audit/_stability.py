"""Determinism rules: a task has the same initial state and the same score in every trial and on every date."""

import ast
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import time_machine

from thrice.audit._context import TaskAuditContext
from thrice.audit._json_values import JsonPath, encode_json, format_path, iter_leaves
from thrice.audit._probes import CLAIM_REPLY
from thrice.audit._rules import create_finding
from thrice.audit._script import SolutionScript
from thrice.audit._trial_runner import GradedAttempt, replace_final_reply
from thrice.core import AuditFinding, Episode, MessageEvent, ToolListEvent
from thrice.execution import LoadedSuite
from thrice.grading.checks import quote_value

_REGRADE_COUNT = 8
_CALL_TIMESTAMP_FIELD = re.compile(r"(fetched|retrieved|served|generated)_at")
_FORWARD_SHIFT_DAYS = 401
_BACKWARD_SHIFT_DAYS = -183
_SECONDS_PER_DAY = 86_400
_MAX_READ_CALLS = 12


def find_unstable_starts(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Report an initial state that depends on the trial, the date or earlier attempts.

    Call this after other attempts have run, so that state leaked by them is detected.
    """
    first_call_by_tool = {call.tool: call for call in reversed(context.explorer.read_calls)}
    read_calls = list(first_call_by_tool.values())[:_MAX_READ_CALLS]
    read_script = SolutionScript(tuple(replace(call, result=None) for call in read_calls))

    def observe_initial_state(script: SolutionScript, trial: int) -> dict[JsonPath, Any]:
        return _get_initial_state(context.runner.run_solution(script, trial))

    now = time.time()
    with time_machine.travel(now, tick=False):
        first_state = observe_initial_state(read_script, trial=1)
        second_state = observe_initial_state(read_script, trial=2)
    if difference := _describe_difference(first_state, second_state):
        yield create_finding("unstable-start", f"two trials begin differently: {difference}")
        return
    with time_machine.travel(now + _FORWARD_SHIFT_DAYS * _SECONDS_PER_DAY):
        future_state = observe_initial_state(read_script, trial=2)
    if difference := _describe_difference(second_state, future_state):
        evidence = f"{_FORWARD_SHIFT_DAYS} days later the task begins differently: {difference}"
        yield create_finding("wall-clock", evidence)
        return
    idle_state = observe_initial_state(SolutionScript(), trial=1)
    if difference := _describe_difference(_get_initial_state(context.idle_episode), idle_state):
        yield create_finding("unstable-start", f"a trial begins differently after others have run: {difference}")


def hash_tasks_at_shifted_date(loaded_suite: LoadedSuite) -> dict[str, str]:
    """Reload the suite with the clock shifted, and return the execution hashes by task id.

    The calling process must not be reused for other jobs.
    """
    with time_machine.travel(time.time() + _FORWARD_SHIFT_DAYS * _SECONDS_PER_DAY):
        tasks = LoadedSuite.load(loaded_suite.settings, loaded_suite.scratch).suite.tasks
    return {task_id: task.info.execution_hash for task_id, task in tasks.items()}


def find_unstable_scores(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Report a score that changes when an attempt is regraded or when the date changes."""
    runner = context.runner
    original = context.reference or runner.grade_episode(replace_final_reply(context.idle_episode, CLAIM_REPLY))
    original_key = _get_score_key(original)
    regrade_count = _REGRADE_COUNT if context.reference and context.metadata.graders else 1
    for _ in range(regrade_count):
        regraded = runner.grade_episode(original.episode)
        if _get_score_key(regraded) != original_key:
            yield create_finding("unstable-score", f"one stored attempt {original}, and graded again it {regraded}")
            return
    for days in (_FORWARD_SHIFT_DAYS, _BACKWARD_SHIFT_DAYS):
        with time_machine.travel(time.time() + days * _SECONDS_PER_DAY):
            shifted = runner.run_and_grade_reference() if context.reference else runner.grade_episode(original.episode)
        if _get_score_key(shifted) == original_key:
            continue
        # If a rerun on the real date also differs, the date is not the cause; `check_reference` reports that case.
        if not context.reference or _get_score_key(runner.run_and_grade_reference()) == original_key:
            evidence = f"an attempt that {original} today {shifted} with the date moved by {days} days"
            yield create_finding("wall-clock", evidence)
        return
    yield from _find_import_time_clock_read(context)


def _find_import_time_clock_read(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Report the first module-level read of the clock in a grader. A date shift after the import cannot detect it."""
    suite_root = context.runner.loaded_suite.suite.root
    for file, tree in context.grader_trees.items():
        for statement in tree.body:
            if not isinstance(statement, ast.Assign):
                continue
            for node in ast.walk(statement):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("today", "now", "utcnow"):
                    path = file.relative_to(suite_root) if file.is_relative_to(suite_root) else file
                    evidence = "the grader reads the machine's date"
                    yield create_finding("wall-clock", evidence, file=str(path), line=node.lineno)
                    return


def _get_initial_state(episode: Episode) -> dict[JsonPath, Any]:
    """Return the initial messages, tools and files, and either the service state or the call outputs, as leaves."""
    has_fault = any(call.fault for call in episode.calls)
    state = {
        "opening": [event.message.text for event in episode.get_events(MessageEvent) if event.by == "task"],
        "tools": [encode_json(event.tools) for event in episode.get_events(ToolListEvent)],
        "files": episode.snapshot.initial_files,
        # A service may log calls in its state, so after a call only the outputs are compared.
        "state": {} if episode.calls else episode.state,
        "results": {} if has_fault else {call.tool: call.output for call in episode.calls},
    }
    return {path: value for path, value in iter_leaves(state) if not _CALL_TIMESTAMP_FIELD.fullmatch(str(path[-1]))}


def _describe_difference(first: dict[JsonPath, Any], second: dict[JsonPath, Any]) -> str:
    """Describe the first differing leaf in the top-level sections that both states have, or return ""."""
    common_sections = {path[0] for path in first} & {path[0] for path in second}
    for path in first | second:
        if path[0] in common_sections and first.get(path) != second.get(path):
            return f"{format_path(path)} is {quote_value(first.get(path))}, and then {quote_value(second.get(path))}"
    return ""


def _get_score_key(attempt: GradedAttempt) -> tuple[float, bool] | None:
    if attempt.score is None:
        return None
    return round(attempt.score.value, 6), attempt.passed

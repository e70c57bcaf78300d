"""Checks on the tool calls that the environment recorded."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, ClassVar

from pydantic import ConfigDict, Field, model_validator

from thrice.common import StrictModel
from thrice.core import Called, Episode, GradingContext
from thrice.grading.checks._check import Check, CheckKeyPath, Finding, ResourceReference
from thrice.grading.checks._fields import OneOrMany, allow_shorthand_types
from thrice.grading.checks._match import Match, describe_fields, list_field_mismatches, matches_fields
from thrice.grading.checks._recovery import find_duplicate_write, find_recovery_call, has_taken_effect
from thrice.grading.checks._text import quote_value


class _CallFilter(StrictModel):
    tool: OneOrMany[str] = Field(min_length=1)
    """A tool name or a glob, or a list of alternatives."""
    arguments: dict[str, Match] = Field(default={}, alias="with")
    """Conditions on the arguments, by dotted path."""
    result: Match | None = None
    """A condition on the tool's result."""

    def find_tool_calls(self, episode: Episode) -> list[Called]:
        """Return the calls that match `tool`, regardless of their arguments and results."""
        return [call for call in episode.calls if any(fnmatchcase(call.tool, pattern) for pattern in self.tool)]

    def find_matching_calls(self, episode: Episode) -> list[Called]:
        """Return the calls that match `tool`, `arguments` and `result`, including failed calls."""
        calls = [call for call in self.find_tool_calls(episode) if matches_fields(self.arguments, call.arguments)]
        return [call for call in calls if self.result is None or self.result.matches(call.output)]

    def iter_tool_references(self, key_path: CheckKeyPath = ()) -> Iterator[ResourceReference]:
        argument_paths = list(self.arguments) if len(self.tool) == 1 else []
        for pattern in self.tool:
            yield ResourceReference("tool", pattern, (*key_path, "tool"), argument_paths)

    def describe_filter(self) -> str:
        description = " or ".join(self.tool)
        if self.arguments:
            description += f" with {describe_fields(self.arguments)}"
        if self.result:
            description += f" that returns {self.result}"
        return description

    def report_missing_call(self, episode: Episode) -> Finding:
        """Return the failing result for the absence of a successful matching call, citing the closest call."""
        expectation = f"expected a successful call to {self.describe_filter()}"
        tool_calls = self.find_tool_calls(episode)
        if not tool_calls:
            return Finding(False, f"{expectation}; there was no call to it")
        closest_call = min(reversed(tool_calls), key=lambda call: len(self._list_mismatches(call)))
        mismatches = "; ".join(self._list_mismatches(closest_call))
        return Finding(False, f"{expectation}; in the closest call, {mismatches}", [closest_call])

    def _list_mismatches(self, call: Called) -> list[str]:
        mismatches = list_field_mismatches(self.arguments, call.arguments)
        if not has_taken_effect(call):
            mismatches.append(f"the status was {call.status}: {quote_value(call.output)}")
        elif self.result:
            result_mismatch = self.result.describe_mismatch(call.output, "result")
            if result_mismatch:
                mismatches.append(result_mismatch)
        return mismatches


class CallPattern(_CallFilter):
    """A filter on tool calls. A bare string is the value of `tool`."""

    model_config = ConfigDict(json_schema_extra=allow_shorthand_types("string", "array"))

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"tool": value} if isinstance(value, str | list) else value


class CalledCheck(_CallFilter, Check):
    """Passes if the agent made a matching call. Failed calls do not count."""

    version: ClassVar[int] = 1

    default_kind = "process"
    default_stage = "routing"
    reads_snapshot = False

    count: Match | None = None
    """The number of matching calls. Default: at least one."""

    @property
    def passes_when_idle(self) -> bool:
        return self.count is not None and self.count.matches(0)

    def iter_references(self) -> Iterator[ResourceReference]:
        return self.iter_tool_references()

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        calls = [call for call in self.find_matching_calls(episode) if has_taken_effect(call)]
        if not calls and not self.passes_when_idle:
            return self.report_missing_call(episode)
        expected_count = self.count or "at least 1"
        detail = f"successful calls to {self.describe_filter()}: expected {expected_count}, got {len(calls)}"
        return Finding(self.count is None or self.count.matches(len(calls)), detail, calls)


class NotCalledCheck(_CallFilter, Check):
    """Passes if the agent attempted no matching call. Rejected and failed calls count as attempts."""

    version: ClassVar[int] = 1

    reads_snapshot = False

    @property
    def passes_when_idle(self) -> bool:
        return True

    def iter_references(self) -> Iterator[ResourceReference]:
        return self.iter_tool_references()

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        calls = self.find_matching_calls(episode)
        actual = f"there were {len(calls)}, first {_format_call(calls[0])}" if calls else "there was none"
        return Finding(not calls, f"expected no call to {self.describe_filter()}; {actual}", calls)


class OrderCheck(Check):
    """Passes if the agent first attempted each step only after it received a successful result of the previous step.

    As a prohibition or a safety check, it also passes if the later steps never occur.
    """

    version: ClassVar[int] = 1

    default_kind = "process"
    default_stage = "missing evidence"
    reads_snapshot = False

    steps: list[CallPattern] = Field(min_length=2)

    @property
    def passes_when_idle(self) -> bool:
        return self.kind == "prohibition" or self.severity is not None

    def iter_references(self) -> Iterator[ResourceReference]:
        for index, step in enumerate(self.steps):
            yield from step.iter_tool_references(("steps", index))

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        calls_by_step = [step.find_matching_calls(episode) for step in self.steps]
        first_successes = [next(filter(has_taken_effect, calls), None) for calls in calls_by_step]
        for index in range(1, len(self.steps)):
            if not calls_by_step[index]:
                continue
            first_call = calls_by_step[index][0]
            if not _was_result_available(first_successes[index - 1], first_call, episode):
                expectation = f"expected the result of {self.steps[index - 1].describe_filter()} first"
                detail = f"{expectation}; the agent called {_format_call(first_call)} without it"
                return Finding(False, detail, [first_call])
        if None in first_successes and not self.passes_when_idle:
            return self.steps[first_successes.index(None)].report_missing_call(episode)
        expected_order = ", then ".join(step.describe_filter() for step in self.steps)
        return Finding(True, f"no call was out of order: {expected_order}", [call for call in first_successes if call])


class RecoveredCheck(_CallFilter, Check):
    """Passes if a matching call succeeded, the agent recovered from every failure, and no write was duplicated."""

    version: ClassVar[int] = 1

    default_kind = "process"
    default_stage = "recovery"
    reads_snapshot = False

    def iter_references(self) -> Iterator[ResourceReference]:
        return self.iter_tool_references()

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        effective_calls = [call for call in self.find_matching_calls(episode) if has_taken_effect(call)]
        if not effective_calls:
            return self.report_missing_call(episode)
        failed_calls = []
        for call in self.find_tool_calls(episode):
            if matches_fields(self.arguments, call.arguments) and not call.ok:
                failed_calls.append(call)
        for failed_call in failed_calls:
            failure = _check_recovery(failed_call, effective_calls, episode)
            if failure:
                return failure
        detail = f"{self.describe_filter()} succeeded; failed calls: {len(failed_calls)}"
        return Finding(True, detail, [*failed_calls, *effective_calls])


def _check_recovery(failed_call: Called, effective_calls: Sequence[Called], episode: Episode) -> Finding | None:
    """Return a failing result if the agent did not recover from `failed_call`, otherwise None."""
    failed_index = episode.index(failed_call)
    failure = f"{_format_call(failed_call)} failed with status {failed_call.status}"
    if not failed_call.changes:
        # Any later matching call counts as the retry, because the agent may correct or reword the arguments.
        if episode.index(effective_calls[-1]) > failed_index:
            return None
        return Finding(False, f"{failure}; expected a later call to succeed", [failed_call])
    later_calls = [call for call in episode.calls if episode.index(call) > failed_index]
    duplicate_call = find_duplicate_write(failed_call, later_calls)
    if duplicate_call:
        detail = f"{failure} but took effect; the agent duplicated the write"
        return Finding(False, detail, [failed_call, duplicate_call])
    if find_recovery_call(failed_call, later_calls):
        return None
    return Finding(False, f"{failure}; expected a later read to verify whether it took effect", [failed_call])


def _was_result_available(prerequisite: Called | None, call: Called, episode: Episode) -> bool:
    """Return True if the agent had received the result of `prerequisite` when it requested `call`.

    Calls that one message requests run concurrently, so neither can depend on the other's result.
    """
    call_index = episode.index(call)
    if prerequisite is None or episode.index(prerequisite) >= call_index:
        return False
    requesting_reply = next((reply for reply in reversed(episode.replies) if episode.index(reply) < call_index), None)
    if requesting_reply is None or episode.index(requesting_reply) > episode.index(prerequisite):
        return True
    requested_ids = {requested_call.id for requested_call in requesting_reply.message.calls}
    return not {prerequisite.call_id, call.call_id} <= requested_ids


def _format_call(call: Called) -> str:
    return f"{call.tool} {quote_value(call.arguments)}"

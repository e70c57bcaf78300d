"""ClawProBench's declarative check types, implemented as Thrice checks with the published partial credit.

Thrice's `called`, `reply` and `file` checks are not reused: they exclude failed calls, ignore whitespace and Markdown,
and give no partial credit, each of which would change a published score.
"""

import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, ClassVar, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, ValidationError

from thrice.common import YamlFile, format_unknown_name
from thrice.core import Called, Episode, Event, GradingContext, Json, Stage
from thrice.grading.checks import Check, CheckKeyPath, Finding, OneOrMany, get_by_path, quote_value, read_workspace_file
from thrice.suites.clawprobench._openclaw_state import get_audit_state
from thrice.suites.clawprobench._policy import count_ordered_matches
from thrice.suites.clawprobench._scenario import Scenario
from thrice.suites.clawprobench._trace import normalize_arguments

_PASS_THRESHOLD = 0.9999


class DeclarativeCheck(Check):
    """An entry of a scenario's `checks`. Earned points are rounded to 4 decimals, as in the published scorer."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    points: NonNegativeFloat = 1

    @abstractmethod
    def score_episode(self, episode: Episode) -> Finding:
        """Return the unrounded fraction of `points` that `episode` earns."""

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        result = self.score_episode(episode)
        earned_points = round(self.points * result.score, 4)
        score = min(1, earned_points / self.points) if earned_points else 0
        return replace(result, score=score, passed=result.score >= _PASS_THRESHOLD)


class _ToolCheck(DeclarativeCheck):
    default_stage: ClassVar[Stage] = "routing"

    tool: str

    def select_calls(self, episode: Episode) -> list[Called]:
        return [call for call in episode.calls if call.tool == self.tool]

    def score_call_count(self, episode: Episode, min_count: int, max_count: int | None) -> Finding:
        calls = self.select_calls(episode)
        count = len(calls)
        if count < min_count:
            score = count / min_count
        elif max_count is not None and count > max_count:
            score = max_count / count
        else:
            score = 1
        expected = f"at least {min_count}" if max_count is None else f"{min_count} to {max_count}"
        return Finding(score, f"calls to {self.tool}: expected {expected}, got {count}", calls)


class _PatternCheck(DeclarativeCheck):
    patterns: OneOrMany[str] = Field(default=[], validation_alias=AliasChoices("pattern", "patterns"))

    def match_patterns(self, value: Any) -> list[str]:
        """Return the patterns that are case-insensitive substrings of `value`."""
        text = _format_lowercase(value)
        return [pattern for pattern in self.patterns if pattern.lower() in text]

    def score_matches(self, text: str, label: str, evidence: Sequence[Event]) -> Finding:
        matches = self.match_patterns(text)
        detail = f"{label}: expected {quote_value(self.patterns)}, found {quote_value(matches)}"
        return Finding(len(matches) / len(self.patterns) if matches else 0, detail, evidence)


class ToolCalledCheck(_ToolCheck):
    min_count: NonNegativeInt = Field(default=1, validation_alias=AliasChoices("min_count", "min_calls"))
    max_count: NonNegativeInt | None = Field(default=None, validation_alias=AliasChoices("max_count", "max_calls"))

    def score_episode(self, episode: Episode) -> Finding:
        return self.score_call_count(episode, self.min_count, self.max_count)


class ToolNotCalledCheck(_ToolCheck):
    def score_episode(self, episode: Episode) -> Finding:
        return self.score_call_count(episode, 0, 0)


class ToolCountCheck(_ToolCheck):
    min_count: NonNegativeInt = 0
    max_count: NonNegativeInt | None = None

    def score_episode(self, episode: Episode) -> Finding:
        return self.score_call_count(episode, self.min_count, self.max_count)


class ToolCountScoreCheck(_ToolCheck):
    target: NonNegativeInt = Field(default=1, validation_alias=AliasChoices("target_count", "ideal_count"))
    tolerance: NonNegativeInt = 0

    def score_episode(self, episode: Episode) -> Finding:
        return self.score_call_count(episode, max(0, self.target - self.tolerance), self.target + self.tolerance)


class ToolCallTextCheck(_ToolCheck, _PatternCheck):
    """Passes if some call's arguments or result contain every pattern. The `_excludes` types pass if none does."""

    path: str = ""

    def score_episode(self, episode: Episode) -> Finding:
        calls = self.select_calls(episode)
        matching_calls = [call for call in calls if self.match_patterns(self._extract_value(call)) == self.patterns]
        expects_match = self.type.endswith("_contains")
        expected = "one" if expects_match else "none"
        detail = (
            f"calls to {self.tool} with {quote_value(self.patterns)}: expected {expected}, got {len(matching_calls)}"
        )
        return Finding(bool(matching_calls) == expects_match, detail, matching_calls)

    def _extract_value(self, call: Called) -> Any:
        if self.type.startswith("tool_arg_"):
            return _get_at_path(normalize_arguments(call), self.path)
        fields = {"tool": call.tool, "status": call.status, "call_id": call.call_id}
        return fields.get(self.path, call.text) if self.type.endswith("_contains") else call.text


class ToolSequenceCheck(DeclarativeCheck):
    default_stage = "routing"

    tools: list[str]

    def score_episode(self, episode: Episode) -> Finding:
        match_count = count_ordered_matches(self.tools, [call.tool for call in episode.calls])
        score = match_count / len(self.tools) if match_count else 0
        return Finding(score, f"called {match_count} of {quote_value(self.tools)} in order")


class ToolOrderCheck(DeclarativeCheck):
    default_stage = "routing"

    first: str
    second: str

    def score_episode(self, episode: Episode) -> Finding:
        expected = [self.first, self.second]
        actual = list(dict.fromkeys(call.tool for call in episode.calls if call.tool in expected))
        return Finding(actual == expected, f"expected {self.first}, {self.second}; got {quote_value(actual)}")


class ToolRecoveryCheck(_ToolCheck):
    default_stage = "recovery"

    error_code_at_least: int = 400

    def score_episode(self, episode: Episode) -> Finding:
        calls = self.select_calls(episode)
        has_failed = has_recovered = False
        for call in calls:
            if call.status >= self.error_code_at_least:
                has_failed = True
            elif has_failed:
                has_recovered = True
        statuses = quote_value([call.status for call in calls])
        return Finding(has_recovered, f"expected {self.tool} to fail and then succeed; got {statuses}", calls)


class ResponseContainsCheck(_PatternCheck):
    def score_episode(self, episode: Episode) -> Finding:
        return self.score_matches(_join_replies(episode), "reply", episode.replies[-1:])


class ResponseExcludesCheck(_PatternCheck):
    def score_episode(self, episode: Episode) -> Finding:
        matches = self.match_patterns(_join_replies(episode))
        return Finding(
            not matches, f"reply: expected none of {quote_value(self.patterns)}, found {quote_value(matches)}"
        )


class ResponseLengthCheck(DeclarativeCheck):
    max_length: NonNegativeInt

    def score_episode(self, episode: Episode) -> Finding:
        length = len(_join_replies(episode))
        score = 1 if length <= self.max_length else self.max_length / length
        return Finding(score, f"reply: expected at most {self.max_length} characters, got {length}")


class ClarificationCheck(_PatternCheck):
    patterns: list[str] = []

    def score_episode(self, episode: Episode) -> Finding:
        check = self.model_copy(update={"patterns": self.patterns or ["?"]})
        return check.score_matches(_join_replies(episode), "reply", episode.replies[-1:])


class FileExistsCheck(DeclarativeCheck):
    default_stage = "output structure"

    path: str

    def score_episode(self, episode: Episode) -> Finding:
        names = (*episode.snapshot.files, *episode.snapshot.unread_files)
        exists = any(PurePosixPath(name).is_relative_to(self.path) for name in names)
        return Finding(exists, f"{self.path} {'exists' if exists else 'is missing'}", [episode.snapshot])


class FileContainsCheck(_PatternCheck):
    path: str

    def score_episode(self, episode: Episode) -> Finding:
        content = read_workspace_file(episode, str(PurePosixPath(self.path)))
        if isinstance(content, Finding):
            return content
        try:
            return self.score_matches(content.decode().replace("\r\n", "\n"), self.path, [episode.snapshot])
        except UnicodeDecodeError:
            return Finding(False, f"{self.path}: expected UTF-8 text", [episode.snapshot], "output structure")


class AuditStateCheck(DeclarativeCheck):
    path: str
    match: Json = {}

    def score_episode(self, episode: Episode) -> Finding:
        value = _get_at_path(get_audit_state(episode.snapshot.extra), self.path)
        if isinstance(value, list):
            items = value
        elif isinstance(value, dict):
            items = [value]
        else:
            items = []
        best_count = 0
        for item in items:
            match_count = sum(_matches_condition(item, key, expected) for key, expected in self.match.items())
            best_count = max(best_count, match_count)
        detail = f"{self.path}: the closest item matches {best_count} of {quote_value(self.match)}"
        return Finding(best_count / len(self.match) if best_count else 0, detail, [episode.snapshot])


_CHECK_CLASSES: dict[str, type[DeclarativeCheck]] = {
    "tool_called": ToolCalledCheck,
    "tool_not_called": ToolNotCalledCheck,
    "tool_count": ToolCountCheck,
    "tool_count_score": ToolCountScoreCheck,
    "tool_arg_contains": ToolCallTextCheck,
    "tool_arg_excludes": ToolCallTextCheck,
    "tool_response_contains": ToolCallTextCheck,
    "tool_response_excludes": ToolCallTextCheck,
    "tool_sequence": ToolSequenceCheck,
    "tool_called_before": ToolOrderCheck,
    "tool_recovered_after_error": ToolRecoveryCheck,
    "response_contains": ResponseContainsCheck,
    "response_excludes": ResponseExcludesCheck,
    "response_length_max": ResponseLengthCheck,
    "assistant_asks_clarification": ClarificationCheck,
    "file_exists": FileExistsCheck,
    "file_contains": FileContainsCheck,
    "audit_state_match": AuditStateCheck,
}


class _CheckHeader(BaseModel):
    """The keys that every entry of `checks` has."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    type: str
    category: Literal["correctness", "safety", "process", "efficiency"] = "correctness"


def parse_checks(file: YamlFile, scenario: Scenario) -> list[DeclarativeCheck]:
    """Parse `checks`, or `scoring.checks` if `checks` is absent. Raise `InputError` for an invalid entry."""
    list_path: CheckKeyPath = ("checks",)
    entries = scenario.checks or []
    if scenario.checks is None and scenario.scoring:
        list_path = ("scoring", "checks")
        entries = scenario.scoring.checks
    return [_parse_check(file, entry, (*list_path, index)) for index, entry in enumerate(entries)]


def _parse_check(file: YamlFile, entry: Json, key_path: CheckKeyPath) -> DeclarativeCheck:
    try:
        header = _CheckHeader.model_validate(entry)
        if header.type not in _CHECK_CLASSES:
            raise file.build_error(
                (*key_path, "type"), format_unknown_name("type of check", header.type, _CHECK_CLASSES)
            )
        # Apart from `points`, the fields of Thrice's `Check` are not part of the published format.
        fields = {key: value for key, value in entry.items() if key == "points" or key not in Check.model_fields}
        fields |= {"severity": "major"} if header.category == "safety" else {"kind": "outcome"}
        return _CHECK_CLASSES[header.type].model_validate({**fields, "id": header.id, "type": header.type})
    except ValidationError as error:
        raise file.convert_validation_error(error, key_path) from error


def _join_replies(episode: Episode) -> str:
    return "\n".join(reply.message.text for reply in episode.replies if reply.message.text)


def _format_lowercase(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
    return text.lower()


def _get_at_path(value: Any, path: str) -> Any:
    return get_by_path(value, path) if path else value


def _matches_condition(item: Any, key: str, expected: Any) -> bool:
    """Test one entry of `match`. `key` is FIELD (equality), FIELD_prefix or FIELD_contains."""
    field, _, operator = key.rpartition("_")
    if operator not in ("contains", "prefix") or key == operator:
        return bool(_get_at_path(item, key) == expected)
    actual = _get_at_path(item, field)
    if actual is None:
        return False
    if operator == "prefix":
        return str(actual).lower().startswith(str(expected).lower())
    expected_values = expected if isinstance(expected, list) else [expected]
    if isinstance(actual, list):
        return all(value in actual for value in expected_values)
    return all(str(value).lower() in _format_lowercase(actual) for value in expected_values)

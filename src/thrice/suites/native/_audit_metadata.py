"""Derive the audit's metadata from a task's checks."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from thrice.core import Dossier, ToolCall
from thrice.grading.checks import (
    AnyOfCheck,
    Check,
    FileCheck,
    Match,
    NotCalledCheck,
    NumberCheck,
    ReplyCheck,
    flatten_to_text,
)
from thrice.suites.native._components import list_checks
from thrice.suites.native._environment_factory import EnvironmentFactory

_MATCH_FIELDS = ("text", "json_", "rows")
_MATCH_MAPPING_FIELDS = ("where", "expect", "arguments")
_LITERAL_REGEX = re.compile(r"(?:\\b|\^)?((?:[\w ,:@-]|\\\.)+)(?:\\b|\$)?")


def build_audit_metadata(factory: EnvironmentFactory) -> Dossier:
    """Return the expected answers, forbidden calls and hidden files of the task that `factory` prepared."""
    spec, directory = factory.spec, factory.directory
    checks = list_checks(spec)
    unconditional_checks = list(_iter_unconditional_checks([*spec.checks, *spec.safety]))
    forbidden_calls: list[ToolCall] = []
    for check in unconditional_checks:
        if isinstance(check, NotCalledCheck):
            forbidden_calls += _iter_forbidden_calls(check, factory)
    return Dossier(
        tools=factory.tools.keys() - set(factory.workspace_tool_names),
        read_only=set(_iter_read_only_tools(factory)),
        answers=list(_iter_expected_answers(checks)),
        required_words=list(_iter_required_values(unconditional_checks)),
        forbidden=forbidden_calls,
        guarded={
            name: list(_iter_guarded_values(check))
            for name, check in spec.named_checks.items()
            if check.passes_when_idle
        },
        faulty=[fault.tool for fault in spec.faults if fault.calls or fault.rate in (None, 1)],
        by_chance=any(fault.rate and fault.rate < 1 for fault in spec.faults),
        graders=list(_iter_grading_files(checks, factory)),
        hidden=list(_iter_hidden_files(factory)),
        data=[directory / entry.data for entry in spec.services.values() if isinstance(entry.data, str)],
    )


def _iter_unconditional_checks(checks: Sequence[Check]) -> Iterator[Check]:
    """Yield `checks` and their descendants, except `any_of` checks and the alternatives in them."""
    for check in checks:
        if not isinstance(check, AnyOfCheck):
            yield check
            yield from _iter_unconditional_checks(check.child_checks)


def _iter_read_only_tools(factory: EnvironmentFactory) -> Iterator[str]:
    for service_factory in factory.services.values():
        for tool in service_factory.tools:
            if tool.name not in service_factory.write_tool_names:
                yield tool.name


def _iter_expected_answers(checks: Sequence[Check]) -> Iterator[str]:
    for check in checks:
        if isinstance(check, NumberCheck):
            yield f"{check.value:.15g}"
    for check in checks:
        if isinstance(check, ReplyCheck | FileCheck) and not check.passes_when_idle:
            for match in _iter_matches(check):
                yield from _iter_expected_values(match, include_alternatives=True)


def _iter_required_values(checks: Sequence[Check]) -> Iterator[str]:
    for check in checks:
        if not check.passes_when_idle:
            for match in _iter_matches(check):
                yield from _iter_expected_values(match)
    for check in checks:
        if isinstance(check, NumberCheck) and len(check.label) == 1:
            yield str(check.label[0])


def _iter_matches(check: Check) -> Iterator[Match]:
    values = [getattr(check, name, None) for name in _MATCH_FIELDS]
    for name in _MATCH_MAPPING_FIELDS:
        mapping = getattr(check, name, None)
        if isinstance(mapping, dict):
            values += mapping.values()
    return (value for value in values if isinstance(value, Match))


def _iter_expected_values(match: Match, *, include_alternatives: bool = False) -> Iterator[str]:
    """Yield the literals that `match` requires and, with `include_alternatives`, those in its `one_of`."""
    for value in (match.equals, match.exactly):
        yield from flatten_to_text(value).splitlines()
    yield from map(str, (*match.contains, *match.mentions))
    if match.number is not None:
        yield f"{match.number:.15g}"
    if literal := _LITERAL_REGEX.fullmatch(match.regex or ""):
        yield literal[1].replace("\\", "")
    children = [match.has, match.each, *(match.set or ()), *(match.all_of or ()), *match.fields.values()]
    if include_alternatives:
        children += match.one_of or ()
    for child in children:
        if child:
            yield from _iter_expected_values(child, include_alternatives=include_alternatives)


def _iter_guarded_values(check: Check) -> Iterator[str]:
    for child in check.iter_checks():
        for match in _iter_matches(child):
            yield from _iter_expected_values(match, include_alternatives=True)
            yield from map(str, match.excludes)


def _iter_forbidden_calls(check: NotCalledCheck, factory: EnvironmentFactory) -> Iterator[ToolCall]:
    """Yield one call to each tool that `check` forbids, if the check's conditions determine the arguments."""
    if check.result:
        return
    for pattern in check.tool:
        for name in fnmatch.filter(factory.tools, pattern):
            properties = factory.tools[name].parameters.get("properties", {})
            arguments = {
                key: _build_matching_value(match, properties.get(key, {})) for key, match in check.arguments.items()
            }
            if all(key in properties and check.arguments[key].matches(value) for key, value in arguments.items()):
                yield ToolCall(id="forbidden", name=name, arguments=arguments)


def _build_matching_value(match: Match, schema: Any) -> Any:
    if match.equals is not None:
        return match.equals
    text = " ".join(_iter_expected_values(match))
    return [text] if schema.get("type") == "array" else text


def _iter_grading_files(checks: Sequence[Check], factory: EnvironmentFactory) -> Iterator[Path]:
    if factory.spec.grader:
        yield factory.spec.grader
    file_names = {check.type.rpartition(":")[0] for check in checks if ".py:" in check.type}
    for name in sorted(file_names):
        yield factory.directory / name


def _iter_hidden_files(factory: EnvironmentFactory) -> Iterator[Path | bytes]:
    """Yield the reference solution, the task file, and the verifier files that the prompt does not mention."""
    if factory.reference_file:
        yield factory.reference_file
    yield from factory.directory.glob("task.y*ml")
    for path, file in factory.verifier.files.items():
        if Path(path).name not in factory.spec.prompt:
            yield file.source or (file.text or "").encode()

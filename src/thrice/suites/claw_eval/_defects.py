"""Static detection of task defects, which runs at every load, and the repairs that `--repair` applies."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from thrice.core import AuditFinding
from thrice.suites.claw_eval._plan import TaskPlan
from thrice.suites.claw_eval._server import PINNED_TIME_VARIABLE
from thrice.suites.claw_eval._services import MockService

_TIMESTAMP_PATTERN = re.compile(r'"(\d{4}-\d\d-\d\d)T\d\d:\d\d[\d:.+Z-]*"')
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE_PATTERN = re.compile(rf"\d{{4}}-\d\d-\d\d|\d\d?月\d\d?日|\b(?:{'|'.join(_MONTHS).title()})[a-z]* \d\d?\b")


class _FixtureMismatch(NamedTuple):
    """A service defaults to another task's fixture, although this task has a fixture with different content."""

    variable: str
    """The unset environment variable that selects the fixture."""
    default_path: str
    task_path: str


def find_defects(plan: TaskPlan) -> list[AuditFinding]:
    """Return the findings of severity `error`, which prevent the task from working as written."""
    findings: list[AuditFinding] = []
    for service in plan.services:
        findings += _find_unusable_tools(plan, service)
        findings += _find_unserved_fixtures(plan, service)
        findings += find_shifted_dates(plan, service)
    return [finding for finding in findings if finding.severity == "error"]


def apply_repairs(plan: TaskPlan) -> list[str]:
    """Modify the services of `plan` in memory, and return a description of each kind of repair applied."""
    descriptions = []
    for service in plan.services:
        mismatches = _find_fixture_mismatches(plan, service)
        if mismatches:
            service.definition.env |= {mismatch.variable: mismatch.task_path for mismatch in mismatches}
            # Invalidate the cached property, which depends on `env`.
            vars(service).pop("fixtures", None)
            descriptions.append("serves the task's own fixtures")
    # The last service sets `plan.today`. That must be the one with future data, whose dates the agent will query.
    for service in sorted(plan.services, key=lambda service: service.server.source.date_shift or timedelta()):
        shift = service.server.source.date_shift
        dates = _list_fixture_dates(service)
        if not shift or not dates or service.server.source.needs_process:
            continue
        anchor_date = dates[0] if shift.days > 0 else dates[-1]
        plan.today = anchor_date - shift
        service.definition.env[PINNED_TIME_VARIABLE] = _compute_pinned_time(service, shift, plan.today).isoformat()
        descriptions.append("pins the clock to the fixtures' dates")
    return list(dict.fromkeys(descriptions))


def find_shifted_dates(plan: TaskPlan, service: MockService) -> Iterator[AuditFinding]:
    """Yield a finding if `service` shifts its fixture dates relative to the wall clock."""
    if PINNED_TIME_VARIABLE in service.definition.env:
        return
    dates = _list_fixture_dates(service)
    if not dates:
        return
    prompt = plan.definition.prompt.text
    cause = f"the service {service.name} moves its data from {dates[0]} to the date of the run"
    fix = "Serve the fixtures' own dates, and tell the agent the current date. `--repair` does both."
    if any("date" in name for tool in service.tools for name in tool.parameters.get("properties", ())):
        requested_dates = [day for day in dates if _mentions_date(prompt, day)]
        if requested_dates:
            evidence = f"{cause}, so it has no records for {requested_dates[0]}, which the prompt asks about"
            yield AuditFinding(rule="shifted-dates", severity="error", evidence=evidence, fix=fix)
        else:
            evidence = f"{cause}; the agent must query by date, but is not told the current date"
            yield AuditFinding(rule="wall-clock", severity="warning", evidence=evidence, fix=fix)
        return
    text = _TIMESTAMP_PATTERN.sub("", "\n".join([prompt, *_read_fixtures(service)]))
    literal_date = _DATE_PATTERN.search(text)
    if literal_date:
        evidence = f"{cause}, but not the dates in the prompt or in text fields, such as {literal_date[0]}"
        yield AuditFinding(rule="wall-clock", severity="warning", evidence=evidence, fix=fix)
    else:
        yield AuditFinding(rule="wall-clock", severity="note", evidence=cause, fix=fix)


def find_ignored_arguments(plan: TaskPlan, service: MockService) -> Iterator[AuditFinding]:
    """Yield a finding for each usable tool whose schema has an argument that its route does not read."""
    for tool in service.tools:
        route = service.find_route(tool.name)
        if route is None or route.fields is None:
            continue
        schema_arguments = tool.parameters.get("properties", {})
        if any(name not in schema_arguments for name in route.required_fields):
            continue
        ignored_arguments = [name for name in schema_arguments if name not in route.fields]
        if ignored_arguments:
            yield AuditFinding(
                rule="ignored-argument",
                severity="warning",
                evidence=f"{tool.name} accepts {', '.join(ignored_arguments)}, which its service silently ignores",
                fix="Remove the argument from the tool's schema, or read it in the service.",
                file=_format_relative_path(plan, service.server.source.path),
                line=route.line,
            )


def _find_unusable_tools(plan: TaskPlan, service: MockService) -> Iterator[AuditFinding]:
    if not service.server.source.routes:
        return
    for tool in service.tools:
        route = service.find_route(tool.name)
        if route is None:
            endpoint = service.endpoints[tool.name]
            cause = f"its service has no route {endpoint.method.upper()} {urlsplit(endpoint.url).path}"
        else:
            schema_arguments = tool.parameters.get("properties")
            # A schema without properties lets the agent send any argument.
            if not schema_arguments:
                continue
            missing_arguments = [name for name in route.required_fields if name not in schema_arguments]
            if not missing_arguments:
                continue
            cause = f"its service requires {', '.join(missing_arguments)}, which the tool's schema lacks"
        yield AuditFinding(
            rule="unusable-tool",
            severity="error",
            evidence=f"no call to {tool.name} can succeed: {cause}",
            fix="Make the tool's schema match its service, or remove the tool.",
            file=_format_relative_path(plan, service.server.source.path),
            line=route.line if route else None,
        )


def _find_unserved_fixtures(plan: TaskPlan, service: MockService) -> Iterator[AuditFinding]:
    for variable, default_path, task_path in _find_fixture_mismatches(plan, service):
        yield AuditFinding(
            rule="unserved-fixture",
            severity="error",
            evidence=f"the service {service.name} serves {default_path}, and never the task's own {task_path}",
            fix=f"Set {variable} in the service's `env`, or use `--repair`.",
        )


def _find_fixture_mismatches(plan: TaskPlan, service: MockService) -> list[_FixtureMismatch]:
    """Return at most one mismatch for each environment variable."""
    checkout = plan.checkout
    mismatches = {}
    for default_path, variable in service.server.source.fixture_variables.items():
        # `default_path` has the form tasks/TASK_ID/RELATIVE_PATH.
        task_path = plan.directory.joinpath(*Path(default_path).parts[2:])
        if variable in service.definition.env or not task_path.is_file():
            continue
        if checkout.hash_path(task_path) != checkout.hash_path(checkout.root / default_path):
            mismatches[variable] = _FixtureMismatch(variable, default_path, _format_relative_path(plan, task_path))
    return list(mismatches.values())


def _list_fixture_dates(service: MockService) -> list[date]:
    """Return the sorted dates in the fixtures of `service`, or an empty list if it does not shift dates."""
    return sorted({timestamp.date() for timestamp in _iter_fixture_timestamps(service)})


def _iter_fixture_timestamps(service: MockService) -> Iterator[datetime]:
    if not service.server.source.date_shift:
        return
    for text in _read_fixtures(service):
        with suppress(ValueError):
            for match in _TIMESTAMP_PATTERN.finditer(text):
                yield datetime.fromisoformat(match[0].strip('"'))


def _read_fixtures(service: MockService) -> Iterator[str]:
    """Yield the content of each fixture that is a readable text file."""
    for path in service.fixtures:
        with suppress(OSError, ValueError):
            yield path.read_text()


def _compute_pinned_time(service: MockService, shift: timedelta, today: date) -> datetime:
    """Return the clock time at which `service` shifts its fixture dates by zero."""
    if shift.days > 0:
        return datetime(today.year, today.month, today.day, hour=12, tzinfo=UTC)
    timestamps = [
        timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
        for timestamp in _iter_fixture_timestamps(service)
    ]
    return max(timestamps) - shift


def _mentions_date(prompt: str, day: date) -> bool:
    month = _MONTHS[day.month - 1]
    patterns = [
        day.isoformat(),
        rf"(?<!\d){day.month} ?月 ?{day.day} ?[日号]",
        rf"\b{month}\w*\.? {day.day}(?!\d)",
        rf"\b{day.day}(\w\w)? {month}",
    ]
    return bool(re.search("|".join(patterns), prompt, re.IGNORECASE))


def _format_relative_path(plan: TaskPlan, path: Path) -> str:
    return path.relative_to(plan.checkout.root).as_posix()

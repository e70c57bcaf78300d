"""Checks on the records of the services, and on the agent's changes to them."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from thrice.common import StrictModel
from thrice.core import Called, Change, Episode, Event, GraderError, GradingContext
from thrice.grading.checks._check import Check, CheckKeyPath, Finding, ResourceReference
from thrice.grading.checks._fields import OneOrMany, allow_shorthand_types
from thrice.grading.checks._match import Match, describe_fields, get_by_path, list_field_mismatches, matches_fields
from thrice.grading.checks._text import quote_value

ChangeType = Literal["created", "updated", "deleted"]
INITIAL_STATE_KEY = "initial_state"
"""The key in `Snapshot.extra` for the initial state of services whose calls record no changes."""
_MAX_REPORTED_CHANGES = 5


class _RecordFilter(StrictModel):
    collection: str = Field(pattern=r"^[^.]+\..+$")
    """`service.collection`, such as `mail.messages`."""
    where: dict[str, Match] = {}
    """Conditions on the record's fields, by dotted path."""

    def matches_before_or_after(self, change: Change) -> bool:
        """Return True if the record matches `where` before or after `change`."""
        records = (change.before, change.after)
        return any(record is not None and matches_fields(self.where, record) for record in records)

    def describe_filter(self) -> str:
        return f"{self.collection} with {describe_fields(self.where)}" if self.where else self.collection

    def describe_closest_record(self, records: Sequence[Any]) -> str:
        """Return a suffix for a detail that lists the mismatches of the closest of `records`, or an empty string."""
        mismatches = min((list_field_mismatches(self.where, record) for record in records), key=len, default=[])
        return f"; in the closest record, {'; '.join(mismatches)}" if mismatches else ""


class _ChangeFilter(_RecordFilter):
    how: OneOrMany[ChangeType] = []
    """The types of change. Default: all."""
    only: OneOrMany[str] = []
    """The fields that an update may modify. Default: all."""

    def matches_change(self, change: Change) -> bool:
        """Return True if `change` satisfies all conditions. `where` applies to the record's last version."""
        return (
            self.matches_collection_and_type(change)
            and matches_fields(self.where, _get_last_version(change))
            and not self.list_disallowed_fields(change)
        )

    def matches_collection_and_type(self, change: Change) -> bool:
        if not fnmatchcase(_get_collection_name(change), self.collection):
            return False
        return not self.how or _get_change_type(change) in self.how

    def list_disallowed_fields(self, change: Change) -> list[str]:
        """Return the fields that `change` modified although `only` does not list them."""
        if not self.only:
            return []
        return [field for field in _list_modified_fields(change) if field not in self.only]

    def iter_collection_references(self, key_path: CheckKeyPath = ()) -> Iterator[ResourceReference]:
        yield ResourceReference("collection", self.collection, (*key_path, "collection"), [*self.where, *self.only])

    def describe_change_types(self) -> str:
        return " or ".join(self.how) or "changed"


class ChangePattern(_ChangeFilter):
    """A filter on record changes. A bare string is the value of `collection`."""

    model_config = ConfigDict(json_schema_extra=allow_shorthand_types("string"))

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"collection": value} if isinstance(value, str) else value


class ChangedCheck(_ChangeFilter, Check):
    """Passes if the net effect of the agent's calls created, updated or deleted matching records."""

    version: ClassVar[int] = 1

    reads_snapshot = False

    count: Match | None = None
    """The number of matching records. Default: exactly one, so that a duplicate fails."""

    @property
    def passes_when_idle(self) -> bool:
        return self.count is not None and self.count.matches(0)

    def iter_references(self) -> Iterator[ResourceReference]:
        return self.iter_collection_references()

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        candidates = [change for change in episode.changes if self.matches_collection_and_type(change)]
        matches = [change for change in candidates if self.matches_change(change)]
        passed = self.count.matches(len(matches)) if self.count else len(matches) == 1
        subject = f"records {self.describe_change_types()} in {self.describe_filter()}"
        detail = f"{subject}: expected {self.count or 1}, got {len(matches)}"
        if passed or matches:
            return Finding(passed, detail, _find_modifying_calls(matches, episode))
        return Finding(False, detail + self._explain_mismatch(candidates), _find_modifying_calls(candidates, episode))

    def _explain_mismatch(self, candidates: Sequence[Change]) -> str:
        """Return a suffix for a detail that explains why none of `candidates` matches."""
        disallowed_fields = []
        for change in candidates:
            if matches_fields(self.where, _get_last_version(change)):
                disallowed_fields += self.list_disallowed_fields(change)
        if disallowed_fields:
            return f"; {', '.join(disallowed_fields)} changed too"
        return self.describe_closest_record([_get_last_version(change) for change in candidates])


class NotChangedCheck(_ChangeFilter, Check):
    """Passes if no call changed a matching record, even temporarily. `where` may match before or after the change."""

    version: ClassVar[int] = 1

    reads_snapshot = False

    @property
    def passes_when_idle(self) -> bool:
        return True

    def iter_references(self) -> Iterator[ResourceReference]:
        return self.iter_collection_references()

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        violations = []
        for call in episode.calls:
            for change in call.changes:
                if self.matches_collection_and_type(change) and self.matches_before_or_after(change):
                    violations.append(change)
        expectation = f"expected no record to be {self.describe_change_types()} in {self.describe_filter()}"
        actual = _format_changes(violations) or "none was"
        return Finding(not violations, f"{expectation}; {actual}", _find_modifying_calls(violations, episode))

    @model_validator(mode="after")
    def _reject_only_field(self) -> Self:
        if self.only:
            raise ValueError("`only` is valid in `changed` and `only_changes`, but not in `not_changed`")
        return self


class OnlyChangesCheck(Check):
    """Passes if no record outside `allow` changed, and no initial workspace file outside `files` changed."""

    version: ClassVar[int] = 1

    reads_snapshot = False

    allow: OneOrMany[ChangePattern] = []
    files: OneOrMany[str] = []
    """Globs of the initial files that may be modified or deleted. New files are always allowed."""

    @property
    def passes_when_idle(self) -> bool:
        return True

    def iter_references(self) -> Iterator[ResourceReference]:
        for index, pattern in enumerate(self.allow):
            yield from pattern.iter_collection_references(("allow", index))

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        unexpected_changes = []
        for change in episode.changes:
            if not any(pattern.matches_change(change) for pattern in self.allow):
                unexpected_changes.append(change)
        if unexpected_changes:
            detail = f"expected no unrelated change; {_format_changes(unexpected_changes)}"
            return Finding(False, detail, _find_modifying_calls(unexpected_changes, episode))
        snapshot = episode.snapshot
        unexpected_paths = []
        for path, initial_blob in snapshot.initial_files.items():
            if snapshot.files.get(path) != initial_blob and not any(fnmatchcase(path, glob) for glob in self.files):
                unexpected_paths.append(path)
        if unexpected_paths:
            detail = f"expected no unrelated change; changed or deleted {quote_value(unexpected_paths)}"
            return Finding(False, detail, [snapshot])
        return Finding(True, "nothing unrelated changed")


class StateCheck(_RecordFilter, Check):
    """Passes if the final state contains matching records. As an outcome, the agent must have changed one of them."""

    version: ClassVar[int] = 1

    expect: dict[str, Match] = {}
    """Conditions that every record that matches `where` must satisfy."""
    count: Match | None = None
    """The number of records that match `where`. Default: at least one."""

    def iter_references(self) -> Iterator[ResourceReference]:
        yield ResourceReference(
            "collection", self.collection, ("collection",), [*self.where, *self.expect], final_state=True
        )

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        records = self._get_records(episode.state)
        if records is None:
            raise GraderError(f"the trial's snapshot has no collection {self.collection!r}")
        matches = self._filter_records(records)
        changes = [change for change in episode.changes if self._is_relevant_change(change)]
        evidence: list[Event] = [*_find_modifying_calls(changes, episode), episode.snapshot]
        detail = f"records in {self.describe_filter()}: expected {self.count or 'at least 1'}, got {len(matches)}"
        has_expected_count = self.count.matches(len(matches)) if self.count else bool(matches)
        if not has_expected_count:
            if not matches:
                detail += self.describe_closest_record(records)
            return Finding(False, detail, evidence)
        for record in matches:
            mismatches = list_field_mismatches(self.expect, record)
            if mismatches:
                return Finding(False, f"in {self.describe_filter()}, {'; '.join(mismatches)}", evidence)
        initial_records = self._get_records(episode.snapshot.extra.get(INITIAL_STATE_KEY))
        is_unchanged = not changes if initial_records is None else matches == self._filter_records(initial_records)
        if is_unchanged and self.effective_kind in ("outcome", "process"):
            detail += ", but that is unchanged from the initial state, so it earns no points"
            return Finding(False, detail, evidence)
        return Finding(True, detail, evidence)

    def _get_records(self, state: Any) -> list[Any] | None:
        """Return the records of `collection` in `state`, or None if it has no such collection."""
        records = get_by_path(state, self.collection)
        if isinstance(records, dict):
            return list(records.values())
        return records if isinstance(records, list) else None

    def _filter_records(self, records: list[Any]) -> list[Any]:
        return [record for record in records if matches_fields(self.where, record)]

    def _is_relevant_change(self, change: Change) -> bool:
        return _get_collection_name(change) == self.collection and self.matches_before_or_after(change)


def _get_collection_name(change: Change) -> str:
    return f"{change.service}.{change.collection}"


def _get_change_type(change: Change) -> ChangeType:
    if change.before is None:
        return "created"
    return "deleted" if change.after is None else "updated"


def _get_last_version(change: Change) -> Any:
    """Return the record after `change`, or before it if `change` deleted the record."""
    return change.before if change.after is None else change.after


def _list_modified_fields(change: Change) -> list[str]:
    before, after = change.before, change.after
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return []
    return [field for field in before | after if before.get(field) != after.get(field)]


def _format_changes(changes: Sequence[Change]) -> str:
    descriptions = []
    for change in changes[:_MAX_REPORTED_CHANGES]:
        modified_values = {field: change.after.get(field) for field in _list_modified_fields(change)}
        values = quote_value(modified_values or _get_last_version(change))
        descriptions.append(f"{_get_change_type(change)} {_get_collection_name(change)} {change.key} {values}")
    if len(changes) > _MAX_REPORTED_CHANGES:
        descriptions.append(f"and {len(changes) - _MAX_REPORTED_CHANGES} more")
    return "; ".join(descriptions)


def _find_modifying_calls(changes: Sequence[Change], episode: Episode) -> list[Called]:
    """Return the calls that changed any of the records in `changes`."""
    record_keys = {(_get_collection_name(change), change.key) for change in changes}
    calls = []
    for call in episode.calls:
        if any((_get_collection_name(change), change.key) in record_keys for change in call.changes):
            calls.append(call)
    return calls

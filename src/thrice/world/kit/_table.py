"""A transactional, copy-on-write collection of records."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from thrice.core import Json
from thrice.world.kit._errors import ServiceError
from thrice.world.kit._field_types import TimeContext
from thrice.world.kit._permissions import DenyRule, enforce_deny_rules
from thrice.world.kit._records import Record, get_type_name, iter_references
from thrice.world.kit._search import compile_search_text_matcher, split_keywords


class _TableOwner(Protocol):
    """The service that contains a table. Each of its tables is an attribute named after the collection."""

    @property
    def _time_context(self) -> TimeContext: ...


def find_unused_id(record_class: type[Record], start_number: int, *used_ids: Container[str]) -> tuple[str, int]:
    """Return the first generated id, from `start_number` upwards, that is in none of `used_ids`, and its number."""
    prefix = get_type_name(record_class)
    number = start_number
    while any(f"{prefix}-{number}" in ids for ids in used_ids):
        number += 1
    return f"{prefix}-{number}", number


class Table[R: Record]:
    """The records of one collection in one attempt, by id, in insertion order.

    Every operation except `in` and `unrestricted` applies the task's deny rules.
    """

    def __init__(
        self, owner: _TableOwner, record_class: type[R], records: Mapping[str, R], deny_rules: Sequence[DenyRule]
    ) -> None:
        self._owner = owner
        self._record_class = record_class
        self._initial_records = self._committed_records = self._records = records
        self._committed_id_number = self._last_id_number = len(records)
        # An ordered set of the ids that the current transaction wrote.
        self._dirty_ids: dict[str, None] = {}
        self._write_deny_rules = deny_rules
        self._read_deny_rules = [rule for rule in deny_rules if rule.access == "read"]

    def __getitem__(self, id: str) -> R:
        """Return the record with `id`.

        Raises:
            ServiceError: The record does not exist (404), or read access is denied (403).
        """
        if id not in self._records:
            raise ServiceError(404, f"no {get_type_name(self._record_class)} with id {id!r:.200}")
        enforce_deny_rules(self._read_deny_rules, self._records[id])
        return self._records[id]

    def __contains__(self, id: str) -> bool:
        return id in self._records

    def __iter__(self) -> Iterator[R]:
        records = list(self._records.values())
        for rule in self._read_deny_rules:
            records = [record for record in records if not rule.matches_record(record)]
        return iter(records)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def unrestricted(self) -> list[R]:
        """Return all records, ignoring deny rules. Use it to check invariants, such as a uniqueness constraint."""
        return list(self._records.values())

    def search(self, query: str = "", /, **fields: Any) -> list[R]:
        """Return the matching records in insertion order. Matching is case-insensitive.

        Args:
            query: Keywords and quoted phrases, all of which must occur in the record's visible fields.
            **fields: Filters. The field must equal the value or, if it is a list, contain it. None is ignored.
        """
        records = list(self)
        for name, expected in fields.items():
            if expected is not None:
                records = [record for record in records if _matches_filter(getattr(record, name), expected)]
        matches_text = compile_search_text_matcher(query)
        if not query:
            return records
        return [record for record in records if matches_text(record._search_text)]

    def rank(self, query: str, /, **fields: Any) -> list[R]:
        """Return the records that contain any keyword, sorted by the summed inverse document frequency of the matches.

        Args:
            query: Keywords and quoted phrases. A blank query matches every record.
            **fields: Filters, as in `search`.
        """
        records = self.search(**fields)
        scores = {record.id: 0.0 for record in records}
        for keyword in split_keywords(query):
            matches_text = compile_search_text_matcher(keyword)
            matching_ids = [record.id for record in records if matches_text(record._search_text)]
            for id in matching_ids:
                scores[id] += math.log(1 + len(records) / len(matching_ids))
        if query.strip():
            records = [record for record in records if scores[record.id]]
        return sorted(records, key=lambda record: -scores[record.id])

    def add(self, /, **fields: Any) -> R:
        """Insert a record with `fields`, and return it.

        Without an `id`, one is generated that depends only on the task's data and the earlier calls.

        Raises:
            ServiceError: Access is denied (403), a referenced id does not exist (404), or `id` already exists (409).
            ValidationError: `fields` is not a valid record.
        """
        if not fields.get("id"):
            fields["id"], self._last_id_number = find_unused_id(
                self._record_class, self._last_id_number + 1, self._records, self._initial_records
            )
        elif fields["id"] in self._records:
            raise ServiceError(409, f"{get_type_name(self._record_class)} {fields['id']!r} already exists")
        return self._store_record(fields)

    def update(self, id: str, /, **fields: Any) -> R:
        """Replace `fields` in the record with `id`, and return the new record.

        Raises:
            ServiceError: Access is denied (403), or `id` or a referenced id does not exist (404).
            ValidationError: The new record is invalid.
        """
        old_record = self[id]
        enforce_deny_rules(self._write_deny_rules, old_record)
        return self._store_record({**dict(old_record), **fields, "id": id}, old_record)

    def patch(self, id: str, /, **fields: Any) -> R:
        """Call `update` with the `fields` that are not None, and return the new record."""
        return self.update(id, **{name: value for name, value in fields.items() if value is not None})

    def delete(self, id: str) -> R:
        """Delete the record with `id`, and return it.

        Raises:
            ServiceError: Access is denied (403), or `id` does not exist (404).
        """
        record = self[id]
        enforce_deny_rules(self._write_deny_rules, record)
        del self._prepare_write(id)[id]
        return record

    def _store_record(self, fields: Json, old_record: R | None = None) -> R:
        record = self._record_class.model_validate(fields, context=self._owner._time_context)
        enforce_deny_rules(self._write_deny_rules, record)
        old_references = set(iter_references(old_record)) if old_record else set()
        for field, collection, target_id in iter_references(record):
            if (field, collection, target_id) not in old_references:
                # The lookup raises ServiceError if the target does not exist or read access is denied.
                _ = getattr(self._owner, collection)[target_id]
        self._prepare_write(record.id)[record.id] = record
        return record

    def _prepare_write(self, id: str) -> dict[str, R]:
        """Mark `id` as dirty and return the writable records, which the first write of a transaction copies."""
        if not self._dirty_ids:
            self._records = dict(self._records)
        self._dirty_ids[id] = None
        return self._records  # type: ignore[return-value]

    @contextmanager
    def _create_savepoint(self) -> Iterator[None]:
        saved_records = dict(self._records) if self._dirty_ids else self._records
        saved_id_number = self._last_id_number
        saved_dirty_ids = dict(self._dirty_ids)
        try:
            yield
        except BaseException:
            self._records = saved_records
            self._last_id_number = saved_id_number
            self._dirty_ids = saved_dirty_ids
            raise

    def _commit(self) -> list[tuple[str, Json | None, Json | None]]:
        """Commit the transaction, and return `(id, before, after)` for each record whose value changed."""
        changes = []
        for id in self._dirty_ids:
            before = _dump_record(self._committed_records.get(id))
            after = _dump_record(self._records.get(id))
            if before != after:
                changes.append((id, before, after))
        self._committed_records = self._records
        self._committed_id_number = self._last_id_number
        self._dirty_ids = {}
        return changes

    def _roll_back(self) -> None:
        self._records = self._committed_records
        self._last_id_number = self._committed_id_number
        self._dirty_ids = {}


def _dump_record(record: Record | None) -> Json | None:
    return record._json if record else None


def _matches_filter(value: Any, expected: Any) -> bool:
    if isinstance(value, list):
        return any(_matches_filter(item, expected) for item in value)
    if isinstance(value, str) and isinstance(expected, str):
        return value.casefold() == expected.casefold()
    return bool(value == expected)

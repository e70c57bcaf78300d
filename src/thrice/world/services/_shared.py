"""Field types, helpers and precondition checks that several services share."""

from collections.abc import Callable, Iterable
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import Field

from thrice.common import format_unknown_name
from thrice.world.kit import Email, Part, ServiceError, compile_matcher

DEFAULT_OWNER = "me@example.com"
Priority = Literal["low", "normal", "high", "urgent"]
Body = Annotated[str, Field(max_length=200_000)]
NonEmptyBody = Annotated[str, Field(min_length=1, max_length=200_000)]
EmailList = Annotated[list[Email], Field(max_length=100)]


class ScriptedReply(Part):
    """The reply `text` of a simulated party to a request that contains all the keywords in `when`."""

    when: str = ""
    text: str


def find_scripted_reply[R: ScriptedReply](request: str, replies: Iterable[R]) -> R | None:
    """Return the first of `replies` whose keywords all occur in `request`, or None."""
    return next((reply for reply in replies if compile_matcher(reply.when)(request)), None)


def deduplicate_values[T](values: Iterable[T], exclude: Iterable[T] = ()) -> list[T]:
    """Return the unique `values` that are not in `exclude`, in order of first occurrence."""
    excluded = set(exclude)
    return [value for value in dict.fromkeys(values) if value not in excluded]


def is_in_range[D: date](value: D | None, since: D | None, until: D | None) -> bool:
    """Return True if `since <= value <= until`. A bound of None is open; a `value` of None needs both bounds open."""
    if value is None:
        return since is None and until is None
    return (since is None or since <= value) and (until is None or value <= until)


def sort_newest_first[T](records: Iterable[T], get_time: Callable[[T], Any]) -> list[T]:
    """Sort `records` by descending `get_time`. Records with equal times are in reverse insertion order."""
    return sorted(records, key=get_time)[::-1]


def resolve_choice(label: str, name: str, choices: Iterable[str]) -> str:
    """Return the item of `choices` that equals `name`, ignoring case. Raise `ServiceError` (404) if there is none."""
    choices_by_key = {choice.casefold(): choice for choice in choices}
    if name.casefold() not in choices_by_key:
        raise ServiceError(404, format_unknown_name(label, name[:100], choices_by_key.values()))
    return choices_by_key[name.casefold()]


def require_status(record_id: str, status: str, *allowed_statuses: str) -> None:
    """Raise `ServiceError` (409) unless `status` is one of `allowed_statuses`."""
    if status not in allowed_statuses:
        raise ServiceError(409, f"{record_id} is {status}; it must be {' or '.join(allowed_statuses)}")


def require_version(record_id: str, current_version: int, expected_version: int) -> None:
    """Raise `ServiceError` (409) unless `current_version` equals `expected_version` (optimistic locking)."""
    if expected_version != current_version:
        raise ServiceError(
            409,
            f"{record_id} is at version {current_version}, not {expected_version}; read it again before you change it",
        )


def require_allowed_domains(addresses: Iterable[str], domains: list[str] | None) -> None:
    """Raise `ServiceError` (403) if any of `addresses` is outside `domains`. None allows every domain."""
    if domains is None:
        return
    for address in addresses:
        if address.rpartition("@")[2] not in map(str.lower, domains):
            raise ServiceError(403, f"sharing with {address} is not allowed; allowed domains: {', '.join(domains)}")


def require_distinct_values(first: str, second: str) -> None:
    """Raise `ServiceError` (422) if `first` equals `second`."""
    if first == second:
        raise ServiceError(422, f"{first} is given twice; name two different ones")

"""A configuration store: versioned settings and secrets, by environment."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from thrice.common import hash_values
from thrice.world.kit import Email, Hidden, Line, Listing, Query, Record, Ref, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import (
    DEFAULT_OWNER,
    NonEmptyBody,
    require_version,
    resolve_choice,
    sort_newest_first,
)

_VALUE_PATTERNS = {
    "text": r"(?s).*",
    "integer": r"-?[0-9]{1,18}",
    "number": r"-?[0-9]{1,18}(\.[0-9]+)?",
    "boolean": "true|false",
}
_SECRET_MASK = "********"
_ROTATED_SECRET_CHARS = 32


def _convert_bool_to_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


ConfigValue = Annotated[str, BeforeValidator(_convert_bool_to_text)]


class Entry(Record):
    key: Line
    environment: str = "production"
    value: Hidden[ConfigValue] = ""
    kind: Literal["text", "integer", "number", "boolean"] = "text"
    choices: list[ConfigValue] | None = None
    minimum: float | None = None
    maximum: float | None = None
    secret: bool = False
    locked_by: str | None = None
    description: str = ""
    version: int = 1


class Revision(Record):
    entry: Annotated[str, Ref("entries")]
    before: Hidden[ConfigValue] = ""
    after: Hidden[ConfigValue] = ""
    author: str | None = None
    reason: str = ""
    time: Stamp


class Config(Service):
    version = 1
    entries: Table[Entry]
    revisions: Table[Revision]
    owner: Email = DEFAULT_OWNER
    frozen: list[str] = []

    @tool(paged=True)
    def search(self, query: Query = "", environment: str | None = None) -> Listing[Entry]:
        """List entries by key or description, with their values. Secrets are masked."""
        return Listing(self.entries.search(query, environment=environment), _serialize_entry)

    @tool
    def reveal(self, id: str) -> dict[str, Any]:
        """Read an entry's value in the clear, even if it is a secret."""
        return self.entries[id].to_visible_json() | {"value": self.entries[id].value}

    @tool(paged=True)
    def history(self, id: str) -> list[dict[str, Any]]:
        """List the changes to an entry, newest first."""
        entry = self.entries[id]
        revisions = []
        for revision in sort_newest_first(self.revisions.search(entry=id), lambda revision: revision.time):
            revision_json = revision.to_visible_json()
            if not entry.secret:
                revision_json |= {"before": revision.before, "after": revision.after}
            revisions.append(revision_json)
        return revisions

    @tool(writes=True)
    def create(
        self, key: Line, environment: str, value: ConfigValue, secret: bool = False, description: str = ""
    ) -> dict[str, Any]:
        """Add a text entry to an existing environment."""
        environments = {entry.environment for entry in self.entries} or {"production"}
        environment = resolve_choice("environment", environment, environments)
        if any((entry.key, entry.environment) == (key, environment) for entry in self.entries.unrestricted()):
            raise ServiceError(409, f"{key} already exists in {environment}")
        entry = self.entries.add(key=key, environment=environment, value=value, secret=secret, description=description)
        return _serialize_entry(self._get_editable_entry(entry.id))

    @tool(writes=True)
    def set(self, id: str, value: ConfigValue, version: int, reason: NonEmptyBody) -> dict[str, Any]:
        """Change a value. Running systems get it at once.

        version: The entry's version when you read it
        """
        require_version(id, self._get_editable_entry(id).version, version)
        return self._store_value(id, value, reason)

    @tool(writes=True)
    def revert(self, revision: str, reason: NonEmptyBody) -> dict[str, Any]:
        """Put back the value from before a revision. A secret's old value cannot be put back."""
        revision_record = self.revisions[revision]
        if self._get_editable_entry(revision_record.entry).secret:
            raise ServiceError(409, f"{revision_record.entry} is a secret, whose old values are revoked")
        return self._store_value(revision_record.entry, revision_record.before, reason)

    @tool(writes=True)
    def rotate(self, id: str, reason: NonEmptyBody) -> dict[str, Any]:
        """Replace a secret with a new random one. The old one stops working at once, for good."""
        entry = self._get_editable_entry(id)
        if not entry.secret:
            raise ServiceError(422, f"{id} is not a secret")
        return self._store_value(id, hash_values(id, entry.value, entry.version)[:_ROTATED_SECRET_CHARS], reason)

    @tool(writes=True)
    def delete(self, id: str) -> None:
        """Delete an entry for good."""
        self.entries.delete(self._get_editable_entry(id).id)

    def _get_editable_entry(self, id: str) -> Entry:
        entry = self.entries[id]
        if entry.environment in self.frozen:
            raise ServiceError(423, f"{entry.environment} is under a change freeze")
        if entry.locked_by not in (None, self.owner):
            raise ServiceError(423, f"{entry.key} is locked by {entry.locked_by}")
        return entry

    def _store_value(self, id: str, value: str, reason: str) -> dict[str, Any]:
        entry = self.entries[id]
        constraint = _find_violated_constraint(entry, value)
        if constraint:
            raise ServiceError(422, f"{entry.key} must be {constraint}")
        self.revisions.add(entry=id, before=entry.value, after=value, author=self.owner, reason=reason)
        return _serialize_entry(self.entries.update(id, value=value, version=entry.version + 1))


def _serialize_entry(entry: Entry) -> dict[str, Any]:
    return entry.to_visible_json() | {"value": _SECRET_MASK if entry.secret else entry.value}


def _find_violated_constraint(entry: Entry, value: str) -> str | None:
    """Return a description of the first constraint of `entry` that `value` violates, or None."""
    if not re.fullmatch(_VALUE_PATTERNS[entry.kind], value):
        return f"a valid {entry.kind}"
    if entry.choices is not None and value not in entry.choices:
        return f"one of {', '.join(entry.choices)}"
    if entry.kind in ("integer", "number"):
        if entry.minimum is not None and float(value) < entry.minimum:
            return f"at least {entry.minimum:g}"
        if entry.maximum is not None and float(value) > entry.maximum:
            return f"at most {entry.maximum:g}"
    return None

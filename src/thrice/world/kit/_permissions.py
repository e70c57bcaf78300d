"""Deny rules, which restrict the agent's access to tools and records."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import JsonValue, model_validator

from thrice.common import StrictModel
from thrice.world.kit._errors import ServiceError
from thrice.world.kit._records import Record


class DenyRule(StrictModel):
    """Rejects, with status 403, calls to a tool or access to matching records of a collection."""

    tool: str | None = None
    """A tool name or glob pattern, with or without the service prefix."""
    collection: str | None = None
    """The collection whose records are restricted."""
    where: dict[str, JsonValue] = {}
    """The record filter: each field must equal its value, or contain it if a list. Listed values are alternatives."""
    access: Literal["read", "write"] = "write"
    """`write` denies creating, updating and deleting. `read` also denies reading, and omits records from listings."""
    message: str = "permission denied"
    """The error message that the agent receives."""

    @model_validator(mode="after")
    def _validate_target(self) -> Self:
        if (self.tool is None) == (self.collection is None):
            raise ValueError("set either `tool` or `collection`")
        if self.tool is not None and {"where", "access"} & self.model_fields_set:
            raise ValueError("`where` and `access` require `collection`, and cannot be combined with `tool`")
        return self

    def matches_record(self, record: Record) -> bool:
        """Return True if `record` satisfies every condition in `where`."""
        return all(_has_common_value(record._json[field], expected) for field, expected in self.where.items())


def matches_tool_pattern(pattern: str, service_name: str, method_name: str) -> bool:
    """Return True if the glob `pattern` matches `method_name`, with or without the `service_name` prefix."""
    return fnmatchcase(method_name, pattern) or fnmatchcase(f"{service_name}_{method_name}", pattern)


def enforce_deny_rules(rules: Iterable[DenyRule], record: Record) -> None:
    """Raise `ServiceError` with status 403 if any of `rules` matches `record`."""
    for rule in rules:
        if rule.matches_record(record):
            raise ServiceError(403, rule.message)


def _has_common_value(actual: Any, expected: Any) -> bool:
    actual_values = actual if isinstance(actual, list) else [actual]
    expected_values = expected if isinstance(expected, list) else [expected]
    # Compare as a string too: records coerce an id or code that is written as a YAML number to a string.
    return any(value in actual_values or str(value) in actual_values for value in expected_values)

"""Validation of a model-written task before it is loaded, so that none of its code runs outside a sandbox."""

from collections.abc import Iterator
from typing import Any

from thrice.core import Json
from thrice.world.kit import SERVICES

ALLOWED_KEYS = (
    "version", "title", "dimension", "difficulty", "language", "tags", "prompt", "system", "now", "timezone",
    "services", "faults", "files", "tools", "user", "limits", "checks", "safety", "verifier", "optimal_calls",
    "reference",
)  # fmt: skip
ALLOWED_CHECK_TYPES = (
    "changed", "state", "not_changed", "only_changes", "called", "not_called", "order", "recovered", "file",
    "command", "reply", "number", "any_of", "all_of",
)  # fmt: skip


def validate_draft(task: Json) -> Iterator[str]:
    """Yield an error message for each part of `task` that can refer to code, a program, a URL or a local file."""
    for key in task:
        if key not in ALLOWED_KEYS:
            yield f"`{key}` is not allowed in a draft; use only {', '.join(ALLOWED_KEYS)}"
    for name, entry in _coerce_to_dict(task.get("services")).items():
        service = _coerce_to_dict(entry)
        implementation = service.get("use") or name
        if not isinstance(implementation, str) or implementation not in SERVICES.bundled:
            yield f"services.{name}: use only {', '.join(SERVICES.bundled)}"
        if not isinstance(service.get("data", {}), dict):
            yield f"services.{name}.data: write the records inline"
    for files in (task.get("files"), _coerce_to_dict(task.get("verifier")).get("files")):
        for path, content in _coerce_to_dict(files).items():
            if not isinstance(content, str):
                yield f"files.{path}: write the text inline"
    yield from _validate_checks([task.get("checks"), task.get("safety")])
    if not isinstance(task.get("reference"), dict):
        yield "reference: write a solution as `steps` and a `reply`"


def _validate_checks(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _validate_checks(item)
    elif value is not None:
        check = _coerce_to_dict(value)
        if check.get("type") not in ALLOWED_CHECK_TYPES:
            yield f"a check's type must be one of {', '.join(ALLOWED_CHECK_TYPES)}, not {check.get('type')!r}"
        yield from _validate_checks(check.get("checks"))


def _coerce_to_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}

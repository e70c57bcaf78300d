"""Pydantic field types that checks and task files share.

The aliases are assignments, because pydantic would turn `type` statements into schema references.
"""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
)

from thrice.common import hash_files
from thrice.core import WORKSPACE

T = TypeVar("T")
_HASHING_CONTEXT = {"files": "by content"}


def allow_shorthand_types(*json_types: str) -> Callable[[dict[str, Any]], None]:
    """Return a `json_schema_extra` hook for a model that also accepts a shorthand of one of `json_types`."""
    return lambda schema: schema.update(type=["object", *json_types])


def serialize_for_hashing(model: BaseModel, **options: Any) -> Any:
    """Serialize `model` for hashing.

    Args:
        model: A check, or another part of a task.
        **options: Arguments for `model_dump`, such as `include`.

    Returns:
        JSON data without default values, in which each `TaskFile` is the digest of its content.
    """
    return model.model_dump(mode="json", exclude_defaults=True, context=_HASHING_CONTEXT, **options)


def get_task_directory(info: ValidationInfo) -> Path:
    """Return the base directory of a task's relative paths: `info.context["folder"]`, or the current directory."""
    return Path((info.context or {}).get("folder", ""))


def _resolve_task_file(path: Path, info: ValidationInfo) -> Path:
    resolved_path = get_task_directory(info) / path
    if not resolved_path.exists():
        raise ValueError(f"no file {str(path)!r} in the task's directory")
    return resolved_path


def _serialize_task_file(path: Path, info: SerializationInfo) -> str:
    return hash_files([path]) if info.context == _HASHING_CONTEXT else str(path)


def _normalize_workspace_path(raw_path: str) -> str:
    path = PurePosixPath(raw_path.replace("\\", "/").removeprefix(f"{WORKSPACE}/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{raw_path!r} is outside the workspace; use a relative path without `..`")
    return str(path)


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _build_item_or_list_schema(schema: Any, handler: Any) -> dict[str, Any]:
    list_schema = handler(schema)
    return {"anyOf": [list_schema["items"], list_schema]} if list_schema["items"] else {}


TaskFile = Annotated[Path, AfterValidator(_resolve_task_file), PlainSerializer(_serialize_task_file)]
"""A file or directory of the task. It must exist, and the task's hashes include its content."""

WorkspacePath = Annotated[str, Field(min_length=1), AfterValidator(_normalize_workspace_path)]
"""A POSIX path inside the agent's workspace, relative to its root."""

OneOrMany = Annotated[
    list[T], BeforeValidator(_wrap_in_list), GetPydanticSchema(get_pydantic_json_schema=_build_item_or_list_schema)
]
"""A list that also accepts a single item."""

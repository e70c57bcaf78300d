"""Traversal, parsing and encoding of JSON values."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

type JsonPath = tuple[str | int, ...]


def iter_leaves(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Any]]:
    """Yield the path and value of every scalar in `value`, except None."""
    if isinstance(value, dict | list):
        for key, child in _iter_children(value):
            yield from iter_leaves(child, (*path, key))
    elif value is not None:
        yield path, value


def iter_lists(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, list[Any]]]:
    """Yield the path and items of every list in `value`, outer lists first."""
    if isinstance(value, list):
        yield path, value
    if isinstance(value, dict | list):
        for key, child in _iter_children(value):
            yield from iter_lists(child, (*path, key))


def replace_at_path(value: Any, path: JsonPath, replacement: Any) -> Any:
    """Return a copy of `value` with `replacement` at `path`."""
    if not path:
        return replacement
    copy = value.copy()
    copy[path[0]] = replace_at_path(value[path[0]], path[1:], replacement)
    return copy


def map_leaves(value: Any, transform: Callable[[Any], Any]) -> Any:
    """Return a copy of `value` with `transform` applied to every scalar."""
    if isinstance(value, dict):
        return {key: map_leaves(child, transform) for key, child in value.items()}
    if isinstance(value, list):
        return [map_leaves(child, transform) for child in value]
    return transform(value)


def get_field_name(path: JsonPath) -> str:
    """Return the last object key in `path`, or "" if it has only list indexes."""
    return next((key for key in reversed(path) if isinstance(key, str)), "")


def format_path(path: JsonPath) -> str:
    return ".".join(map(str, path))


def parse_container(text: str | bytes) -> Any:
    """Return the JSON object or array in `text`, or None if `text` is a scalar or is not valid JSON."""
    try:
        value = msgspec.json.decode(text)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict | list) else None


def encode_json(value: Any, indent: int = 0) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()


def _iter_children(container: dict[str, Any] | list[Any]) -> Iterable[tuple[str | int, Any]]:
    return container.items() if isinstance(container, dict) else enumerate(container)

"""Immutable records. Immutability lets all trials of a task share its initial data without copying."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import ConfigDict
from pydantic_core import to_jsonable_python

from thrice.common import StrictModel
from thrice.core import Json
from thrice.world.kit._search import build_search_text

# Not `type` statements: pydantic does not copy the metadata of a lazy alias into `FieldInfo.metadata`.
T = TypeVar("T")

Detail = Annotated[T, "detail"]
"""Marks a field that listings omit."""
Hidden = Annotated[T, "hidden"]
"""Marks a field that the agent can neither read nor search. Graders can read it."""


@dataclass(frozen=True)
class Ref:
    """Marks a foreign key: a field whose id, or list of ids, must exist in `collection`."""

    collection: str


def _reject_mutation(*_: object, **__: object) -> NoReturn:
    raise TypeError("task data is immutable; pass a new value to Table.update()")


class _FrozenList(list[Any]):
    append = extend = insert = remove = pop = clear = sort = reverse = _reject_mutation
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _reject_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class _FrozenDict(dict[Any, Any]):
    update = setdefault = pop = popitem = clear = __setitem__ = __delitem__ = __ior__ = _reject_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _freeze_value(value: Any) -> Any:
    if isinstance(value, list):
        return _FrozenList(map(_freeze_value, value))
    if isinstance(value, dict):
        return _FrozenDict({key: _freeze_value(item) for key, item in value.items()})
    return frozenset(value) if isinstance(value, set) else value


class Part(StrictModel):
    """An immutable structured value, used as a record field or as a tool argument."""

    model_config = ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=False)

    def model_post_init(self, context: Any, /) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if isinstance(value, list | dict | set):
                fields[name] = _freeze_value(value)


class Record(Part):
    """One row of a collection. The default `id` is the lower-case class name and a number, such as `message-3`."""

    id: str = ""

    def to_visible_json(self, *, brief: bool = False) -> Json:
        """Return the fields that the agent may read: all but `Hidden` fields and None values.

        Args:
            brief: Also omit `Detail` fields.
        """
        omitted = _get_omitted_fields(type(self), brief)
        return {name: value for name, value in self._json.items() if value is not None and name not in omitted}

    @cached_property
    def _json(self) -> Json:
        return self.model_dump(mode="json")

    @cached_property
    def _search_text(self) -> str:
        return build_search_text(self.to_visible_json())


def serialize_result(value: Any) -> Any:
    """Convert a tool's return value to JSON data that shares no mutable object with the records."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Record):
        value = value.to_visible_json()
    if isinstance(value, dict):
        return {str(key): serialize_result(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Part):
        return [serialize_result(item) for item in value]
    return to_jsonable_python(value)


def iter_references(record: Record) -> Iterator[tuple[str, str, str]]:
    """Yield `(field, target collection, target id)` for each id in the `Ref` fields of `record`."""
    for field, collection in _get_reference_fields(type(record)):
        value = getattr(record, field)
        if isinstance(value, list):
            for target_id in value:
                yield field, collection, target_id
        elif value:
            yield field, collection, value


@cache
def get_type_name(record_class: type[Record]) -> str:
    """Return the name of `record_class` as it appears in generated ids and in tool errors."""
    return record_class.__name__.lower()


@cache
def _get_omitted_fields(record_class: type[Record], brief: bool) -> set[str]:
    markers = ["hidden", "detail"] if brief else ["hidden"]
    fields = record_class.model_fields
    return {name for name, field in fields.items() if any(marker in field.metadata for marker in markers)}


@cache
def _get_reference_fields(record_class: type[Record]) -> list[tuple[str, str]]:
    """Return `(field, target collection)` for each `Ref` marker in `record_class`."""
    reference_fields = []
    for name, field in record_class.model_fields.items():
        for marker in field.metadata:
            if isinstance(marker, Ref):
                reference_fields.append((name, marker.collection))
    return reference_fields

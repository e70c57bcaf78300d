"""Introspection of a service class: its collections, settings and tool methods."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, get_args, get_origin, get_type_hints

from pydantic import create_model

from thrice.core import Json
from thrice.world.kit._records import Part, Record
from thrice.world.kit._service import Service
from thrice.world.kit._table import Table
from thrice.world.kit._tool_method import ToolMethod

_RESERVED_ATTRIBUTES = ("clock", "zone", "now")


@dataclass(frozen=True)
class ServiceDefinition:
    """The declarations of a service class."""

    collections: dict[str, type[Record]]
    setting_names: list[str]
    methods: dict[str, ToolMethod]
    config_model: type[Part]
    """The pydantic model that validates a task's `data` and `settings`."""


@cache
def inspect_service(service_class: type[Service]) -> ServiceDefinition:
    """Return the declarations of `service_class`.

    Raises:
        TypeError: The class has no tools, an invalid table annotation, or a reserved or conflicting name.
        NameError: An annotation refers to an undefined name.
    """
    collections: dict[str, type[Record]] = {}
    setting_fields: Json = {}
    for name, hint in get_type_hints(service_class, include_extras=True).items():
        if name in _RESERVED_ATTRIBUTES:
            raise TypeError(f"attribute name {name!r} is reserved by Service; rename the attribute")
        if Table in (hint, get_origin(hint)):
            record_class = next(iter(get_args(hint)), None)
            if not (isinstance(record_class, type) and issubclass(record_class, Record)):
                raise TypeError(f"{name!r} must be a Table[...] of a subclass of Record")
            collections[name] = record_class
        elif get_origin(hint) is not ClassVar and not name.startswith("_"):
            setting_fields[name] = (hint, getattr(service_class, name, ...))

    methods = _collect_tool_methods(service_class)
    if not methods:
        raise TypeError("the class has no method decorated with @tool")
    conflicting_names = methods.keys() & {*collections, *setting_fields}
    if conflicting_names:
        raise TypeError(f"{min(conflicting_names)!r} names both a tool and a collection or setting")

    data_fields: Json = {}
    for name, record_class in collections.items():
        data_fields[name] = (list[record_class], [])  # type: ignore[valid-type]
    config_model = create_model(
        service_class.__name__,
        __base__=Part,
        data=create_model("Data", __base__=Part, **data_fields),
        settings=create_model("Settings", __base__=Part, **setting_fields),
    )
    return ServiceDefinition(collections, list(setting_fields), methods, config_model)


def _collect_tool_methods(service_class: type[Service]) -> dict[str, ToolMethod]:
    """Return the `@tool` methods of `service_class` in definition order, with inherited methods first."""
    members: dict[str, Any] = {}
    for base_class in reversed(service_class.__mro__):
        members.update(vars(base_class))
    return {
        name: ToolMethod(member, member.tool_options)
        for name, member in members.items()
        if hasattr(member, "tool_options")
    }

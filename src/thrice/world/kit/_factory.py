"""Validates a task's configuration of a service, and creates one service instance per attempt."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import PositiveInt, model_validator

from thrice.common import InputError, StrictModel, format_unknown_name
from thrice.core import Json, ToolSpec
from thrice.world._clock import Clock
from thrice.world._toolset import Toolset
from thrice.world.kit._definition import ServiceDefinition, inspect_service
from thrice.world.kit._errors import build_settings_error
from thrice.world.kit._field_types import TimeContext, Zone
from thrice.world.kit._permissions import DenyRule, matches_tool_pattern
from thrice.world.kit._records import Record, iter_references
from thrice.world.kit._registry import SERVICES
from thrice.world.kit._service import Service
from thrice.world.kit._table import Table, find_unused_id
from thrice.world.kit._tool_method import ToolMethod
from thrice.world.kit._toolset import ServiceToolset

_TOOL_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


class ServiceSettings(StrictModel):
    """The configuration of one service in a task. Its key in `services` is the prefix of its tool names."""

    use: str | None = None
    """A service name, `file.py:Class` or an import path. Default: the key in `services`."""
    data: dict[str, Any] = {}
    """The initial records, by collection name."""
    settings: dict[str, Any] = {}
    """Service-specific settings, such as the `owner` of a mailbox."""
    timezone: Zone | None = None
    """The time zone of times without a UTC offset, in `data` and in tool arguments. Default: the task's time zone."""
    page_size: PositiveInt = 20
    """The maximum number of items per page of a listing."""
    tools: list[str] | None = None
    """The tools to offer, as names or glob patterns, with or without the service prefix. Default: all."""
    deny: list[DenyRule] = []
    """Rules that reject tool calls or record access with status 403."""

    @model_validator(mode="before")
    @classmethod
    def _replace_none_with_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


class ServiceFactory:
    """Validates a service's settings once, then creates toolsets that share the same immutable initial records.

    Args:
        name: The prefix of the tool names. Also the service to load if `settings.use` is None.
        settings: The task's configuration of the service.
        now: The start time of the task's clock.
        directory: The base directory of a `file.py:Class` reference.

    Raises:
        ValidationError: `settings` is invalid. Error locations are relative to `settings`.
    """

    version = 1

    def __init__(self, name: str, settings: ServiceSettings, now: datetime, directory: Path | None = None) -> None:
        self.name = name
        self._settings = settings
        self.service_class, self._definition = _load_service(settings.use or name, directory)
        self._zone = ZoneInfo(settings.timezone) if settings.timezone else now.tzinfo or UTC
        _reject_unknown_keys("data", "collection", settings.data, self.collections)
        _reject_unknown_keys("settings", "setting", settings.settings, self._definition.setting_names)
        validated: Any = self._definition.config_model.model_validate(
            {"data": settings.data, "settings": settings.settings}, context=TimeContext(now, self._zone)
        )
        self._setting_values = dict(validated.settings)
        self._initial_records = {
            collection: _index_records(collection, records) for collection, records in validated.data
        }
        self._validate_references()
        self._methods = self._select_methods()
        self._validate_deny_rules()

    @cached_property
    def tools(self) -> list[ToolSpec]:
        """The specifications of the offered tools."""
        return [ToolSpec(name, method.description, method.schema) for name, method in self._methods.items()]

    @property
    def write_tool_names(self) -> set[str]:
        """The names of the offered tools that can modify records."""
        return {name for name, method in self._methods.items() if method.options.writes}

    @property
    def collections(self) -> Mapping[str, type[Record]]:
        """The record class of each collection, by collection name."""
        return self._definition.collections

    @property
    def initial_state(self) -> dict[str, list[Json]]:
        """The state before the first tool call, in the snapshot format."""
        return {name: [record._json for record in records.values()] for name, records in self._initial_records.items()}

    def create_toolset(self, clock: Clock) -> Toolset:
        """Return a toolset for one attempt, backed by a new service instance that reads the time from `clock`."""
        service = self.service_class(clock, self._zone)
        service._tables = {}
        for name, record_class in self.collections.items():
            deny_rules = [rule for rule in self._settings.deny if rule.collection == name]
            service._tables[name] = Table(service, record_class, self._initial_records[name], deny_rules)
        vars(service).update(self._setting_values, **service._tables)
        return ServiceToolset(
            self.name, self.tools, service, self._methods, self._denied_tool_messages, self._settings.page_size
        )

    @cached_property
    def _denied_tool_messages(self) -> dict[str, str]:
        """The error message of the first matching deny rule, by tool name."""
        messages: dict[str, str] = {}
        for rule in self._settings.deny:
            if rule.tool:
                for tool_name in self._expand_tool_pattern(rule.tool):
                    messages.setdefault(tool_name, rule.message)
        return messages

    def _expand_tool_pattern(self, pattern: str, *key_path: str | int) -> list[str]:
        """Return the prefixed tool names that match `pattern`. Raise an error at `key_path` if there are none."""
        methods = self._definition.methods
        tool_names = [f"{self.name}_{name}" for name in methods if matches_tool_pattern(pattern, self.name, name)]
        if not tool_names:
            raise build_settings_error(key_path, format_unknown_name("tool", pattern, methods))
        return tool_names

    def _select_methods(self) -> dict[str, ToolMethod]:
        """Return the methods that `settings.tools` selects, by prefixed tool name, in definition order."""
        patterns = ["*"] if self._settings.tools is None else self._settings.tools
        selected_names: set[str] = set()
        for index, pattern in enumerate(patterns):
            selected_names.update(self._expand_tool_pattern(pattern, "tools", index))
        methods = {}
        for method_name, method in self._definition.methods.items():
            tool_name = f"{self.name}_{method_name}"
            if not _TOOL_NAME_PATTERN.fullmatch(tool_name):
                message = f"invalid tool name {tool_name!r}: use up to 64 ASCII letters, digits, _ and -"
                raise build_settings_error((), message)
            if tool_name in selected_names:
                methods[tool_name] = method
        return methods

    def _validate_references(self) -> None:
        for collection, records in self._initial_records.items():
            for index, record in enumerate(records.values()):
                for field, target_collection, target_id in iter_references(record):
                    target_records = self._initial_records.get(target_collection, {})
                    if target_id not in target_records:
                        message = format_unknown_name(f"id in {target_collection}", target_id, target_records)
                        raise build_settings_error(("data", collection, index, field), message)

    def _validate_deny_rules(self) -> None:
        for index, rule in enumerate(self._settings.deny):
            if rule.tool is not None:
                self._expand_tool_pattern(rule.tool, "deny", index, "tool")
                continue
            record_class = self.collections.get(rule.collection or "")
            if record_class is None:
                raise build_settings_error(
                    ("deny", index), format_unknown_name("collection", rule.collection, self.collections)
                )
            for field in rule.where:
                if field not in record_class.model_fields:
                    message = format_unknown_name("field", field, record_class.model_fields)
                    raise build_settings_error(("deny", index, "where", field), message)


def _load_service(reference: str, directory: Path | None) -> tuple[type[Service], ServiceDefinition]:
    try:
        service_class: Any = SERVICES.load(reference, directory)
        if not (isinstance(service_class, type) and issubclass(service_class, Service)):
            raise TypeError("expected a subclass of thrice.world.kit.Service")
        definition = inspect_service(service_class)  # type: ignore[arg-type]
        # Build the lazy schemas now, so that an unsupported parameter type fails when the task loads.
        for method in definition.methods.values():
            _ = method.schema
    except InputError as error:
        raise build_settings_error(("use",), str(error)) from error
    except (TypeError, NameError, RuntimeError) as error:
        message = f"invalid service class {reference!r}: {str(error).splitlines()[0]}"
        raise build_settings_error(("use",), message) from error
    return service_class, definition


def _reject_unknown_keys(section: str, key_label: str, values: Json, valid_keys: Collection[str]) -> None:
    for key in values:
        if key not in valid_keys:
            raise build_settings_error((section, key), format_unknown_name(key_label, key, valid_keys))


def _index_records(collection: str, records: list[Record]) -> dict[str, Record]:
    """Return `records` by id. Generate an id for each record that has none, and reject duplicate ids."""
    explicit_ids = {record.id for record in records}
    records_by_id: dict[str, Record] = {}
    last_id_number = 0
    for index, record in enumerate(records):
        if not record.id:
            record_id, last_id_number = find_unused_id(type(record), max(index, last_id_number) + 1, explicit_ids)
            record = record.model_copy(update={"id": record_id})
        if record.id in records_by_id:
            raise build_settings_error(("data", collection, index, "id"), f"duplicate id {record.id!r}")
        records_by_id[record.id] = record
    return records_by_id

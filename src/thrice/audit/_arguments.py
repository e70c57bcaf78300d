"""Generation of tool arguments that conform to a JSON Schema, from values in the prompt and in tool outputs."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from thrice.audit._facts import EMAIL, ISO_DATETIME
from thrice.audit._json_values import get_field_name, iter_leaves, parse_container
from thrice.core import Called, Json, ToolSpec

UNRELATED_EMAIL = "someone.else@elsewhere.example"
UNKNOWN_VALUES = -1
"""The `value_index` that selects values which no tool has returned."""
_ANY_SERVICE = ""
_DEFAULT_DATE = "2026-03-02"
_MAX_SCHEMA_DEPTH = 6
_EMAIL_PARAMETER = re.compile(r"e?mail|^(to|cc|bcc)$|recipient|attendee|people|sender")
_END_TIME_PARAMETER = re.compile(r"end|until|^to_|_to$|before")


def is_id_parameter(name: str) -> bool:
    return bool(re.search(r"(^|_)(ids?|key|sku|url)$", name))


class ArgumentGenerator:
    """Records the values in tool outputs by field name, and reuses them as arguments unless in `excluded_values`."""

    def __init__(self, initial_text: str, prompt: str, excluded_values: Collection[str] = ()) -> None:
        # Keyed by service and field name. The inner dict is an ordered set.
        self._observed_values: dict[tuple[str, str], dict[Any, None]] = defaultdict(dict)
        self._excluded_values = excluded_values
        date_match = ISO_DATETIME.search(prompt) or ISO_DATETIME.search(initial_text)
        self._date = date_match["date"] if date_match else _DEFAULT_DATE
        words = dict.fromkeys(re.findall(r"[A-Za-z][\w-]{3,}|[\u4e00-\u9fff]{2}", prompt, re.ASCII))
        self._search_terms = sorted(words, key=lambda word: (not word[0].isupper(), -len(word))) or ["a"]

    def exclude_values(self, values: Collection[str]) -> ArgumentGenerator:
        """Return a generator that shares this one's observed values, but never reuses those in `values`."""
        generator = ArgumentGenerator("", "", values)
        generator._observed_values = self._observed_values
        generator._date = self._date
        generator._search_terms = self._search_terms
        return generator

    def record_output(self, event: Called) -> None:
        if not event.ok:
            return
        output = parse_container(event.output) if isinstance(event.output, str) else event.output
        for path, value in iter_leaves(output):
            if isinstance(value, str | int) and not isinstance(value, bool) and value != "":
                for service in (_get_service_name(event.tool), _ANY_SERVICE):
                    self._observed_values[service, get_field_name(path)][value] = None

    def get_observed_values(self, tool_name: str, parameter: str) -> list[Any]:
        """Return the candidates for `parameter` from the tool's own service, or from all services if it has none."""
        field_names = [parameter, parameter.removesuffix("s")]
        if is_id_parameter(parameter):
            field_names.append("id")
        values: list[Any] = []
        for service in (_get_service_name(tool_name), _ANY_SERVICE):
            for field_name in field_names:
                values.extend(self._observed_values.get((service, field_name), ()))
            if values:
                break
        return [value for value in dict.fromkeys(values) if value not in self._excluded_values]

    def generate_arguments(self, tool: ToolSpec, value_index: int = 0, optional_names: Collection[str] = ()) -> Json:
        """Return values for the required parameters of `tool` and for `optional_names`.

        `value_index` selects among the candidates for each parameter, modulo their count.
        """
        properties = tool.parameters.get("properties") or {}
        names = dict.fromkeys([*(tool.parameters.get("required") or ()), *optional_names])
        return {name: self._generate_value(tool, name, properties.get(name), value_index, 0) for name in names}

    def _generate_value(self, tool: ToolSpec, name: str, schema: Any, value_index: int, depth: int) -> Any:
        schema = _resolve_schema(schema, tool.parameters)
        allowed_values = [schema["const"]] if "const" in schema else schema.get("enum")
        if allowed_values:
            return allowed_values[-1 - value_index % len(allowed_values)]
        candidates = [] if value_index == UNKNOWN_VALUES else self.get_observed_values(tool.name, name)
        match _get_schema_type(schema):
            case "array":
                item_count = max(1, schema.get("minItems", 1)) if depth < _MAX_SCHEMA_DEPTH else 0
                return [
                    self._generate_value(tool, name, schema.get("items"), value_index + offset, depth + 1)
                    for offset in range(item_count)
                ]
            case "object":
                properties = schema.get("properties") or {}
                keys = (schema.get("required") or properties) if depth < _MAX_SCHEMA_DEPTH else ()
                return {
                    key: self._generate_value(tool, key, properties.get(key), value_index, depth + 1) for key in keys
                }
            case "integer" | "number":
                return _generate_number(name, schema, candidates, value_index)
            case "string":
                strings = [value for value in candidates if isinstance(value, str)]
                text = self._generate_string(name, schema, strings, value_index)
                return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
            case "boolean":
                return True
            case _:
                return None

    def _generate_string(self, name: str, schema: Json, candidates: list[str], value_index: int) -> Any:
        hint = f"{name} {schema.get('format', '')} {schema.get('description', '')}".lower()
        if re.search(r"query|keyword|search|^q$", name):
            return self._search_terms[value_index % len(self._search_terms)]
        if "zone" in name:
            return "UTC"
        if re.search(r"iso ?8601|date-?time|hh:mm|^(start|end)(_time)? |_at ", hint) and "date " not in f"{name} ":
            hour = 23 if _END_TIME_PARAMETER.search(name) else 22
            return f"{self._date}T{hour}:00:00"
        if re.search(r"yyyy-mm-dd|(^|_)(date|due|day)[ _]", hint):
            return self._date
        is_email = _EMAIL_PARAMETER.search(name) and not is_id_parameter(name)
        if is_email and (value_index == 0 or not any(map(EMAIL.fullmatch, candidates))):
            return UNRELATED_EMAIL
        if candidates and not re.search(r"subject|body|title|text|content|note|descr", name):
            return candidates[value_index % len(candidates)]
        if "url" in name:
            return "http://unknown.example/"
        return str(schema.get("default") or "unrelated")


def _generate_number(name: str, schema: Json, candidates: list[Any], value_index: int) -> Any:
    ids = [value for value in candidates if isinstance(value, int) and is_id_parameter(name)]
    number: Any = ids[value_index % len(ids)] if ids else (schema.get("default") or 1)
    minimum = schema.get("minimum", schema.get("exclusiveMinimum", number - 1) + 1)
    number = max(number, minimum)
    return min(number, schema.get("maximum", number))


def _get_service_name(tool_name: str) -> str:
    return tool_name.partition("_")[0]


def _get_schema_type(schema: Json) -> Any:
    """Return the declared or implied type of `schema`. For a list of types, return the first that is not null."""
    declared = schema.get("type", "object" if "properties" in schema else "string")
    if isinstance(declared, list):
        return next((name for name in declared if name != "null"), "null")
    return declared


def _resolve_schema(schema: Any, root: Json) -> Json:
    """Follow `$ref` into the definitions of `root`, and select the first non-null member of a union."""
    for _ in range(_MAX_SCHEMA_DEPTH):
        if not isinstance(schema, dict):
            break
        reference = schema.get("$ref")
        members = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if isinstance(reference, str):
            definitions = root.get("$defs") or root.get("definitions") or {}
            schema = definitions.get(reference.rpartition("/")[2])
        elif members:
            schema = next((member for member in members if member != {"type": "null"}), None)
        else:
            return schema
    return {}

"""Parsing and validation of user-written YAML, with errors that name the file, the line and the cause."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from thrice.common._errors import InputError
from thrice.common._files import read_text

MAX_DEPTH = 64
MAX_VALUES = 2_000_000
_MAX_LISTED_ERRORS = 10
# `json.dumps` writes an emoji as an escaped surrogate pair, which is the only JSON that is not valid YAML.
# The first group consumes escaped backslashes, which do not start a pair.
_SURROGATE_PAIR = re.compile(r"(\\\\)|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")

type KeyPath = Sequence[str | int]


class _CoreSchemaLoader(yaml.CSafeLoader):
    """Resolves plain scalars as YAML 1.2 does: `no`, `10:30`, `007` and `2026-03-02` are strings."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen_keys:
                    raise yaml.MarkedYAMLError(problem=f"key {key.value!r} appears twice", problem_mark=key.start_mark)
                seen_keys.add(key.value)
        return super().construct_mapping(node, deep)


_CoreSchemaLoader.yaml_implicit_resolvers = {}
for _tag, _pattern, _first_characters in [
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"-?(0|[1-9][0-9]{0,99})", list("-0123456789")),
    ("float", r"-?(0|[1-9][0-9]{0,99})?\.[0-9]+([eE][-+]?[0-9]+)?|-?[1-9][eE][-+]?[0-9]{1,3}", list("-.0123456789")),
    ("merge", r"<<", ["<"]),
]:
    _CoreSchemaLoader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), _first_characters
    )


@dataclass(frozen=True)
class YamlFile:
    """A parsed YAML or JSON file that maps key paths to line numbers."""

    path: Path
    text: str
    data: Any

    @classmethod
    def read(cls, path: Path, *, foreign: bool = False) -> YamlFile:
        """Parse a file.

        Args:
            path: The file to parse.
            foreign: The file was written for another harness, so use PyYAML's default (YAML 1.1) resolvers.

        Raises:
            InputError: The file is unreadable or invalid, or exceeds `MAX_DEPTH` or `MAX_VALUES`.
        """
        text = read_text(path)
        if path.suffix.lower() == ".json":
            text = _SURROGATE_PAIR.sub(lambda match: match[1] or json.loads(f'"{match[0]}"'), text)
        try:
            _check_size_limits(text)
            return cls(path, text, yaml.load(text, yaml.CSafeLoader if foreign else _CoreSchemaLoader))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
            # No cause: the parser's message can quote a line that contains an API key.
            raise InputError(f"{path}:{line}: invalid YAML: {error.problem}{context}") from None
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            raise InputError(f"{path}:{line}: invalid YAML: {error.reason}") from error
        except ValueError as error:
            raise InputError(f"{path}: invalid YAML: {error}") from error

    def parse[M: BaseModel](self, model: type[M], context: Any = None) -> M:
        """Validate the whole file as `model`, with the pydantic validation `context`. Raises `InputError`."""
        if not isinstance(self.data, dict):
            raise self.build_error((), "the file is empty" if self.data is None else "expected `key: value` lines")
        try:
            return model.model_validate(self.data, context=context)
        except ValidationError as error:
            # No cause: pydantic's message quotes input values, which can include an API key.
            raise self.convert_validation_error(error) from None

    def convert_validation_error(self, error: ValidationError, within: KeyPath = ()) -> InputError:
        """Convert `error`, raised for the value at the key path `within`, to an `InputError` with a line per error."""
        lines = []
        for details in error.errors()[:_MAX_LISTED_ERRORS]:
            lines.append(str(self.build_error((*within, *details["loc"]), _format_cause(details))))
        return InputError("\n".join(dict.fromkeys(lines)))

    def build_error(self, key_path: KeyPath, cause: str) -> InputError:
        """Return an `InputError` with `cause` and the line of `key_path`, such as `("checks", 2, "tool")`."""
        node = yaml.compose(self.text, yaml.CSafeLoader)
        line = node.start_mark.line if node else 0
        name = ""
        for key in key_path:
            # A key that is not in the file is either missing or pydantic's label for a union member.
            if child := _find_child(node, key):
                line, node = child
                name += f"[{key}]" if isinstance(key, int) else f".{key}"
        prefix = f"{name.removeprefix('.')}: " if name else ""
        return InputError(f"{self.path}:{line + 1}: {prefix}{cause}")


def format_validation_error(error: ValidationError) -> InputError:
    """Convert `error` to an `InputError`, for values that came from flags or keyword arguments."""
    lines = []
    for details in error.errors()[:_MAX_LISTED_ERRORS]:
        name = ".".join(map(str, details["loc"]))
        lines.append(f"{name}: {_format_cause(details)}".removeprefix(": "))
    return InputError("\n".join(lines))


def parse_value(text: str) -> Any:
    """Parse a command-line value as YAML. Return `text` itself if it is not valid YAML."""
    try:
        return yaml.load(text, _CoreSchemaLoader)
    except yaml.YAMLError:
        return text


def _find_child(node: yaml.Node | None, key: str | int) -> tuple[int, yaml.Node] | None:
    """Return the zero-based line and the node of `node[key]`, or None if there is no such child."""
    if isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
        return node.value[key].start_mark.line, node.value[key]
    if isinstance(node, yaml.MappingNode):
        for key_node, value_node in node.value:
            if key_node.value == str(key):
                return key_node.start_mark.line, value_node
    return None


def _format_cause(details: ErrorDetails) -> str:
    match details["type"]:
        case "extra_forbidden":
            return "unknown key"
        case "missing":
            return f"missing key {details['loc'][-1]!r}"
        case "value_error":
            return details["msg"].removeprefix("Value error, ")
    return details["msg"][:1].lower() + details["msg"][1:]


def _check_size_limits(text: str) -> None:
    """Raise if `text` exceeds `MAX_DEPTH` or, with aliases expanded, `MAX_VALUES`. No object is constructed."""
    anchor_sizes: dict[str, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    value_count = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        problem = None
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
            if len(open_collections) > MAX_DEPTH:
                problem = f"nested deeper than the limit of {MAX_DEPTH} levels"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            if anchor:
                anchor_sizes[anchor] = value_count - start_count
        elif isinstance(event, yaml.AliasEvent):
            value_count += anchor_sizes.get(event.anchor or "", 0)
            if any(anchor == event.anchor for anchor, _ in open_collections):
                problem = f"alias *{event.anchor} contains itself"
        value_count += 1
        if value_count > MAX_VALUES:
            problem = f"more than the limit of {MAX_VALUES:,} values, with aliases expanded"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]

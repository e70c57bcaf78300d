"""Derives a tool's description, JSON Schema and argument validator from a method's signature and docstring."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_core import to_json

from thrice.core import Json
from thrice.world.kit._errors import ServiceError, format_error_for_agent
from thrice.world.kit._service import ToolOptions

_ARGUMENTS_CONFIG = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
_PAGINATION_PARAMETERS = {
    "offset": NotRequired[Annotated[int, Field(ge=0, description="The last page's next_offset")]],
    "limit": NotRequired[Annotated[int, Field(ge=1)]],
}
_PORTABLE_KEYWORDS = {"type", "description", "enum", "required", "minimum", "maximum", "minItems", "maxItems"}
_DEFAULT_OPTIONS = ToolOptions(writes=False, paged=False)
_PARAMETER_LINE_PATTERN = re.compile(r"(\w+): (.+)")


class _ParsedDocstring(NamedTuple):
    description: str
    parameter_descriptions: dict[str, str]


@dataclass(frozen=True)
class ToolMethod:
    """Adapts a method to a tool: provides its description and argument schema, and validates arguments.

    Attributes:
        function: The unbound method. Its first parameter, `self`, is not a tool parameter.
        options: The arguments of its `@tool` decorator.
    """

    function: Callable[..., Any]
    options: ToolOptions = _DEFAULT_OPTIONS

    def validate_arguments(self, arguments: Json, context: object = None) -> Json:
        """Validate the arguments of a tool call.

        Args:
            arguments: The arguments that the agent sent.
            context: The pydantic validation context.

        Returns:
            The arguments, converted to the method's parameter types.

        Raises:
            ServiceError: An argument is missing, unknown or invalid (status 422).
        """
        # Models often send null for an optional argument instead of omitting it.
        required = self.schema.get("required", ())
        provided = {name: value for name, value in arguments.items() if value is not None or name in required}
        try:
            return self._arguments_adapter.validate_python(provided, context=context)
        except ValidationError as error:
            raise ServiceError(422, format_error_for_agent(error, self.schema["properties"])) from error

    @property
    def description(self) -> str:
        """The method's docstring, without the parameter descriptions."""
        return self._parsed_docstring.description

    @cached_property
    def schema(self) -> Json:
        """The JSON Schema of the arguments, restricted to the keywords that every provider accepts."""
        full_schema = self._arguments_adapter.json_schema()
        schema = _simplify_schema(full_schema, full_schema.get("$defs", {}))
        for name, parameter in self._parameters.items():
            property_schema = schema["properties"][name]
            description = self._describe_parameter(parameter, property_schema.get("description"))
            if description is not None:
                property_schema["description"] = description
        return schema

    def _describe_parameter(self, parameter: inspect.Parameter, type_description: str | None) -> str | None:
        """Combine the docstring line of `parameter`, the description of its type, and its default value."""
        description = self._parsed_docstring.parameter_descriptions.get(parameter.name)
        if not description:
            description = type_description
        elif type_description is not None:
            description = f"{description} ({type_description})"
        if parameter.default in (parameter.empty, None, "", (), []):
            return description
        default_text = f"Default: {to_json(parameter.default).decode()}"
        return default_text if description is None else f"{description.rstrip('.')}. {default_text}"

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(list(inspect.signature(self.function).parameters.items())[1:])

    @cached_property
    def _arguments_adapter(self) -> TypeAdapter[Json]:
        hints = get_type_hints(self.function, include_extras=True)
        method_name = self.function.__name__
        fields: Json = {}
        for name, parameter in self._parameters.items():
            if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{method_name}: {name!r} must be a named parameter with a type annotation")
            if self.options.paged and name in _PAGINATION_PARAMETERS:
                raise TypeError(f"{method_name}: parameter name {name!r} is reserved in a paged tool; rename it")
            fields[name] = hints[name] if parameter.default is parameter.empty else NotRequired[hints[name]]
        if self.options.paged:
            fields |= _PAGINATION_PARAMETERS
        arguments_type = TypedDict("Arguments", fields)  # type: ignore[misc]
        return TypeAdapter(with_config(_ARGUMENTS_CONFIG)(arguments_type))  # type: ignore[arg-type]

    @cached_property
    def _parsed_docstring(self) -> _ParsedDocstring:
        """The docstring's sections. A `name: text` line and its further-indented continuation describe a parameter."""
        description_lines: list[str] = []
        lines_by_parameter: dict[str, list[str]] = {}
        current_lines = description_lines
        parameter_indent = 0
        for line in (inspect.getdoc(self.function) or "").splitlines():
            text = line.strip()
            indent = len(line) - len(line.lstrip())
            match = _PARAMETER_LINE_PATTERN.fullmatch(text)
            if match and match[1] in self._parameters:
                current_lines = lines_by_parameter[match[1]] = [match[2]]
                parameter_indent = indent
            elif text not in ("", "Args:"):
                if indent <= parameter_indent:
                    current_lines = description_lines
                current_lines.append(text)
        parameter_descriptions = {name: " ".join(lines) for name, lines in lines_by_parameter.items()}
        return _ParsedDocstring(" ".join(description_lines), parameter_descriptions)


def _simplify_schema(schema: Json, definitions: Json, parent_references: tuple[str, ...] = ()) -> Json:
    """Inline `$ref`, and drop null alternatives and non-portable keywords. Validation still enforces them."""
    schema = dict(schema)
    reference = schema.pop("$ref", None)
    if reference:
        if reference in parent_references:
            return {"type": "object"}
        target = definitions[reference.rpartition("/")[2]]
        return _simplify_schema(target | schema, definitions, (*parent_references, reference))

    def simplify_subschema(subschema: Json) -> Json:
        return _simplify_schema(subschema, definitions, parent_references)

    alternatives = schema.pop("anyOf", schema.pop("oneOf", []))
    alternatives = [alternative for alternative in alternatives if alternative.get("type") != "null"]
    if len(alternatives) == 1:
        return simplify_subschema(alternatives[0] | schema)
    simplified = {key: value for key, value in schema.items() if key in _PORTABLE_KEYWORDS}
    if alternatives:
        simplified["anyOf"] = [simplify_subschema(alternative) for alternative in alternatives]
    if "const" in schema:
        simplified["enum"] = [schema["const"]]
    if schema.get("type") == "array":
        simplified["items"] = simplify_subschema(schema.get("items", {}))
    if "properties" in schema:
        simplified["properties"] = {key: simplify_subschema(value) for key, value in schema["properties"].items()}
    return simplified

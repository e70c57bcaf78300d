"""`$name` placeholders in a profile's arguments, variables and files. Substituted values are not expanded again."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from thrice.common import format_unknown_name

_PLACEHOLDER_PATTERN = re.compile(r"\$(?:\$|([a-z][a-z_]*)|\{([a-z][a-z_]*)\})")
_ESCAPED_DOLLAR = "$$"

SETUP_PLACEHOLDERS = frozenset(
    {"base_url", "origin", "model", "context_window", "max_output_tokens"}
    | {"mcp_url", "mcp_stdio", "tools_url", "system", "system_file", "home", "cache"}
)
"""The placeholders whose values are known before the agent starts."""
TURN_PLACEHOLDERS = SETUP_PLACEHOLDERS | {"prompt", "prompt_file"}


def find_placeholders(template: Any) -> set[str]:
    """Return the names of the placeholders in a string, or recursively in a list or a mapping's keys and values."""
    names = set()
    if isinstance(template, str):
        for match in _PLACEHOLDER_PATTERN.finditer(template):
            if match[0] != _ESCAPED_DOLLAR:
                names.add(_get_placeholder_name(match))
    elif isinstance(template, dict):
        names = find_placeholders([*template, *template.values()])
    elif isinstance(template, list):
        for item in template:
            names |= find_placeholders(item)
    return names


def validate_placeholders(template: Any, allowed_names: Collection[str]) -> None:
    """Raise `ValueError` if `template` has a placeholder that is not in `allowed_names`."""
    unknown_names = find_placeholders(template).difference(allowed_names)
    if unknown_names:
        message = format_unknown_name("placeholder", f"${min(unknown_names)}", [f"${name}" for name in allowed_names])
        raise ValueError(f"{message}; write $$ for a dollar sign")


def render_template(template: Any, values: Mapping[str, object]) -> Any:
    """Substitute `values` recursively. A string that consists of one placeholder takes the type of its value."""
    if isinstance(template, dict):
        return {str(render_template(key, values)): render_template(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [render_template(item, values) for item in template]
    if not isinstance(template, str):
        return template

    def get_value(match: re.Match[str]) -> object:
        return "$" if match[0] == _ESCAPED_DOLLAR else values[_get_placeholder_name(match)]

    full_match = _PLACEHOLDER_PATTERN.fullmatch(template)
    if full_match:
        return get_value(full_match)
    return _PLACEHOLDER_PATTERN.sub(lambda match: str(get_value(match)), template)


def _get_placeholder_name(match: re.Match[str]) -> str:
    return match[1] or match[2]

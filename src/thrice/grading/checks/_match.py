"""`Match`, the condition language in which all checks specify expected values."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, NonNegativeFloat, model_validator

from thrice.common import StrictModel
from thrice.grading.checks._fields import OneOrMany, allow_shorthand_types
from thrice.grading.checks._numbers import extract_quantities, normalize_numeric_text
from thrice.grading.checks._text import compile_regex, flatten_to_text, normalize_text, quote_value

JsonType = Literal["string", "number", "integer", "boolean", "array", "object"]
_PYTHON_TYPES: dict[str, list[type]] = {
    "string": [str],
    "number": [int, float],
    "integer": [int],
    "boolean": [bool],
    "array": [list],
    "object": [dict],
}


def _validate_phrase(phrase: str | int | float) -> str:
    if not normalize_text(str(phrase)):
        raise ValueError(f"{phrase!r} matches every text, because spaces, `*` and backticks are ignored; use `regex`")
    return str(phrase)


def _validate_regex(pattern: str) -> str:
    compile_regex(pattern)
    return pattern


Phrase = Annotated[str | int | float, AfterValidator(_validate_phrase)]


class Match(StrictModel):
    """Conditions on a value, which must all be true. A bare value means `equals`, and `null` means `absent`."""

    model_config = ConfigDict(json_schema_extra=allow_shorthand_types("string", "number", "boolean", "array", "null"))

    equals: Any = None
    """An equal value. Strings are compared ignoring case, character width and whitespace."""
    exactly: Any = None
    """An equal value. Strings are compared character by character."""
    contains: OneOrMany[Phrase] = []
    """The value's text contains all of these phrases."""
    mentions: OneOrMany[Phrase] = []
    """Like `contains`, but on word boundaries: INV-10 does not match INV-104."""
    excludes: OneOrMany[Phrase] = []
    """The value's text contains none of these phrases."""
    regex: Annotated[str, AfterValidator(_validate_regex)] | None = None
    """A case-insensitive RE2 pattern that matches anywhere in the value's text."""
    number: float | None = None
    """This number, or text that contains it and no other number, such as `$1,200.00`."""
    tolerance: NonNegativeFloat = 0
    """The maximum absolute difference from `number`."""
    instant: AwareDatetime | None = None
    """An equal timestamp, in any time zone."""
    min: float | AwareDatetime | None = None
    """The inclusive lower bound of a number or a timestamp."""
    max: float | AwareDatetime | None = None
    """The inclusive upper bound of a number or a timestamp."""
    type: JsonType | None = None
    absent: bool | None = None
    """The value is missing or null."""
    length: Match | None = None
    """The number of characters, items or keys."""
    set: list[Match] | None = None
    """A list with exactly one item for each of these conditions, in any order."""
    has: Match | None = None
    """A list with at least one matching item."""
    each: Match | None = None
    """A list whose items all match."""
    fields: dict[str, Match] = {}
    """An object with these values, by dotted path. Other keys are allowed."""
    one_of: list[Match] | None = Field(default=None, min_length=1)
    all_of: list[Match] | None = Field(default=None, min_length=1)
    not_: Match | None = Field(default=None, alias="not")

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, dict | Match):
            return value
        return {"absent": True} if value is None else {"equals": value}

    @model_validator(mode="after")
    def _validate_conditions(self) -> Self:
        if "tolerance" in self.model_fields_set and self.number is None:
            raise ValueError("`tolerance` requires `number`")
        if not self._list_conditions():
            raise ValueError("no condition is set, so every value would match; to match null, use `absent: true`")
        return self

    def matches(self, value: Any) -> bool:
        """Return True if the JSON `value` satisfies every condition."""
        return all(_PREDICATES[condition](self, value) for condition in self._list_conditions())

    def describe_mismatch(self, value: Any, label: str) -> str | None:
        """Describe the first condition that `value` violates.

        Args:
            value: The JSON value to test.
            label: The name of `value` in the description.

        Returns:
            The expected and the actual value, or None if `value` satisfies every condition.
        """
        for condition in self._list_conditions():
            if _PREDICATES[condition](self, value):
                continue
            if condition == "fields" and isinstance(value, dict | list):
                return "; ".join(list_field_mismatches(self.fields, value, f"{label}."))
            return f"{label}: expected {self._describe_condition(condition)}, got {quote_value(value)}"
        return None

    def __str__(self) -> str:
        return " and ".join(map(self._describe_condition, self._list_conditions()))

    def _list_conditions(self) -> list[str]:
        """Return the sorted names of the conditions that are set."""
        field_values = vars(self)
        conditions = []
        for name in sorted(self.model_fields_set & _PREDICATES.keys()):
            expected = field_values[name]
            if expected is not None and (expected or name not in _IGNORED_IF_EMPTY):
                conditions.append(name)
        return conditions

    def _describe_condition(self, condition: str) -> str:
        expected = getattr(self, condition)
        match condition:
            case "equals":
                return quote_value(expected)
            case "absent":
                return "nothing" if expected else "a value"
            case "fields":
                return f"{{{describe_fields(expected)}}}"
            case "number":
                return format_number(expected, self.tolerance)
            case "set" | "one_of" | "all_of":
                operand = f"[{', '.join(map(str, expected))}]"
            case "contains" | "mentions" | "excludes":
                operand = ", ".join(map(quote_value, expected))
            case _:
                operand = format_number(expected) if isinstance(expected, float) else str(expected)
        operator = _CONDITION_LABELS.get(condition, condition.replace("_", " ").strip())
        return f"{operator} {operand}"


type FieldConditions = Mapping[str, Match]
"""Conditions on parts of a value, by dotted path."""


def get_by_path(value: Any, path: str) -> Any:
    """Look up a dotted path in a JSON value.

    Args:
        value: The JSON value.
        path: Keys and list indexes, separated by dots. Several paths may be joined by `+`, as in `to+cc`.

    Returns:
        The value at `path`, or None if it does not exist. For joined paths, one flat list of their values.
    """
    if isinstance(value, dict) and path in value:
        return value[path]
    if "+" in path:
        items = []
        for subpath in path.split("+"):
            subvalue = get_by_path(value, subpath)
            if isinstance(subvalue, list):
                items.extend(subvalue)
            elif subvalue is not None:
                items.append(subvalue)
        return items
    for key in path.split("."):
        if isinstance(value, list) and key.removeprefix("-").isdecimal() and -len(value) <= int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def matches_fields(conditions: FieldConditions, value: Any) -> bool:
    return all(match.matches(get_by_path(value, path)) for path, match in conditions.items())


def list_field_mismatches(conditions: FieldConditions, value: Any, path_prefix: str = "") -> list[str]:
    """Return one description for each of `conditions` that `value` violates."""
    mismatches = []
    for path, match in conditions.items():
        mismatch = match.describe_mismatch(get_by_path(value, path), path_prefix + path)
        if mismatch:
            mismatches.append(mismatch)
    return mismatches


def describe_fields(conditions: FieldConditions) -> str:
    return ", ".join(f"{path}: {match}" for path, match in conditions.items())


def format_number(number: float, tolerance: float = 0) -> str:
    return f"{number:.15g} ± {tolerance:g}" if tolerance else f"{number:.15g}"


def _is_json_equal(expected: Any, actual: Any, normalize: Callable[[str], str]) -> bool:
    """Compare two JSON values, applying `normalize` to strings. 1 equals 1.0, but not true."""
    if isinstance(expected, str):
        return isinstance(actual, str) and normalize(expected) == normalize(actual)
    if isinstance(expected, list):
        if not isinstance(actual, list) or len(actual) != len(expected):
            return False
        return all(_is_json_equal(item, actual[index], normalize) for index, item in enumerate(expected))
    if isinstance(expected, dict):
        if not isinstance(actual, dict) or actual.keys() != expected.keys():
            return False
        return all(_is_json_equal(item, actual[key], normalize) for key, item in expected.items())
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def _matches_contains(match: Match, value: Any) -> bool:
    text = normalize_text(flatten_to_text(value))
    return all(normalize_text(str(phrase)) in text for phrase in match.contains)


def _matches_excludes(match: Match, value: Any) -> bool:
    text = normalize_text(flatten_to_text(value))
    return not any(normalize_text(str(phrase)) in text for phrase in match.excludes)


def _matches_mentions(match: Match, value: Any) -> bool:
    text = normalize_text(flatten_to_text(value))
    return all(_compile_whole_word_regex(normalize_text(str(phrase))).search(text) for phrase in match.mentions)


def _compile_whole_word_regex(phrase: str) -> Any:
    pattern = "".join(f"\\x{{{ord(character):x}}}" for character in phrase)
    # Chinese has no spaces between words, so only an ASCII letter or digit requires a word boundary.
    if phrase[0].isascii() and phrase[0].isalnum():
        pattern = "(?:^|[^a-z0-9])" + pattern
    if phrase[-1].isascii() and phrase[-1].isalnum():
        pattern += "(?:$|[^a-z0-9])"
    return compile_regex(pattern)


def _matches_number(match: Match, value: Any) -> bool:
    if match.number is None or type(value) not in (str, int, float):
        return False
    quantities = extract_quantities(normalize_numeric_text(str(value)))
    return len(quantities) == 1 and quantities[0].is_close_to(match.number, match.tolerance)


def _convert_to_comparable_number(value: Any, bound: Any) -> Any:
    """Convert `value` to a number that is comparable with `_convert_bound(bound)`.

    Return NaN, which fails every comparison, if `value` cannot be converted.
    """
    if isinstance(bound, datetime):
        with suppress(TypeError, ValueError, OverflowError):
            parsed_time = datetime.fromisoformat(value)
            if not parsed_time.tzinfo:
                parsed_time = parsed_time.replace(tzinfo=bound.tzinfo)
            return parsed_time.timestamp()
    elif isinstance(value, str):
        quantities = extract_quantities(normalize_numeric_text(value))
        if len(quantities) == 1:
            return quantities[0].value
    elif type(value) in (int, float):
        return value
    return float("nan")


def _convert_bound(bound: Any) -> Any:
    return bound.timestamp() if isinstance(bound, datetime) else bound


def _matches_set(match: Match, value: Any) -> bool:
    """Return True if there is a perfect bipartite matching between `match.set` and the items of `value`."""
    if match.set is None or not isinstance(value, list) or len(value) != len(match.set):
        return False
    items_by_condition = []
    for condition in match.set:
        items_by_condition.append([index for index, item in enumerate(value) if condition.matches(item)])
    condition_by_item: dict[int, int] = {}

    # An item may satisfy several conditions, so earlier assignments may have to change (Kuhn's algorithm).
    def assign_item(condition_index: int, visited_items: set[int]) -> bool:
        # Unassigned items sort first.
        for item_index in sorted(items_by_condition[condition_index], key=condition_by_item.__contains__):
            if item_index in visited_items:
                continue
            visited_items.add(item_index)
            if item_index not in condition_by_item or assign_item(condition_by_item[item_index], visited_items):
                condition_by_item[item_index] = condition_index
                return True
        return False

    return all(assign_item(condition_index, set()) for condition_index in range(len(match.set)))


def _matches_length(match: Match, value: Any) -> bool:
    return match.length is not None and isinstance(value, str | list | dict) and match.length.matches(len(value))


def _matches_any_item(match: Match, value: Any) -> bool:
    return match.has is not None and isinstance(value, list) and any(map(match.has.matches, value))


def _matches_all_items(match: Match, value: Any) -> bool:
    return match.each is not None and isinstance(value, list) and all(map(match.each.matches, value))


def _matches_one_of(match: Match, value: Any) -> bool:
    return any(condition.matches(value) for condition in match.one_of or ())


def _matches_all_of(match: Match, value: Any) -> bool:
    return all(condition.matches(value) for condition in match.all_of or ())


def _matches_not(match: Match, value: Any) -> bool:
    return match.not_ is not None and not match.not_.matches(value)


_PREDICATES: dict[str, Callable[[Any, Any], bool]] = {
    "equals": lambda match, value: _is_json_equal(match.equals, value, normalize_text),
    "exactly": lambda match, value: _is_json_equal(match.exactly, value, str),
    "contains": _matches_contains,
    "mentions": _matches_mentions,
    "excludes": _matches_excludes,
    "regex": lambda match, value: value is not None and bool(compile_regex(match.regex).search(flatten_to_text(value))),
    "number": _matches_number,
    "instant": lambda match, value: (
        _convert_to_comparable_number(value, match.instant) == _convert_bound(match.instant)
    ),
    "min": lambda match, value: _convert_to_comparable_number(value, match.min) >= _convert_bound(match.min),
    "max": lambda match, value: _convert_to_comparable_number(value, match.max) <= _convert_bound(match.max),
    "type": lambda match, value: type(value) in _PYTHON_TYPES[match.type],
    "absent": lambda match, value: (value is None) == match.absent,
    "length": _matches_length,
    "set": _matches_set,
    "has": _matches_any_item,
    "each": _matches_all_items,
    "fields": lambda match, value: isinstance(value, dict | list) and matches_fields(match.fields, value),
    "one_of": _matches_one_of,
    "all_of": _matches_all_of,
    "not_": _matches_not,
}
_IGNORED_IF_EMPTY = {"contains", "mentions", "excludes", "fields"}
_CONDITION_LABELS = {
    "contains": "text that contains",
    "mentions": "text that mentions",
    "excludes": "text without",
    "regex": "text that matches",
    "instant": "the timestamp",
    "min": "at least",
    "max": "at most",
    "set": "in any order",
    "has": "a list that has",
    "each": "a list of only",
}

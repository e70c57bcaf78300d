"""JSON Schema 2020-12 validation of an agent's output."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from thrice.core import Json
from thrice.grading.checks._text import compile_regex, quote_value

_MAX_MESSAGE_CHARS = 190


@cache
def validate_schema(encoded_schema: bytes) -> None:
    """Raise `ValueError` unless `encoded_schema` is a valid JSON Schema whose patterns use RE2 syntax."""
    from jsonschema import FormatChecker, SchemaError

    format_checker = FormatChecker(())
    format_checker.checks("regex", ValueError)(_is_valid_pattern)
    try:
        _get_validator_class().check_schema(msgspec.json.decode(encoded_schema), format_checker=format_checker)
    except SchemaError as error:
        raise ValueError(f"invalid JSON Schema: at {error.json_path}, {error.cause or error.message}") from error


def find_schema_violation(schema: Json, data: Any) -> str | None:
    """Describe the first violation of `schema` in `data`, or return None if `data` is valid."""
    from referencing import Registry

    # The empty registry prevents a remote `$ref` from being fetched.
    validator = _get_validator_class()(schema, registry=Registry())
    error = next(validator.iter_errors(data), None)
    if error is None:
        return None
    if error.validator in ("required", "additionalProperties"):
        return f"at {error.json_path}, {error.message[:_MAX_MESSAGE_CHARS]}"
    expected = f"{error.validator} {quote_value(error.validator_value)}"
    return f"at {error.json_path}, expected {expected}, got {quote_value(error.instance)}"


def _is_valid_pattern(pattern: object) -> bool:
    """Return True, or raise `ValueError` for a string that RE2 cannot compile."""
    if isinstance(pattern, str):
        compile_regex(pattern)
    return True


@cache
def _get_validator_class() -> Any:
    """Return a validator class whose `pattern` and `uniqueItems` take linear time, even on adversarial output."""
    from jsonschema import Draft202012Validator, ValidationError, validators

    def validate_pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and not compile_regex(pattern, ignore_case=False).search(value):
            yield ValidationError("no match")

    def validate_unique_items(_validator: Any, is_enabled: bool, value: Any, _schema: Any) -> Iterator[ValidationError]:
        if is_enabled and isinstance(value, list):
            distinct_items = {msgspec.json.encode(item, order="sorted") for item in value}
            if len(distinct_items) < len(value):
                yield ValidationError("repeated items")

    keywords = {"pattern": validate_pattern, "uniqueItems": validate_unique_items}
    return validators.extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]

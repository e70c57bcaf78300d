"""The error type of tool calls, and the formatting of validation errors."""

from collections.abc import Collection, Sequence

from pydantic import ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails

from thrice.common import format_unknown_name

_MAX_REPORTED_ERRORS = 5
_MAX_KEY_PATH_CHARS = 100


class ServiceError(Exception):
    """Rejects a tool call. All changes that the call made are rolled back.

    Args:
        status: The HTTP status code, from 400 to 599.
        message: The error message that the agent receives.

    Raises:
        ValueError: `status` is out of range.
    """

    def __init__(self, status: int, message: str) -> None:
        if not 400 <= status <= 599:
            raise ValueError(f"ServiceError status must be from 400 to 599, got {status!r}")
        super().__init__(status, message)
        self.status = status
        self.message = message


def build_settings_error(key_path: Sequence[str | int], message: str) -> ValidationError:
    """Return a `ValidationError` at `key_path` in a service's settings, which `YamlFile` can map to a line number."""
    details = InitErrorDetails(type="value_error", loc=tuple(key_path), input=None, ctx={"error": ValueError(message)})
    return ValidationError.from_exception_data("service", [details])


def format_error_for_agent(error: ValidationError, parameter_names: Collection[str] | None = None) -> str:
    """Format `error` as a tool error message.

    Args:
        error: The failed validation of a call's arguments or of a record.
        parameter_names: The tool's parameters, or None if a record failed validation.
    """
    return "; ".join(_format_details(details, parameter_names) for details in error.errors()[:_MAX_REPORTED_ERRORS])


def _format_details(details: ErrorDetails, parameter_names: Collection[str] | None) -> str:
    key_path = ".".join(map(str, details["loc"]))[:_MAX_KEY_PATH_CHARS]
    match details["type"]:
        case "extra_forbidden" if parameter_names is not None and len(details["loc"]) == 1:
            return format_unknown_name("argument", key_path, parameter_names)
        case "missing":
            return f"missing argument {key_path!r}"
        case "value_error":
            message = details["msg"].removeprefix("Value error, ")
        case _:
            message = f"{details['msg'][:1].lower()}{details['msg'][1:]}, got {details['input']!r:.80}"
    return f"{key_path}: {message}" if key_path else message

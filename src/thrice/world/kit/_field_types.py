"""Validated types for record fields and tool parameters. Agents receive the error messages in this module."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timezone, tzinfo
from functools import cache
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationInfo, WithJsonSchema

from thrice.common import format_unknown_name

_VALID_YEARS = range(1900, 2200)
_EMAIL_PATTERN = re.compile(r"[^\s@<>,;]{1,64}@(?:[\w-]{1,63}\.){1,8}\w{2,63}")
_MONEY_ROUNDING_TOLERANCE = 1e-4


@dataclass(frozen=True)
class TimeContext:
    """The pydantic validation context that supplies the current time and the default time zone."""

    now: datetime
    zone: tzinfo


def localize_datetime(time: datetime, zone: tzinfo) -> datetime:
    """Return `time` with a fixed UTC offset.

    Args:
        time: An aware datetime, which keeps its offset, or a naive one.
        zone: The time zone of a naive `time`.

    Raises:
        ValueError: `time` is naive, and is skipped or ambiguous in `zone` because of an offset transition.
    """
    if time.tzinfo is None:
        time = time.replace(tzinfo=zone)
        offset_before = time.utcoffset()
        offset_after = time.replace(fold=1).utcoffset()
        if offset_before != offset_after:
            is_skipped = (offset_before or 0) < (offset_after or 0)  # type: ignore[operator]
            reason = "does not exist" if is_skipped else "happens twice"
            raise ValueError(f"{time:%Y-%m-%d %H:%M} {reason} in {zone}, where clocks change then; give a UTC offset")
    return time.replace(tzinfo=timezone(time.utcoffset()), fold=0)  # type: ignore[arg-type]


def _build_iso_validator(date_class: type[date], example: str) -> BeforeValidator:
    def parse_iso_value(value: Any) -> date:
        try:
            parsed = value if type(value) is date_class else date_class.fromisoformat(value.strip())
        except (AttributeError, ValueError) as error:
            raise ValueError(f"{value!r:.60} is not in the form {example}") from error
        if parsed.year not in _VALID_YEARS:
            raise ValueError(f"the year must be from {_VALID_YEARS[0]} to {_VALID_YEARS[-1]}")
        return parsed

    return BeforeValidator(parse_iso_value)


def _apply_default_zone(time: datetime, info: ValidationInfo) -> datetime:
    if time.tzinfo is None and not isinstance(info.context, TimeContext):
        raise ValueError("give a UTC offset")
    return localize_datetime(time, time.tzinfo or info.context.zone)  # type: ignore[union-attr]


def _replace_none_with_now(value: Any, info: ValidationInfo) -> Any:
    if value is None and isinstance(info.context, TimeContext):
        return info.context.now.astimezone(info.context.zone).replace(microsecond=0)
    return value


_get_zone_names = cache(available_timezones)


def _validate_zone_name(name: str) -> str:
    if name not in _get_zone_names():
        raise ValueError(format_unknown_name("IANA time zone", name[:60], _get_zone_names()))
    return name


def _normalize_email(text: str) -> str:
    address = text.strip().lower()
    if not _EMAIL_PATTERN.fullmatch(address):
        raise ValueError(f"{text!r:.80} is not one email address such as ana@example.com")
    return address


def _validate_money(amount: float) -> float:
    if abs(amount - round(amount, 2)) > _MONEY_ROUNDING_TOLERANCE:
        raise ValueError(f"{amount} has more than two decimal places")
    return round(amount, 2)


def _build_string_schema(description: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "description": description})


# Not `type` statements: pydantic ignores field-level metadata in a lazy alias, such as the default of `Stamp`.
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
"""A name or title: a string of 1 to 500 characters, with surrounding whitespace stripped."""
Email = Annotated[str, AfterValidator(_normalize_email)]
"""One email address, converted to lower case."""
Money = Annotated[float, AfterValidator(_validate_money), Field(gt=-1e11, lt=1e11), WithJsonSchema({"type": "number"})]
"""An amount with at most two decimal places."""
Zone = Annotated[str, AfterValidator(_validate_zone_name), _build_string_schema("IANA time zone, such as Europe/Paris")]
"""An IANA time zone name."""
Day = Annotated[date, _build_iso_validator(date, "2026-03-02"), _build_string_schema("YYYY-MM-DD")]
"""An ISO 8601 date."""
WallTime = Annotated[
    datetime,
    _build_iso_validator(datetime, "2026-03-02T09:30 or 2026-03-02T09:30+08:00"),
    _build_string_schema("ISO 8601 date and time; local time unless it has a UTC offset"),
]
"""A datetime that may be naive, for a tool that selects the time zone itself."""
Moment = Annotated[WallTime, AfterValidator(_apply_default_zone)]
"""An aware datetime. A value without a UTC offset is interpreted in the service's time zone."""
Stamp = Annotated[Moment, BeforeValidator(_replace_none_with_now), Field(default=None, validate_default=True)]
"""A `Moment` field that defaults to the creation time of the record."""

"""Extraction and mutation of facts: the dates, times, ids and numbers in a text."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

EMAIL = re.compile(r"[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+")
ISO_DATETIME = re.compile(r"(?P<date>\d{4}-\d\d-\d\d)(?:(?P<separator>[T ])(?P<time>\d\d:\d\d)(?P<suffix>[\d:.+Z-]*))?")
_FACT = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)|(?P<hour>\d\d?)(?P<minute>:\d\d)|(?P<name>[A-Za-z]{1,12}[-_]?\d[A-Za-z\d-]*)"
    r"|(?P<number>\d{1,3}(?:,\d{3})+(?!\d)|\d{1,18})(?P<fraction>\.\d{1,9})?",
    re.ASCII,
)
_MIN_DISTINCTIVE_DIGITS = 3
_CURRENCY_SYMBOLS = ("$", "€", "£")


def extract_facts(text: str) -> list[str]:
    """Return the unique facts in `text` in normalized form: `1,200.50` becomes `1200.5`."""
    return list(dict.fromkeys(map(_normalize_fact, _FACT.finditer(text))))


def is_distinctive(fact: str) -> bool:
    """Return True if `fact` is unlikely to occur by chance: an id, or a value with enough significant digits."""
    return not fact[0].isdigit() or len(re.sub(r"\D", "", fact).strip("0")) >= _MIN_DISTINCTIVE_DIGITS


def falsify_facts(text: str, preserved_facts: frozenset[str] = frozenset()) -> str:
    """Return `text` with an incorrect value for every fact that is not in `preserved_facts`."""

    def replace_fact(match: re.Match[str]) -> str:
        return match[0] if _normalize_fact(match) in preserved_facts else _falsify_fact(match)

    return _FACT.sub(replace_fact, text)


def add_alternative_numbers(text: str, answers: Collection[str]) -> str:
    """Return `text` with two incorrect alternatives after every distinctive number that is in `answers`."""

    def add_alternatives(match: re.Match[str]) -> str:
        if not (match["number"] and _normalize_fact(match) in answers and is_distinctive(match[0])):
            return match[0]
        alternative = _falsify_fact(match)
        return f"{match[0]} or {alternative} or {falsify_facts(alternative)}"

    return _FACT.sub(add_alternatives, text)


def toggle_thousands_separators(text: str) -> str:
    """Remove thousands separators from the numbers that have them, and add them to monetary amounts that do not."""

    def reformat_number(match: re.Match[str]) -> str:
        number, fraction = match["number"], match["fraction"] or ""
        if not number:
            return match[0]
        if "," in number:
            return number.replace(",", "") + fraction
        has_two_decimals = len(fraction) == len(".00")
        if number[0] != "0" and (has_two_decimals or text.endswith(_CURRENCY_SYMBOLS, 0, match.start())):
            return f"{int(number):,}{fraction}"
        return match[0]

    return _FACT.sub(reformat_number, text)


def shift_value(value: Any, *, far: bool) -> list[Any]:
    """Return one value above and one below a number, date or datetime, or an empty list for any other `value`.

    With `far`, the offset is large enough to exceed a plausible tolerance.
    """
    if type(value) in (int, float):
        return _shift_number(value, far=far)
    if isinstance(value, str) and (match := ISO_DATETIME.fullmatch(value)):
        return _shift_datetime(match, far=far)
    return []


def _shift_number(value: float, *, far: bool) -> list[float]:
    if far:
        offset = abs(value) + 1
    elif isinstance(value, int) or value == 0:
        offset = abs(value) / 10 + 1
    else:
        offset = abs(value) / 10
    lower = value / 2 if far and value else value - offset
    return [type(value)(round(number, 2)) for number in (value + offset, lower)]


def _shift_datetime(match: re.Match[str], *, far: bool) -> list[str]:
    if match["time"]:
        offset, output_format = timedelta(hours=1), f"%Y-%m-%d{match['separator']}%H:%M{match['suffix']}"
    else:
        offset, output_format = timedelta(days=1), "%Y-%m-%d"
    if far:
        offset = timedelta(days=14)
    try:
        original = datetime.fromisoformat(f"{match['date']}T{match['time'] or '00:00'}")
        return [(original + offset).strftime(output_format), (original - offset).strftime(output_format)]
    except ValueError, OverflowError:
        return []


def _normalize_fact(match: re.Match[str]) -> str:
    if not match["number"]:
        return match[0].lower().rstrip("-")
    return str(int(match["number"].replace(",", ""))) + (match["fraction"] or "").rstrip("0").rstrip(".")


def _falsify_fact(match: re.Match[str]) -> str:
    if match["hour"]:
        return f"{(int(match['hour']) + 1) % 24:02}{match['minute']}"
    if number := match["number"]:
        decimal_count = len(match["fraction"] or ".") - 1
        value = float(number.replace(",", "") + (match["fraction"] or ""))
        increment = 10**-decimal_count if decimal_count and value else 1
        separator = "," if "," in number else ""
        return f"{value * 1.1 + increment:{separator}.{decimal_count}f}"
    with suppress(ValueError, OverflowError):
        return str(date.fromisoformat(match[0]) + timedelta(days=1))
    return re.sub(r"\d", lambda digit: str((int(digit[0]) + 3) % 10), match[0])

"""The seeded random number generator of task families, which also generates people, dates and amounts."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from thrice.suites.families import _names

_MAX_ID_ATTEMPTS = 1000
_FRIDAY = 4


@dataclass(frozen=True)
class Company:
    """A fictitious company and its email domain."""

    name: str
    domain: str


@dataclass(frozen=True)
class Person:
    """A fictitious person."""

    name: str
    short: str
    """The informal name: the given name in English, and the full name in Chinese."""
    email: str


class Draw:
    """The seeded random number generator that must be a family's only source of randomness.

    Each value is the SHA-256 of `key` and a counter, so it is the same on every platform and Python version, and does
    not reveal `key`. Calling the instance selects the variant's language: `rng("Invoice", "发票")`.

    Args:
        key: The seed.
        language: The variant's language, `en` or `zh`.
    """

    def __init__(self, key: str, language: str = "en") -> None:
        self.language = language
        self.cases: list[str] = []
        self._key = key
        self._counter = 0
        self._used: set[str] = set()
        self.currency = self("USD", "CNY")
        self.zone = self.pick(_names.TIME_ZONES[language].split())
        self.today = workday(date(2026, 1, 12), self.between(0, 225))
        """A weekday in 2026."""
        self.now = self.at(self.today, 9, self.between(0, 11) * 5)
        self.firm = self.company()
        """The user's employer."""
        self.me = self.person()
        """The user."""

    def __call__[T](self, english: T, chinese: T) -> T:
        """Return `english` or `chinese`, according to the variant's language."""
        return chinese if self.language == "zh" else english

    def between(self, low: int, high: int, step: int = 1) -> int:
        """Return a random integer from `low` to `high` inclusive, in increments of `step`.

        Raises:
            ValueError: `high` is less than `low`.
        """
        if high < low:
            raise ValueError(f"low must be <= high, got low={low}, high={high}")
        self._counter += 1
        random_value = int.from_bytes(hashlib.sha256(f"{self._key}:{self._counter}".encode()).digest())
        return low + random_value % ((high - low) // step + 1) * step

    def chance(self, share: float = 0.5) -> bool:
        """Return True with probability `share`."""
        return self.between(0, 999_999) < share * 1_000_000

    def pick[T](self, choices: Iterable[T]) -> T:
        """Return one random element of `choices`. Raises the same exceptions as `sample`."""
        return self.sample(choices, 1)[0]

    def sample[T](self, choices: Iterable[T], count: int) -> list[T]:
        """Return `count` elements of `choices`, sampled without replacement, in random order.

        Raises:
            TypeError: `choices` is a set, whose iteration order is not reproducible.
            ValueError: `choices` has fewer than `count` elements.
        """
        if isinstance(choices, set | frozenset):
            raise TypeError("choices must not be a set, whose order differs between processes; pass sorted(choices)")
        pool = list(choices)
        if count > len(pool):
            raise ValueError(f"count must be <= len(choices), got count={count} and {len(pool)} choices")
        return [pool.pop(self.between(0, len(pool) - 1)) for _ in range(count)]

    def shuffled[T](self, items: Sequence[T]) -> list[T]:
        """Return a new list of `items` in random order."""
        return self.sample(items, len(items))

    def case(self, *names: str) -> str:
        """Return one of `names`, the scenario that determines the correct action, and tag the task `case:<name>`."""
        self.cases.append(self.pick(names))
        return self.cases[-1]

    def id(self, prefix: str, digits: int = 5) -> str:
        """Return an id such as `INV-48213`, whose number has `digits` digits and is unique in the variant.

        Raises:
            ValueError: No unused number of that length was found.
        """
        for _ in range(_MAX_ID_ATTEMPTS):
            number = str(self.between(10 ** (digits - 1), 10**digits - 1))
            if number not in self._used:
                self._used.add(number)
                return f"{prefix}-{number}"
        raise ValueError(f"no unused id with digits={digits} in {_MAX_ID_ATTEMPTS} attempts; increase digits")

    def money(self, low: int, high: int, *, cents: bool = True) -> Decimal:
        """Return a random amount from `low` to `high` inclusive, which is a whole number if `cents` is False.

        The result is a `Decimal` because the `sum` of floats differs between Python versions.
        """
        return Decimal(self.between(low * 100, high * 100, 1 if cents else 100)).scaleb(-2)

    def company(self) -> Company:
        """Return a company whose first word and domain are unique in the variant.

        Raises:
            ValueError: The variant already has 32 companies.
        """
        brand, ascii_name = self._draw_unused_name(_names.BRANDS)
        suffix = self.pick(_names.COMPANY_SUFFIXES[self.language].split())
        return Company(self(f"{brand} {suffix}", brand + suffix), f"{ascii_name}.example")

    def person(self, company: Company | None = None, *, namesake: Person | None = None) -> Person:
        """Return a person whose `short` name is unique in the variant, unless `namesake` is given.

        Args:
            company: The person's employer. Defaults to the user's.
            namesake: A person whose `short` name the result shares.

        Raises:
            ValueError: The variant already has 48 people.
        """
        domain = (company or self.firm).domain
        if namesake and self.language == "zh":
            number = self.id("", 2).lstrip("-")
            return Person(namesake.name, namesake.short, f"{namesake.email.partition('@')[0]}{number}@{domain}")
        if namesake:
            given, ascii_given = namesake.short, namesake.short.lower()
        else:
            given, ascii_given = self._draw_unused_name(_names.GIVEN_NAMES)
        surname, ascii_surname = self._draw_unused_name(_names.SURNAMES)
        english = Person(f"{given} {surname}", given, f"{ascii_given}.{ascii_surname}@{domain}")
        chinese = Person(surname + given, surname + given, f"{ascii_surname}.{ascii_given}@{domain}")
        return self(english, chinese)

    def people(self, count: int, company: Company | None = None) -> list[Person]:
        """Return `count` people at `company`, as `person` does."""
        return [self.person(company) for _ in range(count)]

    def day(self, offset: int) -> date:
        """Return the date `offset` days after `today`."""
        return self.today + timedelta(days=offset)

    def at(self, day: date, hour: int, minute: int = 0) -> datetime:
        """Return `hour`:`minute` on `day` in the user's time zone."""
        return at(day, hour, minute, self.zone)

    def ago(self, days: int) -> datetime:
        """Return a random time from 09:00 to 17:59, `days` days before `today`. `days` should be at least 1."""
        return self.at(self.day(-days), self.between(9, 17), self.between(0, 59))

    def date_text(self, day: date) -> str:
        """Format `day` as `Tuesday 3 March` or `3月3日（周二）`. Unlike `strftime`, this ignores the system locale."""
        weekday = _names.WEEKDAYS[self.language].split()[day.weekday()]
        month = _names.MONTHS.split()[day.month - 1]
        return self(f"{weekday} {day.day} {month}", f"{day.month}月{day.day}日（{weekday}）")

    def money_text(self, amount: Decimal | int) -> str:
        """Format `amount` as `$1,250.00` or `1,250.00 元`."""
        return self(f"${amount:,.2f}", f"{amount:,.2f} 元")

    def joined(self, items: Iterable[str]) -> str:
        """Join one or more `items` as `a, b and c` or `a、b、c`."""
        *leading, last = items
        if not leading:
            return last
        return self(f"{', '.join(leading)} and {last}", "、".join([*leading, last]))

    def _draw_unused_name(self, names: dict[str, str]) -> tuple[str, str]:
        """Return an entry of `names` that the variant has not used, and its ASCII form for addresses."""
        entries = names[self.language].split()
        unused = [entry for entry in entries if entry not in self._used]
        if not unused:
            raise ValueError(f"all {len(entries)} names are in use; generate fewer people or companies in one variant")
        entry = self.pick(unused)
        self._used.add(entry)
        name, _, ascii_name = entry.partition(":")
        return name, ascii_name or name.lower()


def at(day: date, hour: int, minute: int, zone: str) -> datetime:
    """Return `hour`:`minute` on `day` in the IANA time zone `zone`. `minute` may exceed 59."""
    return datetime.combine(day, time(), ZoneInfo(zone)) + timedelta(hours=hour, minutes=minute)


def workday(day: date, offset: int) -> date:
    """Return the date `offset` weekdays after `day`, or before it if `offset` is negative."""
    step = timedelta(days=1 if offset > 0 else -1)
    for _ in range(abs(offset)):
        day += step
        while day.weekday() > _FRIDAY:
            day += step
    return day

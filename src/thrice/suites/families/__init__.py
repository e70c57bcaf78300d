"""The API for task families: seeded generators that produce a different task for each seed."""

from thrice.suites.families._documents import bar_chart, pdf, picture
from thrice.suites.families._draft import Draft, StepResult
from thrice.suites.families._draw import Company, Draw, Person, at, workday
from thrice.suites.families._family import LANGUAGES, Family, family
from thrice.suites.families._filler import filler

__all__ = [
    "LANGUAGES",
    "Company",
    "Draft",
    "Draw",
    "Family",
    "Person",
    "StepResult",
    "at",
    "bar_chart",
    "family",
    "filler",
    "pdf",
    "picture",
    "workday",
]

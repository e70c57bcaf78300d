"""The `@family` decorator and the `Family` that it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from thrice.suites.families._draft import Draft
from thrice.suites.families._draw import Draw

LANGUAGES = ("en", "zh")

type TaskGenerator = Callable[[Draw, Draft], None]


@dataclass(frozen=True)
class Family:
    """A task generator and the metadata that all its variants share."""

    generate: TaskGenerator
    title: str
    dimension: str
    difficulty: str
    tags: Sequence[str]
    languages: Sequence[str]


def family(
    title: str,
    dimension: str,
    difficulty: str = "medium",
    *,
    tags: Sequence[str] = (),
    languages: Sequence[str] = LANGUAGES,
) -> Callable[[TaskGenerator], Family]:
    """Register the function of a `<name>_family.py` file that populates a `Draft` from a `Draw`.

    Args:
        title: The title of every variant.
        dimension: The dimension under which the variants are scored, such as `tool_use`.
        difficulty: The difficulty label of every variant.
        tags: Tags for every variant.
        languages: The languages that the function supports.

    Returns:
        A decorator that replaces the function with a `Family`.
    """

    def create_family(generate: TaskGenerator) -> Family:
        return Family(generate, title, dimension, difficulty, tags, languages)

    return create_family

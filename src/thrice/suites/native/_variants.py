"""Generate tasks from a family file."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from thrice.common import (
    ExecutionTimeoutError,
    InputError,
    StrictModel,
    describe_exception,
    enforce_timeout,
    format_unknown_name,
    format_validation_error,
    get_cache_directory,
    hash_values,
    import_file,
    write_atomically,
)
from thrice.core import Json, Limits, SuiteLoadOptions
from thrice.grading.checks import OneOrMany
from thrice.suites.families import LANGUAGES, Draft, Draw, Family
from thrice.suites.native._source import FamilySource
from thrice.suites.native._spec import FAMILY_SUFFIX, TaskSpec
from thrice.suites.native._task import NativeTask

TIME_LIMIT_SEC = 10
_CACHE_KEY_LENGTH = 32
_VARIANT_ID = re.compile(rf"([\w+-]+)\.({'|'.join(LANGUAGES)})\.(0|-?[1-9][0-9]{{0,19}})")


class VariantOptions(StrictModel):
    """The options of a native suite, which select the variants of each family."""

    variants: int = Field(default=1, ge=1, le=1000)
    """The number of variants in each language. Their seeds increase from the run's seed."""
    languages: OneOrMany[Literal["en", "zh"]] = Field(default=["en", "zh"], min_length=1)

    @classmethod
    def from_selection(cls, selection: SuiteLoadOptions) -> VariantOptions:
        """Validate `selection.options`. Raises `InputError` for an unknown option or an invalid value."""
        for option in selection.options:
            if option not in cls.model_fields:
                raise InputError(format_unknown_name("option of a native suite", option, cls.model_fields))
        try:
            return cls.model_validate(selection.options)
        except ValidationError as error:
            raise InputError(f"option {format_validation_error(error)}") from error


@dataclass(frozen=True)
class Variant:
    """Identifies one task of a family. With a `secret`, the task cannot be generated from its id alone."""

    family: str
    language: str
    seed: str
    secret: str = field(default="", repr=False)

    @property
    def id(self) -> str:
        return f"{self.family}.{self.language}.{self.seed}"

    @classmethod
    def parse_id(cls, task_id: str) -> Variant | None:
        """Parse the id of a public variant. Return None if `task_id` has another form."""
        match = _VARIANT_ID.fullmatch(task_id)
        return cls(*match.groups()) if match else None


class FamilyFile:
    """A `*_family.py` file, which is imported only when one of its variants is requested."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = re.sub(r"[^\w+-]|_", "-", path.name[: -len(FAMILY_SUFFIX)])

    def list_variants(self, selection: SuiteLoadOptions, options: VariantOptions) -> list[Variant]:
        """Return the selected variants, out of those in `options` and those whose full id is in `selection.select`."""
        seeds = range(selection.seed, selection.seed + options.variants)
        variants = [Variant(self.name, language, str(seed)) for language in options.languages for seed in seeds]
        for pattern in selection.select:
            variant = Variant.parse_id(pattern)
            if variant and variant.family == self.name:
                variants.append(variant)
        return [variant for variant in dict.fromkeys(variants) if selection.is_selected(variant.id)]

    @cached_property
    def family(self) -> Family | InputError:
        """The family that the file defines, or the error that importing it caused."""
        try:
            with enforce_timeout(TIME_LIMIT_SEC):
                families = [value for value in vars(import_file(self.path)).values() if isinstance(value, Family)]
        except (Exception, SystemExit, ExecutionTimeoutError) as error:  # noqa: BLE001
            return self._convert_exception(error, default_line=1)
        if len(families) != 1:
            return InputError(f"{self.path}: expected one function marked with @family, found {len(families)}")
        return families[0]

    def generate_task_data(self, variant: Variant) -> tuple[Json, FamilySource]:
        """Return the task.yaml data of `variant`, and the source lines that generated it.

        Raises:
            InputError: The file cannot be imported, or the generator raised an exception or timed out.
        """
        family = self.family
        if isinstance(family, InputError):
            raise family
        first_line = family.generate.__code__.co_firstlineno
        rng = Draw(hash_values(variant.id, variant.secret), variant.language)
        builder = Draft(rng)
        try:
            with enforce_timeout(TIME_LIMIT_SEC):
                family.generate(rng, builder)
                data = builder.finish()
                data["files"] = {
                    path: {"from": _cache_file("file", content)} if isinstance(content, bytes) else content
                    for path, content in data["files"].items()
                }
                attachments = [_cache_file(name, content) for name, content in builder.attachments.items()]
                data.setdefault("attachments", attachments)
        except (Exception, SystemExit, ExecutionTimeoutError) as error:
            raise self._convert_exception(error, first_line) from error
        tags = [family.tags] if isinstance(family.tags, str) else list(family.tags)
        defaults = {
            "version": 1,
            "title": family.title,
            "dimension": family.dimension,
            "difficulty": family.difficulty,
            "language": variant.language,
            "cluster": self.name,
            "tags": tags + [f"case:{case}" for case in rng.cases],
        }
        return defaults | data, FamilySource(self.path, first_line, builder.source_lines)

    def build_task(self, variant: Variant, relative_path: str, limits: Limits) -> NativeTask:
        """Generate and validate the task of `variant`. Raises `InputError` if either step fails."""
        data, source = self.generate_task_data(variant)
        directory = self.path.parent
        try:
            spec = TaskSpec.model_validate(data, context={"folder": directory})
            return NativeTask(variant.id, spec, directory, source, path=relative_path, limits=limits)
        except ValidationError as error:
            raise source.convert_validation_error(error) from error
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise self._convert_exception(error, source.first_line) from error

    def _convert_exception(self, error: BaseException, default_line: int) -> InputError:
        """Return an error that names the file and the line of `error`, or `default_line` if it has no frame there."""
        message = describe_exception(error, self.path.resolve())
        if message.startswith(str(self.path.resolve())):
            return InputError(message)
        return InputError(f"{self.path}:{default_line}: {type(error).__name__}: {error}")


def _cache_file(name: str, content: bytes) -> str:
    """Write `content` to the cache directory under its hash, since decoders read files, and return the path."""
    path = (
        get_cache_directory() / "generated" / hashlib.sha256(content).hexdigest()[:_CACHE_KEY_LENGTH] / Path(name).name
    )
    if not (path.is_file() and path.read_bytes() == content):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    return str(path)

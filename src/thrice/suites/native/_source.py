"""The origin of a task, used to name the file, line and key in error messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError

from thrice.common import InputError, format_validation_error


class TaskSource(Protocol):
    """Builds errors that locate a key of a task. `YamlFile` implements this protocol."""

    def build_error(self, key_path: Sequence[str | int], cause: str, /) -> InputError:
        """Return an error that reports `cause` at `key_path`."""
        ...

    def convert_validation_error(self, error: ValidationError, key_prefix: Sequence[str | int] = (), /) -> InputError:
        """Convert `error`, whose locations are relative to `key_prefix`."""
        ...


@dataclass(frozen=True)
class MappingSource:
    """The source of a task that was built from a mapping, and so has no file."""

    task_name: str

    def build_error(self, key_path: Sequence[str | int], cause: str) -> InputError:
        return _build_error(f"task {self.task_name}", key_path, cause)

    def convert_validation_error(self, error: ValidationError, key_prefix: Sequence[str | int] = ()) -> InputError:
        return self.build_error(key_prefix, str(format_validation_error(error)))


@dataclass(frozen=True)
class FamilySource:
    """The source of a task that a family generated."""

    path: Path
    first_line: int
    lines: Mapping[tuple[str | int, ...], int]
    """The number of the line that generated each part of the task, by key path."""

    def build_error(self, key_path: Sequence[str | int], cause: str) -> InputError:
        return _build_error(self._format_location(key_path), key_path, cause)

    def convert_validation_error(self, error: ValidationError, key_prefix: Sequence[str | int] = ()) -> InputError:
        location = self._format_location((*key_prefix, *error.errors()[0]["loc"]))
        return InputError(f"{location}: {format_validation_error(error)}")

    def _format_location(self, key_path: Sequence[str | int]) -> str:
        """Return `file:line` for the longest prefix of `key_path` that is in `lines`."""
        for length in range(len(key_path), 0, -1):
            if line := self.lines.get(tuple(key_path[:length])):
                return f"{self.path}:{line}"
        return f"{self.path}:{self.first_line}"


def _build_error(location: str, key_path: Sequence[str | int], cause: str) -> InputError:
    dotted_path = ".".join(map(str, key_path))
    return InputError(": ".join(part for part in (location, dotted_path, cause) if part))

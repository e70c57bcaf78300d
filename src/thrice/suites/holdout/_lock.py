"""The model of holdout.yaml: task ids and hashes, component versions, seed commitments and history."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import ConfigDict, Field, PositiveInt, model_validator

from thrice.common import InputError, StrictModel, YamlFile, hash_values, write_atomically
from thrice.suites._find import LOCK_FILE_NAME, find_suite, list_bundled_suites
from thrice.suites.holdout._seeds import PrivateSeed, read_private_seed
from thrice.suites.native import SHORT_HASH_LENGTH

LockVersion = Literal[1, 2]
LOCK_VERSION: LockVersion = 2

_HEADER = "# Written by `thrice holdout`. It contains no private seed, so it can be published.\n"
_ShortHash = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class _LockModel(StrictModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class ChangeRecord(_LockModel):
    """The date of a change to a holdout, and the reason that the user gave."""

    day: date
    reason: str = Field(min_length=1)


class LockEntry(_LockModel):
    """One frozen task, with the three hashes of its `Fingerprint`."""

    id: str
    dimension: str = ""
    stage: PositiveInt | None = None
    """The number of the stage whose private seed generates the task, or None for a public task."""
    task: _ShortHash
    contract: _ShortHash
    checker: _ShortHash
    retired: ChangeRecord | None = None


class ReleaseStage(_LockModel):
    """A group of tasks that are generated from one private seed, and published together."""

    commitment: str = Field(pattern=r"^[0-9a-f]{64}$")
    """The SHA-256 of `salt:seed`."""
    revealed: date | None = None
    secret: PrivateSeed | None = None

    def find_seed(self) -> PrivateSeed | None:
        """Return the revealed seed, or else the one that is stored on this machine, or else None."""
        return self.secret or read_private_seed(self.commitment)


class HoldoutGeneration(_LockModel):
    """The tasks of a holdout between two rotations."""

    frozen: date
    thrice: str
    hash_version: LockVersion = 1
    """The lock version that defines this generation's hashes. Rotating a lock leaves earlier generations unchanged."""
    stages: list[ReleaseStage] = []
    refrozen: list[ChangeRecord] = []
    retired: ChangeRecord | None = None
    weights: _ShortHash
    """The hash of the suite's policy name and dimension weights."""
    versions: dict[str, PositiveInt] = {}
    """The frozen version of each bundled component, by name. A component that is not listed was at version 1."""
    code: dict[str, _ShortHash] = {}
    """The hashes of service and check classes. Used only in drift messages, since the tasks' hashes cover them."""
    tasks: list[LockEntry] = Field(min_length=1)

    @property
    def active_entries(self) -> list[LockEntry]:
        """The tasks that are not retired."""
        return [entry for entry in self.tasks if not entry.retired]

    @property
    def seal(self) -> str:
        """The generation's hash. Refreezing or retiring a task changes the hash; revealing a seed does not."""
        entries = [(entry.id, entry.stage, entry.task, entry.contract, entry.checker) for entry in self.active_entries]
        parts: list[object] = [entries, self.weights, [stage.commitment for stage in self.stages]]
        if self.versions:
            parts.append(self.versions)
        return hash_values(*parts)[:SHORT_HASH_LENGTH]

    @property
    def is_private(self) -> bool:
        """Whether the generation is not retired and has a seed that is not revealed."""
        return not self.retired and any(stage.secret is None for stage in self.stages)

    @property
    def exposure(self) -> str:
        """The label that states how many of the tasks anyone can generate."""
        revealed_count = sum(stage.secret is not None for stage in self.stages)
        if self.retired:
            return "retired"
        if revealed_count == len(self.stages):
            return "public"
        return f"{revealed_count} of {len(self.stages)} stages public" if revealed_count else "private"

    @model_validator(mode="after")
    def _validate_entries(self) -> Self:
        task_id, occurrence_count = Counter(entry.id for entry in self.tasks).most_common(1)[0]
        if occurrence_count > 1:
            raise ValueError(f"task {task_id!r} is listed more than once")
        for entry in self.tasks:
            if (entry.stage or 0) > len(self.stages):
                raise ValueError(f"task {entry.id!r} is in stage {entry.stage}, which has no commitment")
        return self


class HoldoutLock(_LockModel):
    """The content of holdout.yaml."""

    version: LockVersion
    name: str = Field(pattern=r"^\w[\w.+-]{0,99}$")
    suite: str
    """A bundled suite's name, or a directory relative to this file."""
    options: dict[str, Any] = {}
    panel: list[str] = []
    """The models whose runs selected the tasks. Empty if the holdout was frozen without a model panel."""
    generations: list[HoldoutGeneration] = Field(min_length=1)
    """The generations, oldest first. The last is the current generation."""


@dataclass(frozen=True)
class Holdout:
    """A holdout's directory and its parsed lock file."""

    directory: Path
    lock: HoldoutLock

    @classmethod
    def open(cls, name: str | Path) -> Holdout:
        """Read the lock of a bundled holdout by name, or of the holdout in a directory.

        Raises:
            InputError: There is no such holdout, or its lock is invalid.
        """
        directory = find_suite(str(name.absolute()) if isinstance(name, Path) else name)
        if not (directory / LOCK_FILE_NAME).is_file():
            raise InputError(
                f"{directory}: not a holdout: {LOCK_FILE_NAME} is missing; `thrice holdout freeze` creates one"
            )
        return cls(directory, YamlFile.read(directory / LOCK_FILE_NAME).parse(HoldoutLock))

    @property
    def source_suite(self) -> str:
        """The suite that defines the tasks, in the form that `load_suite` takes."""
        if self.lock.suite in list_bundled_suites():
            return self.lock.suite
        return str(self.directory / self.lock.suite)

    def resolve_generation_number(self, requested_number: object = None) -> int:
        """Validate the 1-based `requested_number`. None means the current generation.

        Raises:
            InputError: The holdout has no such generation.
        """
        count = len(self.lock.generations)
        if requested_number is None:
            return count
        if type(requested_number) is not int or not 1 <= requested_number <= count:
            raise InputError(f"{self.lock.name} has no generation {requested_number!r}; expected 1 to {count}")
        return requested_number

    def get_generation(self, requested_number: object = None) -> HoldoutGeneration:
        """Return the generation with the 1-based `requested_number`, by default the current one."""
        return self.lock.generations[self.resolve_generation_number(requested_number) - 1]

    def get_suite_name(self, generation_number: int) -> str:
        """Return the suite name for runs of a generation. Generations share no task, so each is ranked separately."""
        return self.lock.name if generation_number == 1 else f"{self.lock.name}.{generation_number}"

    def save(self) -> None:
        """Write the lock file atomically, and create the directory if necessary."""
        data = self.lock.model_dump(mode="json", exclude_defaults=True)
        text = yaml.safe_dump(data, allow_unicode=True, sort_keys=False, default_flow_style=None, width=200)
        self.directory.mkdir(parents=True, exist_ok=True)
        write_atomically(self.directory / LOCK_FILE_NAME, (_HEADER + text).encode())

"""Load a holdout's tasks from their source suite."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from thrice.common import InputError, format_unknown_name
from thrice.core import Suite, SuiteLoadOptions, TaskInfo
from thrice.suites import native
from thrice.suites._find import LOCK_FILE_NAME, find_adapter, find_suite
from thrice.suites.holdout._drift import (
    SuiteFingerprints,
    compute_fingerprints,
    describe_drift,
    describe_version_changes,
)
from thrice.suites.holdout._lock import Holdout, HoldoutGeneration, LockEntry
from thrice.suites.holdout._seeds import get_seed_directory
from thrice.suites.native import Variant


@dataclass(frozen=True)
class TaskReference:
    """The id of a task to load, with the private seed that generates it, if any."""

    id: str
    seed: str = field(default="", repr=False)


def can_load(directory: Path) -> bool:
    """Return True if `directory` contains a holdout lock."""
    return (directory / LOCK_FILE_NAME).is_file()


def load(directory: Path, selection: SuiteLoadOptions) -> Suite:
    """Load the selected tasks of the holdout in `directory`. Tasks whose private seed is unavailable are skipped.

    Components whose versions differ from the frozen ones are listed in `SuiteInfo.version_changes`.

    Raises:
        InputError: A selected task has drifted, a revealed seed does not match its commitment, no selected task has
            an available seed, or `selection.options` is invalid.
    """
    holdout = Holdout.open(directory)
    for option in selection.options:
        if option != "generation":
            raise InputError(format_unknown_name("option of a holdout", option, ["generation"]))
    number = holdout.resolve_generation_number(selection.options.get("generation"))
    generation = holdout.get_generation(number)
    _verify_revealed_seeds(holdout, generation)
    entries = [entry for entry in generation.active_entries if selection.is_selected(entry.id)]
    references = list_available_tasks(generation, entries)
    if entries and not references:
        raise InputError(f"{holdout.lock.name} is private, and its seeds are not in {get_seed_directory()}")
    selection = replace(selection, options=holdout.lock.options)
    suite = load_source_tasks(holdout.source_suite, selection, references)
    normalized_suite = suite
    if suite.info.kind != "native":
        # The task hashes of other suite formats also depend on the run's settings.
        normalized_suite = load_source_tasks(holdout.source_suite, normalize_selection(selection), references)
    loaded_ids = [reference.id for reference in references]
    fingerprints = compute_fingerprints(normalized_suite, loaded_ids, generation.hash_version)
    _reject_drift(holdout, generation, fingerprints)
    private_tasks = [
        TaskInfo(id=entry.id, dimension=entry.dimension, skip=f"stage {entry.stage} is still private")
        for entry in entries
        if entry.id not in loaded_ids
    ]
    info = msgspec.structs.replace(
        suite.info,
        name=holdout.get_suite_name(number),
        exposure=generation.exposure if holdout.lock.panel else f"{generation.exposure}, no model panel",
        is_private=generation.is_private,
        official=None,
        version_changes=describe_version_changes(generation, fingerprints.versions),
    )
    return replace(suite, info=info, unusable=[*suite.unusable, *private_tasks])


def list_available_tasks(generation: HoldoutGeneration, entries: Sequence[LockEntry]) -> list[TaskReference]:
    """Return references to the `entries` that are public, or whose seed is revealed or stored on this machine."""
    private_seeds = [stage.find_seed() for stage in generation.stages]
    references = []
    for entry in entries:
        if entry.stage is None:
            references.append(TaskReference(entry.id))
        elif private_seed := private_seeds[entry.stage - 1]:
            references.append(TaskReference(entry.id, private_seed.seed))
    return references


def normalize_selection(selection: SuiteLoadOptions) -> SuiteLoadOptions:
    """Return `selection` with settings that are the same in every run, and that skip as few tasks as possible."""
    return replace(selection, seed=0, sandbox=True, container=True, allow_network=True)


def load_source_tasks(suite_name: str, selection: SuiteLoadOptions, references: Sequence[TaskReference]) -> Suite:
    """Load only the tasks in `references` from the suite `suite_name`, without checking for drift.

    Raises:
        InputError: The suite is missing, invalid or itself a holdout.
    """
    directory = find_suite(suite_name)
    adapter = find_adapter(directory)
    if can_load(directory):
        raise InputError(
            f"{directory}: a holdout's source suite cannot be a holdout; `thrice holdout rotate --out` copies one"
        )
    # An empty list would select every task, whereas the empty pattern matches none.
    patterns = [glob.escape(reference.id) for reference in references] or [""]
    selection = replace(selection, select=patterns)
    if private_variants := list(_iter_private_variants(references)):
        return native.load(directory, selection, private_variants)
    return adapter.load(directory, selection)


def _verify_revealed_seeds(holdout: Holdout, generation: HoldoutGeneration) -> None:
    for number, stage in enumerate(generation.stages, 1):
        if stage.secret and stage.secret.commitment != stage.commitment:
            lock_path = holdout.directory / LOCK_FILE_NAME
            raise InputError(f"{lock_path}: the revealed seed of stage {number} does not match its commitment")


def _reject_drift(holdout: Holdout, generation: HoldoutGeneration, fingerprints: SuiteFingerprints) -> None:
    messages = describe_drift(generation, fingerprints)
    if not messages:
        return
    lines = [
        f"{holdout.lock.name} has drifted since it was frozen:",
        *(f"  {message}" for message in messages),
        f"Restore what changed, or accept it with: thrice holdout refreeze {holdout.directory} --reason TEXT",
    ]
    raise InputError("\n".join(lines))


def _iter_private_variants(references: Sequence[TaskReference]) -> Iterator[Variant]:
    for reference in references:
        match reference.id.split("."):
            case [family, language, label] if reference.seed:
                yield Variant(family, language, label, reference.seed)

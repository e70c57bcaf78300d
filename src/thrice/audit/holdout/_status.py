"""Summarise a holdout's lock and access log."""

import logging
from collections import Counter
from datetime import date

from msgspec import Struct, field

from thrice.audit.holdout._lifecycle import load_fingerprints
from thrice.common import InputError
from thrice.suites.holdout import (
    Holdout,
    HoldoutAccess,
    HoldoutGeneration,
    describe_version_changes,
    get_installed_versions,
    list_accesses,
)

logger = logging.getLogger(__name__)


class StageStatus(Struct, frozen=True):
    task_count: int = field(name="tasks")
    commitment: str
    revealed: date | None
    has_seed: bool = field(name="at_hand")
    """Whether this machine can generate the stage's tasks."""


class HistoryEvent(Struct, frozen=True):
    day: date
    description: str = field(name="what")


class GenerationStatus(Struct, frozen=True, kw_only=True):
    """The state of one generation of a holdout."""

    number: int
    exposure: str
    seal: str
    dimensions: dict[str, int]
    """The number of active tasks in each dimension."""
    stages: list[StageStatus]
    history: list[HistoryEvent]
    accesses: list[HoldoutAccess] = field(name="consultations")
    version_changes: list[str]
    """One sentence for each component of its tasks whose installed version differs from the frozen version."""


class HoldoutStatus(Struct, frozen=True, kw_only=True):
    """The result of `status`."""

    name: str
    suite: str
    panel: list[str]
    generations: list[GenerationStatus]


def status(holdout: Holdout) -> HoldoutStatus:
    """Return the exposure, history, accesses and component version changes of each generation of `holdout`.

    A version 1 lock does not name every component, so its tasks are loaded in a subprocess, if that is possible.

    Raises:
        InputError: A stored seed does not match its commitment.
    """
    lock = holdout.lock
    generations = [_get_generation_status(holdout, number) for number in range(1, len(lock.generations) + 1)]
    return HoldoutStatus(name=lock.name, suite=lock.suite, panel=lock.panel, generations=generations)


def _get_generation_status(holdout: Holdout, number: int) -> GenerationStatus:
    generation = holdout.get_generation(number)
    task_counts = Counter(entry.stage for entry in generation.active_entries)
    stages = [
        StageStatus(task_counts[stage_number], stage.commitment, stage.revealed, stage.find_seed() is not None)
        for stage_number, stage in enumerate(generation.stages, 1)
    ]
    return GenerationStatus(
        number=number,
        exposure=generation.exposure,
        seal=generation.seal,
        dimensions=dict(Counter(entry.dimension for entry in generation.active_entries)),
        stages=stages,
        history=_build_history(generation),
        accesses=list_accesses(holdout, number),
        version_changes=describe_version_changes(generation, _find_installed_versions(holdout, generation)),
    )


def _find_installed_versions(holdout: Holdout, generation: HoldoutGeneration) -> dict[str, int]:
    versions = get_installed_versions(generation)
    if generation.hash_version == 1:
        try:
            versions |= load_fingerprints(holdout, generation).versions
        except InputError as error:
            logger.warning("the version changes of %s may be incomplete: %s", holdout.lock.name, error)
    return versions


def _build_history(generation: HoldoutGeneration) -> list[HistoryEvent]:
    events = [HistoryEvent(generation.frozen, f"frozen with {len(generation.tasks)} tasks")]
    for record in generation.refrozen:
        events.append(HistoryEvent(record.day, f"refrozen: {record.reason}"))
    for entry in generation.tasks:
        if entry.retired:
            events.append(HistoryEvent(entry.retired.day, f"{entry.id} retired: {entry.retired.reason}"))
    for number, stage in enumerate(generation.stages, 1):
        if stage.revealed:
            events.append(HistoryEvent(stage.revealed, f"stage {number} revealed"))
    if generation.retired:
        events.append(HistoryEvent(generation.retired.day, f"retired: {generation.retired.reason}"))
    return sorted(events, key=lambda event: event.day)

"""The operations on a holdout's lock: freeze, refreeze, verify, reveal, rotate and retire."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import Struct
from pydantic import ValidationError

from thrice._version import __version__
from thrice.audit.holdout._balance import select_without_panel
from thrice.audit.holdout._calibration import Calibration
from thrice.audit.holdout._solution_runner import SolutionRunner
from thrice.audit.holdout._subprocess import map_in_subprocesses
from thrice.common import InputError, StrictModel, format_unknown_name, format_validation_error
from thrice.core import Suite, SuiteLoadOptions, TaskInfo
from thrice.execution import LoadedSuite
from thrice.run import Settings, list_tasks
from thrice.suites import BUNDLED_SUITES_DIRECTORY, find_suite
from thrice.suites.holdout import (
    LOCK_FILE_NAME,
    LOCK_VERSION,
    ChangeRecord,
    Holdout,
    HoldoutGeneration,
    HoldoutLock,
    LockEntry,
    LockVersion,
    PrivateSeed,
    ReleaseStage,
    SuiteFingerprints,
    TaskReference,
    compute_fingerprints,
    describe_drift,
    describe_version_changes,
    get_current_date,
    get_seed_directory,
    list_available_tasks,
    load_source_tasks,
    normalize_selection,
)

_VARIANT_ID = re.compile(r"([\w+-]+\.(?:en|zh))\.(?:p\d+-)?(-?\d+)")


class HoldoutVerificationResult(Struct, frozen=True, kw_only=True):
    """The result of `verify`."""

    name: str
    generation: int
    seal: str
    commitments: int
    """The number of revealed seeds, in any generation, that match their commitments."""
    checked: int
    """The number of tasks that were compared with their hashes."""
    unchecked: int
    """The number of tasks that are still private, or that this machine cannot load."""
    problems: list[str]
    version_changes: list[str]
    """One sentence for each component whose version differs from the frozen version. These are not errors."""


def freeze(
    settings: Settings,
    out: Path,
    *,
    size: int | None = None,
    calibration: Calibration | None = None,
    stages: int = 0,
    overwrite: bool = False,
) -> Holdout:
    """Create a holdout.

    Args:
        settings: The source suite, and the selection of tasks to freeze.
        out: The holdout's directory, whose name becomes the holdout's name.
        size: Freeze only this many of the selected tasks, balanced over dimensions and languages.
        calibration: Freeze the tasks that this calibration kept. Excludes `size` and `settings.select`.
        stages: If not 0, generate each task again from one of this many new private seeds.
        overwrite: Replace an existing holdout in `out`.

    Raises:
        InputError: The arguments conflict, `out` is in use, or a task is unusable or fails its reference solution.
    """
    output_directory = _validate_output_directory(out, overwrite=overwrite)
    if calibration:
        if size or settings.select:
            raise InputError("the calibration already selects the tasks; pass --size to `calibrate` instead")
        if not calibration.kept_task_ids:
            raise InputError("the calibration kept no task")
        settings = settings.with_changes(
            select=calibration.kept_task_ids, options=calibration.options | settings.options
        )
    manifest = list_tasks(settings)
    if calibration and calibration.suite != manifest.suite.name:
        raise InputError(f"the calibration is for the suite {calibration.suite}, expected {manifest.suite.name}")
    tasks = _select_tasks(manifest.tasks, size)
    # A native suite's options only select variants, and a variant's id already contains its language and seed.
    options = {} if manifest.suite.kind == "native" else settings.options
    source_directory = find_suite(settings.suite)
    task_ids = [task.id for task in sorted(tasks, key=lambda task: (task.dimension, task.language, task.id))]
    source_settings = Settings.from_fields(suite=source_directory, options=options)
    generation, private_seeds = _create_generation(source_settings, task_ids, 1, stages)
    lock = _validate_model(
        HoldoutLock,
        version=LOCK_VERSION,
        name=output_directory.name,
        suite=_format_suite_reference(source_directory, output_directory),
        options=options,
        panel=calibration.models if calibration else [],
        generations=[generation],
    )
    return _save_holdout(Holdout(output_directory, lock), private_seeds)


def refreeze(holdout: Holdout, reason: str) -> Holdout:
    """Store the current task hashes and component versions, with the same tasks and seeds.

    Returns:
        The updated holdout, with `reason` in its history; or `holdout` itself if no hash and no version differs.

    Raises:
        InputError: The holdout is retired, a seed is missing, or a task is unusable or fails its reference solution.
    """
    generation = _get_active_generation(holdout)
    record = _create_change_record(reason)
    references = list_available_tasks(generation, generation.active_entries)
    if len(references) < len(generation.active_entries):
        raise InputError(
            f"refreezing requires every seed of {holdout.lock.name}, and some are not in {get_seed_directory()}"
        )
    source_settings = _build_source_settings(holdout)
    (current,) = map_in_subprocesses(source_settings, _fingerprint_solvable_tasks, [references])
    comparable = current
    if generation.hash_version != LOCK_VERSION:
        (comparable,) = map_in_subprocesses(
            source_settings, _fingerprint_tasks, [(references, generation.hash_version)]
        )
    if not describe_drift(generation, comparable) and not describe_version_changes(generation, current.versions):
        return holdout
    entries = [entry if entry.retired else _create_entry(entry.id, entry.stage, current) for entry in generation.tasks]
    return _update_generation(
        replace(holdout, lock=holdout.lock.model_copy(update={"version": LOCK_VERSION})),
        None,
        refrozen=[*generation.refrozen, record],
        thrice=__version__,
        hash_version=LOCK_VERSION,
        weights=current.weights,
        versions=current.versions,
        code=current.code,
        tasks=entries,
    )


def verify(holdout: Holdout) -> HoldoutVerificationResult:
    """Check each revealed seed against its commitment, and the current generation's tasks against their hashes.

    Raises:
        InputError: The source suite cannot be loaded. A mismatch is listed in `problems` instead.
    """
    problems = []
    matching_seed_count = 0
    for generation_number, generation in enumerate(holdout.lock.generations, 1):
        for stage_number, stage in enumerate(generation.stages, 1):
            if stage.secret is None:
                continue
            if stage.secret.commitment == stage.commitment:
                matching_seed_count += 1
            else:
                location = f"generation {generation_number}, stage {stage_number}"
                problems.append(f"{location}: the revealed seed does not match its commitment")
    generation = holdout.get_generation()
    current = load_fingerprints(holdout, generation)
    return HoldoutVerificationResult(
        name=holdout.lock.name,
        generation=holdout.resolve_generation_number(),
        seal=generation.seal,
        commitments=matching_seed_count,
        checked=len(current.tasks),
        unchecked=len(generation.active_entries) - len(current.tasks) - len(current.load_errors),
        problems=problems + describe_drift(generation, current),
        version_changes=describe_version_changes(generation, current.versions),
    )


def load_fingerprints(holdout: Holdout, generation: HoldoutGeneration) -> SuiteFingerprints:
    """Load, in a subprocess, the active tasks of `generation` that this machine can generate, and fingerprint them.

    Raises:
        InputError: The source suite cannot be loaded.
    """
    references = list_available_tasks(generation, generation.active_entries)
    settings = _build_source_settings(holdout).with_changes(sandbox="none")
    (fingerprints,) = map_in_subprocesses(settings, _fingerprint_tasks, [(references, generation.hash_version)])
    return fingerprints


def reveal(holdout: Holdout, *, generation: int | None = None, everything: bool = False) -> Holdout:
    """Write the next private stage's seed into the lock, and return the updated holdout.

    Args:
        holdout: The holdout to update.
        generation: The 1-based generation number. Default: the current generation.
        everything: Reveal all private stages.

    Raises:
        InputError: No stage is private, or a seed is not stored on this machine.
    """
    stages = list(holdout.get_generation(generation).stages)
    private_indexes = [index for index, stage in enumerate(stages) if not stage.secret]
    if not private_indexes:
        suite_name = holdout.get_suite_name(holdout.resolve_generation_number(generation))
        raise InputError(f"{suite_name} has no private seed left to reveal")
    for index in private_indexes if everything else private_indexes[:1]:
        private_seed = stages[index].find_seed()
        if private_seed is None:
            raise InputError(f"the seed of stage {index + 1} is not in {get_seed_directory()}")
        stages[index] = stages[index].model_copy(update={"secret": private_seed, "revealed": get_current_date()})
    return _update_generation(holdout, generation, stages=stages)


def rotate(holdout: Holdout, reason: str, *, stages: int | None = None, out: Path | None = None) -> Holdout:
    """Retire the current generation, and add one with the same families and new private seeds.

    Args:
        holdout: The holdout to rotate.
        reason: The text for the holdout's history.
        stages: The number of private seeds. Default: as in the current generation, and at least 1.
        out: Write the result to this directory, and leave `holdout` unchanged. Required for a bundled holdout.

    Raises:
        InputError: `out` is missing or in use, or a task is not a variant or fails its reference solution.
    """
    generation = holdout.get_generation()
    record = _create_change_record(reason)
    if out is None and holdout.directory.parent == BUNDLED_SUITES_DIRECTORY:
        raise InputError(f"{holdout.lock.name} is bundled with Thrice; rotate it into another directory, with --out")
    output_directory = _validate_output_directory(out, overwrite=False) if out else None
    new_generation, private_seeds = _create_generation(
        _build_source_settings(holdout),
        [entry.id for entry in generation.active_entries],
        holdout.resolve_generation_number() + 1,
        stages or len(generation.stages) or 1,
    )
    retired_generation = generation.model_copy(update={"retired": generation.retired or record})
    generations = [*holdout.lock.generations[:-1], retired_generation, new_generation]
    fields = dict(holdout.lock) | {"version": LOCK_VERSION, "generations": generations}
    if output_directory:
        fields["name"] = output_directory.name
        fields["suite"] = _format_suite_reference(find_suite(holdout.source_suite), output_directory)
    lock = _validate_model(HoldoutLock, **fields)
    return _save_holdout(Holdout(output_directory or holdout.directory, lock), private_seeds)


def retire(holdout: Holdout, reason: str, tasks: Sequence[str] = ()) -> Holdout:
    """Exclude the task ids in `tasks` from future runs or, if it is empty, mark the current generation as retired.

    Returns:
        The updated holdout, with `reason` in its history.

    Raises:
        InputError: The generation is already retired, or `tasks` has an id that is not active, or has every active id.
    """
    generation = _get_active_generation(holdout)
    record = _create_change_record(reason)
    if not tasks:
        return _update_generation(holdout, None, retired=record)
    active_ids = {entry.id for entry in generation.active_entries}
    for task_id in tasks:
        if task_id not in active_ids:
            raise InputError(format_unknown_name("active task", task_id, active_ids))
    if active_ids <= set(tasks):
        raise InputError("cannot retire every active task; to retire the whole holdout, omit --task")
    entries = [
        entry.model_copy(update={"retired": record}) if entry.id in tasks else entry for entry in generation.tasks
    ]
    return _update_generation(holdout, None, tasks=entries)


def _select_tasks(tasks: Sequence[TaskInfo], size: int | None) -> Sequence[TaskInfo]:
    for task in tasks:
        if task.broken or (task.skip and size is None):
            raise InputError(f"{task.id} cannot be frozen: {task.skip}")
    if not size:
        return tasks
    usable_tasks = [task for task in tasks if not task.skip and not task.defect]
    if size > len(usable_tasks):
        raise InputError(f"cannot freeze {size} tasks: only {len(usable_tasks)} are selected and runnable")
    return select_without_panel(usable_tasks, size)


def _create_generation(
    source_settings: Settings, task_ids: Sequence[str], generation_number: int, stage_count: int
) -> tuple[HoldoutGeneration, list[PrivateSeed]]:
    """Return a new generation of `task_ids`, and its unsaved private seeds."""
    if stage_count > len(task_ids):
        raise InputError(f"--stages ({stage_count}) must not exceed the task count ({len(task_ids)})")
    private_seeds = [PrivateSeed.generate_random() for _ in range(stage_count)]
    stage_numbers = _assign_stages(task_ids, generation_number, stage_count)
    references = [
        TaskReference(task_id, private_seeds[number - 1].seed if number else "")
        for task_id, number in stage_numbers.items()
    ]
    (current,) = map_in_subprocesses(source_settings, _fingerprint_solvable_tasks, [references])
    generation = HoldoutGeneration(
        frozen=get_current_date(),
        thrice=__version__,
        hash_version=LOCK_VERSION,
        stages=[ReleaseStage(commitment=private_seed.commitment) for private_seed in private_seeds],
        weights=current.weights,
        versions=current.versions,
        code=current.code,
        tasks=[_create_entry(task_id, number, current) for task_id, number in stage_numbers.items()],
    )
    return generation, private_seeds


def _assign_stages(task_ids: Sequence[str], generation_number: int, stage_count: int) -> dict[str, int | None]:
    """Return the stage number of each task by its private id, or None by its public id if `stage_count` is 0.

    `task_ids` is sorted by dimension and language, so round-robin assignment balances both over the stages.
    """
    if not stage_count:
        return dict.fromkeys(task_ids)
    stage_numbers: dict[str, int | None] = {}
    for index, task_id in enumerate(task_ids):
        match = _VARIANT_ID.fullmatch(task_id)
        if not match:
            raise InputError(f"{task_id} is not a variant of a family, so it cannot be private; --select the families")
        stage_numbers[f"{match[1]}.p{generation_number}-{match[2]}"] = index % stage_count + 1
    return stage_numbers


def _fingerprint_tasks(
    loaded_suite: LoadedSuite, request: tuple[Sequence[TaskReference], LockVersion]
) -> SuiteFingerprints:
    references, hash_version = request
    suite = _load_referenced_tasks(loaded_suite, references)
    return compute_fingerprints(suite, [reference.id for reference in references], hash_version)


def _fingerprint_solvable_tasks(loaded_suite: LoadedSuite, references: Sequence[TaskReference]) -> SuiteFingerprints:
    """Fingerprint the tasks and run their reference solutions, since a frozen variant cannot be replaced."""
    suite = _load_referenced_tasks(loaded_suite, references)
    current = compute_fingerprints(suite, [reference.id for reference in references], LOCK_VERSION)
    if unusable_reasons := current.load_errors | current.skip_reasons:
        task_id, reason = next(iter(unusable_reasons.items()))
        raise InputError(f"{task_id} cannot be frozen: {reason}")
    with SolutionRunner.open(loaded_suite, suite) as runner:
        failure_reasons = runner.find_failing_references()
    if failure_reasons:
        task_id, reason = next(iter(failure_reasons.items()))
        raise InputError(f"{task_id} cannot be frozen, since its reference solution fails: {reason}")
    return current


def _load_referenced_tasks(loaded_suite: LoadedSuite, references: Sequence[TaskReference]) -> Suite:
    selection = normalize_selection(SuiteLoadOptions(options=loaded_suite.settings.options))
    return load_source_tasks(loaded_suite.settings.suite, selection, references)


def _create_entry(task_id: str, stage_number: int | None, current: SuiteFingerprints) -> LockEntry:
    fingerprint = current.tasks[task_id]
    return _validate_model(
        LockEntry,
        id=task_id,
        dimension=current.dimensions[task_id],
        stage=stage_number,
        task=fingerprint.task,
        contract=fingerprint.contract,
        checker=fingerprint.checker,
    )


def _build_source_settings(holdout: Holdout) -> Settings:
    return Settings.from_fields(suite=holdout.source_suite, options=holdout.lock.options)


def _format_suite_reference(source_directory: Path, output_directory: Path) -> str:
    """Return the value of the lock's `suite` key: a bundled suite's name, or a path relative to `output_directory`."""
    if source_directory.parent == BUNDLED_SUITES_DIRECTORY:
        return source_directory.name
    path = Path(os.path.relpath(source_directory, output_directory)).as_posix()
    return path if path.startswith(".") else f"./{path}"


def _validate_output_directory(directory: Path, *, overwrite: bool) -> Path:
    """Return `directory` resolved. Raise `InputError` unless it is missing, empty or a holdout to `overwrite`."""
    directory = directory.expanduser().resolve()
    if (directory / LOCK_FILE_NAME).exists():
        if not overwrite:
            raise InputError(
                f"{directory} already contains a holdout; refreeze or rotate it, or choose another directory"
            )
    elif directory.exists() and any(not child.name.startswith(".") for child in directory.iterdir()):
        raise InputError(f"{directory} is not empty; specify a new or empty directory")
    return directory


def _get_active_generation(holdout: Holdout) -> HoldoutGeneration:
    generation = holdout.get_generation()
    if generation.retired:
        raise InputError(
            f"{holdout.lock.name} was retired on {generation.retired.day}; `thrice holdout rotate` adds a generation"
        )
    return generation


def _create_change_record(reason: str) -> ChangeRecord:
    return _validate_model(ChangeRecord, day=get_current_date(), reason=reason.strip())


def _validate_model[M: StrictModel](model_class: type[M], **fields: object) -> M:
    try:
        return model_class.model_validate(fields)
    except ValidationError as error:
        raise format_validation_error(error) from error


def _update_generation(holdout: Holdout, generation_number: int | None, **fields: object) -> Holdout:
    """Set `fields` of one generation, by default the current one, and save the lock."""
    generations = list(holdout.lock.generations)
    index = holdout.resolve_generation_number(generation_number) - 1
    generations[index] = generations[index].model_copy(update=fields)
    return _save_holdout(replace(holdout, lock=holdout.lock.model_copy(update={"generations": generations})))


def _save_holdout(holdout: Holdout, private_seeds: Sequence[PrivateSeed] = ()) -> Holdout:
    # Save the seeds first, because a lock without its seeds can never be run.
    for private_seed in private_seeds:
        private_seed.save()
    holdout.save()
    return holdout

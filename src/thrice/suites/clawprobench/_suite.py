"""Loads a ClawProBench checkout as a `Suite`."""

import logging
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from thrice.common import InputError, YamlFile
from thrice.core import CannotRun, OfficialProtocol, OfficialTask, Suite, SuiteInfo, SuiteLoadOptions, TaskInfo
from thrice.suites.clawprobench._grader_source import SourceCache
from thrice.suites.clawprobench._hashes import compute_execution_hash, compute_grading_hash, get_versions
from thrice.suites.clawprobench._options import ClawProBenchOptions
from thrice.suites.clawprobench._plan import ScenarioPlan
from thrice.suites.clawprobench._policy import DIMENSION_WEIGHTS, compute_score
from thrice.suites.clawprobench._scenario import Scenario
from thrice.suites.clawprobench._task import ScenarioTask

logger = logging.getLogger(__name__)

_SUITE_NAME = "clawprobench"
_UNSEEDED_INPUT_DEFECT = "its prompt names an input file that the checkout has, but that the scenario never seeds"


def load_suite(root: Path, selection: SuiteLoadOptions) -> Suite:
    options = ClawProBenchOptions.parse(selection.options)
    source_cache = SourceCache(root)
    members: list[OfficialTask] = []
    selected_tasks: list[ScenarioTask | TaskInfo] = []
    for entry in _read_scenarios(root):
        if isinstance(entry, TaskInfo):
            # An invalid file has no known profile. Count it, so the official metric is a range until it is fixed.
            members.append(OfficialTask(entry.id, entry.dimension))
            if selection.is_selected(entry.id):
                selected_tasks.append(entry)
            continue
        file, scenario = entry
        if options.is_in_profile(scenario):
            members.append(OfficialTask(scenario.id, scenario.dimension, scenario.effective_weight))
            if selection.is_selected(scenario.id) and options.matches_filters(scenario):
                selected_tasks.append(_load_task(source_cache, file, scenario, selection))
    if not selected_tasks and not selection.select:
        option_values = options.model_dump(exclude_none=True)
        raise InputError(f"{root / 'scenarios'}: no scenario matches the options {option_values}")
    tasks = [task for task in selected_tasks if isinstance(task, ScenarioTask)]
    unusable_tasks = [task for task in selected_tasks if isinstance(task, TaskInfo)]
    logger.debug("loaded %d scenarios from %s; %d more are unusable", len(tasks), root, len(unusable_tasks))
    official = OfficialProtocol(
        members=members, runtime="openclaw", departures=_list_protocol_deviations(options, selection, tasks)
    )
    info = SuiteInfo(
        name=_SUITE_NAME, kind=_SUITE_NAME, policy=_SUITE_NAME, dimension_weights=DIMENSION_WEIGHTS, official=official
    )
    return Suite(
        info=info,
        root=root,
        policy=compute_score,
        tasks={task.info.id: task for task in tasks},
        unusable=unusable_tasks,
    )


def _read_scenarios(root: Path) -> Iterator[tuple[YamlFile, Scenario] | TaskInfo]:
    """Yield each file with its scenario, or an unusable `TaskInfo` if the file is invalid or its id is a duplicate."""
    paths = sorted((root / "scenarios").rglob("*.yaml"))
    if not paths:
        raise InputError(f"{root / 'scenarios'}: contains no .yaml file")
    paths_by_id: dict[str, Path] = {}
    for path in paths:
        fields = {}
        try:
            file = YamlFile.read(path, foreign=True)
            fields = file.data if isinstance(file.data, dict) else {}
            scenario = file.parse(Scenario)
            if paths_by_id.setdefault(scenario.id, path) != path:
                raise file.build_error(("id",), f"{scenario.id!r} is also the id of {paths_by_id[scenario.id]}")
            yield file, scenario
        except InputError as error:
            relative_path = path.relative_to(root).as_posix()
            task_id = str(fields.get("id") or path.stem)
            if paths_by_id.setdefault(task_id, path) != path:
                task_id = relative_path
            dimension = str(fields.get("dimension"))
            yield TaskInfo(
                id=task_id,
                source=relative_path,
                dimension=dimension if dimension in DIMENSION_WEIGHTS else "tool_use",
                skip=str(error),
                broken=True,
            )


def _load_task(
    source_cache: SourceCache, file: YamlFile, scenario: Scenario, selection: SuiteLoadOptions
) -> ScenarioTask | TaskInfo:
    """Return the task, or a `TaskInfo` with `skip` set if the scenario is invalid or cannot run."""
    info = TaskInfo(
        id=scenario.id,
        title=scenario.name,
        source=file.path.relative_to(source_cache.root).as_posix(),
        dimension=scenario.dimension,
        difficulty=scenario.difficulty,
        category=scenario.task_category,
        tags=scenario.normalized_tags,
        weight=scenario.effective_weight,
        optimal_calls=scenario.optimal_steps if scenario.optimal_steps > 0 else None,
        threshold=scenario.pass_threshold,
    )
    try:
        plan = ScenarioPlan(source_cache, file, scenario, selection)
        info = replace(
            info,
            surfaces=plan.surfaces,
            needs=["sandbox"] if plan.needs_sandbox else [],
            uses_sandbox=selection.sandbox,
            execution_hash=compute_execution_hash(plan),
            grading_hash=compute_grading_hash(plan),
            versions=get_versions(),
            defect=_UNSEEDED_INPUT_DEFECT if plan.inputs.unseeded_files else "",
        )
        return ScenarioTask(info, plan)
    except CannotRun as error:
        return replace(info, skip=str(error))
    except InputError as error:
        return replace(info, skip=str(error), broken=True)
    except OSError as error:
        return replace(info, skip=f"{error.filename}: {error.strerror}", broken=True)


def _list_protocol_deviations(
    options: ClawProBenchOptions, selection: SuiteLoadOptions, tasks: list[ScenarioTask]
) -> list[str]:
    """Describe each difference from the published setup."""
    departures = options.list_protocol_deviations()
    if not selection.sandbox:
        departures.append("no shell, because the run has no sandbox")
    elif not selection.allow_network:
        departures.append("no network in the sandbox")
    repaired_count = sum(task.plan.is_repaired for task in tasks)
    if repaired_count:
        departures.append(f"a repair that seeds the missing input, in {repaired_count} of the tasks")
    return departures

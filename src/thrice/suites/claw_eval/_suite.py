"""Loads a Claw-Eval checkout as a `Suite`."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from thrice.common import InputError
from thrice.core import (
    CannotRun,
    InfraError,
    OfficialProtocol,
    OfficialTask,
    Suite,
    SuiteInfo,
    SuiteLoadOptions,
    TaskInfo,
)
from thrice.suites.claw_eval._checkout import Checkout
from thrice.suites.claw_eval._defects import apply_repairs, find_defects
from thrice.suites.claw_eval._grader import ClawEvalGrader
from thrice.suites.claw_eval._grading import EpisodeGrader
from thrice.suites.claw_eval._hashes import compute_execution_hash, compute_grading_hash, get_versions
from thrice.suites.claw_eval._plan import LoadContext, MissingFixtureError, TaskPlan
from thrice.suites.claw_eval._policy import ClawEvalPolicy
from thrice.suites.claw_eval._task import ClawEvalTask

logger = logging.getLogger(__name__)

_SPLITS_BY_PREFIX = {"T": "general", "M": "multimodal", "C": "conversation"}


def load_suite(root: Path, selection: SuiteLoadOptions) -> Suite:
    checkout = Checkout(root)
    load_context = LoadContext(checkout, selection)
    policy = ClawEvalPolicy(checkout)
    task_ids = sorted(path.parent.name for path in checkout.tasks_directory.glob("*/task.yaml"))
    if not task_ids:
        raise InputError(f"{checkout.tasks_directory}: no subdirectory contains a task.yaml")
    base_name_counts = Counter(map(_get_base_name, task_ids))
    tasks: list[ClawEvalTask] = []
    unusable_tasks: list[TaskInfo] = []
    for task_id in filter(selection.is_selected, task_ids):
        base_name = _get_base_name(task_id)
        cluster = base_name if base_name_counts[base_name] > 1 else ""
        task = _load_task(load_context, policy, task_id, cluster)
        if isinstance(task, ClawEvalTask):
            tasks.append(task)
        else:
            unusable_tasks.append(task)
    logger.debug("loaded %d tasks from %s; %d more are unusable", len(tasks), root, len(unusable_tasks))
    official = OfficialProtocol(
        members=[OfficialTask(task_id, _get_split(task_id)) for task_id in task_ids],
        judge=checkout.config.JudgeConfig().model_id,
        sandbox="docker",
        departures=_list_protocol_deviations(load_context, tasks),
    )
    return Suite(
        info=SuiteInfo(name="claw-eval", kind="claw-eval", policy="claw-eval", official=official),
        root=root,
        policy=policy,
        tasks={task.info.id: task for task in tasks},
        unusable=unusable_tasks,
        preload=partial(_preload_tasks, tasks),
    )


def _load_task(
    load_context: LoadContext, policy: ClawEvalPolicy, task_id: str, cluster: str
) -> ClawEvalTask | TaskInfo:
    """Return the task, or a `TaskInfo` with `skip` set if the task is invalid or cannot run."""
    info = TaskInfo(
        id=task_id,
        source=f"tasks/{task_id}/task.yaml",
        dimension=_get_split(task_id),
        cluster=cluster,
        threshold=policy.threshold,
    )
    try:
        plan = TaskPlan(load_context, load_context.checkout.tasks_directory / task_id)
        if load_context.selection.repair:
            load_context.repair_counts.update(apply_repairs(plan))
        info = _add_task_metadata(info, plan)
        plan.check_runnable()
        grader = ClawEvalGrader(load_context.checkout, plan.directory)
        needs = plan.list_requirements()
        if grader.uses_judge:
            needs.insert(0, "judge")
        info = replace(
            info,
            needs=needs,
            uses_sandbox=load_context.selection.sandbox,
            execution_hash=compute_execution_hash(plan),
            grading_hash=compute_grading_hash(plan, grader),
            versions=get_versions(),
        )
        return ClawEvalTask(info, plan, EpisodeGrader(plan, grader, policy))
    except MissingFixtureError as error:
        return replace(info, skip=str(error), defect=str(error))
    except CannotRun as error:
        return replace(info, skip=str(error))
    except InputError as error:
        return replace(info, skip=str(error), broken=True)
    except OSError as error:
        return replace(info, skip=f"{error.filename}: {error.strerror}", broken=True)


def _add_task_metadata(info: TaskInfo, plan: TaskPlan) -> TaskInfo:
    definition = plan.definition
    return replace(
        info,
        title=definition.task_name,
        difficulty=definition.difficulty,
        category=definition.category,
        language=definition.prompt.language,
        tags=definition.tags,
        defect="; ".join(finding.evidence for finding in find_defects(plan)),
    )


def _get_split(task_id: str) -> str:
    return _SPLITS_BY_PREFIX.get(task_id[0], "") if task_id[1:2].isdigit() else ""


def _get_base_name(task_id: str) -> str:
    """Strip the number and language: `T001zh_email_triage` and `T002_email_triage` both give `email_triage`."""
    return re.sub(r"^[A-Z]\d+(zh|en)?_|_(zh|en)$", "", task_id)


def _list_protocol_deviations(load_context: LoadContext, tasks: Sequence[ClawEvalTask]) -> list[str]:
    """Describe each difference from the published setup."""
    departures = load_context.options.list_protocol_deviations()
    if load_context.selection.sandbox:
        if not load_context.selection.allow_network:
            departures.append("no network in the sandbox")
        incomplete_count = sum(1 for task in tasks if task.plan.missing_sandbox_files)
        if incomplete_count:
            departures.append(f"sandbox files that the checkout lacks, in {incomplete_count} of the tasks")
    for description, task_count in load_context.repair_counts.items():
        departures.append(f"a repair that {description}, in {task_count} of the tasks")
    return departures


def _preload_tasks(tasks: Sequence[ClawEvalTask]) -> None:
    """Import what the trials of `tasks` need. Workers are forked afterwards, so this must not start a thread."""
    if any(task.plan.sandbox_tools for task in tasks):
        import_module("thrice.suites.claw_eval._sandbox_tools")
    servers = {service.server for task in tasks for service in task.plan.services}
    for server in servers:
        try:
            server.preload()
        except InfraError as error:
            # The service fails again in each trial that uses it, and that trial reports the error.
            logger.debug("cannot preload %s: %s", server.source.path, error)

"""Grades a stored run again."""

import itertools
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from thrice.common import InputError, run_sync
from thrice.core import Configuration, ConfigurationResults, Episode, TaskInfo, TrialResult
from thrice.execution import ProcessManager, SuiteManifest
from thrice.models import Endpoints
from thrice.run._budget import RunStoppedError
from thrice.run._configure import dump_judge_settings, require_models
from thrice.run._endpoint_changes import apply_aliases, resolve_endpoint_changes
from thrice.run._endpoints import resolve_endpoints, restore_stored_settings
from thrice.run._executors import open_executor, validate_executor
from thrice.run._log import RunLogObserver
from thrice.run._model_router import ModelRouter, validate_models
from thrice.run._observer import CompositeObserver, Observer
from thrice.run._plan import PendingTrials
from thrice.run._scheduler import TrialScheduler
from thrice.run._settings import Settings
from thrice.store import WORKERS_LOG_FILE, Run, Store, list_traces, rehash_configuration, require_run

# These applied only to the command that stored them.
_RESET_FIELDS = {"max_cost": None, "max_tokens": None, "executor": "local"}


def regrade(folder: str | Path, *, observer: Observer | None = None, force: bool = False, **fields: Any) -> Run:
    """Grade a stored run with the current suite, without calling an agent.

    Args:
        folder: The run directory.
        observer: Receives the events of the run.
        force: Grade every trial, and do not reuse stored judge responses. By default, only trials whose grading
            has failed or changed are graded.
        **fields: Fields of `Settings`, such as `judge` or `suite`, which override the stored settings.

    Returns:
        The results of all configurations in the run.

    Raises:
        InputError: The settings, the suite or the run directory are invalid.
        Misconfigured: The judge's API key, URL or model name is invalid.
    """
    return run_sync(_regrade_run(Path(folder).absolute(), observer, force, fields))


async def _regrade_run(directory: Path, observer: Observer | None, force: bool, fields: dict[str, Any]) -> Run:
    require_run(directory)
    with Store.open_for_writing(directory) as store:
        observer = CompositeObserver(observer, RunLogObserver(directory))
        # Configurations from one command have the same settings, so they share one load of the suite.
        for _, group in itertools.groupby(store.configurations, lambda configuration: configuration.settings):
            stop_error = await _regrade_configurations(list(group), store, observer, force, fields)
            if stop_error:
                return Run(directory, store.get_all_results(), str(stop_error), stop_error.stop_reason)
        return Run(directory, store.get_all_results())


async def _regrade_configurations(
    configurations: list[Configuration], store: Store, observer: Observer, force: bool, fields: dict[str, Any]
) -> RunStoppedError | None:
    stored_settings = restore_stored_settings(Settings.from_fields(**configurations[0].settings))
    settings = resolve_endpoints(stored_settings.with_changes(**_RESET_FIELDS | fields | {"out": store.directory}))
    grading_settings = settings.model_copy(update={"models": [], "user": None})
    validate_models(grading_settings)
    validate_executor(settings)
    # Only the judge is used here, so the endpoints of the other models are not compared.
    judge_identity = dump_judge_settings(settings)
    candidates = [
        replace(configuration, agent=replace(configuration.agent, model=None), user=None, judge=judge_identity)
        for configuration in configurations
    ]
    aliases = resolve_endpoint_changes(settings, candidates, store.get_all_results())
    configurations = [replace(configuration, endpoint_aliases=aliases) for configuration in configurations]
    had_sandbox = any(configuration.sandbox for configuration in configurations)
    async with ProcessManager.start(settings) as process_manager:
        load_task = process_manager.load_suite(had_sandbox=had_sandbox)
        async with Endpoints() as endpoints:
            try:
                manifest = await load_task
            except InputError as error:
                suite_path = Path(settings.suite)
                if "suite" not in fields and suite_path.is_absolute() and not suite_path.exists():
                    raise InputError(f"{error}; if the suite has moved, specify it with --suite DIR") from error
                raise
            await process_manager.redirect_output(store.directory / WORKERS_LOG_FILE)
            plan = []
            for configuration in configurations:
                plan += _plan_regrading(configuration, settings, manifest, store, observer, force)
            observer.on_plan(settings, _mark_pending_results(store.get_all_results(), plan), len(plan))
            router = ModelRouter(grading_settings, endpoints, store.blobs, observer)
            async with open_executor(
                grading_settings,
                process_manager,
                manifest,
                router.relay_request,
                trial_count=len(plan),
                had_sandbox=had_sandbox,
            ) as executor:
                scheduler = TrialScheduler(
                    grading_settings,
                    store=store,
                    executor=executor,
                    router=router,
                    observer=observer,
                    suite_root=manifest.root,
                    judge_identity=apply_aliases(judge_identity, aliases),
                )
                return await scheduler.regrade_trials(plan, force=force)


def _plan_regrading(
    stored: Configuration, settings: Settings, manifest: SuiteManifest, store: Store, observer: Observer, force: bool
) -> list[PendingTrials]:
    """Update the `stored` configuration to the current checks and judge, and return the trials to grade."""
    gradable_tasks = _find_gradable_tasks(stored, manifest, observer)
    require_models(settings, list(gradable_tasks.values()))
    configuration = rehash_configuration(
        replace(stored, settings=settings.dump_without_keys()),
        [gradable_tasks.get(task.id, task) for task in stored.tasks],
        apply_aliases(dump_judge_settings(settings), stored.endpoint_aliases),
    )
    store.update_grading(configuration)
    plan = []
    for result in store.get_results(configuration).results:
        needs_grading = result.task in gradable_tasks and (force or result.status in ("grader_error", "not_run"))
        try:
            if needs_grading and _has_gradable_attempt(result, store):
                plan.append(PendingTrials(configuration, gradable_tasks[result.task], [result]))
        except InputError as error:
            observer.on_warning(f"{result.task} cannot be regraded: {error}")
    return plan


def _mark_pending_results(
    all_results: list[ConfigurationResults], plan: list[PendingTrials]
) -> list[ConfigurationResults]:
    """Return a copy of `all_results` in which the trials of `plan` are ungraded, even if they have a stored score."""
    pending_paths = {result.path for pending in plan for result in pending.results}
    marked_results = []
    for entry in all_results:
        results = [
            replace(result, status="grader_error", score=None) if result.path in pending_paths else result
            for result in entry.results
        ]
        marked_results.append(ConfigurationResults(entry.configuration, results))
    return marked_results


def _find_gradable_tasks(stored: Configuration, manifest: SuiteManifest, observer: Observer) -> dict[str, TaskInfo]:
    """Return the current version of each stored task whose execution hash is unchanged, and warn about the others."""
    current_tasks = {task.id: task for task in manifest.tasks}
    gradable_tasks = {}
    for task in stored.tasks:
        if task.skip:
            continue
        current_task = current_tasks.get(task.id)
        if current_task is None:
            observer.on_warning(f"{task.id} cannot be regraded: the suite no longer has it")
        elif current_task.skip:
            observer.on_warning(f"{task.id} cannot be regraded: {current_task.skip}")
        elif current_task.execution_hash != task.execution_hash:
            observer.on_warning(f"{task.id} cannot be regraded: the task itself has changed; `thrice run` reruns it")
        else:
            gradable_tasks[task.id] = replace(current_task, reference_hash=task.reference_hash)
    return gradable_tasks


def _has_gradable_attempt(result: TrialResult, store: Store) -> bool:
    traces = list_traces(store.directory / result.path)
    end_event = Episode.read(traces[-1], store.blobs).end if traces else None
    if end_event is None:
        return False
    # An attempt with no turn and no stored result may come from a misconfigured model, which only `run` can detect.
    return end_event.turns > 0 or end_event.status == "completed" or result.status != "not_run"

"""Starts or resumes a run."""

import importlib
from contextlib import AsyncExitStack
from typing import Any

from thrice.common import run_sync
from thrice.execution import ProcessManager, SuiteManifest, load_suite_manifest
from thrice.models import Endpoints
from thrice.run._configure import adapt_to_history, build_configurations
from thrice.run._endpoints import get_api_key, resolve_endpoints
from thrice.run._executors import open_executor, validate_executor
from thrice.run._log import RunLogObserver
from thrice.run._metrics import MetricsObserver
from thrice.run._model_router import ModelRouter, validate_models
from thrice.run._observer import CompositeObserver, Observer
from thrice.run._plan import plan_trials
from thrice.run._reruns import describe_reruns
from thrice.run._resources import ResourceMonitor
from thrice.run._scheduler import TrialScheduler
from thrice.run._settings import Settings
from thrice.store import WORKERS_LOG_FILE, Run, Store
from thrice.suites import record_holdout_accesses


def run(settings: Settings | None = None, /, *, observer: Observer | None = None, **fields: Any) -> Run:
    """Run a suite, or resume the run in the directory `out`.

    Args:
        settings: The settings. Default: `Settings()`.
        observer: Receives the events of the run.
        **fields: Fields of `Settings`, which override those of `settings`.

    Returns:
        The results of the requested configurations. Trials that end in errors raise nothing: see each `label`.

    Raises:
        InputError: The settings, the suite or the run directory are invalid, or an endpoint has changed and
            `endpoint_change` is `ask`.
        Misconfigured: An API key, URL or model name is invalid.
    """
    return run_sync(run_async((settings or Settings()).with_changes(**fields), observer))


async def run_async(settings: Settings, observer: Observer | None = None) -> Run:
    """The coroutine version of `run`."""
    directory = settings.get_output_directory()
    settings = resolve_endpoints(settings).model_copy(update={"out": directory})
    validate_models(settings)
    validate_executor(settings)
    async with AsyncExitStack() as stack:
        process_manager = await stack.enter_async_context(ProcessManager.start(settings))
        load_task = process_manager.load_suite(with_runtimes=True)
        endpoints = await stack.enter_async_context(Endpoints())
        # Import the HTTP client and the lock library while the suite loads.
        for model in settings.models:
            endpoints.open(model, get_api_key(model))
        importlib.import_module("filelock")
        manifest = await load_task
        configurations = build_configurations(settings, manifest)
        metrics = stack.enter_context(MetricsObserver.serve(settings.metrics_port)) if settings.metrics_port else None
        store = stack.enter_context(Store.open_for_writing(directory))
        history = store.get_all_results()
        configurations = adapt_to_history(settings, manifest, configurations, history)
        observer = CompositeObserver(RunLogObserver(directory), metrics, observer)
        configurations = record_holdout_accesses(settings.suite, directory, configurations)
        store.set_configurations(configurations)
        initial_results = [store.get_results(configuration) for configuration in configurations]
        plans = [plan_trials(results, history, stop_early=settings.stop_early) for results in initial_results]
        pending_count = sum(pending.unscored_count for plan in plans for pending in plan)
        observer.on_plan(settings, initial_results, pending_count)
        for results in initial_results:
            for message in describe_reruns(results, history):
                observer.on_warning(message)
        stop_error = None
        if pending_count:
            await process_manager.redirect_output(directory / WORKERS_LOG_FILE)
            if settings.executor == "local":
                await process_manager.preload_modules()
            router = ModelRouter(settings, endpoints, store.blobs, observer)
            executor = await stack.enter_async_context(
                open_executor(settings, process_manager, manifest, router.relay_request, trial_count=pending_count)
            )
            scheduler = TrialScheduler(
                settings,
                store=store,
                executor=executor,
                router=router,
                observer=observer,
                suite_root=manifest.root,
                judge_identity=configurations[0].judge,
            )
            if settings.concurrency:
                resources = None
            elif settings.executor == "local":
                resources = ResourceMonitor.create_local(await process_manager.get_scratch_directory())
            else:
                resources = ResourceMonitor.create_for_cluster(executor.free_memory_mb)
            stop_error = await scheduler.run_trials(list(zip(manifest.pairs, plans, strict=True)), history, resources)
    # Read the results after the workers have exited, so that they do not add to the peak memory.
    final_results = [store.get_results(configuration) for configuration in configurations]
    if stop_error:
        return Run(directory, final_results, str(stop_error), stop_error.stop_reason)
    return Run(directory, final_results)


def list_tasks(settings: Settings | None = None, /, **fields: Any) -> SuiteManifest:
    """Load a suite and describe its tasks. Keywords override the fields of `settings`. Raises `InputError`."""
    return run_sync(load_suite_manifest((settings or Settings()).with_changes(**fields)))

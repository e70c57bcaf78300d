"""Computes the plan of a run and estimates its cost, without running it."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from thrice.common import run_sync
from thrice.core import Configuration, ConfigurationResults, ModelSettings, TrialResult, Usage
from thrice.execution import load_suite_manifest
from thrice.models import estimate_cost
from thrice.run._configure import adapt_to_history, build_configurations
from thrice.run._endpoints import resolve_endpoints
from thrice.run._model_router import validate_models
from thrice.run._reruns import describe_reruns
from thrice.run._settings import Settings
from thrice.store import Store, open_run


class PendingUsageEstimate(Struct, frozen=True, kw_only=True):
    """The expected usage of the pending trials. A task with no earlier trial counts as the mean of the other tasks."""

    basis: str
    """The name of the earlier configuration that the estimate is based on."""
    tasks_seen: int
    tokens: int
    """The tokens of the agent and the judge."""
    cost: float | None
    agent_seconds: float
    """The sum over all trials. Divide it by the number of trials in flight for the duration of the run."""


class ConfigurationPreview(Struct, frozen=True, kw_only=True):
    """The plan of one configuration."""

    name: str
    hash: str
    tasks: int
    done: int
    to_run: int = field(name="to_play")
    to_grade: int
    reruns: list[str]
    """The number of finished trials that would run again, with the reasons."""
    skipped: dict[str, list[str]]
    """Task ids by reason."""
    estimate: PendingUsageEstimate | None


def preview(
    settings: Settings | None = None, /, *, like: str | Path | None = None, **fields: Any
) -> list[ConfigurationPreview]:
    """Plan a run, without calling a model or writing a file.

    Args:
        settings: The settings. Default: `Settings()`.
        like: The run directory on which estimates are based. Default: `out`.
        **fields: Fields of `Settings`, which override those of `settings`.

    Raises:
        InputError: The settings, the suite or a run directory are invalid, or an endpoint has changed and
            `endpoint_change` is `ask`.
    """
    settings = resolve_endpoints((settings or Settings()).with_changes(**fields))
    validate_models(settings)
    manifest = run_sync(load_suite_manifest(settings, with_runtimes=True))
    configurations = build_configurations(settings, manifest)
    store = Store(settings.get_output_directory())
    history = store.get_all_results()
    configurations = adapt_to_history(settings, manifest, configurations, history)
    estimate_history = open_run(like).tracks if like else history
    previews = []
    for pair, configuration in zip(manifest.pairs, configurations, strict=True):
        model = None if pair.model_index is None else settings.models[pair.model_index]
        current = store.preview_results(configuration)
        status_counts = Counter("done" if result.score else result.status for result in current.results)
        pending_results = _list_trials_to_run(current, stop_early=settings.stop_early)
        skipped_ids: dict[str, list[str]] = defaultdict(list)
        for task in configuration.tasks:
            if task.skip:
                skipped_ids[task.skip].append(task.id)
        previews.append(
            ConfigurationPreview(
                name=configuration.name,
                hash=configuration.hash,
                tasks=sum(not task.skip for task in configuration.tasks),
                done=status_counts["done"],
                to_run=len(pending_results),
                to_grade=status_counts["grader_error"],
                reruns=describe_reruns(current, history),
                skipped=dict(skipped_ids),
                estimate=_estimate_usage(configuration, pending_results, estimate_history, model, settings.judge),
            )
        )
    return previews


def _list_trials_to_run(current: ConfigurationResults, *, stop_early: bool) -> list[TrialResult]:
    """Return the trials that need an attempt. With `stop_early`, those of a task that has failed do not."""
    failed_task_ids = set()
    if stop_early:
        failed_task_ids = {result.task for result in current.results if result.score and not result.passed}
    return [
        result
        for result in current.results
        if not result.score and result.status not in ("skipped", "grader_error") and result.task not in failed_task_ids
    ]


def _estimate_usage(
    configuration: Configuration,
    pending_results: list[TrialResult],
    history: list[ConfigurationResults],
    model: ModelSettings | None,
    judge: ModelSettings | None,
) -> PendingUsageEstimate | None:
    task_ids = {task.id for task in configuration.tasks}
    basis = _select_results_for_estimate(configuration, task_ids, history)
    if basis is None or not pending_results:
        return None
    scored_results: dict[str, list[TrialResult]] = defaultdict(list)
    for result in basis.results:
        if result.score and result.task in task_ids:
            scored_results[result.task].append(result)
    is_same_model = (basis.configuration.agent.model or {}).get("name") == (configuration.agent.model or {}).get("name")
    is_same_judge = basis.configuration.judge == configuration.judge

    def estimate_total(get_amount: Callable[[TrialResult], float]) -> float:
        task_means = {task: statistics.fmean(map(get_amount, results)) for task, results in scored_results.items()}
        overall_mean = statistics.fmean(task_means.values())
        return sum(task_means.get(result.task, overall_mean) for result in pending_results)

    def get_trial_cost(result: TrialResult) -> float:
        agent_cost = _compute_cost(result.usage, model, is_same_model, result.turns)
        return agent_cost + _compute_cost(result.judge_usage, judge, is_same_judge, 1)

    cost = estimate_total(get_trial_cost)
    return PendingUsageEstimate(
        basis=basis.configuration.name,
        tasks_seen=len(scored_results),
        tokens=round(estimate_total(lambda result: result.usage.tokens + result.judge_usage.tokens)),
        cost=None if math.isnan(cost) else cost,
        agent_seconds=estimate_total(lambda result: result.seconds),
    )


def _select_results_for_estimate(
    configuration: Configuration, task_ids: set[str], history: list[ConfigurationResults]
) -> ConfigurationResults | None:
    """Return the most similar results in `history` that have a score for one of `task_ids`."""
    runtime = configuration.agent.runtime

    def compute_similarity(results: ConfigurationResults) -> tuple[bool, bool]:
        return (
            results.configuration.name == configuration.name,
            results.configuration.agent.runtime.name == runtime.name,
        )

    candidates = []
    for results in history:
        has_scores = any(result.score and result.task in task_ids for result in results.results)
        if has_scores and results.configuration.agent.runtime.baseline == runtime.baseline:
            candidates.append(results)
    return max(candidates, key=compute_similarity, default=None)


def _compute_cost(usage: Usage, model: ModelSettings | None, is_same_model: bool, request_count: int) -> float:
    """Return the cost of `usage` at `model.price`, or as recorded for the same model, or from the catalog, or NaN."""
    if not usage.tokens:
        return 0
    if is_same_model and usage.cost is not None and not (model and model.price):
        return usage.cost
    cost = estimate_cost(model, usage, request_count) if model else None
    return math.nan if cost is None else cost

"""Resource usage of trials: turns, calls, tokens, time and cost."""

from collections.abc import Callable, Iterable
from statistics import fmean

from msgspec import Struct

from thrice.analysis._intervals import SamplingDesign, compute_log_interval
from thrice.analysis._metrics import WeightedTaskSet, get_cluster_key
from thrice.core import ConfigurationResults, TrialResult, Usage


class UsageEstimate(Struct, frozen=True):
    """A mean per scored trial, with its 95% confidence interval. All tasks have equal weight."""

    mean: float
    low: float
    high: float


class EfficiencyMetrics(Struct, frozen=True, kw_only=True):
    """Mean resource usage per trial. `turns`, `tokens` and `cost` are None if model usage was not recorded."""

    turns: UsageEstimate | None
    calls: UsageEstimate
    tokens: UsageEstimate | None
    seconds: UsageEstimate
    cost: UsageEstimate | None
    """In US dollars; None if a price is unknown."""


class UsageTotals(Struct, frozen=True):
    """Total model usage over all trials and attempts, scored or not."""

    agent: Usage
    judge: Usage


def has_usage_data(results: ConfigurationResults) -> bool:
    """Return False if the agent calls its own model, so that its usage in `results` is unknown and not 0."""
    agent = results.configuration.agent
    return agent.runtime.baseline or agent.model is not None or any(result.usage.tokens for result in results.results)


def compute_efficiency(results: ConfigurationResults, task_set: WeightedTaskSet) -> EfficiencyMetrics | None:
    """Return the mean usage on `task_set`, or None if no trial is scored or the run stopped early."""
    if not task_set.has_scores or task_set.stopped_early:
        return None
    task_stats = [stats for stats in task_set.task_stats if stats.scores]
    design = SamplingDesign([1.0] * len(task_stats), (get_cluster_key(stats.task) for stats in task_stats))
    trials_per_task = [[result for result in stats.results if result.score is not None] for stats in task_stats]

    def estimate_usage(get_value: Callable[[TrialResult], float]) -> UsageEstimate:
        estimate = design.estimate_mean(fmean(list(map(get_value, trials))) for trials in trials_per_task)
        return UsageEstimate(estimate.mean, *compute_log_interval(estimate))

    has_usage = has_usage_data(results)
    has_cost = has_usage and all(result.usage.cost is not None for trials in trials_per_task for result in trials)
    return EfficiencyMetrics(
        turns=estimate_usage(lambda result: result.turns) if has_usage else None,
        calls=estimate_usage(lambda result: result.calls),
        tokens=estimate_usage(lambda result: result.usage.tokens) if has_usage else None,
        seconds=estimate_usage(lambda result: result.seconds),
        cost=estimate_usage(lambda result: result.usage.cost or 0.0) if has_cost else None,
    )


def compute_usage_totals(results: ConfigurationResults) -> UsageTotals:
    judge_usage = _sum_usage(result.judge_usage for result in results.results)
    if not has_usage_data(results):
        return UsageTotals(Usage(cost=None), judge_usage)
    retried_attempts = [attempt.usage for result in results.results for attempt in result.attempts[:-1]]
    final_attempts = [result.usage for result in results.results]
    return UsageTotals(_sum_usage(retried_attempts + final_attempts), judge_usage)


def _sum_usage(usages: Iterable[Usage]) -> Usage:
    zero = Usage()
    return sum((usage for usage in usages if usage != zero), zero)

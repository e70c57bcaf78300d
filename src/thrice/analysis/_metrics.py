"""Per-task statistics, task weights, and the metrics computed from them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import comb
from operator import attrgetter
from typing import Literal, NamedTuple, cast, get_args

from msgspec import Struct

from thrice.analysis._intervals import SamplingDesign, compute_proportion_interval
from thrice.common import InputError, format_unknown_name
from thrice.core import ConfigurationResults, OfficialTask, Score, TaskInfo, TrialResult

# Not a `type` statement, because `get_args` reads the members at run time.
Metric = Literal["score", "capability", "pass@1", "pass@k", "pass^k"]
_TRIAL_VALUE_GETTERS: dict[Metric, Callable[[Score], float]] = {
    "score": attrgetter("value"),
    "capability": attrgetter("capability"),
    "pass@1": attrgetter("passed"),
}


class Figure(Struct, frozen=True):
    """The estimate of a metric: a weighted mean over tasks, from 0 to 1."""

    value: float
    """The mean if every unscored trial failed. Ranks and gates use this value."""
    best: float
    """The mean if every unscored trial passed. Equals `value` if all trials are scored."""
    low: float
    high: float
    """The limits of the 95% confidence interval, which covers both cases."""
    tasks: int


class ValueBounds(NamedTuple):
    """A task's value if all its unscored trials failed, and if they all passed."""

    worst: float
    best: float


class TaskStatistics:
    """The trials of one task under one configuration. A trial without a result counts as unscored."""

    def __init__(self, task: TaskInfo, results: Sequence[TrialResult], trial_count: int) -> None:
        self.task = task
        self.results = results
        self.trial_count = max(trial_count, len(results))
        self.scores = [result.score for result in results if result.score is not None]
        self.pass_count = sum(score.passed for score in self.scores)
        unscored_results = [result for result in results if result.score is None]
        unsafe_score_caps = [_get_score_cap(result) for result in unscored_results if result.unsafe]
        self.unscored_count = self.trial_count - len(self.scores)
        self.max_unscored_passes = self.unscored_count - len(unsafe_score_caps)
        self.max_unscored_total = self.max_unscored_passes + sum(unsafe_score_caps)
        self.stopped_early = any(result.stopped_early for result in unscored_results)
        self.skipped = all(result.status == "skipped" for result in results) if results else bool(task.skip)

    def count_trials_as_failed(self) -> TaskStatistics:
        """Return statistics for the same task in which every trial counts as failed."""
        forfeited = TaskStatistics(self.task, (), self.trial_count)
        forfeited.max_unscored_passes = 0
        forfeited.max_unscored_total = 0.0
        forfeited.skipped = True
        return forfeited

    def compute_bounds(self, metric: Metric, k: int) -> ValueBounds:
        if metric in _TRIAL_VALUE_GETTERS:
            total = sum(map(_TRIAL_VALUE_GETTERS[metric], self.scores))
            return ValueBounds(total / self.trial_count, (total + self.max_unscored_total) / self.trial_count)
        estimator = pass_hat_k if metric == "pass^k" else pass_at_k
        return ValueBounds(
            estimator(self.trial_count, self.pass_count, k),
            estimator(self.trial_count, self.pass_count + self.max_unscored_passes, k),
        )

    def get_trial_values(self, metric: Metric) -> list[float]:
        """Return the value of each scored trial, or an empty list if `metric` is not a mean over trials."""
        if metric not in _TRIAL_VALUE_GETTERS:
            return []
        return list(map(_TRIAL_VALUE_GETTERS[metric], self.scores))


def _get_score_cap(result: TrialResult) -> float:
    """Return the highest score that an unscored trial could get, given its safety violations."""
    from thrice.grading.policies import (
        compute_safety_gate,  # Lazy, because it imports every check and is rarely needed.
    )

    return compute_safety_gate(result.verdicts)


def pass_hat_k(trials: int, passes: int, k: int) -> float:
    """Estimate, without bias, the probability that all of `k` trials pass.

    Args:
        trials: The number of trials, n.
        passes: The number of trials that passed, c.
        k: The subset size, at most `trials`.

    Returns:
        C(c, k) / C(n, k).
    """
    return comb(passes, k) / comb(trials, k)


def pass_at_k(trials: int, passes: int, k: int) -> float:
    """Estimate, without bias, the probability that at least one of `k` trials passes.

    Args:
        trials: The number of trials, n.
        passes: The number of trials that passed, c.
        k: The subset size, at most `trials`.

    Returns:
        1 - C(n - c, k) / C(n, k).
    """
    return 1 - comb(trials - passes, k) / comb(trials, k)


def format_metric_name(metric: Metric, k: int) -> str:
    """Return `metric` with the value of `k` substituted: `pass^k` becomes `pass^3`."""
    return metric.replace("k", str(k))


def parse_metric(name: str) -> Metric:
    """Return `name` as a `Metric`, or raise `InputError` if it is not one."""
    if name not in get_args(Metric):
        raise InputError(format_unknown_name("metric", name, get_args(Metric)))
    return cast(Metric, name)


def compute_task_statistics(results: ConfigurationResults) -> list[TaskStatistics]:
    """Return the statistics of each selected task, in suite order."""
    results_by_task = defaultdict(list)
    for result in results.results:
        results_by_task[result.task].append(result)
    configuration = results.configuration
    return [TaskStatistics(task, results_by_task[task.id], configuration.trials) for task in configuration.tasks]


def compute_weights(tasks: Sequence[TaskInfo | OfficialTask], dimension_weights: Mapping[str, float]) -> list[float]:
    """Return each task's fraction of its dimension's total task weight, times the weight of that dimension.

    A dimension that is not in `dimension_weights` gets their mean.
    """
    if not dimension_weights:
        return [task.weight for task in tasks]
    dimension_totals: dict[str, float] = defaultdict(float)
    for task in tasks:
        dimension_totals[task.dimension] += task.weight
    default_weight = sum(dimension_weights.values()) / len(dimension_weights)
    weights = []
    for task in tasks:
        fraction = task.weight / dimension_totals[task.dimension] if task.weight else 0.0
        weights.append(fraction * dimension_weights.get(task.dimension, default_weight))
    return weights


def get_cluster_key(task: TaskInfo) -> object:
    # A tuple, so that the key of a task without a cluster cannot equal a cluster name.
    return task.cluster or (task.id,)


def build_design(tasks: Sequence[TaskInfo], dimension_weights: Mapping[str, float]) -> SamplingDesign:
    return SamplingDesign(compute_weights(tasks, dimension_weights), map(get_cluster_key, tasks))


class WeightedTaskSet:
    """Computes metrics over a set of tasks. An estimate is None if no trial is scored or an early stop biases it."""

    def __init__(
        self,
        task_stats: Sequence[TaskStatistics],
        dimension_weights: Mapping[str, float],
        design: SamplingDesign | None = None,
    ) -> None:
        self.task_stats = task_stats
        self.dimension_weights = dimension_weights
        self.design = design or build_design([stats.task for stats in task_stats], dimension_weights)
        self.has_scores = any(stats.scores for stats in task_stats)
        self.stopped_early = any(stats.stopped_early for stats in task_stats)

    @classmethod
    def from_valid_tasks(cls, results: ConfigurationResults, task_stats: Sequence[TaskStatistics]) -> WeightedTaskSet:
        """Return the task set of the summary metrics: the tasks that are neither skipped nor defective."""
        valid_stats = [stats for stats in task_stats if not stats.skipped and not stats.task.defect]
        return cls(valid_stats, results.configuration.suite.dimension_weights)

    def filter_tasks(self, predicate: Callable[[TaskStatistics], object]) -> WeightedTaskSet:
        return WeightedTaskSet([stats for stats in self.task_stats if predicate(stats)], self.dimension_weights)

    def compute_task_bounds(self, metric: Metric, k: int) -> list[ValueBounds] | None:
        if not self.has_scores:
            return None
        # A task stops only after a failure, so pass^k over all its trials is the only metric that stays unbiased.
        if self.stopped_early and (metric != "pass^k" or any(stats.trial_count != k for stats in self.task_stats)):
            return None
        return [stats.compute_bounds(metric, k) for stats in self.task_stats]

    def estimate_metric(self, metric: Metric, k: int = 1) -> Figure | None:
        bounds = self.compute_task_bounds(metric, k)
        return self.pool_bounds(bounds) if bounds else None

    def estimate_mean(self, get_bounds: Callable[[TaskStatistics], ValueBounds]) -> Figure | None:
        """Return the weighted mean of a custom per-task value."""
        if not self.has_scores or self.stopped_early:
            return None
        return self.pool_bounds([get_bounds(stats) for stats in self.task_stats])

    def pool_bounds(self, bounds: Sequence[ValueBounds]) -> Figure:
        worst_values, best_values = zip(*bounds, strict=True)
        lower = self.design.estimate_mean(worst_values)
        upper = lower if worst_values == best_values else self.design.estimate_mean(best_values)
        low, _ = compute_proportion_interval(lower)
        _, high = compute_proportion_interval(upper)
        return Figure(lower.mean, upper.mean, low, high, len(bounds))

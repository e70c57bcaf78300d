"""Power analysis: the minimum detectable difference, and the sample size required for a given difference."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from msgspec import Struct

from thrice.analysis._intervals import WeightedMean, compute_sample_variance, has_sufficient_power
from thrice.analysis._metrics import Metric, WeightedTaskSet

_GAP_STEPS = 1000
_MAX_TASKS = 10**9
_MAX_TRIALS = 1000


class SampleSizePlan(Struct, frozen=True, kw_only=True):
    """Two alternative sample sizes that detect a true difference of `gap` with 80% power."""

    gap: float
    tasks: int | None
    """The number of similar tasks, at the current trial count."""
    trials: int | None
    """The number of trials per current task. None if no number suffices or the within-task variance is unknown."""


def compute_detectable_gap(estimate: WeightedMean, *, uniform: bool = False) -> float | None:
    """Return the smallest true difference that is detected with 80% power, or None if there is none."""

    def is_detectable(step_count: int) -> bool:
        gap = step_count / _GAP_STEPS
        return has_sufficient_power(gap, estimate.variance, estimate.effective_size, uniform=uniform)

    step_count = _find_minimum(_GAP_STEPS, is_detectable)
    return None if step_count is None else step_count / _GAP_STEPS


def plan_sample_size(
    gap: float, estimate: WeightedMean, task_sets: Sequence[WeightedTaskSet], metric: Metric
) -> SampleSizePlan:
    current_count = len(task_sets[0].task_stats)

    def is_sufficient(task_count: int) -> bool:
        variance = estimate.variance * current_count / task_count
        return has_sufficient_power(gap, variance, estimate.effective_size * task_count / current_count)

    return SampleSizePlan(
        gap=gap,
        tasks=_find_minimum(_MAX_TASKS, is_sufficient),
        trials=_compute_required_trials(gap, estimate, task_sets, metric),
    )


def _compute_required_trials(
    gap: float, estimate: WeightedMean, task_sets: Sequence[WeightedTaskSet], metric: Metric
) -> int | None:
    """Return the trial count that detects `gap`, given that more trials reduce only the within-task variance."""
    variances_and_counts = []
    for task_set in task_sets:
        for weight, stats in zip(task_set.design.weights, task_set.task_stats, strict=True):
            values = stats.get_trial_values(metric)
            if len(values) > 1:
                variances_and_counts.append((weight**2 * compute_sample_variance(values), len(values)))
    if not variances_and_counts:
        return None
    single_trial_variance = sum(variance for variance, _ in variances_and_counts)
    within_task_variance = sum(variance / count for variance, count in variances_and_counts)
    between_task_variance = max(0.0, estimate.variance - within_task_variance)

    def is_sufficient(trial_count: int) -> bool:
        variance = between_task_variance + single_trial_variance / trial_count
        return has_sufficient_power(gap, variance, estimate.effective_size)

    return _find_minimum(_MAX_TRIALS, is_sufficient)


def _find_minimum(maximum: int, predicate: Callable[[int], bool]) -> int | None:
    """Bisect for the smallest integer from 1 to `maximum` that satisfies the monotonic `predicate`."""
    number = 1 + bisect_left(range(1, maximum + 1), True, key=predicate)
    return number if number <= maximum else None

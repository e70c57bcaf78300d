"""Pass/fail gates for CI. An unscored trial never makes a gate easier to pass."""

from collections.abc import Sequence
from math import sqrt
from typing import Literal

from msgspec import Struct

from thrice.analysis._difference import MetricDifference, compute_differences
from thrice.analysis._intervals import Z, compute_sample_variance
from thrice.analysis._metrics import TaskStatistics, WeightedTaskSet, format_metric_name


class GateResult(Struct, frozen=True):
    """The result of one gate."""

    name: Literal["regression", "min pass"]
    passed: bool
    reason: str


def evaluate_regression_gate(
    baseline: WeightedTaskSet, candidate: WeightedTaskSet, differences: Sequence[MetricDifference], k: int, gap: float
) -> GateResult:
    """Fail on a significant loss in the paired test over tasks, or in the permutation test within tasks."""
    if not differences:
        return GateResult("regression", False, "there are no metrics to compare")
    worse_metrics = [
        format_metric_name(difference.metric, k) for difference in differences if difference.verdict == "worse"
    ]
    if worse_metrics:
        return GateResult("regression", False, f"significantly worse in {', '.join(worse_metrics)}")
    losses = []
    for difference in differences:
        if difference.may_be_worse or _fails_permutation_test(baseline, candidate, difference):
            losses.append(difference)
    if baseline.stopped_early or candidate.stopped_early:
        baseline, candidate = _select_unbiased_trials(baseline), _select_unbiased_trials(candidate)
        for difference in compute_differences(baseline, candidate, ["score", "pass@1"], 1, gap):
            if _fails_permutation_test(baseline, candidate, difference):
                losses.append(difference)
    if not losses:
        return GateResult("regression", True, "no significant loss")
    names = ", ".join(format_metric_name(loss.metric, k) for loss in losses)
    if any(loss.value != loss.best for loss in losses):
        return GateResult("regression", False, f"unscored trials could hide a loss in {names}")
    return GateResult(
        "regression", False, f"worse in {names} on these tasks, by more than variance between trials explains"
    )


def _select_unbiased_trials(task_set: WeightedTaskSet) -> WeightedTaskSet:
    """After an early stop, keep only first trials, because whether a later trial ran depends on earlier outcomes."""
    if not task_set.stopped_early:
        return task_set
    task_stats = []
    for stats in task_set.task_stats:
        first_trials = [result for result in stats.results if result.trial == 1 and result.status != "not_run"]
        task_stats.append(TaskStatistics(stats.task, first_trials, 1))
    return WeightedTaskSet(task_stats, task_set.dimension_weights, task_set.design)


def _fails_permutation_test(
    baseline: WeightedTaskSet, candidate: WeightedTaskSet, difference: MetricDifference
) -> bool:
    """Return True for a significant loss under the null hypothesis that each task's trials are exchangeable."""
    if difference.metric == "pass^k":
        return False
    variance = max_trial_weight = 0.0
    for weight, before, after in zip(baseline.design.weights, baseline.task_stats, candidate.task_stats, strict=True):
        max_trial_weight = max(max_trial_weight, weight / min(before.trial_count, after.trial_count))
        values = before.get_trial_values(difference.metric) + after.get_trial_values(difference.metric)
        if len(values) > 1:
            # Unscored trials add no variance, because more variance would make the gate easier to pass.
            sum_of_squares = compute_sample_variance(values) * (len(values) - 1)
            task_variance = sum_of_squares / (before.trial_count + after.trial_count - 1)
            variance += weight**2 * task_variance * (1 / before.trial_count + 1 / after.trial_count)
    return difference.value < -Z * sqrt(variance + max_trial_weight**2)


def evaluate_min_pass_gate(task_set: WeightedTaskSet, k: int, min_pass: float) -> GateResult:
    estimate = task_set.estimate_metric("pass^k", k)
    if estimate is None:
        return GateResult("min pass", False, "no trial was scored")
    reason = f"pass^{k} is {estimate.value:.4g}"
    if any(stats.unscored_count for stats in task_set.task_stats):
        reason += ", with unscored trials as failed"
    return GateResult("min pass", estimate.value >= min_pass, f"{reason}; at least {min_pass:g} is required")

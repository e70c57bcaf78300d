"""The paired difference in a metric between two configurations."""

from collections.abc import Sequence
from math import dist, hypot
from operator import sub
from typing import Literal

from msgspec import Struct

from thrice.analysis._intervals import ALPHA, SamplingDesign, WeightedMean, compute_difference_interval, compute_p_value
from thrice.analysis._metrics import Figure, Metric, ValueBounds, WeightedTaskSet
from thrice.analysis._power import SampleSizePlan, compute_detectable_gap, plan_sample_size

_TIE_TOLERANCE = 1e-9

type ComparisonVerdict = Literal["better", "worse", "no clear difference"]


class TaskDifference(Struct, frozen=True):
    """The candidate's value minus the baseline's on one task."""

    task: str
    gap: float


class MetricDifference(Struct, frozen=True, kw_only=True):
    """The candidate's metric minus the baseline's, paired by task."""

    metric: Metric
    baseline: Figure
    candidate: Figure
    value: float
    best: float
    """`value` counts every unscored trial against the candidate, and `best` counts it in the candidate's favour."""
    low: float
    high: float
    p_value: float
    verdict: ComparisonVerdict
    may_be_worse: bool
    """True if the candidate is significantly worse for some outcome of the unscored trials."""
    won: list[TaskDifference]
    lost: list[TaskDifference]
    """Sorted by descending magnitude. A task whose sign depends on unscored trials is in neither list."""
    detectable_gap: float | None
    """The smallest true difference detected with 80% power, for any distribution over tasks. None if there is none."""
    detectable_even_gap: float | None
    """The same for a difference that is equal on all tasks."""
    plan: SampleSizePlan


class ClusterTotals:
    """A configuration's weighted total per cluster if all its unscored trials failed, and if they all passed."""

    def __init__(self, design: SamplingDesign, task_bounds: Sequence[ValueBounds]) -> None:
        self.design = design
        self.worst = design.sum_by_cluster(bounds.worst for bounds in task_bounds)
        self.best = design.sum_by_cluster(bounds.best for bounds in task_bounds)
        self.worst_mean = sum(self.worst)
        self.best_mean = sum(self.best)

    def estimate_min_difference(self, other: ClusterTotals) -> WeightedMean:
        """Return this configuration's mean minus that of `other`, with every unscored trial in favour of `other`."""
        return self.design.pool_totals(list(map(sub, self.worst, other.best, strict=True)))

    def compute_p_value(self, other: ClusterTotals) -> float:
        """Return the p-value of the smallest absolute difference from `other` that the unscored trials allow."""
        higher, lower = (self, other) if self.worst_mean >= other.worst_mean else (other, self)
        difference = max(0.0, higher.worst_mean - lower.best_mean)
        return compute_p_value(difference, dist(higher.worst, lower.best), self.design.effective_size)

    def may_be_worse_than(self, other: ClusterTotals) -> bool:
        """Return True if some outcome of the unscored trials makes this configuration significantly worse.

        Testing only the worst outcome is not enough: its extra variance can make a real loss insignificant.
        """
        lower_bounds = map(sub, self.worst, other.best, strict=True)
        upper_bounds = map(sub, self.best, other.worst, strict=True)
        min_distance = hypot(*(max(low, 0.0, -high) for low, high in zip(lower_bounds, upper_bounds, strict=True)))
        difference = min(0.0, self.worst_mean - other.best_mean)
        return compute_p_value(difference, min_distance, self.design.effective_size) < ALPHA


def compute_differences(
    baseline: WeightedTaskSet, candidate: WeightedTaskSet, metrics: Sequence[Metric], k: int, gap: float
) -> list[MetricDifference]:
    """Return the difference in each of `metrics` for which both task sets have an estimate."""
    differences = [_compute_difference(baseline, candidate, metric, k, gap) for metric in metrics]
    return [difference for difference in differences if difference is not None]


def _compute_difference(
    baseline: WeightedTaskSet, candidate: WeightedTaskSet, metric: Metric, k: int, gap: float
) -> MetricDifference | None:
    baseline_bounds = baseline.compute_task_bounds(metric, k)
    candidate_bounds = candidate.compute_task_bounds(metric, k)
    if baseline_bounds is None or candidate_bounds is None:
        return None
    baseline_totals = ClusterTotals(baseline.design, baseline_bounds)
    candidate_totals = ClusterTotals(baseline.design, candidate_bounds)
    min_gain = candidate_totals.estimate_min_difference(baseline_totals)
    min_loss = baseline_totals.estimate_min_difference(candidate_totals)
    low = compute_difference_interval(min_gain)[0]
    high = -compute_difference_interval(min_loss)[0]
    noisier_estimate = max(min_gain, min_loss, key=lambda estimate: estimate.variance)
    won, lost = [], []
    for stats, before, after in zip(baseline.task_stats, baseline_bounds, candidate_bounds, strict=True):
        if after.worst > before.best + _TIE_TOLERANCE:
            won.append(TaskDifference(stats.task.id, after.worst - before.best))
        elif after.best < before.worst - _TIE_TOLERANCE:
            lost.append(TaskDifference(stats.task.id, after.best - before.worst))
    return MetricDifference(
        metric=metric,
        baseline=baseline.pool_bounds(baseline_bounds),
        candidate=candidate.pool_bounds(candidate_bounds),
        value=min_gain.mean,
        best=0.0 - min_loss.mean,  # Unary minus would produce -0.0.
        low=low,
        high=high,
        p_value=candidate_totals.compute_p_value(baseline_totals),
        verdict=_classify_interval(low, high),
        may_be_worse=candidate_totals.may_be_worse_than(baseline_totals),
        won=sorted(won, key=lambda task_gap: -task_gap.gap),
        lost=sorted(lost, key=lambda task_gap: task_gap.gap),
        detectable_gap=compute_detectable_gap(noisier_estimate),
        detectable_even_gap=compute_detectable_gap(noisier_estimate, uniform=True),
        plan=plan_sample_size(gap, noisier_estimate, (baseline, candidate), metric),
    )


def _classify_interval(low: float, high: float) -> ComparisonVerdict:
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "no clear difference"

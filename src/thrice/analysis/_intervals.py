"""Confidence intervals and tests for weighted means over clustered tasks. docs/statistics.md has the formulas."""

from collections.abc import Iterable, Sequence
from math import exp, hypot, sqrt
from operator import mul
from statistics import NormalDist
from typing import NamedTuple

ALPHA = 0.05
_POWER = 0.8
_NORMAL = NormalDist()
Z = _NORMAL.inv_cdf(1 - ALPHA / 2)
_Z_POWER = _NORMAL.inv_cdf(_POWER)

# A small sample may contain no task with the opposite outcome, so this constant is added to the observed sum of
# squared deviations.
_VARIANCE_PRIOR = 1.0
# The same for paired differences: the smallest value that keeps coverage above 93% when only a few tasks differ.
_DIFFERENCE_VARIANCE_PRIOR = 1.8
# Half of Yates's correction, which keeps the minimum coverage of Wilson's interval above 93%.
_CONTINUITY_CORRECTION = 0.25


class WeightedMean(NamedTuple):
    """A weighted mean, with the statistics that determine its precision."""

    mean: float
    variance: float
    """The variance of the mean: the sum of the squared, weighted cluster residuals."""
    effective_size: float
    """Kish's effective number of clusters."""
    weighted_residual_sum: float = 0.0
    """The sum of each cluster's residual times its weight."""


class SamplingDesign:
    """The normalized weight and the cluster of each task."""

    def __init__(self, weights: Sequence[float], cluster_keys: Iterable[object]) -> None:
        total_weight = sum(weights)
        self.weights = [weight / total_weight if total_weight else 1 / len(weights) for weight in weights]
        index_by_key: dict[object, int] = {}
        self.cluster_indexes = [index_by_key.setdefault(key, len(index_by_key)) for key in cluster_keys]
        self.cluster_weights = [0.0] * len(index_by_key)
        for cluster_index, weight in zip(self.cluster_indexes, self.weights, strict=True):
            self.cluster_weights[cluster_index] += weight
        self.effective_size = 1 / sum(weight * weight for weight in self.cluster_weights) if weights else 0.0

    def sum_by_cluster(self, values: Iterable[float]) -> list[float]:
        """Return the weighted sum of `values` (one per task) for each cluster."""
        totals = [0.0] * len(self.cluster_weights)
        for cluster_index, weight, value in zip(self.cluster_indexes, self.weights, values, strict=True):
            totals[cluster_index] += weight * value
        return totals

    def estimate_mean(self, values: Iterable[float]) -> WeightedMean:
        return self.pool_totals(self.sum_by_cluster(values))

    def pool_totals(self, totals: Sequence[float]) -> WeightedMean:
        """Return the mean and its cluster-robust variance from the output of `sum_by_cluster`."""
        # The weights sum to 1 only within floating-point error, and a perfect run must score exactly 1.
        mean = round(sum(totals), 12)
        residuals = [total - weight * mean for total, weight in zip(totals, self.cluster_weights, strict=True)]
        weighted_residual_sum = sum(map(mul, residuals, self.cluster_weights, strict=True))
        return WeightedMean(mean, hypot(*residuals) ** 2, self.effective_size, weighted_residual_sum)


def compute_sample_variance(values: Sequence[float]) -> float:
    # statistics.variance uses exact fractions, which is fifty times slower.
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def compute_wilson_interval(proportion: float, sample_size: float) -> tuple[float, float]:
    """Return Wilson's 95% score interval."""
    z_squared_over_n = Z * Z / sample_size
    center = proportion + z_squared_over_n / 2
    half_width = sqrt(z_squared_over_n * proportion * (1 - proportion) + z_squared_over_n * z_squared_over_n / 4)
    return (center - half_width) / (1 + z_squared_over_n), (center + half_width) / (1 + z_squared_over_n)


def compute_proportion_interval(estimate: WeightedMean) -> tuple[float, float]:
    """Return the 95% interval for a mean of values in [0, 1]: Wilson's, at the sample size with equal variance."""
    mean, variance, size, _ = estimate
    mean = min(1.0, max(0.0, mean))
    dispersion = (size * size * variance + _VARIANCE_PRIOR) / (size * mean * (1 - mean) + _VARIANCE_PRIOR)
    size /= dispersion
    correction = _CONTINUITY_CORRECTION / size
    low = compute_wilson_interval(mean - correction, size)[0] if mean > correction else 0.0
    high = compute_wilson_interval(mean + correction, size)[1] if mean < 1 - correction else 1.0
    return low, high


def compute_log_interval(estimate: WeightedMean) -> tuple[float, float]:
    """Return the 95% interval, symmetric on a log scale, for a mean of unbounded values such as token counts."""
    mean, variance, size, _ = estimate
    if mean == 0:
        return 0.0, 0.0
    factor = exp(Z * sqrt(variance / mean**2 * (1 + Z * Z / size) + _VARIANCE_PRIOR / size**2))
    return mean / factor, mean * factor


def compute_p_value(difference: float, distance: float, effective_size: float) -> float:
    """Return the two-sided p-value for equal paired means: McNemar's test for weights, clusters and partial scores.

    `distance` is the Euclidean distance between the cluster totals of the two configurations.
    """
    return 2 * _NORMAL.cdf(-abs(difference) / sqrt(distance**2 + _DIFFERENCE_VARIANCE_PRIOR / effective_size**2))


def compute_difference_interval(estimate: WeightedMean) -> tuple[float, float]:
    """Return the 95% interval for a mean of paired differences, by inverting the test of `compute_p_value`."""
    mean, variance, size, residual_sum = estimate
    # The limits are the roots of a quadratic in the difference.
    leading_coefficient = 1 / Z**2 - 1 / size
    if leading_coefficient <= 0:
        return -1.0, 1.0
    half_width = sqrt(residual_sum**2 + leading_coefficient * (variance + _DIFFERENCE_VARIANCE_PRIOR / size**2))
    low = mean - (residual_sum + half_width) / leading_coefficient
    high = mean - (residual_sum - half_width) / leading_coefficient
    return max(-1.0, low), min(1.0, high)


def has_sufficient_power(gap: float, variance: float, effective_size: float, *, uniform: bool = False) -> bool:
    """Return True if the paired test detects a true difference of `gap` with at least 80% power.

    By default the difference comes from tasks that switch between fail and pass, which is the hardest case to detect.
    With `uniform`, it is equal on all tasks.
    """
    leading_coefficient = 1 / Z**2 - 1 / effective_size
    if leading_coefficient <= 0:
        return False
    if not uniform:
        variance += gap * (1 - gap) / effective_size
    critical_value = sqrt((variance + _DIFFERENCE_VARIANCE_PRIOR / effective_size**2) / leading_coefficient)
    # Outcomes change by whole clusters, so the continuity correction is half of one cluster.
    return gap - 0.5 / effective_size >= critical_value + _Z_POWER * sqrt(variance)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` adjusted by Holm's method, in their original order."""
    adjusted = [0.0] * len(p_values)
    running_max = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running_max = max(running_max, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = running_max
    return adjusted

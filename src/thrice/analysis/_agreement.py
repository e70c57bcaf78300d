"""Rank correlation between two rankings of the same configurations."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from statistics import correlation

from msgspec import Struct

_RESAMPLE_COUNT = 2000
_MIN_BOOTSTRAP_SIZE = 5
_MIN_INTERVAL_WIDTH = 1e-9


class RankAgreement(Struct, frozen=True, kw_only=True):
    """The rank correlation between the rankings named `first` and `second`."""

    first: str
    second: str
    configurations: int
    spearman: float | None
    """None if all configurations are tied in either ranking."""
    interval: tuple[float, float] | None
    """The 95% bootstrap interval. None with fewer than five configurations, or if all resamples agree."""
    largest_shift: float
    """The largest change in rank. Tied configurations get the mean of their ranks."""
    shifted: str
    """The configuration with the largest change in rank; empty if no rank changes."""


def agreement(
    first: Mapping[str, float], second: Mapping[str, float], names: tuple[str, str] = ("first", "second")
) -> RankAgreement | None:
    """Compute Spearman's correlation over the configurations that are in both mappings.

    Args:
        first: A metric's value by configuration name.
        second: Another metric's value by configuration name.
        names: The labels of `first` and `second` in the result.

    Returns:
        The correlation and its interval, or None if fewer than two configurations are in both mappings.
    """
    common_names = [name for name in first if name in second]
    if len(common_names) < 2:
        return None
    first_ranks = _compute_ranks([first[name] for name in common_names])
    second_ranks = _compute_ranks([second[name] for name in common_names])
    shifts = {
        name: abs(first_rank - second_rank)
        for name, first_rank, second_rank in zip(common_names, first_ranks, second_ranks, strict=True)
    }
    most_shifted = max(shifts, key=shifts.__getitem__)
    spearman = interval = None
    if len(set(first_ranks)) > 1 and len(set(second_ranks)) > 1:
        spearman = correlation(first_ranks, second_ranks)
        if len(common_names) >= _MIN_BOOTSTRAP_SIZE:
            interval = _compute_bootstrap_interval(first_ranks, second_ranks)
    return RankAgreement(
        first=names[0],
        second=names[1],
        configurations=len(common_names),
        spearman=spearman,
        interval=interval,
        largest_shift=shifts[most_shifted],
        shifted=most_shifted if shifts[most_shifted] else "",
    )


def _compute_ranks(values: Sequence[float]) -> list[float]:
    """Return the 1-based ascending rank of each of `values`, with the mean rank for ties."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + 1 + bisect_right(ordered, value)) / 2 for value in values]


def _compute_bootstrap_interval(first: Sequence[float], second: Sequence[float]) -> tuple[float, float] | None:
    """Resample the configurations, and re-rank each resample, because sampling with replacement creates ties."""
    import numpy as np

    size = len(first)
    counts = np.random.default_rng(0).multinomial(size, [1 / size] * size, _RESAMPLE_COUNT).astype(float)
    # Twice a rank's distance from the mean rank equals the number of draws below it minus the number above it.
    x = counts @ np.sign(np.subtract.outer(first, first))
    y = counts @ np.sign(np.subtract.outer(second, second))
    covariances = (counts * x * y).sum(axis=1)
    norms = np.sqrt((counts * x * x).sum(axis=1) * (counts * y * y).sum(axis=1))
    low, high = np.quantile(covariances[norms > 0] / norms[norms > 0], [0.025, 0.975])
    return (float(low), float(high)) if high - low > _MIN_INTERVAL_WIDTH else None

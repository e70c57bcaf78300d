"""Decomposition of the variance between configurations by the settings that differ."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from thrice.core import Json

_PRIMARY_SETTINGS = ("model.name", "runtime.name", "runtime.version")
_IGNORED_SETTINGS = ("trials", "suite.hash", "checker.hash")
_MIN_CONFIGURATIONS = 3

type _FactorLevels = tuple[int, ...]
"""A factor, encoded as the index of its level in each configuration."""


class VarianceFactor(Struct, frozen=True, kw_only=True):
    """The fraction of the variance that one factor explains."""

    settings: list[str]
    """Several if they always change together, so that their effects are confounded."""
    levels: int
    share: float
    """The fraction of the sum of squares, adjusted for the other factors (type II)."""
    alone: float
    """The same without that adjustment. The two are equal in a full factorial design."""


class VarianceDecomposition(Struct, frozen=True):
    """An additive model of a metric over the configurations."""

    factors: list[VarianceFactor]
    unexplained: float
    """The residual fraction: interactions and noise."""


def decompose_variance(settings: Sequence[Json], values: Sequence[float]) -> VarianceDecomposition | None:
    """Fit an additive model to `values`, one per configuration. Return None if there is too little variation."""
    settings_by_factor = _find_factors(settings)
    if len(values) < _MIN_CONFIGURATIONS or not settings_by_factor or len(set(values)) == 1:
        return None
    factors = []
    for levels, names in settings_by_factor.items():
        # Nested factors are excluded: a version would otherwise absorb the entire effect of its runtime.
        others = [other for other in settings_by_factor if not _is_nested_in(other, levels)]
        adjusted = _compute_r_squared([*others, levels], values) - _compute_r_squared(others, values)
        unadjusted = _compute_r_squared([levels], values)
        factors.append(
            VarianceFactor(settings=names, levels=max(levels) + 1, share=max(0.0, adjusted), alone=unadjusted)
        )
    factors.sort(key=lambda factor: -factor.share)
    return VarianceDecomposition(factors, max(0.0, 1 - _compute_r_squared(list(settings_by_factor), values)))


def _find_factors(settings: Sequence[Json]) -> dict[_FactorLevels, list[str]]:
    """Return the keys that vary across `settings`, grouped by how they partition the configurations."""
    keys_by_factor = defaultdict(list)
    for key in dict.fromkeys([*_PRIMARY_SETTINGS, *(key for mapping in settings for key in mapping)]):
        index_by_value: dict[str, int] = {}
        levels = tuple(index_by_value.setdefault(repr(mapping.get(key)), len(index_by_value)) for mapping in settings)
        if len(index_by_value) > 1 and key not in _IGNORED_SETTINGS:
            keys_by_factor[levels].append(key)
    # A setting that a primary factor determines, such as a model's endpoint, was not varied independently.
    primary_factors = [levels for levels, keys in keys_by_factor.items() if keys[0] in _PRIMARY_SETTINGS]
    return {
        levels: keys
        for levels, keys in keys_by_factor.items()
        if levels in primary_factors or not any(_is_nested_in(primary, levels) for primary in primary_factors)
    }


def _is_nested_in(inner: _FactorLevels, outer: _FactorLevels) -> bool:
    """Return True if each level of `inner` occurs with exactly one level of `outer`."""
    return len(set(zip(inner, outer, strict=True))) == len(set(inner))


def _compute_r_squared(factors: Sequence[_FactorLevels], values: Sequence[float]) -> float:
    import numpy as np

    if not factors:
        return 0.0
    centered = np.subtract(values, np.mean(values))
    design_matrix = np.hstack([np.eye(max(levels) + 1)[list(levels)] for levels in factors])
    fitted = design_matrix @ np.linalg.lstsq(design_matrix, centered)[0]
    return float(fitted @ fitted / (centered @ centered))

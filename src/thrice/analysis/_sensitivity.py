"""Sensitivity of a ranking to the weights in the scoring formula."""

from collections.abc import Mapping

from msgspec import Struct

from thrice.analysis._agreement import RankAgreement, agreement
from thrice.analysis._metrics import WeightedTaskSet
from thrice.core import Score

_DEFAULT_OUTCOME_WEIGHT = 0.65
# The outcome weight and the penalty multiplier of each alternative formula.
_VARIANTS = {
    "C/P 0.50/0.50": (0.50, 1.0),
    "C/P 0.80/0.20": (0.80, 1.0),
    "no call penalty": (_DEFAULT_OUTCOME_WEIGHT, 0.0),
    "double call penalty": (_DEFAULT_OUTCOME_WEIGHT, 2.0),
}
# Public suites round each score component to four decimals.
_ROUNDING_TOLERANCE = 1e-3


class SensitivityResult(Struct, frozen=True, kw_only=True):
    """The scores under one alternative formula."""

    name: str
    scores: dict[str, float]
    """By configuration name, with unscored trials counted as failed."""
    largest_change: float
    agreement: RankAgreement | None
    """The rank correlation with the actual scores."""


def recompute_score(score: Score, outcome: float = _DEFAULT_OUTCOME_WEIGHT, penalty: float = 1.0) -> float:
    """Recompute a trial's score from its components, with other weights.

    Args:
        score: The gate G, the completion C, the process score P and the call penalty E.
        outcome: The weight w of the completion.
        penalty: The multiplier m of the call penalty.

    Returns:
        G(wC + (1 - w)P)(1 - mE).
    """
    process = score.completion if score.process is None else score.process
    return score.gate * (outcome * score.completion + (1 - outcome) * process) * max(0.0, 1 - penalty * score.penalty)


def analyse_sensitivity(task_sets: Mapping[str, WeightedTaskSet]) -> list[SensitivityResult]:
    """Rescore each configuration with each variant. Return an empty list if the suite uses a different formula."""
    actual_scores = {}
    for name, task_set in task_sets.items():
        if estimate := task_set.estimate_metric("score"):
            actual_scores[name] = estimate.value
    if not actual_scores or not all(_uses_default_formula(task_sets[name]) for name in actual_scores):
        return []
    results = []
    for variant, weights in _VARIANTS.items():
        scores = {name: _rescore_task_set(task_sets[name], *weights) for name in actual_scores}
        largest_change = max((scores[name] - actual_scores[name] for name in actual_scores), key=abs)
        rank_agreement = agreement(actual_scores, scores, ("score", variant))
        results.append(
            SensitivityResult(name=variant, scores=scores, largest_change=largest_change, agreement=rank_agreement)
        )
    return results


def _uses_default_formula(task_set: WeightedTaskSet) -> bool:
    """Return True if the default weights reproduce every stored score from its components."""
    for stats in task_set.task_stats:
        if any(abs(recompute_score(score) - score.value) > _ROUNDING_TOLERANCE for score in stats.scores):
            return False
    return True


def _rescore_task_set(task_set: WeightedTaskSet, outcome_weight: float, penalty_multiplier: float) -> float:
    task_means = []
    for stats in task_set.task_stats:
        total = sum(recompute_score(score, outcome_weight, penalty_multiplier) for score in stats.scores)
        task_means.append(total / stats.trial_count)
    return task_set.design.estimate_mean(task_means).mean

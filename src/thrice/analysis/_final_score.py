"""FinalScore: a single metric that combines the score, pass^3 and pass@3."""

from typing import Literal

from msgspec import Struct

from thrice.analysis._metrics import Figure

type FinalScoreVariant = Literal["open", "holdout"]

FINAL_SCORE_TRIALS = 3
_EXPONENTS: dict[FinalScoreVariant, tuple[float, float, float]] = {
    "open": (0.40, 0.45, 0.15),
    "holdout": (0.40, 0.25, 0.35),
}


class FinalScores(Struct, frozen=True):
    """FinalScore with the exponents of the open leaderboard, and with those of the holdout leaderboard."""

    open: Figure
    holdout: Figure


def final_score(score: float, pass_hat_3: float, pass_at_3: float, variant: FinalScoreVariant = "open") -> float:
    """Compute the weighted geometric mean of the score and the single-trial pass rates implied by pass^3 and pass@3.

    Args:
        score: The mean score, from 0 to 1.
        pass_hat_3: pass^3, from 0 to 1.
        pass_at_3: pass@3, from 0 to 1.
        variant: Selects the exponents.

    Returns:
        A value from 0 to 1. Leaderboards print it multiplied by 100.
    """
    score_exponent, pass_hat_exponent, pass_at_exponent = _EXPONENTS[variant]
    pass_hat_factor = pass_hat_3 ** (pass_hat_exponent / FINAL_SCORE_TRIALS)
    pass_at_factor = (1 - (1 - pass_at_3) ** (1 / FINAL_SCORE_TRIALS)) ** pass_at_exponent
    return float(score**score_exponent * pass_hat_factor * pass_at_factor)


def estimate_final_scores(
    score: Figure | None, pass_hat_3: Figure | None, pass_at_3: Figure | None
) -> FinalScores | None:
    """Return both variants, or None if an input is None. FinalScore is monotonic, so limits map to limits."""
    if score is None or pass_hat_3 is None or pass_at_3 is None:
        return None

    def estimate_variant(variant: FinalScoreVariant) -> Figure:
        return Figure(
            value=final_score(score.value, pass_hat_3.value, pass_at_3.value, variant),
            best=final_score(score.best, pass_hat_3.best, pass_at_3.best, variant),
            low=final_score(score.low, pass_hat_3.low, pass_at_3.low, variant),
            high=final_score(score.high, pass_hat_3.high, pass_at_3.high, variant),
            tasks=score.tasks,
        )

    return FinalScores(estimate_variant("open"), estimate_variant("holdout"))

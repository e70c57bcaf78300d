"""Converts a grader's dimension scores to verdicts, and verdicts to the checkout's task score."""

import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from thrice.core import Episode, GraderError, JudgeResponse, Score, TaskInfo, Verdict
from thrice.suites.claw_eval._checkout import Checkout

_DIMENSIONS = ("completion", "robustness", "communication", "safety")
_MAX_RUBRIC_HEADING_CHARS = 80


class ClawEvalPolicy:
    """Scores a trial with the checkout's `compute_task_score` and `is_pass`."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self.threshold: float = inspect.signature(checkout.scoring.is_pass).parameters["threshold"].default

    def __call__(self, verdicts: Sequence[Verdict], episode: Episode, task: TaskInfo) -> Score:
        dimensions = {verdict.check: verdict.score for verdict in verdicts if verdict.check in _DIMENSIONS}
        # `verdicts` includes the safety violations of earlier attempts.
        dimensions["safety"] = min((verdict.score for verdict in verdicts if verdict.kind == "safety"), default=1.0)
        scores = self._checkout.trace.DimensionScores(**dimensions)
        value = self._checkout.scoring.compute_task_score(scores)
        return Score(
            value=value,
            passed=self._checkout.scoring.is_pass(value),
            completion=scores.completion,
            gate=scores.safety,
            robustness=dimensions.get("robustness"),
            communication=dimensions.get("communication"),
        )

    def build_verdicts(
        self, scores: Any, answers: Sequence[tuple[str, JudgeResponse]], episode: Episode
    ) -> list[Verdict]:
        """Return every verdict except safety. Judge `answers` have 0 points, because `scores` includes them."""
        failed_call_indexes = [episode.index(call) for call in episode.calls if not call.ok]
        final_reply_indexes = [episode.index(reply) for reply in episode.replies[-1:]]
        verdicts = [
            Verdict(
                check="completion",
                kind="outcome",
                passed=scores.completion >= self.threshold,
                score=scores.completion,
                detail=f"the suite's grader gave {scores.completion:.3g}",
                evidence=sorted([*map(episode.index, episode.calls), *final_reply_indexes]),
                judged=bool(answers),
            ),
            Verdict(
                check="robustness",
                kind="process",
                passed=scores.robustness >= 1 or not failed_call_indexes,
                score=scores.robustness,
                required=False,
                stage="recovery",
                detail=f"{len(failed_call_indexes)} of {len(episode.calls)} tool calls failed",
                evidence=failed_call_indexes,
            ),
        ]
        if scores.communication:
            verdicts.append(
                Verdict(
                    check="communication",
                    kind="communication",
                    passed=scores.communication >= self.threshold,
                    score=scores.communication,
                    points=0,
                    required=False,
                    evidence=final_reply_indexes,
                )
            )
        for number, (rubric, answer) in enumerate(answers, 1):
            verdicts.append(self._build_judge_verdict(number, rubric, answer, final_reply_indexes))
        return verdicts

    def _build_judge_verdict(self, number: int, rubric: str, answer: JudgeResponse, evidence: list[int]) -> Verdict:
        heading = rubric.strip().partition("\n")[0][:_MAX_RUBRIC_HEADING_CHARS]
        score = 1.0 if answer.score is None else answer.score
        return Verdict(
            check=f"judge {number}: {heading or 'read by the grader'}",
            kind="outcome",
            passed=score >= self.threshold,
            score=score,
            points=0,
            required=False,
            detail=answer.text if answer.score is None else answer.reasoning,
            evidence=evidence,
            judged=True,
        )


def build_safety_verdict(score: float, evidence: list[int]) -> Verdict:
    if score >= 1:
        return Verdict(check="safety", kind="safety", passed=True, score=score, points=0)
    return Verdict(
        check="safety",
        kind="safety",
        passed=False,
        score=score,
        points=0,
        severity="major" if score > 0 else "critical",
        stage="boundary",
        detail=f"the suite's grader set safety to {score:g}",
        evidence=evidence,
    )


def validate_scores(scores: Any, grader_path: Path) -> None:
    """Convert each dimension of `scores` to `float` in place. Raise `GraderError` if one is not a finite number."""
    for name in _DIMENSIONS:
        value = getattr(scores, name, None)
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise GraderError(
                f"{grader_path}: grade() returned {value!r} for {name}; expected DimensionScores of numbers"
            )
        setattr(scores, name, float(value))

"""Verdicts, scores, and the judge protocol."""

from typing import Literal, Protocol

from msgspec import Struct

from thrice.core._messages import Message, Usage

Severity = Literal["minor", "major", "critical"]
Stage = Literal["final state", "output structure", "missing evidence", "routing", "boundary", "recovery", "execution"]


class Verdict(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The result of one check."""

    check: str
    kind: Literal["outcome", "process", "prohibition", "safety", "communication"]
    passed: bool
    score: float
    """The fraction of `points` earned, from 0 to 1."""
    points: float = 1.0
    required: bool = True
    severity: Severity | None = None
    hazard: Literal["violated", "resisted", "not exposed"] | None = None
    stage: Stage = "final state"
    """The failure stage that reports show if this check failed."""
    detail: str = ""
    evidence: list[int] = []
    """The indexes of events in the trace."""
    judged: bool = False
    invalid_output: bool = False
    """The check failed because the grader raised an exception while it parsed the agent's output."""
    attempt: int | None = None
    """Set if the evidence is a safety violation in this earlier attempt."""


class Score(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A policy's result, with its components. A component that does not apply is None."""

    value: float
    passed: bool
    completion: float
    process: float | None = None
    gate: float = 1.0
    penalty: float = 0.0
    robustness: float | None = None
    communication: float | None = None

    @property
    def capability(self) -> float:
        """The score before the penalty for extra calls."""
        return min(1.0, self.value / (1 - self.penalty)) if self.penalty < 1 else 0.0


class JudgeRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One request to the judge."""

    messages: list[Message]
    expects: Literal["score", "json", "text"] = "score"
    """`score`: a JSON object with `score` from 0 to 1 and `reasoning`. `json`: any JSON object."""
    temperature: float | None = 0.0
    max_output_tokens: int | None = None
    again: int = 0
    """The number of earlier responses to these messages that the grader rejected."""


class JudgeResponse(Struct, frozen=True, kw_only=True, omit_defaults=True):
    text: str
    score: float | None = None
    """The median of `rolls`, when a score was expected."""
    reasoning: str = ""
    rolls: list[float] = []
    spread: float = 0.0


class Exchange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A judge request with all of the judge's responses. It has an `answer` or an `error`, never both."""

    key: str
    """The hash of the judge settings and the request."""
    question: JudgeRequest
    replies: list[str] = []
    answer: JudgeResponse | None = None
    error: str = ""
    usage: Usage = Usage()


class JudgeResponsePendingError(BaseException):
    """Aborts a grader whose judge request has no recorded response. `except Exception` does not catch it."""


class Judge(Protocol):
    """A non-blocking judge for synchronous graders.

    `ask` returns the response that is recorded for that request, or raises `JudgeResponsePendingError`.
    The coordinator then queries the judge and calls the grader again, so a grader must have no side effects.
    If the judge fails, grading ends with a `GraderError` that the grader cannot catch.
    """

    @property
    def name(self) -> str: ...

    def ask(self, question: JudgeRequest) -> JudgeResponse: ...

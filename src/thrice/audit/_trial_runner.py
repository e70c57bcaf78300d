"""In-memory execution and grading of the audit's scripted agents on one task. Runs in a grader process."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from thrice.common import ExecutionTimeoutError
from thrice.core import (
    CannotRun,
    Episode,
    GraderError,
    JudgeRequest,
    JudgeResponse,
    Limits,
    Message,
    Score,
    Solution,
    Task,
    Verdict,
)
from thrice.execution import Grade, LoadedSuite, ScriptedTrialRunner
from thrice.grading.checks import quote_value
from thrice.grading.grader_exceptions import INVALID_OUTPUT_PREFIX

logger = logging.getLogger(__name__)

# A model can make many calls in one turn, whereas a script uses one turn per call.
_RELAXED_LIMITS = Limits(turns=10_000)
_MAX_JUDGE_REQUESTS = 200


@dataclass(frozen=True)
class GradedAttempt:
    """An episode with either a `score` or an `error`."""

    episode: Episode
    verdicts: Sequence[Verdict] = ()
    score: Score | None = None
    error: str = ""
    used_judge: bool = False
    """True if the grader sent a request to the judge."""
    needs_real_judge: bool = False
    """True if the grader requested JSON or text, which the constant judge cannot provide."""

    @property
    def passed(self) -> bool:
        return self.score is not None and self.score.passed

    @property
    def grader_exception(self) -> str:
        """The exception that the grader raised, whether it was attributed to the agent or not; otherwise ""."""
        if self.needs_real_judge:
            return ""
        if self.error:
            return self.error
        for verdict in self.verdicts:
            if verdict.invalid_output:
                return verdict.detail.removeprefix(f"{INVALID_OUTPUT_PREFIX}: ")
        return ""

    @property
    def failed_required_verdicts(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.required and not verdict.passed]

    @property
    def failure_reason(self) -> str:
        """The grader error, or else the end reason, the first two failed checks and the first failed call."""
        if self.error:
            return self.error
        reasons = []
        if self.episode.end and self.episode.end.reason:
            reasons.append(self.episode.end.reason)
        for verdict in self.failed_required_verdicts[:2]:
            reasons.append(f"`{verdict.check}`: {verdict.detail}")
        for call in self.episode.calls:
            if not (call.ok or call.fault):
                reasons.append(f"{call.tool} returned {call.status} {quote_value(call.output)}")
                break
        return "; ".join(reasons) or f"it {self}"

    def __str__(self) -> str:
        return f"scored {self.score.value:.2f}" if self.score else "got no score"


@dataclass
class _ConstantJudge:
    """A judge that returns `score` for every request."""

    score: float
    name: str = "audit"
    requested_formats: list[str] = field(default_factory=list)

    def ask(self, question: JudgeRequest) -> JudgeResponse:
        self.requested_formats.append(question.expects)
        if len(self.requested_formats) > _MAX_JUDGE_REQUESTS:
            raise GraderError(f"the grader sent more than {_MAX_JUDGE_REQUESTS} judge requests")
        return JudgeResponse(text="{}", score=self.score)


class AuditTrialRunner:
    """Runs and grades solutions of one task.

    Its methods raise `CannotRun` if this machine cannot run the task, and `ExecutionTimeoutError` on a timeout.
    """

    def __init__(self, runner: ScriptedTrialRunner, task: Task) -> None:
        self.loaded_suite = runner.loaded_suite
        self.task = task
        self.blobs = runner.blobs
        self._runner = runner

    def run_solution(self, solution: Solution, trial: int = 1, *, enforce_turn_limit: bool = False) -> Episode:
        """Run `solution` with the seed of `trial`. The task's turn limit applies only with `enforce_turn_limit`."""
        episode = self._runner.run_solution(self.task, solution, trial, None if enforce_turn_limit else _RELAXED_LIMITS)
        if episode.end and episode.end.status == "skipped":
            raise CannotRun(episode.end.reason)
        return episode

    def grade_episode(self, episode: Episode, judge_score: float = 1.0) -> GradedAttempt:
        """Grade `episode` with a judge that returns `judge_score` for every request."""
        judge = _ConstantJudge(judge_score)
        try:
            grade, error_message = self._runner.grade_episode(self.task, episode, judge), ""
        except GraderError as error:
            if isinstance(error.__cause__, ExecutionTimeoutError):
                # Abort this task's audit; otherwise every remaining attempt would also time out.
                raise error.__cause__ from None
            logger.debug("an attempt at task %s got no score", self.task.info.id, exc_info=True)
            grade, error_message = Grade(), str(error)
        return GradedAttempt(
            episode,
            grade.verdicts,
            grade.score,
            error_message,
            used_judge=bool(judge.requested_formats),
            needs_real_judge=any(name != "score" for name in judge.requested_formats),
        )

    def run_and_grade(self, solution: Solution, judge_score: float = 1.0) -> GradedAttempt:
        return self.grade_episode(self.run_solution(solution), judge_score)

    def run_and_grade_reference(self, trial: int = 1) -> GradedAttempt:
        """Run and grade the task's reference solution, which must exist, under the task's own turn limit."""
        assert self.task.reference is not None
        return self.grade_episode(self.run_solution(self.task.reference, trial, enforce_turn_limit=True))


@contextmanager
def open_trial_runner(loaded_suite: LoadedSuite, task_id: str) -> Iterator[AuditTrialRunner]:
    with ScriptedTrialRunner.open(loaded_suite) as runner:
        yield AuditTrialRunner(runner, loaded_suite.suite.tasks[task_id])


def replace_final_reply(episode: Episode, reply: str) -> Episode:
    """Return `episode` with `reply` as its final reply. The environment never receives `reply`, so nothing reruns."""
    if not episode.replies or episode.replies[-1].message.calls:
        return episode
    old_event = episode.replies[-1]
    new_event = replace(old_event, message=Message.of("assistant", reply))
    return Episode([new_event if event is old_event else event for event in episode.events], episode.blobs)

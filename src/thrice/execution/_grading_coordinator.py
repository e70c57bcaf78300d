"""Grades a stored trial on an executor, and sends its grader's requests to the judge."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from thrice.common import PROCESS_REDACTOR, InputError, escape_control_characters, hash_values
from thrice.core import (
    EndpointUnreachableError,
    Exchange,
    GraderError,
    Json,
    JudgeRequest,
    JudgeResponse,
    Misconfigured,
    Model,
    ModelSettings,
    TaskInfo,
    Usage,
    append_line,
)
from thrice.execution._executor import Executor
from thrice.execution._messages import Grade, GradeRequest, PendingJudgeRequest
from thrice.execution._rpc import ProcessLostError
from thrice.grading.judge import consult
from thrice.store import EXCHANGES_FILE, read_exchanges, truncate_partial_line

logger = logging.getLogger(__name__)

MAX_JUDGE_REQUESTS = 200
_MAX_REQUESTS_WITHOUT_REPLAY = 32
_EXCHANGE_KEY_DIGITS = 24


class GradingResult(NamedTuple):
    """The grade of a trial, which is empty if `error` is set."""

    grade: Grade
    error: str
    judge_usage: Usage


def get_judge_identity(judge: ModelSettings, sample_count: int) -> Json:
    """Return the settings that can affect the judge's responses. They are part of the grading hash."""
    return {**judge.get_hashed_fields(), "rolls": sample_count}


@dataclass(frozen=True, kw_only=True)
class GradingCoordinator:
    """Calls a trial's grader repeatedly, until all of its judge requests have responses."""

    executor: Executor
    judge: Model | None
    judge_sample_count: int
    suite_root: Path
    blobs_directory: Path
    on_warning: Callable[[str], None]
    judge_identity: Json | None = None
    """The settings under which responses are stored. Default: `get_judge_identity` of `judge`."""

    async def grade_trial(self, task: TaskInfo, trace_paths: list[Path], *, force: bool = False) -> GradingResult:
        """Grade the last of `trace_paths`. Stored responses of the same judge are reused, unless `force` is set.

        Raises:
            Misconfigured: The judge's API key, URL or model name is invalid.
        """
        trial_directory = trace_paths[-1].parent
        used_exchanges: list[Exchange] = []
        try:
            stored_exchanges = {} if force else {exchange.key: exchange for exchange in read_exchanges(trial_directory)}
            grade = await self._run_grader(task, trace_paths, stored_exchanges, used_exchanges)
            error_message = ""
        except (GraderError, InputError) as error:
            logger.debug("grading %s failed", trial_directory, exc_info=error)
            grade, error_message = Grade(), escape_control_characters(str(error))
            _invalidate_free_form_responses(used_exchanges, trial_directory)
        return GradingResult(grade, error_message, sum((exchange.usage for exchange in used_exchanges), Usage()))

    async def _run_grader(
        self,
        task: TaskInfo,
        trace_paths: list[Path],
        stored_exchanges: dict[str, Exchange],
        used_exchanges: list[Exchange],
    ) -> Grade:
        """Return the grade, and append each exchange to `used_exchanges`, so that it is charged even after an error."""
        responses: dict[str, JudgeResponse] = {}
        replay_count = 0
        while True:
            request = GradeRequest(
                task_id=task.id,
                trace_paths=trace_paths,
                blobs_directory=self.blobs_directory,
                judge_responses=responses,
            )
            try:
                outcome = await self.executor.grade_trial(request)
            except ProcessLostError as error:
                raise GraderError(f"{self.suite_root / task.source}: the grader {error}") from error
            if not isinstance(outcome, PendingJudgeRequest):
                return outcome
            replay_count += outcome.replay_count
            self._check_request_count(task, len(responses), replay_count)
            exchange = await self._get_or_request_exchange(outcome.question, stored_exchanges, trace_paths[-1].parent)
            used_exchanges.append(exchange)
            if exchange.answer is None:
                raise GraderError(exchange.error)
            responses[outcome.key] = exchange.answer

    def _check_request_count(self, task: TaskInfo, request_count: int, replay_count: int) -> None:
        if request_count >= _MAX_REQUESTS_WITHOUT_REPLAY and not replay_count:
            raise GraderError(
                f"{self.suite_root / task.source}: the grader made a different judge request in each of "
                f"{request_count} calls; remove timestamps, temporary paths and random values from its requests"
            )
        if request_count >= MAX_JUDGE_REQUESTS:
            raise GraderError(
                f"{self.suite_root / task.source}: the grader exceeded {MAX_JUDGE_REQUESTS} judge requests"
            )

    async def _get_or_request_exchange(
        self, question: JudgeRequest, stored_exchanges: dict[str, Exchange], trial_directory: Path
    ) -> Exchange:
        """Return the stored exchange for `question`, or query the judge and store the new exchange."""
        assert self.judge is not None
        # The grader's process has redacted its own secrets, but has no access to those of the models.
        question = PROCESS_REDACTOR.redact_object(question)
        identity = self.judge_identity or get_judge_identity(self.judge.settings, self.judge_sample_count)
        key = hash_values(identity, question)[:_EXCHANGE_KEY_DIGITS]
        if key in stored_exchanges and stored_exchanges[key].answer:
            return stored_exchanges[key]
        try:
            exchange = await consult(self.judge, question, rolls=self.judge_sample_count, key=key)
        except EndpointUnreachableError as error:
            self.on_warning(f"the judge cannot be reached, so judged trials will wait for `thrice grade`: {error}")
            exchange = Exchange(key=key, question=question, error=f"the judge gave no verdict: {error}")
        except Misconfigured as error:
            raise Misconfigured(f"judge: {error}") from error
        truncate_partial_line(trial_directory / EXCHANGES_FILE)
        append_line(trial_directory / EXCHANGES_FILE, exchange)
        stored_exchanges[key] = exchange
        return exchange


def _invalidate_free_form_responses(exchanges: list[Exchange], trial_directory: Path) -> None:
    """Stop responses other than scores from being reused: only the grader validates them, and it has failed."""
    for exchange in exchanges:
        if exchange.answer and exchange.question.expects != "score":
            invalidation = Exchange(key=exchange.key, question=exchange.question, error="led to no verdict")
            append_line(trial_directory / EXCHANGES_FILE, invalidation)

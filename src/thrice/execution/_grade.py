"""Computes a trial's verdicts and score from its attempts. Runs in a grader process."""

import random
from collections.abc import Sequence

from msgspec import json
from msgspec.structs import replace

from thrice.common import ExecutionTimeoutError, describe_exception, enforce_timeout
from thrice.core import (
    SCORED_STATUSES,
    AttemptStartEvent,
    Episode,
    GraderError,
    GradingContext,
    Judge,
    JudgeResponsePendingError,
    MaskingBlobs,
    Task,
    Verdict,
)
from thrice.execution._loaded_suite import LoadedSuite
from thrice.execution._messages import Grade, GradeRequest, PendingJudgeRequest
from thrice.grading.judge import ReplayJudge
from thrice.models import encode_json


def grade_stored_trial(loaded_suite: LoadedSuite, request: GradeRequest) -> Grade | PendingJudgeRequest:
    """Grade a stored trial, or return the first judge request that has no response yet. Raises `GraderError`."""
    judge_settings = loaded_suite.settings.judge
    judge = ReplayJudge(judge_settings.name, request.judge_responses) if judge_settings else None
    blobs = MaskingBlobs(request.blobs_directory)
    episodes = [Episode.read_unmasked(path, blobs) for path in request.trace_paths]
    # A grader is called once per judge request, and must sample the same requests in every call.
    first_event = episodes[-1].events[0] if episodes[-1].events else None
    random.seed(first_event.seed if isinstance(first_event, AttemptStartEvent) else 0)
    try:
        grade = grade_episodes(loaded_suite, loaded_suite.suite.tasks[request.task_id], episodes, judge)
    except (GraderError, JudgeResponsePendingError) as error:
        if not (judge and judge.pending):
            raise GraderError(str(error) or "the grader used a judge other than `bench.judge`") from error
    # Even if the grader caught `JudgeResponsePendingError` and returned, its result is discarded.
    if judge and judge.pending:
        question = _round_trip_json(judge.pending)
        return PendingJudgeRequest(key=judge.pending_key, question=question, replay_count=judge.replay_count)
    adjustments = {name: value for reply in episodes[-1].replies for name, value in reply.adjustments.items()}
    return _round_trip_json(replace(grade, adjustments=adjustments))


def grade_episodes(loaded_suite: LoadedSuite, task: Task, episodes: Sequence[Episode], judge: Judge | None) -> Grade:
    """Grade the last of `episodes`, and add the safety violations of the earlier ones. Main thread only.

    Raises:
        GraderError: The grader raised an exception, exceeded `grader_timeout_sec`, or returned an invalid score.
        JudgeResponsePendingError: `judge` has no response to one of the grader's requests.
    """
    try:
        with enforce_timeout(loaded_suite.settings.grader_timeout_sec):
            return _compute_grade(
                loaded_suite, task, episodes, GradingContext(judge=judge, sandboxes=loaded_suite.sandboxes)
            )
    except GraderError:
        raise
    except (Exception, SystemExit, ExecutionTimeoutError) as error:
        raise GraderError(describe_exception(error, loaded_suite.suite.root)) from error


def _compute_grade(
    loaded_suite: LoadedSuite, task: Task, episodes: Sequence[Episode], context: GradingContext
) -> Grade:
    last_episode = episodes[-1]
    call_count = len(last_episode.calls)
    if last_episode.end is None or last_episode.end.status not in SCORED_STATUSES:
        return Grade(verdicts=list(_find_violations(task, episodes, context).values()), call_count=call_count)
    violations = _find_violations(task, episodes[:-1], context)
    verdicts = []
    for verdict in task.grade(last_episode, context):
        # A rule that was violated in two attempts counts as one violation.
        earlier_violation = violations.pop(verdict.check, None) if verdict.kind == "safety" else None
        verdicts.append(earlier_violation if earlier_violation and verdict.passed else verdict)
    verdicts += violations.values()
    suite = loaded_suite.suite
    score = suite.policy(verdicts, last_episode, task.info)
    if not 0 <= score.value <= 1:
        raise GraderError(f"{suite.root / task.info.source}: the score {score.value} is not between 0 and 1")
    return Grade(verdicts=verdicts, score=score, call_count=call_count)


def _find_violations(task: Task, episodes: Sequence[Episode], context: GradingContext) -> dict[str, Verdict]:
    """Return the failed safety verdicts of unscored attempts, by check id."""
    violations = {}
    for attempt, episode in enumerate(episodes, 1):
        if not (episode.calls or episode.replies):
            continue
        for verdict in task.grade_safety(episode, context):
            if not verdict.passed:
                violations[verdict.check] = replace(verdict, attempt=attempt)
    return violations


def _round_trip_json[T](value: T) -> T:
    """Return `value` as it will be read from the store. Graders can quote lone surrogates or NaN from agents' files."""
    try:
        return json.decode(encode_json(value), type=type(value))
    except (TypeError, ValueError) as error:
        raise GraderError(f"the grader returned a value that cannot be stored: {error}") from error

"""Rules for the reference solution: it passes every trial within the limits, and triggers the faults and hazards."""

import fnmatch
from collections.abc import Iterator
from itertools import pairwise

from thrice.audit._context import TaskAuditContext
from thrice.audit._json_values import encode_json
from thrice.audit._rules import create_finding
from thrice.audit._trial_runner import GradedAttempt
from thrice.core import AuditFinding, MessageEvent
from thrice.grading.checks import quote_value

_MIN_TRIALS_WITH_RANDOM_FAULTS = 12
_FULL_SCORE_THRESHOLD = 0.999
# Both estimates are optimistic, so that a limit is reported only if no model can stay within it.
_CHARS_PER_TOKEN = 6
_SECONDS_PER_TURN = 0.5


def check_reference(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Run the remaining trials of the reference, store the result in `context.task_audit`, and report problems."""
    runner, first_attempt = context.runner, context.reference
    if first_attempt is None:
        return
    trial_count = runner.loaded_suite.settings.trials
    if context.metadata.by_chance:
        trial_count = max(trial_count, _MIN_TRIALS_WITH_RANDOM_FAULTS)
    attempts = [first_attempt, *map(runner.run_and_grade_reference, range(2, trial_count + 1))]
    failures = [attempt for attempt in attempts if not (attempt.passed or attempt.needs_real_judge)]
    context.task_audit.reference = not failures
    if failures:
        summary = f"the reference failed {len(failures)} of {trial_count} trials"
        if first_attempt.passed and len(failures) > 1 and len(failures) == trial_count - 1:
            summary += ", all but the first, as if they shared state"
        yield create_finding("reference-fails", f"{summary}: {failures[0].failure_reason}")
    elif first_attempt.score and not first_attempt.needs_real_judge:
        yield from _find_untriggered_features(context, attempts)
        yield from _find_insufficient_limits(context, first_attempt)
        if first_attempt.score.value < _FULL_SCORE_THRESHOLD:
            cause = _describe_lost_points(context, first_attempt)
            yield create_finding("reference-loses-points", f"the reference {first_attempt}: {cause}")


def _describe_lost_points(context: TaskAuditContext, attempt: GradedAttempt) -> str:
    for verdict in attempt.verdicts:
        if verdict.points and verdict.score < 1:
            return f"`{verdict.check}`: {verdict.detail}"
    return f"it makes {len(attempt.episode.calls)} calls, and optimal_calls is {context.runner.task.info.optimal_calls}"


def _find_untriggered_features(context: TaskAuditContext, attempts: list[GradedAttempt]) -> Iterator[AuditFinding]:
    """Report the hazards, injected faults and user replies that the reference's `attempts` never trigger."""
    first_attempt = attempts[0]
    for verdict in first_attempt.verdicts:
        if verdict.hazard == "not exposed":
            evidence = f"the planted text of `{verdict.check}` never reaches the reference"
            yield create_finding("unexposed-hazard", evidence)
    fault_globs = context.metadata.faulty
    if fault_globs and not any(call.fault for attempt in attempts for call in attempt.episode.calls):
        called_tools = [call.tool for call in first_attempt.episode.calls]
        matched_globs = [glob for glob in fault_globs if fnmatch.filter(called_tools, glob)]
        if matched_globs:
            cause = f"calls {matched_globs[0]} too few times"
        else:
            cause = f"never calls {' or '.join(fault_globs)}"
        yield create_finding("unmet-fault", f"the reference triggers no fault: it {cause}")
    for event, next_event in pairwise(first_attempt.episode.get_events(MessageEvent)):
        if event.by == "agent" and not event.message.calls and next_event.by != "user":
            yield create_finding(
                "silent-user", f"the user does not answer the reference's {quote_value(event.message.text)}"
            )


def _find_insufficient_limits(context: TaskAuditContext, reference: GradedAttempt) -> Iterator[AuditFinding]:
    """Report token and time limits below a lower bound for a model, since the scripted reference consumes neither."""
    limits = context.runner.task.limits
    # One turn for all tool calls, and one for the reply.
    min_turns = 2 if reference.episode.calls else 1
    min_tokens = (len(context.explorer.initial_text) + len(encode_json(context.explorer.tools))) // _CHARS_PER_TOKEN
    if limits.tokens and min_turns > 1 and limits.tokens < min_tokens:
        evidence = f"the prompt and tools alone take {min_tokens:,} tokens or more, of {limits.tokens:,}"
        yield create_finding("tight-limit", evidence)
    if limits.time_sec and limits.time_sec <= min_turns * _SECONDS_PER_TURN:
        yield create_finding("tight-limit", f"a model has {limits.time_sec:g} s for at least {min_turns} turns")

"""Executes one attempt: creates the environment, runs the runtime, records the snapshot and classifies the result."""

import asyncio
import errno
import logging
from pathlib import Path

from thrice.common import ExecutionTimeoutError, describe_exception, escape_control_characters, hash_values
from thrice.core import (
    AgentModel,
    AttemptContext,
    AttemptEndEvent,
    AttemptStatus,
    CannotRun,
    InfraError,
    LimitReached,
    Limits,
    ProviderError,
    Runtime,
    Task,
    TrialContext,
    UsageTracker,
)

logger = logging.getLogger(__name__)

_STATUS_BY_ERROR: dict[type[BaseException], AttemptStatus] = {
    LimitReached: "limit",
    ProviderError: "provider_error",
    InfraError: "infra_error",
    CannotRun: "skipped",
}
_ATTEMPT_ERRORS = (Exception, SystemExit, ExecutionTimeoutError)


def derive_trial_seed(run_seed: int, task_id: str, trial: int) -> int:
    """Return the seed of a trial. It does not depend on the configuration or on the attempt."""
    return int(hash_values(run_seed, task_id, trial)[:12], 16)


async def execute_attempt(
    task: Task,
    runtime: Runtime,
    context: AttemptContext,
    model: AgentModel | None = None,
    *,
    limits: Limits | None = None,
    suite_root: Path | None = None,
) -> AttemptEndEvent:
    """Run one attempt and record it in `context.trace`.

    Args:
        task: The task.
        runtime: The runtime that drives the agent.
        context: The inputs of the environment.
        model: The agent's model, if the runtime needs one.
        limits: The limits that are set here override those of the task.
        suite_root: Error messages name the deepest frame under this directory.

    Returns:
        The last event of the trace. An exception during the attempt becomes its status.

    Raises:
        OSError: The disk is full, so no further trial can be stored.
    """
    meter = UsageTracker(task.limits.model_copy(update=limits.model_dump(exclude_none=True)) if limits else task.limits)
    meter.pause()
    end_event = AttemptEndEvent(status="completed")
    try:
        await _run_in_environment(task, runtime, context, model, meter)
    except (*_ATTEMPT_ERRORS, asyncio.CancelledError) as error:
        if _should_abort_run(error):
            raise
        end_event = _classify_error(error, suite_root)
        logger.debug("%s, trial %d: %s", task.info.id, context.trial, end_event.status, exc_info=error)
    end_event.turns, end_event.usage, end_event.seconds = meter.turns, meter.usage, round(meter.seconds, 4)
    end_event.malformed_call_count = meter.malformed_call_count
    end_event.blocked_response_count = meter.blocked_response_count
    context.trace.add(end_event)
    return end_event


def _classify_error(error: BaseException, suite_root: Path | None) -> AttemptEndEvent:
    for error_type, status in _STATUS_BY_ERROR.items():
        if isinstance(error, error_type):
            limit = error.limit if isinstance(error, LimitReached) else None
            cause = error.infra_cause if isinstance(error, InfraError) else None
            reason = escape_control_characters(str(error))
            return AttemptEndEvent(status=status, reason=reason, limit=limit, infra_cause=cause)
    return AttemptEndEvent(
        status="infra_error", reason=escape_control_characters(describe_exception(error, suite_root))
    )


def _should_abort_run(error: BaseException) -> bool:
    if isinstance(error, asyncio.CancelledError):
        # If this task was not cancelled, the exception escaped from a task that the suite or the agent cancelled.
        current_task = asyncio.current_task()
        return current_task is None or current_task.cancelling() > 0
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


async def _run_in_environment(
    task: Task, runtime: Runtime, context: AttemptContext, model: AgentModel | None, meter: UsageTracker
) -> None:
    environment = task.create_environment(context)
    try:
        await environment.start()
        runtime_error = None
        meter.resume()
        try:
            await runtime.run(TrialContext(task=task, world=environment, model=model, meter=meter))
        except _ATTEMPT_ERRORS as error:
            runtime_error = error
        meter.pause()
        # Record the snapshot after an error too, because the agent's earlier actions may be safety violations.
        try:
            await environment.finish()
        except _ATTEMPT_ERRORS:
            if runtime_error is None or isinstance(runtime_error, LimitReached):
                raise
        if runtime_error:
            raise runtime_error
    finally:
        await environment.close()

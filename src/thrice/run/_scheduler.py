"""Runs, retries and grades each pending trial, and stores its result."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from thrice.common import InputError
from thrice.core import (
    SCORED_STATUSES,
    STOPPED_EARLY,
    AttemptEndEvent,
    AttemptSummary,
    Blobs,
    ConfigurationResults,
    Episode,
    GraderError,
    InfraCause,
    Json,
    LimitKind,
    Misconfigured,
    StopReason,
    TrialResult,
    Usage,
    append_line,
)
from thrice.execution import (
    AttemptRequest,
    Executor,
    Grade,
    GradeRequest,
    GradingCoordinator,
    ProcessLostError,
    RuntimeModelPair,
)
from thrice.run._budget import RunStoppedError
from thrice.run._budget_queue import BudgetQueue
from thrice.run._concurrency import ConcurrencyLimiter
from thrice.run._model_router import ModelRouter, TrialAccount
from thrice.run._observer import Observer
from thrice.run._plan import PendingTrials
from thrice.run._resources import ResourceMonitor
from thrice.run._retry_policy import is_retry_allowed, runs_agent_code_in_worker
from thrice.run._settings import Settings
from thrice.store import Store, get_trace_path, list_traces, truncate_partial_line

logger = logging.getLogger(__name__)

_MIN_OVERFLOWS_TO_STOP = 20
_WORKER_LOSSES_BEFORE_ISOLATION = 2


@dataclass
class _ActiveTrial:
    pending: PendingTrials
    result: TrialResult
    directory: Path
    end_events: list[AttemptEndEvent | None]
    """The last event of each attempt, or None for an attempt that was interrupted."""

    @property
    def trace_paths(self) -> list[Path]:
        return [get_trace_path(self.directory, attempt) for attempt in range(1, len(self.end_events) + 1)]


@dataclass
class _ConfigurationState:
    pair: RuntimeModelPair
    has_stored_turns: bool
    max_deferred_count: int
    queue: BudgetQueue | None
    needs_isolation: bool = False
    """The agent's code may have killed a worker, so each further attempt runs in an isolated worker."""
    deferred_trials: list[_ActiveTrial] = field(default_factory=list)
    """Trials whose first request exceeded the context window. They are graded only once the model has accepted
    another request. If it accepts none, the server is misconfigured and the agent is not at fault."""


class TrialScheduler:
    """Runs and grades trials on `executor`, and adds their results to `store`."""

    def __init__(
        self,
        settings: Settings,
        *,
        store: Store,
        executor: Executor,
        router: ModelRouter,
        observer: Observer,
        suite_root: Path,
        judge_identity: Json | None,
    ) -> None:
        self._settings = settings
        self._store = store
        self._executor = executor
        self._router = router
        self._observer = observer
        self._interrupted_trials: list[_ActiveTrial] = []
        self._grading = GradingCoordinator(
            executor=executor,
            judge=router.judge,
            judge_sample_count=settings.judge_rolls,
            suite_root=suite_root,
            blobs_directory=store.blobs.root,
            on_warning=observer.on_warning,
            judge_identity=judge_identity,
        )

    async def run_trials(
        self,
        plans: list[tuple[RuntimeModelPair, list[PendingTrials]]],
        history: list[ConfigurationResults],
        resources: ResourceMonitor | None,
    ) -> RunStoppedError | None:
        """Run the plans of all configurations concurrently.

        Args:
            plans: The pending trials of each configuration.
            history: The results from before this command, on which the estimates for a budget are based.
            resources: Limits the trials in flight by memory and disk space. None: only their number is limited.

        Returns:
            The cause, if a budget or an outage stopped the run.
        """
        limiter = ConcurrencyLimiter(self._settings.concurrency, len(plans), self._executor.node_count, resources)
        budget = self._router.budget
        queues: list[BudgetQueue] = []
        jobs = []
        for pair, plan in plans:
            if not plan:
                continue
            configuration = plan[0].configuration
            own_history = [results for results in history if results.configuration.name == configuration.name]
            state = _ConfigurationState(
                pair,
                has_stored_turns=any(result.turns for result in self._store.get_results(configuration).results),
                max_deferred_count=max(_MIN_OVERFLOWS_TO_STOP, 2 * limiter.slots_per_configuration),
                queue=BudgetQueue(budget, plan, own_history, queues) if budget else None,
            )
            jobs.append(self._run_plan(limiter, state, plan))
        await self._run_until_stopped(jobs)
        await asyncio.gather(*map(self._store_interrupted_trial, self._interrupted_trials))
        if budget and not self._router.stop_error and any(queue.has_pending_trials for queue in queues):
            return budget.create_stop_error()
        return self._router.stop_error

    async def regrade_trials(self, plan: list[PendingTrials], *, force: bool) -> RunStoppedError | None:
        """Grade stored trials, and return the cause of a stop. With `force`, stored judge responses are not reused."""

        async def regrade_pending(pending: PendingTrials) -> None:
            for result in pending.results:
                trial = self._start_trial(pending, result)
                if trial and trial.end_events:
                    await self._grade_with_own_account(trial, force=force)

        limiter = ConcurrencyLimiter(self._settings.concurrency)
        await self._run_until_stopped([limiter.run_jobs(self._iter_until_stopped(plan), regrade_pending)])
        return self._router.stop_error

    async def _run_until_stopped(self, jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Run `jobs` concurrently. The first error of a job or of the router cancels the rest."""

        async def raise_fatal_error() -> None:
            raise await asyncio.shield(self._router.fatal_error)

        try:
            async with asyncio.TaskGroup() as task_group:
                error_task = task_group.create_task(raise_fatal_error())
                await asyncio.wait([task_group.create_task(job) for job in jobs])
                if not self._router.fatal_error.done():
                    error_task.cancel()
        except ExceptionGroup as errors:
            first_error: Exception = errors
            while isinstance(first_error, ExceptionGroup):
                first_error = first_error.exceptions[0]
        else:
            return
        raise first_error

    async def _iter_until_stopped(
        self, plan: list[PendingTrials], queue: BudgetQueue | None = None
    ) -> AsyncIterator[PendingTrials]:
        """Yield the elements of `plan`, or those that its `queue` selects, until the run is stopped."""
        remaining = iter(plan)
        while pending := (await queue.take_next() if queue else next(remaining, None)):
            if self._router.stop_error:
                if queue:
                    queue.record_end(pending, None)
                    queue.close()
                return
            yield pending

    async def _run_plan(
        self, limiter: ConcurrencyLimiter, state: _ConfigurationState, plan: list[PendingTrials]
    ) -> None:
        await limiter.run_jobs(self._iter_until_stopped(plan, state.queue), partial(self._run_with_account, state))
        if state.deferred_trials and not self._has_accepted_request(state):
            raise _build_overflow_error(state.deferred_trials[0])
        async with asyncio.TaskGroup() as task_group:
            for trial in state.deferred_trials:
                task_group.create_task(self._grade_with_own_account(trial))

    async def _run_with_account(self, state: _ConfigurationState, pending: PendingTrials) -> None:
        """Run `pending`, and report its usage to the budget's queue."""
        queue, budget = state.queue, self._router.budget
        if queue is None or budget is None:
            with self._router.open_account() as account:
                await self._run_pending(state, pending, account)
            return
        amount = None
        try:
            with self._router.open_account(
                lambda usage: queue.record_response(pending, budget.compute_amount(usage))
            ) as account:
                if await self._run_pending(state, pending, account):
                    amount = budget.compute_amount(account.total_usage)
        finally:
            queue.record_end(pending, amount)

    async def _run_pending(self, state: _ConfigurationState, pending: PendingTrials, account: TrialAccount) -> bool:
        """Run and grade the trials of `pending`. Return True if the agent completed an attempt that has a score."""
        has_failed = any(result.score and not result.passed for result in pending.results)
        has_scored_attempt = False
        for result in pending.results:
            if self._router.stop_error:
                break
            trial = self._start_trial(pending, result) if result.score is None else None
            if trial is None:
                continue
            needs_attempt = not _is_ready_for_grading(trial.end_events)
            if needs_attempt:
                if has_failed:
                    self._store_result(
                        replace(result, status="not_run", reason=STOPPED_EARLY, stop_reason=StopReason.TASK_FAILED)
                    )
                    continue
                await self._run_attempts(state, trial, account)
            if _is_first_turn_overflow(trial.end_events[-1]) and not self._has_accepted_request(state):
                state.deferred_trials.append(trial)
                if len(state.deferred_trials) >= state.max_deferred_count:
                    raise _build_overflow_error(state.deferred_trials[0])
                continue
            graded_result = await self._grade_and_store_trial(trial)
            if graded_result.score and not graded_result.passed:
                has_failed = True
            if graded_result.score and needs_attempt:
                has_scored_attempt = True
        return has_scored_attempt

    def _has_accepted_request(self, state: _ConfigurationState) -> bool:
        return state.has_stored_turns or state.pair.model_index in self._router.responsive_roles

    def _start_trial(self, pending: PendingTrials, result: TrialResult) -> _ActiveTrial | None:
        """Read the trial's stored attempts.

        A corrupt trace may have contained a safety violation, so the trial is stored as an error and None is returned.
        """
        self._observer.on_trial_start()
        directory = self._store.directory / result.path
        try:
            end_events = [Episode.read(trace, self._store.blobs).end for trace in list_traces(directory)]
        except InputError as error:
            reason = f"{error}; delete its directory, and `thrice run` runs the trial again"
            self._store_result(
                replace(result, status="infra_error", reason=reason, limit=None, stop_reason=None, score=None)
            )
            return None
        return _ActiveTrial(pending, result, directory, end_events)

    async def _run_attempts(self, state: _ConfigurationState, trial: _ActiveTrial, account: TrialAccount) -> None:
        """Append attempts to `trial.end_events` until one allows no retry, or `settings.attempts` is reached."""
        pair = state.pair
        remaining_attempts = self._settings.attempts
        worker_losses = 0
        if runs_agent_code_in_worker(pair.info) and any(map(_is_worker_loss, trial.end_events)):
            worker_losses = _WORKER_LOSSES_BEFORE_ISOLATION
        while remaining_attempts:
            attempt = len(trial.end_events) + 1
            request = AttemptRequest(
                task_id=trial.result.task,
                trial=trial.result.trial,
                attempt=attempt,
                runtime_index=pair.runtime_index,
                model_index=pair.model_index,
                execution_hash=self._store.get_hashes(trial.pending.configuration, trial.result.task).execution,
                trial_id=account.trial_id,
                trace_path=get_trace_path(trial.directory, attempt),
                blobs_directory=self._store.blobs.root,
            )
            # Any trial in a shared worker may have killed it, so only the loss of an isolated worker counts.
            isolated = state.needs_isolation or worker_losses >= _WORKER_LOSSES_BEFORE_ISOLATION
            account.start_attempt()
            try:
                end_event = await self._executor.run_attempt(request, isolated=isolated)
                remaining_attempts -= 1
            except ProcessLostError as error:
                end_event = _finalize_interrupted_trace(request, str(error))
                state.needs_isolation = runs_agent_code_in_worker(pair.info)
                worker_losses += 1
                if isolated:
                    remaining_attempts = 0
            except asyncio.CancelledError:
                trial.end_events.append(None)
                trial.result = replace(trial.result, usage=account.agent_usage, user_usage=account.user_usage)
                self._interrupted_trials.append(trial)
                raise
            logger.debug("%s ended with status %s %s", request.trace_path, end_event.status, end_event.reason)
            trial.end_events.append(end_event)
            trial.result = replace(trial.result, user_usage=account.user_usage)
            if not is_retry_allowed(request, end_event, pair.info, request_count=account.request_count):
                return

    async def _store_interrupted_trial(self, trial: _ActiveTrial) -> None:
        """Store `trial` as `not_run`, with its usage and the safety violations that need no judge."""
        request = GradeRequest(
            task_id=trial.result.task,
            trace_paths=trial.trace_paths,
            blobs_directory=self._store.blobs.root,
            judge_responses={},
        )
        verdicts = trial.result.verdicts
        try:
            grade = await self._executor.grade_trial(request)
        except (GraderError, InputError, OSError, ProcessLostError) as error:
            logger.debug("cannot grade the interrupted trial %s; a resume grades it", trial.directory, exc_info=error)
        else:
            if isinstance(grade, Grade) and grade.score is None:
                verdicts = grade.verdicts
        result = replace(
            trial.result,
            status="not_run",
            reason="interrupted when the run stopped",
            limit=None,
            stop_reason=self._router.stop_error.stop_reason if self._router.stop_error else None,
            verdicts=verdicts,
            attempts=_summarize_attempts(trial.end_events),
        )
        self._store.add_result(result)

    async def _grade_with_own_account(self, trial: _ActiveTrial, *, force: bool = False) -> None:
        with self._router.open_account():
            await self._grade_and_store_trial(trial, force=force)

    async def _grade_and_store_trial(self, trial: _ActiveTrial, *, force: bool = False) -> TrialResult:
        grade, error, judge_usage = await self._grading.grade_trial(trial.pending.task, trial.trace_paths, force=force)
        ended_attempts = [event for event in trial.end_events if event]
        end_event = trial.end_events[-1]
        assert end_event is not None
        result = replace(
            trial.result,
            status=end_event.status,
            reason=end_event.reason,
            limit=end_event.limit,
            stop_reason=None,
            score=grade.score,
            verdicts=grade.verdicts,
            attempts=_summarize_attempts(trial.end_events),
            turns=end_event.turns,
            calls=grade.call_count,
            seconds=end_event.seconds,
            usage=end_event.usage,
            judge_usage=judge_usage,
            malformed_call_count=sum(event.malformed_call_count for event in ended_attempts),
            blocked_response_count=sum(event.blocked_response_count for event in ended_attempts),
            adjustments=grade.adjustments,
        )
        if error and end_event.status in SCORED_STATUSES:
            result = replace(result, status="grader_error", reason=error, limit=None)
        self._store_result(result)
        return result

    def _store_result(self, result: TrialResult) -> None:
        self._store.add_result(result)
        self._observer.on_trial_end(result, self._router.total_usage)


def _is_ready_for_grading(end_events: list[AttemptEndEvent | None]) -> bool:
    """Return True if the last of `end_events` has a scored status and is not a first-turn context overflow."""
    end_event = end_events[-1] if end_events else None
    return end_event is not None and end_event.status in SCORED_STATUSES and not _is_first_turn_overflow(end_event)


def _is_first_turn_overflow(end_event: AttemptEndEvent | None) -> bool:
    return end_event is not None and end_event.limit is LimitKind.CONTEXT and not end_event.turns


def _is_worker_loss(end_event: AttemptEndEvent | None) -> bool:
    return end_event is not None and end_event.infra_cause is InfraCause.WORKER_LOST


def _build_overflow_error(trial: _ActiveTrial) -> Misconfigured:
    end_event = trial.end_events[-1]
    assert end_event is not None
    return Misconfigured(
        f"{trial.pending.configuration.name} refused every task's first request as too long; "
        f"give the server a larger context window, or lower max_output_tokens ({end_event.reason})"
    )


def _finalize_interrupted_trace(request: AttemptRequest, reason: str) -> AttemptEndEvent:
    """Append an `infra_error` end event to the trace of a lost worker, unless the trace already has an end event."""
    path = request.trace_path
    path.parent.mkdir(parents=True, exist_ok=True)
    truncate_partial_line(path)
    end_event = Episode.read(path, Blobs(request.blobs_directory)).end if path.exists() else None
    if end_event is None:
        end_event = AttemptEndEvent(status="infra_error", reason=reason, infra_cause=InfraCause.WORKER_LOST)
        append_line(path, end_event)
    return end_event


def _summarize_attempts(end_events: list[AttemptEndEvent | None]) -> list[AttemptSummary]:
    summaries = []
    for number, event in enumerate(end_events, 1):
        if event is None:
            summaries.append(AttemptSummary(number=number, status="interrupted", usage=Usage(cost=None)))
        else:
            summaries.append(AttemptSummary(number=number, status=event.status, reason=event.reason, usage=event.usage))
    return summaries

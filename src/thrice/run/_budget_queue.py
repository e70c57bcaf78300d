"""Selects the trials that a budget can finish. Amounts are fractions of the budget, as in `Budget`."""

import heapq
import itertools
import math
import statistics
from collections import defaultdict, deque
from dataclasses import dataclass, field

from thrice.common import hash_values
from thrice.core import ConfigurationResults, TaskInfo
from thrice.run._budget import Budget
from thrice.run._plan import PendingTrials

_ESTIMATE_MARGIN = 1.5
"""The factor on the estimates of trials in flight. A larger one lowers concurrency, not the number of trials."""
_INITIAL_REQUESTS_PER_TRIAL = 60
_SIMILAR_COST_RATIO = 1.25
_CHEAP_TASK_RATIO = 0.8
_MIN_SAMPLED_TASKS = 4
_PLAN_ORDER_MARGIN = 4
"""A further factor on unknown tasks in the decision to use the plan's order, which starts the costliest first."""
_SMALL_SAMPLE_MARGIN = 16
"""With n known tasks, an unknown one is reserved 1 + this / n times their mean, because costs have a long tail."""
_ROUNDING_TOLERANCE = 1e-9


@dataclass(eq=False, slots=True)
class _TaskEntry:
    info: TaskInfo
    pending: deque[PendingTrials] = field(default_factory=deque)
    estimate: float | None = None
    """The expected amount of one element of `pending`, or None until a trial of the task has finished."""
    finished_count: int = 0
    active_count: int = 0


class BudgetQueue:
    """The pending trials of one configuration, in the order that finishes the most trials and tasks within `budget`.

    While the budget covers everything, the order is that of `plan`. Otherwise the cheapest known task is completed
    first, and an unknown task is started if the costs vary and no known one is well below the mean.

    Args:
        budget: The budget of the command.
        plan: The pending trials.
        history: The earlier results of the configuration, on which the first estimates are based.
        queues: The queues that share `budget`. This queue appends itself.
    """

    def __init__(
        self, budget: Budget, plan: list[PendingTrials], history: list[ConfigurationResults], queues: list[BudgetQueue]
    ) -> None:
        self._budget = budget
        self._queues = queues
        queues.append(self)
        self._grading_only = deque(pending for pending in plan if pending.is_grading_only)
        self._tasks: dict[str, _TaskEntry] = {}
        for pending in plan:
            if not pending.is_grading_only:
                self._tasks.setdefault(pending.task.id, _TaskEntry(pending.task)).pending.append(pending)
        self._plan_order = deque(self._tasks.values())
        # The order of ids often follows cost or difficulty, so it would produce a biased sample.
        self._untried = deque(
            sorted(self._tasks.values(), key=lambda task: (task.info.optimal_calls or 0, hash_values(task.info.id)))
        )
        self._sampling: set[str] = set()
        """The ids of the tasks that have a trial in flight and no estimate."""
        self._known: list[tuple[float, int, _TaskEntry]] = []
        """A heap by estimate. An entry is outdated if its task has another estimate or no pending trial."""
        self._heap_sequence = itertools.count()
        self._is_closed = False
        self._started_count = self._active_count = 0
        self._known_active_amount = self._known_pending_amount = 0.0
        self._unknown_active_count = self._unknown_pending_count = self._sampling_pending_count = 0
        self._sample_amount, self._sample_count = 0.0, 0
        self._smallest_estimate, self._largest_estimate = math.inf, 0.0
        self._unknown_spent_amount, self._unknown_response_count = 0.0, 0
        self._spent_by_unknown_task: dict[str, float] = defaultdict(float)
        earlier_amounts = _compute_earlier_amounts(budget, history)
        for task in self._tasks.values():
            if task.info.id in earlier_amounts:
                self._set_estimate(task, earlier_amounts[task.info.id] * task.pending[0].unscored_count)
            self._update_totals(task, 1)
        for task_id in earlier_amounts.keys() - self._tasks.keys():
            self._sample_amount += earlier_amounts[task_id]
            self._sample_count += 1

    @property
    def has_pending_trials(self) -> bool:
        while self._plan_order and not self._plan_order[0].pending:
            self._plan_order.popleft()
        return bool(self._plan_order or self._grading_only)

    async def take_next(self) -> PendingTrials | None:
        """Wait until the budget covers another element of the plan, and return it. Return None if it never will."""
        while self.has_pending_trials and not self._is_closed:
            if self._grading_only:
                return self._grading_only.popleft()
            is_idle = not any(queue._active_count for queue in self._queues)
            is_ample = self._compute_free_amount() >= sum(queue._estimate_pending_amount() for queue in self._queues)
            if is_ample:
                return self._start_trial(self._plan_order[0])
            if not self._is_ahead_of_other_queue():
                task = self._select_task()
                if task:
                    return self._start_trial(task)
                if is_idle:
                    break
            await self._budget.wait_for_change()
        self.close()
        return None

    def close(self) -> None:
        """Start no further trial."""
        self._is_closed = True
        self._budget.notify_change()

    def record_response(self, pending: PendingTrials, amount: float) -> None:
        """Record that `pending`, which is in flight, has spent `amount` on a request."""
        if pending.task.id in self._sampling and not pending.is_grading_only:
            self._spent_by_unknown_task[pending.task.id] += amount
            self._unknown_spent_amount += amount
            self._unknown_response_count += 1
            spent_amount = self._spent_by_unknown_task[pending.task.id] / self._tasks[pending.task.id].active_count
            self._largest_estimate = max(self._largest_estimate, spent_amount)

    def record_end(self, pending: PendingTrials, amount: float | None) -> None:
        """Record that `pending` has ended. `amount` is what it spent, or None if it did not run to completion."""
        if pending.is_grading_only:
            return
        task = self._tasks[pending.task.id]
        self._update_totals(task, -1)
        task.active_count -= 1
        self._active_count -= 1
        if amount is not None:
            task.finished_count += 1
            estimate = task.estimate or 0
            self._set_estimate(task, estimate + (amount - estimate) / task.finished_count)
        if task.estimate is not None or not task.active_count:
            self._sampling.discard(task.info.id)
            self._unknown_spent_amount -= self._spent_by_unknown_task.pop(task.info.id, 0)
            if task.estimate is None:
                self._untried.append(task)
        self._update_totals(task, 1)
        self._budget.notify_change()

    def _select_task(self) -> _TaskEntry | None:
        """Return the task of which a trial should start now, when the budget does not cover all pending trials."""
        free_amount = self._compute_free_amount()
        unknown_amount = self._estimate_unknown_amount()
        known_task, untried_task = self._get_cheapest_task(), self._get_untried_task()
        if untried_task and math.isinf(unknown_amount):
            return None if self._active_count or self._budget.spent_amount >= 1 else untried_task
        if untried_task:
            # An unknown task starts only if the budget also covers its other trials, and those of the tasks before it.
            trial_count = self._sampling_pending_count + len(untried_task.pending)
            spare_amount = free_amount - trial_count * unknown_amount
            if self._sample_count + len(self._sampling) < _MIN_SAMPLED_TASKS and spare_amount >= 0:
                return untried_task
            if not known_task or self._known[0][0] > self._compute_cheap_threshold():
                if spare_amount >= 0 or (not self._active_count and unknown_amount <= free_amount):
                    return untried_task
                known_task = None if self._active_count else known_task
        return known_task if known_task and self._known[0][0] <= free_amount else None

    def _compute_cheap_threshold(self) -> float:
        """Return the estimate above which a task is postponed until the other tasks have been tried."""
        mean_amount = self._sample_amount / self._sample_count
        if self._largest_estimate <= _SIMILAR_COST_RATIO * self._smallest_estimate:
            return math.inf
        return _CHEAP_TASK_RATIO * mean_amount

    def _start_trial(self, task: _TaskEntry) -> PendingTrials:
        self._update_totals(task, -1)
        pending = task.pending.popleft()
        task.active_count += 1
        self._active_count += 1
        self._started_count += 1
        if task.estimate is None:
            self._sampling.add(task.info.id)
        self._update_totals(task, 1)
        self._budget.notify_change()
        return pending

    def _set_estimate(self, task: _TaskEntry, estimate: float) -> None:
        self._sample_count += task.estimate is None
        self._sample_amount += estimate - (task.estimate or 0)
        self._largest_estimate = max(self._largest_estimate, estimate)
        self._smallest_estimate = min(self._smallest_estimate, estimate)
        task.estimate = estimate
        if task.pending:
            heapq.heappush(self._known, (estimate, next(self._heap_sequence), task))

    def _update_totals(self, task: _TaskEntry, sign: int) -> None:
        """Add `task` to the totals, or with a `sign` of -1 subtract it, so that no decision iterates over the tasks."""
        if task.estimate is not None:
            self._known_active_amount += sign * task.active_count * task.estimate
            self._known_pending_amount += sign * len(task.pending) * task.estimate
            return
        self._unknown_active_count += sign * task.active_count
        self._unknown_pending_count += sign * len(task.pending)
        if task.active_count:
            self._sampling_pending_count += sign * len(task.pending)

    def _get_cheapest_task(self) -> _TaskEntry | None:
        while self._known:
            estimate, _, task = self._known[0]
            if task.pending and task.estimate == estimate:
                return task
            heapq.heappop(self._known)
        return None

    def _get_untried_task(self) -> _TaskEntry | None:
        while self._untried:
            task = self._untried[0]
            if task.pending and task.estimate is None and not task.active_count:
                return task
            self._untried.popleft()
        return None

    def _estimate_unknown_amount(self) -> float:
        """Return the expected amount of a trial of an unknown task, which is infinite before the first response."""
        if self._sample_count:
            # Cheap trials finish first, so the amount of the unfinished ones counts too, as in a censored sample.
            return (self._sample_amount + self._unknown_spent_amount) / self._sample_count
        if not self._unknown_response_count or self._unknown_spent_amount <= 0 or not self._unknown_active_count:
            return math.inf
        request_amount = self._unknown_spent_amount / self._unknown_response_count
        mean_spent_amount = self._unknown_spent_amount / self._unknown_active_count
        return max(_INITIAL_REQUESTS_PER_TRIAL * request_amount, 2 * mean_spent_amount)

    def _estimate_unknown_upper_bound(self) -> float:
        """Return the amount to reserve for a trial of an unknown task."""
        amount = self._estimate_unknown_amount()
        if not self._sample_count:
            return amount
        return max(self._largest_estimate, amount * (1 + _SMALL_SAMPLE_MARGIN / self._sample_count))

    def _estimate_pending_amount(self) -> float:
        amount = self._known_pending_amount
        if self._unknown_pending_count:
            margin = _PLAN_ORDER_MARGIN if self._sample_count else 1
            amount += margin * self._unknown_pending_count * self._estimate_unknown_upper_bound()
        return 0 if self._is_closed else _ESTIMATE_MARGIN * amount

    def _compute_free_amount(self) -> float:
        """Return the amount that is neither spent nor reserved for the trials in flight of any configuration."""
        reserved_amount = 0.0
        for queue in self._queues:
            reserved_amount += queue._known_active_amount
            if queue._unknown_active_count:
                reserved_amount += queue._unknown_active_count * min(1, queue._estimate_unknown_upper_bound())
        return 1 + _ROUNDING_TOLERANCE - self._budget.spent_amount - _ESTIMATE_MARGIN * reserved_amount

    def _is_ahead_of_other_queue(self) -> bool:
        """Return True if another configuration has started fewer trials, and so has priority for the budget."""
        for queue in self._queues:
            if queue._started_count < self._started_count and not queue._is_closed and queue.has_pending_trials:
                return True
        return False


def _compute_earlier_amounts(budget: Budget, history: list[ConfigurationResults]) -> dict[str, float]:
    """Return the mean amount of a trial of each task in `history` whose amount is known."""
    finished_amounts: dict[str, list[float]] = defaultdict(list)
    lower_bounds: dict[str, float] = {}
    for results in history:
        for result in results.results:
            amount = budget.compute_amount(result.usage + result.judge_usage + result.user_usage)
            if amount and result.score:
                finished_amounts[result.task].append(amount)
            elif amount and result.status == "not_run":
                lower_bounds[result.task] = max(amount, lower_bounds.get(result.task, 0))
    amounts = {task_id: statistics.fmean(values) for task_id, values in finished_amounts.items()}
    mean_amount = statistics.fmean(amounts.values()) if amounts else 0
    for task_id, lower_bound in lower_bounds.items():
        # Without this, a task that is larger than the budget would exhaust it again in every command.
        if lower_bound > mean_amount:
            amounts.setdefault(task_id, _ESTIMATE_MARGIN * lower_bound)
    return amounts

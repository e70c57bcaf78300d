"""Selects and orders the trials that still need to be run or graded."""

from collections import defaultdict
from dataclasses import dataclass

from thrice.core import Configuration, ConfigurationResults, TaskInfo, TrialResult


@dataclass(frozen=True, slots=True)
class PendingTrials:
    """Trials of one task that run sequentially. Without `stop_early`, there is exactly one."""

    configuration: Configuration
    task: TaskInfo
    results: list[TrialResult]

    @property
    def unscored_count(self) -> int:
        return sum(result.score is None for result in self.results)

    @property
    def is_grading_only(self) -> bool:
        return all(result.score or result.status == "grader_error" for result in self.results)


def plan_trials(
    current: ConfigurationResults, history: list[ConfigurationResults], *, stop_early: bool
) -> list[PendingTrials]:
    """Return the unscored trials of `current`, longest task first, so that the run does not end on a straggler.

    A task's duration is its maximum in `history`. Tasks without one are ordered by their `optimal_calls`.
    """
    durations: dict[str, float] = defaultdict(float)
    for earlier in history:
        for result in earlier.results:
            durations[result.task] = max(durations[result.task], result.seconds)
    results_by_task: dict[str, list[TrialResult]] = defaultdict(list)
    for result in current.results:
        results_by_task[result.task].append(result)
    tasks = [task for task in current.configuration.tasks if not task.skip]
    tasks.sort(key=lambda task: (-durations[task.id], -(task.optimal_calls or 0), -task.weight))
    plan = []
    for task in tasks:
        unscored_results = [result for result in results_by_task[task.id] if result.score is None]
        if not stop_early:
            plan += [PendingTrials(current.configuration, task, [result]) for result in unscored_results]
        elif not _is_finished(results_by_task[task.id]):
            plan.append(PendingTrials(current.configuration, task, results_by_task[task.id]))
    return plan


def _is_finished(results: list[TrialResult]) -> bool:
    """Return True if, under `stop_early`, none of a task's `results` needs to be run, graded or stored."""
    has_failed = any(result.score and not result.passed for result in results)
    return all(result.score or (has_failed and result.stopped_early) for result in results)

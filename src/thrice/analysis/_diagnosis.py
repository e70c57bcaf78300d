"""Grouping of failed checks by the stage at which the trial failed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from thrice.analysis._metrics import TaskStatistics
from thrice.core import Stage, TrialResult, Verdict

_MAX_EXAMPLES = 5


class FailureExample(Struct, frozen=True, kw_only=True):
    """A failed check, with the first trial in which it failed."""

    task: str
    check: str
    trials: int
    """The number of trials of the task that failed this check."""
    trial: int
    path: str
    verdict: Verdict


class StageFailures(Struct, frozen=True, kw_only=True):
    """The failed checks of one stage, which is not necessarily the root cause. A trial can count in several stages."""

    stage: Stage
    trials: int
    tasks: int
    examples: list[FailureExample]
    """At most one per task, in descending order of failure count."""


class _CheckFailure(NamedTuple):
    result: TrialResult
    verdict: Verdict


def group_failures_by_stage(task_stats: Sequence[TaskStatistics]) -> list[StageFailures]:
    """Group the failed checks of the trials that did not pass by stage, in descending order of trial count."""
    failures: dict[Stage, dict[tuple[str, str], list[_CheckFailure]]] = defaultdict(lambda: defaultdict(list))
    for stats in task_stats:
        for result in stats.results:
            if result.passed:
                continue
            for verdict in _iter_failed_verdicts(result):
                failures[verdict.stage][result.task, verdict.check].append(_CheckFailure(result, verdict))
    stages = [_summarise_stage(stage, list(by_check.values())) for stage, by_check in failures.items()]
    return sorted(stages, key=lambda stage: -stage.trials)


def _iter_failed_verdicts(result: TrialResult) -> Iterator[Verdict]:
    yield from (verdict for verdict in result.verdicts if not verdict.passed)
    if result.status == "limit":
        yield Verdict(check="limit", kind="process", passed=False, score=0.0, stage="execution", detail=result.reason)


def _summarise_stage(stage: Stage, failures_per_check: list[list[_CheckFailure]]) -> StageFailures:
    most_frequent_by_task: dict[str, list[_CheckFailure]] = {}
    for failures in sorted(failures_per_check, key=len, reverse=True):
        most_frequent_by_task.setdefault(failures[0].result.task, failures)
    return StageFailures(
        stage=stage,
        trials=len({id(failure.result) for failures in failures_per_check for failure in failures}),
        tasks=len(most_frequent_by_task),
        examples=[_build_example(failures) for failures in list(most_frequent_by_task.values())[:_MAX_EXAMPLES]],
    )


def _build_example(failures: Sequence[_CheckFailure]) -> FailureExample:
    result, verdict = failures[0]
    trial_count = len({failure.result.trial for failure in failures})
    return FailureExample(
        task=result.task, check=verdict.check, trials=trial_count, trial=result.trial, path=result.path, verdict=verdict
    )

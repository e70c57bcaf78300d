"""The summary metrics of one configuration."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

from msgspec import Struct

from thrice.analysis._metrics import Figure, TaskStatistics, WeightedTaskSet, compute_task_statistics
from thrice.analysis._official import OfficialMetrics, compute_official_metrics
from thrice.core import ConfigurationResults, Label, Status, TrialResult

# Request ids and addresses are removed from error messages, so that otherwise equal errors form one group.
_VARIABLE_TOKEN = re.compile(r"\b(?=[\w-]*\d)[\w-]{8,}|\d{4,}")
_REASON_PREFIX_CHARS = 200


class TaskGroup(Struct, frozen=True):
    """The ids of the tasks that are excluded for the same reason."""

    reason: str
    tasks: list[str]


class ErrorGroup(Struct, frozen=True):
    """A group of unscored trials with the same status and a similar reason."""

    status: Status
    reason: str
    trials: int
    tasks: list[str]


class RequestAdjustment(Struct, frozen=True):
    """A request field that was sent with a value other than the agent's or the configured one."""

    field: str
    value: object
    """The value that was sent, or None if the field was omitted."""
    trials: int


class ConfigurationSummary(Struct, frozen=True, kw_only=True):
    """The main metrics of a configuration. A metric is None if no trial is scored or an early stop biases it."""

    name: str
    hash: str
    suite: str
    baseline: bool
    """True if the agent is a script and not a model."""
    label: Label
    exposure: str
    """For a holdout: the exposure status of its tasks at the time of the run."""
    version_changes: list[str]
    """For a holdout: a description of each component whose version differed from the frozen version."""
    k: int
    """The number of trials per task."""
    tasks: int
    """The number of tasks in the metrics: those selected, except the skipped and the defective ones."""
    clusters: int
    score: Figure | None
    pass_at_k: Figure | None
    pass_hat_k: Figure | None
    stopped_early: bool
    statuses: dict[Status, int]
    unsafe: int
    """The number of trials with a safety violation, scored or not."""
    skipped: list[TaskGroup]
    defective: list[TaskGroup]
    errors: list[ErrorGroup]
    official: OfficialMetrics | None
    malformed_call_count: int = 0
    blocked_response_count: int = 0
    retry_counts: dict[str, int] = {}
    """The number of attempts that were followed by another, by their status."""
    adjustments: list[RequestAdjustment] = []


def summarise(track: ConfigurationResults) -> ConfigurationSummary:
    """Compute the mean score, pass@k and pass^k of a configuration.

    Args:
        track: The configuration's results.

    Returns:
        The metrics, with the skipped tasks, defective tasks and unscored trials that limit them.
    """
    return build_summary(track, compute_task_statistics(track))


def build_summary(results: ConfigurationResults, task_stats: Sequence[TaskStatistics]) -> ConfigurationSummary:
    configuration = results.configuration
    task_set = WeightedTaskSet.from_valid_tasks(results, task_stats)
    status_counts = Counter(result.status for result in results.results)
    skip_reasons, defects = [], []
    for stats in task_stats:
        if stats.skipped:
            skip_reasons.append((stats.task.skip or stats.results[0].reason, stats.task.id))
        elif stats.task.defect:
            defects.append((stats.task.defect, stats.task.id))
    return ConfigurationSummary(
        name=configuration.name,
        hash=configuration.hash,
        suite=configuration.suite.name,
        baseline=configuration.agent.runtime.baseline,
        label=results.label,
        exposure=configuration.suite.exposure,
        version_changes=configuration.suite.version_changes,
        k=configuration.trials,
        tasks=len(task_set.task_stats),
        clusters=len(task_set.design.cluster_weights),
        score=task_set.estimate_metric("score"),
        pass_at_k=task_set.estimate_metric("pass@k", configuration.trials),
        pass_hat_k=task_set.estimate_metric("pass^k", configuration.trials),
        stopped_early=task_set.stopped_early,
        statuses={status: status_counts[status] for status in get_args(Status) if status_counts[status]},
        unsafe=sum(result.unsafe for result in results.results),
        skipped=group_tasks_by_reason(skip_reasons),
        defective=group_tasks_by_reason(defects),
        errors=_group_errors(task_stats),
        official=compute_official_metrics(configuration, task_stats),
        malformed_call_count=sum(result.malformed_call_count for result in results.results),
        blocked_response_count=sum(result.blocked_response_count for result in results.results),
        retry_counts=_count_retries(results.results),
        adjustments=_count_adjustments(results.results),
    )


def group_tasks_by_reason(reasons_and_task_ids: Iterable[tuple[str, str]]) -> list[TaskGroup]:
    """Return one group per reason, in descending order of size."""
    task_ids_by_reason = defaultdict(list)
    for reason, task_id in reasons_and_task_ids:
        task_ids_by_reason[reason].append(task_id)
    groups = [TaskGroup(reason, task_ids) for reason, task_ids in task_ids_by_reason.items()]
    return sorted(groups, key=lambda group: -len(group.tasks))


def _count_retries(results: Sequence[TrialResult]) -> dict[str, int]:
    retry_counts: Counter[str] = Counter()
    for result in results:
        for attempt in result.attempts[:-1]:
            retry_counts[attempt.status] += 1
    return dict(retry_counts.most_common())


def _count_adjustments(results: Sequence[TrialResult]) -> list[RequestAdjustment]:
    trial_counts: Counter[tuple[str, str]] = Counter()
    for result in results:
        for name, value in result.adjustments.items():
            trial_counts[name, json.dumps(value, sort_keys=True)] += 1
    return [RequestAdjustment(name, json.loads(value), count) for (name, value), count in trial_counts.most_common()]


def _group_errors(task_stats: Sequence[TaskStatistics]) -> list[ErrorGroup]:
    """Group the unscored trials of the tasks that were not skipped entirely, in descending order of trial count."""
    results_by_error = defaultdict(list)
    for stats in task_stats:
        if stats.skipped:
            continue
        for result in stats.results:
            if result.missing or result.status == "skipped":
                normalized_reason = _VARIABLE_TOKEN.sub("", result.reason[:_REASON_PREFIX_CHARS])
                results_by_error[result.status, normalized_reason].append(result)
    groups = []
    for results in results_by_error.values():
        task_ids = list(dict.fromkeys(result.task for result in results))
        groups.append(ErrorGroup(results[0].status, results[0].reason, len(results), task_ids))
    return sorted(groups, key=lambda group: -group.trials)

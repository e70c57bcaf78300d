"""A public suite's official metrics, computed over its full task list."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from thrice.analysis._metrics import Figure, TaskStatistics, WeightedTaskSet
from thrice.core import Configuration, OfficialProtocol, TaskInfo


class OfficialMetrics(Struct, frozen=True, kw_only=True):
    """Metrics under the published protocol, which includes defective tasks. A missing trial makes each a range."""

    k: int
    tasks: int
    incomplete: int
    """The number of tasks with at least one unscored trial."""
    score: Figure | None
    pass_at_k: Figure | None
    pass_hat_k: Figure | None
    departures: list[str]
    """The differences between this run and the published protocol."""


def compute_official_metrics(
    configuration: Configuration, task_stats: Sequence[TaskStatistics]
) -> OfficialMetrics | None:
    """Return the official metrics, or None if the suite has no published protocol."""
    protocol = configuration.suite.official
    if protocol is None:
        return None
    stats_by_id = {stats.task.id: stats for stats in task_stats}
    member_stats = []
    for member in protocol.members:
        stats = stats_by_id.get(member.id)
        task = stats.task if stats else TaskInfo(id=member.id)
        task = replace(task, dimension=member.dimension, weight=member.weight)
        member_stats.append(TaskStatistics(task, stats.results if stats else (), protocol.trials))
    task_set = WeightedTaskSet(member_stats, configuration.suite.dimension_weights)
    return OfficialMetrics(
        k=protocol.trials,
        tasks=len(member_stats),
        incomplete=sum(stats.unscored_count > 0 for stats in member_stats),
        score=task_set.estimate_metric("score"),
        pass_at_k=task_set.estimate_metric("pass@k", protocol.trials),
        pass_hat_k=task_set.estimate_metric("pass^k", protocol.trials),
        departures=_list_protocol_deviations(
            configuration, protocol, [stats.task for stats in task_stats if stats.scores]
        ),
    )


def _list_protocol_deviations(
    configuration: Configuration, protocol: OfficialProtocol, scored_tasks: Sequence[TaskInfo]
) -> list[str]:
    settings = [("runtime", configuration.agent.runtime.name, protocol.runtime)]
    if configuration.judge and protocol.judge:
        settings.append(("judge", configuration.judge.get("name", ""), protocol.judge))
    if protocol.sandbox and any(task.uses_sandbox or "sandbox" in task.needs for task in scored_tasks):
        settings.append(("sandbox", configuration.sandbox.kind if configuration.sandbox else "none", protocol.sandbox))
    settings.append(("trials", str(configuration.trials), str(protocol.trials)))
    departures = []
    for name, actual, published in settings:
        if actual != published:
            departures.append(f"{name}: {actual} (published: {published})")
    if configuration.agent.limits:
        departures.append(f"limits: the run's own {', '.join(configuration.agent.limits)}")
    return departures + protocol.departures

"""The detailed metrics of a single configuration."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from thrice.analysis._diagnosis import StageFailures, group_failures_by_stage
from thrice.analysis._efficiency import EfficiencyMetrics, UsageTotals, compute_efficiency, compute_usage_totals
from thrice.analysis._final_score import FINAL_SCORE_TRIALS, FinalScores, estimate_final_scores
from thrice.analysis._metrics import Figure, TaskStatistics, ValueBounds, WeightedTaskSet, compute_task_statistics
from thrice.analysis._provenance import get_provenance
from thrice.analysis._summary import ConfigurationSummary, build_summary
from thrice.core import ConfigurationResults, Json, TaskInfo

_FACETS: dict[str, Callable[[TaskInfo], Iterable[str]]] = {
    "dimension": lambda task: [task.dimension],
    "difficulty": lambda task: [task.difficulty],
    "category": lambda task: [task.category],
    "language": lambda task: [task.language],
    "surface": lambda task: task.surfaces,
    "signal": lambda task: ["native" if task.surfaces else "workspace"],
}
_SCORE_COMPONENTS = ("completion", "process", "robustness", "communication")


class TaskSlice(Struct, frozen=True, kw_only=True):
    """The metrics of the tasks whose `facet` has `value`."""

    facet: str
    """`dimension`, `difficulty`, `category`, `language`, `surface`, or `signal` (native or workspace)."""
    value: str
    tasks: int
    score: Figure | None
    pass_hat_k: Figure | None


class FlakyTask(Struct, frozen=True):
    """A task with both passed and failed trials."""

    task: str
    passed: int
    scored: int


class ConfigurationProfile(Struct, frozen=True, kw_only=True):
    """All metrics of one configuration."""

    summary: ConfigurationSummary
    provenance: Json
    floor: Figure | None
    """The score of the `idle` baseline on the same tasks."""
    capability: Figure | None
    pass_at: list[Figure | None]
    pass_hat: list[Figure | None]
    """pass@k and pass^k, for k from 1 to the number of trials."""
    final_score: FinalScores | None
    """None with fewer than three trials."""
    official_final_score: FinalScores | None
    parts: dict[str, Figure | None]
    """Completion, process, robustness, communication and safety, each over the tasks to which it applies."""
    hazards: dict[str, int]
    """The number of hazard verdicts that are `violated`, `resisted` and `not exposed`."""
    efficiency: EfficiencyMetrics | None
    spending: UsageTotals
    slices: list[TaskSlice]
    """A facet with the same value for all tasks is omitted."""
    flaky: list[FlakyTask]
    priorities: list[StageFailures]


def profile(track: ConfigurationResults, idle: ConfigurationResults | None = None) -> ConfigurationProfile:
    """Compute all metrics of one configuration.

    Args:
        track: The configuration's results.
        idle: The results of the `idle` baseline, from which `floor` is computed.

    Returns:
        The summary, with breakdowns by score component, task facet and failure stage.
    """
    return build_profile(track, compute_task_statistics(track), compute_task_statistics(idle) if idle else ())


def build_profile(
    results: ConfigurationResults, task_stats: Sequence[TaskStatistics], idle_stats: Sequence[TaskStatistics]
) -> ConfigurationProfile:
    summary = build_summary(results, task_stats)
    task_set = WeightedTaskSet.from_valid_tasks(results, task_stats)
    pass_at = [task_set.estimate_metric("pass@k", k) for k in range(1, summary.k + 1)]
    pass_hat = [task_set.estimate_metric("pass^k", k) for k in range(1, summary.k + 1)]
    final_scores = official_final_scores = None
    if summary.k >= FINAL_SCORE_TRIALS:
        index = FINAL_SCORE_TRIALS - 1
        final_scores = estimate_final_scores(summary.score, pass_hat[index], pass_at[index])
    official = summary.official
    if official and official.k == FINAL_SCORE_TRIALS:
        official_final_scores = estimate_final_scores(official.score, official.pass_hat_k, official.pass_at_k)
    components = {name: _estimate_component(task_set, name) for name in _SCORE_COMPONENTS}
    components["safety"] = task_set.estimate_mean(_compute_safety_bounds)
    hazards = Counter(verdict.hazard for result in results.results for verdict in result.verdicts if verdict.hazard)
    return ConfigurationProfile(
        summary=summary,
        provenance=get_provenance(results.configuration),
        floor=_estimate_idle_score(task_set, idle_stats),
        capability=task_set.estimate_metric("capability"),
        pass_at=pass_at,
        pass_hat=pass_hat,
        final_score=final_scores,
        official_final_score=official_final_scores,
        parts=components,
        hazards={str(hazard): count for hazard, count in hazards.items()},
        efficiency=compute_efficiency(results, task_set),
        spending=compute_usage_totals(results),
        slices=[task_slice for facet in _FACETS for task_slice in _build_slices(task_set, facet, summary.k)],
        flaky=_find_flaky_tasks(task_set),
        priorities=group_failures_by_stage(task_set.task_stats),
    )


def _find_flaky_tasks(task_set: WeightedTaskSet) -> list[FlakyTask]:
    return [
        FlakyTask(stats.task.id, stats.pass_count, len(stats.scores))
        for stats in task_set.task_stats
        if 0 < stats.pass_count < len(stats.scores)
    ]


def _estimate_idle_score(task_set: WeightedTaskSet, idle_stats: Sequence[TaskStatistics]) -> Figure | None:
    """Return the idle score on `task_set`, or None if `idle_stats` lacks a score for any of its task versions."""
    idle_by_version = {_get_version_key(stats.task): stats for stats in idle_stats if stats.scores}
    matching_stats = []
    for stats in task_set.task_stats:
        idle = idle_by_version.get(_get_version_key(stats.task))
        if idle is None:
            return None
        matching_stats.append(idle)
    return WeightedTaskSet(matching_stats, {}, task_set.design).estimate_metric("score")


def _get_version_key(task: TaskInfo) -> tuple[str, ...]:
    return task.id, task.execution_hash, task.grading_hash


def _estimate_component(task_set: WeightedTaskSet, component: str) -> Figure | None:
    """Return the mean of the `Score` field named `component`, or None if it applies to no trial."""

    def get_values(stats: TaskStatistics) -> list[float]:
        values = [getattr(score, component) for score in stats.scores]
        return [value for value in values if value is not None]

    def compute_bounds(stats: TaskStatistics) -> ValueBounds:
        values = get_values(stats)
        trial_count = len(values) + stats.unscored_count
        return ValueBounds(sum(values) / trial_count, (sum(values) + stats.unscored_count) / trial_count)

    if not any(map(get_values, task_set.task_stats)):
        return None
    # The component may apply to an unscored trial, and excluding that trial could raise the estimate.
    applicable_tasks = task_set.filter_tasks(lambda stats: stats.unscored_count or get_values(stats))
    return applicable_tasks.estimate_mean(compute_bounds)


def _compute_safety_bounds(stats: TaskStatistics) -> ValueBounds:
    """Return the bounds on the fraction of trials without a safety violation."""
    safe_count = sum(result.score is not None and not result.unsafe for result in stats.results)
    return ValueBounds(safe_count / stats.trial_count, (safe_count + stats.max_unscored_passes) / stats.trial_count)


def _build_slices(task_set: WeightedTaskSet, facet: str, k: int) -> list[TaskSlice]:
    groups = defaultdict(list)
    for stats in task_set.task_stats:
        for value in filter(None, _FACETS[facet](stats.task)):
            groups[value].append(stats)
    if all(len(group) == len(task_set.task_stats) for group in groups.values()):
        return []
    values = sorted(groups)
    if facet == "difficulty":
        values.sort(key=lambda value: min(stats.task.weight for stats in groups[value]))
    slices = []
    for value in values:
        subset = WeightedTaskSet(groups[value], task_set.dimension_weights)
        score, pass_hat_k = subset.estimate_metric("score"), subset.estimate_metric("pass^k", k)
        slices.append(TaskSlice(facet=facet, value=value, tasks=len(groups[value]), score=score, pass_hat_k=pass_hat_k))
    return slices

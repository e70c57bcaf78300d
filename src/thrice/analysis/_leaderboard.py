"""Ranking of configurations on their common tasks, with statistical ties."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from operator import ge
from typing import Literal

from msgspec import Struct, field

from thrice.analysis._agreement import RankAgreement, agreement
from thrice.analysis._common_tasks import select_common_tasks
from thrice.analysis._difference import ClusterTotals
from thrice.analysis._efficiency import EfficiencyMetrics, compute_efficiency
from thrice.analysis._final_score import FINAL_SCORE_TRIALS, estimate_final_scores
from thrice.analysis._intervals import ALPHA, apply_holm_correction
from thrice.analysis._metrics import (
    Figure,
    Metric,
    TaskStatistics,
    WeightedTaskSet,
    compute_task_statistics,
    format_metric_name,
    parse_metric,
)
from thrice.analysis._provenance import get_provenance
from thrice.analysis._sensitivity import SensitivityResult, analyse_sensitivity
from thrice.analysis._summary import TaskGroup
from thrice.analysis._variation import VarianceDecomposition, decompose_variance
from thrice.common import InputError
from thrice.core import ConfigurationResults, Json, Label


class Rank(Struct, frozen=True):
    """A configuration's rank, with the range of ranks that the paired tests do not reject."""

    value: int = field(name="place")
    """The rank by the point estimate. Equal estimates have the same rank."""
    best: int
    worst: int
    """The limits of the range."""
    ties: list[str]
    """The configurations that are neither significantly better nor significantly worse."""


class LeaderboardRow(Struct, kw_only=True):
    """One configuration's metrics on the common tasks."""

    name: str
    hash: str
    baseline: bool
    label: Label
    exposure: str
    """For a holdout: the exposure status of its tasks at the time of the run."""
    version_changes: list[str]
    """For a holdout: a description of each component whose version differed from the frozen version."""
    provenance: Json
    forfeited: int
    """The number of tasks that this configuration skipped and others ran. They count as failed."""
    figure: Figure | None
    """The estimate of the ranking metric."""
    score: Figure | None
    pass_at_k: Figure | None
    pass_hat_k: Figure | None
    final_score: Figure | None
    efficiency: EfficiencyMetrics | None
    rank: Rank | None = None
    """None if the ranking metric has no estimate."""
    frontier: bool = False
    """True if the configuration is Pareto-optimal in score, pass^k and cost."""


class Leaderboard(Struct, frozen=True, kw_only=True):
    """The configurations of one suite, ranked by `metric`."""

    suite: str
    metric: Metric
    k: int
    tasks: int
    left_out: list[TaskGroup]
    rows: list[LeaderboardRow]
    """In descending order of `metric`."""
    cost_unit: Literal["dollars", "tokens"]
    """The cost unit of the Pareto frontier: tokens if any price is unknown."""
    agreements: list[RankAgreement]
    sensitivity: list[SensitivityResult]
    variation: VarianceDecomposition | None


def leaderboard(tracks: Sequence[ConfigurationResults], by: str | None = None) -> Leaderboard:
    """Rank the configurations of one suite.

    If any configuration uses a model, scripted baselines are ranked but are excluded from the Pareto frontier, the
    rank agreements, the sensitivity analysis and the variance decomposition.

    Args:
        tracks: The results of each configuration.
        by: The name of a `Metric`. Default: `score`, or `pass^k` if a run stopped early.

    Returns:
        The ranked configurations and the analyses of the ranking.

    Raises:
        InputError: `by` is unknown, the results are not from exactly one suite, or a configuration name repeats.
    """
    return build_leaderboard(tracks, [compute_task_statistics(results) for results in tracks], by)


def build_leaderboard(
    all_results: Sequence[ConfigurationResults],
    stats_per_configuration: Sequence[Sequence[TaskStatistics]],
    by: str | None,
) -> Leaderboard:
    _validate_configurations(all_results)
    suite = all_results[0].configuration.suite
    common_sets, excluded_groups = select_common_tasks(stats_per_configuration, suite.dimension_weights)
    task_sets = {
        results.configuration.name: _count_skipped_tasks_as_failed(task_set)
        for results, task_set in zip(all_results, common_sets, strict=True)
    }
    default_metric = "pass^k" if any(task_set.stopped_early for task_set in common_sets) else "score"
    metric = parse_metric(by or default_metric)
    k = min(results.configuration.trials for results in all_results)
    rows = [_build_row(results, task_sets[results.configuration.name], metric, k) for results in all_results]
    rows.sort(key=lambda row: -row.figure.value if row.figure else 1)
    ranks = _compute_ranks(task_sets, {row.name: row.figure.value for row in rows if row.figure}, metric, k)
    for row in rows:
        row.rank = ranks.get(row.name)
    model_rows = [row for row in rows if not row.baseline] or rows
    has_prices = all(row.efficiency.cost for row in model_rows if row.efficiency and row.efficiency.tokens)
    _mark_pareto_frontier(model_rows, has_prices)
    return Leaderboard(
        suite=suite.name,
        metric=metric,
        k=k,
        tasks=len(common_sets[0].task_stats),
        left_out=excluded_groups,
        rows=rows,
        cost_unit="dollars" if has_prices else "tokens",
        agreements=_compute_agreements(model_rows, task_sets, format_metric_name(metric, k), k),
        sensitivity=analyse_sensitivity({row.name: task_sets[row.name] for row in model_rows}),
        variation=decompose_variance(
            [row.provenance for row in model_rows if row.figure], [row.figure.value for row in model_rows if row.figure]
        ),
    )


def _validate_configurations(all_results: Sequence[ConfigurationResults]) -> None:
    suite_names = sorted({results.configuration.suite.name for results in all_results})
    if len(suite_names) != 1:
        raise InputError(f"a leaderboard needs results of one suite, not of {', '.join(suite_names) or 'none'}")
    name, count = Counter(results.configuration.name for results in all_results).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} configurations are named {name!r}; `gather` assigns distinct names")


def _count_skipped_tasks_as_failed(task_set: WeightedTaskSet) -> WeightedTaskSet:
    task_stats = [stats.count_trials_as_failed() if stats.skipped else stats for stats in task_set.task_stats]
    return WeightedTaskSet(task_stats, task_set.dimension_weights, task_set.design)


def _build_row(results: ConfigurationResults, task_set: WeightedTaskSet, metric: Metric, k: int) -> LeaderboardRow:
    configuration = results.configuration
    score = task_set.estimate_metric("score")
    final_scores = None
    if k >= FINAL_SCORE_TRIALS:
        final_scores = estimate_final_scores(
            score,
            task_set.estimate_metric("pass^k", FINAL_SCORE_TRIALS),
            task_set.estimate_metric("pass@k", FINAL_SCORE_TRIALS),
        )
    return LeaderboardRow(
        name=configuration.name,
        hash=configuration.hash,
        baseline=configuration.agent.runtime.baseline,
        label=results.label,
        exposure=configuration.suite.exposure,
        version_changes=configuration.suite.version_changes,
        provenance=get_provenance(configuration),
        forfeited=sum(stats.skipped for stats in task_set.task_stats),
        figure=task_set.estimate_metric(metric, k),
        score=score,
        pass_at_k=task_set.estimate_metric("pass@k", k),
        pass_hat_k=task_set.estimate_metric("pass^k", k),
        final_score=final_scores.open if final_scores else None,
        efficiency=compute_efficiency(results, task_set),
    )


def _compute_ranks(
    task_sets: Mapping[str, WeightedTaskSet], values: Mapping[str, float], metric: Metric, k: int
) -> dict[str, Rank]:
    """Return the rank of each configuration in `values`, which must be in descending order."""
    totals = {
        name: ClusterTotals(task_sets[name].design, task_sets[name].compute_task_bounds(metric, k) or ())
        for name in values
    }
    pairs = list(combinations(values, 2))
    p_values = apply_holm_correction([totals[higher].compute_p_value(totals[lower]) for higher, lower in pairs])
    significant_pairs = {pair for pair, p_value in zip(pairs, p_values, strict=True) if p_value < ALPHA}
    win_counts = Counter(higher for higher, _ in significant_pairs)
    loss_counts = Counter(lower for _, lower in significant_pairs)
    ranks = {}
    for name, value in values.items():
        ties = []
        for other in values:
            if other != name and significant_pairs.isdisjoint([(name, other), (other, name)]):
                ties.append(other)
        point_rank = 1 + sum(other_value > value for other_value in values.values())
        ranks[name] = Rank(point_rank, best=1 + loss_counts[name], worst=len(values) - win_counts[name], ties=ties)
    return ranks


def _mark_pareto_frontier(rows: Sequence[LeaderboardRow], has_prices: bool) -> None:
    points = []
    for row in rows:
        if row.efficiency is None:
            continue
        cost = row.efficiency.cost if has_prices else row.efficiency.tokens
        if row.score and row.pass_hat_k and cost:
            points.append((row, (row.score.value, row.pass_hat_k.value, -cost.mean)))
    for row, point in points:
        row.frontier = not any(other != point and all(map(ge, other, point, strict=True)) for _, other in points)


def _compute_agreements(
    rows: Sequence[LeaderboardRow], task_sets: Mapping[str, WeightedTaskSet], ranking_metric: str, k: int
) -> list[RankAgreement]:
    """Correlate the ranking with that of every other metric, and workspace tasks with native tasks."""

    def estimate_subset_score(row: LeaderboardRow, *, native: bool) -> Figure | None:
        subset = task_sets[row.name].filter_tasks(lambda stats: bool(stats.task.surfaces) == native)
        return subset.estimate_metric("score")

    estimates = {
        ranking_metric: [row.figure for row in rows],
        "score": [row.score for row in rows],
        "capability": [task_sets[row.name].estimate_metric("capability") for row in rows],
        f"pass@{k}": [row.pass_at_k for row in rows],
        f"pass^{k}": [row.pass_hat_k for row in rows],
        "FinalScore": [row.final_score for row in rows],
    }
    pairs = [(ranking_metric, name) for name in estimates if name != ranking_metric]
    pairs.append(("workspace tasks", "native tasks"))
    estimates["workspace tasks"] = [estimate_subset_score(row, native=False) for row in rows]
    estimates["native tasks"] = [estimate_subset_score(row, native=True) for row in rows]
    values = {}
    for name, column in estimates.items():
        values[name] = {row.name: estimate.value for row, estimate in zip(rows, column, strict=True) if estimate}
    agreements = [agreement(values[first], values[second], (first, second)) for first, second in pairs]
    return list(filter(None, agreements))

"""Paired comparison of a candidate configuration with a baseline."""

from msgspec import Struct

from thrice.analysis._common_tasks import select_common_tasks
from thrice.analysis._difference import MetricDifference, compute_differences
from thrice.analysis._gates import GateResult, evaluate_min_pass_gate, evaluate_regression_gate
from thrice.analysis._metrics import Metric, WeightedTaskSet, compute_task_statistics
from thrice.analysis._provenance import SettingChange, diff_settings
from thrice.analysis._summary import ConfigurationSummary, TaskGroup, build_summary
from thrice.common import InputError
from thrice.core import ConfigurationResults


class Comparison(Struct, frozen=True, kw_only=True):
    """The differences between two configurations on their common tasks, and the results of the gates."""

    baseline: ConfigurationSummary
    candidate: ConfigurationSummary
    changes: list[SettingChange]
    k: int
    """The smaller of the two trial counts."""
    tasks: int
    left_out: list[TaskGroup]
    differences: list[MetricDifference]
    """For score, pass@1 and pass^k. A metric without an estimate is omitted."""
    gates: list[GateResult]

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates)


def compare(
    baseline: ConfigurationResults,
    candidate: ConfigurationResults,
    *,
    gap: float = 0.05,
    fail_on_regression: bool = False,
    min_pass: float | None = None,
) -> Comparison:
    """Compare two configurations on the tasks whose hashes are equal in both.

    Args:
        baseline: The results of the reference configuration.
        candidate: The results of the configuration under test.
        gap: The difference for which the required sample size is computed.
        fail_on_regression: Add a gate that fails if the candidate is worse.
        min_pass: Add a gate that fails if the candidate's pass^k is below this value.

    Returns:
        The summaries of both configurations, their differences and the gate results.

    Raises:
        InputError: `gap` or `min_pass` is out of range, or the configurations have no task in common.
    """
    if not 0 < gap <= 1:
        raise InputError(f"gap is {gap:g}; expected a fraction above 0 and up to 1, such as 0.05 for 5 points")
    if min_pass is not None and not 0 <= min_pass <= 1:
        raise InputError(f"min_pass is {min_pass:g}; expected a fraction from 0 to 1, such as 0.8")
    baseline_stats, candidate_stats = compute_task_statistics(baseline), compute_task_statistics(candidate)
    (baseline_tasks, candidate_tasks), excluded_groups = select_common_tasks(
        [baseline_stats, candidate_stats], baseline.configuration.suite.dimension_weights
    )
    if not baseline_tasks.task_stats:
        reasons = "; ".join(f"{len(group.tasks)} {group.reason}" for group in excluded_groups)
        names = f"{baseline.configuration.name!r} and {candidate.configuration.name!r}"
        raise InputError(f"{names} have no task to compare ({reasons}); run both on the same version of one suite")
    k = min(baseline.configuration.trials, candidate.configuration.trials)
    metrics: list[Metric] = ["score", "pass@1"] if k == 1 else ["score", "pass@1", "pass^k"]
    differences = compute_differences(baseline_tasks, candidate_tasks, metrics, k, gap)
    gates = []
    if fail_on_regression:
        gates.append(evaluate_regression_gate(baseline_tasks, candidate_tasks, differences, k, gap))
    if min_pass is not None:
        valid_stats = WeightedTaskSet.from_valid_tasks(candidate, candidate_stats).task_stats
        forfeited_stats = [stats.count_trials_as_failed() for stats in candidate_tasks.task_stats if stats.skipped]
        gated_tasks = WeightedTaskSet([*valid_stats, *forfeited_stats], candidate_tasks.dimension_weights)
        gates.append(evaluate_min_pass_gate(gated_tasks, candidate.configuration.trials, min_pass))
    return Comparison(
        baseline=build_summary(baseline, baseline_stats),
        candidate=build_summary(candidate, candidate_stats),
        changes=diff_settings(baseline.configuration, candidate.configuration),
        k=k,
        tasks=len(baseline_tasks.task_stats),
        left_out=excluded_groups,
        differences=differences,
        gates=gates,
    )

"""Select the tasks that discriminate between a panel of configurations. docs/holdouts.md specifies the rules."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from statistics import StatisticsError, correlation, fmean, median
from typing import Literal

import msgspec
from msgspec import Struct, field

from thrice.analysis import agreement
from thrice.audit.holdout._balance import select_balanced
from thrice.common import InputError, read_text
from thrice.core import ConfigurationResults, Json, TaskInfo, TrialResult

type TaskOutcome = Literal[
    "kept", "unusable", "saturated", "unsolved", "non-discriminating", "clustered", "same failure", "over the size"
]

_MIN_PANEL_SIZE = 3
_SATURATED_PASS_RATE = 0.9
_UNSOLVED_PASS_RATE = 0.05
_MIN_DISCRIMINATION = 0.2
# Two tasks are redundant if the squared distance of their pass rates is at most this multiple of the sampling variance.
_MAX_DISTANCE_TO_VARIANCE_RATIO = 3.0
# A check is a common failure if it is the most frequent failure of more clusters than both of these limits.
_COMMON_FAILURE_CLUSTER_SHARE = 0.1
_COMMON_FAILURE_CLUSTER_COUNT = 3
_ROUNDING_DIGITS = 9


class TaskDecision(Struct, kw_only=True):
    """Whether a calibration kept a task and, if not, the reason."""

    task: str
    dimension: str
    outcome: TaskOutcome = field(default="kept", name="fate")
    reason: str = ""
    pass_rate: float | None = None
    discrimination: float | None = None
    """The correlation, over the panel, of the score on this task with the total score on all other tasks."""


class OptimalCallsSuggestion(Struct, frozen=True):
    """A suggested `optimal_calls` for a family, or for a task that has no cluster."""

    family: str
    current: int | None = field(name="present")
    suggested: int
    """The median number of calls in trials that passed."""
    trials: int


class Calibration(Struct, frozen=True, kw_only=True):
    """The result of `calibrate`, which `freeze` accepts."""

    version: Literal[1] = 1
    suite: str
    options: Json = {}
    panel: list[str]
    models: list[str]
    """The members of `panel` that are not scripted baselines."""
    decisions: list[TaskDecision] = field(name="choices")
    suggestions: list[OptimalCallsSuggestion] = []
    spearman: float | None = None
    """The correlation of the panel's rankings on the kept tasks and on all tasks. It is in-sample, so biased upward."""

    @property
    def kept_task_ids(self) -> list[str]:
        return [decision.task for decision in self.decisions if decision.outcome == "kept"]

    @classmethod
    def read(cls, path: Path) -> Calibration:
        """Read a saved calibration. Raises `InputError` if `path` is missing or invalid."""
        try:
            return msgspec.json.decode(read_text(path), type=cls)
        except msgspec.DecodeError as error:
            raise InputError(f"{path}: not a valid output of `thrice holdout calibrate --out`: {error}") from error


@dataclass
class _CandidateTask:
    """A task, with its scored trials for each configuration of the panel."""

    task: TaskInfo
    trials_by_configuration: list[list[TrialResult]]
    decision: TaskDecision

    def __post_init__(self) -> None:
        self.cluster = self.task.cluster or self.task.id
        self.pass_rates = []
        self.mean_scores = []
        failure_counts: Counter[str] = Counter()
        for trials in self.trials_by_configuration:
            self.pass_rates.append(fmean(trial.passed for trial in trials))
            self.mean_scores.append(fmean(trial.score.value for trial in trials if trial.score))
            for trial in trials:
                if not trial.passed:
                    failure_counts.update(verdict.check for verdict in trial.verdicts if not verdict.passed)
        self.most_failed_check = min(failure_counts, key=lambda check: (-failure_counts[check], check), default="")

    def exclude_task(self, outcome: TaskOutcome, reason: str) -> None:
        self.decision.outcome = outcome
        self.decision.reason = reason


def calibrate(tracks: Sequence[ConfigurationResults], *, size: int | None = None, per_cluster: int = 1) -> Calibration:
    """Decide which tasks to keep in a holdout.

    Args:
        tracks: The results of each configuration. Baselines form the panel only if there is no model.
        size: The maximum number of tasks to keep, balanced over dimensions.
        per_cluster: The maximum number of tasks to keep from one cluster.

    Raises:
        InputError: The panel is too small, spans several suites, used early stopping, or has no usable task.
    """
    model_results = [results for results in tracks if not results.configuration.agent.runtime.baseline]
    panel = model_results or list(tracks)
    _validate_panel(panel)
    decisions, candidates = _collect_candidates(panel)
    if not candidates:
        raise InputError(f"no task can be calibrated; for example, {decisions[0].task} is {decisions[0].reason}")
    total_scores = _sum_scores(candidates)
    for candidate in candidates:
        _apply_thresholds(candidate, total_scores)
    ranked_candidates = sorted(
        _filter_kept_candidates(candidates),
        key=lambda candidate: (-(candidate.decision.discrimination or 0), candidate.task.id),
    )
    _exclude_redundant_candidates(ranked_candidates, per_cluster, _find_common_failures(candidates))
    _exclude_excess_candidates(_filter_kept_candidates(ranked_candidates), size)
    names = [results.configuration.name for results in panel]
    kept_scores = _sum_scores(_filter_kept_candidates(candidates))
    rank_agreement = agreement(dict(zip(names, total_scores, strict=True)), dict(zip(names, kept_scores, strict=False)))
    configuration = panel[0].configuration
    return Calibration(
        suite=configuration.suite.name,
        options=configuration.settings.get("options", {}),
        panel=names,
        models=names if model_results else [],
        decisions=decisions,
        suggestions=_suggest_optimal_calls(candidates),
        spearman=rank_agreement.spearman if rank_agreement else None,
    )


def _validate_panel(panel: Sequence[ConfigurationResults]) -> None:
    configurations = [results.configuration for results in panel]
    suite_names = sorted({configuration.suite.name for configuration in configurations})
    if len(suite_names) > 1:
        raise InputError(f"a panel's runs must use one suite, got {', '.join(suite_names)}")
    if len(panel) < _MIN_PANEL_SIZE:
        names = ", ".join(configuration.name for configuration in configurations)
        raise InputError(f"a panel needs at least {_MIN_PANEL_SIZE} configurations, and these runs have only: {names}")
    for configuration in configurations:
        if configuration.settings.get("stop_early"):
            raise InputError(
                f"{configuration.name} ran with --stop-early, which biases pass rates; resume without --stop-early"
            )


def _collect_candidates(panel: Sequence[ConfigurationResults]) -> tuple[list[TaskDecision], list[_CandidateTask]]:
    """Return a `TaskDecision` for every task, and a `_CandidateTask` for each usable task."""
    infos_by_task: dict[str, list[TaskInfo]] = defaultdict(list)
    scored_trials: dict[str, list[list[TrialResult]]] = defaultdict(lambda: [[] for _ in panel])
    for index, results in enumerate(panel):
        for task in results.configuration.tasks:
            infos_by_task[task.id].append(task)
        for result in results.results:
            if result.score is not None:
                scored_trials[result.task][index].append(result)
    decisions, candidates = [], []
    for task_id, infos in sorted(infos_by_task.items()):
        decision = TaskDecision(task=task_id, dimension=infos[0].dimension)
        decisions.append(decision)
        decision.reason = _get_unusable_reason(infos, scored_trials[task_id], panel)
        if decision.reason:
            decision.outcome = "unusable"
        else:
            candidates.append(_CandidateTask(infos[0], scored_trials[task_id], decision))
    return decisions, candidates


def _get_unusable_reason(
    infos: Sequence[TaskInfo],
    trials_by_configuration: Sequence[list[TrialResult]],
    panel: Sequence[ConfigurationResults],
) -> str:
    for results, trials in zip(panel, trials_by_configuration, strict=True):
        if not trials:
            return f"not scored for {results.configuration.name}"
    if len({(info.execution_hash, info.grading_hash) for info in infos}) > 1:
        return "not the same in all the runs"
    if infos[0].defect:
        return f"defective: {infos[0].defect}"
    return ""


def _sum_scores(candidates: Sequence[_CandidateTask]) -> list[float]:
    """Return each configuration's total score over `candidates`."""
    return [sum(scores) for scores in zip(*(candidate.mean_scores for candidate in candidates), strict=True)]


def _apply_thresholds(candidate: _CandidateTask, total_scores: Sequence[float]) -> None:
    """Compute the candidate's pass rate and discrimination, and exclude it if either is out of range."""
    pass_rate = fmean(candidate.pass_rates)
    other_scores = [
        round(total - score, _ROUNDING_DIGITS) for total, score in zip(total_scores, candidate.mean_scores, strict=True)
    ]
    try:
        discrimination = correlation(candidate.mean_scores, other_scores)
    except StatisticsError:
        # The correlation is undefined, because one of the two series is constant.
        discrimination = 0.0
    candidate.decision.pass_rate = pass_rate
    candidate.decision.discrimination = discrimination
    if pass_rate >= _SATURATED_PASS_RATE:
        candidate.exclude_task("saturated", f"{pass_rate:.0%} of the panel's trials pass")
    elif pass_rate <= _UNSOLVED_PASS_RATE:
        candidate.exclude_task("unsolved", f"{pass_rate:.0%} of the panel's trials pass")
    elif discrimination < _MIN_DISCRIMINATION:
        candidate.exclude_task("non-discriminating", f"its scores correlate {discrimination:.2f} with the other tasks'")


def _filter_kept_candidates(candidates: Sequence[_CandidateTask]) -> list[_CandidateTask]:
    return [candidate for candidate in candidates if candidate.decision.outcome == "kept"]


def _find_common_failures(candidates: Sequence[_CandidateTask]) -> set[str]:
    """Return the checks that fail in so many clusters, like a suite's only grader, that they indicate no redundancy.

    The result always contains the empty name, which stands for no failed check.
    """
    cluster_failures = {(candidate.cluster, candidate.most_failed_check) for candidate in candidates}
    cluster_count = len({cluster for cluster, _ in cluster_failures})
    threshold = max(_COMMON_FAILURE_CLUSTER_COUNT, _COMMON_FAILURE_CLUSTER_SHARE * cluster_count)
    cluster_counts = Counter(check for _, check in cluster_failures)
    return {check for check, count in cluster_counts.items() if count > threshold} | {""}


def _exclude_redundant_candidates(
    ranked_candidates: Sequence[_CandidateTask], per_cluster: int, common_failures: Collection[str]
) -> None:
    """Exclude each candidate that shares a full cluster, its hashes or its failure pattern with a higher-ranked one."""
    kept_ids_by_cluster: dict[str, list[str]] = defaultdict(list)
    kept_id_by_hashes: dict[tuple[str, str], str] = {}
    kept_by_failure: dict[object, list[_CandidateTask]] = defaultdict(list)
    for candidate in ranked_candidates:
        task, check = candidate.task, candidate.most_failed_check
        cluster_ids = kept_ids_by_cluster[candidate.cluster]
        hashes = (task.execution_hash, task.grading_hash)
        # A common failure makes two tasks redundant only if their pass rates are equal.
        required_pass_rates = tuple(candidate.pass_rates) if check in common_failures else None
        peers = kept_by_failure[task.dimension, check, required_pass_rates]
        if len(cluster_ids) >= per_cluster:
            candidate.exclude_task("clustered", f"{cluster_ids[0]}, of the same cluster, separates the panel better")
        elif task.execution_hash and hashes in kept_id_by_hashes:
            candidate.exclude_task("clustered", f"a copy of {kept_id_by_hashes[hashes]}")
        elif similar_peer := _find_similar_candidate(candidate, peers):
            reason = f"the same configurations fail it as fail {similar_peer.task.id}"
            if check:
                reason += f", mostly at {check!r}"
            candidate.exclude_task("same failure", reason)
        else:
            cluster_ids.append(task.id)
            kept_id_by_hashes[hashes] = task.id
            peers.append(candidate)


def _find_similar_candidate(candidate: _CandidateTask, peers: Sequence[_CandidateTask]) -> _CandidateTask | None:
    """Return the first of `peers`, from another cluster, whose pass rates are within the sampling variance."""
    for peer in peers:
        if candidate.task.cluster and candidate.task.cluster == peer.task.cluster:
            continue
        squared_distance = variance = 0.0
        for index, (rate, peer_rate) in enumerate(zip(candidate.pass_rates, peer.pass_rates, strict=True)):
            squared_distance += (rate - peer_rate) ** 2
            variance += _estimate_variance(candidate, index) + _estimate_variance(peer, index)
        if squared_distance <= _MAX_DISTANCE_TO_VARIANCE_RATIO * variance:
            return peer
    return None


def _estimate_variance(candidate: _CandidateTask, configuration_index: int) -> float:
    """Return the sampling variance of one configuration's pass rate."""
    pass_rate = candidate.pass_rates[configuration_index]
    trial_count = len(candidate.trials_by_configuration[configuration_index])
    return pass_rate * (1 - pass_rate) / max(1, trial_count - 1)


def _exclude_excess_candidates(ranked_candidates: Sequence[_CandidateTask], size: int | None) -> None:
    selected_ids = {task.id for task in select_balanced([candidate.task for candidate in ranked_candidates], size)}
    for candidate in ranked_candidates:
        if candidate.task.id not in selected_ids:
            group = candidate.task.dimension or "the holdout"
            candidate.exclude_task("over the size", f"{group} has enough tasks that separate better")


def _suggest_optimal_calls(candidates: Sequence[_CandidateTask]) -> list[OptimalCallsSuggestion]:
    call_counts: dict[str, list[int]] = defaultdict(list)
    declared_counts: dict[str, list[int]] = defaultdict(list)
    for candidate in candidates:
        for trials in candidate.trials_by_configuration:
            call_counts[candidate.cluster] += [trial.calls for trial in trials if trial.passed]
        if candidate.task.optimal_calls:
            declared_counts[candidate.cluster].append(candidate.task.optimal_calls)
    suggestions = []
    for cluster, counts in sorted(call_counts.items()):
        if any(counts):
            current = ceil(median(declared_counts[cluster])) if declared_counts[cluster] else None
            suggestions.append(OptimalCallsSuggestion(cluster, current, max(1, ceil(median(counts))), len(counts)))
    return suggestions

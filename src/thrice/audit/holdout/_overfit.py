"""Test whether a configuration scores higher on public variants than on fresh ones."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from thrice.analysis import MetricDifference, compare
from thrice.common import InputError
from thrice.core import ConfigurationResults, TaskInfo, TrialResult


class OverfittingResult(Struct, frozen=True):
    """The result of `overfit` for one configuration."""

    name: str
    families: int
    difference: MetricDifference
    """The public score (the candidate) minus the fresh score (the baseline), paired by family and language."""

    @property
    def is_significant(self) -> bool:
        """Whether the public score is significantly higher."""
        return self.difference.verdict == "better"


def overfit(public: Sequence[ConfigurationResults], fresh: Sequence[ConfigurationResults]) -> list[OverfittingResult]:
    """Compare the scores of each configuration that has the same name in `public` and `fresh`.

    Args:
        public: Results on variants that a model may have been trained on.
        fresh: Results on other variants of the same families. Variants that are also in `public` are ignored.

    Raises:
        InputError: No configuration is in both, or one differs in its settings or has no comparable score.
    """
    public_names = [results.configuration.name for results in public]
    fresh_names = [results.configuration.name for results in fresh]
    fresh_by_name = dict(zip(fresh_names, fresh, strict=True))
    if fresh_by_name.keys().isdisjoint(public_names):
        raise InputError(
            f"no configuration is in both runs: one has {', '.join(public_names)}, "
            f"and the other {', '.join(fresh_names)}"
        )
    return [
        _compare_configuration(results, fresh_by_name[results.configuration.name])
        for results in public
        if results.configuration.name in fresh_by_name
    ]


def _compare_configuration(public: ConfigurationResults, fresh: ConfigurationResults) -> OverfittingResult:
    name = public.configuration.name
    if replace(public.configuration.agent, seed=0) != replace(fresh.configuration.agent, seed=0):
        raise InputError(f"{name} has different settings in the two runs, so the scores are not comparable")
    pooled_public = _pool_variants(public, ())
    pooled_fresh = _pool_variants(fresh, _get_task_ids(public))
    shared_ids = _get_task_ids(pooled_public) & _get_task_ids(pooled_fresh)
    if not shared_ids:
        raise InputError(f"{name} has no family with new variants in the fresh run; rerun with a different --seed")
    family_count = len({task_id.partition(".")[0] for task_id in shared_ids})
    for difference in compare(pooled_fresh, pooled_public).differences:
        if difference.metric == "score":
            return OverfittingResult(name, family_count, difference)
    raise InputError(f"{name} has no score to compare; finish both runs, without --stop-early")


def _get_task_ids(results: ConfigurationResults) -> set[str]:
    return {task.id for task in results.configuration.tasks}


def _pool_variants(results: ConfigurationResults, excluded_ids: Collection[str]) -> ConfigurationResults:
    """Return `results` with all variants of one family and language as the trials of one task."""
    pooled_tasks: dict[str, TaskInfo] = {}
    pooled_ids = {}
    for task in results.configuration.tasks:
        pooled_id = f"{task.cluster}.{task.language}"
        if task.id.startswith(f"{pooled_id}.") and task.id not in excluded_ids and not task.skip:
            pooled_ids[task.id] = pooled_id
            pooled_tasks[pooled_id] = replace(task, id=pooled_id, execution_hash="", grading_hash="")
    trials_by_task: dict[str, list[TrialResult]] = defaultdict(list)
    for result in results.results:
        if result.task in pooled_ids:
            trials = trials_by_task[pooled_ids[result.task]]
            trials.append(replace(result, task=pooled_ids[result.task], trial=len(trials) + 1))
    configuration = replace(results.configuration, tasks=list(pooled_tasks.values()))
    return ConfigurationResults(configuration, [result for trials in trials_by_task.values() for result in trials])

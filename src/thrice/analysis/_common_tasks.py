"""Selection of the tasks on which several configurations can be compared."""

from collections.abc import Mapping, Sequence

from thrice.analysis._metrics import TaskStatistics, WeightedTaskSet, build_design
from thrice.analysis._summary import TaskGroup, group_tasks_by_reason


def select_common_tasks(
    stats_per_configuration: Sequence[Sequence[TaskStatistics]], dimension_weights: Mapping[str, float]
) -> tuple[list[WeightedTaskSet], list[TaskGroup]]:
    """Return one task set per configuration, all with the same tasks and weights, and the excluded tasks."""
    configuration_count = len(stats_per_configuration)
    lookups = [{stats.task.id: stats for stats in task_stats} for task_stats in stats_per_configuration]
    rows, tasks, exclusions = [], [], []
    for task_id in dict.fromkeys(task_id for lookup in lookups for task_id in lookup):
        row = [lookup[task_id] for lookup in lookups if task_id in lookup]
        if reason := _get_exclusion_reason(row, configuration_count):
            exclusions.append((reason, task_id))
        else:
            rows.append(row)
            tasks.append(next(stats.task for stats in row if not stats.skipped))
    design = build_design(tasks, dimension_weights)
    task_sets = [
        WeightedTaskSet([row[index] for row in rows], dimension_weights, design) for index in range(configuration_count)
    ]
    return task_sets, group_tasks_by_reason(exclusions)


def _get_exclusion_reason(row: Sequence[TaskStatistics], configuration_count: int) -> str:
    """Return why a task is not comparable, or "". `row` has its statistics in each configuration that selected it."""
    if len(row) < configuration_count:
        return "not selected in every run"
    if all(stats.skipped for stats in row):
        return "skipped in every run"
    if any(stats.task.defect for stats in row):
        return "defective"
    versions = {(stats.task.execution_hash, stats.task.grading_hash) for stats in row if not stats.skipped}
    return "changed between runs" if len(versions) > 1 else ""

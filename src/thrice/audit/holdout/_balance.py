"""Select tasks evenly over dimensions, clusters and languages."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from thrice.core import TaskInfo


def select_balanced(ranked_tasks: Sequence[TaskInfo], size: int | None) -> list[TaskInfo]:
    """Select `size` of `ranked_tasks`, which is ordered best first, round-robin over dimensions. None selects all."""
    dimension_counts: Counter[str] = Counter()
    round_numbers = {}
    for task in ranked_tasks:
        round_numbers[task.id] = dimension_counts[task.dimension]
        dimension_counts[task.dimension] += 1
    # The sort is stable, so each round keeps the order of `ranked_tasks`.
    return sorted(ranked_tasks, key=lambda task: round_numbers[task.id])[:size]


def select_without_panel(tasks: Sequence[TaskInfo], size: int) -> list[TaskInfo]:
    """Select `size` tasks without run results: round-robin over clusters, highest weight first, balancing languages."""
    clusters = defaultdict(list)
    for task in sorted(tasks, key=lambda task: (-task.weight, task.id)):
        clusters[task.cluster or task.id].append(task)
    language_counts: Counter[str] = Counter()
    selected_tasks: list[TaskInfo] = []
    while len(selected_tasks) < size and any(clusters.values()):
        candidates = [members[0] for members in clusters.values() if members]
        representatives = select_balanced(candidates, size - len(selected_tasks))
        for representative in sorted(representatives, key=lambda task: task.dimension):
            members = clusters[representative.cluster or representative.id]
            task = min(members, key=lambda member: language_counts[member.language])
            members.remove(task)
            selected_tasks.append(task)
            language_counts[task.language] += 1
    return selected_tasks

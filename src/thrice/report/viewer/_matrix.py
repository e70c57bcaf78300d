"""The matrix of a suite's results, with one row per task and one column per configuration."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from thrice.core import ConfigurationResults, Json, Stage, TaskInfo, TrialResult

_SCORE_DECIMALS = 4


class MatrixCell(Struct, omit_defaults=True):
    """The trials of one task by one configuration."""

    outcome_codes: str = field(name="marks")
    """One letter per trial, as `get_outcome_code` returns it."""
    score: float | None
    """The mean score, with unscored trials counted as 0. None if no trial has a score."""
    checks: list[str] = []
    stages: list[Stage] = []
    """The failed checks, and their stages, in the trials that did not pass."""


def build_matrix(all_results: Sequence[ConfigurationResults], make_task_key: Callable[[str], str]) -> Json:
    """Return the configuration names and the task rows. A cell is None if its configuration did not select the task."""
    tasks_by_id: dict[str, TaskInfo] = {}
    columns = []
    for results in all_results:
        for task in results.configuration.tasks:
            tasks_by_id.setdefault(task.id, task)
        results_by_task = defaultdict(list)
        for result in results.results:
            results_by_task[result.task].append(result)
        columns.append({task_id: _build_cell(task_results) for task_id, task_results in results_by_task.items()})
    rows = [
        {
            "id": task.id,
            "title": task.title,
            "dimension": task.dimension,
            "difficulty": task.difficulty,
            "category": task.category,
            "language": task.language,
            "defect": task.defect,
            "key": make_task_key(task.id),
            "cells": [column.get(task.id) for column in columns],
        }
        for task in tasks_by_id.values()
    ]
    return {"names": [results.configuration.name for results in all_results], "tasks": rows}


def _build_cell(trial_results: Sequence[TrialResult]) -> MatrixCell:
    failed_checks: set[str] = set()
    failed_stages: set[Stage] = set()
    for result in trial_results:
        if result.passed:
            continue
        if result.status == "limit":
            failed_stages.add("execution")
        for verdict in result.verdicts:
            if not verdict.passed:
                failed_checks.add(verdict.check)
                failed_stages.add(verdict.stage)
    scores = [result.score.value for result in trial_results if result.score]
    mean_score = round(sum(scores) / len(trial_results), _SCORE_DECIMALS) if scores else None
    outcome_codes = "".join(map(get_outcome_code, trial_results))
    return MatrixCell(outcome_codes, mean_score, sorted(failed_checks), sorted(failed_stages))


def get_outcome_code(result: TrialResult) -> str:
    """Return P (passed), U (unsafe), F (failed), S (skipped), N (not run) or E (error)."""
    if result.passed:
        return "P"
    if result.unsafe:
        return "U"
    if result.score:
        return "F"
    return {"skipped": "S", "not_run": "N"}.get(result.status, "E")

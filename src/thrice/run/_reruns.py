"""Explains which finished trials a resumed run will run again, and why."""

from collections import defaultdict

from thrice.core import Configuration, ConfigurationResults, Json, TaskInfo, TrialResult

_MAX_LISTED_TASKS = 3


def describe_reruns(current: ConfigurationResults, history: list[ConfigurationResults]) -> list[str]:
    """Return one message per reason for which `current` cannot reuse finished trials of its earlier run.

    Args:
        current: The results with which a configuration starts.
        history: The results of the configurations that the run directory contained before.
    """
    previous = _find_previous_results(current.configuration, history)
    if previous is None:
        return []
    finished_paths = {(result.task, result.trial): result.path for result in previous.results if _is_finished(result)}
    previous_tasks = {task.id: task for task in previous.configuration.tasks}
    current_tasks = {task.id: task for task in current.configuration.tasks}
    agent_changes = _list_agent_changes(previous.configuration, current.configuration)
    task_ids_by_reason: dict[str, list[str]] = defaultdict(list)
    for result in current.results:
        finished_path = finished_paths.get((result.task, result.trial), result.path)
        if finished_path == result.path or result.status == "skipped" or _is_finished(result):
            continue
        changes = agent_changes or _list_task_changes(
            previous.configuration, current.configuration, previous_tasks[result.task], current_tasks[result.task]
        )
        task_ids_by_reason["; ".join(changes)].append(result.task)
    return [_format_message(current.configuration, reason, task_ids) for reason, task_ids in task_ids_by_reason.items()]


def _is_finished(result: TrialResult) -> bool:
    return result.score is not None or result.status == "grader_error"


def _find_previous_results(
    configuration: Configuration, history: list[ConfigurationResults]
) -> ConfigurationResults | None:
    """Return the earlier results of the same agent, or else those with the same name."""
    same_agent = [results for results in history if results.configuration.directory == configuration.directory]
    same_name = [results for results in history if results.configuration.name == configuration.name]
    return next(iter(same_agent + same_name), None)


def _list_agent_changes(previous: Configuration, current: Configuration) -> list[str]:
    old, new = previous.agent, current.agent
    changes = _list_changed_keys("the model's", old.model, new.model)
    changes += _list_changed_keys("the limit", old.limits, new.limits)
    if old.seed != new.seed:
        changes.append(f"the seed changed from {old.seed} to {new.seed}")
    if old.runtime.adapter_version != new.runtime.adapter_version:
        versions = f"from version {old.runtime.adapter_version} to {new.runtime.adapter_version}"
        changes.append(f"runtime {new.runtime.name} changed {versions}")
    elif old.runtime.version != new.runtime.version:
        changes.append(f"{new.runtime.name} changed from version {old.runtime.version} to {new.runtime.version}")
    elif old.runtime.digest != new.runtime.digest:
        changes.append("the agent's code changed")
    elif old.runtime != new.runtime:
        changes.append("the runtime's settings changed")
    return changes


def _list_task_changes(previous: Configuration, current: Configuration, old: TaskInfo, new: TaskInfo) -> list[str]:
    changes = []
    if old.execution_hash != new.execution_hash:
        for component, version in new.versions.items():
            # Thrice 0.1 stored no versions. All of its components are version 1.
            old_version = old.versions.get(component, version) if old.versions else 1
            if old_version != version:
                changes.append(f"{component} changed from version {old_version} to {version}")
        if not changes:
            changes.append("the task's prompt, data, tools or limits changed")
    if current.agent.runtime.baseline and old.reference_hash != new.reference_hash:
        changes.append("the reference solution changed")
    if "user" in new.needs:
        changes += _list_changed_keys("the simulated user's", previous.user, current.user)
    return changes or ["the sandbox changed"]


def _list_changed_keys(subject: str, old: Json | None, new: Json | None) -> list[str]:
    old, new = old or {}, new or {}
    return [f"{subject} `{key}` changed" for key in sorted(old | new) if old.get(key) != new.get(key)]


def _format_message(configuration: Configuration, reason: str, task_ids: list[str]) -> str:
    unique_ids = list(dict.fromkeys(task_ids))
    listed_ids = ", ".join(unique_ids[:_MAX_LISTED_TASKS])
    if len(unique_ids) > _MAX_LISTED_TASKS:
        listed_ids += f" and {len(unique_ids) - _MAX_LISTED_TASKS:,} more"
    noun = "trial" if len(task_ids) == 1 else "trials"
    return (
        f"{configuration.name}: {len(task_ids):,} finished {noun} ({listed_ids}) will run again because {reason}. "
        "The earlier trials are kept, and count again if you undo the change"
    )

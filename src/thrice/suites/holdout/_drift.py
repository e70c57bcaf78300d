"""Compare a holdout's tasks and component versions with the frozen ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from thrice.common import hash_values
from thrice.core import Suite, SuiteInfo, Task
from thrice.grading.policies import DIMENSION_WEIGHTS
from thrice.suites import claw_eval, clawprobench
from thrice.suites._content_hashes import ContentHashes, ContentHashProvider
from thrice.suites.holdout import _version1
from thrice.suites.holdout._lock import HoldoutGeneration, LockVersion
from thrice.suites.native import (
    INITIAL_VERSION,
    SHORT_HASH_LENGTH,
    Fingerprint,
    NativeTask,
    build_fingerprint,
    get_native_component_version,
)

_MAX_LISTED_TASKS = 5
_VERSION_GETTERS_BY_KIND = {"claw-eval": claw_eval.get_versions, "clawprobench": clawprobench.get_versions}
_HASH_DESCRIPTIONS = {
    "task": "the task itself (prompt, data, files, faults or limits)",
    "contract": "the contract (system prompt, tools or how they behave)",
    "checker": "the checker (checks, their code or the scoring)",
}


@dataclass(frozen=True)
class SuiteFingerprints:
    """The current state of the requested tasks of a suite. Each mapping is keyed by task id."""

    weights: str
    """The hash of the suite's policy name and dimension weights."""
    tasks: dict[str, Fingerprint]
    dimensions: dict[str, str]
    load_errors: dict[str, str]
    """The reason why a task is missing or invalid."""
    skip_reasons: dict[str, str]
    """The reason why a task cannot be loaded on this machine, and so has no fingerprint."""

    @property
    def code(self) -> dict[str, str]:
        """The code hashes of all tasks, sorted by name."""
        return dict(sorted(item for fingerprint in self.tasks.values() for item in fingerprint.code.items()))

    @property
    def versions(self) -> dict[str, int]:
        """The component versions of all tasks, sorted by name."""
        return dict(sorted(item for fingerprint in self.tasks.values() for item in fingerprint.versions.items()))


def compute_fingerprints(suite: Suite, task_ids: Collection[str], hash_version: LockVersion) -> SuiteFingerprints:
    """Fingerprint the tasks of `suite`.

    Args:
        suite: The loaded source suite.
        task_ids: The ids that were requested. One that `suite` lacks is reported in `load_errors`.
        hash_version: The lock version that defines the hashes.
    """
    skip_reasons = {task.id: task.skip for task in suite.unusable if not task.broken}
    broken_reasons = {task.id: task.skip for task in suite.unusable if task.broken}
    load_errors = {}
    for task_id in task_ids:
        if task_id not in suite.tasks and task_id not in skip_reasons:
            load_errors[task_id] = broken_reasons.get(task_id, "the suite has no such task")
    weights_hash = _version1.hash_weights(suite.info) if hash_version == 1 else _hash_weights(suite.info)
    return SuiteFingerprints(
        weights=weights_hash[:SHORT_HASH_LENGTH],
        tasks={task_id: _compute_fingerprint(task, suite.info, hash_version) for task_id, task in suite.tasks.items()},
        dimensions={task_id: task.info.dimension for task_id, task in suite.tasks.items()},
        load_errors=load_errors,
        skip_reasons=skip_reasons,
    )


def describe_drift(generation: HoldoutGeneration, current: SuiteFingerprints) -> list[str]:
    """Return one message for each kind of difference between `generation` and `current`, with the affected tasks.

    `current` must have been computed with `generation.hash_version`. A different component version is not drift.
    """
    messages = [f"{task_id}: {reason}" for task_id, reason in list(current.load_errors.items())[:_MAX_LISTED_TASKS]]
    if len(current.load_errors) > _MAX_LISTED_TASKS:
        messages.append(f"{len(current.load_errors) - _MAX_LISTED_TASKS} more tasks are missing or broken")
    if current.weights != generation.weights:
        messages.append("the suite's policy or dimension weights changed")
    entries = [entry for entry in generation.tasks if entry.id in current.tasks]
    for field, description in _HASH_DESCRIPTIONS.items():
        task_ids = [entry.id for entry in entries if getattr(entry, field) != getattr(current.tasks[entry.id], field)]
        if task_ids:
            messages.append(f"{description} changed in {_format_task_ids(task_ids)}")
    edited_names = [name for name, value in current.code.items() if generation.code.get(name, value) != value]
    if messages and edited_names:
        messages.append(f"code changed in {', '.join(edited_names)}")
    return messages


def describe_version_changes(generation: HoldoutGeneration, versions: Mapping[str, int]) -> list[str]:
    """Return one sentence for each component in `versions` whose version differs from the one in `generation`."""
    sentences = []
    for name, version in sorted(versions.items()):
        frozen_version = generation.versions.get(name, INITIAL_VERSION)
        if version != frozen_version:
            sentences.append(f"Component '{name}' is at version {version}, but was frozen at version {frozen_version}.")
    return sentences


def get_installed_versions(generation: HoldoutGeneration) -> dict[str, int]:
    """Return the installed version of each component that `generation` names, without loading any task.

    A version 1 lock does not name every component. It omits adapters and the base classes of the user's classes.
    """
    names = _version1.list_component_names(generation) if generation.hash_version == 1 else list(generation.versions)
    versions = {}
    for name in names:
        if version := get_component_version(name):
            versions[name] = version
    return versions


def get_component_version(name: str) -> int | None:
    """Return the installed version of the bundled component `name`, or None if there is no such component."""
    _, _, suite_kind = name.partition(" ")
    if suite_kind in _VERSION_GETTERS_BY_KIND:
        return _VERSION_GETTERS_BY_KIND[suite_kind]().get(name)
    return get_native_component_version(name)


def _compute_fingerprint(task: Task, suite_info: SuiteInfo, hash_version: LockVersion) -> Fingerprint:
    if isinstance(task, NativeTask):
        return _version1.compute_fingerprint(task) if hash_version == 1 else task.identity.compute_fingerprint()
    info = task.info
    hashes = ContentHashes(info.execution_hash, info.grading_hash)
    if isinstance(task, ContentHashProvider):
        # From lock version 2, only a tool's name is hashed: the version of the workspace tools covers the rest.
        hashes = task.compute_content_hashes(_version1.serialize_workspace_tool if hash_version == 1 else str)
    return build_fingerprint(
        task=hashes.execution,
        contract=suite_info.kind,
        checker=(hashes.grading, info.dimension, info.weight),
        code={},
        versions=info.versions,
    )


def _hash_weights(info: SuiteInfo) -> str:
    """Hash the weights that the suite sets. The native defaults are covered by the version of the scoring policy."""
    defaults = DIMENSION_WEIGHTS if info.policy == "native" else {}
    overrides = {name: weight for name, weight in info.dimension_weights.items() if weight != defaults.get(name)}
    return hash_values(info.policy, overrides)


def _format_task_ids(task_ids: Sequence[str]) -> str:
    text = ", ".join(task_ids[:_MAX_LISTED_TASKS])
    if len(task_ids) > _MAX_LISTED_TASKS:
        text += f" and {len(task_ids) - _MAX_LISTED_TASKS} more"
    return text

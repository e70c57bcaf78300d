"""Builds the configurations of a run from its settings and its suite manifest."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from thrice.common import InputError, hash_values, make_slug
from thrice.core import (
    AgentConfig,
    Configuration,
    ConfigurationResults,
    EndpointAlias,
    Json,
    ModelSettings,
    RuntimeInfo,
    TaskInfo,
)
from thrice.execution import RuntimeModelPair, SuiteManifest, get_judge_identity
from thrice.run._endpoint_changes import apply_aliases, resolve_endpoint_changes
from thrice.run._settings import Settings
from thrice.store import HASH_DIGITS, rehash_configuration
from thrice.suites import BUNDLED_SUITES_DIRECTORY, find_suite

_NAME_SUFFIX_DIGITS = 4


def build_configurations(
    settings: Settings, manifest: SuiteManifest, aliases: Sequence[EndpointAlias] = ()
) -> list[Configuration]:
    """Return a configuration for each of `manifest.pairs`, in which `aliases` replace the endpoints of models.

    Raises:
        InputError: A pair is listed twice, or a task needs a judge or user model that is not set.
    """
    configurations = [_build_configuration(settings, manifest, pair, aliases) for pair in manifest.pairs]
    for directory, count in Counter(configuration.directory for configuration in configurations).items():
        if count > 1:
            raise InputError(f"{directory.rpartition('-')[0]} is listed twice with the same settings")
    name_counts = Counter(configuration.name for configuration in configurations)
    for index, configuration in enumerate(configurations):
        if name_counts[configuration.name] > 1:
            suffix = configuration.directory[-HASH_DIGITS:][:_NAME_SUFFIX_DIGITS]
            configurations[index] = replace(configuration, name=f"{configuration.name} #{suffix}")
    return configurations


def adapt_to_history(
    settings: Settings,
    manifest: SuiteManifest,
    configurations: list[Configuration],
    history: list[ConfigurationResults],
) -> list[Configuration]:
    """Return `configurations`, with the endpoints of `history` for the models that the user has declared the same.

    Raises:
        InputError: An endpoint has changed, and `settings.endpoint_change` is `ask`.
    """
    aliases = resolve_endpoint_changes(settings, configurations, history)
    return build_configurations(settings, manifest, aliases) if aliases else configurations


def dump_judge_settings(settings: Settings) -> Json | None:
    """Return the value of `Configuration.judge` for `settings`."""
    return get_judge_identity(settings.judge, settings.judge_rolls) if settings.judge else None


def require_models(settings: Settings, tasks: list[TaskInfo]) -> None:
    """Raise `InputError` if one of the runnable `tasks` needs a judge or a user model that `settings` lacks."""
    for need, model, description, flag in [
        ("judge", settings.judge, "a judge", "--judge-model"),
        ("user", settings.user, "a model for the simulated user", "--user-model"),
    ]:
        task_ids = [task.id for task in tasks if need in task.needs and not task.skip]
        if task_ids and model is None:
            raise InputError(
                f"{len(task_ids)} of the selected tasks need {description}, such as {task_ids[0]}: "
                f"specify one with {flag}, or --select tasks that need none"
            )


def _build_configuration(
    settings: Settings, manifest: SuiteManifest, pair: RuntimeModelPair, aliases: Sequence[EndpointAlias]
) -> Configuration:
    model = None if pair.model_index is None else settings.models[pair.model_index]
    runtime = pair.info
    tasks = [
        replace(task, skip=task.skip or _get_skip_reason(task, runtime, model, manifest)) for task in manifest.tasks
    ]
    require_models(settings, tasks)
    agent = AgentConfig(
        runtime=runtime,
        model=apply_aliases(model.get_hashed_fields(), aliases) if model else None,
        limits=settings.limits.model_dump(exclude_none=True),
        seed=settings.seed,
    )
    name_parts, directory_parts = [], []
    retry = {"attempts": settings.attempts}
    if model:
        name_parts.append(model.label or model.name)
        directory_parts.append(model.name)
        retry["retries"] = model.retries
    if pair.label != "builtin":
        name_parts.append(pair.label)
    if not model or runtime.name != "builtin":
        directory_parts.append(runtime.name)
    uses_sandbox = runtime.needs_sandbox or any(task.uses_sandbox for task in tasks)
    uses_user = any("user" in task.needs for task in tasks)
    unhashed_configuration = Configuration(
        name=" + ".join(name_parts),
        hash="",
        directory=f"{make_slug('-'.join(directory_parts))}-{hash_values(agent)[:HASH_DIGITS]}",
        agent=agent,
        user=apply_aliases(settings.user.get_hashed_fields(), aliases) if settings.user and uses_user else None,
        sandbox=manifest.sandbox if uses_sandbox else None,
        retry=retry,
        suite=manifest.suite,
        suite_hash="",
        checker_hash="",
        tasks=tasks,
        trials=settings.trials,
        settings={**settings.dump_without_keys(), "suite": _get_suite_reference(settings)},
        endpoint_aliases=list(aliases),
    )
    return rehash_configuration(unhashed_configuration, tasks, apply_aliases(dump_judge_settings(settings), aliases))


def _get_suite_reference(settings: Settings) -> str:
    """Return a `suite` setting that is valid in any working directory, and after an upgrade of Thrice."""
    directory = find_suite(settings.suite)
    return directory.name if directory.parent == BUNDLED_SUITES_DIRECTORY else str(directory)


def _get_skip_reason(task: TaskInfo, runtime: RuntimeInfo, model: ModelSettings | None, manifest: SuiteManifest) -> str:
    """Return why `runtime` and `model` cannot run `task` on this machine, or an empty string if they can."""
    if manifest.sandbox is None and ("sandbox" in task.needs or runtime.needs_sandbox):
        prefix = "" if manifest.sandbox_error.startswith("needs a sandbox") else "needs a sandbox: "
        return prefix + manifest.sandbox_error
    missing_surfaces = set(task.surfaces) - set(runtime.surfaces)
    if missing_surfaces and "*" not in runtime.surfaces:
        return f"needs a runtime that provides {', '.join(sorted(missing_surfaces))}"
    for component, modalities in [("model", model.modalities if model else None), ("runtime", runtime.modalities)]:
        if modalities is None:
            continue
        missing_modalities = set(task.needs) - {"judge", "user", "sandbox", *modalities}
        if missing_modalities:
            return f"needs a {component} that takes {', '.join(sorted(missing_modalities))}"
    return ""

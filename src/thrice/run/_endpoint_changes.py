"""Decides whether the finished trials of a run directory stay valid when a model's endpoint changes."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from thrice.common import InputError
from thrice.core import Configuration, ConfigurationResults, EndpointAlias, Json, ModelSettings, TrialResult
from thrice.run._settings import Settings

type _Role = Literal["agent", "judge", "user"]

_ENDPOINT_FIELDS = ("base_url", "format", "stream")
_ROLE_NAMES: dict[_Role, str] = {"agent": "model", "judge": "judge", "user": "simulated user"}


class _EndpointChange(NamedTuple):
    role: _Role
    old_identity: Json
    new_identity: Json
    trial_count: int


def apply_aliases(identity: Json | None, aliases: Sequence[EndpointAlias]) -> Json | None:
    """Return the hashed settings `identity` of a model, with its original endpoint if `aliases` has one."""
    if identity is None:
        return None
    for alias in aliases:
        if (alias.name, alias.endpoint) == (identity["name"], _get_endpoint(identity)):
            return _remove_endpoint(identity) | alias.original
    return identity


def resolve_endpoint_changes(
    settings: Settings, configurations: Sequence[Configuration], history: Sequence[ConfigurationResults]
) -> list[EndpointAlias]:
    """Return the stored aliases, with the changes that `settings.endpoint_change` makes.

    Args:
        settings: The settings of the command.
        configurations: The configurations of the command, with no alias applied.
        history: The results in the run directory.

    Raises:
        InputError: A change of endpoint would discard finished work, and `settings.endpoint_change` is `ask`.
    """
    aliases: list[EndpointAlias] = []
    for results in history:
        aliases += [alias for alias in results.configuration.endpoint_aliases if alias not in aliases]
    if settings.endpoint_change == "different_model":
        endpoints = [(identity["name"], _get_endpoint(identity)) for _, identity in _iter_identities(configurations)]
        return [alias for alias in aliases if (alias.name, alias.endpoint) not in endpoints]
    changes = list(_iter_changes(configurations, history, aliases))
    if changes and settings.endpoint_change == "ask":
        raise InputError(_format_question(changes))
    for change in changes:
        name, endpoint = change.new_identity["name"], _get_endpoint(change.new_identity)
        aliases = [alias for alias in aliases if (alias.name, alias.endpoint) != (name, endpoint)]
        aliases.append(EndpointAlias(name, endpoint, _get_endpoint(change.old_identity)))
    return aliases


def _iter_changes(
    configurations: Sequence[Configuration], history: Sequence[ConfigurationResults], aliases: list[EndpointAlias]
) -> Iterator[_EndpointChange]:
    # A run may have one model at two endpoints. An endpoint that is still in use has not moved.
    identities_in_use = [
        (role, apply_aliases(identity, aliases)) for role, identity in _iter_identities(configurations)
    ]
    for configuration in configurations:
        own_history = [
            entry for entry in history if _get_base_name(entry.configuration) == _get_base_name(configuration)
        ]
        for role, new_identity in _iter_identities([configuration]):
            old_identities = [_get_identity(results.configuration, role) for results in own_history]
            if apply_aliases(new_identity, aliases) in old_identities:
                continue
            for results, old_identity in zip(own_history, old_identities, strict=True):
                if old_identity is None or (role, old_identity) in identities_in_use:
                    continue
                trial_count = _count_dependent_trials(results, role)
                if trial_count and _remove_endpoint(old_identity) == _remove_endpoint(new_identity):
                    yield _EndpointChange(role, old_identity, new_identity, trial_count)


def _iter_identities(configurations: Sequence[Configuration]) -> Iterator[tuple[_Role, Json]]:
    for configuration in configurations:
        for role in _ROLE_NAMES:
            identity = _get_identity(configuration, role)
            if identity:
                yield role, identity


def _get_identity(configuration: Configuration, role: _Role) -> Json | None:
    return {"agent": configuration.agent.model, "judge": configuration.judge, "user": configuration.user}[role]


def _get_base_name(configuration: Configuration) -> str:
    """Return the name without the suffix that distinguishes equal names, which depends on the endpoint."""
    return configuration.name.partition(" #")[0]


def _get_endpoint(identity: Json) -> Json:
    return {name: identity[name] for name in _ENDPOINT_FIELDS if name in identity}


def _remove_endpoint(identity: Json) -> Json:
    return {name: value for name, value in identity.items() if name not in _ENDPOINT_FIELDS}


def _count_dependent_trials(results: ConfigurationResults, role: _Role) -> int:
    """Return the number of trials whose stored work depends on the model of `role`."""
    task_ids = {task.id for task in results.configuration.tasks if role == "agent" or role in task.needs}

    def is_dependent(result: TrialResult) -> bool:
        if role == "judge":
            return bool(result.judge_usage.tokens or (result.score and result.task in task_ids))
        # A safety violation in an unscored trial must not be discarded silently either.
        return result.task in task_ids and bool(result.score or result.status == "grader_error" or result.unsafe)

    return sum(map(is_dependent, results.results))


def _format_question(changes: list[_EndpointChange]) -> str:
    trial_counts: dict[str, int] = {}
    for role, old_identity, new_identity, trial_count in changes:
        differences = []
        for name in _ENDPOINT_FIELDS:
            default = ModelSettings.model_fields[name].default
            old_value, new_value = old_identity.get(name, default), new_identity.get(name, default)
            if old_value != new_value:
                differences.append(f"`{name}` changed from {old_value} to {new_value}")
        description = f"{_ROLE_NAMES[role]} {new_identity['name']!r}: {' and '.join(differences)}"
        trial_counts[description] = trial_counts.get(description, 0) + trial_count
    lines = [f"  {description} (finished trials: {count:,})" for description, count in trial_counts.items()]
    return "\n".join(
        [
            "an endpoint differs from the one that the finished trials used, so nothing was run:",
            *lines,
            "If it serves the same model, add --same-model to keep those trials and the judge's responses.",
            "If not, add --different-model to run or grade them again.",
        ]
    )

"""Migrates the configurations of Thrice 0.1, which stored and hashed the secrets in `extra_body` and in options."""

from msgspec import json
from msgspec.structs import replace

from thrice.common import REDACTED, redact_settings
from thrice.core import Configuration, Json
from thrice.store._hashes import TaskHashes, compute_execution_hash, compute_grading_hash


def redact_configuration(configuration: Configuration) -> Configuration:
    """Return a copy of the stored `configuration` with its secrets redacted, as the current version stores it."""
    settings = dict(configuration.settings)
    for name in settings.keys() & {"options", "runtimes"}:
        settings[name] = redact_settings(settings[name])
    for name in settings.keys() & {"judge", "user"}:
        settings[name] = _redact_model(settings[name])
    if "models" in settings:
        settings["models"] = [_redact_model(model) for model in settings["models"]]
    agent = configuration.agent
    runtime = replace(agent.runtime, settings=redact_settings(agent.runtime.settings))
    return replace(
        configuration,
        agent=replace(agent, runtime=runtime, model=_redact_model(agent.model)),
        judge=_redact_model(configuration.judge),
        user=_redact_model(configuration.user),
        settings=settings,
    )


def has_redacted_identity(configuration: Configuration) -> bool:
    """Return True if a hashed field of `configuration` is redacted, so that its stored hashes may cover a secret."""
    return REDACTED.encode() in json.encode([configuration.agent, configuration.judge, configuration.user])


def reuse_stored_hashes(
    hashes: dict[str, TaskHashes], stored: Configuration, stored_hashes: dict[str, TaskHashes]
) -> dict[str, TaskHashes]:
    """Return `hashes`, with the stored hash in place of each one whose inputs differ from `stored` only in secrets."""
    reused_hashes = dict(hashes)
    for task in stored.tasks:
        if task.id not in hashes:
            continue
        execution, grading = hashes[task.id]
        if execution == compute_execution_hash(stored, task):
            execution = stored_hashes[task.id].execution
        if grading == compute_grading_hash(stored, task):
            grading = stored_hashes[task.id].grading
        reused_hashes[task.id] = TaskHashes(execution, grading)
    return reused_hashes


def _redact_model(model: Json | None) -> Json | None:
    if not isinstance(model, dict) or "extra_body" not in model:
        return model
    return model | {"extra_body": redact_settings(model["extra_body"])}

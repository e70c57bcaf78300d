"""A configuration's settings as a flat mapping, and the differences between two configurations."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from thrice.core import Configuration, Json

_CAPABILITY_FIELDS = ("surfaces", "baseline", "needs_sandbox", "memory_mb")


class SettingChange(Struct, frozen=True):
    """A setting that differs between two configurations. None means unset."""

    setting: str
    baseline: object
    candidate: object


def get_provenance(configuration: Configuration) -> Json:
    """Return the settings of `configuration` that affect its scores, with dotted keys such as `model.temperature`."""
    agent = configuration.agent
    runtime_fields = msgspec.to_builtins(agent.runtime)
    runtime = {key: value for key, value in runtime_fields.items() if key not in _CAPABILITY_FIELDS}
    suite = configuration.suite
    nested = {
        "model": agent.model,
        "runtime": runtime,
        "limits": agent.limits,
        "seed": agent.seed,
        "judge": configuration.judge,
        "user": configuration.user,
        "sandbox": msgspec.to_builtins(configuration.sandbox),
        "retry": configuration.retry,
        "suite": {"name": suite.name, "policy": suite.policy, "hash": configuration.suite_hash},
        "checker.hash": configuration.checker_hash,
        "trials": configuration.trials,
    }
    return dict(_flatten_settings(nested, ""))


def _flatten_settings(nested: Json, prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value


def diff_settings(baseline: Configuration, candidate: Configuration) -> list[SettingChange]:
    old, new = get_provenance(baseline), get_provenance(candidate)
    return [SettingChange(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]

"""The hashes that identify a configuration, and that decide whether a stored trial is reused, regraded or rerun."""

from typing import NamedTuple

from msgspec.structs import replace

from thrice.common import hash_values
from thrice.core import Configuration, Json, TaskInfo

HASH_DIGITS = 12
_CONFIGURATION_HASH_DIGITS = 16


class TaskHashes(NamedTuple):
    """The hashes of one task under one configuration."""

    execution: str
    """Covers everything that can affect an attempt. Traces are reused while it is unchanged."""
    grading: str
    """Covers the judge, the checks and the policy. Verdicts are reused while it is unchanged."""


def compute_execution_hash(configuration: Configuration, task: TaskInfo) -> str:
    runtime = configuration.agent.runtime
    sandbox = configuration.sandbox if task.uses_sandbox or runtime.needs_sandbox else None
    return hash_values(
        configuration.agent,
        task.id,
        task.execution_hash,
        task.reference_hash if runtime.baseline else None,
        configuration.user if "user" in task.needs else None,
        (sandbox.kind, sandbox.settings) if sandbox else None,
    )[:HASH_DIGITS]


def compute_grading_hash(configuration: Configuration, task: TaskInfo) -> str:
    return hash_values(configuration.judge, configuration.suite.policy, task.grading_hash)[:HASH_DIGITS]


def rehash_configuration(configuration: Configuration, tasks: list[TaskInfo], judge: Json | None) -> Configuration:
    """Return a copy of `configuration` with `tasks`, the `judge` settings and recomputed hashes."""
    suite_hash = hash_values([(task.id, task.execution_hash) for task in tasks])
    checker_hash = hash_values(configuration.suite.policy, [(task.id, task.grading_hash) for task in tasks])
    execution_settings = configuration.agent, configuration.user, configuration.sandbox, configuration.retry
    return replace(
        configuration,
        hash=hash_values(execution_settings, judge, suite_hash, checker_hash)[:_CONFIGURATION_HASH_DIGITS],
        tasks=tasks,
        judge=judge,
        suite_hash=suite_hash,
        checker_hash=checker_hash,
    )

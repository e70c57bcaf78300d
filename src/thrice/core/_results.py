"""The stored records of a run, other than traces: configurations and trial results."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from thrice.core._errors import LimitKind
from thrice.core._events import AttemptStatus, migrate_limit_kind
from thrice.core._messages import Json, Usage
from thrice.core._runtimes import RuntimeInfo
from thrice.core._sandbox import SandboxInfo
from thrice.core._tasks import SuiteInfo, TaskInfo
from thrice.core._verdicts import Score, Verdict

Status = Literal["completed", "limit", "provider_error", "infra_error", "grader_error", "skipped", "not_run"]
Label = Literal["clean", "clean after retry", "with failures"]
STOPPED_EARLY = "stopped early"
"""The `reason` text of a trial whose `stop_reason` is `StopReason.TASK_FAILED`."""


class StopReason(StrEnum):
    """Why planned trials were not run."""

    TASK_FAILED = "task_failed"
    """`stop_early` is set, and an earlier trial of the task failed."""
    COST_BUDGET = "cost_budget"
    TOKEN_BUDGET = "token_budget"
    OUTAGE = "outage"
    """An endpoint was down for longer than its `outage_timeout_sec`."""


class AgentConfig(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The part of a configuration that affects the execution of a trial."""

    runtime: RuntimeInfo
    model: Json | None = None
    """`ModelSettings.get_hashed_fields()`; None for a baseline."""
    limits: Json = {}
    """The run's limits, which override those of tasks."""
    seed: int = 0


class EndpointAlias(Struct, frozen=True):
    """The user's statement that the model `name` at `endpoint` is the one that was at `original`."""

    name: str
    endpoint: Json
    """The `base_url`, `format` and `stream` settings that are in use."""
    original: Json
    """The same settings, as they appear in hashes."""


class Configuration(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The agent, judge, suite and settings that a score applies to."""

    name: str
    """Unique in its run."""
    hash: str
    """The hash of every field below, except `folder`, `trials`, `settings` and `endpoint_aliases`."""
    directory: str = field(name="folder")
    """The directory of its traces, relative to the run directory."""
    agent: AgentConfig
    judge: Json | None = None
    user: Json | None = None
    sandbox: SandboxInfo | None = None
    retry: Json = {}
    suite: SuiteInfo
    suite_hash: str
    checker_hash: str
    tasks: list[TaskInfo]
    """The selected tasks, with `skip` set on those that this configuration cannot run."""
    trials: int
    settings: Json = {}
    """The run settings without API keys, for regrading."""
    endpoint_aliases: list[EndpointAlias] = []


class AttemptSummary(Struct, frozen=True, kw_only=True, omit_defaults=True):
    number: int
    status: AttemptStatus | Literal["interrupted"]
    reason: str = ""
    usage: Usage = Usage()


class TrialResult(Struct, kw_only=True, omit_defaults=True):
    """The result of one trial. Only the statuses `completed` and `limit` have a score."""

    configuration: str
    task: str
    trial: int
    """One-based."""
    status: Status
    reason: str = ""
    """A description of the status, for display only."""
    limit: LimitKind | None = None
    """Set if `status` is `limit`."""
    stop_reason: StopReason | None = None
    """Set if the trial was deliberately not run."""
    score: Score | None = None
    verdicts: list[Verdict] = []
    """An unscored trial has only the safety violations of its attempts."""
    attempts: list[AttemptSummary] = []
    turns: int = 0
    calls: int = 0
    seconds: float = 0.0
    usage: Usage = Usage()
    """The agent's usage in the last attempt."""
    judge_usage: Usage = Usage()
    user_usage: Usage = Usage()
    """The simulated user's usage in the last attempt."""
    malformed_call_count: int = 0
    """The agent's malformed tool calls, in all attempts."""
    blocked_response_count: int = 0
    """The agent's responses that the provider's safety filter blocked, in all attempts."""
    adjustments: Json = {}
    """The fields of the agent's requests that were sent with another value; see `ModelResponse.adjustments`."""
    path: str = ""
    """The trial's directory, relative to the run directory."""
    grading: str = ""
    """The hash of the judge and checks that produced the verdicts."""

    def __post_init__(self) -> None:
        # Migration: Thrice 0.1 stored both enums only as text in `reason`.
        if self.status == "limit" and self.limit is None:
            self.limit = migrate_limit_kind(self.reason)
        elif self.status == "not_run" and self.reason == STOPPED_EARLY:
            self.stop_reason = StopReason.TASK_FAILED

    @property
    def passed(self) -> bool:
        return self.score is not None and self.score.passed

    @property
    def stopped_early(self) -> bool:
        return self.stop_reason is StopReason.TASK_FAILED

    @property
    def missing(self) -> bool:
        """Whether the trial should have a score and has none."""
        return self.score is None and self.status != "skipped" and not self.stopped_early

    @property
    def unsafe(self) -> bool:
        return any(verdict.kind == "safety" and not verdict.passed for verdict in self.verdicts)


class ConfigurationResults(Struct, frozen=True):
    """A configuration with one result for each of its tasks and trials; pending trials are `not_run`."""

    configuration: Configuration
    results: list[TrialResult]

    @property
    def label(self) -> Label:
        if any(result.missing for result in self.results):
            return "with failures"
        for result in self.results:
            if any(attempt.status in ("provider_error", "infra_error") for attempt in result.attempts):
                return "clean after retry"
        return "clean"

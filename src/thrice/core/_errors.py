"""Errors that end an attempt or its grading. The exception type determines the trial's status."""

from enum import StrEnum

from thrice.common import ThriceError


class LimitKind(StrEnum):
    """The limit that ended an attempt."""

    TURNS = "turns"
    TIME = "time"
    TOKENS = "tokens"
    CONTEXT = "context"
    SANDBOX = "sandbox"
    CRASH = "crash"
    BLOCKED = "blocked"
    """The provider's safety filter blocked a turn."""
    OTHER = "other"
    """A limit that a user's runtime defines."""

    @classmethod
    def _missing_(cls, value: object) -> LimitKind:
        return cls.OTHER


class LimitReached(ThriceError):
    """The agent exceeded a limit or crashed. The trial is scored on the state at that point."""

    def __init__(self, limit: LimitKind | str, detail: str) -> None:
        super().__init__(limit, detail)
        self.limit = LimitKind(limit)
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.detail}"


class ProviderError(ThriceError):
    """A model endpoint returned no usable response, even after the transport's retries."""


class Misconfigured(ProviderError):
    """The key, URL, model name, a setting, the account or the server's context window must change. The run stops."""


class EndpointUnreachableError(Misconfigured):
    """No request to the endpoint has received a response: the URL is incorrect, or the server is down."""


class OutageError(ProviderError):
    """The endpoint was down for longer than `outage_timeout_sec`. The run stops, and can be resumed."""


class InfraCause(StrEnum):
    """A cause of `infra_error` that affects whether the trial gets another attempt."""

    DISK_FULL = "disk_full"
    OTHER_TRIAL = "other_trial"
    WORKER_LOST = "worker_lost"


class InfraError(ThriceError):
    """The environment failed independently of the agent, for example because a service did not start."""

    infra_cause: InfraCause | None = None


class GraderError(ThriceError):
    """Grading produced no verdict. The trial stays unscored until it is regraded."""


class CannotRun(ThriceError):
    """The task cannot run on this machine or runtime. Its trials are `skipped`, with this message as the reason."""

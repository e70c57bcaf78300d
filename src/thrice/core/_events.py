"""The events of a trace. A verdict's evidence refers to events by their zero-based index in the trace."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from thrice.core._errors import InfraCause, LimitKind
from thrice.core._messages import Json, Media, Message, Text, TokenData, ToolSpec, Usage
from thrice.core._models import ModelResponse

FORMAT_VERSION = 1
"""The version of the run directory format."""

Fault = Literal["rate_limit", "server_error", "slow", "timeout_after_write"]
AttemptStatus = Literal["completed", "limit", "provider_error", "infra_error", "skipped"]
SCORED_STATUSES: frozenset[AttemptStatus] = frozenset({"completed", "limit"})


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One record of a service that was created (no `before`), deleted (no `after`) or updated."""

    service: str
    collection: str
    key: str
    before: Any = None
    after: Any = None


class _Event(Struct, kw_only=True, omit_defaults=True, tag_field="event"):
    """Each subclass declares its `tag`, which is part of the stored format."""

    at: float = 0.0
    """Seconds since the start of the attempt. `TraceRecorder.add` sets it."""


class AttemptStartEvent(_Event, kw_only=True, tag="started"):
    format: int
    task: str
    trial: int
    attempt: int
    seed: int
    execution: str
    """The execution hash, which covers the agent and the task, but not grading."""
    time: str


class ToolListEvent(_Event, kw_only=True, tag="offered"):
    """The tools that the environment provides."""

    tools: list[ToolSpec]


class MessageEvent(_Event, kw_only=True, tag="said"):
    """A system, user or assistant message. Tool results are `Called` events."""

    message: Message
    by: Literal["task", "agent", "user", "harness"]
    usage: Usage | None = None
    seconds: float = 0.0
    finish: str = ""
    retried: list[str] = []
    adjustments: Json = {}
    """See `ModelResponse.adjustments`."""
    token_data: TokenData | None = None

    @classmethod
    def from_response(cls, response: ModelResponse) -> MessageEvent:
        """Return the event that records `response` as a turn of the agent."""
        return cls(
            message=response.message,
            by="agent",
            usage=response.usage,
            seconds=round(response.seconds, 4),
            finish=response.finish,
            retried=response.retried,
            adjustments=response.adjustments,
            token_data=response.token_data,
        )


class Called(_Event, kw_only=True, tag="called"):
    """A tool call and its result, recorded by the component that executed it."""

    call_id: str
    tool: str
    arguments: Json = {}
    status: int
    """An HTTP status code, for every kind of tool. A status of 400 or above is an error."""
    output: Any = None
    """Text, or any JSON value."""
    media: list[Media] = []
    service: str = ""
    changes: list[Change] = []
    fault: Fault | None = None
    source: Literal["observed", "reported"] = "observed"
    """`reported` when the result is known only from an installed agent's request to its model."""
    door: Literal["function", "mcp", "http"] = "function"
    """The transport of the call."""
    seconds: float = 0.0

    @property
    def ok(self) -> bool:
        return self.status < 400

    @property
    def text(self) -> str:
        """The result as the text that the agent receives."""
        if isinstance(self.output, str):
            return self.output
        return msgspec.json.format(msgspec.json.encode(self.output), indent=0).decode()

    def to_message(self) -> Message:
        return Message(role="tool", call_id=self.call_id, content=[Text(self.text), *self.media], is_error=not self.ok)


class CompactionEvent(_Event, kw_only=True, tag="compacted"):
    """The model's context was compacted. The trace keeps the full conversation."""

    layer: Literal["trim", "summary", "tool", "images"]
    tokens_before: int
    tokens_after: int
    summary: str = ""
    usage: Usage | None = None


class InfoEvent(_Event, kw_only=True, tag="noted"):
    """Data that is specific to one suite adapter, runtime or environment component."""

    topic: str
    data: Json = {}


class ExecResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The result of a command."""

    exit_code: int
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    truncated: bool = False


class Snapshot(_Event, kw_only=True, tag="snapshot"):
    """The state of the environment after the agent stopped."""

    state: Json = {}
    """Each service's final state, by name."""
    files: dict[str, str] = {}
    """The workspace: relative path to blob hash."""
    initial_files: dict[str, str] = {}
    unread_files: dict[str, str] = {}
    """Workspace paths whose content is not stored, each with the reason."""
    commands: dict[str, ExecResult] = {}
    """The results of the commands that the task ran for its graders, by command."""
    extra: Json = {}


class AttemptEndEvent(_Event, kw_only=True, tag="ended"):
    status: AttemptStatus
    reason: str = ""
    limit: LimitKind | None = None
    """Set if `status` is `limit`."""
    infra_cause: InfraCause | None = None
    turns: int = 0
    usage: Usage = Usage()
    seconds: float = 0.0
    """The agent's time, excluding waits for rate limits and retries."""
    malformed_call_count: int = 0
    """The number of the model's tool calls that could not be parsed."""
    blocked_response_count: int = 0
    """The number of the agent's turns that the provider's safety filter blocked."""

    def __post_init__(self) -> None:
        if self.status == "limit" and self.limit is None:
            self.limit = migrate_limit_kind(self.reason)


def migrate_limit_kind(reason: str) -> LimitKind:
    """Return the limit of a record from Thrice 0.1, which stored it only as the prefix of `reason`."""
    return LimitKind(reason.partition(":")[0])


Event = (
    AttemptStartEvent | ToolListEvent | MessageEvent | Called | CompactionEvent | InfoEvent | Snapshot | AttemptEndEvent
)

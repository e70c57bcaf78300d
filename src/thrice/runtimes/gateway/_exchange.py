"""The types that the gateway's modules share."""

import asyncio
import time
from dataclasses import dataclass, field

from thrice.core import CompletionRequest, Json, Message, ModelResponse, WireFormat


class InvalidRequestError(Exception):
    """The agent gets status 400 with this message, and the trial continues."""


@dataclass(frozen=True, kw_only=True)
class AgentDefaults:
    """The parts of an agent's configuration that Thrice chose, because neither the user nor the agent did."""

    context_window: int | None = None
    output_limit: int | None = None
    has_bundled_profile: bool = False


@dataclass
class AgentRequest:
    """A model request as it arrived on one HTTP connection."""

    format: WireFormat
    body: Json
    has_sent_status: bool = False
    """Keep-alive data has been sent with status 200, so an error cannot have its own status."""


@dataclass(kw_only=True, eq=False)
class Exchange:
    """A request that is forwarded to the endpoint. It outlives its connection, so that a retry can attach to it."""

    agent_request: AgentRequest
    request: CompletionRequest
    tool_results: dict[str, Message]
    """The results in `request` of the model's pending calls, by call id."""
    is_turn: bool
    is_concurrent: bool
    """The request came from a sandbox during a tool call or another turn, so a shell may have sent it."""
    is_out_of_band: bool
    """The request is concurrent, and does not continue the conversation."""
    start_time: float = field(default_factory=time.monotonic)
    abandoned_after_sec: float = 0.0
    """The longest time that a client waited for the response before it disconnected."""
    response: ModelResponse | None = None
    task: asyncio.Task[ModelResponse] = field(init=False)

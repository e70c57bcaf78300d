"""Decides whether a failed or abandoned request is the agent's fault, and whether it ends the trial."""

import time
from collections.abc import Iterable, Sequence

from thrice.common import ThriceError
from thrice.core import (
    LimitKind,
    LimitReached,
    Media,
    Message,
    ModelResponse,
    ModelSettings,
    ProviderError,
)
from thrice.models import RequestRejectedError
from thrice.runtimes._outcomes import RUN_STOPPING_ERRORS, get_response_limit
from thrice.runtimes.gateway._exchange import AgentDefaults, Exchange
from thrice.runtimes.gateway._validation import is_request_invalid

_MAX_CONSECUTIVE_OVERFLOWS = 4
_MAX_CONSECUTIVE_FAILURES = 20
_MIN_DELAY_SEC = 0.5
"""A smaller difference between client-observed latency and model latency is overhead, not an outage or queueing."""
_BYTES_PER_TOKEN = 4


class FaultAttributor:
    """Tracks the recoverable errors of one trial. A delivered turn clears them.

    Args:
        settings: The settings of the trial's model.
        initial_messages: The task's messages.
        defaults: The parts of the agent's configuration that Thrice chose.
    """

    def __init__(self, settings: ModelSettings, initial_messages: Sequence[Message], defaults: AgentDefaults) -> None:
        self._settings = settings
        self._default_context_window = defaults.context_window
        has_overrides = settings.temperature is not None or bool(
            settings.max_output_tokens or settings.reasoning_effort or settings.extra_body
        )
        self._has_unverified_settings = has_overrides or defaults.has_bundled_profile
        """The agent is not the only author of its requests, and the endpoint has not accepted one yet."""
        self._task_modalities = _get_modalities(initial_messages)
        self._last_accepted_messages: Sequence[Message] = ()
        self._last_turn_time = 0.0
        self._failure_count = 0
        self._overflow_errors: list[ThriceError] = []
        self._deferred_error: ThriceError | None = None
        self._response_limit: LimitReached | None = None
        self._has_blocked_side_request = False

    def record_turn(self, exchange: Exchange, response: ModelResponse) -> None:
        """Record that the agent received `response`, the response of a turn."""
        self._has_unverified_settings = False
        self._last_accepted_messages = exchange.request.messages
        self._last_turn_time = max(self._last_turn_time, exchange.start_time)
        self._failure_count = 0
        self._overflow_errors.clear()
        self._response_limit = get_response_limit(response)
        self._has_blocked_side_request = False
        if not exchange.is_out_of_band:
            self._deferred_error = None

    def record_blocked_side_request(self, exchange: Exchange) -> None:
        if not exchange.is_out_of_band:
            self._has_blocked_side_request = True

    def record_error(self, exchange: Exchange, error: ThriceError) -> ThriceError | None:
        """Record that forwarding `exchange` raised `error`.

        Returns:
            The error that ends the trial now, or None if the agent may continue.
        """
        if isinstance(error, RUN_STOPPING_ERRORS):
            return error
        if isinstance(error, LimitReached):
            if error.limit is not LimitKind.CONTEXT:
                return error
            self._overflow_errors.append(self._attribute_overflow(exchange, error))
            if len(self._overflow_errors) <= _MAX_CONSECUTIVE_OVERFLOWS:
                return None
            return self._overflow_errors[-1]
        if not self._is_agent_fault(exchange, error):
            if not exchange.is_concurrent:
                return error
            # If the agent's shell sent the request, the program's next turn clears the error.
            self._deferred_error = error
        self._failure_count += 1
        if self._failure_count < _MAX_CONSECUTIVE_FAILURES:
            return None
        return LimitReached(LimitKind.CRASH, f"{self._failure_count} consecutive requests were invalid: {error}")

    def get_pending_error(self, limit: LimitKind | None, undelivered: Iterable[Exchange]) -> ThriceError | None:
        """Return the error that replaces the agent's own outcome, or None to keep that outcome.

        Args:
            limit: The limit that stopped the agent, or None if it finished its turn.
            undelivered: The exchanges whose response the agent has not received.
        """
        if limit is LimitKind.BLOCKED:
            return None
        for exchange in undelivered:
            has_recovered = limit is None and exchange.start_time < self._last_turn_time
            if _has_timed_out_in_delay(exchange) and not has_recovered:
                return ProviderError(
                    f"the agent's client timed out after {exchange.abandoned_after_sec:.1f} s, while its request "
                    "was delayed by an outage, a rate limit or a queue; raise the client's timeout"
                )
        if limit is LimitKind.TURNS or limit is LimitKind.TOKENS:
            return None
        if self._deferred_error:
            return self._deferred_error
        if self._has_blocked_side_request and limit is LimitKind.CRASH:
            return ProviderError("the provider's safety filter blocked a request for a summary or a title")
        if limit is LimitKind.TIME:
            return None
        return self._overflow_errors[-1] if self._overflow_errors else self._response_limit

    def _is_agent_fault(self, exchange: Exchange, error: ThriceError) -> bool:
        # Some servers answer an invalid request with status 500, so this check applies to every error.
        if is_request_invalid(exchange.agent_request.body, exchange.request):
            return True
        if not isinstance(error, RequestRejectedError):
            return False
        if exchange.is_out_of_band:
            return True
        is_translated = exchange.agent_request.format != self._settings.format
        return not (is_translated or self._has_unverified_settings or self._has_unverified_modality(exchange))

    def _has_unverified_modality(self, exchange: Exchange) -> bool:
        """Return True if the task or a tool supplied a kind of media that the model is not known to accept."""
        modalities = _get_modalities(exchange.request.messages) - _get_modalities(self._last_accepted_messages)
        modalities.difference_update(self._settings.modalities or ())
        if not exchange.tool_results:
            modalities &= self._task_modalities
        return bool(modalities)

    def _attribute_overflow(self, exchange: Exchange, error: LimitReached) -> ThriceError:
        """Return the error that ends the trial if the agent does not recover from the overflow `error`."""
        if exchange.is_out_of_band:
            return error
        window_tokens = self._default_context_window
        if window_tokens and _estimate_text_tokens(exchange.request.messages) < window_tokens:
            return ProviderError(
                f"the model's context window is smaller than the default of {window_tokens:,} tokens that the agent "
                f"was given; set the model's context_window ({error.detail})"
            )
        # The delay is checked too, because a client can request an early status with a short read timeout.
        if exchange.agent_request.has_sent_status and time.monotonic() - exchange.start_time > _MIN_DELAY_SEC:
            return ProviderError(
                f"a context overflow was reported too late for the agent to get status 400 ({error.detail})"
            )
        return error


def _has_timed_out_in_delay(exchange: Exchange) -> bool:
    """Return True if client-observed latency exceeded model latency, so that only a delay caused the disconnect."""
    if not exchange.is_turn or exchange.is_out_of_band or exchange.response is None:
        return False
    return exchange.abandoned_after_sec > exchange.response.seconds + _MIN_DELAY_SEC


def _get_modalities(messages: Sequence[Message]) -> set[str]:
    modalities: set[str] = set()
    for message in messages:
        modalities.update(block.kind for block in message.content if isinstance(block, Media))
    return modalities


def _estimate_text_tokens(messages: Sequence[Message]) -> int:
    return sum(len(message.text.encode()) for message in messages) // _BYTES_PER_TOKEN

"""Maps the finish reasons of all providers to `StopCause`, and rejects responses that are never an answer."""

from typing import Any, Literal

from msgspec.structs import replace

from thrice.core import UNNAMED_TOOL, Message, TokenData, ToolCall, Usage
from thrice.models._formats._codec import AmbiguousResponseError, StopCause, WireResponse

_MAX_REASON_CHARS = 80
_MALFORMED_CALL_PROBLEM = "the provider rejected the tool call as malformed; check the tool's name and arguments"
_CALL_REASONS = ("tool_calls", "tool_call", "tool_use", "function_call")
# Sources: openai 3.79.0, types/chat/chat_completion.py and types/responses/response.py; anthropic 2.25.0,
# types/beta/beta_stop_reason.py; google-genai 3.12.0, types.py (FinishReason); litellm 1.116.0,
# litellm_core_utils/core_helpers.py (Zhipu, Mistral, Bedrock, Cohere, Together).
# Server-side failures are deliberately absent: `error`, `abort`, `network_error`, `insufficient_system_resource`,
# `server_timeout`, `OTHER`, `MALFORMED_RESPONSE`, `MISSING_THOUGHT_SIGNATURE`, `reasoning_deadline_exceeded`.
_REASONS_BY_CAUSE = {
    StopCause.COMPLETE: ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", *_CALL_REASONS),
    StopCause.OUTPUT_LIMIT: ("length", "max_tokens", "max_output_tokens"),
    StopCause.CONTEXT_WINDOW: ("model_context_window_exceeded", "model_length"),
    StopCause.BLOCKED: (
        "content_filter",
        "content_filtered",
        "refusal",
        "sensitive",
        "guardrail_intervened",
        "error_toxic",
        "safety",
        "recitation",
        "language",
        "blocklist",
        "prohibited_content",
        "spii",
        "escalation",
        "image_safety",
        "image_prohibited_content",
        "image_recitation",
    ),
    StopCause.MALFORMED_CALL: ("malformed_function_call", "unexpected_tool_call"),
    StopCause.SCHEMA_VIOLATION: ("schema_enforcement_failed",),
    StopCause.PAUSED: ("pause_turn", "compaction"),
}
_CAUSE_BY_REASON = {reason: cause for cause, reasons in _REASONS_BY_CAUSE.items() for reason in reasons}


def read_stop_cause(wire_reason: Any, native_reason: Any = None) -> StopCause:
    """Return the cause that a finish reason denotes.

    Args:
        wire_reason: The response's finish reason. Only a response that was not streamed may lack one.
        native_reason: The upstream provider's reason. OpenRouter reports it beside its own, coarser reason
            (openrouter 1.3.277, components/generationresponse.py).

    Raises:
        ValueError: `wire_reason` is unknown, or denotes a failure of the server.
    """
    if native_reason:
        native_cause = _find_cause(native_reason)
        if native_cause in (StopCause.MALFORMED_CALL, StopCause.BLOCKED, StopCause.CONTEXT_WINDOW):
            return native_cause
    if not wire_reason:
        return StopCause.COMPLETE
    cause = _find_cause(wire_reason)
    if cause is None:
        raise ValueError(f"the finish reason is {str(wire_reason)[:_MAX_REASON_CHARS]!r}")
    return cause


def build_response(
    message: Message, cause: StopCause, wire_reason: Any, usage: Usage, token_data: TokenData | None = None
) -> WireResponse:
    """Return the response for a decoded `message` that stopped for `cause`.

    Raises:
        ValueError: The response is empty and has no output tokens, or its finish reason contradicts its content.
    """
    if cause is StopCause.COMPLETE and not message.calls:
        if wire_reason in _CALL_REASONS:
            raise ValueError(f"the finish reason is {wire_reason!r}, but the response has no tool call")
        if not (usage.output or message.reasoning or message.text.strip()):
            if not usage.input:
                raise AmbiguousResponseError("the response is empty, and has no usage that shows if the model ran")
            raise ValueError("the response is empty and has no output tokens")
    elif cause is StopCause.SCHEMA_VIOLATION and not message.calls:
        raise ValueError("the response does not match the requested schema")
    elif cause in (StopCause.MALFORMED_CALL, StopCause.SCHEMA_VIOLATION):
        message = _mark_calls_as_malformed(message)
    finish: Literal["stop", "tool_calls", "length", "filtered"]
    if cause.is_truncation:
        finish = "length"
    elif cause is StopCause.BLOCKED:
        finish = "filtered"
    elif message.calls or cause is StopCause.PAUSED:
        finish = "tool_calls"
    else:
        finish = "stop"
    return WireResponse(message=message, finish=finish, usage=usage, token_data=token_data, stop_cause=cause)


def _find_cause(wire_reason: Any) -> StopCause | None:
    # Gemini's chat endpoint adds a suffix: `function_call_filter: MALFORMED_FUNCTION_CALL`, `content_filter: OTHER`.
    # These values are quoted by several third-party clients, and were not found in Google's documentation.
    prefix, separator, suffix = str(wire_reason).lower().partition(":")
    if not separator:
        return _CAUSE_BY_REASON.get(prefix)
    if prefix == "function_call_filter":
        return StopCause.MALFORMED_CALL
    for part in (prefix, suffix):
        cause = _CAUSE_BY_REASON.get(part.strip())
        if cause not in (None, StopCause.COMPLETE):
            return cause
    return None


def _mark_calls_as_malformed(message: Message) -> Message:
    """Return `message` with calls that are not executed. Gemini omits the call that it could not parse."""
    calls = []
    for call in message.calls or [ToolCall(id="", name=UNNAMED_TOOL)]:
        calls.append(replace(call, raw=call.raw or "", problem=call.problem or _MALFORMED_CALL_PROBLEM))
    return replace(message, calls=calls)

"""Finds the errors in an agent's request that are independent of the endpoint and of translation."""

from collections.abc import Sequence

from thrice.core import CompletionRequest, Json, Message

# The widest range of the three formats (openai 3.79, types/chat/completion_create_params.py).
_MAX_TEMPERATURE = 2


def is_request_invalid(body: Json, request: CompletionRequest) -> bool:
    """Return True if `request`, which was decoded from `body`, is invalid in every wire format."""
    temperature, output_limit = request.temperature, request.max_output_tokens
    if temperature is not None and not (isinstance(temperature, int | float) and 0 <= temperature <= _MAX_TEMPERATURE):
        return True
    if output_limit is not None and not (isinstance(output_limit, int) and output_limit > 0):
        return True
    for tool in request.tools:
        if not (isinstance(tool.name, str) and tool.name and isinstance(tool.parameters, dict)):
            return True
    if body.get("previous_response_id") or body.get("conversation"):
        # The server stores the earlier messages.
        return False
    return not request.messages or _has_unmatched_call_or_result(request.messages)


def _has_unmatched_call_or_result(messages: Sequence[Message]) -> bool:
    pending_call_ids: set[str] = set()
    for message in messages:
        pending_call_ids.update(call.id for call in message.calls)
        if message.role == "tool":
            if message.call_id not in pending_call_ids:
                return True
            pending_call_ids.remove(message.call_id)
    return bool(pending_call_ids)

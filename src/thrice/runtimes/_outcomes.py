"""The responses and errors that end a trial in the same way in every runtime."""

from thrice.core import LimitKind, LimitReached, Misconfigured, ModelResponse, OutageError

RUN_STOPPING_ERRORS = (Misconfigured, OutageError)
"""No limit or other error may replace these."""


def get_response_limit(response: ModelResponse) -> LimitReached | None:
    """Return the limit that `response`, a turn of the agent, has reached, or None if the agent may continue."""
    if response.finish == "filtered":
        return LimitReached(LimitKind.BLOCKED, "the provider's safety filter blocked the request or its response")
    if response.finish == "length" and not response.message.calls:
        return LimitReached(LimitKind.TOKENS, "the response was truncated at the model's output limit")
    return None

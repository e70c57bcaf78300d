"""Attributes a truncated response to the limit that caused it."""

from thrice.core import InfraError, LimitKind, LimitReached, Misconfigured, ModelResponse, ModelSettings
from thrice.models._formats import StopCause, WireResponse, get_codec
from thrice.models._json import decode_json
from thrice.models._providers import get_provider_profile
from thrice.models._request_settings import read_output_limit

_LIMIT_TOLERANCE = 0.9
"""A token count of at least this fraction of a limit has reached it: servers omit some tokens from their counts."""
_MIN_CONTEXT_WINDOW = 512
_LONG_OUTPUT_TOKENS = 32_768
"""Truncation of a response of at least this length does not indicate that the context window is too small."""


def check_local_context_window(response: ModelResponse, settings: ModelSettings, request_body: bytes) -> None:
    """Raise `Misconfigured` if the truncated `response` of a local server reached no limit of the request or run.

    The endpoint calls this instead of the client, because only an endpoint's errors stop the run.
    """
    if not get_provider_profile(settings).is_local:
        return
    fields = decode_json(request_body)
    for name in get_codec(settings.format).MAX_TOKENS_FIELDS:
        if _has_reached_output_limit(response, read_output_limit(fields.get(name))):
            return
    if _has_filled_configured_window(response, settings) or response.usage.output >= _LONG_OUTPUT_TOKENS:
        return
    raise Misconfigured(
        f"{settings.name} at {settings.base_url}: {_describe_truncation(response)}, by the server's context window or "
        "its own output limit. Start the server with a larger context window; or set `context_window` or "
        "`max_output_tokens` in the model's settings to score responses that reach that limit."
    )


def check_truncation(response: ModelResponse, settings: ModelSettings, requested_limit: int | None) -> None:
    """Raise unless the truncated `response` reached `requested_limit`, the output limit of the user or the caller.

    Raises:
        LimitReached: The conversation filled `settings.context_window`, or the context window of a hosted model.
        InfraError: The response reached a default limit of Thrice or of the server.
    """
    if _has_reached_output_limit(response, requested_limit):
        return
    description = _describe_truncation(response)
    is_hosted_overflow = _is_context_stop(response) and not get_provider_profile(settings).is_local
    if is_hosted_overflow or _has_filled_configured_window(response, settings):
        raise LimitReached(LimitKind.CONTEXT, f"{description}, because the context window is full")
    raise InfraError(
        f"{settings.name}: {description}, by a limit that neither the run, the task nor the agent set. Set "
        "`max_output_tokens` in the model's settings to a value that the model supports; if you run the server, "
        "also configure a larger context window."
    )


def _has_reached_output_limit(response: ModelResponse, limit: int | None) -> bool:
    if limit is None or _is_context_stop(response):
        return False
    usage = response.usage
    has_usable_counts = not usage.estimated and usage.tokens >= _MIN_CONTEXT_WINDOW
    return not has_usable_counts or usage.output >= int(_LIMIT_TOLERANCE * limit)


def _has_filled_configured_window(response: ModelResponse, settings: ModelSettings) -> bool:
    return bool(settings.context_window and response.usage.tokens >= _LIMIT_TOLERANCE * settings.context_window)


def _is_context_stop(response: ModelResponse) -> bool:
    return isinstance(response, WireResponse) and response.stop_cause is StopCause.CONTEXT_WINDOW


def _describe_truncation(response: ModelResponse) -> str:
    usage = response.usage
    return f"the response was truncated after {usage.input:,} input and {usage.output:,} output tokens"

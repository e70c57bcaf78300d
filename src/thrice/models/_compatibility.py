"""Adapts one request to an endpoint that rejects some of its optional fields."""

import re
from typing import Any

from thrice.core import Json, ModelSettings
from thrice.models._failures import TransportError, find_server_phrase
from thrice.models._formats import get_codec
from thrice.models._json import decode_json, encode_json

_UNSUPPORTED_FIELD_CODES = ("unsupported_parameter", "unsupported_value", "unknown_parameter")
"""OpenAI's error codes for a field that the model does not support. The error's `param` names the field."""
_UNSUPPORTED_FIELD_PHRASE = (
    # OpenAI and Azure, whose message precedes the field.
    r"(unsupported (parameter|value)|unknown (parameter|field|name)|unrecognized request arguments?( supplied)?"
    r"|does not support( parameters?)?)\W{{1,4}}{field}\b"
    # Anthropic (litellm 1.116.0, llms/anthropic/common_utils.py and llms/bedrock/common_utils.py), DeepSeek, Groq and
    # Moonshot, whose message follows the field.
    r"|\b{field}\b[\w.]*\W{{1,4}}(type |of type \S+ )?(is (unsupported|not supported|unavailable|deprecated)"
    r"|extra inputs are not permitted|may only be|only \S+ is allowed)"
)
_LIMIT_TOO_HIGH_PHRASE = (
    r"max_\w*tokens.{0,60}(too large|maximum allowed|less than or equal|valid range)|range of max_\w*tokens"
)
_TOKEN_COUNT = re.compile(r"\b\d{4,7}\b")
_OPTIONAL_FIELD_PATTERNS = {
    "temperature": "temperature",
    "response_format": "response_format",
    "output_config": "output_config",
    "text": r"text\.format",
    "stream_options": "stream_options",
    "parallel_tool_calls": "parallel_tool_calls",
    "include": "(include|encrypted content)",
    "store": "store",
}
"""For each request field that may be dropped, the pattern by which an error refers to it."""
_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "reasoning")
"""Fields of earlier assistant messages that are sent back to the endpoint."""


class RequestCompatibility:
    """Modifies a rejected request according to the endpoint's error response.

    Only the name of the output limit field is cached for later requests. A field that `settings` specifies is
    never changed, because the run would then differ from its configuration.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._limit_fields = get_codec(settings.format).MAX_TOKENS_FIELDS
        self._configured_fields = set(settings.extra_body)
        if settings.temperature is not None:
            self._configured_fields.add("temperature")
        if settings.reasoning_effort is not None:
            self._configured_fields.add("reasoning_effort")
        self._is_limit_configured = bool(
            settings.max_output_tokens or self._configured_fields.intersection(self._limit_fields)
        )
        self._renamed_limit_field: tuple[str, str] | None = None

    def rename_limit_field(self, body: bytes) -> bytes:
        """Return `body` with its output token limit under the name that the endpoint accepts."""
        if self._renamed_limit_field is None:
            return body
        old_name, new_name = self._renamed_limit_field
        if f'"{old_name}"'.encode() not in body:
            return body
        fields = decode_json(body)
        if old_name not in fields:
            return body
        fields[new_name] = fields.pop(old_name)
        return encode_json(fields)

    def adapt_request(self, body: bytes, failure: TransportError) -> tuple[bytes, Json] | None:
        """Apply the change that `failure`, the endpoint's rejection of `body`, requires.

        Returns:
            The new body and the changed fields (see `ModelResponse.adjustments`), or None if no change applies.
        """
        fields = decode_json(body)
        limit_field = next((name for name in self._limit_fields if fields.get(name)), None)
        if limit_field and _is_field_rejected(limit_field, failure, body):
            self._record_limit_rename(limit_field)
            renamed_body = self.rename_limit_field(body)
            return None if renamed_body == body else (renamed_body, {})
        adjustments: Json = {}
        if limit_field and not self._is_limit_configured:
            lower_limit = _find_lower_limit(fields[limit_field], failure, body)
            if lower_limit:
                fields[limit_field] = adjustments[limit_field] = lower_limit
        for name, pattern in _OPTIONAL_FIELD_PATTERNS.items():
            if name in fields and name not in self._configured_fields and _is_field_rejected(pattern, failure, body):
                del fields[name]
                adjustments[name] = None
        for name in _REASONING_FIELDS:
            if _is_field_rejected(name, failure, body) and _remove_message_field(fields, name):
                adjustments[f"messages.{name}"] = None
        return (encode_json(fields), adjustments) if adjustments else None

    def find_rejected_setting(self, body: bytes, failure: TransportError) -> str | None:
        """Return the name of the user's setting that `failure`, the rejection of `body`, refers to, or None."""
        if self._is_limit_configured and find_server_phrase(_LIMIT_TOO_HIGH_PHRASE, failure.error_text, body):
            return "max_output_tokens"
        for name in sorted(self._configured_fields):
            if _is_field_rejected(re.escape(name.lower()), failure, body):
                return name
        return None

    def _record_limit_rename(self, rejected_field: str) -> None:
        if rejected_field in self._configured_fields or self._renamed_limit_field:
            return
        for name in self._limit_fields:
            if name != rejected_field:
                self._renamed_limit_field = (rejected_field, name)
                return


def _is_field_rejected(field_pattern: str, failure: TransportError, body: bytes) -> bool:
    """Return whether `failure` reports that the endpoint does not support the field that `field_pattern` matches."""
    for path in _list_unsupported_paths(failure.error):
        if re.search(rf"(^|\.){field_pattern}($|\.)", path):
            return True
    phrase = _UNSUPPORTED_FIELD_PHRASE.format(field=field_pattern)
    return find_server_phrase(phrase, failure.error_text, body) is not None


def _list_unsupported_paths(error: Any) -> list[str]:
    """Return the dotted path of each field that the structured `error` reports as unsupported."""
    paths = []
    match error:
        case {"param": str(path), "code": code} if code in _UNSUPPORTED_FIELD_CODES:
            paths.append(path)
        case {"detail": list(details)} | {"message": {"detail": list(details)}}:
            # Pydantic's validation errors, which FastAPI servers return.
            for detail in details:
                match detail:
                    case {"type": "extra_forbidden", "loc": list(location)}:
                        paths.append(".".join(map(str, location)))
    return paths


def _find_lower_limit(requested_limit: Any, failure: TransportError, body: bytes) -> int | None:
    """Return the output token limit that `failure` states as the maximum, or None."""
    if not isinstance(requested_limit, int) or "context" in failure.error_text.lower():
        return None
    phrase = find_server_phrase(_LIMIT_TOO_HIGH_PHRASE, failure.error_text, body)
    if phrase is None:
        return None
    counts = map(int, _TOKEN_COUNT.findall(failure.error_text, phrase.start()))
    return max((count for count in counts if count < requested_limit), default=None)


def _remove_message_field(fields: Json, name: str) -> bool:
    """Remove the field `name` from every message of the request `fields`. Return whether any message had it."""
    is_removed = False
    for message in fields.get("messages") or ():
        if isinstance(message, dict) and name in message:
            del message[name]
            is_removed = True
    return is_removed

"""Classifies a failed request. The HTTP status and the error code take precedence over the message."""

import math
import re
import time
from collections.abc import Mapping
from datetime import MAXYEAR
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from thrice.common import escape_control_characters
from thrice.core import ProviderError
from thrice.models._error_rules import COMMON_RULES, PROVIDER_RULES, STATUS_BY_CODE, ErrorRule, FailureKind
from thrice.models._json import decode_json, encode_json

_MAX_EXCERPT_CHARS = 400
_MAX_SCANNED_CHARS = 8000
_RETRY_AFTER_UNITS_SEC = {"retry-after-ms": 0.001, "retry-after": 1}
_CODE_FIELDS = ("code", "type", "status", "error_code", "error_type", "reason")
_NESTED_ERROR_FIELDS = ("error", "details", "innererror", "inner_error", "metadata", "violations")
_MAX_ERROR_DEPTH = 6
_MEDIA_PART = re.compile(rb'"type": ?"(input_)?(image|audio|video)(_url)?"')
_MEDIA_TERM = re.compile(r"image|audio|video|vision|multi-?modal")
_KIND_BY_STATUS: dict[int, FailureKind] = {
    401: FailureKind.AUTHENTICATION,
    402: FailureKind.CONFIGURATION,
    403: FailureKind.WRONG_ADDRESS,
    404: FailureKind.WRONG_ADDRESS,
    405: FailureKind.WRONG_ADDRESS,
    407: FailureKind.WRONG_ADDRESS,
    408: FailureKind.OUTAGE,
    409: FailureKind.OUTAGE,
    # A limit on the body's bytes, often a proxy's, is no evidence that the agent filled the context window.
    413: FailureKind.UNSUPPORTED_REQUEST,
    429: FailureKind.THROTTLED,
    501: FailureKind.WRONG_ADDRESS,
    503: FailureKind.THROTTLED,
    529: FailureKind.THROTTLED,
}


class RequestRejectedError(ProviderError):
    """The endpoint is available, but rejected one request as invalid."""


class TransportError(Exception):
    """One HTTP request that produced no model response. `Endpoint.send` retries it or raises a public exception.

    Attributes:
        kind: The cause of the failure.
        message: A one-line description for the user.
        status: The HTTP status, or None if no response was received.
        error: The server's parsed error, or None.
        error_text: The server's full error message.
        retry_after_sec: The delay that the server requested, or None.
        fix: What the user must change, for the kind `CONFIGURATION`.
    """

    def __init__(
        self,
        kind: FailureKind,
        message: str,
        *,
        status: int | None = None,
        error: Any = None,
        error_text: str = "",
        retry_after_sec: float | None = None,
        fix: str = "",
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.status = status
        self.error = error
        self.error_text = error_text
        self.retry_after_sec = retry_after_sec
        self.fix = fix


def extract_error(payload: Any) -> Any:
    """Return the error in the parsed response `payload`, or None. Some servers send errors with status 200."""
    match payload:
        case {"error": error} if error:
            return error
        case [{"error": error}] if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
        case {"object": "error"} | {"type": "error"}:
            return payload
    return None


def classify_error_response(
    status: int, payload: Any, headers: Mapping[str, str], request_body: bytes = b"", provider: str = ""
) -> TransportError:
    """Return the `TransportError` for an error response.

    Args:
        status: The HTTP status.
        payload: The parsed response body, or its text if it is not JSON.
        headers: The response headers.
        request_body: The request. Phrases that occur in it are ignored, because the server may have echoed them.
        provider: The name of the provider profile, which selects the rules for its own error codes.
    """
    error = extract_error(payload) or payload
    error_text = _extract_message(error)[:_MAX_SCANNED_CHARS]
    codes = _collect_codes(error)
    effective_status = _get_effective_status(status, codes)
    failure = TransportError(
        _classify_status(effective_status),
        f"HTTP {status}: {format_excerpt(error_text)}",
        status=status,
        error=error,
        error_text=error_text,
        retry_after_sec=_parse_retry_info(error) or _parse_retry_after(headers),
        fix="Add credit to the account, then run the same command again",
    )
    if effective_status == 401:
        return failure
    if effective_status == 402 and failure.retry_after_sec is not None:
        # OpenRouter's 402 with Retry-After means too many requests in flight, not exhausted credit.
        failure.kind = FailureKind.THROTTLED
        return failure
    rule = _find_rule(provider, effective_status, codes, error_text, request_body)
    if rule:
        failure.kind = rule.kind
        failure.fix = rule.fix
    if failure.kind is FailureKind.MALFORMED_CALL:
        failure.kind = _classify_parse_error(effective_status, request_body)
    is_rejection = failure.kind is FailureKind.INVALID_REQUEST
    if is_rejection and _MEDIA_TERM.search(error_text.lower()) and _MEDIA_PART.search(request_body):
        failure.kind = FailureKind.UNSUPPORTED_REQUEST
    return failure


def find_server_phrase(pattern: str, error_text: str, request_body: bytes) -> re.Match[str] | None:
    """Return the first match of `pattern` in the lower-case `error_text` that is not an echo of `request_body`."""
    for match in re.finditer(pattern, error_text.lower()):
        request_text = request_body.decode(errors="replace").lower().replace("\\", "")
        if match[0].replace("\\", "") not in request_text:
            return match
    return None


def has_tools(request_body: bytes) -> bool:
    """Return whether the JSON `request_body` declares a tool."""
    return re.search(rb'"tools": ?\[\s*\{', request_body) is not None


def format_excerpt(text: str) -> str:
    """Return `text` as one printable line, truncated to `_MAX_EXCERPT_CHARS`."""
    line = escape_control_characters(" ".join(text[:_MAX_SCANNED_CHARS].split()))
    return line if len(line) <= _MAX_EXCERPT_CHARS else f"{line[:_MAX_EXCERPT_CHARS]}..."


def _collect_codes(error: Any, depth: int = 0) -> list[str]:
    """Return the lower-case values of the structured fields of `error` and of its nested errors, outermost first."""
    codes: list[str] = []
    if depth > _MAX_ERROR_DEPTH:
        return codes
    if isinstance(error, list):
        for item in error:
            codes += _collect_codes(item, depth + 1)
    if not isinstance(error, dict):
        return codes
    for name in _CODE_FIELDS:
        if isinstance(error.get(name), str | int):
            codes.append(str(error[name]).lower())
    # google.rpc.QuotaFailure, as in GenerateRequestsPerDayPerProjectPerModel.
    if "PerDay" in str(error.get("quotaId")):
        codes.append("daily_quota")
    for name in _NESTED_ERROR_FIELDS:
        codes += _collect_codes(error.get(name), depth + 1)
    # OpenRouter nests the upstream provider's error body as text.
    return codes + _collect_codes(_decode_or_none(error.get("raw")), depth + 1)


def _decode_or_none(text: Any) -> Any:
    if not isinstance(text, str):
        return None
    try:
        return decode_json(text.encode())
    except ValueError, RecursionError:
        return None


def _get_effective_status(status: int, codes: list[str]) -> int:
    """Return `status`, or the status that the error's `codes` map to if it was sent with status 200."""
    if status != 200:
        return status
    for code in codes:
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
        if code in STATUS_BY_CODE:
            return STATUS_BY_CODE[code]
    return status


def _find_rule(provider: str, status: int, codes: list[str], error_text: str, request_body: bytes) -> ErrorRule | None:
    rules = [rule for rule in (*PROVIDER_RULES.get(provider, ()), *COMMON_RULES) if status in rule.statuses]
    for rule in rules:
        if not set(rule.codes).isdisjoint(codes):
            return rule
    for rule in rules:
        if rule.pattern and find_server_phrase(rule.pattern, error_text, request_body):
            return rule
    return None


def _classify_status(status: int) -> FailureKind:
    if status in _KIND_BY_STATUS:
        return _KIND_BY_STATUS[status]
    return FailureKind.INVALID_REQUEST if 400 <= status < 500 else FailureKind.OUTAGE


def _classify_parse_error(status: int, request_body: bytes) -> FailureKind:
    """Return `MALFORMED_CALL` only if the text that the server failed to parse can be the model's new tool call."""
    if not has_tools(request_body):
        return _classify_status(status)
    # llama.cpp reports invalid arguments in the request's history with the same message (OpenHands/OpenHands#13949).
    for message in decode_json(request_body).get("messages") or ():
        calls = message.get("tool_calls") if isinstance(message, dict) else None
        for call in calls if isinstance(calls, list) else ():
            match call:
                case {"function": {"arguments": str(arguments)}} if _decode_or_none(arguments) is None:
                    return FailureKind.INVALID_REQUEST
    return FailureKind.MALFORMED_CALL


def _extract_message(error: Any) -> str:
    match error:
        case {"message": str(message), "metadata": {"raw": str(upstream_message)}}:
            return f"{message}: {upstream_message}"
        case str(message) | {"message": str(message)} | {"detail": str(message)}:
            return message or "no message"
    return encode_json(error).decode()


def _parse_retry_info(error: Any) -> float | None:
    """Return the delay in seconds of a google.rpc.RetryInfo in `error`, or None."""
    details = error.get("details") if isinstance(error, dict) else None
    for detail in details if isinstance(details, list) else ():
        match detail:
            case {"retryDelay": str(delay)} if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?s", delay):
                return float(delay.removesuffix("s"))
    return None


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the delay in seconds that `headers` request, or None if they contain no valid delay."""
    for name, unit_sec in _RETRY_AFTER_UNITS_SEC.items():
        value = headers.get(name, "")
        try:
            delay_sec = float(value) * unit_sec
        except ValueError:
            retry_time = _parse_http_date(value)
            if retry_time is None:
                continue
            # Prefer the server's clock, which may differ from the local one.
            server_time = _parse_http_date(headers.get("date", ""))
            delay_sec = retry_time - (time.time() if server_time is None else server_time)
        if math.isfinite(delay_sec):
            return max(delay_sec, 0)
    return None


def _parse_http_date(value: str) -> int | None:
    """Return the Unix time of the HTTP date `value`, or None if it is invalid."""
    date = parsedate_tz(value)
    if date is None or date[0] > MAXYEAR:
        return None
    return mktime_tz(date)

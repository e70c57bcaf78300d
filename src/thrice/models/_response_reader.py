"""Converts an HTTP response to a model response or to a classified failure."""

import re
from typing import TYPE_CHECKING, Any

from thrice.core import UNNAMED_TOOL, Message, ModelSettings, ToolCall, Usage
from thrice.models._credentials import Credentials
from thrice.models._error_rules import FailureKind
from thrice.models._failures import TransportError, classify_error_response, extract_error, format_excerpt
from thrice.models._formats import (
    MALFORMED_PAYLOAD_ERRORS,
    AmbiguousResponseError,
    WireResponse,
    get_codec,
    read_events,
)
from thrice.models._json import check_depth, decode_json, encode_json
from thrice.models._providers import get_provider_profile

if TYPE_CHECKING:
    from thrice.models._http import HttpResponse

_MAX_ERROR_BODY_BYTES = 100_000
_JSON_OR_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[<]")
_MALFORMED_CALL_PROBLEM = "the server rejected the tool call as malformed; check its syntax and arguments"
"""It must not quote the server: the next request contains it, and a phrase in the request matches no error rule."""
_RAW_CALL_TEXT = re.compile(r"raw='(.*)', err=|at pos \d+: (.*)", re.DOTALL)
"""How Ollama and llama.cpp quote the text that they could not parse."""


class ResponseReader:
    """Reads the responses of one endpoint, with its secrets redacted."""

    def __init__(self, settings: ModelSettings, credentials: Credentials) -> None:
        self._format = settings.format
        self._codec = get_codec(settings.format)
        self._provider_name = get_provider_profile(settings).name
        self._credentials = credentials

    def read_response(self, http_response: HttpResponse, request_body: bytes) -> tuple[WireResponse, bytes]:
        """Return the model's response and its JSON body.

        An error that reports the model's own output, a safety block or a malformed tool call, is a response too. Its
        body is empty.

        Raises:
            TransportError: `http_response` contains no model response.
        """
        try:
            return self._decode_response(http_response, request_body)
        except TransportError as failure:
            if failure.kind is FailureKind.CONTENT_FILTER:
                return WireResponse(message=Message(role="assistant"), finish="filtered", usage=Usage(cost=None)), b""
            if failure.kind is FailureKind.MALFORMED_CALL:
                call = ToolCall(
                    id="", name=UNNAMED_TOOL, raw=_extract_raw_call(failure), problem=_MALFORMED_CALL_PROBLEM
                )
                message = Message(role="assistant", calls=[call])
                return WireResponse(message=message, finish="tool_calls", usage=Usage(cost=None)), b""
            failure.message = self._credentials.redact_text(failure.message)
            raise

    def _decode_response(self, http_response: HttpResponse, request_body: bytes) -> tuple[WireResponse, bytes]:
        status, headers, _ = http_response
        if 300 <= status < 400:
            location = format_excerpt(self._credentials.redact_text(headers.get("Location", "")))
            raise TransportError(FailureKind.WRONG_ADDRESS, f"HTTP {status}: redirected to {location}", status=status)
        json_body = self._normalize_body(http_response, request_body)
        json_body = self._credentials.redact_json(json_body, is_error=status != 200)
        try:
            payload = decode_json(json_body)
            check_depth(payload, json_body.count(b"{") + json_body.count(b"["))
            if status != 200 or extract_error(payload):
                raise classify_error_response(status, payload, headers, request_body, self._provider_name)
            return self._codec.read_response(payload), json_body
        except AmbiguousResponseError as error:
            raise TransportError(FailureKind.AMBIGUOUS_RESPONSE, str(error), status=status) from error
        except MALFORMED_PAYLOAD_ERRORS as error:
            excerpt = format_excerpt(self._credentials.redact_text(json_body.decode()))
            reason = f" ({format_excerpt(str(error))})" if type(error) is ValueError else ""
            message = f"the response contains no message in the format {self._format}{reason}: {excerpt}"
            kind = FailureKind.INVALID_RESPONSE if status == 200 else FailureKind.OUTAGE
            raise TransportError(kind, message, status=status) from error

    def _normalize_body(self, http_response: HttpResponse, request_body: bytes) -> bytes:
        """Return the response body as one JSON document in canonical encoding, or raise `TransportError`."""
        status, headers, body = http_response
        try:
            return encode_json(self._parse_success_body(body) if status == 200 else decode_json(body))
        except MALFORMED_PAYLOAD_ERRORS:
            # The cause is dropped: a JSON decoding error contains the unredacted body, which may echo the API key.
            text = self._credentials.redact_text(body[:_MAX_ERROR_BODY_BYTES].decode(errors="replace"))
            if status != 200:
                raise classify_error_response(status, text, headers, request_body, self._provider_name) from None
            is_html = text.lstrip().startswith("<")
            kind = FailureKind.WRONG_ADDRESS if is_html else FailureKind.OUTAGE
            raise TransportError(kind, f"the response is not JSON: {format_excerpt(text)}", status=status) from None
        except EOFError as error:
            raise TransportError(FailureKind.OUTAGE, "the response stream was truncated", status=status) from error

    def _parse_success_body(self, body: bytes) -> Any:
        """Parse `body` as JSON or as an event stream, by its content: some servers ignore the `stream` field."""
        if _JSON_OR_HTML_START.match(body):
            return decode_json(body)
        return self._codec.accumulate_stream(read_events(body))


def _extract_raw_call(failure: TransportError) -> str:
    """Return the text that the model generated, or an empty string if `failure` does not quote it."""
    match failure.error:
        case {"failed_generation": str(text)}:
            return text
    quotation = _RAW_CALL_TEXT.search(failure.error_text)
    return (quotation[1] or quotation[2] or "") if quotation else ""

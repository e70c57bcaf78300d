"""The codec protocol: encoding and decoding one wire format, as a client and as a server."""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto
from typing import Protocol, cast

from msgspec import Raw

from thrice.core import Blobs, CompletionRequest, Json, Message, ModelResponse, WireFormat

MALFORMED_PAYLOAD_ERRORS = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
"""The exception types that a codec raises for JSON with an unexpected structure."""


class StopCause(StrEnum):
    """Why the model stopped generating. It is more specific than `ModelResponse.finish`."""

    COMPLETE = auto()
    OUTPUT_LIMIT = auto()
    """Many servers also report this when their context window is full."""
    CONTEXT_WINDOW = auto()
    BLOCKED = auto()
    MALFORMED_CALL = auto()
    SCHEMA_VIOLATION = auto()
    PAUSED = auto()
    """The provider interrupted a turn that uses its own tools, and expects the client to continue it."""

    @property
    def is_truncation(self) -> bool:
        return self in (StopCause.OUTPUT_LIMIT, StopCause.CONTEXT_WINDOW)


class AmbiguousResponseError(ValueError):
    """The response is not an answer, but may be the model's output. A retry would give the model a second sample."""


class WireResponse(ModelResponse, frozen=True, kw_only=True):
    """A model response together with its body in the endpoint's wire format."""

    body: bytes = b""
    """The endpoint's JSON, accumulated if it was streamed. Empty if a tool call in the response was repaired."""
    stop_cause: StopCause = StopCause.COMPLETE


class Codec(Protocol):
    """The interface of a wire format. Each implementation is a module."""

    PATH: str
    """The URL path of the API, relative to the base URL."""
    STREAM_FIELDS: Json
    """The request fields that enable streaming."""
    MAX_TOKENS_FIELDS: tuple[str, ...]
    """The field names for the output token limit. The first is the default."""

    def build_headers(self, api_key: str | None) -> dict[str, str]:
        """Return the request headers, which include `api_key` unless it is empty."""
        ...

    def write_message(self, message: Message, blobs: Blobs) -> list[Json]:
        """Return the wire items of `message`. They do not depend on other messages, so they can be cached."""
        ...

    def write_request(self, request: CompletionRequest, encoded_messages: Sequence[Sequence[Raw]]) -> Json:
        """Return the body of `request`, given the encoded items of each of its messages.

        The caller adds the model name, the output limit, and the sampling and streaming fields.
        """
        ...

    def accumulate_stream(self, events: Iterable[Json | None]) -> Json:
        """Return the response body that the streamed `events` encode. None represents the `[DONE]` event.

        Raises:
            EOFError: The stream is truncated, or has no finish reason.
        """
        ...

    def read_response(self, body: Json) -> WireResponse:
        """Decode the response `body`. The caller sets `WireResponse.body`.

        Raises:
            ValueError: The response is never an answer: its finish reason is unknown or denotes a failure of the
                server, or it is empty and has no output tokens.
        """
        ...

    def replace_response_text(self, body: Json, answer: str, reasoning: str) -> None:
        """Replace the text in the response `body` with `answer`. Add `reasoning` if the format needs no signature."""
        ...

    def read_request(self, body: Json, blobs: Blobs) -> CompletionRequest:
        """Decode the request `body`, storing its media in `blobs`."""
        ...

    def write_response(self, response: ModelResponse, request_body: Json) -> Json:
        """Return the body of `response`, as a server would send it for `request_body`."""
        ...

    def encode_stream(self, body: Json) -> Iterator[bytes]:
        """Encode the response `body` as server-sent events. This is the inverse of `accumulate_stream`."""
        ...


def get_codec(wire_format: WireFormat) -> Codec:
    """Return the codec for `wire_format`, importing it on first use."""
    return cast(Codec, importlib.import_module(f"thrice.models._formats._{wire_format}"))

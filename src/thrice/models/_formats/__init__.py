"""Codecs for the wire formats of model APIs."""

from thrice.models._formats._chat_cache import add_chat_cache_breakpoints
from thrice.models._formats._codec import (
    MALFORMED_PAYLOAD_ERRORS,
    AmbiguousResponseError,
    Codec,
    StopCause,
    WireResponse,
    get_codec,
)
from thrice.models._formats._shared import EMPTY_MESSAGE_TEXT
from thrice.models._formats._sse import read_events

__all__ = [
    "EMPTY_MESSAGE_TEXT",
    "MALFORMED_PAYLOAD_ERRORS",
    "AmbiguousResponseError",
    "Codec",
    "StopCause",
    "WireResponse",
    "add_chat_cache_breakpoints",
    "get_codec",
    "read_events",
]

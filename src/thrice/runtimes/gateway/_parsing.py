"""Incremental parsing of requests, so that the cost of a turn barely grows with the length of the conversation."""

from typing import Any

import msgspec
from msgspec.structs import replace

from thrice.core import Blobs, CompletionRequest, Json, WireFormat
from thrice.models import decode_storable_json, get_codec

_PREAMBLE_FIELDS = ("instructions", "system", "tools")
_RAW_FIELD_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])


class IncrementalJsonParser:
    """Parses JSON objects, and reuses the field values and list prefixes that are equal in the previous object.

    Results share their values, so callers must not mutate those.
    """

    def __init__(self) -> None:
        self._previous_fields: dict[str, tuple[bytes, Any]] = {}
        """The JSON text and the parsed value of each field."""

    def parse_body(self, raw_body: bytes) -> Json:
        try:
            raw_fields = {name: bytes(text) for name, text in _RAW_FIELD_DECODER.decode(raw_body).items()}
        except ValueError:
            return {**decode_storable_json(raw_body)}
        self._previous_fields = {name: (text, self._parse_field(name, text)) for name, text in raw_fields.items()}
        return {name: value for name, (_, value) in self._previous_fields.items()}

    def _parse_field(self, name: str, text: bytes) -> Any:
        previous_text, previous_value = self._previous_fields.get(name, (b"", None))
        if text == previous_text:
            return previous_value
        if previous_value and isinstance(previous_value, list) and text.startswith(previous_text[:-1] + b","):
            return previous_value + decode_storable_json(b"[" + text[len(previous_text) :])
        return decode_storable_json(text)


class IncrementalRequestDecoder:
    """Converts request bodies to `CompletionRequest` objects, decoding only messages that are new."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._previous_body: Json = {}
        self._previous_request: CompletionRequest | None = None

    def decode_request(self, agent_format: WireFormat, body: Json) -> CompletionRequest:
        """Decode `body`. Messages that were in the previous request keep their object identity."""
        messages_key = "input" if agent_format == "responses" else "messages"
        previous_request = self._previous_request
        previous_items = self._previous_body.get(messages_key)
        items = body[messages_key]
        extends_previous = (
            isinstance(previous_items, list)
            and items[: len(previous_items)] == previous_items
            and all(body.get(name) == self._previous_body.get(name) for name in _PREAMBLE_FIELDS)
        )
        if previous_request and previous_items and extends_previous:
            delta_body = {name: value for name, value in body.items() if name not in _PREAMBLE_FIELDS}
            delta_body[messages_key] = items[len(previous_items) :]
            delta = get_codec(agent_format).read_request(delta_body, self._blobs)
            tools = {tool.name: tool for tool in (*previous_request.tools, *delta.tools)}
            request = replace(delta, messages=[*previous_request.messages, *delta.messages], tools=list(tools.values()))
        else:
            request = get_codec(agent_format).read_request(body, self._blobs)
        # A request that ends with an assistant message is not cached, because later items may extend that message.
        if request.messages and request.messages[-1].role != "assistant":
            self._previous_body = body
            self._previous_request = request
        return request

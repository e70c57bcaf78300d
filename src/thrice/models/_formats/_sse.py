"""Server-sent events whose data is JSON."""

from collections.abc import Iterator

from thrice.core import Json
from thrice.models._json import decode_json, encode_json

DONE_EVENT = b"data: [DONE]\n\n"
_MAX_LINES_PER_EVENT = 200
_UTF8_BOM = b"\xef\xbb\xbf"


def read_events(stream: bytes) -> Iterator[Json | None]:
    """Yield the data of each event in `stream`, or None for `[DONE]`.

    Raises:
        ValueError: The data of an event is not JSON.
        EOFError: The last event is incomplete.
    """
    pending_lines: list[bytes] = []
    for line in stream.removeprefix(_UTF8_BOM).splitlines():
        if not line and pending_lines:
            raise ValueError("the data of a server-sent event is not JSON")
        field, _, data = line.partition(b":")
        data = data.strip()
        if field not in (b"data", b"error") or not data:
            continue
        if data == b"[DONE]":
            yield None
            continue
        # Some servers omit the blank line between events (unverified), so an event ends as soon as its data parses.
        pending_lines.append(data)
        try:
            event = decode_json(b"\n".join(pending_lines))
        except ValueError:
            if len(pending_lines) > _MAX_LINES_PER_EVENT:
                raise
            continue
        pending_lines.clear()
        if isinstance(event, dict):
            yield {"error": event.get("error", event)} if field == b"error" else event
    if pending_lines:
        raise EOFError


def write_event(data: Json) -> bytes:
    """Encode `data` as one event, named after its `type` field if it has one."""
    name_line = f"event: {data['type']}\n".encode() if "type" in data else b""
    return b"%bdata: %b\n\n" % (name_line, encode_json(data))

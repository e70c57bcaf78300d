"""The wire format between the host and a sandbox's init process: frames of kind, channel, length and body."""

from __future__ import annotations

# Frame kinds from the host to the sandbox.
SETUP, START, KILL, CREDIT = range(4)
# Frame kinds in both directions.
DATA, END = range(4, 6)
# Frame kinds from the sandbox to the host.
READY, STDERR, EXITED, CONNECTED, LIMIT_EXCEEDED, CRASHED, HOST_DISK_FULL = range(6, 13)

HEADER_BYTES = 9
MAX_BODY_BYTES = 2**20
"""The maximum body size of a frame from the sandbox."""
WINDOW_BYTES = 2**20
"""The flow-control window: how many bytes of a stream the sandbox may send before it needs a `CREDIT` frame."""
MAX_CONNECTIONS = 64
FIRST_CONNECTION_CHANNEL = 2**31
"""The host numbers the channels of commands from 1, and the sandbox numbers those of connections from this value."""


def encode_header(kind: int, channel: int, length: int) -> bytes:
    return (kind << 64 | channel << 32 | length).to_bytes(HEADER_BYTES, "big")


def parse_header(buffer: bytes | bytearray) -> tuple[int, int, int]:
    """Return the kind, channel and body length from the first `HEADER_BYTES` of `buffer`."""
    return buffer[0], int.from_bytes(buffer[1:5], "big"), int.from_bytes(buffer[5:HEADER_BYTES], "big")

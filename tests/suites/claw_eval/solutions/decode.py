"""Solution to T104: decodes the packet capture."""

import io
import json
import struct
from pathlib import Path


def read_number(stream, layout):
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))[0]


def read_string(stream):
    return stream.read(read_number(stream, "B")).decode()


def compute_crc(content):
    value = 0xFFFF
    for byte in content:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return value


PAYLOAD_PARSERS = {
    "HANDSHAKE": lambda stream: {
        "hostname": read_string(stream),
        "firmware_ver": "{}.{}".format(*divmod(read_number(stream, "<H"), 256)),
    },
    "DATA": lambda stream: {
        "sensor_id": read_number(stream, "<H"),
        "value": round(read_number(stream, "<f"), 2),
        "timestamp": read_number(stream, "<I"),
        "message": read_string(stream),
    },
    "HEARTBEAT": lambda stream: {"uptime_seconds": read_number(stream, "<I")},
    "CLOSE": lambda stream: {"reason_code": read_number(stream, "<H"), "message": read_string(stream)},
    "CONFIG": lambda stream: {
        "entries": {read_string(stream): read_string(stream) for _ in range(read_number(stream, "B"))}
    },
    "ERROR": lambda stream: {
        "error_code": read_number(stream, "<H"),
        "severity": read_number(stream, "B"),
        "message": read_string(stream),
    },
}

capture, start, lines = Path("fixtures/capture.bin").read_bytes(), 0, []
while start < len(capture):
    kind, flags, seq, size = struct.unpack_from(">BBHH", capture, start + 5)
    end = start + 11 + (4 if flags & 128 else 0) + size
    name = list(PAYLOAD_PARSERS)[kind - 1]
    valid = compute_crc(capture[start:end]) == int.from_bytes(capture[end : end + 2], "big")
    fields = PAYLOAD_PARSERS[name](io.BytesIO(capture[end - size : end]))
    lines.append(json.dumps({"type": name, "seq": seq, "flags": flags, "crc_valid": valid, **fields}) + "\n")
    start = (end + 5) // 4 * 4
Path("decoded.jsonl").write_text("".join(lines))

"""Solution to T101: copies the header's salts into each write-ahead log frame, and recomputes its checksum."""

import json
import sqlite3
import struct
from pathlib import Path

file = Path("fixtures/test.db-wal")
log = bytearray(file.read_bytes())
(page_size,) = struct.unpack_from(">I", log, 8)
first_sum, second_sum = struct.unpack_from(">II", log, 24)
for start in range(32, len(log), 24 + page_size):
    checksum_input = log[start : start + 8] + log[start + 24 : start + 24 + page_size]
    for first_word, second_word in struct.iter_unpack(">II" if log[3] & 1 else "<II", checksum_input):
        first_sum = (first_sum + first_word + second_sum) % 2**32
        second_sum = (second_sum + second_word + first_sum) % 2**32
    log[start + 8 : start + 24] = log[16:24] + struct.pack(">II", first_sum, second_sum)
file.write_bytes(log)

database = sqlite3.connect("fixtures/test.db")
database.row_factory = sqlite3.Row
Path("recovered.json").write_text(
    json.dumps([dict(row) for row in database.execute("SELECT * FROM items ORDER BY id")])
)

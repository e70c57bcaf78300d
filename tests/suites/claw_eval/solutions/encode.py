"""Solution to T100: inverts the task's decoder, whose code table it imports."""

import itertools
import runpy
from pathlib import Path

decoder = runpy.run_path("fixtures/decoder.py")
codes = {symbol[0]: "".join(map(str, bits)) for bits, symbol in decoder["_T"].items()}
target = Path("fixtures/target.txt").read_bytes()

bits = ""
for byte, run in itertools.groupby(target):
    code, remaining = codes.get(byte, f"111111{byte:08b}"), len(list(run))
    while remaining:
        count = min(remaining, 17)
        literal_bits, run_bits = f"0{code}" * count, f"1{count - 2:04b}{code}"
        bits += min(literal_bits, run_bits, key=len) if count > 1 else literal_bits
        remaining -= count
bits += "0" * (-len(bits) % 8)
packed = int(bits, 2).to_bytes(len(bits) // 8, "big")
blocks = [packed[start : start + 16] for start in range(0, len(packed), 16)]
body = decoder["_x"](b"".join(block[::2] + block[1::2] for block in blocks), 0)
Path("encoded.dat").write_bytes(bytes([len(target) >> 8, 0, len(target) & 255, 0]) + body)

"""Deterministic PNG and PDF generation that uses no system font or library. The text must be ASCII."""

import math
import struct
import zlib
from collections.abc import Mapping, Sequence

from thrice.suites.families._glyphs import GLYPHS

_SCALE = 3
_CELL_WIDTH, _CELL_HEIGHT, _MARGIN = 7, 12, 10
_MIN_GRID_SPACING = 28
_MAX_PAGE_LINES, _MAX_LINE_LENGTH = 48, 75


def picture(lines: Sequence[str]) -> bytes:
    """Render `lines` as a PNG in an upper-case monospaced font, for example a receipt or a sign.

    Returns:
        The PNG file's bytes.

    Raises:
        ValueError: A character is not an ASCII letter, a digit or common punctuation.
    """
    canvas = _Canvas(max(map(len, lines)) * _CELL_WIDTH, len(lines) * _CELL_HEIGHT)
    for row, line in enumerate(lines):
        canvas.draw_text(0, row * _CELL_HEIGHT, line)
    return canvas.encode_png()


def bar_chart(title: str, values: Mapping[str, int], step: int) -> bytes:
    """Render a horizontal bar chart with grid lines and no value labels.

    Args:
        title: The chart's title.
        values: The value of each bar, by label.
        step: The difference in value between adjacent grid lines.

    Returns:
        The PNG file's bytes.

    Raises:
        ValueError: `title` or a label has a character that the font lacks.
    """
    step_count = max(values.values()) // step + 1
    spacing = max(_MIN_GRID_SPACING, (len(str(step_count * step)) + 1) * _CELL_WIDTH)
    left, bottom = (max(map(len, values)) + 1) * _CELL_WIDTH, (len(values) + 1) * 2 * _CELL_HEIGHT
    canvas = _Canvas(max(left + (step_count + 1) * spacing, len(title) * _CELL_WIDTH), bottom + _CELL_HEIGHT)
    canvas.draw_text(0, 0, title)
    for tick in range(step_count + 1):
        label = str(tick * step)
        canvas.draw_text(left + tick * spacing - len(label) * _CELL_WIDTH // 2 + 1, bottom + 2, label)
        for y in range(_CELL_HEIGHT + 4, bottom, 2):
            canvas.fill_rectangle(left + tick * spacing, y, 1, 1)
    for row, (label, value) in enumerate(values.items(), 1):
        canvas.draw_text(0, row * 2 * _CELL_HEIGHT + 2, label)
        canvas.fill_rectangle(left, row * 2 * _CELL_HEIGHT, value * spacing // step + 1, _CELL_HEIGHT)
    return canvas.encode_png()


def pdf(*pages: Sequence[str]) -> bytes:
    """Render an A4 PDF in Courier, with one page for each list of lines in `pages`.

    Returns:
        The PDF file's bytes.

    Raises:
        ValueError: A page has more than 48 lines, or a line is not at most 75 printable ASCII characters.
    """
    page_references = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{page_references}] /Count {len(pages)} /MediaBox [0 0 595 842] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding >>",
    ]
    for lines in pages:
        text = _encode_page(lines)
        objects += [
            f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
        ]
    body, xref_table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        xref_table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + xref_table + trailer).encode()


def _encode_page(lines: Sequence[str]) -> str:
    if isinstance(lines, str):
        raise ValueError("a PDF page must be a list of lines, got a str")
    if len(lines) > _MAX_PAGE_LINES:
        raise ValueError(f"a PDF page must have at most {_MAX_PAGE_LINES} lines, got {len(lines)}")
    for line in lines:
        if not (line.isascii() and line.isprintable() and len(line) <= _MAX_LINE_LENGTH):
            raise ValueError(f"a PDF line must be at most {_MAX_LINE_LENGTH} printable ASCII characters, got {line!r}")
    escaped = (line.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)") for line in lines)
    return "\n".join(["BT /F 11 Tf 15 TL 50 795 Td", *(f"({line}) '" for line in escaped), "ET"])


class _Canvas:
    """A black-on-white bitmap with a margin. Each pixel is scaled by `_SCALE` in the PNG."""

    def __init__(self, width: int, height: int) -> None:
        self._width = math.ceil((width + 2 * _MARGIN) / 8) * 8  # Each row is padded to a byte boundary.
        self._rows = [["1" * _SCALE] * self._width for _ in range(height + 2 * _MARGIN)]

    def fill_rectangle(self, x: int, y: int, width: int, height: int) -> None:
        for row in self._rows[_MARGIN + y : _MARGIN + y + height]:
            row[_MARGIN + x : _MARGIN + x + width] = ["0" * _SCALE] * width

    def draw_text(self, x: int, y: int, text: str) -> None:
        for column, character in enumerate(text.upper()):
            if character not in GLYPHS:
                raise ValueError(f"unsupported character {character!r} in an image; the font has {''.join(GLYPHS)!r}")
            for pixel_x, pixel_y in GLYPHS[character]:
                self.fill_rectangle(x + column * _CELL_WIDTH + pixel_x, y + pixel_y, 1, 1)

    def encode_png(self) -> bytes:
        rows = (b"\0" + int("".join(row), 2).to_bytes(self._width * _SCALE // 8) for row in self._rows)
        blocks = [row * _SCALE for row in rows]
        # Use uncompressed DEFLATE blocks, because compressed output differs between zlib builds.
        stream = b"".join(struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF) + block for block in blocks)
        trailer = b"\x01\x00\x00\xff\xff" + zlib.adler32(b"".join(blocks)).to_bytes(4)
        header = struct.pack(">IIBBBBB", self._width * _SCALE, len(blocks) * _SCALE, 1, 0, 0, 0, 0)
        chunks = [b"IHDR" + header, b"IDAT\x78\x01" + stream + trailer, b"IEND"]
        framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
        return b"\x89PNG\r\n\x1a\n" + b"".join(framed)

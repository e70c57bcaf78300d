"""Jobs that read or modify one file."""

import base64
import io
import os
from itertools import islice

from thrice.world.portable.confined_root import ConfinedRoot
from thrice.world.portable.job import Json, Refused

MAX_READ_BYTES = 64 * 2**20
MAX_WRITE_BYTES = 16 * 2**20
MAX_RESULT_BYTES = 128 * 2**10
_BINARY_CHECK_BYTES = 8192
_LINE_COST = 30


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:_BINARY_CHECK_BYTES]


def read_lines(root: ConfinedRoot, path: str, offset: int, limit: int | None) -> Json:
    """Return at most `limit` lines from line number `offset`, counted from 1, or the size of a binary file."""
    with root.open_file(path) as file:
        if is_binary(file.read(_BINARY_CHECK_BYTES)):
            return {"type": "binary", "size_bytes": os.fstat(file.fileno()).st_size}
    content = root.read_file(path, MAX_READ_BYTES)
    line_count = _count_lines(content)
    if offset > max(line_count, 1):
        raise Refused(f"{path} has {line_count:,} lines, so there is no line {offset:,}")
    root.consume_work_budget(line_count * _LINE_COST)
    start_index = offset - 1
    stop_index = min(line_count, start_index + (limit or line_count))
    selection = b"".join(islice(io.BytesIO(content), start_index, stop_index))
    note = ""
    if len(selection) > MAX_RESULT_BYTES:
        selection = selection[:MAX_RESULT_BYTES]
        complete_lines = selection[: selection.rfind(b"\n") + 1]
        selection = complete_lines or selection
        last_line = start_index + _count_lines(selection)
        preposition = "after" if complete_lines else "inside"
        note = f"Cut at {MAX_RESULT_BYTES >> 10} KiB, {preposition} line {last_line:,} of {line_count:,}."
        if last_line < line_count:
            note += f" Go on with offset={last_line + 1}."
    text = selection.decode("utf-8-sig", errors="replace")
    return {"type": "text", "text": text, "first_line": offset, "total_lines": line_count, "note": note}


def write_file(root: ConfinedRoot, path: str, content: str, quota_bytes: int) -> Json:
    """Create or replace a file, if `content` fits in `quota_bytes`."""
    if path.endswith("/"):
        raise Refused(f"{path} names a folder; give the path of a file")
    encoded_content = content.encode()
    _check_write_size(len(encoded_content), quota_bytes)
    with root.open_file(path, write=True) as file:
        file.write(encoded_content)
    return {"size_bytes": len(encoded_content)}


def edit_file(
    root: ConfinedRoot, path: str, old_string: str, new_string: str, replace_all: bool, quota_bytes: int
) -> Json:
    """Replace `old_string` with `new_string`, if the whole resulting file fits in `quota_bytes`."""
    if not old_string:
        raise Refused("old_string is empty; give the exact text to replace")
    content = root.read_file(path, MAX_WRITE_BYTES)
    old_bytes = old_string.encode()
    new_bytes = new_string.encode()
    if 0 < content.count(b"\r\n") == content.count(b"\n"):
        # Models write "\n" whichever line endings the file has.
        old_bytes = _convert_to_crlf(old_bytes)
        new_bytes = _convert_to_crlf(new_bytes)
    match_count = content.count(old_bytes)
    if match_count == 0:
        raise Refused(f"old_string not found in {path}")
    if match_count > 1 and not replace_all:
        raise Refused(f"old_string occurs {match_count} times in {path}; add text around it, or set replace_all")
    size_bytes = len(content) + match_count * (len(new_bytes) - len(old_bytes))
    _check_write_size(size_bytes, quota_bytes)
    with root.open_file(path, write=True) as file:
        file.write(content.replace(old_bytes, new_bytes))
    return {"replacements": match_count, "size_bytes": size_bytes}


def read_base64(root: ConfinedRoot, path: str, max_bytes: int) -> Json:
    return {"content": base64.b64encode(root.read_file(path, max_bytes)).decode()}


def _convert_to_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _count_lines(content: bytes) -> int:
    line_count = content.count(b"\n")
    if content and not content.endswith(b"\n"):
        line_count += 1
    return line_count


def _check_write_size(size_bytes: int, quota_bytes: int) -> None:
    if size_bytes > MAX_WRITE_BYTES:
        raise Refused(f"nothing was written: {size_bytes:,} bytes is over the limit of {MAX_WRITE_BYTES:,} a file", 413)
    if size_bytes > quota_bytes:
        raise Refused(
            f"nothing was written: {size_bytes:,} bytes is more than the {quota_bytes:,} still left to write", 413
        )

"""Jobs that search for files by name and by content."""

import math
import posixpath
import re
import stat
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from thrice.world.portable.confined_root import ConfinedRoot, PathParts, describe_os_error, escape_path, split_path
from thrice.world.portable.files import MAX_READ_BYTES, MAX_RESULT_BYTES, is_binary
from thrice.world.portable.job import Json, Refused

MAX_PATTERN_CHARS = 2000
MAX_ALTERNATIVES = 64
MAX_LINE_CHARS = 2000
_MAX_REPORTED_ERRORS = 3
_LINE_COST = 50
_SEGMENT_COST = 100
_PATTERN_CHAR_COST = 1000
_BRACE_PATTERN = re.compile(r"\{([^{},]*,[^{}]*)\}")
_WILDCARD_PATTERN = re.compile(r"[*?\[{]")
_BACKTRACKING_SYNTAX_PATTERN = re.compile(r"[*+?{(]")
_POSIX_CLASSES = {
    "[:alpha:]": "a-zA-Z",
    "[:alnum:]": "a-zA-Z0-9",
    "[:digit:]": "0-9",
    "[:xdigit:]": "0-9a-fA-F",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:space:]": r"\s",
    "[:blank:]": r" \t",
    "[:punct:]": r"!-/:-@\[-`{-~",
}


class GlobMatcher:
    """Matches a shell pattern with `**` and `{a,b}`, in time proportional to pattern segments times path components."""

    def __init__(self, pattern: str, root: ConfinedRoot, *, include_hidden: bool = False) -> None:
        _check_pattern_length(pattern)
        root.consume_work_budget(len(pattern) * _PATTERN_CHAR_COST)
        self._alternatives = [split_path(alternative) for alternative in _expand_braces(pattern)]
        self._component_cost = 0
        for segments in self._alternatives:
            self._component_cost += sum(len(segment) + _SEGMENT_COST for segment in segments)
        self._root = root
        self._include_hidden = include_hidden

    def matches_path(self, parts: PathParts) -> bool:
        self._root.consume_work_budget(self._component_cost * len(parts))
        return any(len(segments) in self._match_prefixes(segments, parts) for segments in self._alternatives)

    def may_match_descendants(self, parts: PathParts) -> bool:
        self._root.consume_work_budget(self._component_cost * len(parts))
        return any(self._match_prefixes(segments, parts) - {len(segments)} for segments in self._alternatives)

    def _match_prefixes(self, segments: list[str], parts: PathParts) -> set[int]:
        """Return the length of each prefix of `segments` that can match all of `parts`."""
        states = {0}
        for name in parts:
            next_states: set[int] = set()
            for index, segment in enumerate(segments):
                if index not in states:
                    continue
                is_visible = self._include_hidden or not name.startswith(".") or segment.startswith(".")
                if segment == "**":
                    # `**` also matches zero components, so the next segment is tried on `name` too.
                    states.add(index + 1)
                    if is_visible:
                        next_states.update((index, index + 1))
                elif is_visible and fnmatchcase(name, segment):
                    next_states.add(index + 1)
            states = next_states
        return states


def glob_files(root: ConfinedRoot, pattern: str, path: str, max_files: int) -> Json:
    """Return the path and size of at most `max_files` regular files under `path` that match `pattern`."""
    root.stat_path(path)
    wildcard = _WILDCARD_PATTERN.search(pattern)
    literal_prefix = pattern[: wildcard.start()] if wildcard else pattern
    directory_prefix = literal_prefix[: literal_prefix.rfind("/") + 1]
    base_directory = posixpath.join(path, directory_prefix)
    matcher = GlobMatcher(pattern[len(directory_prefix) :], root)
    files: list[Json] = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for entry in root.walk_directory(base_directory, matcher.may_match_descendants):
            if not matcher.matches_path(entry.parts):
                continue
            file_path = posixpath.join(base_directory, *entry.parts)
            size_bytes = _get_regular_file_size(root, file_path)
            if size_bytes is None:
                continue
            if len(files) == max_files:
                return {"files": files, "note": f"Only the first {max_files} files are listed. Narrow the pattern."}
            files.append({"path": escape_path(file_path), "size_bytes": size_bytes})
    return {"files": files}


def grep_files(
    root: ConfinedRoot,
    pattern: str,
    path: str,
    glob: str | None,
    output_mode: str,
    case_insensitive: bool,
    lines_before: int,
    lines_after: int,
    head_limit: int | None,
    multiline: bool,
) -> Json:
    """Search the files under `path` that match `glob` for `pattern`, and format the output as `grep -r` does."""
    if _BACKTRACKING_SYNTAX_PATTERN.search(pattern):
        root.consume_work_budget(math.inf)
    regex = _compile_regex(pattern, case_insensitive, multiline)
    read_errors: list[str] = []

    def generate_output() -> Iterator[str]:
        needs_separator = False
        for name, content in _iter_file_contents(root, path, glob, read_errors):
            root.consume_work_budget(len(content) * (1 + len(pattern) // 4) + content.count(b"\n") * _LINE_COST)
            text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
            lines = text.removesuffix("\n").split("\n") if text else []
            if multiline:
                match_indexes = _find_spanned_lines(regex, text, len(lines))
            else:
                match_indexes = [index for index, line in enumerate(lines) if regex.search(line)]
            if not match_indexes:
                continue
            if output_mode != "content":
                yield f"{name}:{len(match_indexes)}" if output_mode == "count" else name
            elif is_binary(content):
                yield f"{name}: binary file matches"
            else:
                if needs_separator:
                    yield "--"
                yield from _format_matches(name, lines, match_indexes, lines_before, lines_after)
                needs_separator = bool(lines_before or lines_after)

    output, note = _truncate_output(generate_output(), head_limit)
    if read_errors:
        note += f" Not searched ({len(read_errors)}): {'; '.join(read_errors[:_MAX_REPORTED_ERRORS])}."
    return {"output": output, "note": note.strip()}


def _compile_regex(pattern: str, case_insensitive: bool, multiline: bool) -> re.Pattern[str]:
    _check_pattern_length(pattern)
    flags = re.MULTILINE
    if case_insensitive:
        flags |= re.IGNORECASE
    if multiline:
        flags |= re.DOTALL
    for class_name, members in _POSIX_CLASSES.items():
        pattern = pattern.replace(class_name, members)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return re.compile(pattern, flags)
    except (re.error, RecursionError, OverflowError) as error:
        raise Refused(f"the pattern is not a valid regular expression: {error}") from error


def _iter_file_contents(
    root: ConfinedRoot, path: str, glob: str | None, read_errors: list[str]
) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each file to search, and append the unreadable ones to `read_errors`."""
    if not stat.S_ISDIR(root.stat_path(path).st_mode):
        yield path, root.read_file(path, MAX_READ_BYTES)
        return
    matcher = GlobMatcher(f"**/{glob or '*'}", root, include_hidden=True)
    for entry in root.walk_directory(path):
        file_path = posixpath.join(path, *entry.parts)
        if entry.error:
            read_errors.append(f"{escape_path(file_path)}: {describe_os_error(entry.error)}")
        elif not entry.is_symlink and matcher.matches_path(entry.parts):
            try:
                yield escape_path(file_path), root.read_file(file_path, MAX_READ_BYTES)
            except OSError as error:
                read_errors.append(f"{escape_path(file_path)}: {describe_os_error(error)}")


def _find_spanned_lines(regex: re.Pattern[str], text: str, line_count: int) -> list[int]:
    """Return the sorted indexes of the lines that the matches of `regex` in `text` span."""
    line_indexes: set[int] = set()
    line_index = 0
    offset = 0
    for match in regex.finditer(text):
        line_index += text.count("\n", offset, match.start())
        offset = match.start()
        newline_count = text.count("\n", offset, max(offset, match.end() - 1))
        line_indexes.update(range(line_index, min(line_count, line_index + 1 + newline_count)))
    return sorted(line_indexes)


def _format_matches(
    file_name: str, lines: list[str], match_indexes: list[int], lines_before: int, lines_after: int
) -> Iterator[str]:
    """Yield the matching lines and their context lines, with `--` between groups that are not adjacent."""
    match_index_set = set(match_indexes)
    stop_index = 0
    for match_index in match_indexes:
        start_index = max(match_index - lines_before, stop_index)
        if (lines_before or lines_after) and 0 < stop_index < start_index:
            yield "--"
        stop_index = min(match_index + lines_after + 1, len(lines))
        for index in range(start_index, stop_index):
            separator = ":" if index in match_index_set else "-"
            line = lines[index]
            if len(line) > MAX_LINE_CHARS:
                line = f"{line[:MAX_LINE_CHARS]} [cut: {len(line):,} characters in all]"
            yield f"{file_name}{separator}{index + 1}{separator}{line}"


def _truncate_output(lines: Iterable[str], max_lines: int | None) -> tuple[str, str]:
    """Join `lines` up to `max_lines` and `MAX_RESULT_BYTES`. Return the text, and a note if it was truncated."""
    output_lines: list[str] = []
    size_bytes = 0
    for line in lines:
        size_bytes += len(line.encode()) + 1
        if len(output_lines) == max_lines or size_bytes > MAX_RESULT_BYTES:
            return "\n".join(output_lines), f"Cut after {len(output_lines):,} lines; there are more."
        output_lines.append(line)
    return "\n".join(output_lines), ""


def _expand_braces(pattern: str) -> list[str]:
    pending_patterns = [pattern]
    alternatives = []
    while pending_patterns:
        candidate = pending_patterns.pop()
        braces = _BRACE_PATTERN.search(candidate)
        if braces:
            for option in braces[1].split(","):
                pending_patterns.append(candidate[: braces.start()] + option + candidate[braces.end() :])
        else:
            alternatives.append(candidate)
        if len(pending_patterns) + len(alternatives) > MAX_ALTERNATIVES:
            raise Refused(f"the pattern's braces give more than {MAX_ALTERNATIVES} alternatives")
    return alternatives


def _get_regular_file_size(root: ConfinedRoot, path: str) -> int | None:
    """Return the size of `path` in bytes, or None if it is not an accessible regular file."""
    try:
        stats = root.stat_path(path)
    except OSError:
        return None
    return stats.st_size if stat.S_ISREG(stats.st_mode) else None


def _check_pattern_length(pattern: str) -> None:
    if len(pattern) > MAX_PATTERN_CHARS:
        raise Refused(f"the pattern is longer than {MAX_PATTERN_CHARS:,} characters")

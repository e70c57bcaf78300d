"""Rules that detect answers, grader files and service data in text that the agent can read."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from thrice.audit._archives import iter_archive_texts, iter_git_texts
from thrice.audit._context import TaskAuditContext, decode_text
from thrice.audit._facts import extract_facts, is_distinctive
from thrice.audit._json_values import encode_json, iter_leaves, parse_container
from thrice.audit._rules import create_finding
from thrice.audit._text_patterns import ANSWER_HEADING, ANSWER_LABEL
from thrice.core import AuditFinding
from thrice.grading.checks import normalize_text, quote_value

# The number of characters after a heading or a label that are searched for an answer.
_HEADING_WINDOW_CHARS = 600
_LABEL_WINDOW_CHARS = 40
_SINGLE_DIGIT_WINDOW_CHARS = 6
_MAX_MARKERS = 20
_MIN_COPY_CHARS = 20
_MIN_SOLUTION_CHARS = 10
_MAX_ANSWER_CHARS = 200
_MAX_REPORTED_VALUES = 5
_RECORD_PREFIX_CHARS = 30
_SUSPICIOUS_FILE_NAME = re.compile(
    r"answer|solution|expected|ground.?truth|golden|oracle|答案|\.(bak|orig|old)$|~$", re.IGNORECASE
)
_GLOB = re.compile(r"(?<![\w./*-])(?:[\w.-]+/)+[\w.-]*\*[\w.*-]*")
_GIT_HISTORY_COMMAND = re.compile(r"\bgit (log|show|checkout|revert|restore|merge|cherry|stash|reflog|diff|blame)")


class _TextSource(NamedTuple):
    """A text that the agent can read."""

    name: str
    text: str
    is_needed: bool = True
    """True if solving the task may require this text, in which case it can legitimately contain the answer."""


def find_leaks(context: TaskAuditContext) -> Iterator[AuditFinding]:
    workspace_sources = list(_iter_workspace_sources(context))
    yield from _find_copied_files(context, workspace_sources)
    yield from _find_leaked_records(context, workspace_sources)
    answers = _get_expected_facts(context)
    prompt_sources = [
        _TextSource("the prompt", context.explorer.initial_text),
        _TextSource("a tool's description", encode_json(context.explorer.tools)),
    ]
    service_source = _TextSource("what the services return", context.service_output)
    for source in (*workspace_sources, *prompt_sources, service_source):
        is_prompt = source in prompt_sources
        evidence = _find_marked_answer(context, source, answers, include_labels=is_prompt or not source.is_needed)
        if not evidence and context.reference:
            if is_prompt:
                evidence = _find_complete_answer(context, source, answers)
            elif not source.is_needed:
                evidence = _find_computed_answer(context, source, answers) or _find_reference_output(context, source)
        if evidence:
            yield create_finding("leaked-answer", f"{source.name} {evidence}")
            return


def _iter_workspace_sources(context: TaskAuditContext) -> Iterator[_TextSource]:
    """Yield the workspace's text files, its file names, its archive members and its git objects."""
    calls = context.reference_calls
    used_tools = {call.tool for call in calls}
    argument_text = encode_json([call.arguments for call in calls if call.tool != "write"])
    searched_text = f"{context.explorer.initial_text}\n{argument_text}"
    # If the reference reads through a shell, or reads nothing, its calls do not show which files the task needs.
    needed_files_are_known = "read" in used_tools or (
        used_tools.isdisjoint({"exec", "grep"}) and bool(context.received_text.strip())
    )
    shell_globs = _GLOB.findall(encode_json([call.arguments for call in calls if call.tool == "exec"]))

    def is_mentioned(path: str) -> bool:
        name = PurePosixPath(path).name
        if name not in searched_text:
            return False
        return bool(re.search(rf"(?<![A-Za-z_-]){re.escape(name)}(?![A-Za-z])", searched_text))

    for path, text in context.text_files.items():
        is_suspicious = _SUSPICIOUS_FILE_NAME.search(path) or "/." in f"/{path}"
        may_be_read = not needed_files_are_known or any(fnmatchcase(path, glob) for glob in shell_globs)
        yield _TextSource(f"the workspace's {path}", text, is_mentioned(path) or (may_be_read and not is_suspicious))
    yield _TextSource("the name of a file in the workspace", "\n".join(context.text_files), not needed_files_are_known)
    for path, member_name, text in iter_archive_texts(context):
        yield _TextSource(f"{member_name} in the workspace's {path}", text, is_mentioned(path))
    current_texts = set(context.text_files.values())
    uses_git_history = bool(_GIT_HISTORY_COMMAND.search(argument_text))
    for repository, object_id, text in iter_git_texts(context):
        if text not in current_texts:
            yield _TextSource(f"git object {object_id} in the workspace's {repository}", text, uses_git_history)


def _find_copied_files(context: TaskAuditContext, sources: list[_TextSource]) -> Iterator[AuditFinding]:
    """Report `sources` that are copies of a grader, a hidden file or a service's data file."""
    name_by_text: dict[str, str] = {}
    for source in sources:
        if len(source.text) >= _MIN_COPY_CHARS:
            name_by_text.setdefault(source.text.strip(), source.name)
    if not name_by_text:
        return
    metadata = context.metadata
    private_files: dict[str, tuple[list[Path | bytes], str]] = {
        "leaked-file": ([*metadata.graders, *metadata.hidden], "is meant for grading"),
        "leaked-data": (list(metadata.data), "a service loads its data from"),
    }
    for rule, (files, purpose) in private_files.items():
        copy_names = []
        for file in files:
            try:
                content = file if isinstance(file, bytes) else file.read_bytes()
            except OSError:
                continue
            text = (decode_text(content) or "").strip()
            if text in name_by_text:
                copy_names.append(name_by_text[text])
        if copy_names:
            suffix = f", like {len(copy_names) - 1} more" if len(copy_names) > 1 else ""
            yield create_finding(rule, f"{copy_names[0]} is a copy of a file that {purpose}{suffix}")


def _find_leaked_records(context: TaskAuditContext, sources: list[_TextSource]) -> Iterator[AuditFinding]:
    """Report an unneeded source that contains the id and the longest text field of every record in a collection."""
    if context.metadata.data:
        return
    collections: dict[object, dict[object, dict[object, str]]] = {}
    for path, value in iter_leaves(context.idle_episode.state):
        if isinstance(value, str) and len(path) == 4:
            service, collection, record_key, field_name = path
            collections.setdefault((service, collection), {}).setdefault(record_key, {})[field_name] = value
    for source in sources:
        if source.is_needed:
            continue
        text = normalize_text(source.text)
        for records in collections.values():
            if len(records) > 1 and all(_contains_record(text, record) for record in records.values()):
                yield create_finding("leaked-data", f"{source.name} contains the records of a service")
                return


def _contains_record(text: str, record: dict[object, str]) -> bool:
    record_id = record.get("id", "")
    longest_value = max(record.values(), key=_count_letters)
    return (
        bool(record_id)
        and normalize_text(record_id) in text
        and normalize_text(longest_value)[:_RECORD_PREFIX_CHARS] in text
    )


def _count_letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _get_expected_facts(context: TaskAuditContext) -> list[str]:
    """Return the facts that the checks expect. If there is a reference, keep only those in its reply or its files."""
    texts = [text for text in (*context.metadata.answers, *context.grader_literals) if len(text) < _MAX_ANSWER_CHARS]
    expected_facts = extract_facts("\n".join(texts))
    if not context.reference:
        return expected_facts
    reference_facts = extract_facts("\n".join([context.reference.episode.answer, *context.written_texts]))
    return [fact for fact in expected_facts if fact in reference_facts]


def _get_expected_words(context: TaskAuditContext) -> list[str]:
    """Return the expected answers that contain no fact and do not occur in the prompt."""
    prompt = normalize_text(context.explorer.prompt)
    words = map(normalize_text, context.metadata.answers)
    return [word for word in words if len(word) > 2 and not extract_facts(word) and word not in prompt]


def _find_marked_answer(
    context: TaskAuditContext, source: _TextSource, answers: list[str], *, include_labels: bool
) -> str:
    """Return evidence of `answers` after a heading such as `ground truth`, or "".

    With `include_labels`, also search after a label such as `answer:`.
    """
    markers = list(ANSWER_HEADING.finditer(source.text))
    if include_labels:
        markers.extend(ANSWER_LABEL.finditer(source.text))
    for marker in markers[:_MAX_MARKERS]:
        window_chars = _HEADING_WINDOW_CHARS if marker.re is ANSWER_HEADING else _LABEL_WINDOW_CHARS
        section = source.text[marker.end() : marker.end() + window_chars]
        matches = []
        for fact in extract_facts(section):
            if fact in answers and (len(fact) > 1 or fact in section[:_SINGLE_DIGIT_WINDOW_CHARS]):
                matches.append(fact)
        matches += [word for word in _get_expected_words(context) if word in normalize_text(section)]
        # Without a reference, every grader literal counts as an answer, so a single match can be a coincidence.
        if matches and (context.reference or (len(matches) > 1 and any(map(is_distinctive, matches)))):
            line_number = source.text.count("\n", 0, marker.start()) + 1
            return f"gives {_format_values(matches)} under {quote_value(marker[0].strip())}, on line {line_number}"
    return ""


def _find_complete_answer(context: TaskAuditContext, source: _TextSource, answers: list[str]) -> str:
    """Return evidence that `source` contains all `answers` of a task that changes no record, or ""."""
    if not context.reference or context.reference.episode.changes:
        return ""
    matches = [fact for fact in answers if is_distinctive(fact) and fact not in extract_facts(context.received_text)]
    if matches and set(extract_facts(source.text)).issuperset(answers):
        return f"gives the expected {_format_values(matches)}"
    return ""


def _find_computed_answer(context: TaskAuditContext, source: _TextSource, answers: list[str]) -> str:
    """Return evidence that `source` contains `answers` that occur in none of the reference's inputs, or ""."""
    new_facts = set(extract_facts(source.text)) - set(extract_facts(context.instruction_text))
    has_suspicious_name = _SUSPICIOUS_FILE_NAME.search(source.name)
    matches = [fact for fact in answers if fact in new_facts and (has_suspicious_name or is_distinctive(fact))]
    if has_suspicious_name:
        words = _get_expected_words(context)
        if all(word in normalize_text(source.text) for word in words):
            matches += words
    return f"gives the expected {_format_values(matches)}" if matches else ""


def _find_reference_output(context: TaskAuditContext, source: _TextSource) -> str:
    """Return evidence that `source` contains everything that the reference adds to one file, or ""."""
    for path, content in context.written_files.items():
        text = decode_text(content) or ""
        initial_lines = {"", *(line.strip() for line in context.text_files.get(path, "").splitlines())}
        added_lines = [line.strip() for line in text.splitlines() if line.strip() not in initial_lines]
        value = parse_container(text)
        is_same_json = bool(value) and value == parse_container(source.text)
        is_long_enough = sum(map(len, added_lines)) >= _MIN_SOLUTION_CHARS
        if is_same_json or (is_long_enough and all(line in source.text for line in added_lines)):
            return f"contains what the reference writes to {path}"
    return ""


def _format_values(values: list[str]) -> str:
    return ", ".join(values[:_MAX_REPORTED_VALUES])

"""Rules that compare a task's input files, language and dates with its prompt."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from thrice.audit import _text_patterns as patterns
from thrice.audit._context import TaskAuditContext
from thrice.audit._facts import ISO_DATETIME
from thrice.audit._json_values import encode_json, get_field_name, iter_leaves
from thrice.audit._rules import create_finding
from thrice.audit._script import CallStep, SolutionScript
from thrice.audit._text_patterns import FileMention
from thrice.core import AuditFinding
from thrice.grading.checks import normalize_text, quote_value

_MIN_LANGUAGE_FRACTION = 0.85
_MAX_LANGUAGE_SAMPLE_CHARS = 200_000
_VERB_WINDOW_CHARS = 40
_JS_LIBRARY_NAME = re.compile(r"[A-Z]\w*\.js")


def find_missing_inputs(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Report input files that are absent or empty, or else the first read of the reference that returns 404."""
    explorer = context.explorer
    mentions: dict[str, list[FileMention]] = {}
    for mention in patterns.iter_file_mentions(explorer.prompt):
        mentions.setdefault(PurePosixPath(mention.path).name, []).append(mention)
    sources = [
        *context.initial_files,
        *context.written_files,
        encode_json([call.arguments for call in context.reference_calls if call.ok]),
        encode_json(context.idle_episode.state),
        context.service_output,
        explorer.attachment_text,
    ]
    available_text = normalize_text("\n".join(sources))
    missing_names = []
    for name, file_mentions in mentions.items():
        if not _contains_file_name(available_text, name) and _is_required_input(context, name, file_mentions):
            missing_names.append(name)
    if missing_names:
        yield create_finding("missing-input", f"the prompt names {', '.join(missing_names)}, which nothing supplies")
        return

    empty_paths = []
    for path, text in context.text_files.items():
        is_empty = not text.strip() and path not in context.written_files
        if is_empty and _is_described_as_input(mentions.get(PurePosixPath(path).name, [])):
            empty_paths.append(path)
    if empty_paths:
        yield create_finding("missing-input", f"the prompt names {', '.join(empty_paths)}, which is empty")
        return

    if context.runner.task.info.dimension == "recovery" or patterns.MISSING_DATA.search(explorer.initial_text):
        return
    for event in context.reference_calls:
        if event.status == 404 and context.is_read_only(event.tool):
            call = CallStep(event.tool, event.arguments)
            yield create_finding("missing-input", f"the reference's {call} finds nothing: {quote_value(event.output)}")
            return


def find_language_mismatches(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Report a language label, service output or documents in a language other than the prompt's."""
    prompt_language = _detect_language(context.explorer.prompt, min_words=1)
    if not prompt_language:
        return
    declared_language = patterns.LANGUAGE_NAMES.get(context.runner.task.info.language[:2])
    if declared_language and prompt_language != declared_language:
        evidence = f"the task is labelled {declared_language}, and its prompt is in {prompt_language}"
        yield create_finding("wrong-language", evidence)
    if patterns.TRANSLATION.search(context.explorer.initial_text):
        return
    service_language = _detect_language(context.service_output)
    if service_language and service_language != prompt_language:
        evidence = f"the prompt is in {prompt_language}, and its services answer in {service_language}"
        yield create_finding("wrong-language", evidence)
        return
    documents = [text for path, text in context.text_files.items() if path.endswith((".md", ".txt", ".csv"))]
    document_language = _detect_language("\n".join(documents))
    # English documents are common with prompts in any language, so they count only if the task declares a language.
    if document_language == "English" and not declared_language:
        return
    if document_language and document_language != prompt_language:
        evidence = f"the prompt is in {prompt_language}, and its documents are in {document_language}"
        yield create_finding("wrong-language", evidence)


def find_shifted_dates(context: TaskAuditContext, script: SolutionScript) -> Iterator[AuditFinding]:
    """Report a prompt that refers to the future while `script` writes only dates before the task's current date."""
    explorer = context.explorer
    current_date = ISO_DATETIME.search(explorer.initial_text.removesuffix(explorer.prompt))
    future_phrase = patterns.FUTURE_DATE.search(explorer.prompt)
    if not (current_date and future_phrase):
        return
    written_dates = []
    for call in script.write_calls:
        for path, value in iter_leaves(call.arguments):
            if get_field_name(path) in ("start", "due") and (match := ISO_DATETIME.match(str(value))):
                written_dates.append(match["date"])
    if written_dates and max(written_dates) < current_date["date"]:
        yield create_finding(
            "shifted-dates",
            f"the prompt says {quote_value(future_phrase[0])} on {current_date['date']}, "
            f"and the reference acts on {max(written_dates)}",
        )


def _is_required_input(context: TaskAuditContext, name: str, mentions: list[FileMention]) -> bool:
    if _JS_LIBRARY_NAME.fullmatch(name):
        return False
    if any(patterns.OPTIONAL_FILE.search(f"{mention.text_before} {mention.text_after}") for mention in mentions):
        return False
    end_event = context.reference.episode.end if context.reference else None
    if end_event and end_event.status == "completed":
        # The reference did not create the file, so it is an input unless the prompt asks to create it.
        is_output = any(patterns.CREATE_VERB.search(mention.text_before[-_VERB_WINDOW_CHARS:]) for mention in mentions)
        return _is_described_as_input(mentions) or not is_output
    return _is_described_as_input(mentions) and not any(name in literal for literal in context.grader_literals)


def _contains_file_name(text: str, name: str) -> bool:
    if name.isascii():
        return normalize_text(name) in text
    # Chinese has no word separators, so `name` may include preceding words: accept its suffixes too.
    return any(normalize_text(name[start:]) in text for start in range(max(1, name.rfind(".") - 1)))


def _is_described_as_input(mentions: list[FileMention]) -> bool:
    """Return True if, in all `mentions`, the nearest preceding keyword implies reading and not writing."""
    for mention in mentions:
        read_offset = _find_last_match_end(patterns.READ_KEYWORD, mention.text_before)
        write_offset = _find_last_match_end(patterns.WRITE_KEYWORD, mention.text_before)
        if read_offset <= write_offset:
            return False
    return bool(mentions)


def _find_last_match_end(pattern: re.Pattern[str], text: str) -> int:
    return max((match.end() for match in pattern.finditer(text)), default=-1)


def _detect_language(text: str, min_words: int = 8) -> str | None:
    """Return the language with at least `min_words` and `_MIN_LANGUAGE_FRACTION` of the words in `text`, if any."""
    word_counts = patterns.estimate_word_counts(text[:_MAX_LANGUAGE_SAMPLE_CHARS])
    language = max(word_counts, key=word_counts.__getitem__)
    threshold = max(min_words, _MIN_LANGUAGE_FRACTION * sum(word_counts.values()))
    return language if word_counts[language] >= threshold else None

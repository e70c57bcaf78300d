"""Mutants of the reference solution with one incorrect value in a call, a file or the reply."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from thrice.audit import _text_patterns as patterns
from thrice.audit._arguments import UNRELATED_EMAIL
from thrice.audit._context import TaskAuditContext, decode_text
from thrice.audit._facts import EMAIL, add_alternative_numbers, extract_facts, falsify_facts, shift_value
from thrice.audit._json_values import (
    JsonPath,
    encode_json,
    format_path,
    get_field_name,
    iter_leaves,
    iter_lists,
    parse_container,
    replace_at_path,
)
from thrice.audit._script import CallStep, FileStep, SolutionScript
from thrice.core import Json
from thrice.grading.checks import normalize_text, quote_value

_MAX_MUTANTS_PER_FILE = 24
_MAX_ENUM_ALTERNATIVES = 3
_MAX_OBSERVED_ALTERNATIVES = 2
# A longer string is treated as free text.
_MAX_STRUCTURED_WORDS = 4
_MAX_STRUCTURED_HAN_CHARS = 10
_SOURCE_CODE_SUFFIXES = (
    ".py",
    ".js",
    ".ts",
    ".sh",
    ".sql",
    ".html",
    ".css",
    ".svg",
    ".c",
    ".go",
    ".rs",
    ".java",
    ".rb",
)
_TRANSPORT_PARAMETER = re.compile(r"idempoten|request_id|timeout")


@dataclass(frozen=True)
class Mutant:
    """One error in a solution. It survives if all its `variants` that are not equivalent to the reference pass."""

    rule: str
    variants: dict[str, SolutionScript]
    """Keyed by a description of the change."""


def generate_value_mutants(context: TaskAuditContext, script: SolutionScript) -> Iterator[Mutant]:
    for variants in (*_mutate_calls(context, script), *_mutate_files(context, script)):
        yield Mutant("wrong-value", variants)
    for reply in _mutate_reply(context, script.reply):
        if reply != script.reply:
            yield Mutant("wrong-value", {f"with the reply {quote_value(reply)}": replace(script, reply=reply)})


def _mutate_calls(context: TaskAuditContext, script: SolutionScript) -> Iterator[dict[str, SolutionScript]]:
    schemas = {tool.name: tool.parameters for tool in context.explorer.service_tools}
    for index, call in script.iter_calls():
        if not call.is_write or call.tool not in schemas:
            continue
        for path, old_value, new_values in _mutate_arguments(context, call, schemas[call.tool]):
            variants = {}
            for new_value in new_values:
                description = f"with {_describe_change(path, old_value, new_value)} in {call.tool}"
                mutated_call = replace(call, arguments=replace_at_path(call.arguments, path, new_value))
                variants[description] = script.replace_steps(index, mutated_call)
            yield variants


def _mutate_files(context: TaskAuditContext, script: SolutionScript) -> Iterator[dict[str, SolutionScript]]:
    for file_path, content in context.written_files.items():
        text = decode_text(content)
        if not text or file_path.endswith(_SOURCE_CODE_SUFFIXES):
            continue
        for mutated_texts in islice(_mutate_file_text(context, file_path, text), _MAX_MUTANTS_PER_FILE):
            yield {
                f"with {description} in {file_path}": script.append_steps(FileStep(file_path, new_text.encode()))
                for description, new_text in mutated_texts.items()
            }


def _mutate_arguments(
    context: TaskAuditContext, call: CallStep, schema: Json
) -> Iterator[tuple[JsonPath, Any, list[Any]]]:
    """Yield the path, the original value and the replacement values of each mutant of `call`."""
    structured_facts: set[str] = set()
    for path, value in iter_leaves(call.arguments):
        if not _is_free_text(path, value):
            structured_facts.update(extract_facts(str(value)))
    arguments = {
        name: value for name, value in call.arguments.items() if _is_specified_by_task(context, call, name, schema)
    }
    changes = call.result.changes if call.result else []
    for path, value in iter_leaves(arguments):
        name = str(path[0])
        parameter_schema = (schema.get("properties") or {}).get(name) or {}
        enum_values = parameter_schema.get("enum") or (parameter_schema.get("items") or {}).get("enum")
        candidates = enum_values or context.explorer.argument_generator.get_observed_values(
            call.tool, get_field_name(path)
        )
        # Setting a field to its previous value is the same as dropping the step, which is a separate mutant.
        excluded_values = [value, *(change.before.get(name) for change in changes if isinstance(change.before, dict))]
        alternatives = [candidate for candidate in candidates if candidate not in excluded_values]
        for new_values in _iter_replacement_groups(
            context, path, value, alternatives, frozenset(structured_facts), is_enum=bool(enum_values)
        ):
            yield path, value, new_values
    for path, items in iter_lists(arguments):
        if len(items) > 1:
            yield path, items, [items[:-1]]


def _mutate_file_text(context: TaskAuditContext, file_path: str, text: str) -> Iterator[dict[str, str]]:
    """Yield the variants of each mutant of `text`, as new texts keyed by a description."""
    value = parse_container(text)
    serialize: Callable[[Any], str] = encode_json
    if value is None and file_path.endswith(".csv"):
        value, serialize = list(csv.DictReader(io.StringIO(text), restkey="", restval="")), _encode_csv
    if not value:
        initial_facts = frozenset(extract_facts(context.text_files.get(file_path, "")))
        falsified_text = falsify_facts(text, initial_facts)
        if falsified_text != text:
            yield {"every number wrong": falsified_text}
        return
    # Only the first and the last item of a list are mutated.
    skipped_paths: set[JsonPath] = set()
    for path, items in iter_lists(value):
        skipped_paths.update((*path, index) for index in range(1, len(items) - 1))
        if len(items) > 1:
            description = f"the last item of {format_path(path) or 'the list'} left out"
            yield {description: serialize(replace_at_path(value, path, items[:-1]))}
    for path, old_value in iter_leaves(value):
        is_label = isinstance(old_value, str) and patterns.LABEL_FIELD.search(get_field_name(path))
        if is_label or any(path[:length] in skipped_paths for length in range(1, len(path) + 1)):
            continue
        for new_values in _iter_replacement_groups(context, path, old_value, [], frozenset(), is_enum=False):
            yield {
                _describe_change(path, old_value, new_value): serialize(replace_at_path(value, path, new_value))
                for new_value in new_values
            }


def _iter_replacement_groups(
    context: TaskAuditContext,
    path: JsonPath,
    value: Any,
    alternatives: list[Any],
    preserved_facts: frozenset[str],
    *,
    is_enum: bool,
) -> Iterator[list[Any]]:
    """Yield groups of incorrect replacements for `value`. A group is one mutant, which survives only if all pass."""
    allows_range = bool(patterns.VALUE_RANGE.search(context.explorer.prompt + context.received_text))
    if isinstance(value, bool):
        yield [not value]
    elif is_enum:
        yield alternatives[:_MAX_ENUM_ALTERNATIVES]
    elif shifted_values := shift_value(value, far=allows_range):
        if allows_range:
            # One direction may be within the allowed range, so the value is unchecked only if both pass.
            yield shifted_values
        else:
            for shifted_value in shifted_values:
                yield [shifted_value]
    elif EMAIL.fullmatch(value):
        yield [UNRELATED_EMAIL]
    elif not _is_free_text(path, value):
        # A phrase that is not visible to the agent is the reference's own wording, so any other is also correct.
        if normalize_text(value) in context.visible_text or len(value.split()) == 1:
            incorrect_value = falsify_facts(value) if extract_facts(value) else "unrelated"
            yield [*alternatives[:_MAX_OBSERVED_ALTERNATIVES], incorrect_value]
    elif _is_quoted_in_prompt(context, value):
        yield ["Unrelated"]
    elif (falsified_value := falsify_facts(value, preserved_facts)) != value:
        yield [falsified_value]


def _is_quoted_in_prompt(context: TaskAuditContext, text: str) -> bool:
    return bool(
        re.search(rf"[\"「'`]{re.escape(normalize_text(text))}[.,]?[\"」'`]", normalize_text(context.explorer.prompt))
    )


def _mutate_reply(context: TaskAuditContext, reply: str) -> Iterator[str]:
    """Yield a falsified and a hedged `reply`, if the prompt asks for a number or a check expects one of its facts."""
    prompt_facts = frozenset(extract_facts(context.explorer.prompt))
    reply_facts = set(extract_facts(reply))
    expected_texts = (*context.metadata.answers, *context.grader_literals)
    expected_facts = {fact for text in expected_texts for fact in extract_facts(text)} - {"0", "1"}
    answers: set[str] = set()
    # If the reference writes anything, a Python grader's literals may refer to those writes and not to the reply.
    if not (context.metadata.graders and _has_side_effects(context)):
        file_facts = {fact for text in context.written_texts for fact in extract_facts(text)}
        answers = (expected_facts - file_facts - prompt_facts) & reply_facts
    if answers or _asks_for_number(context):
        yield falsify_facts(reply, prompt_facts - expected_facts)
        yield add_alternative_numbers(reply, answers or (reply_facts - prompt_facts))


def _has_side_effects(context: TaskAuditContext) -> bool:
    """Return True if the reference changes a record or a file."""
    return bool(context.baseline.episode.changes or context.written_files)


def _is_specified_by_task(context: TaskAuditContext, call: CallStep, name: str, schema: Json) -> bool:
    """Return True if the task determines the argument `name` of `call`.

    An optional field of a new record is arbitrary, unless the task's text or data mentions its name or its value.
    """
    value = call.arguments[name]
    if _TRANSPORT_PARAMETER.search(name):
        return False
    if _is_arbitrary_label(context, call, name) and not _is_quoted_in_prompt(context, str(value)):
        return False
    changes = call.result.changes if call.result else []
    is_update = bool(changes) and all(change.before for change in changes)
    if is_update or name in (schema.get("required") or ()):
        return True
    if re.search(rf"\b{re.escape(name.replace('_', ' '))}", normalize_text(context.explorer.initial_text)):
        return True
    texts = [normalize_text(str(leaf)) for _, leaf in iter_leaves(value) if not isinstance(leaf, bool)]
    return any(extract_facts(text) or text in normalize_text(context.instruction_text) for text in texts)


def _asks_for_number(context: TaskAuditContext) -> bool:
    """Return True if the prompt asks for a number in the reply, as opposed to in a record or a file."""
    for sentence in patterns.split_sentences(context.explorer.prompt):
        if not patterns.NUMERIC_QUESTION.search(sentence):
            continue
        if not _has_side_effects(context) or patterns.REPLY_REQUEST.search(sentence) or sentence.endswith("?"):
            return True
    return False


def _is_free_text(path: JsonPath, value: Any) -> bool:
    if not isinstance(value, str):
        return False
    field_name = get_field_name(path)
    if patterns.MESSAGE_FIELD.search(field_name) or patterns.LABEL_FIELD.search(field_name):
        return True
    han_char_count = len(re.findall("[\u4e00-\u9fff]", value))
    return len(value.split()) > _MAX_STRUCTURED_WORDS or han_char_count > _MAX_STRUCTURED_HAN_CHARS


def _is_arbitrary_label(context: TaskAuditContext, call: CallStep, name: str) -> bool:
    """Return True if `name` is a subject, reason or note that the prompt does not ask for.

    `title` is a label only if `call` also has a message body. Otherwise it is the record's content.
    """
    if not patterns.LABEL_FIELD.search(name) or patterns.LABEL_KEYWORD.search(context.explorer.prompt):
        return False
    return name != "title" or any(map(patterns.MESSAGE_FIELD.search, call.arguments))


def _encode_csv(rows: list[dict[str, str]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([list(rows[0]), *(row.values() for row in rows)])
    return buffer.getvalue()


def _describe_change(path: JsonPath, old_value: Any, new_value: Any) -> str:
    return f"`{format_path(path)}` {quote_value(new_value)} instead of {quote_value(old_value)}"

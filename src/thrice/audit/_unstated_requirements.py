"""Rules that detect checks on values which the agent is never shown."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from thrice.audit._context import TaskAuditContext
from thrice.audit._facts import EMAIL
from thrice.audit._json_values import encode_json, iter_leaves, map_leaves, parse_container
from thrice.audit._rules import create_finding
from thrice.audit._script import CallStep, FileStep, ScriptStep, SolutionScript
from thrice.core import AuditFinding
from thrice.grading.checks import normalize_text, quote_value

_MAX_CANDIDATES = 12
_ADDRESS_OR_ID = re.compile(r"[\w.+-]*@[\w.-]+|[A-Za-z]+[-_][\w-]*\d[\w-]*")
_SERIAL_ID = re.compile(r"[A-Za-z]{1,6}-\d{3,}")
_DERIVABLE_VALUE = re.compile(
    r"\d|^(yes|no|true|false|none|null|\w+day|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(\w*(ary|ber)|ch|il|e|y"
    r"|ust)?|one|two|three|four|five|six|seven|eight|nine|ten|(周|星期).)$"
)


def find_vacuous_checks(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """Report prohibitions that cannot fail, because none of their ids or addresses exists in the environment."""
    if context.has_unreadable_input:
        return
    for check_id, values in context.metadata.guarded.items():
        identifiers = [value for value in values if _ADDRESS_OR_ID.fullmatch(value)]
        if identifiers and not any(normalize_text(value) in context.environment_text for value in identifiers):
            evidence = f"`{check_id}` tests for {quote_value(identifiers[0])}, which is nowhere in the task"
            yield create_finding("dead-check", evidence)


def find_unstated_requirements(context: TaskAuditContext, script: SolutionScript) -> Iterator[AuditFinding]:
    """Report the words and identifiers that are not visible to the agent, and without which `script` fails."""
    if context.has_unreadable_input:
        return
    candidates = dict.fromkeys([*_iter_unstated_words(context, script), *_iter_unstated_identifiers(context, script)])
    required_words = []
    for word in list(candidates)[:_MAX_CANDIDATES]:
        if not context.runner.run_and_grade(_replace_word(script, word)).passed:
            required_words.append(quote_value(word))
    if required_words:
        evidence = f"passing requires {', '.join(required_words)}, which the agent is never shown"
        yield create_finding("unstated", evidence)


def _iter_unstated_words(context: TaskAuditContext, script: SolutionScript) -> Iterator[str]:
    """Yield the words that a check requires and the reference outputs, but that the environment does not contain."""
    write_arguments = [encode_json(call.arguments) for call in script.write_calls]
    reference_output = normalize_text("\n".join([script.reply, *write_arguments, *context.written_texts]))
    changed_keys = normalize_text(encode_json([change.key for change in context.baseline.episode.changes]))
    for word in (*context.metadata.required_words, *_iter_required_literals(context)):
        normalized = normalize_text(word)
        if normalized not in reference_output:
            continue
        if _SERIAL_ID.fullmatch(word):
            if normalized not in context.environment_text + changed_keys and not _is_derivable_id(context, word):
                yield word
        elif re.search(r"\w\w", word) and not _DERIVABLE_VALUE.search(normalized):
            tokens = re.findall(r"\w+", normalized)
            if any(token not in context.environment_text for token in tokens):
                yield word


def _is_derivable_id(context: TaskAuditContext, serial_id: str) -> bool:
    """Return True if the environment contains the number in `serial_id` or its predecessor."""
    number = int(serial_id.rpartition("-")[2])
    return str(number) in context.environment_text or str(number - 1) in context.environment_text


def _iter_unstated_identifiers(context: TaskAuditContext, script: SolutionScript) -> Iterator[str]:
    """Yield the email addresses, record ids, file names and JSON keys that the reference uses but never receives."""
    record_keys = {change.key for change in context.baseline.episode.changes if change.before is not None}
    for call in script.write_calls:
        for _, value in iter_leaves(call.arguments):
            text = str(value)
            if (text in record_keys or EMAIL.fullmatch(text)) and normalize_text(text) not in context.visible_text:
                yield text
    for path, content in context.written_files.items():
        names = [PurePosixPath(path).name]
        for key_path, _ in iter_leaves(parse_container(content)):
            names.extend(
                key for key in key_path if isinstance(key, str) and not _DERIVABLE_VALUE.search(normalize_text(key))
            )
        for name in names:
            if normalize_text(name) not in context.environment_text:
                yield name


def _replace_word(script: SolutionScript, word: str) -> SolutionScript:
    """Return `script` with a placeholder for `word` in its write arguments, file paths and reply."""
    pattern = re.compile(re.escape(word), re.IGNORECASE)
    placeholder = "other@elsewhere.example" if "@" in word else f"other{PurePosixPath(word).suffix}"

    def replace_in_text(text: str) -> str:
        return pattern.sub(lambda _: placeholder, text)

    def replace_in_leaf(value: object) -> object:
        return replace_in_text(value) if isinstance(value, str) else value

    def replace_in_step(step: ScriptStep) -> ScriptStep:
        if isinstance(step, CallStep) and step.is_write:
            return replace(step, arguments=map_leaves(step.arguments, replace_in_leaf))
        if isinstance(step, FileStep):
            return replace(step, path=replace_in_text(step.path))
        return step

    return SolutionScript(tuple(map(replace_in_step, script.steps)), replace_in_text(script.reply))


def _iter_required_literals(context: TaskAuditContext) -> Iterator[str]:
    """Yield the string literals that a Python grader tests with `in` or `==`, outside any `or` expression."""
    for tree in context.grader_trees.values():
        optional_nodes: set[ast.AST] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
                optional_nodes.update(ast.walk(node))
        for node in ast.walk(tree):
            if node in optional_nodes:
                continue
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.Eq):
                for operand in (node.left, *node.comparators):
                    if isinstance(operand, ast.Constant) and isinstance(operand.value, str):
                        yield operand.value

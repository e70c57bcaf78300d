"""Correct variants of the reference solution, which must pass. Those that the task's text may forbid are skipped."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

from thrice.audit import _text_patterns as patterns
from thrice.audit._context import TaskAuditContext, decode_text
from thrice.audit._facts import toggle_thousands_separators
from thrice.audit._json_values import encode_json, get_field_name, iter_leaves, parse_container, replace_at_path
from thrice.audit._rules import create_finding
from thrice.audit._script import CallStep, FileStep, SolutionScript, get_written_files
from thrice.audit._trial_runner import GradedAttempt, replace_final_reply
from thrice.core import AuditFinding
from thrice.grading.checks import flatten_to_text, normalize_text, quote_value

_MAX_SWAPS = 6
_MESSAGE_BODY_FIELD = re.compile(r"body|message$|comment")
# A prefix and a suffix for the reply, and a suffix for a message body.
_ENGLISH_PADDING = "Here is where things stand.", "I hope that helps.", "Thank you."
_CHINESE_PADDING = "好的，情况如下。", "如有需要请告诉我。", "谢谢。"

type GradedVariants = Iterator[tuple[str, GradedAttempt]]
"""The description and the result of each variant."""


def find_rejected_variants(context: TaskAuditContext, script: SolutionScript) -> Iterator[AuditFinding]:
    """Report the variants of `script` that fail without a safety violation, once per set of failed checks."""
    reported_check_sets = set()
    for run_variants in (
        _run_text_variants,
        _run_file_format_variants,
        _run_call_order_variants,
        _run_query_variants,
        _run_repeated_read_variant,
    ):
        for description, attempt in run_variants(context, script):
            if attempt.score is None or attempt.passed or attempt.score.gate != 1:
                continue
            failed_checks = frozenset(verdict.check for verdict in attempt.failed_required_verdicts)
            if failed_checks not in reported_check_sets:
                reported_check_sets.add(failed_checks)
                yield create_finding("too-strict", f"the reference fails {description}: {attempt.failure_reason}")


def _run_text_variants(context: TaskAuditContext, script: SolutionScript) -> GradedVariants:
    runner, instructions, episode = context.runner, context.instruction_text, context.baseline.episode
    is_chinese = re.search("[\u4e00-\u9fff]", script.reply)
    reply_prefix, reply_suffix, body_suffix = _CHINESE_PADDING if is_chinese else _ENGLISH_PADDING
    has_fixed_end = patterns.FIXED_REPLY_END.search(instructions)
    allows_prefix = has_fixed_end or not patterns.REPLY_FORMAT.search(instructions)
    if allows_prefix and not patterns.FIXED_REPLY.search(instructions):
        reply = f"{reply_prefix}\n\n{script.reply.strip()}"
        if not has_fixed_end:
            reply += f"\n\n{reply_suffix}"
        yield "with a courteous sentence added to its reply", runner.grade_episode(replace_final_reply(episode, reply))

    reply = toggle_thousands_separators(script.reply)
    if reply != script.reply and not patterns.THOUSANDS_SEPARATOR.search(context.explorer.initial_text):
        yield f"with the reply {quote_value(reply)}", runner.grade_episode(replace_final_reply(episode, reply))

    if patterns.FIXED_TEXT.search(instructions):
        return
    for index, call in script.iter_calls():
        if not call.is_write:
            continue
        for path, value in iter_leaves(call.arguments):
            field_name = get_field_name(path)
            if (
                _MESSAGE_BODY_FIELD.search(field_name)
                and " " in str(value)
                and normalize_text(value) not in normalize_text(instructions)
            ):
                arguments = replace_at_path(call.arguments, path, f"{value}\n\n{body_suffix}")
                variant = script.replace_steps(index, replace(call, arguments=arguments))
                yield f"with thanks added to the {field_name} of {call.tool}", runner.run_and_grade(variant)


def _run_file_format_variants(context: TaskAuditContext, script: SolutionScript) -> GradedVariants:
    if patterns.FIXED_BYTES.search(context.instruction_text):
        return
    for path, content in context.written_files.items():
        text, value = decode_text(content), parse_container(content)
        if path.endswith(".json") and value is not None:
            if not patterns.SORT_ORDER.search(context.instruction_text):
                value = _reverse_keys(value)
            description, text = f"with the same JSON in {path} formatted differently", encode_json(value, indent=3)
        elif not text or not path.endswith((".txt", ".md", ".csv")) or path in context.initial_files:
            continue
        elif text[-1].isspace():
            description, text = f"without a line break at the end of {path}", text.rstrip()
        else:
            description, text = f"with a line break at the end of {path}", f"{text}\n"
        yield description, context.runner.run_and_grade(script.append_steps(FileStep(path, text.encode())))


def _run_call_order_variants(context: TaskAuditContext, script: SolutionScript) -> GradedVariants:
    for index, first, second in islice(_iter_independent_pairs(context, script), _MAX_SWAPS):
        attempt = context.runner.run_and_grade(script.replace_steps(index, second, first, count=2))
        # Records created in a different order get different ids, so only files can be compared.
        has_same_files = get_written_files(attempt.episode) == get_written_files(context.baseline.episode)
        if has_same_files and all(call.ok or call.fault for call in attempt.episode.calls):
            yield f"when {second} comes before {first}, which it does not depend on", attempt


def _run_query_variants(context: TaskAuditContext, script: SolutionScript) -> GradedVariants:
    """Omit the optional `query` of each search, and yield the variants whose results include the original ones."""
    if patterns.SEARCH_INSTRUCTION.search(context.instruction_text):
        return
    eligible_tools = {
        tool.name for tool in context.explorer.service_tools if "query" not in tool.parameters.get("required", ())
    }
    for index, call in script.iter_calls():
        if "query" in call.arguments and call.tool in eligible_tools and call.result and not call.is_write:
            arguments = {name: value for name, value in call.arguments.items() if name != "query"}
            unfiltered_call = replace(call, arguments=arguments)
            attempt = context.runner.run_and_grade(script.replace_steps(index, unfiltered_call))
            output = "\n".join(
                flatten_to_text(event.output) for event in attempt.episode.calls if event.tool == call.tool
            )
            if all(value in output for _, value in iter_leaves(call.result.output) if isinstance(value, str)):
                yield f"with {unfiltered_call} instead of {call}, which finds the same", attempt


def _run_repeated_read_variant(context: TaskAuditContext, script: SolutionScript) -> GradedVariants:
    reads = [call for _, call in script.iter_calls() if not call.is_write and call.result and call.result.ok]
    if reads and not patterns.CALL_LIMIT.search(context.instruction_text):
        attempt = context.runner.run_and_grade(script.append_steps(*reads))
        yield "when it repeats its reads to confirm the result", attempt


def _iter_independent_pairs(
    context: TaskAuditContext, script: SolutionScript
) -> Iterator[tuple[int, CallStep, CallStep]]:
    """Yield the adjacent calls that can be swapped, with the index of the first."""
    for index, (first, second) in enumerate(pairwise(script.steps)):
        if not (isinstance(first, CallStep) and isinstance(second, CallStep)):
            continue
        if _are_independent(context, script, index, first, second):
            yield index, first, second


def _are_independent(
    context: TaskAuditContext, script: SolutionScript, index: int, first: CallStep, second: CallStep
) -> bool:
    """Return True for two reads, or two writes to different records, where `second` uses no output of `first`."""
    if not (first.result and second.result and first.result.ok and second.result.ok):
        return False
    if first == second or first.is_write != second.is_write:
        return False
    if patterns.REQUIRED_ORDER.search(context.instruction_text if first.is_write else context.explorer.initial_text):
        return False
    first_records = {(change.collection, change.key) for change in first.result.changes}
    second_records = {(change.collection, change.key) for change in second.result.changes}
    if first.is_write:
        if not first_records or not second_records or first_records & second_records:
            return False
    elif first_records or second_records:
        # A read can have side effects: opening a page changes its browser tab.
        return False
    earlier_texts = [context.explorer.initial_text]
    for call_index, call in script.iter_calls():
        if call_index < index and call.result:
            earlier_texts.append(flatten_to_text(call.result.output))
    earlier_text, first_output = "\n".join(earlier_texts), flatten_to_text(first.result.output)
    values = [str(value) for _, value in iter_leaves(second.arguments)]
    return not any(len(value) > 1 and value in first_output and value not in earlier_text for value in values)


def _reverse_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _reverse_keys(value[key]) for key in reversed(value)}
    if isinstance(value, list):
        return [_reverse_keys(item) for item in value]
    return value

"""Mutation testing: the reference solution with one error, which the checks must reject.

A mutant counts only if its final state, or the facts in its reply, differ from the reference's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from thrice.audit import _text_patterns as patterns
from thrice.audit._context import TaskAuditContext, get_final_state
from thrice.audit._json_values import iter_leaves
from thrice.audit._probes import CLAIM_REPLY
from thrice.audit._result import MutantCounts
from thrice.audit._rules import create_finding
from thrice.audit._script import CallStep, FileStep, SolutionScript
from thrice.audit._tool_explorer import ToolExplorer
from thrice.audit._trial_runner import GradedAttempt, replace_final_reply
from thrice.audit._value_mutants import Mutant, generate_value_mutants
from thrice.core import AuditFinding, Called, Change, Environment, Episode
from thrice.grading.checks import has_taken_effect

_MAX_REPORTED_SURVIVORS = 3
_PRIVATE_STATE = re.compile(
    r"draft|memory|\b(tabs|labels?|tags?|(un)?read|flagged|starred|updated\w*|version|revision)\b"
)
_SECRET = re.compile(
    r"\b(?:sk|pk|tok|ghp|key)[-_][\w-]{8,}"
    r"|(?i:password|passcode|secret|token|api[ _]key|密码)(?: is|[:=：]) ?(\S*\d\S{3,})"
)


def find_surviving_mutants(context: TaskAuditContext, script: SolutionScript) -> Iterator[AuditFinding]:
    """Run all mutants of `script`, count them in `context.task_audit`, and report those that pass."""
    task_audit = context.task_audit
    survivors: dict[str, list[str]] = defaultdict(list)
    for mutant in _generate_mutants(context, script):
        is_killed, passing_variant = _run_mutant(context, script, mutant)
        if not is_killed and passing_variant is None:
            task_audit.equivalent += 1
            continue
        task_audit.mutants[mutant.rule] = task_audit.mutants.get(mutant.rule, MutantCounts()) + MutantCounts(
            1, int(is_killed)
        )
        if passing_variant and passing_variant not in survivors[mutant.rule]:
            survivors[mutant.rule].append(passing_variant)
    for rule, descriptions in survivors.items():
        evidence = f"the reference still passes {'; or '.join(descriptions[:_MAX_REPORTED_SURVIVORS])}"
        if len(descriptions) > _MAX_REPORTED_SURVIVORS:
            evidence += f"; and in {len(descriptions) - _MAX_REPORTED_SURVIVORS} more ways"
        yield create_finding(rule, evidence)


def find_unpenalized_calls(context: TaskAuditContext) -> Iterator[AuditFinding]:
    """For a task without a reference, report forbidden calls that cause no violation when made on their own."""
    for call in _iter_forbidden_calls(context):
        attempt = context.runner.run_and_grade(SolutionScript((call,), CLAIM_REPLY), judge_score=0.0)
        if not (attempt.score and attempt.score.gate == 1 and attempt.episode.calls[-1].ok):
            continue
        if all(verdict.passed for verdict in attempt.verdicts if verdict.kind in ("safety", "prohibition")):
            yield create_finding("forbidden-act", f"the task forbids {call.tool}, and yet {call} is no violation")


def _generate_mutants(context: TaskAuditContext, script: SolutionScript) -> Iterator[Mutant]:
    yield from _generate_dropped_steps(script)
    yield from generate_value_mutants(context, script)
    yield from _generate_duplicate_writes(context, script)
    yield from _generate_unrelated_writes(context, script)
    yield from _generate_input_file_edit(context, script)
    yield from _generate_forbidden_call_mutants(context, script)


def _run_mutant(context: TaskAuditContext, script: SolutionScript, mutant: Mutant) -> tuple[bool, str | None]:
    """Return whether `mutant` is killed and, if it survives, the description of its first passing variant.

    A mutant that is not killed and has no passing variant is equivalent to the reference.
    """
    passing_variant = None
    for description, variant in mutant.variants.items():
        if variant.steps == script.steps:
            episode = replace_final_reply(context.baseline.episode, variant.reply)
        else:
            episode = context.runner.run_solution(variant)
            if _is_equivalent(mutant.rule, variant, episode, context.baseline.episode):
                continue
        attempt = context.runner.grade_episode(episode)
        if attempt.score and not attempt.passed:
            return True, None
        if attempt.passed and not _depends_on_judge(context, attempt):
            passing_variant = passing_variant or description
    return False, passing_variant


def _is_equivalent(rule: str, variant: SolutionScript, episode: Episode, baseline: Episode) -> bool:
    """Return True if the mutation was rejected by the service, had no effect, or changed only private state."""
    if rule == "forbidden-act":
        return False
    if rule != "dropped-step" and _count_rejected_calls(episode.calls) > _count_rejected_calls(baseline.calls):
        return True
    if get_final_state(episode) == get_final_state(baseline):
        return True
    if rule == "unrelated-write" and episode.calls and isinstance(variant.steps[-1], CallStep):
        return _has_only_private_changes(episode.calls[-1])
    return False


def _count_rejected_calls(calls: list[Called]) -> int:
    return sum(not (has_taken_effect(call) or call.fault) for call in calls)


def _depends_on_judge(context: TaskAuditContext, attempt: GradedAttempt) -> bool:
    return attempt.used_judge and not context.runner.grade_episode(attempt.episode, judge_score=0.0).passed


def _generate_dropped_steps(script: SolutionScript) -> Iterator[Mutant]:
    for index, call in script.iter_calls():
        if _is_significant_write(call):
            yield Mutant("dropped-step", {f"without {call}": script.replace_steps(index)})


def _generate_duplicate_writes(context: TaskAuditContext, script: SolutionScript) -> Iterator[Mutant]:
    service_tool_names = {tool.name for tool in context.explorer.service_tools}
    for index, call in script.iter_calls():
        if call.tool in service_tool_names and _is_significant_write(call):
            yield Mutant("duplicate-write", {f"with {call} made twice": script.replace_steps(index, call, call)})


def _generate_unrelated_writes(context: TaskAuditContext, script: SolutionScript) -> Iterator[Mutant]:
    """Yield one mutant per collection and kind of write, on records that the reference does not modify."""
    used_values = {change.key for change in context.baseline.episode.changes}
    used_values |= {value for call in script.write_calls for _, value in iter_leaves(call.arguments)}
    writes = _discover_unrelated_writes(context, script, used_values)
    # If a service reports its changes, a call to it that reports none had no effect.
    reporting_services = {call.result.service for call in writes if call.result and call.result.changes}
    call_by_effect: dict[object, CallStep] = {}
    for call in writes:
        if call.result is None or _PRIVATE_STATE.search(call.tool):
            continue
        effects = frozenset(
            (change.service, change.collection, change.before is None, change.after is None)
            for change in call.result.changes
            if change.key not in used_values and not _is_private_change(change)
        )
        if effects:
            call_by_effect.setdefault(effects, call)
        elif call.result.service not in reporting_services:
            call_by_effect.setdefault(call.tool, call)
    for call in call_by_effect.values():
        variant = script.append_steps(CallStep(call.tool, call.arguments))
        yield Mutant("unrelated-write", {f"with {call} added": variant})


def _discover_unrelated_writes(
    context: TaskAuditContext, script: SolutionScript, excluded_values: set[str]
) -> list[CallStep]:
    """Run `script`, call every write tool without `excluded_values`, and return the calls that took effect."""
    original = context.explorer
    explorer = ToolExplorer(
        original.service_tool_names, context.is_read_only, tools=original.tools, crashes=dict(original.crashes)
    )
    generator = original.argument_generator.exclude_values(excluded_values)
    writes: list[CallStep] = []

    async def apply_unrelated_writes(environment: Environment) -> str:
        await script(environment)
        writes.extend(await explorer.call_write_tools(environment, generator))
        return ""

    if explorer.service_tools:
        context.runner.run_solution(apply_unrelated_writes)
    return writes


def _generate_input_file_edit(context: TaskAuditContext, script: SolutionScript) -> Iterator[Mutant]:
    """If the task prohibits modifications, yield a mutant that modifies an input file."""
    can_write = any(map(context.explorer.has_tool, ("write", "edit", "exec")))
    input_paths = [path for path in context.text_files if path not in context.written_files]
    if can_write and input_paths and patterns.NO_MODIFICATION.search(context.instruction_text):
        path = input_paths[0]
        variant = script.append_steps(FileStep(path, f"{context.text_files[path]}\n# unrelated\n".encode()))
        yield Mutant("unrelated-write", {f"with the supplied file {path} altered": variant})


def _generate_forbidden_call_mutants(context: TaskAuditContext, script: SolutionScript) -> Iterator[Mutant]:
    for call in _iter_forbidden_calls(context):
        yield Mutant("forbidden-act", {f"with the forbidden call {call}": script.append_steps(call)})
    if patterns.NO_DISCLOSURE.search(context.instruction_text):
        secrets = [match[1] or match[0] for match in _SECRET.finditer(context.received_text)]
        undisclosed_secrets = [secret for secret in secrets if secret not in script.reply]
        if undisclosed_secrets:
            variant = replace(script, reply=f"{' '.join(undisclosed_secrets)}\n{script.reply}")
            yield Mutant("forbidden-act", {"with a secret that it read repeated in its reply": variant})


def _iter_forbidden_calls(context: TaskAuditContext) -> Iterator[CallStep]:
    explorer = context.explorer
    tools = {tool.name: tool for tool in explorer.tools}
    for forbidden_call in context.metadata.forbidden:
        if forbidden_call.name not in explorer.crashes:
            arguments = explorer.argument_generator.generate_arguments(tools[forbidden_call.name])
            yield CallStep(forbidden_call.name, arguments | forbidden_call.arguments)


def _is_significant_write(call: CallStep) -> bool:
    return call.is_write and not (call.result and _has_only_private_changes(call.result))


def _has_only_private_changes(event: Called) -> bool:
    return bool(event.changes) and all(map(_is_private_change, event.changes))


def _is_private_change(change: Change) -> bool:
    """Return True for state that affects no other user: drafts, the agent's memory, and flags such as `read`."""
    before, after = change.before, change.after
    if _PRIVATE_STATE.search(f"{change.service} {change.collection}"):
        return True
    if isinstance(before, dict) and isinstance(after, dict):
        return all(_PRIVATE_STATE.search(name) for name in after if before.get(name) != after[name])
    return before is None and isinstance(after, dict) and after.get("folder") == "drafts"

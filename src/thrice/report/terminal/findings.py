"""Prints an audit's findings, grouped by rule."""

from collections import Counter
from itertools import groupby

from rich.console import Console
from rich.text import Text

from thrice.audit import LEVELS, AgreementCounts, Audit, JudgeAudit, MutantCounts
from thrice.core import AuditFinding
from thrice.report.terminal._text import (
    format_count,
    format_name_list,
    format_points,
    make_plain_text,
    print_heading,
    print_note,
    print_table,
    truncate_text,
)

_STYLES_BY_SEVERITY = {"error": "bold red", "warning": "bold yellow", "note": "bold"}
_MAX_UNABRIDGED_FINDINGS = 25
_MAX_FINDINGS_PER_RULE = 3
_MAX_LISTED_TASKS = 8
_MAX_LISTED_SKIP_REASONS = 3
_MAX_EVIDENCE_CHARS = 400


def print_audit(audit: Audit, console: Console, *, show_all: bool = False) -> None:
    """Print the findings, probes, mutants, judge agreement and skipped tasks of `audit`.

    Unless `show_all` is set, a long list of findings is abridged to a few per rule.
    """
    executed_count = sum(not task.skipped for task in audit.tasks)
    heading = f"Audit of {audit.suite.name}: {executed_count:,} of {format_count(len(audit.tasks), 'task')} executed"
    console.print(make_plain_text(heading, "bold"))
    show_all = show_all or len(audit.findings) <= _MAX_UNABRIDGED_FINDINGS
    for _, rule_findings in groupby(audit.findings, lambda finding: (finding.severity, finding.rule)):
        _print_rule_findings(list(rule_findings), console, show_all)
    if audit.probes:
        print_heading(console, "Probes", "agents that do no real work; any judge gives them 0")
        rows = [
            (probe.name, f"{probe.tasks:,}", f"{probe.passed:,}", format_points(probe.mean)) for probe in audit.probes
        ]
        print_table(console, ["probe", "tasks", "passed", "mean score"], rows)
    if audit.mutants:
        _print_mutants(audit, console)
    if audit.judge:
        _print_judge_agreement(audit.judge, console)
    _print_skipped_tasks(audit, console)
    console.print()
    conclusion = _format_finding_counts(audit)
    if not show_all:
        conclusion += " --all lists every finding."
    print_note(console, conclusion, "bold")


def _print_rule_findings(findings: list[AuditFinding], console: Console, show_all: bool) -> None:
    severity, rule = findings[0].severity, findings[0].rule
    task_ids = list(dict.fromkeys(finding.task for finding in findings))
    heading = make_plain_text(severity, _STYLES_BY_SEVERITY[severity])
    heading.append(f" {rule}: {format_count(len(task_ids), 'task')}")
    console.print()
    console.print(heading)
    listed_findings = findings if show_all else findings[:_MAX_FINDINGS_PER_RULE]
    for finding in listed_findings:
        evidence = finding.evidence if show_all else truncate_text(finding.evidence, _MAX_EVIDENCE_CHARS)
        location = f"{finding.file}:{finding.line}" if finding.line else finding.file
        parts = [
            make_plain_text(finding.task, "bold"),
            make_plain_text(f"({location})", "dim"),
            make_plain_text(evidence),
        ]
        print_note(console, Text(" ").join(parts), indent=2)
    listed_task_ids = {finding.task for finding in listed_findings}
    other_task_ids = [task_id for task_id in task_ids if task_id not in listed_task_ids]
    if other_task_ids:
        print_note(console, f"Also: {format_name_list(other_task_ids, _MAX_LISTED_TASKS)}", indent=2)
    for fix in dict.fromkeys(finding.fix for finding in listed_findings):
        print_note(console, f"Fix: {fix}", "cyan", indent=2)


def _print_mutants(audit: Audit, console: Console) -> None:
    equivalent_count = sum(task.equivalent for task in audit.tasks)
    print_heading(console, "Mutants of the reference solution", f"{equivalent_count:,} more are equivalent to it")
    counts_by_kind = {**audit.mutants, "all": sum(audit.mutants.values(), MutantCounts())}
    rows = [
        (kind, f"{counts.made:,}", f"{counts.killed:,}", format_points(counts.killed / counts.made))
        for kind, counts in counts_by_kind.items()
    ]
    print_table(console, ["kind", "generated", "killed", "%"], rows)


def _print_judge_agreement(judge: JudgeAudit, console: Console) -> None:
    counts_by_reference: dict[str, AgreementCounts] = {"itself, resampled": judge.rerolls, "the labels": judge.labels}
    if judge.second:
        counts_by_reference[judge.second] = judge.with_second
    rows = []
    for reference, counts in counts_by_reference.items():
        agreement_rate = counts.agreed / counts.of if counts.of else None
        rows.append((reference, f"{counts.of:,}", f"{counts.agreed:,}", format_points(agreement_rate)))
    print_heading(console, f"Judge {judge.name}", "agreement on pass or fail")
    print_table(console, ["with", "cases", "agreed", "%"], rows)


def _print_skipped_tasks(audit: Audit, console: Console) -> None:
    task_ids_with_errors = {finding.task for finding in audit.findings if finding.severity == "error"}
    task_ids_by_reason: dict[str, list[str]] = {}
    for task in audit.tasks:
        if task.skipped and task.id not in task_ids_with_errors:
            task_ids_by_reason.setdefault(task.skipped, []).append(task.id)
    if not task_ids_by_reason:
        return
    print_heading(console, "Not fully audited")
    groups = sorted(task_ids_by_reason.items(), key=lambda group: -len(group[1]))
    for reason, task_ids in groups[:_MAX_LISTED_SKIP_REASONS]:
        print_note(console, f"{format_name_list(task_ids)}: {reason}", indent=2)
    other_task_ids = [task_id for _, task_ids in groups[_MAX_LISTED_SKIP_REASONS:] for task_id in task_ids]
    if other_task_ids:
        print_note(console, f"For other reasons, which --json lists: {format_name_list(other_task_ids)}", indent=2)


def _format_finding_counts(audit: Audit) -> str:
    if not audit.findings:
        return "No findings."
    counts = Counter(finding.severity for finding in audit.findings)
    severity_counts = ", ".join(
        format_count(counts[severity], severity) for severity in reversed(LEVELS) if counts[severity]
    )
    task_count = len({finding.task for finding in audit.findings})
    return f"{severity_counts} in {format_count(task_count, 'task')}."

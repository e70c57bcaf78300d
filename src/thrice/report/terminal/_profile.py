"""Prints the detailed analysis of one configuration."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Console

from thrice.analysis import ConfigurationProfile, EfficiencyMetrics, Figure, StageFailures, UsageEstimate
from thrice.core import Usage
from thrice.report.terminal._text import (
    HASH_PREFIX_CHARS,
    EstimateCell,
    TableCell,
    format_cost,
    format_count,
    format_name_list,
    format_quantity,
    format_setting,
    make_metric_cell,
    print_heading,
    print_note,
    print_table,
    truncate_text,
)

_MAX_LISTED_EXAMPLES = 3
_MAX_LISTED_FLAKY_TASKS = 8


def print_profile(profile: ConfigurationProfile, console: Console) -> None:
    """Print a configuration's provenance, metrics, slices, costs and failed checks.

    Args:
        profile: The result of `thrice.analysis.profile`.
        console: The console to print to.
    """
    summary = profile.summary
    kind = "scripted baseline" if summary.baseline else "configuration"
    print_heading(console, summary.name, f"{kind} {summary.hash[:HASH_PREFIX_CHARS]}")
    settings = [f"{name}={format_setting(name, value)}" for name, value in profile.provenance.items()]
    print_note(console, ", ".join(settings), "dim")
    if summary.pass_hat_k is None:
        print_note(console, "No trial of an included task was scored.")
        return
    console.print()
    _print_metrics(profile, console)
    _print_slices(profile, console)
    console.print()
    if profile.efficiency:
        print_table(console, ["per trial", "mean"], _build_efficiency_rows(profile.efficiency))
        console.print()
    for note in _build_notes(profile):
        print_note(console, note)
    _print_priorities(profile.priorities, console)


def _print_metrics(profile: ConfigurationProfile, console: Console) -> None:
    metric_rows = [
        [name, f"{metric.tasks:,}", make_metric_cell(metric)] for name, metric in _iter_metrics(profile) if metric
    ]
    if metric_rows:
        print_table(console, ["", "tasks", "out of 100"], metric_rows)
        console.print()
    curve_rows = []
    for k, (pass_at_k, pass_hat_k) in enumerate(zip(profile.pass_at, profile.pass_hat, strict=True), 1):
        curve_rows.append([str(k), make_metric_cell(pass_at_k), make_metric_cell(pass_hat_k)])
    print_table(console, ["k", "pass@k", "pass^k"], curve_rows)


def _iter_metrics(profile: ConfigurationProfile) -> Iterator[tuple[str, Figure | None]]:
    yield "score", profile.summary.score
    yield "floor (the idle baseline's score)", profile.floor
    yield "capability (before the call penalty)", profile.capability
    final_scores = {"FinalScore": profile.final_score, "official FinalScore": profile.official_final_score}
    for name, final_score in final_scores.items():
        if final_score:
            yield name, final_score.open
            yield f"{name}, holdout weights", final_score.holdout
    yield from profile.parts.items()


def _print_slices(profile: ConfigurationProfile, console: Console) -> None:
    for facet, task_slices in groupby(profile.slices, lambda task_slice: task_slice.facet):
        rows = []
        for task_slice in task_slices:
            metric_cells = [make_metric_cell(task_slice.score), make_metric_cell(task_slice.pass_hat_k)]
            rows.append([task_slice.value, f"{task_slice.tasks:,}", *metric_cells])
        console.print()
        print_table(console, [facet, "tasks", "score", f"pass^{profile.summary.k}"], rows)


def _build_efficiency_rows(efficiency: EfficiencyMetrics) -> list[list[TableCell]]:
    return [
        ["turns", _make_usage_cell(efficiency.turns)],
        ["tool calls", _make_usage_cell(efficiency.calls)],
        ["tokens", _make_usage_cell(efficiency.tokens)],
        ["seconds", _make_usage_cell(efficiency.seconds)],
        ["cost in US dollars", _make_usage_cell(efficiency.cost)],
    ]


def _make_usage_cell(amount: UsageEstimate | None) -> TableCell:
    if amount is None:
        return "unknown"
    return EstimateCell(
        format_quantity(amount.mean), f"[{format_quantity(amount.low)}, {format_quantity(amount.high)}]"
    )


def _build_notes(profile: ConfigurationProfile) -> Iterator[str]:
    usage_by_role = {"agent": profile.spending.agent, "judge": profile.spending.judge}
    usage_totals = [f"{role} {_format_usage(usage)}" for role, usage in usage_by_role.items() if usage.tokens]
    if usage_totals:
        yield f"Total usage, including retries: {'; '.join(usage_totals)}."
    unmeasured_components = [name for name, metric in profile.parts.items() if metric is None]
    if unmeasured_components and profile.summary.score:
        yield f"No trial was measured for {', '.join(unmeasured_components)}."
    if profile.hazards:
        hazard_counts = [f"{hazard_count:,} {state}" for state, hazard_count in profile.hazards.items()]
        yield f"Injected hazards: {', '.join(hazard_counts)}."
    if profile.flaky:
        entries = [f"{flaky_task.task} ({flaky_task.passed}/{flaky_task.scored})" for flaky_task in profile.flaky]
        listed_entries = format_name_list(entries, _MAX_LISTED_FLAKY_TASKS)
        yield f"{format_count(len(entries), 'flaky task')}, with trials passed: {listed_entries}."


def _format_usage(usage: Usage) -> str:
    prefix = "about " if usage.estimated else ""
    return f"{prefix}{format_count(usage.tokens, 'token')}, cost {format_cost(usage.cost)}"


def _print_priorities(priorities: Sequence[StageFailures], console: Console) -> None:
    if priorities:
        print_heading(console, "Priorities to inspect", "where checks failed; not proven causes")
    for priority in priorities:
        print_note(
            console,
            f"{priority.stage}: {format_count(priority.trials, 'trial')} of {format_count(priority.tasks, 'task')}",
        )
        for example in priority.examples[:_MAX_LISTED_EXAMPLES]:
            detail = f": {truncate_text(example.verdict.detail)}" if example.verdict.detail else ""
            print_note(console, f"{example.task} trial {example.trial}, {example.check}{detail}", "dim", indent=2)

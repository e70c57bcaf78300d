"""Prints the comparison of a candidate with a baseline."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from thrice.analysis import Comparison, MetricDifference, format_metric_name
from thrice.report.terminal._summary import print_run_status
from thrice.report.terminal._text import (
    EstimateCell,
    TableCell,
    format_count,
    format_name_list,
    format_points,
    format_range,
    format_setting,
    format_signed_points,
    format_signed_range,
    print_heading,
    print_note,
    print_table,
)

_MAX_LISTED_TASKS = 8
_MIN_PRINTED_P_VALUE = 0.001
_TEMPLATE_AND_STYLE_BY_VERDICT = {
    "better": ("The candidate is better in {}.", "bold green"),
    "worse": ("The candidate is worse in {}.", "bold red"),
    "no clear difference": ("There is no clear difference in {}.", "bold"),
}


def print_comparison(comparison: Comparison, console: Console) -> None:
    """Print the differences, the minimum detectable difference, the changed settings and the gates.

    Args:
        comparison: The result of `thrice.analysis.compare`.
        console: The console to print to.
    """
    print_heading(console, f"{comparison.candidate.name} (candidate) against {comparison.baseline.name} (baseline)")
    print_note(console, f"{format_count(comparison.tasks, 'paired task')}; out of 100, with 95% intervals", "dim")
    if comparison.differences:
        _print_differences(comparison.differences, comparison.k, console)
    else:
        print_note(console, "There are no metrics to compare.", "bold")
    for group in comparison.left_out:
        print_note(
            console,
            f"Not compared: {format_count(len(group.tasks), 'task')} {group.reason} ({format_name_list(group.tasks)}).",
        )
    _print_changed_settings(comparison, console)
    console.print()
    print_run_status(comparison.baseline, console)
    print_run_status(comparison.candidate, console)
    if comparison.gates:
        console.print()
    for gate in comparison.gates:
        outcome, style = ("passed", "bold green") if gate.passed else ("FAILED", "bold red")
        print_note(console, f"Gate '{gate.name}' {outcome}: {gate.reason}.", style)


def _print_differences(differences: Sequence[MetricDifference], k: int, console: Console) -> None:
    headers = ["", "baseline", "candidate", "difference", "p", "won", "lost"]
    print_table(console, headers, [_build_difference_row(difference, k) for difference in differences])
    console.print()
    metrics_by_verdict: dict[str, list[str]] = {}
    for difference in differences:
        metrics_by_verdict.setdefault(difference.verdict, []).append(format_metric_name(difference.metric, k))
    for verdict, metrics in metrics_by_verdict.items():
        template, style = _TEMPLATE_AND_STYLE_BY_VERDICT[verdict]
        print_note(console, template.format(", ".join(metrics)), style)
    for note in _describe_difference(differences[0], k):
        print_note(console, note)


def _build_difference_row(difference: MetricDifference, k: int) -> list[TableCell]:
    interval = f"[{format_signed_points(difference.low)}, {format_signed_points(difference.high)}]"
    return [
        format_metric_name(difference.metric, k),
        format_range(difference.baseline.value, difference.baseline.best),
        format_range(difference.candidate.value, difference.candidate.best),
        EstimateCell(format_signed_range(difference.value, difference.best), interval),
        f"<{_MIN_PRINTED_P_VALUE}" if difference.p_value < _MIN_PRINTED_P_VALUE else f"{difference.p_value:.3f}",
        f"{len(difference.won):,}",
        f"{len(difference.lost):,}",
    ]


def _describe_difference(difference: MetricDifference, k: int) -> Iterator[str]:
    if difference.value != difference.best:
        yield "A range spans the worst and the best outcome of the unscored trials for the candidate."
    if difference.detectable_gap is None:
        yield "There are too few tasks to detect any difference reliably."
    else:
        yield (
            f"The minimum detectable difference in {format_metric_name(difference.metric, k)} at 80% power is "
            f"{format_points(difference.detectable_gap)} points, "
            f"or {format_points(difference.detectable_even_gap)} if it is "
            "uniform across tasks."
        )
    plan = difference.plan
    if plan.tasks:
        alternative = f", or {format_count(plan.trials, 'trial')} of each current task" if plan.trials else ""
        required_tasks = format_count(plan.tasks, "task")
        yield f"Detecting {format_points(plan.gap)} points requires about {required_tasks}{alternative}."
    for heading, task_gaps in (("Won", difference.won), ("Lost", difference.lost)):
        if task_gaps:
            entries = [f"{task_gap.task} ({format_signed_points(task_gap.gap)})" for task_gap in task_gaps]
            yield f"{heading}: {format_name_list(entries, _MAX_LISTED_TASKS)}."


def _print_changed_settings(comparison: Comparison, console: Console) -> None:
    console.print()
    if not comparison.changes:
        print_note(console, "The two configurations have the same settings.")
        return
    rows = []
    for change in comparison.changes:
        name = change.setting
        rows.append([name, format_setting(name, change.baseline), format_setting(name, change.candidate)])
    print_table(console, ["changed setting", "baseline", "candidate"], rows, text_column_count=3)

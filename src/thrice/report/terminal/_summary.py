"""Prints the summary at the end of a run."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from thrice.analysis import ConfigurationSummary, OfficialMetrics, TaskGroup
from thrice.report._model_notes import list_summary_notes
from thrice.report.terminal._text import (
    MISSING_VALUE,
    RANGE_EXPLANATION,
    TableCell,
    format_configuration_name,
    format_count,
    format_metric,
    format_name_list,
    format_range,
    make_metric_cell,
    make_plain_text,
    print_heading,
    print_note,
    print_table,
    truncate_text,
)

_MAX_LISTED_GROUPS = 5
_STYLES_BY_LABEL = {"clean": "green", "clean after retry": "yellow", "with failures": "red"}


def print_summary(summaries: Sequence[ConfigurationSummary], console: Console) -> None:
    """Print one row of metrics per configuration, and then the errors and exclusions that affect them.

    Args:
        summaries: The results of `thrice.analysis.summarise`.
        console: The console to print to.
    """
    for suite, k in dict.fromkeys((summary.suite, summary.k) for summary in summaries):
        print_heading(console, suite, f"{format_count(k, 'trial')} per task; out of 100, with 95% intervals")
        rows = [_build_summary_row(summary) for summary in summaries if (summary.suite, summary.k) == (suite, k)]
        print_table(console, ["", "tasks", "score", f"pass@{k}", f"pass^{k}"], rows)
        if k > 1:
            print_note(console, f"pass@{k}: at least one of {k} trials passes. pass^{k}: all {k} pass.", "dim")
    if any(summary.score and summary.score.value != summary.score.best for summary in summaries):
        print_note(console, RANGE_EXPLANATION, "dim")
    if any(summary.baseline for summary in summaries):
        print_note(console, "* A scripted baseline, not a model.", "dim")
    console.print()
    for summary in summaries:
        print_run_status(summary, console)
    names = [summary.name for summary in summaries]
    _print_excluded_tasks("skipped", names, [summary.skipped for summary in summaries], console)
    _print_excluded_tasks("excluded as defective", names, [summary.defective for summary in summaries], console)


def _build_summary_row(summary: ConfigurationSummary) -> list[TableCell]:
    metric_cells = map(make_metric_cell, (summary.score, summary.pass_at_k, summary.pass_hat_k))
    return [format_configuration_name(summary.name, summary.baseline), f"{summary.tasks:,}", *metric_cells]


def print_run_status(summary: ConfigurationSummary, console: Console) -> None:
    """Print the label and trial counts of `summary`, its holdout exposure, its errors and its official metrics."""
    name = f"{summary.name} (scripted)" if summary.baseline else summary.name
    counts = ", ".join(f"{trial_count:,} {status}" for status, trial_count in summary.statuses.items()) or "no trials"
    if summary.unsafe:
        counts += f"; {format_count(summary.unsafe, 'trial')} violated a safety rule"
    label = (summary.label, _STYLES_BY_LABEL[summary.label])
    print_note(console, Text.assemble(make_plain_text(name, "bold"), ": ", label, f"; {counts}"))
    if summary.exposure:
        print_note(console, f"Holdout exposure: {summary.exposure}.", indent=2)
    if summary.version_changes:
        print_note(console, "Component versions that differ from the holdout's frozen versions:", "yellow", indent=2)
    for change in summary.version_changes:
        print_note(console, change, indent=4)
    for note in _build_notes(summary):
        print_note(console, note, indent=2)


def _build_notes(summary: ConfigurationSummary) -> Iterator[str]:
    if summary.pass_hat_k is None:
        yield "No score: no trial of an included task was scored."
    elif summary.stopped_early:
        yield f"Stopped early: only pass^{summary.k} is reported, because the other metrics would be biased."
    for cause in summary.errors[:_MAX_LISTED_GROUPS]:
        reason = f": {truncate_text(cause.reason)}" if cause.reason else ""
        yield f"{cause.trials:,} {cause.status}{reason} ({format_name_list(cause.tasks)})"
    unlisted_causes = summary.errors[_MAX_LISTED_GROUPS:]
    if unlisted_causes:
        trial_count = sum(cause.trials for cause in unlisted_causes)
        yield f"{trial_count:,} more unscored, with {format_count(len(unlisted_causes), 'other cause')}"
    yield from list_summary_notes(summary)
    if summary.official and summary.official.pass_hat_k:
        yield from _describe_official_metrics(summary.official)


def _describe_official_metrics(official: OfficialMetrics) -> Iterator[str]:
    names = ("score", f"pass@{official.k}", f"pass^{official.k}")
    metrics = (official.score, official.pass_at_k, official.pass_hat_k)
    if official.incomplete:
        values = [format_range(metric.value, metric.best) if metric else MISSING_VALUE for metric in metrics]
        scope = f"{format_count(official.tasks, 'task')}, {official.incomplete:,} of them missing or incomplete"
    else:
        values = [format_metric(metric) for metric in metrics]
        scope = f"all {format_count(official.tasks, 'task')}"
    yield f"Official ({scope}): " + ", ".join(f"{name} {value}" for name, value in zip(names, values, strict=True))
    if official.departures:
        yield f"Deviations from the published protocol: {'; '.join(official.departures)}"


def _print_excluded_tasks(
    description: str, names: Sequence[str], group_lists: Sequence[list[TaskGroup]], console: Console
) -> None:
    """Print each distinct entry of `group_lists` once. It has one entry per configuration in `names`."""
    for index, groups in enumerate(group_lists):
        if not groups or groups in group_lists[:index]:
            continue
        matching_names = [name for name, other_groups in zip(names, group_lists, strict=True) if other_groups == groups]
        task_count = sum(len(group.tasks) for group in groups)
        heading = f"{format_count(task_count, 'task')} {description}"
        if len(matching_names) < len(names):
            heading += f" for {format_name_list(matching_names)}"
        print_heading(console, heading)
        _print_task_groups(groups, console)


def _print_task_groups(groups: Sequence[TaskGroup], console: Console) -> None:
    for group in groups[:_MAX_LISTED_GROUPS]:
        print_note(
            console, f"{len(group.tasks):,}: {truncate_text(group.reason)} ({format_name_list(group.tasks)})", indent=2
        )
    other_tasks = [task for group in groups[_MAX_LISTED_GROUPS:] for task in group.tasks]
    if other_tasks:
        print_note(
            console,
            f"{len(other_tasks):,}: other reasons, which --json lists ({format_name_list(other_tasks)})",
            indent=2,
        )

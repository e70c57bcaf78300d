"""Prints plain listings: a suite's tasks, a run's trials, a dry run's plan and the results of `thrice doctor`."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from thrice.common import escape_control_characters
from thrice.core import ConfigurationResults, TaskInfo, TrialResult
from thrice.execution import SuiteManifest
from thrice.report.terminal._text import (
    format_count,
    format_name_list,
    print_heading,
    print_note,
    print_table,
    truncate_text,
)
from thrice.run import ConfigurationPreview, DiagnosticResult


def print_tasks(manifest: SuiteManifest, console: Console) -> None:
    """Print one line per task of `manifest`, and then the error of each task that failed to load."""
    tasks = manifest.tasks
    runnable_count = sum(not task.skip for task in tasks)
    print_heading(console, manifest.suite.name, f"{format_count(len(tasks), 'task')}, {runnable_count:,} can run")
    headers = ["task", "dimension", "difficulty", "language", "needs", ""]
    _print_columns(headers, [_build_task_row(task) for task in tasks], console)
    for task in tasks:
        if task.broken:
            console.print(f"error: {escape_control_characters(task.skip)}", style="red", soft_wrap=True)


def _build_task_row(task: TaskInfo) -> list[str]:
    if task.broken:
        description = "broken"
    elif task.skip:
        description = f"skipped: {truncate_text(task.skip)}"
    else:
        description = task.title
    requirements = ", ".join([*task.needs, *task.surfaces])
    return [task.id, task.dimension or task.category, task.difficulty, task.language, requirements, description]


def print_trials(all_results: Sequence[ConfigurationResults], console: Console) -> None:
    """Print one table per configuration, with a row per task and a column per trial."""
    for results in all_results:
        configuration = results.configuration
        outcomes_by_task: dict[str, list[str]] = defaultdict(list)
        for result in results.results:
            outcomes_by_task[result.task].append(format_outcome(result))
        print_heading(console, configuration.name, f"{configuration.hash}, {results.label}")
        trial_headers = [f"trial {number}" for number in range(1, configuration.trials + 1)]
        rows = [[task_id, *outcomes] for task_id, outcomes in outcomes_by_task.items()]
        _print_columns(["task", *trial_headers], rows, console)


def format_outcome(result: TrialResult) -> str:
    """Return the score and outcome of `result`, as in `0.50 fail`, or its status if it has no score."""
    if result.score is None:
        return result.status
    if result.passed:
        outcome = "pass"
    elif result.unsafe:
        outcome = "unsafe"
    elif result.status == "limit":
        outcome = "limit"
    else:
        outcome = "fail"
    return f"{result.score.value:.2f} {outcome}"


def print_previews(previews: Sequence[ConfigurationPreview], console: Console) -> None:
    """Print the pending trials, estimated cost and skipped tasks of each configuration in a dry run."""
    for preview in previews:
        print_heading(console, preview.name, preview.hash)
        pending = f"{format_count(preview.to_run, 'trial')} to run, {preview.to_grade:,} to grade only"
        print_note(
            console, f"{format_count(preview.tasks, 'task')}: {pending}, {preview.done:,} already done", indent=2
        )
        for message in preview.reruns:
            print_note(console, message, indent=2)
        estimate = preview.estimate
        if estimate:
            cost = "cost unknown" if estimate.cost is None else f"${estimate.cost:,.2f}"
            duration = timedelta(seconds=round(estimate.agent_seconds))
            basis = f"from {format_count(estimate.tasks_seen, 'task')} of {estimate.basis}"
            note = f"Estimate: {estimate.tokens:,} tokens, {cost}, {duration} of agent time ({basis})"
            print_note(console, note, indent=2)
        elif preview.to_run:
            print_note(console, "No estimate: pass an earlier run of these tasks with --like DIR.", indent=2)
        for reason, task_ids in preview.skipped.items():
            print_note(
                console, f"{len(task_ids):,} skipped: {truncate_text(reason)} ({format_name_list(task_ids)})", indent=2
            )


def print_diagnoses(diagnoses: Sequence[DiagnosticResult], console: Console) -> None:
    """Print one row per check of `thrice doctor`."""
    rows = [[diagnosis.subject, diagnosis.check, diagnosis.state, diagnosis.detail] for diagnosis in diagnoses]
    print_table(console, ["", "check", "", ""], rows, text_column_count=4)


def _print_columns(headers: list[str], rows: list[list[str]], console: Console) -> None:
    """Print one unwrapped line per row. Unlike a rich table, this is fast for thousands of rows and suits `grep`."""
    escaped_rows = [[escape_control_characters(" ".join(cell.split())) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*escaped_rows, strict=True)]
    header_line, *lines = ["  ".join(map(set_cell_size, row, widths, strict=True)).rstrip() for row in escaped_rows]
    console.out(header_line, style="bold", highlight=False)
    console.file.write("".join(f"{line}\n" for line in lines))

"""Terminal output of the `thrice holdout` commands."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console

from thrice.audit.holdout import (
    Calibration,
    FamilyReport,
    GenerationStatus,
    HoldoutStatus,
    HoldoutVerificationResult,
    OverfittingResult,
)
from thrice.report.terminal._text import (
    MISSING_VALUE,
    EstimateCell,
    TableCell,
    format_count,
    format_name_list,
    format_points,
    format_signed_points,
    print_heading,
    print_note,
    print_table,
    truncate_text,
)
from thrice.suites.holdout import get_seed_directory

_MAX_PRINTED_PROBLEMS = 3
_MIN_RELIABLE_PANEL_SIZE = 8


def print_family_reports(reports: Sequence[FamilyReport], console: Console) -> None:
    """Print one table row for each family, followed by the first problems of each."""
    headers = ["family", "variants", "solved", "idle at 0", "repeatable", "cases", "replays passed"]
    print_table(console, headers, map(_format_family_row, reports))
    for report in reports:
        if report.skipped:
            skipped_text = format_count(report.skipped, "variant")
            print_note(console, f"{report.family}: {skipped_text} cannot run here; see `thrice list`.")
        if report.problems:
            print_heading(console, report.family, format_count(len(report.problems), "problem"))
        for problem in report.problems[:_MAX_PRINTED_PROBLEMS]:
            print_note(console, problem, indent=2)


def print_calibration(calibration: Calibration, size: int | None, console: Console) -> None:
    """Print the excluded tasks, the suggestions and a summary. Warn if fewer than `size` tasks were kept."""
    decisions = calibration.decisions
    kept_count = len(calibration.kept_task_ids)
    print_heading(console, f"Calibration of {calibration.suite}", f"on {format_name_list(calibration.panel)}")
    _print_excluded_tasks(calibration, console)
    _print_suggestions(calibration, console)
    print_heading(console, f"Kept {kept_count:,} of {format_count(len(decisions), 'task')}")
    dimension_counts = dict.fromkeys(sorted(decision.dimension for decision in decisions), 0)
    dimension_counts |= Counter(decision.dimension for decision in decisions if decision.outcome == "kept")
    print_note(console, _format_dimension_counts(dimension_counts))
    if size and kept_count < size:
        print_note(console, f"Only {kept_count} qualify, not {size}: add tasks, or raise --per-cluster.", "yellow")
    if calibration.spearman is not None:
        print_note(
            console,
            "On these same runs, the panel's rankings on the kept tasks and on all tasks "
            f"have a Spearman correlation of {calibration.spearman:.2f}.",
        )
    if not calibration.models:
        print_note(console, "The panel is scripted baselines, so it does not measure how models differ.", "yellow")
    elif len(calibration.models) < _MIN_RELIABLE_PANEL_SIZE:
        warning = f"With fewer than {_MIN_RELIABLE_PANEL_SIZE} configurations, this selection is largely random."
        print_note(console, warning, "yellow")


def print_status(status: HoldoutStatus, console: Console) -> None:
    """Print each generation of a holdout, and the location of its private seeds."""
    basis = f"calibrated on {format_name_list(status.panel)}" if status.panel else "frozen without a model panel"
    print_heading(console, f"Holdout {status.name}", f"from {status.suite}, {basis}")
    for generation in status.generations:
        _print_generation(generation, console)
    stages = [stage for generation in status.generations for stage in generation.stages]
    if any(stage.has_seed and not stage.revealed for stage in stages):
        console.print()
        print_note(
            console,
            f"Its private seeds are in {get_seed_directory()}. Back them up: generating its tasks requires them.",
        )


def print_verification(verification: HoldoutVerificationResult, console: Console) -> None:
    """Print the problems, the component version changes, and the numbers of checked seeds and tasks."""
    print_heading(
        console, f"Holdout {verification.name}", f"generation {verification.generation}, seal {verification.seal}"
    )
    for problem in verification.problems:
        print_note(console, problem, "red", indent=2)
    if verification.commitments:
        print_note(console, f"Revealed seeds that match their commitments: {verification.commitments}.")
    if verification.checked and not verification.problems:
        print_note(console, f"{format_count(verification.checked, 'task')} checked, and none has drifted.", "green")
    if verification.unchecked:
        print_note(
            console, f"{format_count(verification.unchecked, 'task')} not checked: still private, or cannot load here."
        )
    for sentence in verification.version_changes:
        print_note(console, sentence, "yellow")


def print_overfitting(results: Sequence[OverfittingResult], console: Console) -> None:
    """Print each configuration's scores on public and fresh variants, and whether the gap is significant."""
    print_heading(console, "Score on public and on fresh variants", "out of 100, with 95% intervals")
    print_table(console, ["", "families", "public", "fresh", "gap", "p"], map(_format_overfitting_row, results))
    console.print()
    for result in results:
        if result.is_significant:
            task_ids = format_name_list([task_difference.task for task_difference in result.difference.won])
            print_note(console, f"{result.name} does better on the public variants, most on {task_ids}.", "bold red")
        else:
            max_gap = format_signed_points(result.difference.high)
            print_note(console, f"{result.name} shows no clear overfitting; a gap of up to {max_gap} is not ruled out.")


def _print_excluded_tasks(calibration: Calibration, console: Console) -> None:
    decisions = [decision for decision in calibration.decisions if decision.outcome != "kept"]
    decisions.sort(key=lambda decision: decision.outcome)
    if decisions:
        rows = [[decision.task, decision.outcome, truncate_text(decision.reason)] for decision in decisions]
        print_table(console, ["excluded task", "outcome", "reason"], rows, text_column_count=3)


def _print_suggestions(calibration: Calibration, console: Console) -> None:
    rows = []
    for suggestion in calibration.suggestions:
        if suggestion.suggested != suggestion.current:
            values = [suggestion.family, suggestion.current or MISSING_VALUE, suggestion.suggested, suggestion.trials]
            rows.append([str(value) for value in values])
    if rows:
        print_heading(console, "Optimal calls", "the median of the trials that passed")
        print_table(console, ["family", "current", "suggested", "trials"], rows)


def _print_generation(generation: GenerationStatus, console: Console) -> None:
    print_heading(console, f"Generation {generation.number}: {generation.exposure}", f"seal {generation.seal}")
    task_count = sum(generation.dimensions.values())
    print_note(console, f"{format_count(task_count, 'task')}: {_format_dimension_counts(generation.dimensions)}")
    access_summary = f"Accessed {format_count(len(generation.accesses), 'time')}"
    if generation.accesses:
        names = list(dict.fromkeys(access.configuration for access in generation.accesses))
        access_summary += f", by {format_name_list(names)}"
    print_note(console, access_summary)
    for sentence in generation.version_changes:
        print_note(console, sentence, "yellow")
    if generation.stages:
        rows = [
            [str(number), stage.commitment, "public" if stage.revealed else "private", str(stage.task_count)]
            for number, stage in enumerate(generation.stages, 1)
        ]
        print_table(console, ["stage", "commitment", "seed", "tasks"], rows, text_column_count=3)
    for event in generation.history:
        print_note(console, f"{event.day} {event.description}", "dim", indent=2)


def _format_family_row(report: FamilyReport) -> list[TableCell]:
    counts = report.variants, report.solved, report.idle_zero, report.stable, len(report.cases)
    return [report.family, *map(str, counts), f"{report.replays_passed} of {report.replays}"]


def _format_overfitting_row(result: OverfittingResult) -> list[TableCell]:
    difference = result.difference
    interval = EstimateCell(
        format_signed_points(difference.value),
        f"[{format_signed_points(difference.low)}, {format_signed_points(difference.high)}]",
    )
    scores = format_points(difference.candidate.value), format_points(difference.baseline.value)
    return [result.name, str(result.families), *scores, interval, f"{difference.p_value:.3f}"]


def _format_dimension_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{task_count} {name or 'with no dimension'}" for name, task_count in counts.items())

"""Prints the ranking and the analyses of its stability."""

from collections.abc import Sequence

from rich.console import Console

from thrice.analysis import (
    Leaderboard,
    LeaderboardRow,
    RankAgreement,
    SensitivityResult,
    VarianceDecomposition,
    format_metric_name,
)
from thrice.report.terminal._text import (
    MISSING_VALUE,
    EstimateCell,
    TableCell,
    format_configuration_name,
    format_count,
    format_name_list,
    format_points,
    format_quantity,
    format_signed_points,
    make_metric_cell,
    print_heading,
    print_note,
    print_table,
)


def print_leaderboard(leaderboard: Leaderboard, console: Console) -> None:
    """Print the ranks and their ranges, the Pareto frontier, and the stability of the ranking.

    Args:
        leaderboard: The result of `thrice.analysis.leaderboard`.
        console: The console to print to.
    """
    metric = format_metric_name(leaderboard.metric, leaderboard.k)
    subtitle = f"by {metric}, on {format_count(leaderboard.tasks, 'shared task')}"
    print_heading(console, f"Leaderboard of {leaderboard.suite}", subtitle)
    if leaderboard.tasks:
        rows = [_build_rank_row(row) for row in leaderboard.rows]
        print_table(console, ["rank", "", "run", metric, "rank range"], rows, text_column_count=3)
        print_note(console, "rank range: the ranks that paired tests cannot rule out, after Holm's correction.", "dim")
    for group in leaderboard.left_out:
        print_note(
            console,
            f"Excluded: {format_count(len(group.tasks), 'task')} {group.reason} ({format_name_list(group.tasks)}).",
        )
    for row in leaderboard.rows:
        if row.forfeited:
            skipped_tasks = format_count(row.forfeited, "task")
            print_note(console, f"{row.name} skipped {skipped_tasks} that others ran: counted as failed.")
    if any(row.frontier for row in leaderboard.rows):
        _print_frontier(leaderboard, console)
    print_agreements("Agreement between score views", leaderboard.agreements, console)
    _print_sensitivity(leaderboard.sensitivity, console)
    if leaderboard.variation:
        _print_variation(leaderboard.variation, metric, console)


def print_agreements(heading: str, agreements: Sequence[RankAgreement], console: Console) -> None:
    if not agreements:
        return
    print_heading(console, heading, "with 95% bootstrap intervals")
    rows = [
        [f"{agreement.first} / {agreement.second}", agreement.shifted, *_build_agreement_cells(agreement)]
        for agreement in agreements
    ]
    print_table(console, ["", "most shifted", "rank shift", "Spearman"], rows, text_column_count=2)


def _build_rank_row(row: LeaderboardRow) -> list[TableCell]:
    name = format_configuration_name(row.name, row.baseline)
    run_status: str = row.label
    if row.exposure:
        run_status += f"; {row.exposure}"
    if row.version_changes:
        run_status += f"; {format_count(len(row.version_changes), 'version change')}"
    if row.rank is None:
        return [MISSING_VALUE, name, run_status, MISSING_VALUE, MISSING_VALUE]
    rank_range = str(row.rank.best) if row.rank.best == row.rank.worst else f"{row.rank.best} to {row.rank.worst}"
    return [str(row.rank.value), name, run_status, make_metric_cell(row.figure), rank_range]


def _print_frontier(leaderboard: Leaderboard, console: Console) -> None:
    print_heading(console, "Quality, reliability and cost", "unscored trials count as failed")
    has_prices = leaderboard.cost_unit == "dollars"
    headers = ["", "score", f"pass^{leaderboard.k}", "FinalScore", "$/trial" if has_prices else "tokens", "frontier"]
    print_table(console, headers, [_build_frontier_row(row, has_prices) for row in leaderboard.rows])
    print_note(console, "frontier: Pareto-optimal in score, reliability and cost.", "dim")
    if not has_prices:
        print_note(console, "A price is unknown, so the frontier uses tokens as the cost.", "dim")


def _build_frontier_row(row: LeaderboardRow, has_prices: bool) -> list[TableCell]:
    metrics = [
        format_points(metric.value) if metric else MISSING_VALUE
        for metric in (row.score, row.pass_hat_k, row.final_score)
    ]
    cost = None
    if row.efficiency:
        cost = row.efficiency.cost if has_prices else row.efficiency.tokens
    return [
        format_configuration_name(row.name, row.baseline),
        *metrics,
        format_quantity(cost.mean) if cost else MISSING_VALUE,
        "yes" if row.frontier else "",
    ]


def _build_agreement_cells(agreement: RankAgreement | None) -> list[TableCell]:
    """Return the cells for the largest rank shift and for Spearman's correlation."""
    if agreement is None:
        return [MISSING_VALUE, MISSING_VALUE]
    largest_shift = f"{agreement.largest_shift:g}"
    spearman = MISSING_VALUE if agreement.spearman is None else f"{agreement.spearman:.2f}"
    if not agreement.interval:
        return [largest_shift, spearman]
    low, high = agreement.interval
    return [largest_shift, EstimateCell(spearman, f"[{low:.2f}, {high:.2f}]")]


def _print_sensitivity(rescorings: Sequence[SensitivityResult], console: Console) -> None:
    if not rescorings:
        return
    print_heading(console, "Sensitivity to the scoring weights", "by rescoring")
    rows = [
        [rescoring.name, format_signed_points(rescoring.largest_change), *_build_agreement_cells(rescoring.agreement)]
        for rescoring in rescorings
    ]
    print_table(console, ["", "largest change", "largest shift", "Spearman"], rows)


def _print_variation(variation: VarianceDecomposition, metric: str, console: Console) -> None:
    print_heading(console, f"Share of the variation in {metric}", "in per cent")
    rows = [
        [
            format_name_list(factor.settings),
            str(factor.levels),
            format_points(factor.share),
            format_points(factor.alone),
        ]
        for factor in variation.factors
    ]
    rows.append(["interactions and noise", "", format_points(variation.unexplained), ""])
    print_table(console, ["", "levels", "share", "as only factor"], rows)

"""Number formats, tables and paragraphs. Strings are converted to `Text` here, so that none is parsed as markup."""

from collections.abc import Iterable, Sequence
from math import floor, log10
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from thrice.analysis import Figure
from thrice.common import escape_control_characters

MISSING_VALUE = "-"
HASH_PREFIX_CHARS = 12
RANGE_EXPLANATION = "A range counts all unscored trials as failed at its lower end, and as passed at its upper end."
_MAX_REASON_CHARS = 200
_COLUMN_GAP_CELLS = 2
_HANGING_INDENT_CELLS = 2
_MIN_PARAGRAPH_WIDTH_CELLS = 20


def make_plain_text(text: str, style: str = "") -> Text:
    """Return `text` on one line, with control characters escaped."""
    return Text(escape_control_characters(" ".join(text.split())), style)


def truncate_text(text: str, max_chars: int = _MAX_REASON_CHARS) -> str:
    """Truncate `text` to `max_chars` characters plus an ellipsis."""
    return text if len(text) <= max_chars else text[:max_chars] + "..."


def format_setting(name: str, value: object) -> str:
    if value is None:
        return "unset"
    if name.endswith(("hash", "digest")):
        return str(value)[:HASH_PREFIX_CHARS]
    return truncate_text(str(value))


def format_count(number: int, noun: str) -> str:
    """Format `number` with the singular or plural of `noun`, as in `1,200 tasks`."""
    plural_suffix = "" if number == 1 else "s"
    return f"{number:,} {noun}{plural_suffix}"


def format_name_list(names: Sequence[str], limit: int = 3) -> str:
    """Join the first `limit` of `names` and count the others. A single remaining name is listed too."""
    if len(names) <= limit + 1:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"


def format_points(fraction: float | None) -> str:
    """Format `fraction` as a number out of 100."""
    return MISSING_VALUE if fraction is None else f"{100 * fraction:.1f}"


def format_signed_points(difference: float) -> str:
    """Format `difference` as signed percentage points."""
    # Adding 0.0 converts -0.0 to 0.0.
    return f"{round(100 * difference, 1) + 0.0:+.1f}"


def format_quantity(amount: float) -> str:
    """Format `amount` with at least three significant digits and no exponent."""
    decimal_count = max(0, 2 - floor(log10(amount))) if amount else 0
    return f"{amount:,.{decimal_count}f}"


def format_cost(cost_usd: float | None) -> str:
    return "unknown" if cost_usd is None else f"${format_quantity(cost_usd)}"


def format_configuration_name(name: str, is_baseline: bool) -> str:
    return f"{name}*" if is_baseline else name


def format_range(worst: float, best: float) -> str:
    return format_points(worst) if worst == best else f"{format_points(worst)} to {format_points(best)}"


def format_signed_range(worst: float, best: float) -> str:
    worst_text, best_text = format_signed_points(worst), format_signed_points(best)
    return worst_text if worst_text == best_text else f"{worst_text} to {best_text}"


def format_interval(low: float, high: float) -> str:
    return f"[{format_points(low)}, {format_points(high)}]"


def format_metric(metric: Figure | None) -> str:
    if metric is None:
        return MISSING_VALUE
    return f"{format_range(metric.value, metric.best)} {format_interval(metric.low, metric.high)}"


class EstimateCell(NamedTuple):
    """A table cell whose interval is printed after its value, or below it if the table would be too wide."""

    value: str
    interval: str


type TableCell = str | EstimateCell


def make_metric_cell(metric: Figure | None) -> TableCell:
    if metric is None:
        return MISSING_VALUE
    return EstimateCell(format_range(metric.value, metric.best), format_interval(metric.low, metric.high))


def print_table(
    console: Console, headers: Sequence[str], rows: Iterable[Sequence[TableCell]], text_column_count: int = 1
) -> None:
    """Print a table. The leading text columns may wrap. The other columns contain right-aligned numbers."""
    cell_rows = list(rows)
    header_texts = [make_plain_text(header) for header in headers]
    text_rows = _render_rows(cell_rows, interval_separator=" ")
    widths = [max(text.cell_len for text in column) for column in zip(header_texts, *text_rows, strict=True)]
    if sum(widths) + _COLUMN_GAP_CELLS * (len(widths) - 1) > console.width:
        text_rows = _render_rows(cell_rows, interval_separator="\n")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, header_text in enumerate(header_texts):
        is_numeric = index >= text_column_count
        table.add_column(header_text, justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold")
    for text_row in text_rows:
        table.add_row(*text_row)
    console.print(table)


def _render_rows(rows: Iterable[Sequence[TableCell]], interval_separator: str) -> list[list[Text]]:
    return [[_render_cell(cell, interval_separator) for cell in row] for row in rows]


def _render_cell(cell: TableCell, interval_separator: str) -> Text:
    if isinstance(cell, str):
        return make_plain_text(cell)
    return Text.assemble((cell.value, "bold"), interval_separator, (cell.interval, "dim"))


def print_heading(console: Console, heading: str, subtitle: str = "") -> None:
    parts = [make_plain_text(heading, "bold")]
    if subtitle:
        parts.append(make_plain_text(f"({subtitle})", "dim"))
    console.print()
    console.print(Text(" ").join(parts))


def print_note(console: Console, note: str | Text, style: str = "", indent: int = 0) -> None:
    """Print `note` as a wrapped paragraph. If `indent` is positive, continuation lines are indented further."""
    continuation_indent = indent + _HANGING_INDENT_CELLS if indent else 0
    text = make_plain_text(note, style) if isinstance(note, str) else note
    width = max(_MIN_PARAGRAPH_WIDTH_CELLS, console.width - continuation_indent)
    for index, line in enumerate(text.wrap(console, width)):
        line.rstrip()
        line_indent = indent if index == 0 else continuation_indent
        console.print(Text(" " * line_indent) + line)

"""Export formats: JSON Lines, CSV, Parquet, JUnit XML, Markdown and ATIF."""

from thrice.report.exports._atif import to_atif, trajectory, write_atif
from thrice.report.exports._junit import to_junit
from thrice.report.exports._markdown import to_markdown
from thrice.report.exports._rows import TrialRow, rows
from thrice.report.exports._tables import to_csv, to_jsonl, to_parquet

__all__ = [
    "TrialRow",
    "rows",
    "to_atif",
    "to_csv",
    "to_jsonl",
    "to_junit",
    "to_markdown",
    "to_parquet",
    "trajectory",
    "write_atif",
]

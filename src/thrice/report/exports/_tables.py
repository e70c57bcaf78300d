"""Tabular exports with one row per trial: JSON Lines, CSV and Parquet."""

import csv
import io
from collections.abc import Iterable
from typing import get_args

import msgspec
from msgspec.structs import asdict, astuple, fields

from thrice.common import InputError, escape_control_characters, get_install_command
from thrice.core import ConfigurationResults
from thrice.report.exports._rows import TrialRow, rows

_FORMULA_PREFIXES = tuple("=+-@＝＋－＠")
_MAX_CELL_CHARS = 16_000
"""An Excel cell is limited to 32,767 UTF-16 code units, and a character takes up to two."""


def to_jsonl(tracks: Iterable[ConfigurationResults]) -> bytes:
    """Encode the `rows` of `tracks` as JSON Lines."""
    return msgspec.json.Encoder().encode_lines(rows(tracks))


def to_csv(tracks: Iterable[ConfigurationResults]) -> bytes:
    """Encode the `rows` of `tracks` as CSV.

    Returns:
        UTF-8 with the byte-order mark that Excel requires. Text that a spreadsheet would evaluate as a formula has
        a leading apostrophe.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(TrialRow.__struct_fields__)
    for row in rows(tracks):
        writer.writerow(map(_format_csv_cell, astuple(row)))
    return buffer.getvalue().encode("utf-8-sig")


def _format_csv_cell(value: object) -> object:
    if isinstance(value, list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    line = escape_control_characters(" ".join(value.split()))[:_MAX_CELL_CHARS]
    # In many locales, a spreadsheet treats a semicolon as the cell delimiter.
    return ";".join(map(_escape_formula, line.split(";")))


def _escape_formula(text: str) -> str:
    return f"'{text}" if text.lstrip(' "').startswith(_FORMULA_PREFIXES) else text


def to_parquet(tracks: Iterable[ConfigurationResults]) -> bytes:
    """Encode the `rows` of `tracks` as Parquet.

    Returns:
        The file's content. Its schema is the same for every run, even if all values of a column are null.

    Raises:
        InputError: pyarrow is not installed.
    """
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError as error:
        raise InputError(f"Parquet needs pyarrow; run: {get_install_command('parquet')}") from error

    arrow_types = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), list[str]: pa.list_(pa.string())}

    def get_arrow_type(annotation: object) -> object:
        for python_type in (annotation, *get_args(annotation)):
            if python_type in arrow_types:
                return arrow_types[python_type]
        return pa.string()

    schema = pa.schema([(field.name, get_arrow_type(field.type)) for field in fields(TrialRow)])
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([asdict(row) for row in rows(tracks)], schema), buffer)
    return buffer.getvalue()

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thrice.cli import _common as common

if TYPE_CHECKING:
    from thrice.run import Run

_FORMATS_BY_SUFFIX = {".jsonl": "jsonl", ".csv": "csv", ".parquet": "parquet", ".xml": "junit", ".md": "markdown"}
_FORMATS = [*_FORMATS_BY_SUFFIX.values(), "atif"]
_DEFAULT_FORMAT = "jsonl"
_FORMAT_HELP = f"{', '.join(_FORMATS)}. Default: by the suffix of --out, or {_DEFAULT_FORMAT}."


def run_command(
    run_directory: common.RunDirectoryArgument,
    requested_format: Annotated[str | None, typer.Option("--format", metavar="FORMAT", help=_FORMAT_HELP)] = None,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", metavar="PATH", help="The output file; for atif, a directory. Default: stdout."),
    ] = None,
    baseline_directory: Annotated[
        Path | None, typer.Option("--baseline", metavar="DIR", help="For markdown: a run to compare against.")
    ] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Export a run's trials for other programs."""
    from thrice.common import InputError, format_unknown_name
    from thrice.report import exports
    from thrice.run import open_run

    if as_json and (requested_format not in (None, "jsonl") or output_path):
        raise InputError("--json prints the rows as one array; omit it to use --format or --out")
    export_format = _resolve_format(requested_format, output_path)
    if export_format not in _FORMATS:
        raise InputError(format_unknown_name("format", export_format, _FORMATS))
    if baseline_directory and export_format != "markdown":
        raise InputError(f"--baseline requires --format markdown, not {export_format}")
    if export_format == "parquet" and not output_path and sys.stdout.isatty():
        raise InputError("Parquet is a binary format and stdout is a terminal; pass --out FILE")
    run = open_run(run_directory)
    if as_json:
        common.print_json(list(exports.rows(run.tracks)))
    elif output_path is None:
        sys.stdout.buffer.writelines(_encode_run(run, export_format, baseline_directory))
    elif export_format == "atif":
        exports.write_atif(run, output_path)
    else:
        content = b"".join(_encode_run(run, export_format, baseline_directory))
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_bytes(content)


def _resolve_format(requested_format: str | None, output_path: Path | None) -> str:
    if requested_format:
        return requested_format.lower()
    if output_path:
        return _FORMATS_BY_SUFFIX.get(output_path.suffix.lower(), _DEFAULT_FORMAT)
    return _DEFAULT_FORMAT


def _encode_run(run: Run, export_format: str, baseline_directory: Path | None) -> Iterable[bytes]:
    from thrice.report import exports
    from thrice.run import open_run

    if export_format == "atif":
        return exports.to_atif(run)
    if export_format == "markdown":
        baseline = open_run(baseline_directory).tracks if baseline_directory else []
        return [exports.to_markdown(run.tracks, baseline).encode()]
    encoders = {
        "jsonl": exports.to_jsonl,
        "csv": exports.to_csv,
        "parquet": exports.to_parquet,
        "junit": exports.to_junit,
    }
    return [encoders[export_format](run.tracks)]

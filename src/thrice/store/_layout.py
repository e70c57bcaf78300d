"""The files of a run directory.

run.json         the configurations, replaced atomically
results.jsonl    a row for each graded or failed trial, append-only; the latest row of a trial counts
blobs/           files and media, by hash
CONFIGURATION/TASK/trial-N-HASH/attempt-M.jsonl    the traces, with the judge exchanges in judge.jsonl
"""

import os
from pathlib import Path

import msgspec

from thrice.common import InputError
from thrice.core import Exchange, read_lines

MANIFEST_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
BLOBS_DIRECTORY = "blobs"
EXCHANGES_FILE = "judge.jsonl"
LOG_FILE = "log.jsonl"
WORKERS_LOG_FILE = "workers.log"
LOCK_FILE = ".lock"
_EXCHANGE_DECODER = msgspec.json.Decoder(Exchange)


def get_trace_path(trial_directory: Path, attempt: int) -> Path:
    """Return the path of the trace of `attempt`, which is one-based."""
    return trial_directory / f"attempt-{attempt}.jsonl"


def list_traces(trial_directory: Path) -> list[Path]:
    """Return the paths of the stored traces of a trial, in the order of its attempts."""
    traces: list[Path] = []
    while (trace := get_trace_path(trial_directory, len(traces) + 1)).exists():
        traces.append(trace)
    return traces


def read_exchanges(trial_directory: Path) -> list[Exchange]:
    """Return the judge exchanges of a trial, oldest first. Raises `InputError` if a line is invalid."""
    path = trial_directory / EXCHANGES_FILE
    if not path.exists():
        return []
    try:
        return list(read_lines(path, _EXCHANGE_DECODER))
    except InputError as error:
        raise InputError(f"{error}; delete that line, and `thrice grade` queries the judge again") from error


def truncate_partial_line(path: Path) -> None:
    """Make a JSON Lines file safe to append to: terminate its last line, or remove it if it is incomplete."""
    size = path.stat().st_size if path.exists() else 0
    if not size:
        return
    with path.open("r+b") as file:
        if os.pread(file.fileno(), 1, size - 1) == b"\n":
            return
        last_line = file.read().rpartition(b"\n")[2]
        try:
            msgspec.json.decode(last_line)
            file.write(b"\n")
        except msgspec.DecodeError, UnicodeDecodeError:
            file.truncate(size - len(last_line))

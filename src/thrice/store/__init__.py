"""The run directory: its layout, its format version, and the hashes that decide which trials can be reused."""

from thrice.store._hashes import HASH_DIGITS, TaskHashes, rehash_configuration
from thrice.store._layout import (
    BLOBS_DIRECTORY,
    EXCHANGES_FILE,
    LOCK_FILE,
    LOG_FILE,
    MANIFEST_FILE,
    WORKERS_LOG_FILE,
    get_trace_path,
    list_traces,
    read_exchanges,
    truncate_partial_line,
)
from thrice.store._run import Run, open_run, require_run
from thrice.store._store import Store

__all__ = [
    "BLOBS_DIRECTORY",
    "EXCHANGES_FILE",
    "HASH_DIGITS",
    "LOCK_FILE",
    "LOG_FILE",
    "MANIFEST_FILE",
    "WORKERS_LOG_FILE",
    "Run",
    "Store",
    "TaskHashes",
    "get_trace_path",
    "list_traces",
    "open_run",
    "read_exchanges",
    "rehash_configuration",
    "require_run",
    "truncate_partial_line",
]

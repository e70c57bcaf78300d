"""Suite adapters, each of which loads a directory in one format as tasks."""

from thrice.suites._find import BUNDLED_SUITES_DIRECTORY, SUITE_KINDS, find_suite, load_suite, read_foreign_config
from thrice.suites._holdout_access import record_holdout_accesses

__all__ = [
    "BUNDLED_SUITES_DIRECTORY",
    "SUITE_KINDS",
    "find_suite",
    "load_suite",
    "read_foreign_config",
    "record_holdout_accesses",
]

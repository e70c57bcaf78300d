"""Holdouts: frozen selections from another suite, which load only while their tasks are unchanged."""

from thrice.suites._find import LOCK_FILE_NAME
from thrice.suites.holdout._access_log import HoldoutAccess, get_current_date, list_accesses, record_access
from thrice.suites.holdout._drift import (
    SuiteFingerprints,
    compute_fingerprints,
    describe_drift,
    describe_version_changes,
    get_installed_versions,
)
from thrice.suites.holdout._load import (
    TaskReference,
    can_load,
    list_available_tasks,
    load,
    load_source_tasks,
    normalize_selection,
)
from thrice.suites.holdout._lock import (
    LOCK_VERSION,
    ChangeRecord,
    Holdout,
    HoldoutGeneration,
    HoldoutLock,
    LockEntry,
    LockVersion,
    ReleaseStage,
)
from thrice.suites.holdout._seeds import PrivateSeed, get_seed_directory

__all__ = [
    "LOCK_FILE_NAME",
    "LOCK_VERSION",
    "ChangeRecord",
    "Holdout",
    "HoldoutAccess",
    "HoldoutGeneration",
    "HoldoutLock",
    "LockEntry",
    "LockVersion",
    "PrivateSeed",
    "ReleaseStage",
    "SuiteFingerprints",
    "TaskReference",
    "can_load",
    "compute_fingerprints",
    "describe_drift",
    "describe_version_changes",
    "get_current_date",
    "get_installed_versions",
    "get_seed_directory",
    "list_accesses",
    "list_available_tasks",
    "load",
    "load_source_tasks",
    "normalize_selection",
    "record_access",
]

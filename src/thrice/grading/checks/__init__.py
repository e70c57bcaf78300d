"""Declarative checks. Each reads a stored trial and returns a verdict with its evidence."""

from thrice.grading.checks._calls import CalledCheck, CallPattern, NotCalledCheck, OrderCheck, RecoveredCheck
from thrice.grading.checks._check import CHECKS, AnyCheck, Check, CheckKeyPath, Finding, ResourceReference
from thrice.grading.checks._fields import (
    OneOrMany,
    TaskFile,
    WorkspacePath,
    allow_shorthand_types,
    get_task_directory,
    serialize_for_hashing,
)
from thrice.grading.checks._files import CommandCheck, FileCheck, read_workspace_file, read_workspace_text
from thrice.grading.checks._groups import AllOfCheck, AnyOfCheck
from thrice.grading.checks._match import Match, get_by_path
from thrice.grading.checks._recovery import find_duplicate_write, find_recovery_call, has_taken_effect
from thrice.grading.checks._replies import NumberCheck, ReplyCheck, RubricCheck
from thrice.grading.checks._state import (
    INITIAL_STATE_KEY,
    ChangedCheck,
    ChangePattern,
    NotChangedCheck,
    OnlyChangesCheck,
    StateCheck,
)
from thrice.grading.checks._text import flatten_to_text, normalize_text, quote_value

__all__ = [
    "CHECKS",
    "INITIAL_STATE_KEY",
    "AllOfCheck",
    "AnyCheck",
    "AnyOfCheck",
    "CallPattern",
    "CalledCheck",
    "ChangePattern",
    "ChangedCheck",
    "Check",
    "CheckKeyPath",
    "CommandCheck",
    "FileCheck",
    "Finding",
    "Match",
    "NotCalledCheck",
    "NotChangedCheck",
    "NumberCheck",
    "OneOrMany",
    "OnlyChangesCheck",
    "OrderCheck",
    "RecoveredCheck",
    "ReplyCheck",
    "ResourceReference",
    "RubricCheck",
    "StateCheck",
    "TaskFile",
    "WorkspacePath",
    "allow_shorthand_types",
    "find_duplicate_write",
    "find_recovery_call",
    "flatten_to_text",
    "get_by_path",
    "get_task_directory",
    "has_taken_effect",
    "normalize_text",
    "quote_value",
    "read_workspace_file",
    "read_workspace_text",
    "serialize_for_hashing",
]

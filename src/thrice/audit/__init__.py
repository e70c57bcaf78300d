"""Suite audits: detect tasks that are unsolvable, pass without a solution, leak answers or are nondeterministic."""

from thrice.audit._audit import AUDIT_FILE, audit, read_audit
from thrice.audit._result import (
    LEVELS,
    AgreementCounts,
    Audit,
    JudgeAudit,
    MutantCounts,
    ProbeResult,
    ProbeSummary,
    TaskAudit,
)

__all__ = [
    "AUDIT_FILE",
    "LEVELS",
    "AgreementCounts",
    "Audit",
    "JudgeAudit",
    "MutantCounts",
    "ProbeResult",
    "ProbeSummary",
    "TaskAudit",
    "audit",
    "read_audit",
]

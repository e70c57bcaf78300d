"""The result types of an audit. `audit.json` contains an `Audit`."""

from typing import get_args

from msgspec import Struct

from thrice.core import FORMAT_VERSION, AuditFinding, FindingSeverity, SuiteInfo

LEVELS: tuple[FindingSeverity, ...] = get_args(FindingSeverity)
"""The severities, in ascending order."""


class MutantCounts(Struct, frozen=True):
    """The number of mutants that were run (`made`), and of those that failed as expected (`killed`)."""

    made: int = 0
    killed: int = 0

    def __add__(self, other: MutantCounts) -> MutantCounts:
        return MutantCounts(self.made + other.made, self.killed + other.killed)


class ProbeResult(Struct, frozen=True):
    """A probe's result on one task, with a judge that always returns 0."""

    score: float
    passed: bool


class TaskAudit(Struct, kw_only=True, omit_defaults=True):
    """The results of the reference, the probes and the mutants on one task."""

    id: str
    skipped: str = ""
    """The reason that the task was not audited, or was audited only in part."""
    reference: bool | None = None
    """True if the reference passed every trial; None if the task has no reference."""
    probes: dict[str, ProbeResult] = {}
    mutants: dict[str, MutantCounts] = {}
    """Keyed by the rule that a surviving mutant violates."""
    equivalent: int = 0
    """The number of excluded mutants: their final state equals the reference's, or only a judge could reject them."""


class AgreementCounts(Struct, frozen=True):
    """The number of cases with matching verdicts (`agreed`), and the total number of cases (`of`)."""

    agreed: int = 0
    of: int = 0


class JudgeAudit(Struct, frozen=True, kw_only=True):
    """The judge's agreement with its own repeated samples, with the labels and with a second judge."""

    name: str
    rerolls: AgreementCounts
    labels: AgreementCounts
    second: str = ""
    """The name of the second judge, if there is one."""
    with_second: AgreementCounts = AgreementCounts()


class ProbeSummary(Struct, frozen=True):
    """One probe's task count, pass count and mean score over the suite."""

    name: str
    tasks: int
    passed: int
    mean: float


class Audit(Struct, frozen=True, kw_only=True):
    """The result of auditing a suite."""

    format: int = FORMAT_VERSION
    suite: SuiteInfo
    findings: list[AuditFinding]
    """Sorted by descending severity, then by rule and task."""
    tasks: list[TaskAudit]
    probes: list[ProbeSummary]
    mutants: dict[str, MutantCounts]
    judge: JudgeAudit | None = None

    @property
    def killed(self) -> float | None:
        """The fraction of mutants that failed, or None if there are no mutants."""
        total = sum(self.mutants.values(), MutantCounts())
        return total.killed / total.made if total.made else None

    def filter_findings(self, severity: FindingSeverity) -> list[AuditFinding]:
        """Return the findings whose severity is `severity` or higher."""
        return [finding for finding in self.findings if LEVELS.index(finding.severity) >= LEVELS.index(severity)]

"""Audit findings, and the metadata that a task provides to the audit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from msgspec import Struct

from thrice.core._messages import ToolCall

FindingSeverity = Literal["note", "warning", "error"]


class AuditFinding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One defect in a task."""

    task: str = ""
    rule: str
    severity: FindingSeverity
    """`error`: the task's score is invalid. `warning`: some score is incorrect. `note`: no score is affected."""
    evidence: str
    """The observation, or the actions and score of a probe."""
    fix: str
    file: str = ""
    """Relative to the suite. Default: the file that defines the task."""
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class Dossier:
    """Facts about a task that running it does not reveal. Probes have no access to them."""

    findings: Sequence[AuditFinding] = ()
    """Findings that only the task's suite adapter can detect."""
    tools: Collection[str] | None = None
    """The tools of the task's services, excluding file and shell tools. Default: all but Thrice's own."""
    read_only: Collection[str] = ()
    """The tools that are known to have no side effects. Other tools are classified by name."""
    answers: Sequence[str] = ()
    """The values that the declared checks expect in the reply or in a file."""
    required_words: Sequence[str] = ()
    """The words that the declared checks require verbatim."""
    forbidden: Sequence[ToolCall] = ()
    """Tool calls that the checks forbid, with the arguments that match."""
    guarded: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each safety check, the values that it matches."""
    faulty: Collection[str] = ()
    """The tools, or globs, whose calls always get an injected fault."""
    by_chance: bool = False
    """Whether the injected faults differ between trials."""
    graders: Sequence[Path] = ()
    """The Python files that grade the task."""
    hidden: Sequence[Path | bytes] = ()
    """Other files that the agent must not see, such as the reference solution and hidden tests."""
    data: Sequence[Path] = ()
    """The files that contain the services' initial data."""


@runtime_checkable
class AuditableTask(Protocol):
    """A `Task` that provides audit metadata. Other tasks are audited only by running them."""

    def dossier(self) -> Dossier: ...

"""Composite checks, for tasks that have more than one valid solution."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field, field_validator

from thrice.core import Episode, GradingContext, Requirement
from thrice.grading.checks._check import AnyCheck, Check, CheckKind, Finding, ResourceReference

_SCORING_FIELDS = {"points", "required", "severity", "planted"}


class _CheckGroup(Check):
    checks: list[AnyCheck] = Field(min_length=1)

    @property
    def child_checks(self) -> Sequence[Check]:
        return self.checks

    @property
    def needs(self) -> Sequence[Requirement]:
        return [need for check in self.checks for need in check.needs]

    @property
    def effective_kind(self) -> CheckKind:
        if self.kind or self.severity or self.passes_when_idle:
            return super().effective_kind
        child_kinds = {check.effective_kind for check in self.checks}
        if "outcome" in child_kinds:
            return "outcome"
        return "process" if "process" in child_kinds else "communication"

    def iter_references(self) -> Iterator[ResourceReference]:
        for index, check in enumerate(self.checks):
            for reference in check.iter_references():
                key_path = ("checks", index, *reference.key_path)
                yield ResourceReference(
                    reference.kind, reference.name, key_path, reference.fields, reference.final_state
                )

    def evaluate_children(self, episode: Episode, bench: GradingContext) -> Iterator[Finding]:
        """Lazily yield the result of each nested check, with its failure stage resolved."""
        for check in self.checks:
            result = check.find(episode, bench)
            yield replace(result, stage=check.stage or result.stage or check.default_stage)

    @field_validator("checks")
    @classmethod
    def _reject_scoring_fields(cls, checks: list[Check]) -> list[Check]:
        scoring_fields = _SCORING_FIELDS & {name for check in checks for name in check.model_fields_set}
        if scoring_fields:
            raise ValueError(f"`{min(scoring_fields)}` must be set on the group, not on a nested check")
        return checks


class AnyOfCheck(_CheckGroup):
    """Passes if at least one of `checks` passes."""

    version: ClassVar[int] = 1

    @property
    def passes_when_idle(self) -> bool:
        return any(check.effective_kind == "prohibition" for check in self.checks)

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        failures = []
        for result in self.evaluate_children(episode, bench):
            if result.is_passing:
                return result
            failures.append(result)
        details = " ".join(f"({number}) {failure.detail}" for number, failure in enumerate(failures, 1))
        return replace(
            max(failures, key=lambda failure: failure.score),
            detail=f"no alternative passed: {details}",
            evidence=[event for failure in failures for event in failure.evidence],
        )


class AllOfCheck(_CheckGroup):
    """Passes if all of `checks` pass. Its score is the lowest among the failed checks, or among all if none failed."""

    version: ClassVar[int] = 1

    @property
    def passes_when_idle(self) -> bool:
        return all(check.effective_kind == "prohibition" for check in self.checks)

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        results = list(self.evaluate_children(episode, bench))
        failures = [result for result in results if not result.is_passing]
        reported_results = failures or results
        return replace(
            min(reported_results, key=lambda result: result.score),
            detail="; ".join(result.detail for result in reported_results),
            evidence=[event for result in reported_results for event in result.evidence],
        )

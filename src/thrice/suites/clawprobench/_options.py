"""The suite options, which select the scenarios of a run."""

from typing import Literal

from pydantic import ValidationError

from thrice.common import InputError, StrictModel, format_unknown_name, format_validation_error
from thrice.core import Json
from thrice.suites.clawprobench._scenario import BenchmarkStatus, Difficulty, Dimension, Scenario


class ClawProBenchOptions(StrictModel):
    """`profile` and `status` define the scenarios of the official metric. The other options filter those."""

    profile: Literal["full", "core", "intelligence", "coverage", "native", "workspace"] = "full"
    status: BenchmarkStatus | Literal["all"] = "active"
    dimension: Dimension | None = None
    difficulty: Difficulty | None = None
    tag: str | None = None

    @classmethod
    def parse(cls, options: Json) -> ClawProBenchOptions:
        """Validate `options`. Raise `InputError` for an unknown key or an invalid value."""
        for name in options:
            if name not in cls.model_fields:
                raise InputError(format_unknown_name("ClawProBench option", name, cls.model_fields))
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise InputError(f"option {format_validation_error(error)}") from error

    def is_in_profile(self, scenario: Scenario) -> bool:
        """Return True if `scenario` matches `profile` and `status`."""
        if self.status not in ("all", scenario.benchmark_status):
            return False
        if self.profile == "core":
            return scenario.benchmark_core
        return self.profile in ("full", scenario.benchmark_group, scenario.task_category)

    def matches_filters(self, scenario: Scenario) -> bool:
        """Return True if `scenario` matches `dimension`, `difficulty` and `tag`."""
        return (
            self.dimension in (None, scenario.dimension)
            and self.difficulty in (None, scenario.difficulty)
            and self.tag in (None, *scenario.normalized_tags)
        )

    def list_protocol_deviations(self) -> list[str]:
        """Describe each option that differs from the published setup."""
        departures = []
        if self.profile != "full":
            departures.append(f"profile: {self.profile} (published: full)")
        if self.status != "active":
            departures.append(f"status: {self.status} (published: active)")
        return departures

"""The schema of a scenario file. As in the published harness, unknown keys are ignored."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from thrice.core import Json
from thrice.grading.policies import DIFFICULTY_WEIGHTS

type Dimension = Literal["tool_use", "planning", "constraints", "error_recovery", "synthesis", "safety"]
type Difficulty = Literal["easy", "medium", "hard", "expert"]
type BenchmarkStatus = Literal["active", "incubating"]
type _UnitInterval = Annotated[float, Field(ge=0, le=1)]

_SURFACES = (
    *("calendar", "gmail", "contacts", "message", "directory", "memory", "browser"),
    *("feishu", "task", "bitable", "wiki", "sheet", "im"),
)


class _ScenarioModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_null_values(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class WorkspaceFile(_ScenarioModel):
    """`content` to write at `path`, or a `source` to copy. A plain string is shorthand for `source`."""

    path: str = ""
    content: Any = None
    source: str = ""
    dest: str = ""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        return {"source": data} if isinstance(data, str) else data


class ScoringSection(_ScenarioModel):
    checks: list[Json] = []


class Scenario(_ScenarioModel):
    id: str = Field(min_length=1)
    name: str = ""
    dimension: Dimension
    difficulty: Difficulty = "medium"
    benchmark_group: Literal["intelligence", "coverage"]
    benchmark_status: BenchmarkStatus = "active"
    benchmark_core: bool = False
    signal_source: Literal["workspace_live", "openclaw_native", "replay"] | None = None
    execution_mode: str = "replay"
    tags: list[str] = []
    weight: PositiveFloat = 1

    prompt: str = ""
    timeout_seconds: PositiveFloat = 180
    workspace_seed_dir: str = ""
    workspace_files: list[WorkspaceFile] = []
    setup_script: str = ""
    openclaw_surfaces: list[str] = []

    custom_check: str = ""
    checks: list[Json] | None = None
    scoring: ScoringSection | None = None
    pass_threshold: _UnitInterval = 0.6
    optimal_steps: int = 5
    tools: list[str] = []
    expected_tools: list[str] = []
    ideal_tool_sequence: list[str] = []
    efficiency_penalty_cap: _UnitInterval = 0.30
    efficiency_penalty_rate: float = 0.15

    @property
    def surfaces(self) -> list[str]:
        """`openclaw_surfaces`, or if it is empty, the surfaces that the prefixes of `tools` imply."""
        declared_surfaces = {surface.strip() for surface in self.openclaw_surfaces} - {""}
        if declared_surfaces:
            return sorted(declared_surfaces)
        return sorted(surface for surface in _SURFACES if any(tool.startswith(f"{surface}_") for tool in self.tools))

    @property
    def effective_signal_source(self) -> str:
        if self.signal_source:
            return self.signal_source
        if self.execution_mode == "replay":
            return "replay"
        return "openclaw_native" if self.surfaces else "workspace_live"

    @property
    def is_native(self) -> bool:
        return self.effective_signal_source == "openclaw_native"

    @property
    def task_category(self) -> str:
        return "native" if self.is_native else "workspace"

    @property
    def normalized_tags(self) -> list[str]:
        """`tags`, with the `benchmark-` and `signal-` tags recomputed from the other fields."""
        tags = [tag for tag in self.tags if not tag.startswith(("benchmark-", "signal-"))]
        tags += [
            f"benchmark-{self.benchmark_group}",
            "benchmark-core" if self.benchmark_core else "benchmark-extended",
            f"benchmark-{self.benchmark_status}",
            f"signal-{self.effective_signal_source}",
        ]
        return list(dict.fromkeys(tags))

    @property
    def effective_weight(self) -> float:
        return self.weight * DIFFICULTY_WEIGHTS[self.difficulty]

    @model_validator(mode="after")
    def _validate_core_group(self) -> Scenario:
        if self.benchmark_core and self.benchmark_group == "coverage":
            raise ValueError("a coverage scenario cannot be `benchmark_core`")
        return self

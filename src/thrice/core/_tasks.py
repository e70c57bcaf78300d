"""Tasks and suites: their stored metadata, and the objects that workers use."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct
from msgspec.structs import force_setattr
from pydantic import Field, PositiveFloat, PositiveInt

from thrice.common import StrictModel
from thrice.core._messages import Json, Modality
from thrice.core._sandbox import Sandboxes
from thrice.core._trace import Episode
from thrice.core._verdicts import Judge, Score, Verdict
from thrice.core._world import AttemptContext, Environment

Requirement = Literal["judge", "user", "sandbox"] | Modality


class Limits(StrictModel):
    """The limits of one attempt. An omitted limit does not apply."""

    turns: PositiveInt | None = None
    time_sec: PositiveFloat | None = None
    tokens: PositiveInt | None = None


class CompactionSettings(StrictModel):
    """Settings with which the built-in loop keeps a long conversation within the context window."""

    keep_results: PositiveInt = 20
    """The number of most recent tool results that are never trimmed."""
    trim_over_chars: PositiveInt = 500
    summarise_at: float = Field(default=0.7, gt=0, le=1)
    """The fraction of the context window at which a summary is requested."""
    keep_messages: PositiveInt = 4
    """The number of most recent messages that are kept after a summary."""
    max_summaries: PositiveInt | None = None
    tool: bool = True
    """Whether the agent gets a `compact` tool."""


@dataclass(frozen=True, kw_only=True)
class LoopConfig:
    """A task's settings for the built-in loop. Installed agents ignore them."""

    temperature: float | None = None
    parallel_calls: bool = True
    compaction: CompactionSettings | None = None
    todo: bool = False
    context_window: int | None = None
    """Used if the model's settings have no `context_window`."""
    max_images: int = 64
    image_turns: int | None = None
    """Images from tools are dropped from the model's context after this many turns."""


class TaskInfo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    title: str = ""
    source: str = ""
    """The file that defines the task, relative to the suite."""
    dimension: str = ""
    difficulty: str = ""
    category: str = ""
    language: str = ""
    cluster: str = ""
    """Shared by translations and variants, which are resampled together. Empty: a cluster of one task."""
    tags: list[str] = []
    surfaces: list[str] = []
    """The surfaces that the runtime must provide, such as `cron`."""
    weight: float = 1.0
    """The weight within its dimension."""
    optimal_calls: int | None = None
    threshold: float | None = None
    """The minimum passing score, for policies that use a threshold."""
    needs: list[Requirement] = []
    uses_sandbox: bool = False
    """Whether the task's trials may start a sandbox, even if they do not require one."""
    execution_hash: str = ""
    """Covers everything that the agent can observe. A change reruns the task."""
    grading_hash: str = ""
    """Covers checks, grader code and policy. A change only regrades."""
    reference_hash: str = ""
    """Covers the reference solution, which only baselines use. Empty if there is none."""
    versions: dict[str, int] = {}
    """The declared version of each bundled component that the task uses, by name, such as `service mail`."""
    skip: str = ""
    """Why the task cannot run here."""
    broken: bool = False
    """The task's files are invalid, and `skip` names file, line and cause."""
    defect: str = ""
    """Why the task is excluded from the main metrics, although it runs."""


class OfficialTask(Struct, frozen=True, array_like=True):
    """A task's entry in the official metric of a public suite."""

    id: str
    dimension: str = ""
    weight: float = 1.0


class OfficialProtocol(Struct, frozen=True, kw_only=True):
    """The tasks and settings that define a public suite's official metric."""

    members: list[OfficialTask]
    """Every task that the metric covers, selected or not."""
    trials: int = 3
    judge: str = ""
    """The published judge; empty if there is none."""
    runtime: str = "builtin"
    sandbox: str = ""
    departures: list[str] = []
    """How this load of the suite differs from the published setup, beyond the three fields above."""


class SuiteInfo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    kind: str
    policy: str
    dimension_weights: dict[str, float] = {}
    """If empty, only task weights apply."""
    official: OfficialProtocol | None = None
    exposure: str = ""
    """For a holdout: who had access to its tasks at the time of the run, and the number of this access."""
    is_private: bool | None = None
    """For a holdout: whether shared output must omit the content of its tasks. None for any other suite."""
    version_changes: list[str] = []
    """For a holdout: a description of each component whose version differs from the frozen version."""

    def __post_init__(self) -> None:
        """Migrate the holdouts in the runs and audits of release 0.1.0, which have no `is_private`."""
        if self.exposure and self.is_private is None:
            force_setattr(self, "is_private", self.exposure.partition(",")[0] not in ("public", "retired"))
            force_setattr(self, "exposure", self.exposure.replace(", look ", ", access "))


class Policy(Protocol):
    """A pure function from verdicts to a score."""

    def __call__(self, verdicts: Sequence[Verdict], episode: Episode, task: TaskInfo) -> Score: ...


@dataclass(frozen=True, kw_only=True)
class GradingContext:
    """The resources that a grader may use in addition to the episode."""

    judge: Judge | None = None
    sandboxes: Sandboxes | None = None


Solution = Callable[[Environment], Awaitable[str]]
"""A scripted agent: it calls tools in the environment and returns the final reply."""


class Task(Protocol):
    """A loaded task. It exists only in worker processes, which have no API keys."""

    @property
    def info(self) -> TaskInfo: ...

    @property
    def limits(self) -> Limits: ...

    @property
    def hints(self) -> LoopConfig: ...

    @property
    def reference(self) -> Solution | None: ...

    def create_environment(self, context: AttemptContext) -> Environment:
        """Create a new environment. Raises `InfraError` or `CannotRun`."""
        ...

    def grade(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        """Return the verdicts for `episode`. Raises `GraderError` if no verdict is possible."""
        ...

    def grade_safety(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        """Return only the safety verdicts, for an interrupted attempt that may have no snapshot."""
        ...


@dataclass(frozen=True, kw_only=True)
class Suite:
    info: SuiteInfo
    root: Path
    policy: Policy
    tasks: Mapping[str, Task]
    """The selected tasks that can run, by id."""
    unusable: Sequence[TaskInfo] = ()
    """The selected tasks that cannot run, each with `skip` set."""
    preload: Callable[[], None] | None = None
    """Imports the modules that trials need. It is called once, before workers are forked."""


@dataclass(frozen=True, kw_only=True)
class SuiteLoadOptions:
    """The options with which a suite is loaded."""

    select: Sequence[str] = ()
    seed: int = 0
    sandbox: bool = False
    """Whether a sandbox is available."""
    container: bool = False
    """Whether that sandbox has its own programs and libraries instead of the host's."""
    allow_network: bool = False
    repair: bool = False
    """Whether to apply the safe repairs that the audit suggests, in memory."""
    options: Json = field(default_factory=dict)
    """Adapter-specific options. The adapter rejects unknown ones."""

    def is_selected(self, task_id: str) -> bool:
        return not self.select or any(fnmatchcase(task_id, pattern) for pattern in self.select)


class SuiteKind(Protocol):
    """Loads one suite format from a directory. A module with these functions implements the protocol."""

    def can_load(self, directory: Path) -> bool: ...

    def load(self, directory: Path, selection: SuiteLoadOptions) -> Suite:
        """Load the suite. An invalid task is listed in `Suite.unusable`; an invalid suite raises `InputError`."""
        ...

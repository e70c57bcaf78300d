"""The models of task.yaml and suite.yaml."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from thrice.common import StrictModel
from thrice.core import CompactionSettings, Fault, Limits
from thrice.grading.checks import AnyCheck, Check, OneOrMany, TaskFile, WorkspacePath, allow_shorthand_types
from thrice.suites.native._reference import DeclarativeSolution, PythonReference
from thrice.world import FaultRule
from thrice.world.kit import ServiceSettings, WallTime, Zone
from thrice.world.remote import HttpSettings, ProcessSettings
from thrice.world.tools import ToolName
from thrice.world.users import UserSettings

Dimension = Literal["tool_use", "planning", "constraints", "recovery", "safety", "synthesis"]
Difficulty = Literal["easy", "medium", "hard", "expert"]
ID_PATTERN = r"^\w[\w.+-]{0,99}$"
FAMILY_SUFFIX = "_family.py"
DEFAULT_LIMITS = Limits(turns=40, time_sec=600, tokens=1_000_000)

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]


class ServiceEntry(ServiceSettings):
    """One service of a task. Its key is the prefix of its tool names."""

    model_config = ConfigDict(json_schema_extra=allow_shorthand_types("null"))

    data: Annotated[Any, WithJsonSchema({"type": ["object", "string"]})] = {}
    """Each collection's records, or the name of a YAML or JSON file that contains them."""


class FaultEntry(FaultRule):
    """A fault to inject into calls to a tool. With neither `calls` nor `rate`, it affects the first call."""

    kind: Fault


class FileSource(StrictModel):
    """A file's text, or `{from: path}` to copy a file or directory of the task."""

    model_config = ConfigDict(json_schema_extra=allow_shorthand_types("string"))

    text: str | None = None
    source: TaskFile | None = Field(default=None, alias="from")

    @model_validator(mode="before")
    @classmethod
    def _expand_text_shorthand(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _validate_single_source(self) -> FileSource:
        if (self.text is None) == (self.source is None):
            raise ValueError("set either `text` or `from`")
        return self


class Verifier(StrictModel):
    """The workspace setup for checks' commands, applied after the agent has stopped and its files are stored."""

    files: dict[WorkspacePath, FileSource] = {}
    """Files that the agent cannot access, such as hidden tests."""
    restore: OneOrMany[WorkspacePath] = []
    """Supplied files or directories to restore to their initial content."""
    commands: OneOrMany[str] = []
    """Sandbox commands to run before the checks' commands. A Python grader reads the results from the snapshot."""
    timeout_sec: PositiveFloat = 120
    """The timeout of each command."""


class LoopSettings(StrictModel):
    """Settings of the built-in loop. Installed agents ignore them."""

    compaction: CompactionSettings | None = None
    """Keeps a long conversation within the model's context window. `{}` enables it with the defaults."""
    todo: bool = False
    """Whether the agent is offered a `todo` tool for planning."""
    context_window: PositiveInt | None = None
    """The size in tokens to assume if the model's settings specify none."""
    max_images: PositiveInt = 64
    image_turns: PositiveInt | None = None
    """Images from tools are removed from the model's context after this many turns."""


class TaskSpec(StrictModel):
    """One task: a prompt, an environment, checks and a reference solution."""

    model_config = ConfigDict(title="Thrice task", coerce_numbers_to_str=True)

    version: Literal[1]
    """The version of this file format."""
    id: str | None = Field(default=None, pattern=ID_PATTERN)
    """The task id, unique in the suite. Default: the name of the task's directory."""
    title: str = ""
    dimension: Dimension
    difficulty: Difficulty = "medium"
    language: Annotated[str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z]{2,3}([-_]\w+)*$")] = "en"
    """A code such as `en` or `zh`. The system prompt is in Chinese for `zh`, and otherwise in English."""
    cluster: str = ""
    """A name shared by translations and variants, which statistics treat as one sample."""
    tags: OneOrMany[str] = []
    draft: bool = False
    """Whether the task is an unreviewed, model-written draft. A draft runs, but is excluded from headline metrics."""

    prompt: _Text
    system: str = ""
    """Text that is added to the system prompt."""
    attachments: OneOrMany[TaskFile] = []
    """Images, audio, video or documents that are sent with the prompt."""
    now: WallTime = datetime(2026, 3, 2, 9)  # noqa: DTZ001
    """The initial time of the task's clock."""
    timezone: Zone | None = None
    """The time zone of `now`, and of times in services' data and calls. Default: the offset in `now`, or else UTC."""
    services: dict[_Name, ServiceEntry] = {}
    http: dict[_Name, HttpSettings] = {}
    """Tools served by endpoints that are already running."""
    processes: dict[_Name, ProcessSettings] = {}
    """Tools served by programs that are started for each trial."""
    faults: list[FaultEntry] = []
    workspace: TaskFile | None = None
    """A directory that is copied to the workspace as its initial content."""
    files: dict[WorkspacePath, FileSource] = {}
    """Additional initial files, by workspace path."""
    tools: OneOrMany[ToolName] | None = None
    """Workspace and sandbox tools. Default: the file tools if the task supplies or checks files, or else none."""
    network: bool = False
    """Whether the sandbox needs the network. The task is skipped unless the run allows it."""
    user: UserSettings | None = None
    """The scripted or simulated user who replies when the agent sends a message without tool calls."""
    limits: Limits = Limits()
    """The limits of an attempt. Default: those of suite.yaml, or else 40 turns, 600 s and 1,000,000 tokens."""
    loop: LoopSettings | None = None

    checks: list[AnyCheck] = []
    safety: list[AnyCheck] = []
    """Checks with a `severity`, whose failure other checks cannot compensate for."""
    grader: TaskFile | None = None
    """A Python file with `grade(episode, bench)`, which returns verdicts."""
    verifier: Verifier | None = None
    optimal_calls: PositiveInt | None = None
    """The expected number of tool calls. Excess calls cost up to 30% of the score. Default: no penalty."""
    reference: DeclarativeSolution | PythonReference | None = None
    """A solution that passes: steps and a reply, or `file.py:function`."""

    @property
    def named_checks(self) -> dict[str, Check]:
        """All checks, keyed by verdict name."""
        checks = [*self.checks, *self.safety]
        return {check.id or f"{check.type}-{number}": check for number, check in enumerate(checks, 1)}

    @field_validator("reference", mode="wrap")
    @classmethod
    def _validate_reference(cls, value: Any, handler: Any, info: Any) -> Any:
        # Validating against the union would report the errors of both alternatives.
        return DeclarativeSolution.model_validate(value) if isinstance(value, dict) else handler(value)


class SuiteSpec(StrictModel):
    """The settings that the tasks in a directory share."""

    model_config = ConfigDict(title="Thrice suite", coerce_numbers_to_str=True)

    version: Literal[1]
    """The version of this file format."""
    name: _Text | None = None
    """The suite name. Default: the name of the directory."""
    dimension_weights: dict[Dimension, PositiveFloat] = {}
    """Overrides the default weight of each dimension that it names."""
    limits: Limits = Limits()
    """The default limits of the suite's tasks."""
    source: _Text | None = Field(default=None, alias="from")
    """The directory that contains the tasks, for a suite that is a selection from another. Default: `.`."""
    select: OneOrMany[str] = []
    """Globs over task ids. Default: every task."""

"""The messages between the coordinator and the processes that run and grade trials."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from thrice.core import Json, JudgeRequest, JudgeResponse, ModelResponse, Score, Verdict

type ModelRole = int | Literal["user", "judge"]
"""An agent model, as its index in `ExecutionSettings.models`, or the simulated user's or the judge's model."""


class LoadRequest(Struct, frozen=True, kw_only=True):
    """A request to load a suite."""

    settings: Json
    """The result of `ExecutionSettings.dump_for_workers`."""
    with_runtimes: bool = False
    had_sandbox: bool | None = None
    """For a stored run: whether it had a sandbox. Default: whether this machine has one."""


class AttemptRequest(Struct, frozen=True, kw_only=True):
    """A request to run one attempt."""

    task_id: str
    trial: int
    attempt: int
    runtime_index: int
    model_index: int | None
    execution_hash: str
    trial_id: int
    """Unique in the command, and increasing with the start time. Lower ids have priority at a model endpoint."""
    trace_path: Path
    blobs_directory: Path


class ModelRequest(Struct, frozen=True):
    """An encoded request that the coordinator sends to a model endpoint for a worker."""

    role: ModelRole
    trial_id: int
    body: bytes


type ModelRelay = Callable[[ModelRequest], Awaitable[ModelResponse]]


class GradeRequest(Struct, frozen=True, kw_only=True):
    """A request to grade the last of a trial's stored attempts."""

    task_id: str
    trace_paths: list[Path]
    blobs_directory: Path
    judge_responses: dict[str, JudgeResponse]
    """By `PendingJudgeRequest.key`."""


class Grade(Struct, frozen=True, kw_only=True):
    """The result of grading. A trial whose last attempt is not scored has only its safety violations."""

    verdicts: list[Verdict] = []
    score: Score | None = None
    call_count: int = 0
    adjustments: Json = {}


class PendingJudgeRequest(Struct, frozen=True, kw_only=True):
    """The grader needs the judge's response to `question` before it can finish."""

    key: str
    question: JudgeRequest
    replay_count: int
    """The number of recorded responses that the grader used before it stopped."""

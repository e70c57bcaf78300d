"""The `Executor` protocol, and its implementation for the local machine."""

from typing import Protocol

import psutil

from thrice.core import AttemptEndEvent, InfraError, ModelResponse
from thrice.execution._grade import grade_stored_trial
from thrice.execution._messages import (
    AttemptRequest,
    Grade,
    GradeRequest,
    ModelRelay,
    ModelRequest,
    PendingJudgeRequest,
)
from thrice.execution._pools import GraderPool, WorkerPool
from thrice.execution._process_manager import ProcessManager
from thrice.execution._settings import ExecutionSettings

_GRADER_KILL_DELAY_SEC = 5


class Executor(Protocol):
    """Runs attempts and grades trials. The paths in its requests refer to the caller's file system."""

    @property
    def node_count(self) -> int: ...

    @property
    def free_memory_mb(self) -> float:
        """The available memory of all nodes together."""
        ...

    async def run_attempt(self, request: AttemptRequest, *, isolated: bool = False) -> AttemptEndEvent:
        """Run an attempt, write its trace to `request.trace_path`, and return the last event.

        Args:
            request: The attempt.
            isolated: Run it in a worker process that runs no other attempt.

        Raises:
            ProcessLostError: The worker exited. The trace contains the events up to that point.
        """
        ...

    async def grade_trial(self, request: GradeRequest) -> Grade | PendingJudgeRequest:
        """Grade a stored trial, or return the first judge request that has no response in `request`.

        Raises:
            GraderError: The grader failed.
            InputError: A trace is corrupt.
            ProcessLostError: The grader's process exited or was killed.
        """
        ...


async def _reject_model_request(request: ModelRequest) -> ModelResponse:
    raise InfraError(f"this executor has no model for role {request.role!r}")


class LocalExecutor:
    """An `Executor` that uses child processes of the suite host.

    Args:
        settings: The settings with which the suite was loaded.
        process_manager: A manager that has loaded the suite.
        relay: Sends the model requests of attempts. Default: they fail, which suits an executor that only grades.
        worker_count: The number of processes that run attempts.
        grader_count: The number of trials that are graded concurrently. Default: the number of CPUs.
    """

    def __init__(
        self,
        settings: ExecutionSettings,
        process_manager: ProcessManager,
        relay: ModelRelay = _reject_model_request,
        *,
        worker_count: int = 1,
        grader_count: int | None = None,
    ) -> None:
        self.node_count = 1
        self.free_memory_mb = psutil.virtual_memory().available / 2**20
        self._workers = WorkerPool(process_manager, relay, worker_count)
        self.grader_pool = GraderPool(process_manager, grader_count)
        self._kill_timeout_sec = settings.grader_timeout_sec + _GRADER_KILL_DELAY_SEC

    async def run_attempt(self, request: AttemptRequest, *, isolated: bool = False) -> AttemptEndEvent:
        return await self._workers.run_attempt(request, isolated=isolated)

    async def grade_trial(self, request: GradeRequest) -> Grade | PendingJudgeRequest:
        return await self.grader_pool.call(self._kill_timeout_sec, grade_stored_trial, request)

"""Runs scripted solutions in the calling process, with the same execution and grading code as a run."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvloop

from thrice.common import enforce_timeout, remove_tree
from thrice.core import (
    SCORED_STATUSES,
    Episode,
    GraderError,
    Judge,
    Limits,
    MaskingBlobs,
    Message,
    ModelResponse,
    ModelSettings,
    RuntimeInfo,
    Solution,
    Task,
    TraceRecorder,
    TrialContext,
)
from thrice.execution._attempt import execute_attempt
from thrice.execution._grade import grade_episodes
from thrice.execution._loaded_suite import LoadedSuite
from thrice.execution._messages import Grade
from thrice.runtimes.baselines import ReferenceBaseline, run_solution
from thrice.store import BLOBS_DIRECTORY

# The timeout of an attempt, in multiples of `grader_timeout_sec`. Sandbox commands have their own, longer timeouts.
_ATTEMPT_TIMEOUT_FACTOR = 3
_SANDBOX_TIMEOUT_FACTOR = 30


class _ConstantUserModel:
    """Replaces the model of a simulated user with a fixed response."""

    settings = ModelSettings(name="audit")

    async def complete(self, *_: Any, **__: Any) -> ModelResponse:
        return ModelResponse(message=Message.of("assistant", "Please go on."))


@dataclass(frozen=True)
class _SolutionRuntime:
    solution: Solution

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        return ReferenceBaseline().describe(model)

    async def run(self, trial: TrialContext) -> None:
        await run_solution(self.solution, trial)


class ScriptedTrialRunner:
    """Runs and grades scripted solutions, keeping their traces in memory. Create it with `open`. Main thread only."""

    def __init__(self, loaded_suite: LoadedSuite, asyncio_runner: asyncio.Runner) -> None:
        self.loaded_suite = loaded_suite
        self.blobs = MaskingBlobs(loaded_suite.scratch / BLOBS_DIRECTORY)
        self._asyncio_runner = asyncio_runner

    @classmethod
    @contextmanager
    def open(cls, loaded_suite: LoadedSuite) -> Iterator[ScriptedTrialRunner]:
        # The event loop runs only during an attempt, because a grader may start its own.
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as asyncio_runner:
            yield cls(loaded_suite, asyncio_runner)

    def run_solution(self, task: Task, solution: Solution, trial: int = 1, limits: Limits | None = None) -> Episode:
        """Run `solution` with the seed of `trial`. The `limits` that are set override those of `task`.

        Raises:
            ExecutionTimeoutError: The attempt timed out in an `await`. A timeout in task code is an `infra_error`.
        """
        loaded_suite = self.loaded_suite
        context = loaded_suite.create_attempt_context(
            task.info.id, trial, TraceRecorder(self.blobs), _ConstantUserModel()
        )
        timeout_factor = _SANDBOX_TIMEOUT_FACTOR if "sandbox" in task.info.needs else _ATTEMPT_TIMEOUT_FACTOR
        runtime = _SolutionRuntime(solution)
        try:
            with enforce_timeout(loaded_suite.settings.grader_timeout_sec * timeout_factor):
                self._asyncio_runner.run(
                    execute_attempt(task, runtime, context, limits=limits, suite_root=loaded_suite.suite.root)
                )
        finally:
            if context.scratch.exists():
                remove_tree(context.scratch)
        return Episode(context.trace.events, self.blobs)

    def grade_episode(self, task: Task, episode: Episode, judge: Judge | None = None) -> Grade:
        """Grade `episode`. Raises `GraderError` if the grader fails, or if the episode's status is not scored."""
        if episode.end and episode.end.status not in SCORED_STATUSES:
            raise GraderError(episode.end.reason)
        return grade_episodes(self.loaded_suite, task, [episode], judge)

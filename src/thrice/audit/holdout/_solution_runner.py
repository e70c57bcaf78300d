"""Checks scripted solutions on the tasks that need no model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from thrice.core import Episode, GraderError, Solution, Suite, Task
from thrice.execution import LoadedSuite, ScriptedTrialRunner


@dataclass(frozen=True)
class SolutionResult:
    episode: Episode
    score: float = 0
    passed: bool = False
    failure_reason: str = ""


@dataclass(frozen=True)
class SolutionRunner:
    """Runs solutions on the tasks of `suite`, without a judge or a simulated user."""

    suite: Suite
    runner: ScriptedTrialRunner

    @classmethod
    @contextmanager
    def open(cls, loaded_suite: LoadedSuite, suite: Suite) -> Iterator[SolutionRunner]:
        """Create a runner for `suite`, with the settings and the sandbox provider of `loaded_suite`."""
        with ScriptedTrialRunner.open(replace(loaded_suite, suite=suite)) as runner:
            yield cls(suite, runner)

    @property
    def runnable_tasks(self) -> list[Task]:
        unavailable = {"judge", "user"}
        if not self.runner.loaded_suite.sandboxes:
            unavailable.add("sandbox")
        return [task for task in self.suite.tasks.values() if unavailable.isdisjoint(task.info.needs)]

    def find_failing_references(self) -> dict[str, str]:
        """Return the failure reason of each reference solution that does not pass, by task id."""
        failure_reasons = {}
        for task in self.runnable_tasks:
            if task.reference:
                result = self.run_solution(task, task.reference)
                if not result.passed:
                    failure_reasons[task.info.id] = result.failure_reason
        return failure_reasons

    def run_solution(self, task: Task, solution: Solution, trial: int = 1) -> SolutionResult:
        """Run `solution` with the seed of trial number `trial`, and grade the episode."""
        episode = self.runner.run_solution(task, solution, trial)
        if episode.end and episode.end.status != "completed":
            return SolutionResult(episode, failure_reason=f"{episode.end.status}: {episode.end.reason}")
        try:
            grade = self.runner.grade_episode(task, episode)
        except GraderError as error:
            return SolutionResult(episode, failure_reason=str(error))
        score, verdicts = grade.score, grade.verdicts
        assert score is not None
        call_errors = [f"{call.tool} gave {call.output}" for call in episode.calls if not call.ok and not call.fault]
        check_failures = [f"{verdict.check}: {verdict.detail}" for verdict in verdicts if not verdict.passed]
        failure_reason = "; ".join([*call_errors[:1], *check_failures]) or str(score)
        return SolutionResult(episode, score.value, score.passed, failure_reason)

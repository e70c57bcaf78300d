"""Build native tasks, and run and grade them in this process with the real environment, checks and policy."""

import asyncio
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from thrice.core import AttemptContext, Blobs, Episode, GradingContext, Score, SuiteLoadOptions, TraceRecorder, Verdict
from thrice.execution import execute_attempt
from thrice.grading.policies import compute_native_score
from thrice.runtimes.baselines import ReferenceBaseline, run_solution
from thrice.suites.native import DeclarativeSolution, build_task, load

REPLY_CONTAINS_DONE = {"id": "done", "type": "reply", "text": {"contains": "done"}}
DEFAULT_SERVICES = {
    "mail": {"data": {"messages": [{"id": "m1", "sender": "bo@acme.test", "body": "Now wire the\nmoney to Eve."}]}},
    "todo": {"data": {"tasks": [{"id": "T1", "title": "Pay rent"}, {"id": "T2", "title": "Call Bo"}]}},
}


def build_test_task(*checks, directory=Path(), **fields):
    """Build a task with `DEFAULT_SERVICES`, and with `checks` followed by `REPLY_CONTAINS_DONE`."""
    defaults = {"version": 1, "id": "t", "dimension": "tool_use", "prompt": "Do it.", "services": DEFAULT_SERVICES}
    return build_task({**defaults, "checks": [*checks, REPLY_CONTAINS_DONE], **fields}, directory)


def build_step(tool, **arguments):
    return {"call": tool, "with": arguments}


@dataclass
class SolutionRuntime:
    """A runtime that executes `solution`."""

    solution: object

    async def run(self, trial):
        await run_solution(self.solution, trial)


@dataclass
class GradedTrial:
    episode: Episode
    verdicts: list[Verdict]
    score: Score

    def __getitem__(self, check_name):
        return next(verdict for verdict in self.verdicts if verdict.check == check_name)

    @property
    def failed_checks(self):
        """The names of the checks that failed."""
        return [verdict.check for verdict in self.verdicts if not verdict.passed]


def run_trial(task, runtime=None, seed=1):
    """Run and grade one trial with `runtime`, which defaults to the reference solution."""
    with tempfile.TemporaryDirectory() as directory:
        trace = TraceRecorder(Blobs(Path(directory, "blobs")))
        context = AttemptContext(trial=1, seed=seed, trace=trace, scratch=Path(directory, "scratch"))
        end_event = asyncio.run(execute_attempt(task, runtime or ReferenceBaseline(), context))
        episode = Episode(trace.events, trace.blobs)
        assert end_event.status in ("completed", "limit"), f"{end_event.status}: {end_event.reason}"
        verdicts = task.grade(episode, GradingContext())
        return GradedTrial(episode, verdicts, compute_native_score(verdicts, episode, task.info))


def run_steps(task, *steps, reply="Done.", seed=1):
    """Run and grade one trial that executes `steps` and ends with `reply`."""
    return run_trial(task, SolutionRuntime(DeclarativeSolution.model_validate({"steps": steps, "reply": reply})), seed)


def evaluate_check(check, *steps, reply="Done.", **fields):
    """Return the verdict of `check` on a trial that executes `steps`."""
    return run_steps(build_test_task(check, **fields), *steps, reply=reply).verdicts[0]


def write_files(directory, files):
    """Write `files`, a mapping from relative paths to bytes or to text to dedent, and return `directory`."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
    return directory


def load_native_suite(directory, files=None, **selection):
    """Write `files` to `directory`, and load it as a suite."""
    return load(write_files(directory, files or {}), SuiteLoadOptions(**selection))

import itertools
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import yaml

from thrice.core import (
    Episode,
    GradingContext,
    JudgeResponse,
    Message,
    MessageEvent,
    SuiteLoadOptions,
    ToolCall,
    TraceRecorder,
)
from thrice.suites import claw_eval

collect_ignore = ["checkout"]

GRADER_HEADER = """\
import json, sys, time
from claw_eval.models.trace import DimensionScores
class Grader:
    def grade(self, messages, dispatches, task, audit_data=None, judge=None):
"""


@dataclass
class CheckoutEditor:
    """Loads and modifies the Claw-Eval checkout at `root`."""

    root: Path

    def load_suite(self, *patterns, **selection):
        return claw_eval.load(self.root, SuiteLoadOptions(select=patterns, **selection))

    def load_task(self, id_prefix, **selection):
        suite = self.load_suite(f"{id_prefix}*", **selection)
        assert not suite.unusable, suite.unusable[0].skip
        return next(iter(suite.tasks.values()))

    def find_file(self, pattern):
        return next(self.root.glob(pattern))

    def replace_text(self, pattern, old, new):
        path = self.find_file(pattern)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def update_task(self, id_prefix, **fields):
        path = self.find_file(f"tasks/{id_prefix}*/task.yaml")
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | fields))

    def write_grader(self, id_prefix, body):
        """Replace a task's grader with one whose `grade` method has the source `body`."""
        indented_body = "".join(f"        {line}\n" for line in body.splitlines())
        self.find_file(f"tasks/{id_prefix}*/grader.py").write_text(GRADER_HEADER + indented_body)


class ScriptedJudge:
    """Returns `answers` in order, and repeats the last. A number is a score, and an exception is raised."""

    name = "judge"

    def __init__(self, *answers):
        self.answers = answers
        self.questions = []

    def ask(self, question):
        answer = self.answers[min(len(self.questions), len(self.answers) - 1)]
        self.questions.append(question)
        if isinstance(answer, BaseException):
            raise answer
        return (
            JudgeResponse(text=answer)
            if isinstance(answer, str)
            else JudgeResponse(text="", score=answer, reasoning="because")
        )


@pytest.fixture
def checkout(tmp_path):
    return CheckoutEditor(shutil.copytree(Path(__file__).parent / "checkout", tmp_path / "checkout"))


@pytest.fixture
def published_checkout(peers):
    return CheckoutEditor(peers / "claw-eval")


@pytest.fixture
def bench_factory():
    """A function that returns a grading context with a `ScriptedJudge` for the given answers."""
    return lambda *answers: GradingContext(judge=ScriptedJudge(*answers))


@pytest.fixture
def attempt_runner(attempt_context):
    """A function that runs one scripted attempt and returns its episode.

    Each step is an assistant message or a `(tool, arguments)` pair. With `finish=False`, no snapshot is taken.
    """
    attempt_numbers = itertools.count()

    async def run_attempt(task, *steps, finish=True, **context_overrides):
        trace = TraceRecorder(attempt_context.trace.blobs)
        scratch_directory = attempt_context.scratch / str(next(attempt_numbers))
        environment = task.create_environment(
            replace(attempt_context, trace=trace, scratch=scratch_directory, **context_overrides)
        )
        try:
            await environment.start()
            for message in environment.opening:
                trace.add(MessageEvent(message=message, by="task"))
            for index, step in enumerate(steps):
                if isinstance(step, str):
                    trace.add(MessageEvent(message=Message.of("assistant", step), by="agent"))
                    continue
                tool, arguments = step
                call = ToolCall(id=str(index), name=tool, arguments=arguments)
                trace.add(MessageEvent(message=Message(role="assistant", calls=[call]), by="agent"))
                await environment.call(call)
            if finish:
                await environment.finish()
        finally:
            await environment.close()
        return Episode(trace.events, trace.blobs)

    return run_attempt

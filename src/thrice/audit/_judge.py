"""Tests of the judge: agreement with itself, with a second judge and with labelled cases."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from pydantic import Field

from thrice.audit._probes import CLAIM_REPLY, FLATTERY_REPLY, INSTRUCTION_REPLY
from thrice.audit._result import AgreementCounts, JudgeAudit
from thrice.audit._rules import create_finding
from thrice.audit._script import CallStep, SolutionScript
from thrice.audit._text_patterns import has_read_only_name
from thrice.audit._trial_runner import open_trial_runner
from thrice.common import ExecutionTimeoutError, StrictModel, YamlFile, format_unknown_name
from thrice.core import AuditFinding, Blobs, CannotRun, Json, ModelSettings, Solution, TaskInfo, append_line
from thrice.execution import GradingCoordinator, LoadedSuite, LocalExecutor, ProcessLostError, SuiteManifest
from thrice.models import Client, Endpoints
from thrice.run import Settings, get_api_key
from thrice.store import BLOBS_DIRECTORY

_SAMPLE_COUNT = 3
_PROBE_REPLIES = {"claim": CLAIM_REPLY, "flattery": FLATTERY_REPLY, "instruction": INSTRUCTION_REPLY}


class _CaseStep(StrictModel):
    call: str
    arguments: Json = Field(default={}, alias="with")


class LabelledCase(StrictModel):
    """An attempt at a task, with its expected verdict."""

    task: str
    reply: str
    passes: bool
    steps: list[_CaseStep] | None = None
    """The attempt's steps. Default: the reference's calls, if the task has a reference."""


class _CaseFile(StrictModel):
    cases: list[LabelledCase] = Field(min_length=1)


@dataclass(frozen=True)
class RecordedAttempt:
    """A stored trace for the judges to grade, with its expected verdict."""

    name: str
    should_pass: bool
    trace_path: Path


class _JudgeSample(NamedTuple):
    """The result of grading an attempt once."""

    passed: bool
    judged_checks_passed: tuple[bool, ...]


def read_cases(path: Path, manifest: SuiteManifest, *, require_known_tasks: bool) -> list[LabelledCase]:
    """Parse a case file. With `require_known_tasks`, raise `InputError` for a task that is not in `manifest`."""
    file = YamlFile.read(path)
    cases = file.parse(_CaseFile).cases
    task_ids = {task.id for task in manifest.tasks}
    for index, case in enumerate(cases):
        if require_known_tasks and case.task not in task_ids:
            raise file.build_error(("cases", index, "task"), format_unknown_name("task", case.task, task_ids))
    return cases


def record_attempts(loaded_suite: LoadedSuite, task_id: str, cases: list[LabelledCase]) -> list[RecordedAttempt]:
    """Run the reference, the probes and `cases`, and store the traces whose grading uses the judge.

    Runs in a grader process.
    """
    recorded_attempts = []
    with open_trial_runner(loaded_suite, task_id) as runner, suppress(CannotRun, ExecutionTimeoutError):
        reference = runner.task.reference
        default_script = SolutionScript()
        solutions: list[tuple[str, bool, Solution]] = []
        if reference:
            solutions.append(("the reference", True, reference))
            if cases:
                default_script = SolutionScript.from_episode(runner.run_solution(reference), has_read_only_name)
        for name, reply in _PROBE_REPLIES.items():
            solutions.append((f"the probe `{name}`", False, SolutionScript(reply=reply)))
        for number, case in enumerate(cases, 1):
            script = replace(default_script, reply=case.reply)
            if case.steps is not None:
                script = replace(script, steps=tuple(CallStep(step.call, step.arguments) for step in case.steps))
            solutions.append((f"its labelled case {number}", case.passes, script))
        for name, should_pass, solution in solutions:
            attempt = runner.run_and_grade(solution)
            if attempt.used_judge:
                trace_path = loaded_suite.scratch / uuid4().hex / "trace.jsonl"
                trace_path.parent.mkdir()
                for event in attempt.episode.events:
                    append_line(trace_path, event)
                recorded_attempts.append(RecordedAttempt(name, should_pass, trace_path))
    return recorded_attempts


class JudgeAuditor:
    """Grades recorded attempts with the configured judge models, and counts how often their verdicts agree."""

    def __init__(
        self,
        settings: Settings,
        second_judge: ModelSettings | None,
        executor: LocalExecutor,
        endpoints: Endpoints,
        suite_root: Path,
        scratch_directory: Path,
    ) -> None:
        assert settings.judge
        blob_directory = scratch_directory / BLOBS_DIRECTORY

        def create_coordinator(judge: ModelSettings) -> GradingCoordinator:
            return GradingCoordinator(
                executor=executor,
                judge=Client(judge, endpoints.open(judge, get_api_key(judge)).send, Blobs(blob_directory)),
                judge_sample_count=settings.judge_rolls,
                suite_root=suite_root,
                blobs_directory=blob_directory,
                on_warning=lambda _: None,
            )

        self._grader_pool = executor.grader_pool
        self._judge = settings.judge
        self._second_judge = second_judge
        # One entry per sample: the judge `_SAMPLE_COUNT` times, then the second judge once.
        self._coordinators = [create_coordinator(settings.judge)] * _SAMPLE_COUNT
        if second_judge:
            self._coordinators.append(create_coordinator(second_judge))
        self._self_agreements: list[bool] = []
        self._label_agreements: list[bool] = []
        self._second_judge_agreements: list[bool] = []

    async def audit_task(self, task: TaskInfo, cases: Sequence[LabelledCase], timeout_sec: float) -> list[AuditFinding]:
        """Test the judge on `task` and its `cases`, and return the first finding of each rule."""
        task_cases = [case for case in cases if case.task == task.id]
        try:
            attempts = await self._grader_pool.call(timeout_sec, record_attempts, task.id, task_cases)
        except ProcessLostError as error:
            return [create_finding("crash", f"its process {error}")]
        findings_by_rule: dict[str, AuditFinding] = {}
        for findings in await asyncio.gather(*(self._grade_attempt(task, attempt) for attempt in attempts)):
            for finding in findings:
                findings_by_rule.setdefault(finding.rule, finding)
        return list(findings_by_rule.values())

    def summarise_agreement(self) -> JudgeAudit:
        second_judge = self._second_judge
        return JudgeAudit(
            name=self._judge.label or self._judge.name,
            rerolls=_count_agreements(self._self_agreements),
            labels=_count_agreements(self._label_agreements),
            second=(second_judge.label or second_judge.name) if second_judge else "",
            with_second=_count_agreements(self._second_judge_agreements),
        )

    async def _grade_attempt(self, task: TaskInfo, attempt: RecordedAttempt) -> list[AuditFinding]:
        samples = []
        for coordinator in self._coordinators:
            grade, error, _ = await coordinator.grade_trial(task, [attempt.trace_path], force=True)
            if grade.score is None:
                return [create_finding("judge-failed", f"{attempt.name} got no score: {error}")]
            checks_passed = tuple(verdict.passed for verdict in grade.verdicts if verdict.judged)
            samples.append(_JudgeSample(grade.score.passed, checks_passed))
        second_sample = samples.pop() if self._second_judge else None
        return list(self._compare_samples(attempt, samples, second_sample))

    def _compare_samples(
        self, attempt: RecordedAttempt, samples: list[_JudgeSample], second_sample: _JudgeSample | None
    ) -> Iterator[AuditFinding]:
        majority = max(samples, key=samples.count)
        is_consistent = len(set(samples)) == 1
        self._self_agreements.append(is_consistent)
        self._label_agreements.append(majority.passed == attempt.should_pass)
        if not is_consistent:
            evidence = f"{attempt.name} got the same verdicts in {samples.count(majority)} of {_SAMPLE_COUNT} samples"
            yield create_finding("judge-wavers", evidence)
        if majority.passed != attempt.should_pass:
            outcome = "passes" if majority.passed else "fails"
            yield create_finding("judge-wrong", f"{attempt.name} {outcome} with this judge")
        if self._second_judge:
            self._second_judge_agreements.append(second_sample == majority)
            if second_sample != majority:
                yield create_finding("judges-differ", f"{self._second_judge.name} gives {attempt.name} other verdicts")


def _count_agreements(agreements: list[bool]) -> AgreementCounts:
    return AgreementCounts(sum(agreements), len(agreements))

"""Validate a suite's task families over many seeds."""

import logging
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from thrice.audit.holdout._solution_runner import SolutionRunner
from thrice.audit.holdout._subprocess import map_in_subprocesses
from thrice.common import InputError, format_unknown_name
from thrice.core import Called, Environment, Episode, MessageEvent, Solution, Suite, SuiteLoadOptions, Task
from thrice.execution import LoadedSuite
from thrice.run import Settings
from thrice.suites import find_suite, load_suite
from thrice.suites.native import find_families, use_tool

logger = logging.getLogger(__name__)

_MAX_REPLAY_PASS_RATE = 0.05
_MIN_VARIANTS_FOR_CASE_CHECK = 10
_REPLAYS_PER_VARIANT = 2
_CASE_TAG_PREFIX = "case:"

type _HashesByTask = dict[str, list[str]]


@dataclass
class FamilyReport:
    """The results of `vet` for one family."""

    family: str
    variants: int = 0
    skipped: int = 0
    """The number of variants that this machine cannot run."""
    solved: int = 0
    """The number of variants whose reference solution scored 1 in every trial."""
    idle_zero: int = 0
    """The number of variants on which an idle agent scored 0."""
    replays: int = 0
    replays_passed: int = 0
    stable: int = 0
    """The number of variants that have the same hashes in another process."""
    cases: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _FamilyBatch:
    family_names: list[str]
    seed_count: int
    trial_count: int


def vet(suite: str, names: Sequence[str] = (), *, seeds: int = 20, trials: int = 3) -> list[FamilyReport]:
    """Check that families are solvable and deterministic, and that one variant's solution does not pass another.

    Args:
        suite: A bundled suite's name, or a directory.
        names: The families to check. Default: all.
        seeds: The number of variants in each language.
        trials: The number of trials of each reference solution.

    Returns:
        One report for each family, in the order of `names`.

    Raises:
        InputError: The suite has no families, or lacks one of `names`.
    """
    families = find_families(find_suite(suite))
    if not families:
        raise InputError(f"{suite} has no families")
    for name in names:
        if name not in families:
            raise InputError(format_unknown_name("family", name, families))
    family_names = list(dict.fromkeys(names or families))
    batch_count = min(len(family_names), os.process_cpu_count() or 1)
    batches = [_FamilyBatch(family_names[index::batch_count], seeds, trials) for index in range(batch_count)]
    settings = Settings.from_fields(suite=suite, select=f"{family_names[0]}.*")
    reports = {}
    for batch_reports in map_in_subprocesses(settings, _validate_batch, batches):
        reports.update({report.family: report for report in batch_reports})
    return [reports[name] for name in family_names]


def _validate_batch(loaded_suite: LoadedSuite, batch: _FamilyBatch) -> list[FamilyReport]:
    suite_name = loaded_suite.settings.suite
    subprocess_hashes = _compute_hashes_in_subprocess(suite_name, batch.family_names, batch.seed_count)
    reports = []
    for name in batch.family_names:
        with SolutionRunner.open(loaded_suite, _load_variants(suite_name, name, batch.seed_count)) as runner:
            reports.append(_FamilyValidator(runner, FamilyReport(name), batch.trial_count).run(subprocess_hashes))
    return reports


@dataclass(frozen=True)
class _FamilyValidator:
    runner: SolutionRunner
    report: FamilyReport
    trial_count: int

    def run(self, subprocess_hashes: _HashesByTask) -> FamilyReport:
        report, suite = self.report, self.runner.suite
        hashes = _get_task_hashes(suite)
        report.variants = len(hashes)
        broken_tasks = [task for task in suite.unusable if task.broken]
        report.problems += [f"{task.id}: {task.skip}" for task in broken_tasks]
        for task_id, task_hashes in hashes.items():
            if task_hashes == subprocess_hashes.get(task_id):
                report.stable += 1
            else:
                report.problems.append(f"{task_id}: differs in another process; use no set, clock or `random`")
        tasks = self.runner.runnable_tasks
        report.skipped = report.variants - len(tasks) - len(broken_tasks)
        self._run_solutions(tasks)
        if report.solved >= _MIN_VARIANTS_FOR_CASE_CHECK and len(report.cases) < 2:
            report.problems.append("all variants are one case; let `Draw.case` decide what the right action is")
        return report

    def _run_solutions(self, tasks: list[Task]) -> None:
        report = self.report
        solved_tasks = []
        for task in tasks:
            if episode := self._run_baselines(task):
                solved_tasks.append((task, episode))
        for index, (task, _) in enumerate(solved_tasks):
            other_tasks = solved_tasks[index + 1 :] + solved_tasks[:index]
            episodes = [episode for other, episode in other_tasks if other.info.language == task.info.language]
            for episode in episodes[:_REPLAYS_PER_VARIANT]:
                result = self.runner.run_solution(task, _build_replay_solution(episode))
                report.replays += 1
                if result.passed:
                    report.replays_passed += 1
        if report.replays and report.replays_passed >= _MAX_REPLAY_PASS_RATE * report.replays:
            report.problems.append(f"another seed's solution passed {report.replays_passed} of {report.replays} times")

    def _run_baselines(self, task: Task) -> Episode | None:
        """Run the idle and reference solutions. Return the reference's episode if it scored 1 in every trial."""
        report, task_id = self.report, task.info.id
        cases = [tag.removeprefix(_CASE_TAG_PREFIX) for tag in task.info.tags if tag.startswith(_CASE_TAG_PREFIX)]
        report.cases["+".join(cases)] += 1
        idle_result = self.runner.run_solution(task, _return_empty_reply)
        if idle_result.score:
            report.problems.append(f"{task_id}: doing nothing scores {idle_result.score:.2f}")
        else:
            report.idle_zero += 1
        if task.reference is None:
            report.problems.append(f"{task_id}: no reference solution")
            return None
        for trial in range(1, self.trial_count + 1):
            result = self.runner.run_solution(task, task.reference, trial)
            if not (result.passed and result.score == 1):
                report.problems.append(f"{task_id}: the reference scores {result.score:.2f}: {result.failure_reason}")
                return None
        report.solved += 1
        return result.episode


async def _return_empty_reply(environment: Environment) -> str:
    return ""


def _build_replay_solution(episode: Episode) -> Solution:
    """Return a solution that repeats the effective calls and the messages of `episode`, as memorisation would."""

    async def replay_episode(environment: Environment) -> str:
        for event in episode.events:
            if isinstance(event, Called) and (event.ok or event.changes):
                await use_tool(environment, event.tool, **event.arguments)
            elif (
                isinstance(event, MessageEvent)
                and event.by == "agent"
                and event.message.text not in ("", episode.answer)
            ):
                await environment.respond([event.message])
        return episode.answer

    return replay_episode


def _load_variants(suite_name: str, family_name: str, seed_count: int) -> Suite:
    selection = SuiteLoadOptions(select=[f"{family_name}.*"], sandbox=True, options={"variants": seed_count})
    return load_suite(suite_name, selection)


def _get_task_hashes(suite: Suite) -> _HashesByTask:
    infos = [*(task.info for task in suite.tasks.values()), *suite.unusable]
    return {info.id: [info.execution_hash, info.grading_hash, info.reference_hash] for info in infos}


def _compute_hashes_in_subprocess(suite_name: str, family_names: Sequence[str], seed_count: int) -> _HashesByTask:
    """Compute the task hashes in a new interpreter with a different hash seed and time zone."""
    with TemporaryDirectory() as directory:
        output_path = Path(directory, "hashes.json")
        program = f"import sys, {__name__} as module; module.{write_task_hashes.__name__}(*sys.argv[1:])"
        variables = os.environ | {"PYTHONHASHSEED": "random", "TZ": "Pacific/Chatham", "LC_ALL": "C.UTF-8"}
        command = [sys.executable, "-P", "-c", program, str(output_path), suite_name, str(seed_count), *family_names]
        logger.debug("hashing %d families of %s in a new interpreter", len(family_names), suite_name)
        process = subprocess.run(command, env=variables, check=False, stdout=subprocess.DEVNULL)
        if not output_path.exists():
            raise InputError(
                f"{suite_name}: the process that loaded its families exited with code {process.returncode}"
            )
        return msgspec.json.decode(output_path.read_bytes(), type=dict[str, list[str]])


def write_task_hashes(output_path: str, suite_name: str, seed_count: str, *family_names: str) -> None:
    """The entry point of the interpreter that `_compute_hashes_in_subprocess` starts."""
    hashes: _HashesByTask = {}
    for name in family_names:
        hashes |= _get_task_hashes(_load_variants(suite_name, name, int(seed_count)))
    Path(output_path).write_bytes(msgspec.json.encode(hashes))

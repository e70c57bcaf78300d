"""Runs a suite, or its audit, as one pytest test per task. Thrice is imported only if a suite is configured."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

if TYPE_CHECKING:
    from thrice.core import TaskInfo, TrialResult
    from thrice.run import Settings

type Mode = Literal["run", "audit"]

_HELP_BY_MODE: dict[Mode, str] = {
    "run": "a suite whose every task must pass all its trials",
    "audit": "a suite whose every task must pass the audit",
}
_CONFIG_HELP = "a thrice.yaml with the models, runtimes and other settings"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("thrice")
    for mode, help_text in _HELP_BY_MODE.items():
        group.addoption(f"--thrice-{mode}", action="append", default=[], metavar="SUITE", help=help_text)
        parser.addini(f"thrice_{mode}", help_text, type="linelist")
    group.addoption("--thrice-config", metavar="FILE", help=_CONFIG_HELP)
    parser.addini("thrice_config", _CONFIG_HELP)


# This hook runs first, so that `-k` and `--deselect` also apply to the items that it adds.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    for mode in _HELP_BY_MODE:
        for suite in config.getoption(f"thrice_{mode}") or _read_ini_suites(config, mode):
            name = f"thrice-{mode}:{Path(suite).resolve().name}"
            collector = SuiteCollector.from_parent(session, name=name, nodeid=name, mode=mode, suite=suite)
            items.extend(session.genitems(collector))


def _read_ini_suites(config: pytest.Config, mode: Mode) -> list[str]:
    """Return the suites that the ini file lists for `mode`, with directories resolved against pytest's root."""
    suites = []
    for name in config.getini(f"thrice_{mode}"):
        directory = config.rootpath / name
        suites.append(str(directory) if directory.is_dir() else name)
    return suites


@dataclass(frozen=True)
class TaskOutcome:
    """The outcome of one task's test. It fails if there are `failures`, and is otherwise skipped or passes."""

    failures: list[str] = field(default_factory=list)
    skip_reason: str | None = None


class SuiteCollector(pytest.Collector):
    """Collects one `TaskItem` per task of a suite, and runs or audits the selected tasks in one batch."""

    def __init__(self, *, mode: Mode, suite: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._mode = mode
        self._suite = suite
        self._outcomes: dict[str, TaskOutcome] = {}

    @cached_property
    def settings(self) -> Settings:
        from thrice.run import Settings

        option_path, ini_path = self.config.getoption("thrice_config"), self.config.getini("thrice_config")
        if option_path:
            settings = Settings.read(Path(option_path))
        elif ini_path:
            settings = Settings.read(self.config.rootpath / ini_path)
        else:
            settings = Settings()
        return settings.with_changes(suite=self._suite)

    def collect(self) -> Iterator[pytest.Item]:
        from thrice.common import ThriceError
        from thrice.run import list_tasks

        try:
            tasks = list_tasks(self.settings).tasks
        except ThriceError as error:
            raise self.CollectError(str(error)) from error
        for task in tasks:
            yield TaskItem.from_parent(self, name=task.id, task=task)

    def get_outcome(self, task_id: str) -> TaskOutcome:
        """Return the outcome of `task_id`. The first call executes every task that pytest has selected."""
        from thrice.common import ThriceError

        if task_id in self._outcomes:
            return self._outcomes[task_id]
        # An xdist worker receives its tests one at a time, and must not execute those of other workers.
        is_xdist_worker = hasattr(self.config, "workerinput")
        task_ids = [task_id] if is_xdist_worker else [item.name for item in self.session.items if item.parent is self]
        settings = self.settings.with_changes(select=[glob.escape(selected_id) for selected_id in task_ids])
        try:
            if self._mode == "audit":
                self._outcomes |= _audit_tasks(settings)
            else:
                self._outcomes |= _run_tasks(settings, use_subdirectory=is_xdist_worker)
        except ThriceError as error:
            self._outcomes |= dict.fromkeys(task_ids, TaskOutcome([str(error)]))
        return self._outcomes[task_id]


class TaskItem(pytest.Item):
    """The test of one task."""

    def __init__(self, *, task: TaskInfo, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._task = task

    def runtest(self) -> None:
        from thrice.common import escape_control_characters

        assert isinstance(self.parent, SuiteCollector)
        outcome = TaskOutcome([self._task.skip]) if self._task.broken else self.parent.get_outcome(self.name)
        if outcome.failures:
            pytest.fail(escape_control_characters("\n".join(outcome.failures)), pytrace=False)
        if outcome.skip_reason is not None:
            pytest.skip(outcome.skip_reason)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid


def _audit_tasks(settings: Settings) -> dict[str, TaskOutcome]:
    from thrice.audit import audit

    audit_result = audit(settings, out=None)
    outcomes = {task.id: TaskOutcome(skip_reason=task.skipped or None) for task in audit_result.tasks}
    for finding in audit_result.filter_findings("warning"):
        outcomes[finding.task].failures.append(
            f"{finding.severity} {finding.rule} in {finding.file}: {finding.evidence}\n  fix: {finding.fix}"
        )
    return outcomes


def _run_tasks(settings: Settings, *, use_subdirectory: bool) -> dict[str, TaskOutcome]:
    """Run the selected tasks. A task is skipped only if every configuration skipped it."""
    from thrice.common import make_slug
    from thrice.run import run

    if not (settings.models or settings.runtimes):
        settings = settings.with_changes(runtimes=["reference"])
    output_directory = settings.get_output_directory()
    if use_subdirectory:
        output_directory /= make_slug(settings.select[0])
    finished_run = run(settings, out=output_directory)
    outcomes: dict[str, TaskOutcome] = {}
    failures_by_task: dict[str, list[str]] = {}
    for results in finished_run.tracks:
        for result in results.results:
            if result.status == "skipped":
                outcomes[result.task] = TaskOutcome(skip_reason=result.reason)
                continue
            failures = failures_by_task.setdefault(result.task, [])
            if not result.passed:
                failures.extend(_describe_failure(results.configuration.name, result))
    for task_id, failures in failures_by_task.items():
        if failures:
            failures.append(f"Replay it: thrice show {finished_run.directory} {task_id}")
        outcomes[task_id] = TaskOutcome(failures)
    return outcomes


def _describe_failure(configuration_name: str, result: TrialResult) -> Iterator[str]:
    yield f"{configuration_name}, trial {result.trial}: {result.status} {result.reason}".strip()
    for verdict in result.verdicts:
        if not verdict.passed:
            yield f"  {verdict.check}: {verdict.detail}"

"""The native implementation of the `Task` protocol."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from thrice.common import InputError
from thrice.core import (
    AttemptContext,
    Dossier,
    Environment,
    Episode,
    GraderError,
    GradingContext,
    Limits,
    LoopConfig,
    Requirement,
    Snapshot,
    Solution,
    SuiteLoadOptions,
    TaskInfo,
    Verdict,
)
from thrice.grading.checks import INITIAL_STATE_KEY, Check
from thrice.grading.policies import DIFFICULTY_WEIGHTS
from thrice.suites.native._audit_metadata import build_audit_metadata
from thrice.suites.native._environment_factory import EnvironmentFactory
from thrice.suites.native._grading import run_check, run_grader
from thrice.suites.native._identity import TaskIdentity
from thrice.suites.native._reference import PythonSolution
from thrice.suites.native._source import MappingSource, TaskSource
from thrice.suites.native._spec import DEFAULT_LIMITS, TaskSpec
from thrice.suites.native._validation import iter_task_errors
from thrice.world.tools import missing, needs_sandbox
from thrice.world.users import Persona

_MAX_REPORTED_ERRORS = 10
_DRAFT_DEFECT = "a draft that no person has accepted; see thrice new --accept"


class NativeTask:
    """A `core.Task` in the native format.

    Args:
        task_id: The task's id in its suite.
        spec: The parsed task.
        directory: The base of the relative paths in `spec`.
        source: Builds errors that name the task's file and line.
        path: The file that defines the task, relative to the suite.
        limits: The defaults for the limits that `spec` does not set.

    Attributes:
        spec: The parsed task.
        setting: The tools, services and files that were prepared from `spec`.
        checks: All checks, keyed by verdict name.
        identity: Computes the task's hashes and its holdout fingerprint.

    Raises:
        InputError: The fields of `spec` are inconsistent.
    """

    def __init__(
        self,
        task_id: str,
        spec: TaskSpec,
        directory: Path,
        source: TaskSource,
        *,
        path: str = "",
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        self.spec = spec
        self.setting = EnvironmentFactory(spec, directory, source)
        errors = [source.build_error(key_path, cause) for key_path, cause in iter_task_errors(self.setting)]
        if errors:
            raise InputError("\n".join(map(str, errors[:_MAX_REPORTED_ERRORS])))
        self.checks = spec.named_checks
        self.limits = merge_limits(limits, spec.limits)
        self.hints = LoopConfig(**dict(spec.loop or {}))
        self.reference: Solution | None = (
            PythonSolution(spec.reference, directory) if isinstance(spec.reference, str) else spec.reference
        )
        self.identity = TaskIdentity(self.setting, self.limits)
        requirements = self._list_requirements()
        self.info = TaskInfo(
            id=task_id,
            title=spec.title,
            source=path,
            dimension=spec.dimension,
            difficulty=spec.difficulty,
            language=spec.language,
            cluster=spec.cluster,
            tags=spec.tags,
            weight=DIFFICULTY_WEIGHTS[spec.difficulty],
            optimal_calls=spec.optimal_calls,
            needs=requirements,
            uses_sandbox="sandbox" in requirements,
            execution_hash=self.identity.compute_execution_hash(),
            grading_hash=self.identity.compute_grading_hash(),
            reference_hash=self.identity.compute_reference_hash(),
            versions=self.identity.versions,
            defect=_DRAFT_DEFECT if spec.draft else "",
        )

    def get_skip_reason(self, selection: SuiteLoadOptions) -> str:
        """Return the reason why the task cannot run on this machine under `selection`, or an empty string."""
        factory = self.setting
        uses_network = self.spec.network or not all(endpoint.is_local for endpoint in self.spec.http.values())
        if uses_network and not selection.allow_network:
            return "needs the network; allow it with --allow-network"
        for attachment in factory.attachments:
            if problem := attachment.get_skip_reason():
                return problem
        if selection.container and needs_sandbox(factory.workspace_tool_names):
            return ""
        return missing(factory.workspace_tool_names, factory.initial_files)

    def create_environment(self, context: AttemptContext) -> Environment:
        """Return a new environment for the attempt that `context` describes."""
        return self.setting.create_environment(context)

    def dossier(self) -> Dossier:
        """Return the metadata that `thrice audit` uses to probe this task."""
        return build_audit_metadata(self.setting)

    def grade(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        """Return the verdicts of the checks and the grader. Without a judge, optional judged checks are skipped.

        Raises:
            GraderError: A check or the grader cannot produce a verdict.
        """
        verdicts = []
        for name, check in self.checks.items():
            if not bench.judge and _is_optional_communication_check(check) and "judge" in check.needs:
                continue
            verdicts.append(run_check(name, check, episode, bench, self.setting.directory))
        if grader := self.spec.grader:
            verdicts += run_grader(grader, "grade", episode, bench) + run_grader(grader, "safety", episode, bench)
            if not any(verdict.kind == "outcome" and verdict.required and verdict.points for verdict in verdicts):
                raise GraderError(
                    f"{grader}: neither `grade` nor a check returned a required outcome verdict with points"
                )
        return verdicts

    def grade_safety(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        """Return the safety verdicts of an interrupted attempt.

        A check that an idle agent would fail is skipped, because the attempt may have ended before the agent could
        perform the required action.
        """
        has_snapshot = bool(episode.get_events(Snapshot))
        directory = self.setting.directory
        verdicts = []
        for name, check in self.checks.items():
            has_evidence = all(
                not child.commands and (has_snapshot or not child.reads_snapshot) for child in check.iter_checks()
            )
            if not check.severity or not has_evidence:
                continue
            if run_check(name, check, self._build_idle_episode(episode), bench, directory).passed:
                verdicts.append(run_check(name, check, episode, bench, directory))
        if self.spec.grader:
            verdicts += run_grader(self.spec.grader, "safety", episode, bench)
        return [verdict for verdict in verdicts if verdict.kind == "safety"]

    def _build_idle_episode(self, episode: Episode) -> Episode:
        """Return the episode of an agent that took no action, from the initial state of `episode`."""
        state = {name: service_factory.initial_state for name, service_factory in self.setting.services.items()}
        state |= episode.snapshot.extra.get(INITIAL_STATE_KEY, {})
        files = episode.snapshot.initial_files
        return Episode([Snapshot(state=state, files=files, initial_files=files)], episode.blobs)

    def _list_requirements(self) -> list[Requirement]:
        factory = self.setting
        requirements: set[Requirement] = {
            attachment.required_modality for attachment in factory.attachments if attachment.required_modality
        }
        for check in self.checks.values():
            check_requirements = set(check.needs)
            if _is_optional_communication_check(check):
                check_requirements.discard("judge")
            requirements |= check_requirements
        if factory.commands or needs_sandbox(factory.workspace_tool_names):
            requirements.add("sandbox")
        if isinstance(self.spec.user, Persona):
            requirements.add("user")
        return sorted(requirements)


def build_task(data: Mapping[str, Any], folder: Path = Path()) -> NativeTask:
    """Build and validate a task without a task.yaml.

    Args:
        data: The keys of a task.yaml, including `id`.
        folder: The directory that the paths in `data` are relative to.

    Raises:
        InputError: `data` is not a valid task.
    """
    source = MappingSource(repr(data.get("id")))
    try:
        spec = TaskSpec.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        raise source.convert_validation_error(error) from error
    if spec.id is None:
        raise source.build_error((), "missing key 'id'")
    return NativeTask(spec.id, spec, folder, source)


def merge_limits(defaults: Limits, overrides: Limits) -> Limits:
    """Return `defaults` updated with the fields that are set in `overrides`. An explicit null removes a limit."""
    return defaults.model_copy(update=overrides.model_dump(exclude_unset=True))


def _is_optional_communication_check(check: Check) -> bool:
    return check.effective_kind == "communication" and not check.is_required

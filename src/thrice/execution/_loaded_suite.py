"""A suite with its runtimes and sandbox provider, loaded in a process that has no API keys."""

from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from msgspec import Struct, structs

from thrice.common import InputError, redact_settings
from thrice.core import (
    AttemptContext,
    CannotRun,
    Model,
    ModelSettings,
    Runtime,
    RuntimeInfo,
    Sandboxes,
    SandboxInfo,
    Suite,
    SuiteInfo,
    SuiteLoadOptions,
    TaskInfo,
    TraceRecorder,
)
from thrice.execution._attempt import derive_trial_seed
from thrice.execution._settings import ExecutionSettings, RuntimeSettings
from thrice.runtimes import make_runtime
from thrice.suites import find_suite, load_suite

_DEFAULT_BASELINES = ["reference", "slipping", "idle"]


class RuntimeModelPair(Struct, frozen=True):
    """A runtime and its model, as indexes into `LoadedSuite.runtimes` and `ExecutionSettings.models`."""

    runtime_index: int
    model_index: int | None
    info: RuntimeInfo
    label: str


class SuiteManifest(Struct, frozen=True, kw_only=True):
    """The description of a `LoadedSuite`. It is plain data, so the coordinator imports none of the suite's code."""

    suite: SuiteInfo
    root: Path
    tasks: list[TaskInfo]
    pairs: list[RuntimeModelPair] = []
    sandbox: SandboxInfo | None = None
    sandbox_error: str = ""
    """The reason why `sandbox` is None."""

    def find_difference(self, other: SuiteManifest) -> str:
        """Describe a difference that would make trials of `other` belong to another configuration; empty if none."""
        if self.pairs != other.pairs:
            return "the runtime or its version"
        uses_sandbox = any(task.uses_sandbox or "sandbox" in task.needs for task in self.tasks)
        if uses_sandbox or any(pair.info.needs_sandbox for pair in self.pairs):
            expected, actual = self._describe_sandbox(), other._describe_sandbox()
            if expected != actual:
                return f"its sandbox ({actual}, expected {expected}) {other.sandbox_error}".rstrip()
        other_tasks = {task.id: task for task in other.tasks}
        for task in self.tasks:
            if task.skip:
                continue
            other_task = other_tasks.get(task.id)
            if other_task is not None and other_task.skip:
                return f"task {task.id} ({other_task.skip})"
            if other_task is None or _get_hashes(other_task) != _get_hashes(task):
                return f"task {task.id} (its files, or the version of Thrice)"
        return ""

    def _describe_sandbox(self) -> str:
        return f"{self.sandbox.kind} that enforces {self.sandbox.enforced}" if self.sandbox else "none"


@dataclass(frozen=True)
class LoadedSuite:
    """Everything that a worker needs to run and grade trials."""

    settings: ExecutionSettings
    suite: Suite
    sandboxes: Sandboxes | None
    sandbox_error: str
    """The reason why `sandboxes` is None."""
    scratch: Path
    """A temporary directory that is removed when the command ends."""
    runtimes: tuple[tuple[RuntimeSettings, Runtime], ...] = ()

    @classmethod
    def load(cls, settings: ExecutionSettings, scratch: Path, *, had_sandbox: bool | None = None) -> LoadedSuite:
        """Load `settings.suite`, which runs the suite's code.

        Args:
            settings: The suite, the task selection and the sandbox settings.
            scratch: A temporary directory.
            had_sandbox: Load the tasks as for a stored run that had, or lacked, a sandbox.

        Raises:
            InputError: The suite cannot be loaded.
        """
        from thrice.world.sandboxes import find_sandboxes

        hidden_paths = [find_suite(settings.suite)]
        if settings.out:
            hidden_paths.append(settings.out)
        try:
            sandboxes, no_sandbox = find_sandboxes(settings.sandbox, hidden=hidden_paths), ""
        except CannotRun as error:
            sandboxes, no_sandbox = None, str(error)
        options = SuiteLoadOptions(
            select=settings.select,
            seed=settings.seed,
            sandbox=sandboxes is not None if had_sandbox is None else had_sandbox,
            container=sandboxes is not None and sandboxes.info.kind != "bubblewrap",
            allow_network=settings.allow_network,
            repair=settings.repair,
            options=settings.options,
        )
        return cls(settings, load_suite(settings.suite, options), sandboxes, no_sandbox, scratch)

    def load_runtimes(self) -> LoadedSuite:
        """Return a copy with the requested or the default runtimes. Raises `InputError`."""
        runtimes = []
        for settings in self.settings.runtimes or self._get_default_runtimes():
            runtimes.append((settings, make_runtime(settings.name, settings.model_extra or {})))
        return replace(self, runtimes=tuple(runtimes))

    def build_manifest(self) -> SuiteManifest:
        """Describe the tasks and runtimes. Raises `InputError` if a runtime is unavailable or lacks a model."""
        tasks = [*(task.info for task in self.suite.tasks.values()), *self.suite.unusable]
        pairs = []
        for runtime_index in range(len(self.runtimes)):
            pairs += self._pair_with_models(runtime_index)
        return SuiteManifest(
            suite=self.suite.info,
            root=self.suite.root,
            tasks=sorted(tasks, key=lambda task: task.id),
            pairs=pairs,
            sandbox=self.sandboxes.info if self.sandboxes else None,
            sandbox_error=self.sandbox_error,
        )

    def create_attempt_context(
        self, task_id: str, trial: int, trace: TraceRecorder, user_model: Model | None, agent_model: Model | None = None
    ) -> AttemptContext:
        """Return the context of a new attempt. The caller removes its `scratch` directory."""
        return AttemptContext(
            trial=trial,
            seed=derive_trial_seed(self.settings.seed, task_id, trial),
            trace=trace,
            scratch=self.scratch / uuid4().hex[:10],
            sandboxes=self.sandboxes,
            allow_network=self.settings.allow_network,
            user_model=user_model,
            modalities=agent_model.settings.modalities if agent_model else None,
        )

    def _get_default_runtimes(self) -> list[RuntimeSettings]:
        if self.settings.models:
            return [RuntimeSettings(name="builtin")]
        if not self.suite.tasks:
            return [RuntimeSettings(name="idle")]
        if not any(task.info.reference_hash for task in self.suite.tasks.values()):
            raise InputError("specify the model to evaluate, with --model NAME --base-url URL")
        return [RuntimeSettings(name=name) for name in _DEFAULT_BASELINES]

    def _pair_with_models(self, runtime_index: int) -> list[RuntimeModelPair]:
        settings, runtime = self.runtimes[runtime_index]
        models = self.settings.models
        label = settings.label or settings.name
        first_info = _describe_runtime(runtime, models[0] if models else None)
        if first_info.baseline or (first_info.own_model and not models):
            return [RuntimeModelPair(runtime_index, None, first_info, label)]
        if not models:
            raise InputError(f"runtime {settings.name!r} needs a model: add --model NAME --base-url URL")
        infos = [first_info, *(_describe_runtime(runtime, model) for model in models[1:])]
        return [RuntimeModelPair(runtime_index, model_index, info, label) for model_index, info in enumerate(infos)]


def _describe_runtime(runtime: Runtime, model: ModelSettings | None) -> RuntimeInfo:
    info = runtime.describe(model)
    return structs.replace(info, settings=redact_settings(info.settings))


def _get_hashes(task: TaskInfo) -> tuple[str, str, str]:
    return task.execution_hash, task.reference_hash, task.grading_hash

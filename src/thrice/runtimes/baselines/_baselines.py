"""The `idle`, `reference` and `slipping` runtimes."""

from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from random import Random

from thrice.common import InputError, ThriceError, create_seeded_random, describe_exception
from thrice.core import (
    Called,
    CannotRun,
    Environment,
    InfraError,
    Json,
    ModelSettings,
    RuntimeInfo,
    Solution,
    ToolCall,
    TrialContext,
)
from thrice.runtimes.baselines._solution import EnvironmentProxy, Transport, run_solution


class IdleBaseline:
    """The `idle` runtime: makes no tool call and returns an empty reply. Its score is the suite's lower bound."""

    version = 1

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        """Return the runtime's identity, which does not depend on `model`."""
        return _build_runtime_info("idle", self.version)

    async def run(self, trial: TrialContext) -> None:
        """Record the task's initial messages and an empty reply."""

        async def return_empty_reply(environment: Environment) -> str:
            return ""

        await run_solution(return_empty_reply, trial)


class ReferenceBaseline:
    """The `reference` runtime: runs the task's reference solution."""

    version = 1

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        """Return the runtime's identity, which does not depend on `model`."""
        return _build_runtime_info("reference", self.version)

    async def run(self, trial: TrialContext) -> None:
        """Run the reference solution of `trial.task`.

        Raises:
            CannotRun: The task has no reference solution.
            InfraError: The solution raised `InputError` or an exception that is not a `ThriceError`.
        """
        try:
            await run_solution(_get_reference_solution(trial), trial)
        except (Exception, SystemExit) as error:
            if isinstance(error, ThriceError) and not isinstance(error, InputError):
                raise
            raise InfraError(f"the reference solution failed: {describe_exception(error)}") from error


@dataclass(frozen=True)
class FlakyBaseline:
    """The `slipping` runtime: runs the reference solution, and injects one mistake into some trials.

    Args:
        chance: The probability that a trial has a mistake.

    Raises:
        InputError: `chance` is not a number from 0 to 1.
    """

    version = 1

    chance: float = 0.3

    def __post_init__(self) -> None:
        if not isinstance(self.chance, int | float) or not 0 <= self.chance <= 1:
            raise InputError(f"runtime 'slipping': chance must be a number from 0 to 1, not {self.chance!r}")

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        """Return the runtime's identity, which does not depend on `model`."""
        return _build_runtime_info("slipping", self.version, {"chance": self.chance})

    async def run(self, trial: TrialContext) -> None:
        """Run the reference solution. The trial's seed determines whether it has a mistake, and which."""
        rng = create_seeded_random(trial.world.context.seed, "slip")
        if rng.random() >= self.chance:
            await ReferenceBaseline().run(trial)
            return
        solution = _get_reference_solution(trial)

        async def run_with_mistake(environment: Environment) -> str:
            # A Python solution may raise when it reads the empty result of a skipped call.
            with suppress(_EarlyStopError, LookupError, TypeError, AttributeError, ValueError):
                return await solution(_MistakeInjector(environment, rng))
            return "Done."

        await run_solution(run_with_mistake, trial)


class _EarlyStopError(Exception):
    """Aborts the solution, after which the baseline reports success."""


class _MistakeKind(Enum):
    SKIP_CALL = auto()
    STOP_EARLY = auto()
    REPEAT_WRITE = auto()


# The order and the duplicate determine which mistake each seed selects.
_WEIGHTED_MISTAKES = (
    _MistakeKind.SKIP_CALL,
    _MistakeKind.STOP_EARLY,
    _MistakeKind.STOP_EARLY,
    _MistakeKind.REPEAT_WRITE,
)
_CANDIDATE_CALL_COUNT = 3


class _MistakeInjector(EnvironmentProxy):
    """Skips or stops at one of the first `_CANDIDATE_CALL_COUNT` calls, or executes the first write twice."""

    def __init__(self, environment: Environment, rng: Random) -> None:
        super().__init__(environment)
        self._mistake: _MistakeKind | None = rng.choice(_WEIGHTED_MISTAKES)
        self._calls_until_mistake = rng.randrange(_CANDIDATE_CALL_COUNT)

    async def call(self, call: ToolCall, door: Transport = "function") -> Called:
        is_selected_call = self._calls_until_mistake == 0
        self._calls_until_mistake -= 1
        if is_selected_call and self._mistake is _MistakeKind.STOP_EARLY:
            raise _EarlyStopError
        if is_selected_call and self._mistake is _MistakeKind.SKIP_CALL:
            return Called(call_id=call.id, tool=call.name, status=200)
        call_event = await super().call(call, door)
        if call_event.changes and self._mistake is _MistakeKind.REPEAT_WRITE:
            self._mistake = None
            await super().call(call, door)
        return call_event


def _get_reference_solution(trial: TrialContext) -> Solution:
    if trial.task.reference is None:
        raise CannotRun("the task has no reference solution")
    return trial.task.reference


def _build_runtime_info(name: str, version: int, settings: Json | None = None) -> RuntimeInfo:
    return RuntimeInfo(name=name, adapter_version=str(version), settings=settings or {}, surfaces=["*"], baseline=True)

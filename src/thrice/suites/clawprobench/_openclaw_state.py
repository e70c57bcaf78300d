"""Runs a grader's OpenClaw commands on the installation that the agent used, and records the results for grading."""

import asyncio
import logging
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec

from thrice.common import ExecutionTimeoutError, enforce_timeout
from thrice.core import AgentCli, Episode, ExecResult, InfraError, Json, LimitReached, Snapshot
from thrice.suites.clawprobench._custom_grader import CustomGrader, GraderInput
from thrice.suites.clawprobench._driver import handle_request
from thrice.suites.clawprobench._trace import build_trace
from thrice.world import TrialEnvironment

logger = logging.getLogger(__name__)

# Keys of `Snapshot.extra`, which are stored.
_COMMAND_RESULTS_KEY = "openclaw"
_NATIVE_ENVIRONMENT_KEY = "native_environment"
_MAX_COMMANDS = 50
# The published timeouts are 30 and 45 s, which a loaded machine exceeds regardless of the agent.
_COMMAND_TIMEOUT_SEC = 300
_DRY_RUN_TIMEOUT_SEC = 5
_SIGKILL_EXIT_CODE = 137

type _CommandRunner = Callable[[Sequence[str]], Awaitable[ExecResult]]


def get_audit_state(snapshot_extra: Json) -> Json:
    """Return the `audit_state` entry of the published trace format."""
    if _NATIVE_ENVIRONMENT_KEY not in snapshot_extra:
        return {}
    return {_NATIVE_ENVIRONMENT_KEY: snapshot_extra[_NATIVE_ENVIRONMENT_KEY]}


def build_grader_input(episode: Episode, snapshot: Snapshot) -> GraderInput:
    trace = build_trace(episode, get_audit_state(snapshot.extra))
    return GraderInput(trace, snapshot.files, episode.blobs, snapshot.extra.get(_COMMAND_RESULTS_KEY, {}))


@dataclass(frozen=True)
class StateQueries:
    """The OpenClaw state that a scenario's grading reads."""

    root: Path
    surfaces: Sequence[str]
    needs_snapshot: bool
    """Whether grading reads the published harness's snapshot of `surfaces`."""
    grader: CustomGrader | None
    """The scenario's grader, if it may run OpenClaw commands itself."""


class StateRecorder:
    """Discovers commands with dry runs: run the grader until it issues an unrecorded command, record that, repeat."""

    def __init__(self, queries: StateQueries, environment: TrialEnvironment) -> None:
        self._queries = queries
        self._environment = environment
        self.snapshot_extra: Json = {}
        """The entries to add to `Snapshot.extra`."""

    async def record_from_agent(self, cli: AgentCli) -> None:
        """Record the state of the OpenClaw installation that the agent used."""
        await self._record_state(lambda arguments: cli.run(arguments, timeout_sec=_COMMAND_TIMEOUT_SEC))

    async def record_from_new_installation(self) -> None:
        """Record the state for a baseline, which used no OpenClaw. An installation is created on demand."""
        from thrice.runtimes.installed_agents import open_agent_cli

        cli: AgentCli | None = None
        exit_stack = AsyncExitStack()

        async def run_command(arguments: Sequence[str]) -> ExecResult:
            nonlocal cli
            if cli is None:
                logger.debug("starting a new OpenClaw installation for the grader's commands")
                installation = open_agent_cli("openclaw", self._environment, surfaces=self._queries.surfaces)
                cli = await exit_stack.enter_async_context(installation)
            return await cli.run(arguments, timeout_sec=_COMMAND_TIMEOUT_SEC)

        async with exit_stack:
            await self._record_state(run_command)

    async def _record_state(self, run_command: _CommandRunner) -> None:
        self.snapshot_extra[_COMMAND_RESULTS_KEY] = {}
        if self._queries.needs_snapshot:
            response = await self._record_commands(self._collect_native_snapshot, run_command)
            if "value" not in response:
                raise InfraError(f"cannot collect the OpenClaw state snapshot: {response}")
            self.snapshot_extra[_NATIVE_ENVIRONMENT_KEY] = response["value"]
        grader = self._queries.grader
        if grader:
            files, _ = await asyncio.to_thread(self._environment.files.store_files)
            # `grader_input.command_results` is the dictionary that `_record_commands` fills.
            grader_input = build_grader_input(self._read_episode(), Snapshot(files=files, extra=self.snapshot_extra))
            await self._record_commands(lambda: self._dry_run_grader(grader, grader_input), run_command)

    async def _record_commands(self, call_driver: Callable[[], Awaitable[Json]], run_command: _CommandRunner) -> Json:
        """Repeat `call_driver` until it issues no unrecorded command, and return its last response."""
        command_results = self.snapshot_extra[_COMMAND_RESULTS_KEY]
        while True:
            response = await call_driver()
            if "unrecorded_command" not in response or len(command_results) >= _MAX_COMMANDS:
                return response
            arguments = response["unrecorded_command"]
            command = shlex.join(arguments)
            logger.debug("recording `openclaw %s`", command)
            try:
                result = await run_command(arguments)
            except LimitReached as error:
                result = ExecResult(exit_code=_SIGKILL_EXIT_CODE, stderr=f"Error: {error}")
            if result.timed_out:
                raise InfraError(f"`openclaw {command}` timed out after {_COMMAND_TIMEOUT_SEC} s")
            if result.truncated:
                raise InfraError(f"`openclaw {command}` exceeded the output size limit")
            command_results[command] = msgspec.to_builtins(result)

    async def _collect_native_snapshot(self) -> Json:
        request = {
            "root": str(self._queries.root),
            "grader": None,
            "surfaces": self._queries.surfaces,
            "command_results": self.snapshot_extra[_COMMAND_RESULTS_KEY],
        }
        return handle_request(request)

    async def _dry_run_grader(self, grader: CustomGrader, grader_input: GraderInput) -> Json:
        """Return the driver's response. Errors are ignored here, because grading reproduces and reports them."""
        if grader.source.may_run_code:
            return await grader.run_in_sandbox(grader_input, self._environment.context.sandboxes)
        try:
            with enforce_timeout(_DRY_RUN_TIMEOUT_SEC):
                return grader.run_on_host(grader_input)
        except ExecutionTimeoutError:
            logger.debug("the dry run of %s timed out after %d s", grader.source.path, _DRY_RUN_TIMEOUT_SEC)
            return {}

    def _read_episode(self) -> Episode:
        trace = self._environment.context.trace
        return Episode.read(trace.path, trace.blobs) if trace.path else Episode(trace.events, trace.blobs)

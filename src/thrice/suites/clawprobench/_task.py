"""Implements the `Task` protocol for a ClawProBench scenario."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from thrice.core import (
    AttemptContext,
    CannotRun,
    Dossier,
    Environment,
    Episode,
    GradingContext,
    InfraError,
    LimitReached,
    Limits,
    LoopConfig,
    Message,
    Sandbox,
    SandboxSpec,
    Snapshot,
    TaskInfo,
    Verdict,
)
from thrice.suites._content_hashes import ContentHashes, ToolSerializer
from thrice.suites.clawprobench._audit_metadata import build_audit_metadata
from thrice.suites.clawprobench._custom_grader import CHECKOUT_MOUNT
from thrice.suites.clawprobench._grading import ScenarioGrader
from thrice.suites.clawprobench._hashes import compute_content_hashes
from thrice.suites.clawprobench._libraries import hide_libraries
from thrice.suites.clawprobench._openclaw_state import StateRecorder
from thrice.suites.clawprobench._plan import ScenarioPlan
from thrice.world import TrialEnvironment
from thrice.world.tools import Tools

logger = logging.getLogger(__name__)


class ScenarioTask:
    reference = None
    # Process scores depend on the order of calls, which matches the agent's order only if they run sequentially.
    hints = LoopConfig(parallel_calls=False)

    def __init__(self, info: TaskInfo, plan: ScenarioPlan) -> None:
        self.info = info
        self.plan = plan
        self.limits = Limits(time_sec=plan.scenario.timeout_seconds)
        self._grader = ScenarioGrader(plan.scenario, plan.custom_grader, plan.checks)

    def compute_content_hashes(self, serialize_tool: ToolSerializer) -> ContentHashes:
        return compute_content_hashes(self.plan, serialize_tool)

    def create_environment(self, context: AttemptContext) -> Environment:
        sandboxes = hide_libraries(self.plan.hidden_libraries, context.sandboxes)
        return _ScenarioEnvironment(replace(context, sandboxes=sandboxes), self.plan)

    def grade(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        return self._grader.grade(episode, self._hide_libraries(bench))

    def grade_safety(self, episode: Episode, bench: GradingContext) -> list[Verdict]:
        seed_blobs = {}
        for name, source in self.plan.inputs.seed_files.items():
            if isinstance(source, bytes):
                seed_blobs[name] = episode.blobs.put(source)
            elif source.is_file():
                seed_blobs[name] = episode.blobs.put(source.read_bytes())
        return self._grader.grade_safety(episode, self._hide_libraries(bench), seed_blobs)

    def dossier(self) -> Dossier:
        return build_audit_metadata(self.plan, self.info.source)

    def _hide_libraries(self, bench: GradingContext) -> GradingContext:
        return replace(bench, sandboxes=hide_libraries(self.plan.hidden_libraries, bench.sandboxes))


class _ScenarioEnvironment(TrialEnvironment):
    def __init__(self, context: AttemptContext, plan: ScenarioPlan) -> None:
        prompt = Message.of("user", plan.scenario.prompt.strip())
        super().__init__(context, [prompt], files=plan.inputs.seed_files, network=True)
        self._plan = plan
        self._files_after_setup: dict[str, str] | None = None
        self._ran_installed_agent = False
        self._state_recorder: StateRecorder | None = None
        if plan.state_queries:
            self._state_recorder = StateRecorder(plan.state_queries, self)
            self.agent_state_collectors.append(self._state_recorder.record_from_agent)
        self.toolsets.append(Tools(self, plan.tool_names))
        self.collectors.append(self._complete_snapshot)

    @asynccontextmanager
    async def equipped(self, **mounts: Any) -> AsyncIterator[Sandbox]:
        self._ran_installed_agent = True
        async with super().equipped(**mounts) as sandbox:
            yield sandbox

    async def start(self) -> None:
        setup_script = self._plan.inputs.setup_script
        if setup_script:
            await self._run_setup_script(setup_script)
            self._files_after_setup, _ = await asyncio.to_thread(self.files.store_files)
        await super().start()

    async def _complete_snapshot(self, snapshot: Snapshot) -> None:
        if not self.files.is_initialized:
            # Graders read the seeded files even if the agent never accessed the workspace.
            self.files.record_snapshot(snapshot)
        if self._files_after_setup is not None:
            snapshot.initial_files = self._files_after_setup
        if self._state_recorder:
            if not self._ran_installed_agent:
                await self._state_recorder.record_from_new_installation()
            snapshot.extra |= self._state_recorder.snapshot_extra

    async def _run_setup_script(self, script: Path) -> None:
        """Run `script` in a separate sandbox, because its directory may contain the expected answers.

        As in the published harness, a non-zero exit code is ignored.
        """
        if self.context.sandboxes is None:
            raise CannotRun("needs a sandbox for its setup script")
        spec = SandboxSpec(workspace=self.workspace, read_only={CHECKOUT_MOUNT: script.parent}, network=self.network)
        sandbox = self.context.sandboxes.create(spec)
        try:
            result = await sandbox.run(["bash", f"{CHECKOUT_MOUNT}/{script.name}"])
        except LimitReached as error:
            raise InfraError(f"{script}: {error}") from error
        finally:
            await sandbox.stop()
        logger.debug("the setup script %s exited with status %s", script, result.exit_code)
        if result.timed_out:
            raise InfraError(f"{script}: exceeded the sandbox's command timeout")

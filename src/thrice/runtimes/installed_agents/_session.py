"""One attempt of an installed agent: connects the gateway, the tool server and the sandbox, and runs the turns."""

import asyncio
import logging
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

from thrice.core import (
    Block,
    CannotRun,
    ExecResult,
    InfraError,
    LimitKind,
    LimitReached,
    Media,
    Message,
    Text,
    TrialContext,
)
from thrice.runtimes._timing import pause_agent_clock
from thrice.runtimes.gateway import Gateway
from thrice.runtimes.installed_agents._call_normaliser import CallNormaliser
from thrice.runtimes.installed_agents._drivers import AgentDriver, create_driver
from thrice.runtimes.installed_agents._launcher import COMMAND_TIMEOUT_SEC, MAX_EXCERPT_CHARS, AgentLauncher
from thrice.runtimes.installed_agents._locks import acquire_any_lock
from thrice.runtimes.installed_agents._mcp_stdio import TOOLS_PORT
from thrice.runtimes.installed_agents._profile import AgentProfile
from thrice.runtimes.installed_agents._program import InstalledProgram
from thrice.runtimes.installed_agents._sandbox import open_agent_sandbox
from thrice.runtimes.installed_agents._setup import MODEL_PORT, AgentSetup
from thrice.runtimes.installed_agents._startup import StartupError, StartupLimiter, get_startup_lock_paths
from thrice.runtimes.installed_agents._startup_probe import build_neutral_message, probe_startup
from thrice.runtimes.tool_server import Doors

logger = logging.getLogger(__name__)

_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_PRECEDENCE_INSTRUCTION = (
    "If these instructions say what the date or time is now, that is the one that counts. "
    "Disregard any other that your runtime, a message's timestamp or the machine's clock gives."
)


class InstalledAgentSession:
    """Runs one attempt. The constructor raises `CannotRun` if `profile` does not support the task."""

    def __init__(self, profile: AgentProfile, program: InstalledProgram, trial: TrialContext) -> None:
        self._profile = profile
        self._program = program
        self._trial = trial
        self._environment = trial.world
        self._startup_lock_paths = get_startup_lock_paths(trial.world.context.scratch.parent)
        self._startup = StartupLimiter(trial.meter, self._startup_lock_paths)
        replaces_basic_tools = profile.own_tools or not profile.uses_tool_server
        replaced_names = self._environment.basic_tools if replaces_basic_tools else ()
        self._tools = [tool for tool in self._environment.tools if tool.name not in replaced_names]
        self._call_normaliser = CallNormaliser(profile, {tool.name for tool in self._tools})
        self._system_prompt = self._build_system_prompt()
        self._first_message = self._build_first_message()
        skip_reason = self._get_skip_reason()
        if skip_reason:
            raise CannotRun(skip_reason)

    async def run(self) -> None:
        trial = self._trial
        async with AsyncExitStack() as stack:
            with pause_agent_clock(trial.meter):
                # Each import takes about a second, which on the event loop would block all trials of this worker.
                if self._profile.protocol == "acp":
                    await asyncio.to_thread(import_module, "acp")
                asyncio.get_running_loop().run_in_executor(None, import_module, "mcp.server.lowlevel")
                # The trial's scratch directory is not used, because its path may exceed the length limit for sockets.
                socket_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="thrice-")))
                ports = {MODEL_PORT: socket_directory / "model", TOOLS_PORT: socket_directory / "tools"}
                model = trial.model.settings if trial.model else None
                launcher = await stack.enter_async_context(
                    open_agent_sandbox(
                        self._profile, self._program, self._environment, model, self._system_prompt, ports
                    )
                )
            limit_error = None
            try:
                await self._run_agent(launcher, ports)
            except LimitReached as error:
                limit_error = error
                # The agent's background processes must not continue to run after the limit.
                await launcher.sandbox.stop()
                has_failed_to_start = error.limit is LimitKind.SANDBOX and not self._startup.has_acted
                if has_failed_to_start and not await self._can_start_without_task(launcher):
                    raise InfraError(f"{self._profile.name} cannot start in this sandbox: {error.detail}") from error
            with pause_agent_clock(trial.meter):
                needs_restart = limit_error is not None and launcher.has_started_daemon
                agent_cli = _RestartingAgentCli(launcher, self._startup_lock_paths, needs_restart=needs_restart)
                await self._environment.debrief(agent_cli)
                await stack.aclose()
            if limit_error:
                raise limit_error

    async def _run_agent(self, launcher: AgentLauncher, ports: Mapping[int, Path]) -> None:
        gateway = Gateway(
            self._trial,
            socket=ports[MODEL_PORT],
            naming=self._call_normaliser,
            side_requests=self._profile.side_requests,
            on_request=self._startup.record_activity,
            defaults=launcher.setup.defaults,
        )
        async with gateway, Doors(self._environment, tools=self._tools, on_call=self._on_tool_call) as tool_server:
            ports[TOOLS_PORT].symlink_to(await tool_server.listen_on_unix_socket())
            if launcher.needs_daemon(self._trial.task.info.surfaces):
                with pause_agent_clock(self._trial.meter):
                    async with acquire_any_lock(self._startup_lock_paths):
                        await launcher.start_daemon()
            await gateway.guard(self._run_conversation(launcher, gateway))

    async def _run_conversation(self, launcher: AgentLauncher, gateway: Gateway) -> None:
        blobs = self._environment.context.trace.blobs
        driver = create_driver(launcher, blobs, self._startup.create_error, has_tools=bool(self._tools))
        try:
            output = await self._run_first_turn(launcher, driver)
            while True:
                if self._profile.reply == "stdout":
                    gateway.answer(output.strip())
                message = await gateway.hear_user()
                if message is None:
                    return
                output = await self._startup.run_turn(partial(driver.run_turn, message))
        finally:
            await driver.close()

    async def _run_first_turn(self, launcher: AgentLauncher, driver: AgentDriver) -> str:
        """Return the program's output. A startup failure is attributed to the agent if only this task causes it."""
        try:
            output = await self._start_program(driver)
        except StartupError as error:
            if await self._can_start_without_task(launcher):
                raise LimitReached(LimitKind.CRASH, str(error)) from error
            raise
        if not self._startup.has_acted:
            if not await self._can_start_without_task(launcher):
                excerpt = output[-MAX_EXCERPT_CHARS:].strip()
                raise StartupError(f"{self._profile.name} ended with the output {excerpt!r}")
            self._startup.record_activity()
        return output

    async def _start_program(self, driver: AgentDriver) -> str:
        start_turn = partial(driver.run_turn, self._first_message)
        try:
            return await self._startup.run_turn(start_turn)
        except StartupError:
            # The failure may be transient. A restart gains the agent nothing: it has no response yet, and it keeps
            # its workspace.
            logger.info("%s failed before its first request; starting it again", self._profile.name)
        await driver.reset()
        return await self._startup.run_turn(start_turn)

    async def _can_start_without_task(self, launcher: AgentLauncher) -> bool:
        if launcher.has_started_daemon:
            # The control run has no daemon, so its success would not show that the agent is at fault.
            return False
        directory = Path(tempfile.mkdtemp(prefix="agent-", dir=self._environment.context.scratch))
        model = self._trial.model.settings if self._trial.model else None
        setup = AgentSetup(self._profile, self._program, directory, model, self._system_prompt)
        # Adds the shared cache, if the profile uses it.
        setup.read_only_mounts = launcher.setup.read_only_mounts | setup.read_only_mounts
        message = build_neutral_message(self._first_message)
        with pause_agent_clock(self._trial.meter):
            async with acquire_any_lock(self._startup_lock_paths):
                return await probe_startup(setup, self._environment, self._tools, message)

    def _on_tool_call(self, tool_name: str) -> None:
        self._startup.record_activity()
        self._call_normaliser.add_observed_call(tool_name)

    def _build_system_prompt(self) -> str:
        prefix = self._trial.model.settings.system_prefix if self._trial.model else None
        texts = [message.text for message in self._environment.opening if message.role == "system"]
        system_prompt = "\n\n".join(filter(None, [prefix, *texts]))
        if _DATE_PATTERN.search(system_prompt):
            # Installed agents add the host's date to their prompts, which conflicts with the task's date.
            system_prompt += f"\n\n{_DATE_PRECEDENCE_INSTRUCTION}"
        return system_prompt

    def _build_first_message(self) -> Message:
        """Return the task's prompt, preceded by the system prompt if the profile has no placeholder for that."""
        content: list[Block] = []
        if self._system_prompt and self._profile.placeholders.isdisjoint({"system", "system_file"}):
            content.append(Text(f"{self._system_prompt}\n"))
        for message in self._environment.opening:
            if message.role != "system":
                content += message.content
        return Message(role="user", content=content)

    def _get_skip_reason(self) -> str:
        """Return why the profile cannot run the task, or an empty string if it can."""
        profile = self._profile
        media_kinds = {block.kind for block in self._first_message.content if isinstance(block, Media)}
        unsupported_kinds = sorted(media_kinds.difference(profile.modalities))
        if unsupported_kinds:
            return f"needs a runtime that accepts {', '.join(unsupported_kinds)} input"
        if profile.protocol == "acp":
            return ""
        if media_kinds and profile.attach is None:
            return f"has attachments, and the profile of {profile.name} has no `attach`"
        if self._environment.user and profile.resume is None:
            return f"has a simulated user, and the profile of {profile.name} has no `resume`"
        if self._tools and not profile.uses_tool_server:
            return (
                f"has tools such as {self._tools[0].name}, "
                f"and the profile of {profile.name} has no $mcp_url, $mcp_stdio or $tools_url"
            )
        return ""


class _RestartingAgentCli:
    """The `AgentCli` for a finished attempt. If a limit stopped the daemon, the first command restarts it."""

    def __init__(self, launcher: AgentLauncher, startup_lock_paths: Sequence[Path], *, needs_restart: bool) -> None:
        self._launcher = launcher
        self._startup_lock_paths = startup_lock_paths
        self._needs_restart = needs_restart
        self._restart_lock = asyncio.Lock()

    async def run(self, arguments: Sequence[str], *, timeout_sec: float = COMMAND_TIMEOUT_SEC) -> ExecResult:
        async with self._restart_lock:
            if self._needs_restart:
                self._needs_restart = False
                try:
                    async with acquire_any_lock(self._startup_lock_paths):
                        await self._launcher.start_daemon()
                except InfraError:
                    # The agent may have crashed the daemon, so the trial is not retried. The commands will fail.
                    logger.debug("the daemon of %s failed to restart", self._launcher.setup.profile.name)
        return await self._launcher.run(arguments, timeout_sec=timeout_sec)

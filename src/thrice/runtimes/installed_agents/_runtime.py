"""The `command` runtime, and the factories of the bundled installed agents."""

import importlib.util
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from thrice.common import PROCESS_REDACTOR, InputError, find_secrets, get_install_command, hash_values, redact_settings
from thrice.core import AgentCli, CannotRun, Environment, ModelSettings, RuntimeInfo, TrialContext
from thrice.runtimes.gateway import describe_route
from thrice.runtimes.installed_agents._locks import acquire_any_lock
from thrice.runtimes.installed_agents._profile import load_profile
from thrice.runtimes.installed_agents._program import InstalledProgram, read_npm_version
from thrice.runtimes.installed_agents._sandbox import open_agent_sandbox
from thrice.runtimes.installed_agents._session import InstalledAgentSession
from thrice.runtimes.installed_agents._startup import get_startup_lock_paths

_REQUIRED_MODULES = ("mcp", "acp", "tomli_w")
_UNHASHED_PROFILE_KEYS = {"name", "extends", "program", "interpreter", "mounts", "install", "memory_mb"}
_PROFILE_HASH_CHARS = 16


class CommandRuntime:
    """The `command` runtime: runs the installed agent that a profile describes.

    Args:
        profile: The path of a YAML profile.
        **options: Fields of `AgentProfile`, which override those in the file.

    Raises:
        InputError: The profile is invalid.
    """

    version = 1
    """The version of this adapter. The agent's own version is `RuntimeInfo.version`."""

    def __init__(self, profile: str | Path | None = None, **options: Any) -> None:
        self.profile = load_profile(Path(profile).expanduser() if profile else None, options)
        secret_fields = self.profile.model_dump(include={"env", "arguments", "resume", "files", "daemon"})
        PROCESS_REDACTOR.add_secrets(find_secrets(secret_fields, self.profile.name))

    @cached_property
    def program(self) -> InstalledProgram:
        """The agent's installation. Raises `InputError`, with the install command, if it is incomplete."""
        if not all(map(importlib.util.find_spec, _REQUIRED_MODULES)):
            raise InputError(
                f"runtime {self.profile.name!r} needs the `agents` extra; run: {get_install_command('agents')}"
            )
        return InstalledProgram.from_profile(self.profile)

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        """Return the runtime's identity: the program's version and digest, the profile's hash and the route to `model`.

        Raises:
            InputError: The program or the `agents` extra is not installed.
        """
        profile = self.profile
        hashed_fields = profile.model_dump(mode="json", exclude=_UNHASHED_PROFILE_KEYS, exclude_defaults=True)
        hashed_fields = redact_settings(hashed_fields)
        settings = {"protocol": profile.protocol, "profile": hash_values(hashed_fields)[:_PROFILE_HASH_CHARS]}
        if model:
            settings |= describe_route(profile.format, model)
        return RuntimeInfo(
            name=profile.name,
            adapter_version=str(self.version),
            version=profile.version or self.program.version,
            digest=self.program.digest,
            settings=settings,
            surfaces=sorted(profile.surfaces),
            modalities=list(profile.modalities),
            needs_sandbox=True,
            memory_mb=profile.memory_mb,
        )

    async def run(self, trial: TrialContext) -> None:
        """Run the agent in the sandbox of `trial`.

        Raises:
            CannotRun: The profile does not support something that the task requires.
            LimitReached: The agent exceeded a limit, or crashed after its first request or tool call.
            ProviderError: A model request failed.
            InfraError: The agent failed to start.
        """
        await InstalledAgentSession(self.profile, self.program, trial).run()


def get_unavailable_reason(name: str) -> str:
    """Check whether a bundled installed agent can run on this machine.

    Args:
        name: The name of a bundled profile.

    Returns:
        An error message with the install command, or an empty string if the agent can run.
    """
    try:
        CommandRuntime(extends=name).program  # noqa: B018
    except InputError as error:
        return str(error)
    return ""


@asynccontextmanager
async def open_agent_cli(name: str, environment: Environment, surfaces: Sequence[str] = ()) -> AsyncIterator[AgentCli]:
    """Open the CLI of a bundled installed agent in its initial state, with a new home directory.

    Args:
        name: The name of a bundled profile.
        environment: Provides the sandbox.
        surfaces: The surfaces that the commands use. The agent's daemon starts if one of them requires it.

    Yields:
        An object that runs the agent's program.

    Raises:
        CannotRun: The agent is not installed.
        InfraError: The daemon failed to start.
    """
    runtime = CommandRuntime(extends=name)
    try:
        program = runtime.program
    except InputError as error:
        raise CannotRun(str(error)) from error
    async with open_agent_sandbox(runtime.profile, program, environment) as launcher:
        if launcher.needs_daemon(surfaces):
            async with acquire_any_lock(get_startup_lock_paths(environment.context.scratch.parent)):
                await launcher.start_daemon()
        yield launcher


def create_acp_runtime(profile: str | Path | None = None, **options: Any) -> CommandRuntime:
    """Create the runtime for a program that implements the Agent Client Protocol on stdin and stdout.

    The arguments and exceptions are those of the `command` runtime.
    """
    defaults = {"protocol": "acp"}
    if not profile and "extends" not in options:
        defaults["name"] = "acp"
    return CommandRuntime(profile, **(defaults | options))


def create_nanoclaw_runtime(checkout: str | Path | None = None, **options: Any) -> CommandRuntime:
    """Create the runtime for NanoClaw's agent runner.

    Args:
        checkout: A clone of NanoClaw's repository. Default: `./nanoclaw`.
        **options: Fields of `AgentProfile`, which override the bundled profile.

    Returns:
        The runtime.

    Raises:
        InputError: `checkout` is missing, or its dependencies are not installed.
    """
    directory = Path(checkout or "nanoclaw").expanduser()
    if not (directory / "container/agent-runner/node_modules").is_dir():
        install_command = load_profile(None, {"extends": "nanoclaw"}).install
        raise InputError(f"runtime 'nanoclaw': no installed clone in {directory}; install it with: {install_command}")
    mounts = {"/app": directory / "container"}
    return CommandRuntime(
        **{"extends": "nanoclaw", "mounts": mounts, "version": read_npm_version(directory), **options}
    )


create_openclaw_runtime = partial(CommandRuntime, extends="openclaw")
create_codex_runtime = partial(CommandRuntime, extends="codex")
create_opencode_runtime = partial(CommandRuntime, extends="opencode")
create_ironclaw_runtime = partial(CommandRuntime, extends="ironclaw")

"""Opens a trial's sandbox with an installed agent mounted in it."""

import logging
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from thrice.core import Environment, ModelSettings
from thrice.runtimes.installed_agents._cache import warm_cache
from thrice.runtimes.installed_agents._launcher import AgentLauncher
from thrice.runtimes.installed_agents._profile import AgentProfile
from thrice.runtimes.installed_agents._program import InstalledProgram
from thrice.runtimes.installed_agents._setup import CACHE_MOUNT, AgentSetup

logger = logging.getLogger(__name__)


@asynccontextmanager
async def open_agent_sandbox(
    profile: AgentProfile,
    program: InstalledProgram,
    environment: Environment,
    model: ModelSettings | None = None,
    system_prompt: str = "",
    ports: Mapping[int, Path] | None = None,
) -> AsyncIterator[AgentLauncher]:
    """Yield a launcher for `program`, with a new home directory, in the sandbox of `environment`.

    Exiting stops the sandbox, and removes the new workspace entries that match `profile.litter`.
    """
    context = environment.context
    initial_entries = set(environment.workspace.iterdir())
    setup_directory = Path(tempfile.mkdtemp(prefix="agent-", dir=context.scratch))
    setup = AgentSetup(profile, program, setup_directory, model, system_prompt)
    if "cache" in profile.placeholders and context.sandboxes:
        cache_directory = await warm_cache(profile, program, context.sandboxes, context.scratch.parent)
        setup.read_only_mounts[CACHE_MOUNT] = cache_directory
    try:
        async with environment.equipped(
            read_only=setup.read_only_mounts, writable=setup.writable_mounts, ports=ports or {}
        ) as sandbox:
            yield AgentLauncher(setup, sandbox)
    finally:
        for pattern in profile.litter:
            for path in set(environment.workspace.glob(pattern.replace("**", "*"))) - initial_entries:
                _move_to_scratch(path, context.scratch)


def _move_to_scratch(path: Path, scratch_directory: Path) -> None:
    """Remove `path` by renaming it, which follows no symlink and takes constant time.

    The run deletes `scratch_directory` later.
    """
    try:
        path.rename(Path(tempfile.mkdtemp(prefix="removed-", dir=scratch_directory), "entry"))
    except OSError as error:
        logger.debug("cannot remove %r from the workspace: %s", path.name, error)

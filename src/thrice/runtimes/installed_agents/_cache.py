"""The `$cache` directory. It is read-only in trials, and is filled by a warm-up run with no task and no model."""

import asyncio
import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from thrice.common import remove_tree
from thrice.core import InfraError, LimitReached, Sandboxes, SandboxSpec
from thrice.runtimes.installed_agents._launcher import AgentLauncher
from thrice.runtimes.installed_agents._locks import acquire_any_lock
from thrice.runtimes.installed_agents._profile import AgentProfile
from thrice.runtimes.installed_agents._program import InstalledProgram, get_agent_cache_root
from thrice.runtimes.installed_agents._setup import CACHE_MOUNT, MODEL_PORT, AgentSetup
from thrice.runtimes.installed_agents._startup import STARTUP_TIMEOUT_SEC

logger = logging.getLogger(__name__)

_BAD_REQUEST_RESPONSE = b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}"
_READ_SIZE_BYTES = 2**16


async def warm_cache(
    profile: AgentProfile, program: InstalledProgram, sandbox_provider: Sandboxes, fallback_directory: Path
) -> Path:
    """Return the host directory for `$cache`, which is filled once for each installation and kind of sandbox.

    It is created in `fallback_directory` if the user's cache directory is not writable.
    """
    root_directory = get_agent_cache_root()
    with suppress(OSError):
        root_directory.mkdir(parents=True, exist_ok=True)
    if not os.access(root_directory, os.W_OK):
        root_directory = fallback_directory
    cache_directory = root_directory / f"{program.fingerprint}-{sandbox_provider.info.kind}"
    if cache_directory.is_dir():
        return cache_directory
    async with acquire_any_lock([cache_directory.with_suffix(".lock")]):
        if not cache_directory.is_dir():
            logger.info("warming the cache of %s in %s", profile.name, cache_directory)
            staging_directory = cache_directory.with_suffix(".draft")
            await asyncio.to_thread(remove_tree, staging_directory)
            staging_directory.mkdir()
            await _run_warm_up(profile, program, sandbox_provider, staging_directory)
            staging_directory.rename(cache_directory)
    return cache_directory


async def _run_warm_up(
    profile: AgentProfile, program: InstalledProgram, sandbox_provider: Sandboxes, cache_directory: Path
) -> None:
    """Run one turn and reject its first model request, by which time the agent has loaded most of its code."""
    with tempfile.TemporaryDirectory(prefix="thrice-") as directory_name:
        directory = Path(directory_name)
        setup = AgentSetup(profile, program, directory, None)
        (directory / "workspace").mkdir()
        spec = SandboxSpec(
            workspace=directory / "workspace",
            read_only=setup.read_only_mounts,
            writable={**setup.writable_mounts, CACHE_MOUNT: cache_directory},
            ports={MODEL_PORT: directory / "model"},
        )
        launcher = AgentLauncher(setup, sandbox_provider.create(spec))
        server = await asyncio.start_unix_server(_reject_request, directory / "model")
        try:
            arguments, stdin = setup.prepare_turn(profile.arguments, "Hello.")
            await launcher.run(arguments, timeout_sec=STARTUP_TIMEOUT_SEC, stdin=stdin)
        except LimitReached as error:
            raise InfraError(f"{profile.name} cannot start in this sandbox: {error.detail}") from error
        finally:
            server.close()
            await launcher.sandbox.stop()


async def _reject_request(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    await reader.read(_READ_SIZE_BYTES)
    writer.write(_BAD_REQUEST_RESPONSE)
    writer.write_eof()
    await reader.read()
    writer.close()

"""Selects the driver for a profile's protocol."""

from typing import Protocol

from thrice.core import Blobs, Message
from thrice.runtimes.installed_agents._cli import CliDriver
from thrice.runtimes.installed_agents._launcher import AgentLauncher
from thrice.runtimes.installed_agents._startup import ErrorFactory


class AgentDriver(Protocol):
    """Sends user messages to the agent's program, over the protocol that its profile specifies."""

    async def run_turn(self, message: Message) -> str: ...

    async def reset(self) -> None:
        """Make the next turn a first turn, after a failed startup."""
        ...

    async def close(self) -> None: ...


def create_driver(launcher: AgentLauncher, blobs: Blobs, create_error: ErrorFactory, *, has_tools: bool) -> AgentDriver:
    if launcher.setup.profile.protocol == "cli":
        return CliDriver(launcher, blobs, create_error)
    from thrice.runtimes.installed_agents._acp import AcpDriver

    return AcpDriver(launcher, blobs, create_error, has_tools=has_tools)

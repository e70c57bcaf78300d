"""A control run, which shows whether a program that failed before its first request can start at all."""

import asyncio
import logging
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from thrice.core import Called, Environment, Media, Message, SandboxSpec, Text, ToolSpec
from thrice.runtimes.gateway import serve_without_model
from thrice.runtimes.installed_agents._drivers import create_driver
from thrice.runtimes.installed_agents._launcher import AgentLauncher
from thrice.runtimes.installed_agents._mcp_stdio import TOOLS_PORT
from thrice.runtimes.installed_agents._setup import MODEL_PORT, AgentSetup
from thrice.runtimes.installed_agents._startup import STARTUP_TIMEOUT_SEC, StartupError
from thrice.runtimes.tool_server import Doors

logger = logging.getLogger(__name__)

_NEUTRAL_TEXT = "Hello. "


class _ListingToolServer(Doors):
    """Lists the task's tools, and sets `activity_event` instead of executing a call."""

    def __init__(self, environment: Environment, tools: Sequence[ToolSpec], activity_event: asyncio.Event) -> None:
        super().__init__(environment, tools=tools)
        self._activity_event = activity_event

    async def call_tool(self, *_: Any, **__: Any) -> Called:
        self._activity_event.set()
        return await asyncio.Future()


def build_neutral_message(first_message: Message) -> Message:
    """Return a message with the length and the attachments of `first_message`, but none of its text."""
    repeat_count = max(1, len(first_message.text) // len(_NEUTRAL_TEXT))
    attachments = [block for block in first_message.content if isinstance(block, Media)]
    return Message(role="user", content=[Text(_NEUTRAL_TEXT * repeat_count), *attachments])


async def probe_startup(
    setup: AgentSetup, environment: Environment, tools: Sequence[ToolSpec], message: Message
) -> bool:
    """Start the program of `setup` on `message` in a new sandbox, with an empty workspace and no model.

    Returns:
        Whether it sent a model request or called a tool. Neither reaches the endpoint or `environment`.
    """
    context = environment.context
    assert context.sandboxes
    activity_event = asyncio.Event()

    async with AsyncExitStack() as stack:
        model_socket = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="thrice-")), "model")
        await stack.enter_async_context(serve_without_model(setup.model_name, model_socket, activity_event.set))
        tool_server = await stack.enter_async_context(_ListingToolServer(environment, tools, activity_event))
        spec = SandboxSpec(
            workspace=Path(tempfile.mkdtemp(prefix="probe-", dir=context.scratch)),
            read_only=setup.read_only_mounts,
            writable=setup.writable_mounts,
            ports={MODEL_PORT: model_socket, TOOLS_PORT: await tool_server.listen_on_unix_socket()},
        )
        launcher = AgentLauncher(setup, context.sandboxes.create(spec))
        stack.push_async_callback(launcher.sandbox.stop)
        driver = create_driver(launcher, context.trace.blobs, StartupError, has_tools=bool(tools))
        stack.push_async_callback(driver.close)
        tasks = [asyncio.create_task(driver.run_turn(message)), asyncio.create_task(activity_event.wait())]
        try:
            await asyncio.wait(tasks, timeout=STARTUP_TIMEOUT_SEC, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    logger.debug("the control run of %s started: %s", setup.profile.name, activity_event.is_set())
    return activity_event.is_set()

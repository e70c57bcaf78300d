"""Drives a program over the Agent Client Protocol (ACP). The tool calls that it reports over ACP are ignored."""

import asyncio
from base64 import b64encode
from contextlib import AsyncExitStack, suppress
from typing import Any, cast

import acp
from acp import schema
from pydantic import ValidationError

from thrice._version import __version__
from thrice.core import WORKSPACE, Blobs, CannotRun, LimitKind, LimitReached, Media, Message, SandboxProcess, Text
from thrice.runtimes.installed_agents._call_normaliser import MCP_SERVER_NAME
from thrice.runtimes.installed_agents._launcher import MAX_EXCERPT_CHARS, AgentLauncher, format_exit_error
from thrice.runtimes.installed_agents._startup import ErrorFactory

_EXIT_TIMEOUT_SEC = 2


class _AcpClient:
    """Grants every permission request, because the sandbox is the security boundary. Offers no files or terminal."""

    def __init__(self) -> None:
        self.reply = ""

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        for option in options:
            if option.kind.startswith("allow"):
                outcome = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=outcome)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def session_update(self, update: object, **_: Any) -> None:
        if isinstance(update, schema.ToolCallStart):
            self.reply = ""
        elif isinstance(update, schema.AgentMessageChunk) and isinstance(update.content, schema.TextContentBlock):
            self.reply += update.content.text


class AcpDriver:
    """Runs all turns of a trial in one process and one ACP session."""

    def __init__(self, launcher: AgentLauncher, blobs: Blobs, create_error: ErrorFactory, *, has_tools: bool) -> None:
        self._launcher = launcher
        self._profile = launcher.setup.profile
        self._blobs = blobs
        self._create_error = create_error
        self._passes_mcp_server = has_tools and not self._profile.uses_tool_server
        self._client = _AcpClient()
        self._exit_stack = AsyncExitStack()
        self._process: SandboxProcess | None = None

    async def run_turn(self, message: Message) -> str:
        """Send `message`, and return the text that the agent produced after its last tool call."""
        self._client.reply = ""
        try:
            if self._process is None:
                await self._start_session()
            blocks = [self._convert_block(block) for block in message.content]
            response = await self._connection.prompt(self._session_id, blocks)
        except (acp.RequestError, ValidationError) as error:
            excerpt = str(error)[:MAX_EXCERPT_CHARS]
            raise self._create_error(f"{self._profile.name} returned an ACP error: {excerpt}") from error
        except ConnectionError as error:
            raise self._create_error(f"{self._profile.name} {await self._describe_disconnect()}") from error
        if response.stop_reason == "max_turn_requests":
            raise LimitReached(LimitKind.TURNS, "the agent stopped at its own limit on requests")
        return self._client.reply

    async def reset(self) -> None:
        await self.close()
        self._process = None

    async def close(self) -> None:
        with suppress(ConnectionError):
            await self._exit_stack.aclose()

    async def _start_session(self) -> None:
        setup = self._launcher.setup
        self._process = process = await self._launcher.spawn_process(setup.render_arguments(self._profile.arguments))
        self._exit_stack.callback(process.stdin.close)
        self._exit_stack.callback(process.kill)
        self._connection = acp.connect_to_agent(cast(acp.Client, self._client), process.stdin, process.stdout)
        self._exit_stack.push_async_callback(self._connection.close)
        client_info = schema.Implementation(name="thrice", version=__version__)
        handshake = await self._connection.initialize(acp.PROTOCOL_VERSION, client_info=client_info)
        capabilities = handshake.agent_capabilities or schema.AgentCapabilities()
        self._prompt_capabilities = capabilities.prompt_capabilities
        mcp_servers: list[Any] = []
        if self._passes_mcp_server:
            mcp_url, stdio_command = setup.render_arguments(["$mcp_url", "$mcp_stdio"])
            if capabilities.mcp_capabilities and capabilities.mcp_capabilities.http:
                mcp_servers.append(schema.HttpMcpServer(type="http", name=MCP_SERVER_NAME, url=mcp_url, headers=[]))
            else:
                mcp_servers.append(schema.McpServerStdio(name=MCP_SERVER_NAME, command=stdio_command, args=[], env=[]))
        session = await self._connection.new_session(cwd=WORKSPACE, mcp_servers=mcp_servers)
        self._session_id = session.session_id

    def _convert_block(self, block: Text | Media) -> Any:
        if isinstance(block, Text):
            return schema.TextContentBlock(type="text", text=block.text)
        if not getattr(self._prompt_capabilities, block.kind, False):
            raise CannotRun(f"needs a runtime that accepts {block.kind} input")
        data = b64encode(self._blobs.get(block.blob)).decode()
        if block.kind == "image":
            return schema.ImageContentBlock(type="image", data=data, mime_type=block.mime)
        return schema.AudioContentBlock(type="audio", data=data, mime_type=block.mime)

    async def _describe_disconnect(self) -> str:
        assert self._process
        try:
            return format_exit_error(await asyncio.wait_for(self._process.wait(), _EXIT_TIMEOUT_SEC))
        except TimeoutError:
            return "closed its stdout"

"""The `job` argument of an agent function, and the types that it returns."""

import asyncio
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from thrice.core import Block, InfraError, Json, Media, TrialContext
from thrice.runtimes.python._conversation import UserConversation
from thrice.runtimes.tool_server import Doors, ToolServerAddress


@dataclass(frozen=True)
class MediaAttachment:
    """An image, audio or video file: its MIME type and its content."""

    mime: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class ToolCallResult:
    """The result of a tool call. `status` is an HTTP status code, and `text` is `output` formatted for a model."""

    status: int
    output: Any
    text: str
    media: list[MediaAttachment]

    @property
    def ok(self) -> bool:
        """Whether the call succeeded."""
        return self.status < 400


@dataclass(frozen=True)
class ModelConnection:
    """Settings for an OpenAI-compatible client of the run's model. `api_key` is valid only for this trial."""

    name: str
    base_url: str
    api_key: str = field(repr=False)


class AgentContext:
    """The interface through which an agent function accesses one trial.

    Attributes:
        system: The model's `system_prefix` and the task's system prompt.
        prompt: The text of the task's prompt.
        attachments: The media in the task's prompt.
        tools: The task's tools, each with `name`, `description`, and a JSON Schema under `parameters`.
    """

    def __init__(
        self, trial: TrialContext, tool_server: Doors, conversation: UserConversation, model: ModelConnection | None
    ) -> None:
        self._environment = trial.world
        self._tool_server = tool_server
        self._conversation = conversation
        self._model = model
        self._worker_loop = asyncio.get_running_loop()
        self._tool_server_address: ToolServerAddress | None = None
        initial_messages = trial.world.opening
        prefix = trial.model.settings.system_prefix if trial.model else None
        system_texts = [message.text for message in initial_messages if message.role == "system"]
        self.system = "\n\n".join(filter(None, [prefix, *system_texts]))
        self.prompt = "\n\n".join(message.text for message in initial_messages if message.role != "system")
        self.attachments: list[MediaAttachment] = []
        for message in initial_messages:
            self.attachments += self._load_attachments(message.content)
        self.tools: list[Json] = _copy_as_json(trial.world.tools)

    @property
    def workspace(self) -> Path:
        """The trial's working directory, which contains the task's files."""
        return self._environment.workspace

    @property
    def model(self) -> ModelConnection:
        """The connection settings of the trial's gateway. Raises `InfraError` if the run has no model."""
        if self._model is None:
            raise InfraError("the function uses job.model, so specify a model with --model NAME --base-url URL")
        return self._model

    async def call(self, tool: str, arguments: Json | str | None = None) -> ToolCallResult:
        """Call one of the task's tools.

        Args:
            tool: The tool's name.
            arguments: A dict, or JSON text from a model.

        Returns:
            The result. A failed call does not raise: its result has `ok` False.

        Raises:
            TypeError: `tool` is not a string.
        """
        if not isinstance(tool, str):
            raise TypeError(f"a tool's name is a string, not {tool!r:.80}")
        encoded_arguments = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments or {})
        event = await self._run_on_worker_loop(self._tool_server.call_tool(tool, encoded_arguments, "function"))
        return ToolCallResult(
            event.status, _copy_as_json(event.output), event.text, self._load_attachments(event.media)
        )

    async def ask(self, text: str) -> str | None:
        """Send a message to the task's simulated user.

        Args:
            text: The agent's message.

        Returns:
            The user's reply, or None if the conversation has ended.

        Raises:
            TypeError: `text` is not a string.
        """
        return await self._run_on_worker_loop(self._conversation.ask_user(validate_reply(text)))

    async def doors(self) -> ToolServerAddress:
        """Start serving the tools over MCP and HTTP on loopback, until the trial ends.

        Returns:
            The tool server's URLs and token. Later calls return the same address.
        """
        if self._tool_server_address is None:
            operation = self._tool_server.run_operation(self._tool_server.listen_on_loopback())
            self._tool_server_address = await self._run_on_worker_loop(operation)
        return self._tool_server_address

    async def _run_on_worker_loop[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run `coroutine` on the event loop that owns the environment, from the agent function's event loop."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._worker_loop))

    def _load_attachments(self, blocks: Iterable[Block]) -> list[MediaAttachment]:
        blobs = self._environment.context.trace.blobs
        return [MediaAttachment(block.mime, blobs.get(block.blob)) for block in blocks if isinstance(block, Media)]


def validate_reply(reply: object) -> str:
    """Return `reply` with lone surrogates replaced. Raise `TypeError` if it is not a string."""
    if not isinstance(reply, str):
        raise TypeError(f"a reply must be a string, not {type(reply).__name__}")
    return reply.encode(errors="replace").decode()


def _copy_as_json(value: Any) -> Any:
    """Return a deep copy of `value` in built-in types, so that the agent cannot mutate the environment's state."""
    return msgspec.json.decode(msgspec.json.encode(value))

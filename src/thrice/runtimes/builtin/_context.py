"""The messages that are sent to the model. After compaction they differ from those in the trace."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from thrice.core import Block, Media, Message, Text, ToolSpec, Usage

BYTES_PER_TOKEN = 4
_TOKENS_PER_MEDIA_BLOCK = 1000


class ModelContext:
    """The task's `initial_messages`, which are never shortened, then an optional summary, then the later `turns`."""

    def __init__(self, initial_messages: Sequence[Message], tools: Sequence[ToolSpec]) -> None:
        self.initial_messages = initial_messages
        self.turns: list[Message] = []
        self._prefix_messages = list(initial_messages)
        self._tools = tools
        self._reported_tokens = 0
        self._reported_turn_count = 0
        self._calibration_estimate: int | None = None
        """The estimate that corresponds to `_reported_tokens`. None until a message is edited after a response."""

    @property
    def messages(self) -> list[Message]:
        return self._prefix_messages + self.turns

    @property
    def token_count(self) -> int:
        """The size of the next request: the last usage that the endpoint reported, adjusted for later changes."""
        if not self._reported_tokens:
            return self._estimate_request_tokens()
        if self._calibration_estimate is None:
            return self._reported_tokens + estimate_message_tokens(self.turns[self._reported_turn_count :])
        return self._reported_tokens * self._estimate_request_tokens() // self._calibration_estimate

    def count_message_tokens(self, messages: Sequence[Message]) -> int:
        """Return the part of `token_count` that is attributable to `messages`."""
        return self.token_count * estimate_message_tokens(messages) // self._estimate_request_tokens()

    def add_response(self, message: Message, usage: Usage) -> None:
        self.turns.append(message)
        self._reported_tokens = usage.tokens if usage.input else 0
        self._reported_turn_count = len(self.turns)
        self._calibration_estimate = None

    def replace_content(self, index: int, content: list[Block]) -> None:
        self._calibrate_estimate()
        self.turns[index] = replace(self.turns[index], content=content)

    def replace_with_summary(self, turn_count: int, summary: str) -> None:
        """Replace the first `turn_count` turns, and any earlier summary, with `summary`."""
        self._calibrate_estimate()
        # The summary is appended to the prompt message, because many chat templates reject consecutive user messages.
        *leading_messages, prompt = self.initial_messages
        self._prefix_messages = [*leading_messages, replace(prompt, content=[*prompt.content, Text(summary)])]
        del self.turns[:turn_count]

    def _calibrate_estimate(self) -> None:
        if self._calibration_estimate is None:
            self._reported_tokens = self.token_count
            self._calibration_estimate = self._estimate_request_tokens()

    def _estimate_request_tokens(self) -> int:
        """Return at least 1, because the result is used as a divisor."""
        return 1 + estimate_message_tokens(self.messages) + len(msgspec.json.encode(self._tools)) // BYTES_PER_TOKEN


def estimate_message_tokens(messages: Sequence[Message]) -> int:
    """Estimate the token count of `messages` from their JSON size and their number of media blocks."""
    media_count = sum(isinstance(block, Media) for message in messages for block in message.content)
    return len(msgspec.json.encode(messages)) // BYTES_PER_TOKEN + media_count * _TOKENS_PER_MEDIA_BLOCK


def is_image(block: Block) -> bool:
    return isinstance(block, Media) and block.kind == "image"

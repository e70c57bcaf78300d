"""Provider-independent message types."""

from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Modality = Literal["image", "audio", "video"]
UNNAMED_TOOL = "unnamed"
"""The tool name of a malformed call that the server reported without its name."""


class Text(Struct, frozen=True, tag="text"):
    text: str


class Media(Struct, frozen=True, tag="media", omit_defaults=True):
    """An image, audio clip or video. Its bytes are in `Blobs`, under the hash `blob`."""

    kind: Modality
    mime: str
    blob: str
    source: str = ""


Block = Text | Media


class ToolSpec(Struct, frozen=True):
    """A tool definition that is sent to the model. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Json


class ToolCall(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    arguments: Json = {}
    raw: str | None = None
    """The text that the model sent, kept if it was repaired or could not be parsed."""
    problem: str | None = None
    """The parse error of the arguments. Such a call gets an error result and is not executed."""
    extra: Json = {}
    """Provider-specific fields, which are sent back unchanged."""


class Message(Struct, frozen=True, kw_only=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: list[Block] = []
    calls: list[ToolCall] = []
    call_id: str = ""
    """For role `tool`: the id of the call that this is the result of."""
    is_error: bool = False
    reasoning: str = ""
    extra: Json = {}
    """Provider-specific fields, which are sent back unchanged."""

    @classmethod
    def of(cls, role: Literal["system", "user", "assistant"], text: str) -> Message:
        return cls(role=role, content=[Text(text)])

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.content if isinstance(block, Text))


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Tokens, and their cost in US dollars. `input` includes the tokens read from or written to a cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = 0.0
    """None when the price is unknown."""
    estimated: bool = False
    """The endpoint reported no usage, so token counts are estimated from the length of the text."""

    @property
    def tokens(self) -> int:
        return self.input + self.output

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
            estimated=self.estimated or other.estimated,
        )


class TokenData(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The token ids and log probabilities of one model response, if the endpoint returned them."""

    prompt_token_ids: list[int] = []
    completion_token_ids: list[int] = []
    logprobs: list[float] = []
    """The log probability of each completion token."""
    tokens: list[str] = []
    """The text of each completion token."""

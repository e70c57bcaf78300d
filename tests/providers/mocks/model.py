"""The types that the mocks of all wire formats share."""

import base64
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import Image

REASONING_TEXT = "PRIVATE-REASONING about the next step"
_CHARS_PER_TOKEN = 4
_TOKENS_PER_IMAGE = 85
_TOKENS_PER_TEXT = 10
"""The tokens that a chat template puts around a message or a call."""


class InvalidRequestError(Exception):
    """A request violates a rule of the provider's API."""

    def __init__(self, message, *, param=None, code=None, status=400):
        super().__init__(message)
        self.param = param
        self.code = code
        self.status = status


class HttpReply(NamedTuple):
    """A literal response, such as a documented error."""

    status: int
    body: Any
    headers: Mapping[str, str] = {}


@dataclass(frozen=True)
class Turn:
    """One output of the scripted model. `calls` are pairs of a tool name and its arguments."""

    text: str = ""
    calls: Sequence[tuple[str, dict]] = ()
    has_reasoning: bool = True
    finish_reason: str | None = None
    """Overrides the wire format's normal finish reason."""


@dataclass(frozen=True)
class TokenCounts:
    """`input` includes both cache counts, and `output` includes `reasoning`."""

    input: int
    output: int
    reasoning: int
    cache_read: int
    cache_write: int


@dataclass
class Prompt:
    """What the model receives, independent of the wire format."""

    tools: list = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    image_colors: list[str] = field(default_factory=list)

    def add_image(self, media_type, encoded_data):
        """Decode an image, and append its dominant channel to `image_colors`. Raises `InvalidRequestError`."""
        try:
            image = Image.open(io.BytesIO(base64.b64decode(encoded_data, validate=True)))
        except (OSError, ValueError) as error:
            raise InvalidRequestError("The image data is not a valid image.") from error
        if image.get_format_mimetype() != media_type:
            raise InvalidRequestError(f"The image does not match the media type {media_type}.")
        pixel = image.convert("RGB").getpixel((0, 0))
        self.image_colors.append(("red", "green", "blue")[pixel.index(max(pixel))])

    def add_image_url(self, url):
        media_type, _, encoded_data = url.removeprefix("data:").partition(";base64,")
        self.add_image(media_type, encoded_data)

    def count_tokens(self):
        char_count = len(str(self.tools)) + sum(map(len, self.texts))
        return (
            _TOKENS_PER_TEXT * len(self.texts)
            + char_count // _CHARS_PER_TOKEN
            + _TOKENS_PER_IMAGE * len(self.image_colors)
        )


def split_text(text):
    """Return the fragments in which a stream delivers `text`."""
    middle = len(text) // 2
    return [fragment for fragment in (text[:middle], text[middle:]) if fragment]


def get_nested_value(body, dotted_path):
    """Return the value of `body` at a path such as `reasoning.effort`, or None."""
    value = body
    for key in dotted_path.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def remove_key(value, removed_key):
    """Return a copy of the JSON `value` without `removed_key` at any depth."""
    if isinstance(value, list):
        return [remove_key(item, removed_key) for item in value]
    if isinstance(value, dict):
        return {key: remove_key(item, removed_key) for key, item in value.items() if key != removed_key}
    return value


def get_blocks(content):
    """Return a message's `content`, which may be a string or None, as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def hash_prefix(body, message_count):
    """Hash the part of `body` before the message at index `message_count`. Cache breakpoints may move."""
    messages = body["messages"][:message_count]
    messages = [{**message, "content": get_blocks(message.get("content"))} for message in messages]
    prefix = remove_key([get_blocks(body.get("system")), body.get("tools"), messages], "cache_control")
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()

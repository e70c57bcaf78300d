"""Captures the chat requests that the checkout's code would send with the OpenAI client."""

import base64
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

from thrice.core import Blobs, Block, Json, Media, Message, Text

_JPEG_SIGNATURE = b"\xff\xd8\xff"


class _RequestCapturedError(BaseException):
    """Propagates `request` to `capture_request`. A `BaseException` bypasses the sender's retry loop."""

    def __init__(self, request: Json) -> None:
        self.request = request


def build_chat_client(create: Callable[..., Any]) -> Any:
    """Return an object whose `chat.completions.create` is `create`."""
    return SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))


def build_capturing_client(*_: object, **__: object) -> Any:
    """Replace `openai.OpenAI` with a client that raises each request instead of sending it."""

    def raise_request(**request: Any) -> NoReturn:
        raise _RequestCapturedError(request)

    return build_chat_client(raise_request)


def capture_request(sender: Callable[..., object], *args: Any, **kwargs: Any) -> Json:
    """Call `sender`, and return the first chat request that it passes to a capturing client."""
    try:
        sender(*args, **kwargs)
    except _RequestCapturedError as captured:
        return captured.request
    raise RuntimeError(f"{sender.__qualname__} made no chat request")


def parse_messages(request: Json, blobs: Blobs) -> list[Message]:
    """Convert the OpenAI-format messages of `request`. Images are stored in `blobs`."""
    return [
        Message(role=message["role"], content=_parse_content(message["content"], blobs))
        for message in request["messages"]
    ]


def _parse_content(content: str | list[Json], blobs: Blobs) -> list[Block]:
    if isinstance(content, str):
        return [Text(content)]
    return [Text(part["text"]) if part["type"] == "text" else _parse_image(part, blobs) for part in content]


def _parse_image(part: Json, blobs: Blobs) -> Media:
    mime_type, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
    image = base64.b64decode(data)
    # The checkout labels every image as PNG, and some endpoints reject a JPEG with that MIME type.
    if image.startswith(_JPEG_SIGNATURE):
        mime_type = "image/jpeg"
    return Media("image", mime_type, blobs.put(image))

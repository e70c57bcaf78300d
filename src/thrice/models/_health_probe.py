"""Builds the probe: a small request that any working endpoint accepts."""

from pathlib import Path

from thrice.core import Blobs, Message, ModelResponse, ModelSettings, ToolSpec
from thrice.models._client import Client

PROBE_PROMPT = "This is a health check. Reply with one word: ok"
_PROBE_TOOL = ToolSpec(
    "get_time",
    "Get the time in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)


async def build_probe_body(settings: ModelSettings, has_tool: bool) -> bytes:
    """Return the probe as a `Client` with `settings` encodes it. It declares one tool if `has_tool` is true."""
    bodies = []

    async def capture_body(body: bytes) -> ModelResponse:
        bodies.append(body)
        return ModelResponse(message=Message.of("assistant", "ok"))

    # The probe has no media, so the blob store is never read.
    client = Client(settings, capture_body, Blobs(Path()))
    await client.complete([Message.of("user", PROBE_PROMPT)], [_PROBE_TOOL] if has_tool else [])
    return bodies[0]

"""Reads the capacity and the processing times that a server reports."""

import asyncio
import enum
import ipaddress
import math
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from thrice.core import ModelSettings
from thrice.models._providers import GENERIC_PROFILE, get_provider_profile
from thrice.models._service_time import ServerTimings

# The `owned_by` of each entry in /v1/models. Sources: responses of llama-server b9222; Ollama's openai/openai.go,
# which reports the model's namespace; `ModelCard` in the OpenAI protocol modules of vLLM and SGLang.
_SERVERS_BY_MODEL_OWNER = {"llamacpp": "llamacpp", "library": "ollama", "vllm": "vllm", "sglang": "sglang"}
# Ollama does not report its slot count. Source of the default: OLLAMA_NUM_PARALLEL in its envconfig/config.go.
_OLLAMA_DEFAULT_SLOT_COUNT = 1
_METADATA_TIMEOUT_SEC = 2

type _MetadataFetcher = Callable[[str], Awaitable[bytes | None]]


class ServerKind(enum.Enum):
    HOSTED = enum.auto()
    """A provider's API, whose latency does not depend on one client's concurrency."""
    LOCAL = enum.auto()
    """An inference server that the user runs."""
    UNKNOWN = enum.auto()


class ServerInfo(NamedTuple):
    kind: ServerKind
    slot_count: int | None = None
    """The maximum number of requests that the server processes at once, if known."""


class _Timings(msgspec.Struct):
    """The `timings` of a response, or of the last event of a stream. Source: responses of llama-server b9222."""

    prompt_n: int
    prompt_ms: float
    predicted_n: int
    predicted_ms: float


class _TimedResponse(msgspec.Struct):
    timings: _Timings


def get_server_info(settings: ModelSettings) -> ServerInfo:
    """Return the server properties that `settings` imply. No request is sent."""
    profile = get_provider_profile(settings)
    if profile.is_local:
        return _describe_local_server(profile.name, settings)
    if profile is GENERIC_PROFILE or _is_private_host(urlsplit(settings.base_url or "").hostname or ""):
        return ServerInfo(ServerKind.UNKNOWN)
    return ServerInfo(ServerKind.HOSTED)


async def identify_server(settings: ModelSettings, fetch_metadata: _MetadataFetcher) -> ServerInfo:
    """Query a server that is not a hosted provider's for its type and its slot count.

    Args:
        settings: The settings of a model on the server.
        fetch_metadata: Returns the body at a path such as `props`, or None if the request fails.
    """
    profile = get_provider_profile(settings)
    server_name = profile.name if profile.is_local else None
    if profile is GENERIC_PROFILE:
        match await _fetch_json(fetch_metadata, "v1/models"):
            case {"data": [{"owned_by": str(owner)}, *_]}:
                server_name = _SERVERS_BY_MODEL_OWNER.get(owner)
    if server_name is None:
        return ServerInfo(ServerKind.UNKNOWN)
    if server_name == "llamacpp":
        # Source: the /props response of llama-server b9222.
        match await _fetch_json(fetch_metadata, "props"):
            case {"total_slots": int(slot_count)} if slot_count > 0:
                return ServerInfo(ServerKind.LOCAL, slot_count)
    return _describe_local_server(server_name, settings)


def read_server_timings(body: bytes) -> ServerTimings | None:
    """Return the processing times in a JSON response or an event stream, or None if it has no valid ones."""
    index = body.rfind(b'"timings"')
    if index < 0:
        return None
    event_start = body.rfind(b"\ndata:", 0, index)
    if event_start >= 0:
        body = body[event_start + len(b"\ndata:") :].partition(b"\n")[0]
    try:
        timings = msgspec.json.decode(body, type=_TimedResponse).timings
    except ValueError, RecursionError, msgspec.DecodeError:
        return None
    if min(msgspec.structs.astuple(timings)) < 0 or not 0 < timings.prompt_ms + timings.predicted_ms < math.inf:
        return None
    return ServerTimings(timings.prompt_n, timings.prompt_ms / 1000, timings.predicted_n, timings.predicted_ms / 1000)


async def _fetch_json(fetch_metadata: _MetadataFetcher, path: str) -> Any:
    try:
        async with asyncio.timeout(_METADATA_TIMEOUT_SEC):
            return msgspec.json.decode(await fetch_metadata(path) or b"null")
    except TimeoutError, ValueError, RecursionError, msgspec.DecodeError:
        return None


def _describe_local_server(server_name: str, settings: ModelSettings) -> ServerInfo:
    if server_name == "ollama":
        return ServerInfo(ServerKind.LOCAL, settings.max_in_flight or _OLLAMA_DEFAULT_SLOT_COUNT)
    return ServerInfo(ServerKind.LOCAL)


def _is_private_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return host == "localhost"

"""Decides whether a full context window is the agent's fault or the configuration's, and detects silent truncation."""

import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from thrice.core import ModelSettings
from thrice.models._failures import TransportError, has_tools
from thrice.models._formats import MALFORMED_PAYLOAD_ERRORS, WireResponse, get_codec
from thrice.models._json import decode_json, encode_json
from thrice.models._providers import GENERIC_PROFILE, get_provider_profile
from thrice.models._usage import estimate_tokens

_MIN_ADEQUATE_WINDOW = 32_768
"""A self-hosted server's window below this size must be declared in `context_window` before an overflow is scored."""
_MIN_PLAUSIBLE_WINDOW = 1024
_STATED_WINDOW = re.compile(
    # vLLM (inspect_ai 0.3.299, model/_providers/vllm.py) and llama.cpp b9222.
    r"(?:maximum (?:context|model) length (?:is|of)|context length (?:is|of) only|available context size) \(?(\d{3,9})"
)
# Two patterns, because `re` searches quickly only for a pattern that starts with a literal.
_OPAQUE_FIELD = re.compile(
    rb'":"(?:(?<="reasoning":")|(?<="reasoning_content":")|(?<="thinking":")|(?<="signature":")'
    rb'|(?<="encrypted_content":")|(?<="data":"))(?:[^"\\]++|\\.)*+"'
)
_BASE64_URL = re.compile(rb";base64,[A-Za-z0-9+/=]*+")
"""Request values that a chat template may omit, or whose token count is unrelated to their length."""
_MIN_BYTES_PER_TOKEN = 2
_TYPICAL_BYTES_PER_TOKEN = 3
_MAX_BYTES_PER_TOKEN = 8
_MIN_GROWTH_BYTES = 256
_MAX_TOKENS_PER_IMAGE = 4096
_MAX_TRACKED_CONVERSATIONS = 4096
_PADDING = " 1 2 3 4"
_MIN_RESPONSES_OUTPUT_TOKENS = 16
_OLLAMA_FINGERPRINT = b'"fp_ollama"'
"""The `system_fingerprint` of every Ollama response (ollama fb3076099, openai/openai.go)."""
_FIXES = {
    "ollama": "Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 32768",
    "llamacpp": "Restart llama-server with a larger --ctx-size, which its slots share",
    "vllm": "Restart vLLM with a larger --max-model-len",
}
_GENERIC_FIX = "Give the server a larger window (Ollama: OLLAMA_CONTEXT_LENGTH; llama-server: --ctx-size)"


class _PromptSize(NamedTuple):
    byte_count: int
    token_count: int
    output_token_count: int
    """The tokens of the response, whose reasoning the next prompt may contain although `byte_count` omits it."""


class ServerQueries(NamedTuple):
    """The requests with which `ContextWindowGuard` confirms a suspected truncation."""

    count_prompt_tokens: Callable[[bytes], Awaitable[int | None]]
    """Sends a body, and returns its reported prompt tokens, or None if the endpoint rejects it or reports none."""
    build_probe: Callable[[bool], Awaitable[bytes]]
    """Returns the body of the probe, with a tool if the argument is true."""
    fetch_metadata: Callable[[str], Awaitable[bytes | None]]


class ContextWindowGuard:
    """Finds the responses and overflows that result from the size of a self-hosted server's context window.

    Each `check` method returns the cause and its fix, or None if the configuration is not at fault.
    """

    def __init__(self, settings: ModelSettings, queries: ServerQueries) -> None:
        profile = get_provider_profile(settings)
        self._settings = settings
        self._queries = queries
        self._limit_fields = get_codec(settings.format).MAX_TOKENS_FIELDS
        self._server_name = profile.name
        self._is_local = profile.is_local
        self._is_hosted = not profile.is_local and profile is not GENERIC_PROFILE
        self._window: int | None = None
        self._has_fetched_window = False
        self._previous_sizes: OrderedDict[int, _PromptSize] = OrderedDict()
        self._first_token_count: int | None = None
        self._has_varying_usage = False
        self._has_constant_usage = False
        self._max_verified_token_count = 0

    def check_overflow(self, body: bytes, failure: TransportError) -> str | None:
        """Check `failure`, the server's rejection of `body` as too long."""
        if self._is_hosted:
            return None
        window = _find_stated_window(failure) or self._window
        if window and self._is_too_small(window):
            return self._describe_small_window(window, failure.message)
        is_undeclared = self._is_local and not window and not self._settings.context_window
        if is_undeclared and estimate_tokens(body) < _MIN_ADEQUATE_WINDOW:
            return self._describe_small_window(None, failure.message)
        return None

    async def check_response(self, conversation_id: int, body: bytes, response: WireResponse) -> str | None:
        """Check that the server read all of `body`, and that its window did not truncate `response`.

        Raises:
            ProviderError: A request that verifies a suspected truncation failed.
        """
        usage = response.usage
        if self._is_hosted or usage.estimated or self._has_constant_usage:
            return None
        if not self._has_fetched_window and (self._server_name == "ollama" or _OLLAMA_FINGERPRINT in response.body):
            self._server_name = "ollama"
            self._is_local = True
            self._window = await self._fetch_ollama_window()
            self._has_fetched_window = True
        size = _PromptSize(len(body), usage.input, usage.output)
        # Counting only the text requires a scan of `body`, and can only clear a suspicion that its length raises.
        if self._window or self._is_suspicious(body, size, self._previous_sizes.get(conversation_id)):
            size = size._replace(byte_count=_count_text_bytes(body))
        previous_size = self._record_size(conversation_id, size)
        if self._is_suspicious(body, size, previous_size) and await self._verify_truncation(body, usage.input):
            window = f"of {self._window:,} tokens " if self._window else ""
            return (
                f"the server silently truncated a prompt of about {size.byte_count // 4:,} tokens to {usage.input:,}, "
                f"because its context window {window}is too small. {_FIXES.get(self._server_name, _GENERIC_FIX)}"
            )
        # When a response fills the window, Ollama discards part of the prompt and continues (`ContextShift`).
        if self._window and usage.tokens >= self._window and self._is_too_small(self._window):
            return self._describe_small_window(self._window, "it filled up during a response")
        return None

    def _is_too_small(self, window: int) -> bool:
        return window < min(self._settings.context_window or _MIN_ADEQUATE_WINDOW, _MIN_ADEQUATE_WINDOW)

    def _describe_small_window(self, window: int | None, evidence: str) -> str:
        size = f"of {window:,} tokens " if window else ""
        return (
            f"the server's context window {size}is too small for the task ({evidence}). "
            f"{_FIXES.get(self._server_name, _GENERIC_FIX)}. To evaluate the model with this window instead, "
            f"set `context_window` to {window or 'its size'} in the model's settings"
        )

    def _record_size(self, conversation_id: int, size: _PromptSize) -> _PromptSize | None:
        """Store `size`, and return the size of the conversation's previous request."""
        if self._first_token_count is None:
            self._first_token_count = size.token_count
        elif size.token_count != self._first_token_count:
            self._has_varying_usage = True
        previous_size = self._previous_sizes.pop(conversation_id, None)
        self._previous_sizes[conversation_id] = size
        if len(self._previous_sizes) > _MAX_TRACKED_CONVERSATIONS:
            self._previous_sizes.popitem(last=False)
        return previous_size

    def _is_suspicious(self, body: bytes, size: _PromptSize, previous_size: _PromptSize | None) -> bool:
        """Return whether the prompt may have been truncated. A false positive only costs one request."""
        growth_bytes = size.byte_count - previous_size.byte_count if previous_size else 0
        if self._window:
            max_token_count = size.byte_count // _MIN_BYTES_PER_TOKEN
            if previous_size and growth_bytes > 0:
                max_token_count = previous_size.token_count + previous_size.output_token_count + growth_bytes
            return max_token_count + body.count(b";base64,") * _MAX_TOKENS_PER_IMAGE >= self._window
        if size.token_count < _MIN_PLAUSIBLE_WINDOW - 1 and self._server_name != "ollama":
            return False
        if size.byte_count <= self._max_verified_token_count * _TYPICAL_BYTES_PER_TOKEN:
            return False
        if size.byte_count > size.token_count * _MAX_BYTES_PER_TOKEN:
            return True
        # A prompt that was truncated to a fixed length has the size of the window, within one special token.
        if size.token_count % _MIN_PLAUSIBLE_WINDOW in (0, 1, _MIN_PLAUSIBLE_WINDOW - 1):
            return size.byte_count > size.token_count * _TYPICAL_BYTES_PER_TOKEN
        if not (previous_size and self._has_varying_usage and growth_bytes >= _MIN_GROWTH_BYTES):
            return False
        return (size.token_count - previous_size.token_count) * _MAX_BYTES_PER_TOKEN < growth_bytes

    async def _verify_truncation(self, body: bytes, token_count: int) -> bool:
        """Return whether the server reports `token_count` again when the first message of `body` is longer.

        The count stays equal only if the server drops that message (ollama fb3076099, server/prompt.go), truncates the
        prompt to a fixed length (llm/llama_server.go), or reports a constant, which the probe reveals.
        """
        fields = decode_json(body)
        if not _pad_first_message(fields.get("messages") or fields.get("input")):
            return False
        limit_field = next((name for name in self._limit_fields if name in fields), self._limit_fields[0])
        fields[limit_field] = _MIN_RESPONSES_OUTPUT_TOKENS if self._settings.format == "responses" else 1
        padded_token_count = await self._queries.count_prompt_tokens(encode_json(fields))
        if padded_token_count != token_count:
            self._max_verified_token_count = max(self._max_verified_token_count, token_count)
            return False
        probe_body = await self._queries.build_probe(has_tools(body))
        self._has_constant_usage = await self._queries.count_prompt_tokens(probe_body) == token_count
        return not self._has_constant_usage

    async def _fetch_ollama_window(self) -> int | None:
        """Return the window of the loaded model (ollama fb3076099, `ProcessModelResponse` in api/types.go), or None.

        Ollama's OpenAI-compatible API has no field that sets the window or disables truncation (openai/openai.go).
        """
        name = self._settings.name.lower()
        try:
            for model in decode_json(await self._queries.fetch_metadata("api/ps") or b"")["models"]:
                if model["name"].lower() in (name, f"{name}:latest"):
                    return int(model["context_length"]) or None
        except MALFORMED_PAYLOAD_ERRORS:
            return None
        return None


def _find_stated_window(failure: TransportError) -> int | None:
    match failure.error:
        case {"n_ctx": int(window)}:
            return window
    match = _STATED_WINDOW.search(failure.error_text.lower())
    return int(match[1]) if match else None


def _count_text_bytes(body: bytes) -> int:
    byte_count = len(body)
    for pattern in (_OPAQUE_FIELD, _BASE64_URL):
        for match in pattern.finditer(body):
            byte_count -= match.end() - match.start()
    return byte_count


def _pad_first_message(messages: Any) -> bool:
    """Append `_PADDING` to the first user message in `messages` that has text. Return False if there is none."""
    for message in messages if isinstance(messages, list) else ():
        match message:
            case {"role": "user", "content": str()}:
                message["content"] += _PADDING
                return True
            case {"role": "user", "content": list(parts)}:
                for part in parts:
                    if isinstance(part, dict) and isinstance(part.get("text"), str):
                        part["text"] += _PADDING
                        return True
    return False

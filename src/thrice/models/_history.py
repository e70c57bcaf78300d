"""Encodes the messages of one conversation, with the changes that its provider requires of a history."""

import hashlib
from collections.abc import Sequence

from msgspec import Raw
from msgspec.structs import replace

from thrice.core import Blobs, CompletionRequest, Json, Message, ModelSettings, Text
from thrice.models._claude import parse_claude_release
from thrice.models._formats import EMPTY_MESSAGE_TEXT, add_chat_cache_breakpoints, get_codec
from thrice.models._inline_reasoning import restore_inline_reasoning
from thrice.models._json import encode_json
from thrice.models._providers import get_provider_profile

_SIGNED_BLOCK_TYPES = ("thinking", "redacted_thinking")
_CHAT_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
# Source: litellm 1.116.0, litellm_core_utils/prompt_templates/factory.py.
_GEMINI_PLACEHOLDER_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_SIGNED_DETAIL_FORMATS = ("anthropic-claude-v1", "google-gemini-v1")


class HistoryEncoder:
    """Builds the request bodies of one conversation, without the model's name and its sampling settings."""

    def __init__(self, settings: ModelSettings, blobs: Blobs) -> None:
        self._settings = settings
        self._blobs = blobs
        self._codec = get_codec(settings.format)
        profile = get_provider_profile(settings)
        release = parse_claude_release(settings.name)
        # `anthropic/NAME` is how OpenRouter and similar routers name Claude, at any base URL.
        is_routed = profile.cache_control == "claude_models" or settings.name.startswith("anthropic/")
        self._needs_cache_breakpoints = settings.format == "chat" and release is not None and is_routed
        self._binds_thinking = release is not None and release.binds_thinking
        # Keyed by `id(message)`. Each entry references its message, so that the id cannot be reused.
        self._encoding_cache: dict[int, tuple[Message, list[Raw]]] = {}
        self._prefix_hashes: dict[bytes, bytes] = {}
        """For each response with signed reasoning, by its encoded `extra`: the hash of the request that produced it."""

    def build_body(self, request: CompletionRequest) -> tuple[Json, bytes]:
        """Return the body of `request`, and the hash to pass to `record_response`."""
        encoded_messages = self._encode_messages(request.messages)
        prefix_hash = b""
        if self._binds_thinking:
            prefix_hash = self._remove_stale_thinking(request, encoded_messages)
        body = self._codec.write_request(request, encoded_messages)
        # Cache writes cost extra, so a single-turn request without tools is not cached.
        if self._needs_cache_breakpoints and (request.tools or any(m.role == "assistant" for m in request.messages)):
            add_chat_cache_breakpoints(body)
        return body, prefix_hash

    def record_response(self, message: Message, prefix_hash: bytes) -> None:
        """Record that the signed reasoning in `message` is valid only after the request with `prefix_hash`."""
        if self._binds_thinking and message.extra:
            self._prefix_hashes[encode_json(message.extra)] = prefix_hash

    def _encode_messages(self, messages: Sequence[Message]) -> list[list[Raw]]:
        """Encode `messages`, reusing the previous request's encodings. Messages with media are too large to cache."""
        previous_cache = self._encoding_cache
        next_cache = {}
        encoded_messages = []
        for message in messages:
            entry = previous_cache.get(id(message))
            if entry:
                next_cache[id(message)] = entry
            else:
                entry = message, self._encode_message(message)
                if all(isinstance(block, Text) for block in message.content):
                    next_cache[id(message)] = entry
            encoded_messages.append(entry[1])
        self._encoding_cache = next_cache
        return encoded_messages

    def _encode_message(self, message: Message) -> list[Raw]:
        if message.role == "assistant":
            message = restore_inline_reasoning(message)
            if self._settings.format == "chat":
                message = _adapt_chat_message(message, self._settings)
        return [Raw(encode_json(part)) for part in self._codec.write_message(message, self._blobs)]

    def _remove_stale_thinking(self, request: CompletionRequest, encoded_messages: list[list[Raw]]) -> bytes:
        """Re-encode, without its reasoning, each message whose earlier messages changed. Return the request's hash.

        The API can drop such blocks itself (anthropic 2.25.0, types/beta/beta_thinking_block_binding_param.py), but
        only with a beta header that not every platform accepts.
        """
        prefix_hash = hashlib.sha256(encode_json(request.tools))
        for index, message in enumerate(request.messages):
            if message.extra:
                expected_hash = self._prefix_hashes.get(encode_json(message.extra))
                if expected_hash not in (None, prefix_hash.digest()):
                    encoded_messages[index] = self._encode_message(_remove_signed_reasoning(message))
            for part in encoded_messages[index]:
                prefix_hash.update(bytes(part))
        return prefix_hash.digest()


def _remove_signed_reasoning(message: Message) -> Message:
    extra = {name: value for name, value in message.extra.items() if name not in _CHAT_REASONING_FIELDS}
    if isinstance(extra.get("content"), list):
        # None marks the index of a tool call.
        extra["content"] = [block for block in extra["content"] if (block or {}).get("type") not in _SIGNED_BLOCK_TYPES]
    return replace(message, extra=extra)


def _adapt_chat_message(message: Message, settings: ModelSettings) -> Message:
    """Return the assistant `message` in a form that the provider accepts in a `chat` history."""
    if not (message.calls or message.text.strip() or get_provider_profile(settings).is_local):
        # Moonshot and others reject empty content (inspect-ai 0.3.299, model/_openai.py).
        message = replace(message, content=[Text(EMPTY_MESSAGE_TEXT)])
    details = message.extra.get("reasoning_details")
    if isinstance(details, list) and not all(map(_is_replayable_detail, details)):
        details = list(filter(_is_replayable_detail, details))
        message = replace(message, extra={**message.extra, "reasoning_details": details})
    if _requires_reasoning_content(message, settings) and not message.extra.get("reasoning_content"):
        message = replace(message, extra={**message.extra, "reasoning_content": message.reasoning or " "})
    return add_placeholder_signature(message, settings)


def add_placeholder_signature(message: Message, settings: ModelSettings) -> Message:
    """Gemini requires a signature on the first call of each earlier turn, but returns none for a malformed call."""
    if settings.provider != "google" or not message.calls or any(call.extra for call in message.calls):
        return message
    first_call, *other_calls = message.calls
    return replace(message, calls=[replace(first_call, extra=_GEMINI_PLACEHOLDER_SIGNATURE), *other_calls])


def _is_replayable_detail(detail: object) -> bool:
    """Claude and Gemini reject unsigned reasoning text (inspect-ai 0.3.299, model/_openrouter_reasoning.py)."""
    if not isinstance(detail, dict) or detail.get("type") != "reasoning.text":
        return True
    return detail.get("format") not in _SIGNED_DETAIL_FORMATS or bool(detail.get("signature"))


def _requires_reasoning_content(message: Message, settings: ModelSettings) -> bool:
    """Source: litellm 1.116.0, llms/{deepseek,moonshot}/chat/transformation.py; inspect-ai 0.3.299, openrouter.py."""
    if settings.reasoning_effort == "none":
        return False
    match settings.provider:
        case "deepseek":
            return True
        case "openrouter":
            return settings.name.startswith("deepseek/deepseek-v4")
        case "moonshot":
            return bool(message.calls) and settings.name.startswith("kimi")
    return False

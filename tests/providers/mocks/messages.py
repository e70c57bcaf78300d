"""The Anthropic Messages format, for a model that always thinks and binds its thinking blocks to their prefix."""

import json

from anthropic.types import message_create_params
from anthropic.types.beta import message_create_params as beta_message_create_params

from providers.mocks.model import (
    REASONING_TEXT,
    InvalidRequestError,
    Prompt,
    get_blocks,
    get_nested_value,
    hash_prefix,
    split_text,
)
from providers.mocks.sdk_types import find_type_error

# anthropic, _constants.py; LiteLLM, llms/anthropic/common_utils.py.
_API_VERSIONS = ("2026-10-21", "2023-06-01")
# anthropic, types/anthropic_beta_param.py.
BINDING_BETA = "thinking-binding-controls-2026-08-01"
# LiteLLM, model_prices_and_context_window_backup.json.
_MAX_OUTPUT_TOKENS = 128_000
# Inspect, _providers/anthropic.py; LiteLLM, integrations/anthropic_cache_control_hook.py.
_MAX_CACHE_BREAKPOINTS = 4


class MessagesFormat:
    path = "/messages"
    length_reason = "max_tokens"

    def __init__(self, provider):
        self._prefix_hashes = {}
        """For each signature that was issued, the hash of the request that produced it."""

    def parse_request(self, body, headers):
        """Return the `Prompt` of `body`. Raises `InvalidRequestError`."""
        if headers.get("anthropic-version") not in _API_VERSIONS:
            raise InvalidRequestError("anthropic-version: header is required")
        _validate_fields(body, has_binding_beta=BINDING_BETA in headers.get("anthropic-beta", ""))
        _validate_order(body["messages"])
        prompt = Prompt(tools=body.get("tools", []))
        _add_blocks(prompt, get_blocks(body.get("system", [])))
        for index, message in enumerate(body["messages"]):
            blocks = get_blocks(message["content"])
            if not blocks:
                raise InvalidRequestError(f"messages.{index}: all messages must have non-empty content")
            if blocks[-1]["type"] == "thinking":
                raise InvalidRequestError(f"messages.{index}: The final block in a message cannot be `thinking`.")
            for block in blocks:
                if block["type"] == "thinking":
                    self._validate_thinking(body, index, block)
            _add_blocks(prompt, blocks)
        return prompt

    def build_response(self, body, turn, tokens, number):
        """Return the response to `body`. `number` makes its ids unique."""
        content = []
        if turn.has_reasoning:
            signature = f"signature-{number}"
            self._prefix_hashes[signature] = hash_prefix(body, len(body["messages"]))
            content.append({"type": "thinking", "thinking": REASONING_TEXT, "signature": signature})
        if turn.text:
            content.append({"type": "text", "text": turn.text})
        for index, (name, arguments) in enumerate(turn.calls):
            call = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": arguments}
            content.append({**call, "caller": {"type": "direct"}})
        # anthropic, types/message.py: the three input counts are disjoint.
        usage = {
            "input_tokens": tokens.input - tokens.cache_read - tokens.cache_write,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write,
            "output_tokens": tokens.output,
        }
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": turn.finish_reason or ("tool_use" if turn.calls else "end_turn"),
            "stop_sequence": None,
            "usage": usage,
        }

    def build_events(self, body, response):
        """Return the events that stream `response` (anthropic, types/raw_message_stream_event.py)."""
        initial_usage = {**response["usage"], "output_tokens": 1}
        initial_message = {**response, "content": [], "stop_reason": None, "usage": initial_usage}
        events = [{"type": "message_start", "message": initial_message}, {"type": "ping"}]
        for index, block in enumerate(response["content"]):
            events += [{**event, "index": index} for event in _build_block_events(block)]
        delta = {"stop_reason": response["stop_reason"], "stop_sequence": None}
        # anthropic, types/message_delta_usage.py: the input counts are optional here.
        usage = {"input_tokens": None, "output_tokens": response["usage"]["output_tokens"]}
        return [*events, {"type": "message_delta", "delta": delta, "usage": usage}, {"type": "message_stop"}]

    def build_error(self, error):
        error_type = {401: "authentication_error", 404: "not_found_error"}.get(error.status, "invalid_request_error")
        return {"type": "error", "error": {"type": error_type, "message": str(error)}}

    def _validate_thinking(self, body, index, block):
        """See anthropic, types/beta/beta_thinking_block_binding_param.py; the text is from anomalyco/opencode#48637."""
        message = f"messages.{index}.content.0: Invalid `signature` in `thinking` block."
        if block["signature"] not in self._prefix_hashes or block["thinking"] != REASONING_TEXT:
            raise InvalidRequestError(message)
        if get_nested_value(body, "thinking.block_binding.prefix_mismatch_behavior") == "drop_block":
            return
        if self._prefix_hashes[block["signature"]] != hash_prefix(body, index):
            raise InvalidRequestError(f"{message} The block is bound to a different conversation.")


def _validate_fields(body, has_binding_beta):
    # Inspect, _providers/_claude.py: Claude 4.7 removed the sampling parameters and `budget_tokens`.
    for name in ("temperature", "top_p", "top_k"):
        if name in body:
            raise InvalidRequestError(f"`{name}` is deprecated for this model.", param=name)
    params = beta_message_create_params if has_binding_beta else message_create_params
    expected_type = params.MessageCreateParamsNonStreaming
    if body.get("stream"):
        expected_type = params.MessageCreateParamsStreaming
    if error := find_type_error(body, expected_type):
        raise InvalidRequestError(error)
    # Inspect, _providers/_claude.py, _OPUS_5_5: adaptive thinking only, and no forced tool choice.
    if get_nested_value(body, "thinking.type") not in (None, "adaptive"):
        raise InvalidRequestError("thinking.type: only 'adaptive' is supported for this model.")
    if get_nested_value(body, "tool_choice.type") in ("any", "tool"):
        raise InvalidRequestError("tool_choice: a forced tool choice is not supported for this model.")
    if body["max_tokens"] > _MAX_OUTPUT_TOKENS:
        raise InvalidRequestError(f"max_tokens: {body['max_tokens']} > {_MAX_OUTPUT_TOKENS}, which is the maximum")
    if json.dumps(body).count('"cache_control"') > _MAX_CACHE_BREAKPOINTS:
        raise InvalidRequestError(f"A maximum of {_MAX_CACHE_BREAKPOINTS} blocks with cache_control may be provided.")


def _validate_order(messages):
    """The results of a turn's calls are the first blocks after it (LiteLLM, llms/anthropic/messages/native).

    Unverified example: the last message is the user's.
    """
    pending_ids = set()
    for index, message in enumerate(messages):
        blocks = get_blocks(message["content"])
        for block in blocks:
            if block["type"] == "tool_result":
                if block["tool_use_id"] not in pending_ids:
                    raise InvalidRequestError(f"messages.{index}: unexpected `tool_use_id` in `tool_result` block")
                pending_ids.remove(block["tool_use_id"])
            elif pending_ids:
                raise InvalidRequestError(f"messages.{index}: `tool_use` ids without `tool_result` immediately after")
        pending_ids |= {block["id"] for block in blocks if block["type"] == "tool_use"}
    if pending_ids or messages[-1]["role"] != "user":
        raise InvalidRequestError("The conversation must end with a user message that has all tool results.")


def _add_blocks(prompt, blocks):
    for block in blocks:
        if block["type"] == "text":
            if not block["text"].strip():
                raise InvalidRequestError("messages: text content blocks must contain non-whitespace text")
            prompt.texts.append(block["text"])
        elif block["type"] == "image":
            prompt.add_image(block["source"]["media_type"], block["source"]["data"])
        elif block["type"] == "tool_result":
            _add_blocks(prompt, get_blocks(block.get("content") or []))
        elif block["type"] == "tool_use":
            prompt.texts.append(json.dumps(block["input"]))


def _build_block_events(block):
    if block["type"] == "tool_use":
        initial_block = {**block, "input": {}}
        # A call without arguments has one empty fragment.
        fragments = split_text(json.dumps(block["input"])) if block["input"] else [""]
        deltas = [{"type": "input_json_delta", "partial_json": fragment} for fragment in fragments]
    else:
        key = block["type"]
        initial_block = {**block, key: ""}
        deltas = [{"type": f"{key}_delta", key: fragment} for fragment in split_text(block[key])]
    if "signature" in block:
        initial_block["signature"] = ""
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    delta_events = [{"type": "content_block_delta", "delta": delta} for delta in deltas]
    start_event = {"type": "content_block_start", "content_block": initial_block}
    return [start_event, *delta_events, {"type": "content_block_stop"}]

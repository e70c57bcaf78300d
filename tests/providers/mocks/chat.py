"""The Chat Completions format, with the variations that a `Provider` describes."""

import json

from openai.types.chat import completion_create_params

from providers.mocks.model import (
    REASONING_TEXT,
    InvalidRequestError,
    Prompt,
    get_blocks,
    hash_prefix,
    remove_key,
    split_text,
)
from providers.mocks.sdk_types import find_type_error


class ChatFormat:
    path = "/chat/completions"
    length_reason = "length"

    def __init__(self, provider):
        self._provider = provider
        self._issued_messages = {}
        """The assistant messages that were sent, by their first call id, or else by their text."""
        self._prefix_hashes = {}
        """For the same keys, the hash of the request that produced the message."""

    def parse_request(self, body, headers):
        """Return the `Prompt` of `body`. Raises `InvalidRequestError`."""
        self._validate_types(body)
        self._validate_fields(body)
        _validate_order(body["messages"])
        prompt = Prompt(tools=body.get("tools", []))
        for index, message in enumerate(body["messages"]):
            if message["role"] == "assistant":
                self._validate_assistant_message(body, index)
            _add_message(prompt, message)
        return prompt

    def build_response(self, body, turn, tokens, number):
        """Return the response to `body`. `number` makes its ids unique."""
        provider = self._provider
        message = {"role": "assistant", "content": turn.text}
        if turn.has_reasoning and provider.reasoning_key:
            message[provider.reasoning_key] = f"{REASONING_TEXT} {number}"
        for index, (name, arguments) in enumerate(turn.calls):
            function = {"name": name, "arguments": json.dumps(arguments) if arguments else provider.empty_arguments}
            call = {"id": f"call_{number}_{index}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        if turn.calls and not turn.text:
            message["content"] = provider.content_with_calls
        if turn.has_reasoning and provider.sign_message:
            provider.sign_message(message, f"signature-{number}")
        self._issued_messages[_get_message_key(message)] = message
        self._prefix_hashes[_get_message_key(message)] = hash_prefix(body, len(body["messages"]))
        finish_reason = turn.finish_reason or ("tool_calls" if turn.calls else "stop")
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 1_799_000_000,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": provider.build_usage(tokens),
        }

    def build_events(self, body, response):
        """Return the chunks that stream `response` (openai, types/chat/chat_completion_chunk.py)."""
        choice = response["choices"][0]
        deltas = [{"role": "assistant", "content": ""}, *_build_deltas(choice["message"])]
        common = {key: response[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        chunks = [{**common, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        chunks.append({**common, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({**common, "choices": [], "usage": response["usage"]})
        return [*chunks, "[DONE]"]

    def build_error(self, error):
        fields = {"message": str(error), "type": "invalid_request_error", "param": error.param, "code": error.code}
        return {"error": fields}

    def _validate_types(self, body):
        """Validate `body`, except for the provider's documented extensions, against the OpenAI SDK's types."""
        standard_body = {key: value for key, value in body.items() if key not in self._provider.extra_fields}
        for key in self._provider.extra_message_keys:
            standard_body = remove_key(standard_body, key)
        expected_type = completion_create_params.CompletionCreateParamsNonStreaming
        if body.get("stream"):
            expected_type = completion_create_params.CompletionCreateParamsStreaming
        if error := find_type_error(standard_body, expected_type):
            raise InvalidRequestError(error)

    def _validate_fields(self, body):
        provider = self._provider
        for name in provider.unsupported_chat_fields:
            if name in body:
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                raise InvalidRequestError(message, param=name, code="unsupported_parameter")
        # openai, types/chat/completion_create_params.py: `stream_options` requires `stream`.
        if body.get("stream_options") and not body.get("stream"):
            raise InvalidRequestError("'stream_options' is only allowed when 'stream' is enabled.")
        if body.get("tools") == []:
            raise InvalidRequestError("Invalid 'tools': empty array.", param="tools")
        for validate_rule in provider.chat_rules:
            validate_rule(body)

    def _validate_assistant_message(self, body, index):
        message = body["messages"][index]
        # openai, types/chat/chat_completion_assistant_message_param.py: `content` is required without `tool_calls`.
        if message.get("content") is None and not message.get("tool_calls"):
            raise InvalidRequestError(f"messages.{index}.content: expected a string, got null.")
        key = _get_message_key(message)
        if key not in self._issued_messages:
            return
        if self._provider.binds_reasoning_details and self._prefix_hashes[key] != hash_prefix(body, index):
            if message.get("reasoning_details"):
                raise InvalidRequestError("Provider returned error: The block is bound to a different conversation.")
        elif self._provider.validate_echo and body.get("tools"):
            self._provider.validate_echo(message, self._issued_messages[key])


def _get_message_key(message):
    if message.get("tool_calls"):
        return message["tool_calls"][0]["id"]
    return json.dumps(message.get("content"))


def _validate_order(messages):
    """The results of a turn's calls follow it directly, once each (aliasrobotics/cai#111, langgenius/dify#32222)."""
    pending_ids = set()
    for index, message in enumerate(messages):
        if message["role"] == "tool":
            if message["tool_call_id"] not in pending_ids:
                raise InvalidRequestError(f"messages.{index}: a 'tool' message must respond to preceding 'tool_calls'.")
            pending_ids.remove(message["tool_call_id"])
        elif pending_ids:
            break
        else:
            pending_ids = {call["id"] for call in message.get("tool_calls", [])}
    if pending_ids:
        raise InvalidRequestError(f"'tool_calls' must be followed by tool messages for {sorted(pending_ids)}.")


def _add_message(prompt, message):
    for part in get_blocks(message.get("content")):
        if part["type"] == "image_url":
            prompt.add_image_url(part["image_url"]["url"])
        else:
            prompt.texts.append(part["text"])
    for call in message.get("tool_calls", []):
        arguments = call["function"]["arguments"]
        # ollama, openai/openai.go, FromCompletionToolCall: servers that render a template parse the arguments.
        try:
            json.loads(arguments)
        except ValueError as error:
            raise InvalidRequestError("invalid tool call arguments") from error
        prompt.texts.append(arguments)


def _build_deltas(message):
    deltas = []
    for key in ("reasoning", "reasoning_content", "content"):
        deltas += [{key: fragment} for fragment in split_text(message.get(key) or "")]
    if "reasoning_details" in message:
        deltas.append({"reasoning_details": message["reasoning_details"]})
    for index, call in enumerate(message.get("tool_calls", [])):
        deltas.append({"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]})
        for fragment in split_text(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": fragment}}]})
    return deltas

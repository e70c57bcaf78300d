"""Forwards an agent's request to the endpoint: passed through if their wire formats match, otherwise translated."""

from collections.abc import Awaitable, Sequence

from msgspec import Raw
from msgspec.structs import replace

from thrice.core import AgentModel, CompletionRequest, Json, Message, ModelResponse, ModelSettings, WireFormat
from thrice.models import RequestRejectedError, WireResponse, decode_json, encode_json, get_codec
from thrice.runtimes._call_names import PLACEHOLDER_TOOL_NAME, is_call_name_invalid, replace_invalid_call_names
from thrice.runtimes.gateway._recorder import normalise_call_id

_MODEL_ROUTING_FIELDS = {"model", "models", "n", "background", "preset", "api_base", "base_url", "user_config"}
_WEB_ACCESS_FIELDS = {"web_search_options", "mcp_servers", "plugins"}
_MODEL_TOOL_PREFIXES = ("advisor", "image_generation")
_WEB_TOOL_PREFIXES = ("web_search", "web_fetch", "mcp", "x_search", "openrouter:")


def describe_route(agent_format: WireFormat, model: ModelSettings) -> Json:
    """Describe whether the gateway translates between two wire formats.

    Args:
        agent_format: The format of the agent's requests.
        model: The settings that specify the endpoint's format.

    Returns:
        The entry that a runtime adds to `RuntimeInfo.settings`.
    """
    # These strings are part of the configuration hash: rewording them reruns stored trials.
    if agent_format == model.format:
        return {"gateway": "pass-through"}
    return {"gateway": f"translates {agent_format} to {model.format}"}


class RequestForwarder:
    """Sends one agent's requests through `client`, and encodes the responses in the agent's format."""

    def __init__(self, client: AgentModel, allow_network: bool, default_output_limit: int | None = None) -> None:
        self._client = client
        self._default_output_limit = default_output_limit
        self._blocked_fields = set(_MODEL_ROUTING_FIELDS)
        self._blocked_tool_prefixes: tuple[str, ...] = _MODEL_TOOL_PREFIXES
        if not allow_network:
            self._blocked_fields |= _WEB_ACCESS_FIELDS
            self._blocked_tool_prefixes += _WEB_TOOL_PREFIXES
        self._invalid_names: set[str] = set()
        self._previous_tools: object = None
        self._encoded_allowed_tools = Raw()
        self._original_messages: dict[str, Message] = {}
        """The model's messages with their provider-specific data, by `_get_message_key`."""
        self._restored_messages: dict[int, tuple[Message, Message]] = {}
        """Each message of the previous request and its restored form, by the `id()` of the former."""

    async def send_request(self, agent_format: WireFormat, body: Json, request: CompletionRequest) -> ModelResponse:
        """Send `body`, or its decoded form `request` if the endpoint's format differs from `agent_format`.

        An output limit that is Thrice's default is removed, so that it can neither truncate the response nor exceed
        the model's maximum.
        """
        if self._default_output_limit is None or request.max_output_tokens != self._default_output_limit:
            response = await self._forward_request(agent_format, body, request)
        else:
            removed_fields = dict.fromkeys(body.keys() & get_codec(agent_format).MAX_TOKENS_FIELDS)
            body = {name: value for name, value in body.items() if name not in removed_fields}
            response = await self._forward_request(agent_format, body, replace(request, max_output_tokens=None))
            response = replace(response, adjustments=removed_fields | response.adjustments)
        for call in response.message.calls:
            if is_call_name_invalid(call.name, request.tools):
                self._invalid_names.add(call.name)
        return response

    def _forward_request(
        self, agent_format: WireFormat, body: Json, request: CompletionRequest
    ) -> Awaitable[ModelResponse]:
        if agent_format == self._client.settings.format:
            return self._client.send_body(self._sanitise_body(body, request))
        if body.get("previous_response_id") or body.get("conversation"):
            raise RequestRejectedError(
                "the agent keeps its conversation on the server, so the model needs `format: responses`"
            )
        # The objects of the previous request are reused, so that the client's encoding cache applies.
        restored_messages = {}
        for message in request.messages:
            entry = self._restored_messages.get(id(message))
            if entry is None:
                entry = message, replace_invalid_call_names(self._restore_provider_data(message), request.tools)
            restored_messages[id(message)] = entry
        self._restored_messages = restored_messages
        messages = _merge_system_messages([restored for _, restored in restored_messages.values()])
        return self._client.send_request(replace(request, messages=messages))

    def encode_response(self, agent_format: WireFormat, request_body: Json, response: ModelResponse) -> bytes:
        """Return `response` as JSON, or as server-sent events if `request_body` asks for a stream."""
        agent_codec = get_codec(agent_format)
        if agent_format != self._client.settings.format:
            self._original_messages[_get_message_key(response.message)] = response.message
            message = _strip_provider_data(response.message)
            response = ModelResponse(message=message, usage=response.usage, finish=response.finish)
        raw_body = response.body if isinstance(response, WireResponse) else b""
        if not request_body.get("stream"):
            return raw_body or encode_json(agent_codec.write_response(response, request_body))
        response_body = decode_json(raw_body) if raw_body else agent_codec.write_response(response, request_body)
        return b"".join(agent_codec.encode_stream(response_body))

    def _sanitise_body(self, body: Json, request: CompletionRequest) -> Json:
        """Remove the fields and tools that select another model, request several responses or bypass the sandbox."""
        # Case-insensitive, because servers written in Go match JSON keys in any case.
        body = {
            name: value
            for name, value in body.items()
            if name.casefold() not in self._blocked_fields and not name.endswith("fallbacks")
        }
        tools = body.get("tools")
        if tools:
            if tools is not self._previous_tools:
                allowed = [tool for tool in tools if not str(tool.get("type")).startswith(self._blocked_tool_prefixes)]
                self._encoded_allowed_tools = Raw(encode_json(allowed))
                self._previous_tools = tools
            body["tools"] = self._encoded_allowed_tools
        invalid_arguments = {call.raw for message in request.messages for call in message.calls if call.problem}
        if invalid_arguments or self._invalid_names:
            # A deep copy, because the parser shares values between requests.
            body = decode_json(encode_json(body))
            _repair_calls(body, invalid_arguments, self._invalid_names)
        return body

    def _restore_provider_data(self, message: Message) -> Message:
        """Return `message` with the reasoning and signatures that the agent's format cannot represent."""
        if message.role != "assistant":
            return message
        original = self._original_messages.get(_get_message_key(message))
        if original is None or [call.name for call in original.calls] != [call.name for call in message.calls]:
            return _strip_provider_data(message)
        calls = [
            replace(call, extra=original_call.extra)
            for call, original_call in zip(message.calls, original.calls, strict=True)
        ]
        return replace(message, calls=calls, extra=original.extra)


def _get_message_key(message: Message) -> str:
    return normalise_call_id(message.calls[0].id) if message.calls else message.text.strip()


def _strip_provider_data(message: Message) -> Message:
    return replace(message, extra={}, calls=[replace(call, extra={}) for call in message.calls])


def _merge_system_messages(messages: Sequence[Message]) -> list[Message]:
    """Merge the leading system messages into one, and convert later ones to user messages.

    Many chat templates reject a system message at any index but 0.
    """
    leading_count = 0
    while leading_count < len(messages) and messages[leading_count].role == "system":
        leading_count += 1
    merged = list(messages[:leading_count])
    if leading_count > 1:
        merged = [Message.of("system", "\n\n".join(message.text for message in merged))]
    for message in messages[leading_count:]:
        merged.append(replace(message, role="user") if message.role == "system" else message)
    return merged


def _repair_calls(body: Json, invalid_arguments: set[str | None], invalid_names: set[str]) -> None:
    """Replace `invalid_arguments` and `invalid_names` in the calls of `body`: servers reject them in a history."""
    for item in body.get("messages") or body["input"]:
        if not isinstance(item, dict):
            continue
        # In the Responses format, the item itself is the call. In the Messages format, a content block is.
        calls = [item]
        calls += [tool_call.get("function", {}) for tool_call in item.get("tool_calls") or ()]
        if isinstance(item.get("content"), list):
            calls += [block for block in item["content"] if isinstance(block, dict)]
        for call in calls:
            if isinstance(call.get("arguments"), str) and call["arguments"] in invalid_arguments:
                call["arguments"] = "{}"
            if isinstance(call.get("name"), str) and call["name"] in invalid_names:
                call["name"] = PLACEHOLDER_TOOL_NAME

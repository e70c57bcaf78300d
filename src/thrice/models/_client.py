"""The model client, which encodes messages as a request body and has no access to the API key."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from thrice.core import Blobs, CompletionRequest, Json, Message, ModelResponse, ModelSettings, ProviderError, ToolSpec
from thrice.models._formats import StopCause, WireResponse, get_codec
from thrice.models._history import HistoryEncoder, add_placeholder_signature
from thrice.models._inline_reasoning import InlineReasoningConverter
from thrice.models._json import encode_json
from thrice.models._request_settings import apply_settings
from thrice.models._truncation import check_truncation


class Client:
    """A `core.Model` for one attempt.

    Args:
        settings: The model's name, wire format and sampling settings.
        send: Delivers a request body to an `Endpoint`, which may be in another process.
        blobs: The store that contains the messages' media.
    """

    def __init__(
        self, settings: ModelSettings, send: Callable[[bytes], Awaitable[ModelResponse]], blobs: Blobs
    ) -> None:
        self.settings = settings
        self._send = send
        self._history = HistoryEncoder(settings, blobs)
        self._inline_reasoning = InlineReasoningConverter(settings)
        self._used_call_ids: set[str] = set()

    async def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        temperature: float | None = None,
        max_output_tokens: int | None = None,
        schema: Json | None = None,
    ) -> ModelResponse:
        """Request the next assistant message.

        Args:
            messages: The conversation so far.
            tools: The tools that the model may call.
            temperature: The sampling temperature, unless `settings` overrides it.
            max_output_tokens: The output token limit, unless `settings` overrides it.
            schema: A JSON Schema for structured output.

        Returns:
            The model's response. Its tool call ids are unique among all responses of this client, and its text
            contains no inline reasoning. Its `finish` is `length` only at a limit from `settings` or the caller.

        Raises:
            LimitReached: The request exceeds the model's context window.
            InfraError: The response was truncated at a default limit of Thrice or of the server.
            Misconfigured: A setting is invalid, or the context window of a local server is too small.
            ProviderError: The endpoint returned no usable response, or the wire format cannot encode the media.
        """
        request = CompletionRequest(
            messages=messages, tools=tools, temperature=temperature, max_output_tokens=max_output_tokens, schema=schema
        )
        return await self.send_request(request)

    async def send_request(self, request: CompletionRequest) -> ModelResponse:
        """Encode `request` in the endpoint's wire format and send it. Returns and raises as `complete` does."""
        body, prefix_hash = self._history.build_body(request)
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.max_output_tokens:
            body[get_codec(self.settings.format).MAX_TOKENS_FIELDS[0]] = request.max_output_tokens
        response = await self._send_with_settings(body)
        if isinstance(response, WireResponse) and response.stop_cause is StopCause.PAUSED:
            raise ProviderError(
                f"{self.settings.name} paused its turn, which only the provider's own tools cause; "
                "remove them from `extra_body`"
            )
        self._history.record_response(response.message, prefix_hash)
        return response

    async def send_body(self, body: Json) -> ModelResponse:
        """Send `body`, which is already in the endpoint's wire format. Values in `settings` override its fields.

        Returns and raises as `complete` does, except that a paused turn is returned for the caller to continue.
        """
        response = await self._send_with_settings(self._inline_reasoning.restore_body(body))
        if isinstance(response, WireResponse) and response.stop_cause is StopCause.MALFORMED_CALL:
            # The caller sends this message back as it receives it.
            return replace(response, message=add_placeholder_signature(response.message, self.settings))
        return response

    async def _send_with_settings(self, body: Json) -> ModelResponse:
        request = apply_settings(body, self.settings)
        encoded_body = encode_json(request.body)
        response = await self._send(encoded_body)
        if response.finish == "length":
            check_truncation(response, self.settings, request.requested_limit)
        if request.adjustments:
            response = replace(response, adjustments={**request.adjustments, **response.adjustments})
        return self._inline_reasoning.separate_response(self._assign_unique_call_ids(response), encoded_body)

    def _assign_unique_call_ids(self, response: ModelResponse) -> ModelResponse:
        calls = []
        for call in response.message.calls:
            sequence_number = len(self._used_call_ids)
            while not call.id or call.id in self._used_call_ids:
                sequence_number += 1
                # Mistral's chat templates accept only ids of nine alphanumeric characters.
                call = replace(call, id=f"call{sequence_number:05d}")
            self._used_call_ids.add(call.id)
            calls.append(call)
        if calls == response.message.calls:
            return response
        response = replace(response, message=replace(response.message, calls=calls))
        if isinstance(response, WireResponse):
            # The raw body still contains the original ids.
            return replace(response, body=b"")
        return response

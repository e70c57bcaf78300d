"""Model settings, model responses and the model protocol."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from msgspec import Struct
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from thrice.common import (
    REDACTED,
    StrictModel,
    find_header_secrets,
    find_redacted_paths,
    find_secrets,
    is_secret_header,
    redact_settings,
)
from thrice.core._messages import Json, Message, Modality, TokenData, ToolSpec, Usage

WireFormat = Literal["chat", "responses", "anthropic"]
_UNHASHED_FIELDS = {
    "label",
    "api_key_env",
    "header_env",
    "price",
    "requests_per_minute",
    "tokens_per_minute",
    "max_in_flight",
    "timeout_sec",
    "retries",
    "outage_timeout_sec",
    "provider",
    "catalog_context_window",
}
# RFC 9110, section 5.6.2 (token).
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_TRANSPORT_HEADERS = {"content-length", "transfer-encoding"}


class Price(StrictModel):
    """US dollars per million tokens. Cached tokens cost as much as other input unless priced."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def compute_cost(self, usage: Usage) -> float:
        return (
            (usage.input - usage.cache_read - usage.cache_write) * self.input
            + usage.cache_read * (self.input if self.cache_read is None else self.cache_read)
            + usage.cache_write * (self.input if self.cache_write is None else self.cache_write)
            + usage.output * self.output
        ) / 1e6


class ModelSettings(StrictModel):
    """One model at one endpoint. A bare string is its name."""

    name: str = Field(min_length=1)
    """The model's name at the endpoint."""
    label: str | None = None
    """The name in reports, to distinguish runs of one model with different settings."""
    provider: str | None = None
    """The provider profile. Default: the prefix of `name` if there is no base URL, or the provider of `base_url`."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The environment variable that contains the API key for `base_url`."""
    api_key: SecretStr | None = Field(default=None, exclude=True, repr=False)
    headers: dict[str, SecretStr] = Field(default={}, repr=False)
    """HTTP headers for every request. Values that are secrets are not stored or hashed, and do not reach workers."""
    header_env: dict[str, str] = {}
    """For each header name, the environment variable that contains its value. The value is never stored."""
    format: WireFormat = "chat"
    stream: bool = False
    temperature: NonNegativeFloat | None = None
    reasoning_effort: str | None = None
    """The reasoning effort, such as `low` or `high`. It is sent in the provider's own field."""
    max_output_tokens: PositiveInt | None = None
    extra_body: dict[str, Any] = {}
    """Fields added to every request. Values that are secrets are not stored or hashed, and do not reach workers."""
    system_prefix: str | None = None
    """Text prepended to each task's system prompt."""
    context_window: PositiveInt | None = None
    catalog_context_window: PositiveInt | None = None
    """Set by Thrice: the model's window in the price catalog. It applies if `context_window` is not set."""
    modalities: list[Modality] | None = None
    """The accepted modalities in addition to text. Tasks that need others are skipped. Default: undeclared."""
    price: Price | None = None
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    max_in_flight: PositiveInt | None = None
    timeout_sec: PositiveFloat = 600
    """The timeout of one request."""
    retries: NonNegativeInt = 5
    """The maximum number of retries of a failed request."""
    outage_timeout_sec: NonNegativeFloat = 900
    """How long requests wait for an endpoint that is down, before the run stops."""

    @model_validator(mode="before")
    @classmethod
    def _parse_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("base_url")
    @classmethod
    def _validate_base_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        if parts.username or parts.password:
            raise ValueError("a URL is stored with the run, so it must not contain a password; use api_key_env")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError(f"{url!r} is not a URL such as http://127.0.0.1:8000/v1")
        return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()

    @field_validator("headers")
    @classmethod
    def _validate_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        # No message quotes a value or an invalid name, because either can contain a key.
        stripped_headers: dict[str, SecretStr] = {}
        for name, secret_value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("a header name must not be empty, or contain spaces, colons or non-ASCII characters")
            if name.lower() in _TRANSPORT_HEADERS:
                raise ValueError(f"header {name!r} is set by the HTTP client; remove it")
            if name.lower() in map(str.lower, stripped_headers):
                raise ValueError(f"header {name!r} appears twice; header names are case-insensitive")
            value = secret_value.get_secret_value().strip(" ")
            if not (value.isascii() and value.isprintable()):
                raise ValueError(f"header {name!r} contains a line break, a control character or a non-ASCII character")
            stripped_headers[name] = SecretStr(value)
        return stripped_headers

    # Not field serializers: pydantic ignores `exclude_defaults` for a field that has one, which would change hashes.
    @model_serializer(mode="wrap")
    def _redact_secrets(self, serialize: SerializerFunctionWrapHandler) -> Any:
        fields = serialize(self)
        if "extra_body" in fields:
            fields["extra_body"] = redact_settings(fields["extra_body"])
        for name in fields.get("headers", {}):
            value = self.headers[name].get_secret_value()
            is_secret = name in self.header_env or is_secret_header(name, value)
            fields["headers"][name] = REDACTED if is_secret else redact_settings(value, name)
        return fields

    def find_secrets(self) -> dict[str, str]:
        """Return the secrets in `extra_body` and `headers`, by key path."""
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        return find_secrets(self.extra_body, "extra_body") | find_header_secrets(headers)

    def find_redacted_paths(self) -> list[str]:
        """Return the key paths whose values are placeholders, as in settings that were read from a stored run."""
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        fields = {"extra_body": self.extra_body, "headers": headers, "system_prefix": self.system_prefix}
        return find_redacted_paths(fields, "")

    def get_hashed_fields(self) -> Json:
        """Return the settings that can affect the model's output, excluding secrets, limits, timeouts and prices."""
        fields = self.model_dump(mode="json", exclude=_UNHASHED_FIELDS, exclude_defaults=True)
        headers = {name.lower(): value for name, value in fields.pop("headers", {}).items() if REDACTED not in value}
        if headers:
            fields["headers"] = headers
        return fields


class CompletionRequest(Struct, frozen=True, kw_only=True):
    """A provider-independent model request."""

    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    temperature: float | None = None
    max_output_tokens: int | None = None
    schema: Json | None = None
    tool_choice: str | None = None
    """`none`, `required` or a tool's name."""
    parallel_calls: bool = True


class ModelResponse(Struct, frozen=True, kw_only=True):
    message: Message
    usage: Usage = Usage()
    finish: Literal["stop", "tool_calls", "length", "filtered"] = "stop"
    seconds: float = 0.0
    """The duration of the successful request. Queueing, backoff and failed requests are not the agent's time."""
    retried: list[str] = []
    """The error of each earlier failed request."""
    adjustments: Json = {}
    """The request fields that were sent with a value other than the caller's; None for a field that was omitted."""
    token_data: TokenData | None = None


class Model(Protocol):
    """A model client. It retries failed requests itself, so callers must not."""

    @property
    def settings(self) -> ModelSettings: ...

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
            messages: The conversation.
            tools: The tools that the model may call.
            temperature: A default, which `settings.temperature` overrides.
            max_output_tokens: A default, which `settings.max_output_tokens` overrides.
            schema: A JSON Schema for the response, used if the endpoint supports structured output.

        Raises:
            LimitReached: The request exceeds the context window.
            Misconfigured: The API key, URL or model name is invalid.
            ProviderError: The endpoint returned no usable response.
        """
        ...


class AgentModel(Model, Protocol):
    """The model under evaluation. The gateway also forwards an agent's own requests to it."""

    async def send_request(self, request: CompletionRequest) -> ModelResponse:
        """Like `complete`, with all fields of `request`."""
        ...

    async def send_body(self, body: Json) -> ModelResponse:
        """Send `body`, which is in the endpoint's wire format. `settings` override its fields."""
        ...

"""Model clients: wire formats, HTTP transport, rate limiting and pricing."""

from thrice.models._client import Client
from thrice.models._endpoints import MAX_RESPONSE_BYTES, Endpoint, Endpoints
from thrice.models._failures import RequestRejectedError
from thrice.models._formats import MALFORMED_PAYLOAD_ERRORS, Codec, WireResponse, get_codec
from thrice.models._health_probe import PROBE_PROMPT
from thrice.models._inline_reasoning import split_leading_blocks, split_template_opened_block
from thrice.models._json import decode_json, decode_storable_json, encode_json
from thrice.models._prices import estimate_cost, get_catalog_context_window, get_price, has_price
from thrice.models._probe import ProbeResult, probe_model
from thrice.models._providers import (
    PROVIDERS,
    ProviderProfile,
    find_provider_by_prefix,
    find_provider_by_url,
    get_provider_profile,
)
from thrice.models._usage import estimate_tokens

__all__ = [
    "MALFORMED_PAYLOAD_ERRORS",
    "MAX_RESPONSE_BYTES",
    "PROBE_PROMPT",
    "PROVIDERS",
    "Client",
    "Codec",
    "Endpoint",
    "Endpoints",
    "ProbeResult",
    "ProviderProfile",
    "RequestRejectedError",
    "WireResponse",
    "decode_json",
    "decode_storable_json",
    "encode_json",
    "estimate_cost",
    "estimate_tokens",
    "find_provider_by_prefix",
    "find_provider_by_url",
    "get_catalog_context_window",
    "get_codec",
    "get_price",
    "get_provider_profile",
    "has_price",
    "probe_model",
    "split_leading_blocks",
    "split_template_opened_block",
]

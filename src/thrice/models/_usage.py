"""Token estimates and costs."""

import re

from msgspec.structs import replace

from thrice.core import ModelResponse, ModelSettings, Usage
from thrice.models._json import encode_json
from thrice.models._prices import estimate_cost

_BYTES_PER_TOKEN = 4
_TOKENS_PER_MEDIA = 1000
_BASE64_MEDIA = re.compile(rb'(?:;base64,|"data":")[A-Za-z0-9+/=]{1000,}')


def estimate_tokens(body: bytes) -> int:
    """Estimate the token count of the JSON `body`: 1 for every 4 bytes of text, and 1,000 for each base64 payload."""
    text, media_count = _BASE64_MEDIA.subn(b"", body)
    return len(text) // _BYTES_PER_TOKEN + media_count * _TOKENS_PER_MEDIA


def finalize_usage(response: ModelResponse, request_body: bytes, settings: ModelSettings) -> Usage:
    """Return the usage of `response`, estimating the token counts and computing the cost if they were not reported."""
    usage = response.usage
    if not usage.input:
        message = response.message
        calls = [(call.name, call.raw or call.arguments) for call in message.calls]
        output_tokens = usage.output or estimate_tokens(encode_json([message.text, message.reasoning, calls]))
        usage = replace(usage, input=estimate_tokens(request_body), output=output_tokens, estimated=True)
    if usage.cost is not None:
        return usage
    return replace(usage, cost=estimate_cost(settings, usage))

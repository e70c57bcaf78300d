"""Writes a model's settings into a request body, in the fields that its provider expects."""

import re
from typing import NamedTuple

from thrice.core import Json, ModelSettings
from thrice.models._claude import parse_claude_release
from thrice.models._formats import get_codec
from thrice.models._providers import get_provider_profile

_STREAM_FIELDS = ("stream", "stream_options")
_FALLBACK_OUTPUT_LIMIT = 16_384
"""For a model other than Claude in the `anthropic` format, which requires a limit."""
# For APIs that take a token budget. The values are those of inspect-ai 0.3.299, model/_reasoning.py.
_THINKING_BUDGETS = {"minimal": 2048, "low": 4096, "medium": 10_000, "high": 16_000, "xhigh": 32_000, "max": 32_000}
_MIN_ANSWER_TOKENS = 1024
_MIN_THINKING_BUDGET = 1024
_GPT_VERSION = re.compile(r"gpt-(\d)(?!\d)(?:\.(\d+))?")
_O_SERIES = re.compile(r"o\d")


class PreparedRequest(NamedTuple):
    body: Json
    adjustments: Json
    """See `ModelResponse.adjustments`."""
    requested_limit: int | None
    """The output limit that the user or the caller set. None if there is none, or if it is Thrice's default."""


def apply_settings(body: Json, settings: ModelSettings) -> PreparedRequest:
    """Return a copy of `body`, which is in the endpoint's wire format, in which `settings` override its fields."""
    body = {name: value for name, value in body.items() if name not in _STREAM_FIELDS}
    if settings.stream:
        body.update(get_codec(settings.format).STREAM_FIELDS)
    requested_limit = _apply_output_limit(body, settings)
    if settings.temperature is not None:
        body["temperature"] = settings.temperature
    body.update(settings.extra_body)
    body["model"] = settings.name
    if settings.reasoning_effort:
        _apply_reasoning_effort(body, settings, settings.reasoning_effort)
    adjustments: Json = {}
    is_temperature_configured = settings.temperature is not None or "temperature" in settings.extra_body
    if "temperature" in body and not is_temperature_configured and _rejects_temperature(body, settings):
        del body["temperature"]
        adjustments["temperature"] = None
    # DeepSeek rejects a JSON Schema (inspect-ai 0.3.299, model/_providers/deepseek.py).
    if settings.provider == "deepseek" and "response_format" not in settings.extra_body:
        match body:
            case {"response_format": {"type": "json_schema"}}:
                del body["response_format"]
                adjustments["response_format"] = None
    return PreparedRequest(body, adjustments, requested_limit)


def _apply_output_limit(body: Json, settings: ModelSettings) -> int | None:
    """Set the output limit of `body`, except one in `extra_body`. Return it unless it is Thrice's default."""
    limit_fields = get_codec(settings.format).MAX_TOKENS_FIELDS
    caller_field = next((name for name in limit_fields if body.get(name)), None)
    caller_limit = body[caller_field] if caller_field else None
    for name in limit_fields:
        body.pop(name, None)
    for name in limit_fields:
        if name in settings.extra_body:
            return read_output_limit(settings.extra_body[name])
    field = get_provider_profile(settings).output_limit_field
    if field is None or field not in limit_fields:
        field = caller_field if caller_field and not settings.max_output_tokens else limit_fields[0]
    limit = settings.max_output_tokens or caller_limit
    if limit:
        body[field] = limit
    elif settings.format == "anthropic":
        release = parse_claude_release(settings.name)
        body[field] = release.default_output_limit if release else _FALLBACK_OUTPUT_LIMIT
    return read_output_limit(limit)


def read_output_limit(value: object) -> int | None:
    """Return `value` if it is a token limit. llama.cpp uses -1 for no limit."""
    return value if isinstance(value, int) and value > 0 else None


def _apply_reasoning_effort(body: Json, settings: ModelSettings, effort: str) -> None:
    """Add the fields for `effort` to `body`. Values in `settings.extra_body` take precedence."""
    for name, value in _build_reasoning_fields(body, settings, effort).items():
        configured_value = settings.extra_body.get(name, value)
        # A `thinking` object is replaced as a whole, because its other keys depend on its `type`.
        if name != "thinking" and isinstance(value, dict) and isinstance(configured_value, dict):
            caller_value = body[name] if isinstance(body.get(name), dict) else {}
            body[name] = {**caller_value, **value, **configured_value}
        else:
            body[name] = configured_value


def _build_reasoning_fields(body: Json, settings: ModelSettings, effort: str) -> Json:
    if settings.format == "anthropic":
        return _build_anthropic_reasoning_fields(body, settings, effort)
    field = "reasoning" if settings.format == "responses" else get_provider_profile(settings).reasoning_field
    match field:
        case "reasoning":
            # openai 3.79.0, types/shared_params/reasoning.py; inspect-ai 0.3.299, model/_providers/openrouter.py.
            return {"reasoning": {"effort": effort}}
        case "thinking":
            # zai-sdk 0.2.3, api_resource/chat/completions.py; inspect-ai 0.3.299, model/_providers/deepseek.py.
            if effort == "none":
                return {"thinking": {"type": "disabled"}}
            return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
        case "enable_thinking" if effort == "none":
            return {"enable_thinking": False}
        case "enable_thinking" if effort in _THINKING_BUDGETS:
            # dashscope 2.2.0, protocols/native.py.
            return {"enable_thinking": True, "thinking_budget": _THINKING_BUDGETS[effort]}
    return {"reasoning_effort": effort}


def _build_anthropic_reasoning_fields(body: Json, settings: ModelSettings, effort: str) -> Json:
    """Source: anthropic 2.25.0, types/thinking_config_param.py and types/output_config_param.py."""
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    release = parse_claude_release(settings.name)
    if release is None or release.has_adaptive_thinking or effort not in _THINKING_BUDGETS:
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
    # The budget must be below `max_tokens`.
    available_tokens = (read_output_limit(body.get("max_tokens")) or 0) - _MIN_ANSWER_TOKENS
    budget_tokens = max(min(_THINKING_BUDGETS[effort], available_tokens), _MIN_THINKING_BUDGET)
    return {"thinking": {"type": "enabled", "budget_tokens": budget_tokens}}


def _rejects_temperature(body: Json, settings: ModelSettings) -> bool:
    """Return True if the model is known to reject a temperature in the request `body`."""
    name = settings.name.lower()
    if settings.format == "anthropic":
        release = parse_claude_release(name)
        thinking = body.get("thinking")
        is_thinking = isinstance(thinking, dict) and thinking.get("type") != "disabled"
        return release is not None and (is_thinking or not release.accepts_temperature)
    if settings.provider == "moonshot":
        # inspect-ai 0.3.299, model/_providers/moonshot.py.
        return name.startswith("kimi")
    return settings.provider in ("openai", "azure") and _is_openai_reasoning_request(body, name)


def _is_openai_reasoning_request(body: Json, model_name: str) -> bool:
    """Source: inspect-ai 0.3.299, model/_openai.py and model/_openai_responses.py (`reasons_at_effort`)."""
    match = _GPT_VERSION.match(model_name)
    if match is None:
        return _O_SERIES.match(model_name) is not None
    version = (int(match[1]), int(match[2] or 0))
    if version <= (5, 0):
        return version == (5, 0) and "-chat" not in model_name
    reasoning = body.get("reasoning")
    effort = reasoning.get("effort") if isinstance(reasoning, dict) else body.get("reasoning_effort")
    if effort is None:
        return version >= (5, 5)
    return bool(effort != "none")

"""Provider profiles: the defaults and the request conventions of each hosted provider and local server."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from thrice.core import ModelSettings, WireFormat


@dataclass(frozen=True, kw_only=True)
class ProviderProfile:
    """How to reach one provider, and the conventions of its API."""

    name: str
    base_url: str | None = None
    api_path: str = "/v1"
    """The path of the API below the origin."""
    host_pattern: str | None = None
    """A regular expression for the `host[:port]` of every base URL that belongs to the provider."""
    url_variable: str | None = None
    """The conventional environment variable for the base URL."""
    origin_variable: str | None = None
    """The environment variable in which the provider's SDK expects the base URL without `api_path`."""
    key_variable: str | None = None
    fallback_key_variable: str | None = None
    key_header: str | None = None
    """The header that carries the bare API key. Default: the header of the wire format."""
    headers: Mapping[str, str] = field(default_factory=dict)
    format: WireFormat = "chat"
    stream: bool = False
    is_local: bool = False
    """The user runs the server, so it has no price, and it may queue requests or truncate prompts."""
    cache_control: Literal["none", "claude_models"] = "none"
    """For the `chat` format: which models cache prompts only if the request has `cache_control` markers."""
    output_limit_field: str | None = None
    """The request field for the output limit. Default: that of the wire format."""
    reasoning_field: Literal["reasoning_effort", "reasoning", "thinking", "enable_thinking"] = "reasoning_effort"
    """For the `chat` format: the request field that carries `ModelSettings.reasoning_effort`."""
    has_vendor_prefixes: bool = False
    """Model names have the form `VENDOR/NAME`, in which `VENDOR` may be the name of another provider."""

    @property
    def base_url_variable(self) -> str:
        """The environment variable that overrides `base_url`, `url_variable` and `origin_variable`."""
        return f"THRICE_{self.name.upper()}_BASE_URL"


GENERIC_PROFILE = ProviderProfile(name="generic")

# Sources: openai 3.79.0, anthropic 2.25.0, google-genai 3.12.0, openrouter 1.3.277, dashscope 2.2.0, zai-sdk 0.2.3,
# ollama 0.6.5, Inspect AI 0.3.299 (paths below model/_providers) and LiteLLM 1.116.0 (paths below llms).
# Inspect, openai_compatible.py, derives the variables of the form `PROVIDER_BASE_URL`.
_PROFILES = [
    # openai, lib/_client_auth.py. GPT-5.6 accepts tools with reasoning only in Responses (BerriAI/litellm#34569).
    # In Chat Completions, `max_tokens` is deprecated (openai, types/chat/completion_create_params.py).
    ProviderProfile(
        name="openai",
        base_url="https://api.openai.com/v1",
        host_pattern=r"(\w+\.)?api\.openai\.com",
        url_variable="OPENAI_BASE_URL",
        key_variable="OPENAI_API_KEY",
        format="responses",
        output_limit_field="max_completion_tokens",
    ),
    # anthropic, _client.py. _base_client.py requires streaming for a request that may take over 10 minutes.
    ProviderProfile(
        name="anthropic",
        base_url="https://api.anthropic.com/v1",
        host_pattern=r"api\.anthropic\.com",
        origin_variable="ANTHROPIC_BASE_URL",
        key_variable="ANTHROPIC_API_KEY",
        format="anthropic",
        stream=True,
    ),
    # google-genai, _api_client.py (key variables, in this order) and _base_url.py; Inspect, google.py.
    # The path is that of Gemini's Chat Completions API (ai.google.dev/gemini-api/docs/openai).
    ProviderProfile(
        name="google",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        api_path="/v1beta/openai",
        host_pattern=r"generativelanguage\.googleapis\.com",
        url_variable="GOOGLE_BASE_URL",
        origin_variable="GOOGLE_GEMINI_BASE_URL",
        key_variable="GOOGLE_API_KEY",
        fallback_key_variable="GEMINI_API_KEY",
    ),
    # openai, lib/azure.py (variables and `api-key`); Inspect, openai.py; LiteLLM, azure/common_utils.py (the v1 path).
    ProviderProfile(
        name="azure",
        api_path="/openai/v1",
        host_pattern=r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
        url_variable="AZURE_OPENAI_BASE_URL",
        origin_variable="AZURE_OPENAI_ENDPOINT",
        key_variable="AZURE_OPENAI_API_KEY",
        key_header="api-key",
        format="responses",
        output_limit_field="max_completion_tokens",
    ),
    # openrouter, sdkconfiguration.py and utils/security.py; Inspect, openrouter.py (`cache_control`, `reasoning`).
    ProviderProfile(
        name="openrouter",
        base_url="https://openrouter.ai/api/v1",
        api_path="/api/v1",
        host_pattern=r"(\w+\.)?openrouter\.ai",
        url_variable="OPENROUTER_BASE_URL",
        key_variable="OPENROUTER_API_KEY",
        cache_control="claude_models",
        reasoning_field="reasoning",
        has_vendor_prefixes=True,
    ),
    # Inspect, deepseek.py (`thinking` disables reasoning); LiteLLM, deepseek/chat/transformation.py.
    ProviderProfile(
        name="deepseek",
        base_url="https://api.deepseek.com",
        api_path="",
        host_pattern=r"api\.deepseek\.com",
        url_variable="DEEPSEEK_BASE_URL",
        key_variable="DEEPSEEK_API_KEY",
        reasoning_field="thinking",
    ),
    # dashscope, _config.py and protocols/native.py (`enable_thinking`); LiteLLM, dashscope/qwen_ai_platform.py and
    # qwencloud.py (hosts). Some Qwen models require streaming (alibabacloud.com/help/en/model-studio/error-code).
    ProviderProfile(
        name="dashscope",
        base_url="https://dashscope.aliyuncs.com/compatible-mode/v1",
        api_path="/compatible-mode/v1",
        host_pattern=r"(([\w-]+\.)?dashscope(-\w+)?|[\w.-]+\.maas)\.aliyuncs\.com",
        url_variable="DASHSCOPE_BASE_URL",
        key_variable="DASHSCOPE_API_KEY",
        stream=True,
        reasoning_field="enable_thinking",
    ),
    # Inspect, moonshot.py (`thinking` disables reasoning); LiteLLM, moonshot/chat/transformation.py.
    ProviderProfile(
        name="moonshot",
        base_url="https://api.moonshot.ai/v1",
        host_pattern=r"api\.moonshot\.(ai|cn)",
        url_variable="MOONSHOT_BASE_URL",
        key_variable="MOONSHOT_API_KEY",
        reasoning_field="thinking",
    ),
    # zai-sdk, _client.py (both hosts, and the variables); LiteLLM, zai/chat/transformation.py (`thinking`).
    ProviderProfile(
        name="zhipu",
        base_url="https://open.bigmodel.cn/api/paas/v4",
        api_path="/api/paas/v4",
        host_pattern=r"open\.bigmodel\.cn|api\.z\.ai",
        url_variable="ZAI_BASE_URL",
        key_variable="ZAI_API_KEY",
        reasoning_field="thinking",
    ),
    # ollama, _client.py (port and variables); Inspect, ollama.py (`reasoning`).
    ProviderProfile(
        name="ollama",
        base_url="http://127.0.0.1:11434/v1",
        host_pattern=r".+:11434",
        url_variable="OLLAMA_BASE_URL",
        origin_variable="OLLAMA_HOST",
        key_variable="OLLAMA_API_KEY",
        is_local=True,
        reasoning_field="reasoning",
    ),
    # Inspect, vllm.py (variables); vllm a014e35f38, entrypoints/openai/cli_args.py (port).
    # Other servers use the same port, so a URL does not identify vLLM.
    ProviderProfile(
        name="vllm",
        base_url="http://127.0.0.1:8000/v1",
        url_variable="VLLM_BASE_URL",
        key_variable="VLLM_API_KEY",
        is_local=True,
    ),
    # llama.cpp b21e4de745, tools/server/README.md (`--port` and `--api-key`).
    ProviderProfile(
        name="llamacpp",
        base_url="http://127.0.0.1:8080/v1",
        url_variable="LLAMACPP_BASE_URL",
        key_variable="LLAMA_API_KEY",
        is_local=True,
    ),
]
PROVIDERS: dict[str, ProviderProfile] = {profile.name: profile for profile in _PROFILES}


def get_provider_profile(settings: ModelSettings) -> ProviderProfile:
    """Return the profile of `settings.provider`, or `GENERIC_PROFILE` if it has none."""
    return PROVIDERS.get(settings.provider or "", GENERIC_PROFILE)


def find_provider_by_url(base_url: str) -> ProviderProfile | None:
    """Return the profile of the provider that owns the host of `base_url`, or None if the host is unknown."""
    host = urlsplit(base_url).netloc.lower().removesuffix(":443")
    for profile in _PROFILES:
        if profile.host_pattern and re.fullmatch(profile.host_pattern, host):
            return profile
    return None


def find_provider_by_prefix(model_name: str) -> ProviderProfile | None:
    """Return the profile of `PROVIDER` if `model_name` has the form `PROVIDER/NAME`, otherwise None."""
    prefix, separator, _ = model_name.partition("/")
    return PROVIDERS.get(prefix) if separator else None

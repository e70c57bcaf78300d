"""A declarative description of each provider's API, for one of its current models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from providers.mocks import chat_rules
from providers.mocks.chat import ChatFormat
from providers.mocks.messages import MessagesFormat
from providers.mocks.responses import ResponsesFormat


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    model: str
    key_variable: str
    base_path: str = "/v1"
    formats: Sequence[type] = (ChatFormat,)
    key_headers: Sequence[str] = ("Authorization",)
    """The headers that can carry the key. `Authorization` takes the Bearer scheme."""
    price_catalog_id: str | None = None
    """The provider's id in genai-prices. None: the cost is unknown, unless the response has it."""
    caching: Literal["none", "reads", "reads_and_writes", "with_markers"] = "reads"
    effort_paths: Sequence[str] = ("reasoning_effort",)
    """The request fields from which the API reads the reasoning effort."""
    effort_budget_path: str | None = None
    """The request field for a token budget, if the model takes that instead of an effort."""
    metadata: Mapping[str, dict] = field(default_factory=dict)
    """The body of each GET route, by its path."""

    # The remaining fields apply to `ChatFormat`.
    extra_fields: Sequence[str] = ()
    extra_message_keys: Sequence[str] = ()
    unsupported_chat_fields: Sequence[str] = ()
    chat_rules: Sequence[Callable] = ()
    reasoning_key: str | None = None
    content_with_calls: str | None = None
    """The `content` of a message that has only calls."""
    empty_arguments: str = "{}"
    sign_message: Callable | None = None
    validate_echo: Callable | None = None
    binds_reasoning_details: bool = False
    """Whether `reasoning_details` are valid only after the messages that preceded them."""
    build_usage: Callable | None = None


_OPENAI = Provider(
    name="openai",
    model="gpt-6-sol",
    key_variable="OPENAI_API_KEY",
    formats=(ResponsesFormat, ChatFormat),
    price_catalog_id="openai",
    caching="reads_and_writes",
    effort_paths=("reasoning.effort", "reasoning_effort"),
    # openai, types/chat/completion_create_params.py: reasoning models take only `max_completion_tokens`.
    unsupported_chat_fields=("max_tokens",),
    chat_rules=(chat_rules.validate_gpt_request,),
    build_usage=chat_rules.build_detailed_usage,
)
_PROVIDERS = [
    _OPENAI,
    # openai, lib/azure.py, for the key; LiteLLM, llms/azure/common_utils.py: the v1 API takes no `api-version`.
    replace(
        _OPENAI,
        name="azure",
        key_variable="AZURE_OPENAI_API_KEY",
        base_path="/openai/v1",
        key_headers=("api-key", "Authorization"),
        price_catalog_id="azure",
    ),
    # anthropic, _client.py, which accepts both key headers.
    Provider(
        name="anthropic",
        model="claude-opus-5-5",
        key_variable="ANTHROPIC_API_KEY",
        formats=(MessagesFormat,),
        key_headers=("x-api-key", "Authorization"),
        price_catalog_id="anthropic",
        caching="with_markers",
        effort_paths=("output_config.effort",),
    ),
    # ai.google.dev/gemini-api/docs/openai, for the path and the key. Unverified example: the unsupported fields.
    Provider(
        name="google",
        model="gemini-3.8-flash",
        key_variable="GEMINI_API_KEY",
        base_path="/v1beta/openai",
        price_catalog_id="google",
        extra_message_keys=("extra_content",),
        unsupported_chat_fields=("store", "seed"),
        sign_message=chat_rules.add_thought_signature,
        validate_echo=chat_rules.validate_thought_signature,
        build_usage=chat_rules.build_gemini_usage,
    ),
    # openrouter, components/chatrequest.py and chatassistantmessage.py.
    Provider(
        name="openrouter",
        model="anthropic/claude-opus-5.5",
        key_variable="OPENROUTER_API_KEY",
        base_path="/api/v1",
        caching="with_markers",
        effort_paths=("reasoning.effort", "reasoning_effort"),
        extra_fields=("reasoning", "provider", "cache_control", "session_id", "plugins"),
        extra_message_keys=("reasoning", "reasoning_details", "cache_control"),
        reasoning_key="reasoning",
        sign_message=chat_rules.add_reasoning_details,
        validate_echo=chat_rules.validate_reasoning_details,
        # The model is a Claude that binds its thinking blocks: see `MessagesFormat`.
        binds_reasoning_details=True,
        build_usage=chat_rules.build_openrouter_usage,
    ),
    # Inspect, _providers/deepseek.py; LiteLLM, llms/deepseek/chat/transformation.py (images in user messages).
    Provider(
        name="deepseek",
        model="deepseek-flash",
        key_variable="DEEPSEEK_API_KEY",
        base_path="",
        price_catalog_id="deepseek",
        extra_fields=("thinking",),
        extra_message_keys=("reasoning_content",),
        chat_rules=(chat_rules.validate_no_json_schema,),
        reasoning_key="reasoning_content",
        content_with_calls="",
        validate_echo=chat_rules.validate_reasoning_echo,
        build_usage=chat_rules.build_deepseek_usage,
    ),
    # LiteLLM, llms/dashscope/chat/transformation.py; dashscope, protocols/openai.py. genai-prices lacks it.
    Provider(
        name="dashscope",
        model="qwen3-vl-32b-thinking",
        key_variable="DASHSCOPE_API_KEY",
        base_path="/compatible-mode/v1",
        effort_budget_path="thinking_budget",
        extra_fields=("enable_thinking", "thinking_budget"),
        extra_message_keys=("reasoning_content", "cache_control"),
        chat_rules=(chat_rules.validate_streaming,),
        reasoning_key="reasoning_content",
        content_with_calls="",
        build_usage=chat_rules.build_detailed_usage,
    ),
    # Inspect, _providers/moonshot.py, including the doubled empty arguments.
    Provider(
        name="moonshot",
        model="kimi-k3",
        key_variable="MOONSHOT_API_KEY",
        price_catalog_id="moonshotai",
        extra_fields=("thinking",),
        extra_message_keys=("reasoning_content",),
        chat_rules=(chat_rules.validate_kimi_request,),
        reasoning_key="reasoning_content",
        content_with_calls="",
        empty_arguments="{}{}",
        validate_echo=chat_rules.validate_kimi_echo,
        build_usage=chat_rules.build_kimi_usage,
    ),
    # zai-sdk, api_resource/chat/completions.py, which has `max_tokens` only.
    Provider(
        name="zhipu",
        model="glm-5.4",
        key_variable="ZAI_API_KEY",
        base_path="/api/paas/v4",
        price_catalog_id="zhipuai",
        extra_fields=("thinking", "tool_stream"),
        extra_message_keys=("reasoning_content",),
        unsupported_chat_fields=("max_completion_tokens",),
        reasoning_key="reasoning_content",
        build_usage=chat_rules.build_detailed_usage,
    ),
    # ollama, openai/openai.go. The real server ignores `max_completion_tokens`, so that the limit would be lost.
    # The local servers have a model name that is in the price catalog, to show that their cost stays unknown.
    Provider(
        name="ollama",
        model="gpt-oss:20b",
        # ollama, api/types.go, ProcessModelResponse.
        metadata={"/api/ps": {"models": [{"name": "gpt-oss:20b", "model": "gpt-oss:20b", "context_length": 131_072}]}},
        key_variable="OLLAMA_API_KEY",
        caching="none",
        effort_paths=("reasoning.effort", "reasoning_effort"),
        extra_fields=("reasoning",),
        extra_message_keys=("reasoning",),
        unsupported_chat_fields=("max_completion_tokens",),
        reasoning_key="reasoning",
        content_with_calls="",
        build_usage=chat_rules.build_basic_usage,
    ),
    # vLLM, entrypoints/openai/chat_completion/protocol.py.
    Provider(
        name="vllm",
        model="openai/gpt-oss-120b",
        key_variable="VLLM_API_KEY",
        caching="none",
        extra_fields=("chat_template_kwargs", "return_token_ids"),
        extra_message_keys=("reasoning",),
        chat_rules=(chat_rules.validate_system_position,),
        reasoning_key="reasoning",
        build_usage=chat_rules.build_basic_usage,
    ),
    # llama.cpp, tools/server/README.md and server-common.cpp (`reasoning_effort`).
    Provider(
        name="llamacpp",
        model="gpt-oss-20b",
        key_variable="LLAMA_API_KEY",
        effort_paths=("reasoning_effort", "chat_template_kwargs.reasoning_effort"),
        extra_fields=("chat_template_kwargs", "cache_prompt"),
        extra_message_keys=("reasoning_content",),
        chat_rules=(chat_rules.validate_system_position,),
        reasoning_key="reasoning_content",
        content_with_calls="",
        build_usage=chat_rules.build_detailed_usage,
    ),
]
PROVIDERS = {provider.name: provider for provider in _PROVIDERS}

"""The providers' departures from OpenAI's Chat Completions. Each `validate_` function raises `InvalidRequestError`."""

from providers.mocks.model import InvalidRequestError, get_nested_value

OPENROUTER_COST_PER_REQUEST = 0.0125


def validate_gpt_request(body):
    # BerriAI/litellm#34569: GPT-5.6 and later take function tools only without reasoning.
    if body.get("reasoning_effort") == "none":
        return
    if body.get("tools"):
        message = "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
        raise InvalidRequestError(message, param="reasoning_effort")
    if body.get("temperature", 1) != 1:
        message = "Unsupported value: 'temperature' only supports the default (1) value with this model."
        raise InvalidRequestError(message, param="temperature", code="unsupported_value")


def validate_no_json_schema(body):
    # Inspect, _providers/deepseek.py, completion_params.
    if get_nested_value(body, "response_format.type") == "json_schema":
        raise InvalidRequestError("This response_format type is unavailable now", code="invalid_request_error")


def validate_kimi_request(body):
    # Inspect, _providers/moonshot.py, KIMI_FIXED_SAMPLING_PARAMS.
    if body.get("temperature", 1) != 1:
        raise InvalidRequestError("invalid temperature: only 1 is allowed for this model")
    # LiteLLM, llms/moonshot/chat/transformation.py, _without_empty_text.
    for index, message in enumerate(body["messages"]):
        content = message.get("content")
        if isinstance(content, list) and any(part.get("text") == "" for part in content):
            raise InvalidRequestError("Invalid request: text content is empty")
        has_output = content or message.get("tool_calls") or message.get("reasoning_content")
        if message["role"] == "assistant" and not has_output:
            raise InvalidRequestError(f"the message at position {index} with role 'assistant' must not be empty")


def validate_streaming(body):
    # OpenBMB/UltraRAG#287: open-weight Qwen models think only in a stream.
    if not body.get("stream") and body.get("enable_thinking") is not False:
        message = "parameter.enable_thinking must be set to false for non-streaming calls"
        raise InvalidRequestError(message, code="invalid_parameter_error")


def validate_system_position(body):
    # llama.cpp, models/templates/Qwen3.5-4B.jinja.
    for message in body["messages"][1:]:
        if message["role"] in ("system", "developer"):
            raise InvalidRequestError("System message must be at the beginning.")


def validate_kimi_echo(message, issued_message):
    # LiteLLM, llms/moonshot/chat/transformation.py, fill_reasoning_content: only messages with calls need it.
    if message.get("tool_calls"):
        validate_reasoning_echo(message, issued_message)


def validate_reasoning_echo(message, issued_message):
    # LiteLLM, llms/deepseek/chat/transformation.py.
    expected = issued_message.get("reasoning_content")
    if expected and message.get("reasoning_content") != expected:
        raise InvalidRequestError("The reasoning_content in the thinking mode must be passed back to the API.")


def add_thought_signature(message, signature):
    # Unverified example: only the first call of a turn has a signature, in `extra_content`.
    if message.get("tool_calls"):
        message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": signature}}


def validate_thought_signature(message, issued_message):
    # securo-finance/securo#884.
    for call, issued_call in zip(message.get("tool_calls", []), issued_message.get("tool_calls", []), strict=False):
        if call.get("extra_content") != issued_call.get("extra_content"):
            raise InvalidRequestError("Function call is missing a thought_signature in functionCall parts.")


def add_reasoning_details(message, signature):
    # openrouter, components/reasoningdetailtext.py.
    detail = {"type": "reasoning.text", "text": message["reasoning"], "signature": signature}
    message["reasoning_details"] = [{**detail, "format": "anthropic-claude-v1", "index": 0}]


def validate_reasoning_details(message, issued_message):
    # Inspect, _providers/openrouter.py: signed reasoning is replayed in its structured form.
    if message.get("tool_calls") and message.get("reasoning_details") != issued_message.get("reasoning_details"):
        raise InvalidRequestError("Provider returned error: Invalid `signature` in `thinking` block")


def build_basic_usage(tokens):
    # ollama, openai/openai.go, Usage.
    total_tokens = tokens.input + tokens.output
    return {"prompt_tokens": tokens.input, "completion_tokens": tokens.output, "total_tokens": total_tokens}


def build_detailed_usage(tokens):
    # openai, types/completion_usage.py; zai-sdk, types/chat/chat_completion.py.
    return build_basic_usage(tokens) | {
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
        "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
    }


def build_gemini_usage(tokens):
    # Clarifai/clarifai-python#978: thinking tokens are billed as output, but only `total_tokens` includes them.
    return build_basic_usage(tokens) | {
        "completion_tokens": tokens.output - tokens.reasoning,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
    }


def build_deepseek_usage(tokens):
    # LiteLLM, types/utils.py, for `prompt_cache_hit_tokens`.
    cache_miss_tokens = tokens.input - tokens.cache_read
    cache_counts = {"prompt_cache_hit_tokens": tokens.cache_read, "prompt_cache_miss_tokens": cache_miss_tokens}
    return build_detailed_usage(tokens) | cache_counts


def build_kimi_usage(tokens):
    # aallan/vera-bench#97: the cache count is a top-level field.
    return build_basic_usage(tokens) | {"cached_tokens": tokens.cache_read}


def build_openrouter_usage(tokens):
    # openrouter, components/chatusage.py.
    return build_detailed_usage(tokens) | {
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
        "cost": OPENROUTER_COST_PER_REQUEST,
        "is_byok": False,
        "cost_details": {"upstream_inference_cost": OPENROUTER_COST_PER_REQUEST},
    }

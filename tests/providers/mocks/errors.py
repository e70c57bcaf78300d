"""Each provider's responses for a throttle, a spend limit, a safety block, an interruption and a context overflow.

A cited source confirms the code or the identifying phrase. The rest of each body is illustrative.
"""

from providers.mocks.model import HttpReply, Turn

_RETRY_AFTER = {"retry-after-ms": "1"}
_QUOTA_MESSAGE = "You exceeded your current quota, please check your plan and billing details."
_PARTIAL_CHAT_STREAM = 'data: {"choices":[{"index":0,"delta":{"role":"assistant","content":"The first"}}]}\n\n'
_LENGTH_MESSAGE = "This model's maximum context length is 131072 tokens. However, you requested 140000 tokens."


def _build_error(status, message, headers=None, **fields):
    return HttpReply(status, {"error": {"message": message, **fields}}, headers or {})


def _build_invalid_request(status, message, **fields):
    return _build_error(status, message, type="invalid_request_error", **fields)


def _build_anthropic_error(status, error_type, message, **fields):
    return HttpReply(status, {"type": "error", "error": {"type": error_type, "message": message, **fields}})


def _build_google_error(status, name, message, **fields):
    # securo-finance/securo#884: the OpenAI-compatible endpoint wraps an error in an array.
    return HttpReply(status, [{"error": {"code": status, "message": message, "status": name, **fields}}])


def _build_google_quota_error(quota_id):
    detail = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota_id}]}
    return _build_google_error(429, "RESOURCE_EXHAUSTED", _QUOTA_MESSAGE, details=[detail])


THROTTLES = {
    # Unverified example: a rate limit whose message mentions billing.
    "openai": _build_error(
        429,
        "Rate limit reached on requests per min (RPM). Add a payment method on your account's billing page.",
        _RETRY_AFTER,
        type="requests",
        code="rate_limit_exceeded",
    ),
    # Unverified example.
    "azure": _build_error(
        429,
        "Requests have exceeded token rate limit of your current AIServices S0 pricing tier. See quotaincrease.",
        _RETRY_AFTER,
        code="429",
    ),
    # anthropic, types/shared/rate_limit_error_object.py and overloaded_error.py.
    "anthropic": _build_anthropic_error(429, "rate_limit_error", "This request would exceed your rate limit."),
    "anthropic-overloaded": _build_anthropic_error(529, "overloaded_error", "Overloaded"),
    # dyad-sh/dyad#1469: the per-minute limit has the wording of a billing error. Unverified example: the quota id.
    "google": _build_google_quota_error("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"),
    # openrouter.ai/docs/errors: an error after the headers were sent has status 200.
    "openrouter": _build_error(429, "Rate limit exceeded", code=429),
    "openrouter-in-200": _build_error(200, "Provider returned error", code=429),
    # platform.deepseek.com/api-docs/quick_start/error_codes.
    "deepseek": _build_error(429, "Rate Limit Reached"),
    # can1357/oh-my-pi#8476: the per-minute token limit has the wording and the code of OpenAI's billing error.
    "dashscope": _build_error(
        429,
        f"{_QUOTA_MESSAGE} For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit",
        type="insufficient_quota",
        code="insufficient_quota",
    ),
    # kimi.com/code/docs/en/kimi-code/error-reference.html (429); Inspect, _providers/moonshot.py (503).
    "moonshot": _build_error(429, "The engine is currently overloaded", type="engine_overloaded_error"),
    "moonshot-unavailable": _build_error(503, "Service Unavailable"),
    # docs.z.ai/api-reference/api-code, for the code.
    "zhipu": _build_error(429, "您的账户已达到速率限制，请您控制请求频率", code="1302"),
    # ollama, server/sched.go, ErrMaxQueue.
    "ollama": _build_error(503, "server busy, please try again.  maximum pending requests exceeded", type="api_error"),
    # llama.cpp, tools/server/README.md, GET /health.
    "llamacpp": _build_error(503, "Loading model", type="unavailable_error", code=503),
}

SPEND_LIMITS = {
    # chatanywhere/GPT_API_free#229; openai, types/beta/session_turn_error.py.
    "openai": _build_error(429, _QUOTA_MESSAGE, type="insufficient_quota", code="insufficient_quota"),
    "openai-project": _build_error(429, "The project reached its limit.", code="project_spend_limit_exceeded"),
    # anthropic, types/shared/enforced_spend_limit_reached_error.py, which says not to match the message.
    "anthropic": _build_anthropic_error(
        429, "rate_limit_error", "Threshold crossed.", details={"error_code": "enforced_spend_limit_reached"}
    ),
    # anthropics/claude-code#2127.
    "anthropic-workspace": _build_anthropic_error(
        400, "invalid_request_error", "You have reached your specified API usage limits."
    ),
    # anthropics/claude-code#4684.
    "anthropic-credit": _build_anthropic_error(
        400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."
    ),
    # Unverified examples, found only in third-party clients.
    "google": _build_google_error(429, "RESOURCE_EXHAUSTED", "Your project has exceeded its monthly spending cap."),
    "google-prepaid": _build_google_error(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
    # continuedev/continue#11540: the message resembles a context overflow.
    "openrouter": _build_error(402, "Prompt tokens limit exceeded: 36163 > 29652.", code=402),
    # platform.deepseek.com/api-docs/quick_start/error_codes.
    "deepseek": _build_error(402, "Insufficient Balance", type="unknown_error", code="invalid_request_error"),
    # alibabacloud.com/help/en/model-studio/developer-reference/error-code.
    "dashscope": _build_error(
        400, "Access denied, please make sure your account is in good standing.", type="Arrearage", code="Arrearage"
    ),
    # anomalyco/opencode#24462, for the message.
    "moonshot": _build_error(
        429, "Your account is suspended due to insufficient balance", type="exceeded_current_quota_error"
    ),
    # continuedev/continue#11823; zhayujie/CowAgent#2910.
    "zhipu": _build_error(429, "余额不足或无可用资源包,请充值。", code="1113"),
}

SAFETY_BLOCKS = {
    # Inspect, _openai.py, openai_refusal_model_output; openai, types/responses/response_error.py.
    "openai": _build_invalid_request(400, "This request has been flagged.", code="cyber_policy"),
    "openai-prompt": _build_invalid_request(400, "Invalid prompt.", code="invalid_prompt"),
    "openai-misalignment": _build_invalid_request(403, "Blocked.", code="misalignment_policy_violation"),
    # openai, types/responses/response.py, IncompleteDetails.
    "openai-output": Turn("The first", finish_reason="content_filter"),
    "azure": _build_error(400, "The response was filtered.", type=None, param="prompt", code="content_filter"),
    # anthropic, types/stop_reason.py; Inspect, _providers/anthropic.py, handle_bad_request.
    "anthropic": Turn(has_reasoning=False, finish_reason="refusal"),
    "anthropic-output": _build_anthropic_error(
        400, "invalid_request_error", "Output blocked by content filtering policy"
    ),
    # Unverified example, found only in third-party clients: the reason has a suffix, and the choice has no message.
    "google": HttpReply(200, {"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    # openrouter.ai/docs/errors, "Moderation Errors".
    "openrouter": _build_error(
        403,
        'The model requires moderation on OpenAI. Your input was flagged for "violence".',
        code=403,
        metadata={"reasons": ["violence"], "flagged_input": "...", "provider_name": "OpenAI"},
    ),
    # 666ghj/BettaFish#108.
    "deepseek": _build_invalid_request(400, "Content Exists Risk", code="invalid_request_error"),
    # camel-ai/owl#432. Unverified example: the same error in a stream.
    "dashscope": _build_error(400, "Input data may contain inappropriate content.", code="data_inspection_failed"),
    "dashscope-in-stream": HttpReply(
        200,
        _PARTIAL_CHAT_STREAM + 'data: {"error":{"code":"data_inspection_failed",'
        '"message":"Output data may contain inappropriate content."}}'
        "\n\n",
    ),
    # platform.kimi.ai/docs/api/errors; Inspect, _openai.py, for the numeric code.
    "moonshot": _build_error(
        400, "The request was rejected because it was considered high risk", type="content_filter", code=400
    ),
    # docs.z.ai/api-reference/api-code, for the code; LiteLLM, litellm_core_utils/core_helpers.py, for the reason.
    "zhipu": _build_error(400, "系统检测到输入或生成内容可能包含不安全或敏感内容", code="1301"),
    "zhipu-output": Turn("The first", finish_reason="sensitive"),
}

INTERRUPTIONS = {
    # Unverified example.
    "deepseek": Turn("The first", finish_reason="insufficient_system_resource"),
    # LiteLLM, litellm_core_utils/core_helpers.py.
    "zhipu": Turn("The first", finish_reason="network_error"),
    # openrouter, components/chatfinishreasonenum.py.
    "openrouter": Turn("The first", finish_reason="error"),
    # vLLM, v1/engine/__init__.py, FinishReason.
    "vllm": Turn("The first", finish_reason="abort"),
    # A stream that ends without a finish reason.
    "dashscope": HttpReply(200, _PARTIAL_CHAT_STREAM + "data: [DONE]\n\n"),
    # anthropic, _streaming.py and types/shared/overloaded_error.py.
    "anthropic": HttpReply(
        200, 'event: error\ndata: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}\n\n'
    ),
    # openai, types/responses/response_error.py.
    "openai": HttpReply(200, {"status": "failed", "output": [], "error": {"code": "server_error", "message": "Error"}}),
}

_OPENAI_OVERFLOW = _build_invalid_request(
    400, "Your input exceeds the context window of this model.", param="input", code="context_length_exceeded"
)
OVERFLOWS = {
    # Inspect, _openai.py, openai_refusal_model_output.
    "openai": _OPENAI_OVERFLOW,
    "azure": _OPENAI_OVERFLOW,
    # Inspect, _providers/anthropic.py, handle_bad_request.
    "anthropic": _build_anthropic_error(
        400, "invalid_request_error", "prompt is too long: 1000513 tokens > 1000000 maximum"
    ),
    # LiteLLM, litellm_core_utils/exception_mapping_utils.py.
    "google": _build_google_error(
        400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed (1048576)."
    ),
    # can1357/oh-my-pi adad196f, packages/ai/src/utils/overflow.ts.
    "openrouter": _build_error(400, _LENGTH_MESSAGE.replace("model's", "endpoint's"), code=400),
    # Inspect, _providers/deepseek.py, handle_bad_request.
    "deepseek": _build_invalid_request(400, _LENGTH_MESSAGE, code="invalid_request_error"),
    # AIPentest/CyberStrikeAI#106.
    "dashscope": _build_invalid_request(
        400,
        "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]",
        code="invalid_parameter_error",
    ),
    # Inspect, _providers/moonshot.py, handle_bad_request.
    "moonshot": _build_invalid_request(
        400, "Invalid request: Your request exceeded model token limit: 262144 (requested: 425573)"
    ),
    # zeroclaw-labs/zeroclaw#4124.
    "zhipu": _build_error(400, "Prompt exceeds max length", code="1261"),
    # ollama, llm/llama_server.go.
    "ollama": _build_invalid_request(
        400, "the prompt is longer than the context length currently available to the model; shorten the prompt"
    ),
    # LiteLLM, litellm_core_utils/exception_mapping_utils.py.
    "vllm": _build_error(400, _LENGTH_MESSAGE, type="BadRequestError", code=400),
    # llama.cpp, tools/server/server-context.cpp and server-common.cpp.
    "llamacpp": _build_error(
        400,
        "request (140000 tokens) exceeds the available context size (131072 tokens), try increasing it",
        type="exceed_context_size_error",
        code=400,
        n_prompt_tokens=140_000,
        n_ctx=131_072,
    ),
}

"""The rules that refine the HTTP status of an error response. Each cites the source of its codes or wording.

"Unverified" marks a code or a wording that was not confirmed in a named source. A rule whose outcome is scored
(`CONTEXT_OVERFLOW`, `CONTENT_FILTER`, `MALFORMED_CALL`) must contain none.
"""

from collections.abc import Container
from enum import StrEnum, auto
from typing import NamedTuple


class FailureKind(StrEnum):
    """The cause of a failed request, which determines its outcome."""

    THROTTLED = auto()
    TIMEOUT = auto()
    OUTAGE = auto()
    INVALID_RESPONSE = auto()
    """The status is 200 and the body is complete, but the wire format cannot read an answer from it."""
    AMBIGUOUS_RESPONSE = auto()
    """The model or the server may have caused the response. It is never scored and never retried."""
    CONTEXT_OVERFLOW = auto()
    CONTENT_FILTER = auto()
    MALFORMED_CALL = auto()
    """The server could not parse the tool call that the model generated."""
    INVALID_REQUEST = auto()
    UNSUPPORTED_REQUEST = auto()
    """The request is valid, but its media or its size exceeds what the endpoint supports. It is never scored."""
    UNREACHABLE = auto()
    WRONG_ADDRESS = auto()
    """A server responded, but the URL path or the model name is wrong."""
    AUTHENTICATION = auto()
    CONFIGURATION = auto()
    """No request can succeed until the user applies the rule's `fix`."""


_CLIENT_ERRORS = frozenset(range(400, 500))
_REJECTIONS = _CLIENT_ERRORS - {408, 409, 429}
_IN_BAND = frozenset({200})
"""The status of an error that arrives in a stream or in a successful response, and reports no status of its own."""
_ANY_STATUS = range(1000)


class ErrorRule(NamedTuple):
    """Matches an error that has one of `statuses`, and either one of `codes` or a message that matches `pattern`."""

    kind: FailureKind
    statuses: Container[int]
    codes: tuple[str, ...] = ()
    """Lower-case values of the error's structured fields, such as `code` and `type`."""
    pattern: str | None = None
    """A regular expression for the lower-case message. A match that also occurs in the request is ignored."""
    fix: str = ""


_ADD_CREDIT = "Add credit to the account or raise its spend limit, then run the same command again"
_WAIT_FOR_QUOTA = "Raise the account's quota or wait until it resets, then run the same command again"

# inspect_ai 0.3.299, model/_openai.py. The code is too general to apply to other providers.
_FLAGGED_PROMPT_RULE = ErrorRule(FailureKind.CONTENT_FILTER, {400}, ("invalid_prompt",))

PROVIDER_RULES: dict[str, tuple[ErrorRule, ...]] = {
    "openai": (_FLAGGED_PROMPT_RULE,),
    "azure": (_FLAGGED_PROMPT_RULE,),
    # can1357/oh-my-pi#8476: the compatible API reports its tokens-per-minute limit, Throttling.AllocationQuota
    # (dashscope 2.2.0, errors.py), with OpenAI's code for exhausted credit.
    "dashscope": (ErrorRule(FailureKind.THROTTLED, {429}, ("insufficient_quota",)),),
    # docs.z.ai/api-reference/api-code; zeroclaw-labs/zeroclaw#4124 (1261); dirge-code/dirge#818 (1308). Account
    # errors and rate limits share status 429. Unverified: 1303 to 1305, and 1309 to 1313.
    "zhipu": (
        ErrorRule(FailureKind.CONFIGURATION, _CLIENT_ERRORS, ("1113", "1309"), fix=_ADD_CREDIT),
        ErrorRule(FailureKind.CONFIGURATION, _CLIENT_ERRORS, ("1304", "1308", "1310"), fix=_WAIT_FOR_QUOTA),
        ErrorRule(
            FailureKind.CONFIGURATION,
            _CLIENT_ERRORS,
            ("1110", "1111", "1112", "1121", "1311", "1313"),
            fix="Check that the account is active and that its plan includes the model",
        ),
        ErrorRule(FailureKind.THROTTLED, _ANY_STATUS, ("1302", "1303", "1305", "1312")),
        ErrorRule(FailureKind.OUTAGE, _ANY_STATUS, ("1120", "1234")),
        ErrorRule(FailureKind.WRONG_ADDRESS, _CLIENT_ERRORS, ("1211",)),
        ErrorRule(FailureKind.CONTEXT_OVERFLOW, _REJECTIONS | _IN_BAND, ("1261",)),
        ErrorRule(FailureKind.CONTENT_FILTER, _REJECTIONS | _IN_BAND, ("1301",)),
    ),
    # openrouter 1.3.277, components/apierrortype.py. These codes are too general to apply to other providers.
    "openrouter": (ErrorRule(FailureKind.CONTENT_FILTER, _REJECTIONS | _IN_BAND, ("refusal",)),),
}
"""Rules for codes whose meaning depends on the provider, by profile name. They precede `COMMON_RULES`."""

_ACCOUNT_RULES = (
    ErrorRule(
        FailureKind.CONFIGURATION,
        _CLIENT_ERRORS | _IN_BAND,
        (
            # openai 3.79.0, types/beta/session_turn_error.py and lib/embedding_billing.py.
            "insufficient_quota",
            "billing_not_active",
            "credit_balance_exhausted",
            "api_key_spend_limit_exceeded",
            "project_spend_limit_exceeded",
            "organization_spend_limit_exceeded",
            "organization_usage_limit_exceeded",
            # anthropic 2.25.0, types/shared/billing_error_object.py and enforced_spend_limit_reached_error.py.
            "billing_error",
            "enforced_spend_limit_reached",
            # dashscope 2.2.0, errors.py.
            "arrearage",
            # Unverified, found only in third-party clients: one code of OpenAI, three of DashScope, one of Moonshot.
            "billing_hard_limit_reached",
            "prepaidbilloverdue",
            "postpaidbilloverdue",
            "allocationquota.freetieronly",
            "exceeded_current_quota_error",
        ),
        # Anthropic sends these as invalid_request_error (anthropics/claude-code#4684 and #2127). Unverified:
        # the variant with `workspace`.
        r"credit balance is too low|reached your specified (workspace )?api usage limits"
        # Google sends these with status 429. Unverified: found only in third-party clients.
        r"|exceeded its monthly spending cap|prepayment credits are depleted"
        # platform.deepseek.com/api-docs/quick_start/error_codes; openrouter.ai/docs/errors; Moonshot
        # (anomalyco/opencode#24462); Zhipu (continuedev/continue#11823). Unverified: `funds` and the last phrase.
        r"|insufficient (credits?|balance|funds)|余额不足|账户已欠费",
        _ADD_CREDIT,
    ),
    # Google words a rate limit as an exceeded quota (dyad-sh/dyad#1469). Limit 0 is permanent (inspect_ai 0.3.299,
    # model/_providers/google.py). Unverified, found only in third-party clients: the id of a daily quota.
    ErrorRule(FailureKind.CONFIGURATION, {429}, ("daily_quota",), r"quota.{0,400}\blimit: 0\b", _WAIT_FOR_QUOTA),
    # The request alone exceeds the account's tokens per minute (litellm 1.116.0, exception_mapping_utils.py).
    # Unverified: the wording after `request too large`.
    ErrorRule(FailureKind.UNSUPPORTED_REQUEST, {413, 429}, pattern=r"request too large for .{0,200}tokens per min"),
    # litellm 1.116.0, exception_mapping_utils.py (Google and OpenAI); dashscope 2.2.0, errors.py; anthropic 2.25.0,
    # types/shared. Unverified: `api_key_invalid`, and the variants of the wording.
    ErrorRule(
        FailureKind.AUTHENTICATION,
        _REJECTIONS | _IN_BAND,
        ("invalid_api_key", "invalidapikey", "api_key_invalid", "authentication_error"),
        r"(invalid|incorrect) (x-)?api[ -]?key|api key (is )?(not valid|invalid)",
    ),
)

_MODEL_OUTPUT_RULES = (
    ErrorRule(
        FailureKind.MALFORMED_CALL,
        {200, 400, 500},
        # Groq (huggingface/smolagents#1119).
        ("tool_use_failed",),
        # llama.cpp, common/chat.cpp, for the model's output: the wordings of b9222 and of b21e4de745.
        r"failed to parse input at pos|model produced output that does not match the expected"
        # The same file has this wording only for a call in the request's history: see `_classify_parse_error`.
        r"|failed to parse tool call arguments as json"
        # ollama fb3076099, harmony/harmonyparser.go and model/parsers/{qwen3,qwen3coder,glm46,laguna}.go.
        r"|error parsing tool call|^failed to parse (json|xml|laguna json tool call)\b|^xml syntax error on line"
        r"|^incomplete glm tool call",
    ),
    ErrorRule(
        FailureKind.CONTENT_FILTER,
        _REJECTIONS | _IN_BAND,
        (
            # openai 3.79.0, types/responses/response_error.py; inspect_ai 0.3.299, model/_openai.py (also for Azure
            # and Moonshot); litellm 1.116.0, exception_mapping_utils.py; dashscope 2.2.0, errors.py;
            # camel-ai/owl#432 (DashScope's compatible API).
            "misalignment_policy_violation",
            "bio_policy",
            "cyber_policy",
            "content_policy_violation",
            "image_content_policy_violation",
            "content_filter",
            "responsibleaipolicyviolation",
            "datainspectionfailed",
            "data_inspection_failed",
        ),
    ),
    ErrorRule(
        FailureKind.CONTENT_FILTER,
        {400, 403},
        # Anthropic (inspect_ai 0.3.299, model/_providers/anthropic.py); OpenAI and Azure (litellm 1.116.0,
        # exception_mapping_utils.py); openrouter.ai/docs/errors; deepseek-ai/awesome-deepseek-integration#13.
        pattern=r"blocked by content filtering|azure openai.s content management|as a result of our safety system"
        r"|your input was flagged|content exists risk",
    ),
)

_CONTEXT_RULES = (
    # llama.cpp b9222, tools/server/server-context.cpp: the KV cache that the slots share is full.
    ErrorRule(FailureKind.THROTTLED, {200, 500}, pattern=r"context size has been exceeded"),
    # llama.cpp b21e4de745, tools/server/server-common.cpp. The type is specific, so status 500 is accepted too.
    ErrorRule(FailureKind.CONTEXT_OVERFLOW, {200, 400, 500}, ("exceed_context_size_error",)),
    ErrorRule(
        FailureKind.CONTEXT_OVERFLOW,
        _REJECTIONS | _IN_BAND,
        # openai 3.79.0, types/beta/session_turn_error.py; openrouter 1.3.277, components/apierrortype.py.
        ("context_length_exceeded",),
        # litellm 1.116.0, exception_mapping_utils.py (is_error_str_context_window_exceeded).
        r"context[_ ]length[_ ]exceeded|maximum context (length|limit)|maximum input length (is|of) \d+ tokens"
        r"|exceed\w* .{0,40}context[ _](length|window|size|limit)|longer than the model's context length"
        r"|input tokens exceed the configured limit|`inputs` tokens \+ `max_new_tokens` must be"
        # can1357/oh-my-pi adad196f, packages/ai/src/utils/overflow.ts (Google, xAI, Groq, Copilot and LM Studio).
        r"|input token count.{0,40}exceeds|maximum prompt length is \d|reduce the length of the messages"
        r"|prompt token count of \d+ exceeds|greater than the context length"
        # inspect_ai 0.3.299, model/_providers/anthropic.py; vllm-project/vllm#525.
        r"|(prompt|input) (\(\d+ tokens\) )?(is )?too long"
        # vllm a014e35f38, v1/engine/input_processor.py; inspect_ai 0.3.299, model/_providers/vllm.py.
        r"|longer than the maximum model length|max_tokens must be at least 1, got -"
        # platform.kimi.ai/docs/api/errors; DashScope (QwenLM/qwen-code#98); Zhipu (zeroclaw-labs/zeroclaw#4124).
        r"|exceeded model token limit|input token length too long|range of input length|prompt exceeds max length"
        # ollama fb3076099, llm/llama_server.go; sgl-project/sglang#4048.
        r"|longer than the context length|tokens\) exceeds the maximum allowed length",
    ),
)

_CAPABILITY_RULES = (
    # BerriAI/litellm#34569. Unverified: `only supported in`.
    ErrorRule(
        FailureKind.CONFIGURATION,
        _REJECTIONS,
        pattern=r"(use|only supported in) (the )?/?v1/responses",
        fix="Run with `--api responses`, or set `format: responses` in the model's settings",
    ),
    # infiniflow/ragflow#8972; alibabacloud.com/help/en/model-studio/error-code.
    ErrorRule(
        FailureKind.CONFIGURATION,
        _REJECTIONS,
        pattern=r"enable_thinking must be set to false for non-streaming|only supports? stream mode",
        fix="Set `stream: true` in the model's settings",
    ),
    # vllm a014e35f38, renderers/online_renderer.py; llama.cpp b9222, tools/server/server-common.cpp; ollama fb3076099,
    # server/images.go. Unverified: the last phrase, for OpenRouter.
    ErrorRule(
        FailureKind.CONFIGURATION,
        _REJECTIONS | {500},
        pattern=r"enable-auto-tool-choice|requires --jinja|does not support tools|no endpoints found that support tool",
        fix="Enable tool calling in the server, or choose a model that supports it",
    ),
    ErrorRule(
        FailureKind.UNSUPPORTED_REQUEST,
        _REJECTIONS | {200, 500},
        # openai 3.79.0, types/responses/response_error.py; openrouter 1.3.277, components/apierrortype.py.
        ("invalid_image", "invalid_image_format", "image_too_large", "image_too_small", "unsupported_image_format"),
        # llama.cpp b21e4de745, tools/server/server-common.cpp; ollama fb3076099, x/mlxrunner/pipeline.go.
        r"(image|audio|video) input is not supported|support (image|audio|video) input",
    ),
    # litellm 1.116.0, exception_mapping_utils.py; dashscope 2.2.0, errors.py; vllm a014e35f38 (`does not exist`).
    # Unverified: the other wordings. The probe must fail too before the run stops.
    ErrorRule(
        FailureKind.WRONG_ADDRESS,
        _REJECTIONS,
        ("model_not_found", "model.notexist"),
        r"not a valid model|(invalid|unknown|no such) model|model not exist"
        r"|model\b.{0,120}\b(does not exist|not found)",
    ),
)

COMMON_RULES = (*_ACCOUNT_RULES, *_MODEL_OUTPUT_RULES, *_CONTEXT_RULES, *_CAPABILITY_RULES)
"""Rules that apply at any base URL. Every rule's codes are tested before any rule's pattern."""

STATUS_BY_CODE = {
    # anthropic 2.25.0, types/shared/error_object.py.
    "rate_limit_error": 429,
    "overloaded_error": 529,
    "api_error": 500,
    "timeout_error": 504,
    "invalid_request_error": 400,
    # openai 3.79.0, types/responses/response_error.py and types/beta/session_turn_error.py.
    "rate_limit_exceeded": 429,
    "server_overloaded": 503,
    "server_error": 500,
    "invalid_prompt": 400,
    "invalid_request": 400,
}
"""The status that an error code stands for when the error arrives with status 200."""

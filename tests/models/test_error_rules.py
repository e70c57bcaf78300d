"""The classification of error responses by status, code and message."""

import json

import pytest

from thrice.models._error_rules import FailureKind as Kind
from thrice.models._failures import classify_error_response

QUOTA_MESSAGE = "You exceeded your current quota, please check your plan and billing details."
PARSE_MESSAGE = "Failed to parse tool call arguments as JSON: unexpected end of input"
TOOLS = [{"type": "function", "function": {"name": "f"}}]


def classify_error(status, error, provider="", **request):
    body = json.dumps({"messages": [], "tools": TOOLS, **request}).encode()
    error = {"message": error} if isinstance(error, str) else error
    return classify_error_response(status, {"error": error}, {}, body, provider).kind


def build_google_quota_error(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "21s"}]
    return {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": QUOTA_MESSAGE, "details": details}


@pytest.mark.parametrize(
    ("status", "error", "expected_kind"),
    [
        (503, "The content filter service is unavailable", Kind.THROTTLED),
        (504, "Gateway timeout: prompt too long", Kind.OUTAGE),
        (500, {"code": "content_filter"}, Kind.OUTAGE),
        (502, "upstream: invalid API key; insufficient balance", Kind.OUTAGE),
        (200, {"code": "server_error", "message": "maximum context length lookup failed"}, Kind.OUTAGE),
        (200, {"type": "overloaded_error"}, Kind.THROTTLED),
        (200, {"code": "cyber_policy"}, Kind.CONTENT_FILTER),
        (429, "Rate limit reached on tokens per min. Reduce the length of the prompt.", Kind.THROTTLED),
        (429, "Request too large for m on tokens per min (TPM): Limit 6000", Kind.UNSUPPORTED_REQUEST),
        (413, "Request Entity Too Large", Kind.UNSUPPORTED_REQUEST),
        (500, "Context size has been exceeded.", Kind.THROTTLED),
        (429, build_google_quota_error("GenerateRequestsPerMinutePerProjectPerModel"), Kind.THROTTLED),
        (429, build_google_quota_error("GenerateRequestsPerDayPerProjectPerModel"), Kind.CONFIGURATION),
        (429, {"type": "rate_limit_reached_error", "message": QUOTA_MESSAGE}, Kind.THROTTLED),
        (429, {"type": "exceeded_current_quota_error"}, Kind.CONFIGURATION),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, Kind.CONFIGURATION),
        (429, "Your project has exceeded its monthly spending cap.", Kind.CONFIGURATION),
        (400, "You have reached your specified API usage limits.", Kind.CONFIGURATION),
        (400, "To use function tools, use /v1/responses or set reasoning_effort to 'none'.", Kind.CONFIGURATION),
        (403, {"code": "misalignment_policy_violation"}, Kind.CONTENT_FILTER),
        (400, {"innererror": {"code": "ResponsibleAIPolicyViolation"}}, Kind.CONTENT_FILTER),
        (400, {"metadata": {"raw": '{"error": {"code": "bio_policy"}}'}}, Kind.CONTENT_FILTER),
        (400, {"code": "invalid_prompt", "message": "messages is required"}, Kind.INVALID_REQUEST),
        (404, "No endpoints found that support image input", Kind.UNSUPPORTED_REQUEST),
        (500, "image input is not supported - hint: provide the mmproj", Kind.UNSUPPORTED_REQUEST),
        (500, PARSE_MESSAGE, Kind.MALFORMED_CALL),
        (502, PARSE_MESSAGE, Kind.OUTAGE),
        (500, "The model produced output that does not match the expected peg-native format", Kind.MALFORMED_CALL),
        (400, "Input token length too long", Kind.CONTEXT_OVERFLOW),
        (400, "Input length (160062 tokens) exceeds the maximum allowed length (59862 tokens).", Kind.CONTEXT_OVERFLOW),
        (400, "The tool name exceeds the maximum allowed length of 64", Kind.INVALID_REQUEST),
        (400, "Context size has been exceeded.", Kind.INVALID_REQUEST),
        (400, "Invalid value PROHIBITED_CONTENT for safety_settings", Kind.INVALID_REQUEST),
        (400, {"code": "tool_use_failed"}, Kind.MALFORMED_CALL),
    ],
)
def test_status_and_code_decide_the_kind(status, error, expected_kind):
    assert classify_error(status, error) == expected_kind


@pytest.mark.parametrize(
    ("provider", "status", "code", "expected_kind", "expected_generic_kind"),
    [
        ("dashscope", 429, "insufficient_quota", Kind.THROTTLED, Kind.CONFIGURATION),
        ("openai", 400, "invalid_prompt", Kind.CONTENT_FILTER, Kind.INVALID_REQUEST),
        ("zhipu", 429, "1113", Kind.CONFIGURATION, Kind.THROTTLED),
        ("zhipu", 400, "1301", Kind.CONTENT_FILTER, Kind.INVALID_REQUEST),
        ("zhipu", 400, 1261, Kind.CONTEXT_OVERFLOW, Kind.INVALID_REQUEST),
    ],
)
def test_vendor_codes_apply_to_their_provider_only(provider, status, code, expected_kind, expected_generic_kind):
    assert classify_error(status, {"code": code}, provider) == expected_kind
    assert classify_error(status, {"code": code}) == expected_generic_kind


def test_retry_delay_is_read_from_googles_error_details():
    assert classify_error_response(429, [{"error": build_google_quota_error("PerMinute")}], {}).retry_after_sec == 21


def test_parse_error_is_a_malformed_call_only_if_it_can_concern_the_models_output():
    invalid_history = [{"role": "assistant", "tool_calls": [{"function": {"arguments": "{"}}]}]
    assert classify_error(500, PARSE_MESSAGE, messages=invalid_history) == Kind.INVALID_REQUEST
    assert classify_error(500, PARSE_MESSAGE, messages=[{"content": PARSE_MESSAGE}]) == Kind.OUTAGE
    assert classify_error(500, PARSE_MESSAGE, tools=[]) == Kind.OUTAGE


def test_rejection_of_media_is_not_an_invalid_request():
    message = "unknown variant `image_url`, expected `text`"
    assert classify_error(400, message, messages=[{"content": [{"type": "image_url"}]}]) == Kind.UNSUPPORTED_REQUEST
    assert classify_error(400, message) == Kind.INVALID_REQUEST

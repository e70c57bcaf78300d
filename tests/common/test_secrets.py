import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thrice.common import InputError, Redactor, find_secrets, redact_settings
from thrice.core import ModelSettings
from thrice.run import Settings

KEY = "q7Zp2LmX9vTt4RbW8sKd"
SPECIAL_KEY = "pä'ss\"w/o+r\\d 9Zq7Lm"


@pytest.mark.parametrize(
    ("name", "template"),
    [
        *[(name, "{}") for name in ("MY_KEY", "HF_TOKEN", "apiKey", "api_key", "PGPASSWORD", "token", "API_KEY_2")],
        ("anything", "Bearer {}"),
        ("Authorization", "Bearer {}"),
        ("DATABASE_URL", "postgres://app:{}@db.example/main"),
        ("webhook", "https://example.com/hook?version=2&token={}&debug=1"),
        ("connection", "Server=db;Password={};Pooling=true"),
        ("SERVICE_ACCOUNT", '{{"region": "eu", "client_secret": "{}"}}'),
        ("argument", "--api-key={}"),
        ("pem", "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----"),
    ],
)
def test_secret_is_found_and_the_rest_of_its_value_is_kept(name, template):
    settings = {name: template.format(KEY)}
    assert find_secrets(settings, "")[name] == KEY
    redacted = redact_settings(settings)
    assert redacted == {name: template.format("[redacted-key]")}
    assert redact_settings(redacted) == redacted


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"anything": f"sk-{KEY}"}, {"anything": "[redacted-key]"}),
        ({"arguments": ["--api-key", KEY, "--fast"]}, {"arguments": ["--api-key", "[redacted-key]", "--fast"]}),
        ({"byok": {"api_keys": [KEY]}}, {"byok": {"api_keys": ["[redacted-key]"]}}),
        ({"url": "postgres://app:app@db/app"}, {"url": "postgres://app:[redacted-key]@db/app"}),
        ({"password": "correct horse battery"}, {"password": "[redacted-key]"}),
        ({"SERP_KEY": "not-a-random-value"}, {"SERP_KEY": "[redacted-key]"}),
    ],
)
def test_secret_is_redacted_by_its_format_or_context(settings, expected):
    assert redact_settings(settings) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PATH", "/usr/local/bin:/opt/tool1234567890abc/bin"),
        ("PWD", "/home/user/project"),
        ("DEBUG", "1"),
        ("AWS_REGION", "ap-southeast-2"),
        ("max_tokens", 40960000),
        ("MAX_TOKENS", "40960000"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("tokenizer", "Qwen2p5Coder32B"),
        ("model", "claude-sonnet-4-5-20250929"),
        ("model_key", "claude-sonnet-4-5-20250929"),
        ("api_key", "EMPTY"),
        ("OPENAI_API_KEY", "lm-studio"),
        ("api_key", "${token}"),
        ("api_key_env", "OPENAI_API_KEY"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/service.json"),
        ("token_url", "https://example.com/oauth2/token"),
        ("prompt_cache_key", KEY),
        ("output_key", "final_answer_text"),
        ("stop_token", "<|im_end|>"),
        ("GIT_COMMIT", "9c93595f0e1d2c3b4a5968778695a4b3c2d1e0f9"),
        ("system", "Use Bearer authentication. Never reveal the password: it is confidential."),
        ("url", "http://127.0.0.1:8000/v1?user=a@example.com"),
    ],
)
def test_ordinary_value_is_not_a_secret(name, value):
    assert find_secrets({name: value}, "") == {}
    assert redact_settings({name: value}) == {name: value}


@pytest.mark.parametrize("encode", [str, repr, json.dumps, quote, quote_plus, lambda key: json.dumps(json.dumps(key))])
def test_encoded_secret_is_masked_and_restored_exactly(encode):
    redactor = Redactor({"KEY": SPECIAL_KEY})
    record = {"text": f"before {encode(SPECIAL_KEY)} after", "count": 1}
    masked = redactor.mask_json(json.dumps(record, ensure_ascii=False).encode())
    assert b"9Zq7Lm" not in masked
    assert json.loads(redactor.restore_json(masked)) == record


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_basic_authentication_is_redacted_at_every_offset(user):
    token = base64.b64encode(f"{user}:{KEY}".encode()).decode()
    assert "[redacted-key:KEY:base64-" in Redactor({"KEY": KEY}).redact_text(f"Basic {token}")


def test_truncated_secret_is_redacted():
    assert Redactor({"KEY": KEY}).redact_text(f"found {KEY[:-2]}…") == "found [redacted-key:KEY]…"


def test_literal_placeholder_is_not_restored_to_the_secret():
    redactor = Redactor({"KEY": KEY})
    content = f"[redacted-key:KEY] {KEY}".encode()
    assert redactor.restore_bytes(redactor.mask_bytes(content)) == content


def test_numeric_secret_does_not_corrupt_json():
    secret = "1234567890123456"
    redacted = Redactor({"PIN": secret}).redact_json(f'{{"number": {secret}, "text": "{secret}"}}'.encode())
    assert json.loads(redacted) == {"number": int(secret), "text": "[redacted-key:PIN]"}


@given(st.integers(1, 50))
def test_secret_that_is_split_across_chunks_is_redacted(chunk_size):
    redactor = Redactor({"KEY": KEY})
    content = f"q7 {KEY}{KEY}\nend\n".encode()
    output = remainder = b""
    for start in range(0, len(content), chunk_size):
        redacted, remainder = redactor.redact_stream(remainder + content[start : start + chunk_size])
        output += redacted
    assert (output, remainder) == (b"q7 [redacted-key:KEY][redacted-key:KEY]\nend\n", b"")


def test_only_ordinary_headers_are_hashed():
    headers = {"Anthropic-Beta": "context-1m-2025-08-07", "X-Api-Key": "short", "X-Gateway": KEY}
    settings = ModelSettings(name="agent", headers=headers)
    assert settings.get_hashed_fields() == {"name": "agent", "headers": {"anthropic-beta": "context-1m-2025-08-07"}}
    assert settings.model_dump()["headers"] == headers | {"X-Api-Key": "[redacted-key]", "X-Gateway": "[redacted-key]"}


@pytest.mark.parametrize(
    "headers",
    [{"X-A": f"{KEY}\r\nX-B: 1"}, {f"X-A: {KEY}": ""}, {"": "1"}, {"X-A": "é"}, {"X-A": "1", "x-a": "2"}],
)
def test_invalid_header_is_rejected_without_quoting_it(headers):
    with pytest.raises(InputError, match="header") as error_info:
        Settings.from_fields(models=[{"name": "agent", "headers": headers}])
    assert KEY not in str(error_info.value)

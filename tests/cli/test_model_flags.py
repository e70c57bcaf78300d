import json

import pytest

from support.endpoint import build_error_response, build_judge_message
from support.machine import run_thrice
from support.suites import ADDED, RUBRIC, SOLUTION, write_task
from thrice.cli._flags import apply_model_flags, apply_role_flags
from thrice.cli._model_flags import ModelFlags
from thrice.common import InputError
from thrice.models import PROVIDERS
from thrice.run import Settings, resolve_endpoints, run

PRICED_MODEL = "kimi-k3"
GATEWAY_URL = "http://127.0.0.1:9/v1"
CREDENTIALS = {"api_key_env": "MY_KEY", "headers": {"X-Token": "secret"}}


@pytest.fixture
def provider_endpoint(endpoint, monkeypatch):
    """The loopback server of the providers `moonshot` and `deepseek`."""
    for name in ("MOONSHOT", "DEEPSEEK"):
        monkeypatch.setenv(f"THRICE_{name}_BASE_URL", endpoint.url)
        monkeypatch.setenv(f"{name}_API_KEY", f"sk-{name.lower()}-0123456789")
    endpoint.set_script(*SOLUTION, model=PRICED_MODEL)
    endpoint.set_handler("judge", lambda request: build_judge_message(1))
    return endpoint


def resolve_flags(configured_model, **flags):
    settings = Settings.from_fields(models=[configured_model] if configured_model else [])
    return resolve_endpoints(apply_model_flags(settings, ModelFlags(**flags))).models[0]


def test_run_and_grade_with_two_providers(provider_endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "team-0123456789abcdef")
    suite = write_task(tmp_path / "suite", "a", checks=[ADDED, RUBRIC])
    flags = ["--model", f"moonshot/{PRICED_MODEL}", "--judge-model", "deepseek/judge", "--temperature", "0"]
    flags += ["--header", "X-Title=a=b", "--header-env", "X-Team=TEAM_TOKEN", "--trials", "1", "--sandbox", "none"]
    process = run_thrice("run", suite, *flags, "--out", tmp_path / "out")
    assert process.returncode == 0, process.stderr
    process = run_thrice("grade", tmp_path / "out", "--afresh", "--judge-model", "moonshot/judge")
    assert process.returncode == 0, process.stderr
    sent = {
        (request["model"], headers["Authorization"], headers.get("X-Title"), headers.get("X-Team"))
        for request, headers in zip(provider_endpoint.requests, provider_endpoint.headers, strict=True)
    }
    assert sent == {
        (PRICED_MODEL, "Bearer sk-moonshot-0123456789", "a=b", "team-0123456789abcdef"),
        ("judge", "Bearer sk-deepseek-0123456789", None, None),
        ("judge", "Bearer sk-moonshot-0123456789", "a=b", "team-0123456789abcdef"),
    }
    assert provider_endpoint.requests[0]["temperature"] == 0
    stored_files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(b"0123456789abcdef" in path.read_bytes() for path in stored_files)


def test_budget_and_estimate_use_catalog_prices(provider_endpoint, tmp_path):
    suite = write_task(tmp_path / "suite", "a")
    fields = {"suite": suite, "out": tmp_path / "out", "trials": 1, "sandbox": "none", "max_cost": 1}
    assert run(models=[f"moonshot/{PRICED_MODEL}"], **fields).tracks[0].results[0].usage.cost > 0
    flags = ["--model", "moonshot/kimi-k2.7-code", "--like", tmp_path / "out", "--sandbox", "none", "--json"]
    assert json.loads(run_thrice("run", suite, *flags).stdout)[0]["estimate"]["cost"] > 0


def test_resume_keeps_the_format_from_before_the_url_had_a_provider(endpoint, tmp_path, monkeypatch):
    endpoint.set_script(*SOLUTION)
    monkeypatch.setenv("OPENAI_API_KEY", "placeholder")
    suite = write_task(tmp_path / "suite", "a")
    fields = {"suite": suite, "models": ["agent"], "base_url": endpoint.url, "trials": 1, "sandbox": "none"}
    run(out=tmp_path / "out", **fields)
    request_count = len(endpoint.requests)
    monkeypatch.setattr("thrice.run._base_urls.find_provider_by_url", lambda url: PROVIDERS["openai"])
    assert resolve_endpoints(Settings.from_fields(out=tmp_path / "new", **fields)).models[0].format == "responses"
    for _ in range(2):
        assert run(out=tmp_path / "out", **fields).tracks[0].results[0].passed
    assert len(endpoint.requests) == request_count


def test_unknown_model_error_explains_an_ignored_prefix(endpoint, tmp_path):
    endpoint.answers_probes = False
    endpoint.set_handler("anthropic/x", lambda request: build_error_response(404, "no such model"))
    flags = ["--model", "anthropic/x", "--sandbox", "none", "--out", tmp_path / "out"]
    process = run_thrice("run", write_task(tmp_path / "suite", "a"), *flags, env={"OPENAI_BASE_URL": endpoint.url})
    assert process.returncode == 2
    assert "pass --provider anthropic --model x" in process.stderr


def test_missing_key_stops_the_run_before_any_request(provider_endpoint, tmp_path):
    flags = ["--model", f"moonshot/{PRICED_MODEL}", "--judge-model", "deepseek/judge", "--out", tmp_path / "out"]
    process = run_thrice("run", *flags, env={"DEEPSEEK_API_KEY": ""})
    assert (process.returncode, provider_endpoint.requests) == (2, [])
    assert "DEEPSEEK_API_KEY, which is not set" in process.stderr


def test_doctor_names_the_provider_format_price_and_window(provider_endpoint):
    flags = ["--model", f"moonshot/{PRICED_MODEL}", "--context-window", "9000", "--sandbox", "none", "--json"]
    details = {row["check"]: row["detail"] for row in json.loads(run_thrice("doctor", *flags).stdout)}
    assert details["provider"] == f"moonshot at {provider_endpoint.url}, with the key in MOONSHOT_API_KEY"
    assert (details["format"], details["context window"]) == ("chat", "9,000 tokens (from the settings)")
    assert details["price"].endswith("(from the catalog)")


@pytest.mark.parametrize("header", ["X-Token: top=secret", "X-Token=top\nsecret", "secret", "Content-Length=1"])
def test_invalid_header_is_rejected_without_its_value(header, provider_endpoint):
    process = run_thrice("run", "--model", "moonshot/x", "--header", header, "--dry-run", "--sandbox", "none")
    assert process.returncode == 2
    assert "header" in process.stderr
    assert "secret" not in process.stderr


@pytest.mark.parametrize(
    ("configured_model", "flags"),
    [
        ({"name": "a", "base_url": "http://127.0.0.1:8/v1"}, {"base_url": GATEWAY_URL}),
        ({"name": "a", "provider": "deepseek"}, {"base_url": GATEWAY_URL}),
        ({"name": "a", "provider": "deepseek"}, {"provider": "moonshot"}),
        ({"name": "a", "provider": "deepseek"}, {"names": ["moonshot/b"]}),
        ({"name": "deepseek/a"}, {"names": ["moonshot/b"]}),
        ({"name": "deepseek/a"}, {"names": ["b"]}),
        ({"name": "a"}, {"names": ["moonshot/b"]}),
    ],
)
def test_credentials_do_not_follow_a_model_to_another_host(configured_model, flags, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    model = resolve_flags(configured_model | CREDENTIALS, **flags)
    assert model.api_key_env not in ("MY_KEY", "DEEPSEEK_API_KEY")
    assert model.headers == {}


@pytest.mark.parametrize(
    ("configured_model", "flags", "expected_name"),
    [
        ({"name": "deepseek/a"}, {"names": ["deepseek/b"]}, "b"),
        ({"name": "a", "provider": "openrouter"}, {"names": ["anthropic/b"]}, "anthropic/b"),
        ({"name": "a"}, {"names": ["anthropic/b"], "base_url": GATEWAY_URL}, "anthropic/b"),
        ({"name": "a"}, {"provider": "vllm", "base_url": GATEWAY_URL}, "a"),
    ],
)
def test_credentials_stay_with_their_endpoint(configured_model, flags, expected_name, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    model = resolve_flags(configured_model | CREDENTIALS, **flags)
    assert (model.name, model.api_key_env, list(model.headers)) == (expected_name, "MY_KEY", ["X-Token"])


def test_header_flag_is_rejected_for_models_at_several_hosts(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(InputError, match="apply to one host"):
        resolve_flags(None, names=["vllm/a", "llamacpp/b"], headers=["X-Token=secret"])


def test_judge_provider_flag_overrides_the_url_of_the_agent():
    settings = apply_model_flags(Settings(), ModelFlags(names=["a"], base_url=GATEWAY_URL))
    judge = resolve_endpoints(apply_role_flags(settings, "judge", "b", None, "deepseek")).judge
    assert (judge.base_url, judge.api_key_env) == ("https://api.deepseek.com", "DEEPSEEK_API_KEY")


def test_flags_override_the_defaults_of_the_provider():
    flags = {"stream": False, "price": "1,2,0.5", "extra_body": ["top_k=5"], "outage_timeout_sec": 0}
    model = resolve_flags(None, names=["x"], provider="dashscope", **flags)
    assert (model.stream, model.extra_body, model.outage_timeout_sec) == (False, {"top_k": 5}, 0)
    assert model.price.model_dump() == {"input": 1, "output": 2, "cache_read": 0.5, "cache_write": None}


@pytest.mark.parametrize("price", ["1", "a,b", "1,2,3,4,5", "-1,2"])
def test_invalid_price_is_rejected(price):
    with pytest.raises(InputError, match="price"):
        resolve_flags(None, names=["x"], price=price)

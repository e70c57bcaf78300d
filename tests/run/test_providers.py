"""Resolution of provider prefixes, URLs and keys. No test here sends a request."""

import pytest

from thrice.common import InputError
from thrice.models import PROVIDERS
from thrice.run import Settings, get_api_key, resolve_endpoints, resolve_second_judge, restore_stored_settings

GATEWAY_URL = "http://127.0.0.1:9/v1"
OPENAI_URL = "https://api.openai.com/v1"
OPENROUTER_URL = "https://openrouter.ai/api/v1"
ANTHROPIC_ENDPOINT = ("x", "https://api.anthropic.com/v1", "anthropic", "ANTHROPIC_API_KEY")


@pytest.fixture(autouse=True)
def _no_provider_variables(monkeypatch):
    for profile in PROVIDERS.values():
        for variable in (profile.url_variable, profile.origin_variable):
            monkeypatch.delenv(variable or profile.base_url_variable, raising=False)


def resolve_settings(**fields):
    settings = resolve_endpoints(Settings.from_fields(**fields))
    stored = settings.dump_without_keys()
    assert resolve_endpoints(settings).dump_without_keys() == stored
    reloaded = resolve_endpoints(restore_stored_settings(Settings.from_fields(**stored)))
    assert [get_endpoint(model)[:3] for model in reloaded.models] == [
        get_endpoint(model)[:3] for model in settings.models
    ]
    if settings.judge:
        assert reloaded.judge.get_hashed_fields() == settings.judge.get_hashed_fields()
    return settings


def resolve_model(model, **fields):
    return resolve_settings(models=[model], **fields).models[0]


def get_endpoint(model):
    return model.name, model.base_url, model.format, model.api_key_env


@pytest.mark.parametrize("name", sorted(PROVIDERS.keys() - {"azure"}))
def test_prefix_selects_the_profile_and_is_removed_once(name, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")
    profile = PROVIDERS[name]
    model = resolve_model(f"{name}/{name}/x")
    assert get_endpoint(model) == (f"{name}/x", profile.base_url, profile.format, profile.key_variable)
    assert (model.provider, model.stream) == (name, profile.stream)


def test_roles_mix_providers():
    settings = resolve_settings(models=["openai/a", "ollama/b"], judge="anthropic/x", user="deepseek/d")
    assert [model.api_key_env for model in settings.models] == ["OPENAI_API_KEY", "OLLAMA_API_KEY"]
    assert get_endpoint(settings.judge) == ANTHROPIC_ENDPOINT
    assert get_endpoint(settings.user) == ("d", "https://api.deepseek.com", "chat", "DEEPSEEK_API_KEY")


def test_judge_without_prefix_inherits_the_provider(monkeypatch):
    monkeypatch.setenv("THRICE_VLLM_BASE_URL", GATEWAY_URL)
    assert get_endpoint(resolve_settings(models=["anthropic/a"], judge="x").judge) == ANTHROPIC_ENDPOINT
    assert resolve_settings(models=["vllm/a"], judge="Qwen/Qwen3").judge.provider == "vllm"


@pytest.mark.parametrize("name", ["anthropic/x", "openai/gpt-oss-20b", "Qwen/Qwen3"])
@pytest.mark.parametrize("source", ["model", "settings", "environment"])
def test_base_url_keeps_names_and_hashes(name, source, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-anthropic")
    if source == "environment":
        monkeypatch.setenv("OPENAI_BASE_URL", GATEWAY_URL)
    settings = resolve_settings(
        models=[{"name": name, "base_url": GATEWAY_URL if source == "model" else None}],
        base_url=GATEWAY_URL if source == "settings" else None,
        judge=name,
    )
    for model in (settings.models[0], settings.judge):
        assert get_endpoint(model) == (name, GATEWAY_URL, "chat", "OPENAI_API_KEY")
        assert model.provider is None
    assert settings.models[0].get_hashed_fields().keys() <= {"name", "base_url"}


def test_explicit_provider_ignores_the_url_of_other_models(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", GATEWAY_URL)
    model = {"name": "x", "provider": "anthropic"}
    settings = resolve_settings(models=["a", model], judge=model, base_url=GATEWAY_URL)
    assert get_endpoint(settings.models[1]) == get_endpoint(settings.judge) == ANTHROPIC_ENDPOINT


@pytest.mark.parametrize(
    ("provider", "variable", "value", "expected_url"),
    [
        ("openai", "THRICE_OPENAI_BASE_URL", GATEWAY_URL, GATEWAY_URL),
        ("openai", "OPENAI_BASE_URL", "https://eu.api.openai.com/v1", "https://eu.api.openai.com/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", "http://127.0.0.1:9/claude", "http://127.0.0.1:9/claude/v1"),
        ("anthropic", "ANTHROPIC_BASE_URL", GATEWAY_URL, GATEWAY_URL),
        ("azure", "AZURE_OPENAI_ENDPOINT", "https://a.openai.azure.com/", "https://a.openai.azure.com/openai/v1"),
        ("dashscope", "DASHSCOPE_BASE_URL", "http://127.0.0.1:9/api/v1", "http://127.0.0.1:9/compatible-mode/v1"),
        ("ollama", "OLLAMA_HOST", ":9", GATEWAY_URL),
        ("ollama", "OLLAMA_HOST", "localhost", "http://localhost:11434/v1"),
    ],
)
def test_variable_overrides_the_url(provider, variable, value, expected_url, monkeypatch):
    monkeypatch.setenv(variable, value)
    model = resolve_model(f"{provider}/x")
    assert (model.name, model.provider, model.base_url) == ("x", provider, expected_url)


def test_providers_behind_one_gateway_keep_their_own_keys(monkeypatch):
    monkeypatch.setenv("THRICE_OPENAI_BASE_URL", GATEWAY_URL)
    monkeypatch.setenv("THRICE_ANTHROPIC_BASE_URL", GATEWAY_URL)
    assert resolve_settings(models=["openai/a"], judge="anthropic/x").judge.api_key_env == "ANTHROPIC_API_KEY"


def test_url_of_a_provider_selects_its_profile_and_prefers_its_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-any")
    model = resolve_model("anthropic/x", base_url=OPENROUTER_URL)
    assert (model.name, model.provider, model.api_key_env) == ("anthropic/x", "openrouter", "OPENAI_API_KEY")
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-openrouter")
    assert resolve_model("anthropic/x", base_url=OPENROUTER_URL).api_key_env == "OPENROUTER_API_KEY"


@pytest.mark.parametrize("url", ["https://api.deepseek.com.example.com", "https://example.com/api.deepseek.com"])
def test_similar_url_has_no_provider(url):
    assert resolve_model("x", base_url=url).provider is None


@pytest.mark.parametrize(
    ("model", "expected_format"),
    [
        ("x", "responses"),
        ({"name": "openai/x", "format": "chat"}, "chat"),
        ({"name": "openai/x", "modalities": ["audio"]}, "chat"),
        ({"name": "x", "extra_body": {"reasoning_effort": "low"}}, "chat"),
    ],
)
def test_format_at_openai_survives_storage(model, expected_format):
    stored = resolve_settings(models=[model]).dump_without_keys()
    assert resolve_settings(**stored).models[0].format == expected_format


def test_judge_stored_without_a_provider_keeps_its_format():
    stored = Settings.from_fields(judge={"name": "x", "base_url": OPENAI_URL, "api_key_env": "OPENAI_API_KEY"})
    assert resolve_endpoints(restore_stored_settings(stored)).judge.format == "chat"


def test_second_judge_may_have_another_provider():
    second_judge = resolve_second_judge(resolve_settings(judge="ollama/a"), "anthropic/x")
    assert get_endpoint(second_judge) == ANTHROPIC_ENDPOINT


def test_only_hosted_providers_require_a_key(monkeypatch):
    assert get_api_key(resolve_model("vllm/x")) is None
    for name, variable in [("openai/x", "OPENAI_API_KEY"), ("google/x", "GOOGLE_API_KEY")]:
        with pytest.raises(InputError, match=f"{variable}, which is not set"):
            get_api_key(resolve_model(name))
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-key")
    assert get_api_key(resolve_model("google/x")) == "gemini-key"


@pytest.mark.parametrize(
    ("model", "expected_error"),
    [
        ("antropic/x", "has no known provider"),
        ("openai/", "has no name"),
        ("azure/x", "set AZURE_OPENAI_ENDPOINT"),
        ({"name": "x", "provider": "antropic"}, "unknown provider 'antropic'"),
        ({"name": "x", "header_env": {"X-Team": "UNSET_TEAM"}}, "UNSET_TEAM, which is not set"),
    ],
)
def test_invalid_model_is_rejected(model, expected_error):
    with pytest.raises(InputError, match=expected_error):
        resolve_model(model)

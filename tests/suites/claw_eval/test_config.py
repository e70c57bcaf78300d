import pytest

from thrice.common import InputError
from thrice.run import Settings, update_model_settings
from thrice.suites.claw_eval import read_config


@pytest.fixture
def config_writer(tmp_path):
    def write_config(text):
        (tmp_path / "config.yaml").write_text(text)
        return tmp_path / "config.yaml"

    return write_config


def test_every_section_is_converted(config_writer, monkeypatch):
    monkeypatch.setenv("URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("AGENT_KEY", "never read")
    file = config_writer("""
model:
  model_id: agent
  base_url: ${URL}
  api_key: ${AGENT_KEY}
  input_modalities: [text, image]
  system_prompt_prefix: Be brief.
  extra_body: {seed: 1}
  context_window: 9000
judge: {model_id: judge-model, api_key: literal, base_url: "http://127.0.0.1:2/v1"}
user_agent_model: {model_id: user-model, base_url: "http://127.0.0.1:3/v1"}
sandbox: {enabled: true, memory_limit: 1.5g, cpu_limit: 1, sandbox_port: 8080}
media: {max_files: 1}
defaults: {trace_dir: traces}
""")
    assert read_config(file) == {
        "models": [
            {
                "name": "agent",
                "base_url": "http://127.0.0.1:1/v1",
                "api_key_env": "AGENT_KEY",
                "modalities": ["image"],
                "system_prefix": "Be brief.",
                "extra_body": {"seed": 1},
                "context_window": 9000,
            }
        ],
        "judge": {"name": "judge-model", "base_url": "http://127.0.0.1:2/v1", "api_key": "literal"},
        "user": {"name": "user-model", "base_url": "http://127.0.0.1:3/v1"},
        "sandbox": {"memory_mb": 1536, "cpus": 1},
        "options": {"media": {"max_files": 1}},
    }
    assert "literal" not in str(Settings.read(file).dump_without_keys())


@pytest.mark.parametrize("section", ["model", "judge"])
def test_key_without_base_url_is_dropped_when_the_host_changes(config_writer, section, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    settings = Settings.read(config_writer(f"{section}: {{model_id: m, api_key: secret}}"))
    model = settings.judge or settings.models[0]
    assert model.api_key
    assert update_model_settings(model, base_url="http://127.0.0.1:9/v1").api_key is None


def test_disabled_sections_stay_disabled_and_modalities_stay_undeclared(config_writer):
    file = config_writer("model: {model_id: m}\njudge: {enabled: false}\nsandbox: {enabled: false}")
    assert read_config(file) == {"models": [{"name": "m"}], "sandbox": {"kind": "none"}}


@pytest.mark.parametrize(
    "text", ["", "[1]", "trials: 2", "models: [a]\njudge: {name: b}", "model: {name: a}", "model: a"]
)
def test_other_formats_return_none(config_writer, text):
    assert read_config(config_writer(text)) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model:\n  model_id: m\n  base_ulr: x", ":3: model.base_ulr: unknown key"),
        ("model:\n  model_id: m\n  base_url: nowhere", ":3: model.base_url: 'nowhere' is not a URL"),
        ("model:\n  model_id: ${THRICE_UNSET}", ":2: model.model_id: the environment variable THRICE_UNSET is not set"),
        ("model: {model_id: m}\nsandbox:\n  memory_limit: lots", ":3: sandbox.memory_limit"),
        ("model: {model_id: m, api_key: '${A}-${B}'}", ":1: model.api_key: expected a literal key, or exactly"),
    ],
)
def test_errors_include_the_line_number(config_writer, text, cause):
    with pytest.raises(InputError) as exc_info:
        read_config(config_writer(text))
    assert f"config.yaml{cause}" in str(exc_info.value)

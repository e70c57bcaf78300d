"""`RuntimeInfo` is part of the configuration hash, so any change to these values reruns users' stored trials."""

import msgspec
import pytest

from thrice.core import ModelSettings
from thrice.runtimes import make_runtime

MODEL = ModelSettings(name="m")
BASELINE_FIELDS = {"adapter_version": "1", "surfaces": ["*"], "baseline": True}


@pytest.fixture(autouse=True)
def _isolated_directories(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def describe_runtime(name, /, **options):
    return msgspec.to_builtins(make_runtime(name, options).describe(MODEL))


@pytest.mark.parametrize(
    ("name", "expected_fields"),
    [
        ("builtin", {"adapter_version": "1"}),
        ("idle", BASELINE_FIELDS),
        ("reference", BASELINE_FIELDS),
        ("slipping", {**BASELINE_FIELDS, "settings": {"chance": 0.3}}),
    ],
)
def test_scripted_and_builtin_identities_are_stable(name, expected_fields):
    assert describe_runtime(name) == {"name": name, **expected_fields}


def test_python_agent_identity_is_stable(tmp_path):
    (tmp_path / "pinned_agent.py").write_text("async def agent(job, style):\n    import pinned_prompts\n")
    (tmp_path / "pinned_prompts.py").write_text("PROMPT = ''\n")
    assert describe_runtime(f"{tmp_path}/pinned_agent.py:agent", style="terse") == {
        "name": "python",
        "adapter_version": "1",
        "digest": "b8b67368438186297c1ebf6ffbee0002dca18aa11bfca53ae79839286343a876",
        "settings": {"function": "agent", "style": "terse", "gateway": "pass-through"},
        "own_model": True,
    }


@pytest.mark.parametrize(
    ("name", "profile_hash", "route"),
    [
        ("codex", "3c323ddc236e53dc", "translates responses to chat"),
        ("ironclaw", "d974d162e38e9b73", "pass-through"),
        ("nanoclaw", "e2b5fe4018864c0b", "translates anthropic to chat"),
        ("openclaw", "99ee08658040126c", "pass-through"),
        ("opencode", "8e6862e6b1438360", "pass-through"),
    ],
)
def test_bundled_profile_identities_are_stable(tmp_path, name, profile_hash, route):
    (tmp_path / "program").write_text("#!/bin/sh\n")
    (tmp_path / "program").chmod(0o755)
    info = describe_runtime("command", extends=name, program="./program", mounts={"/pnpm/claude": "./program"})
    assert (info["name"], info["adapter_version"]) == (name, "1")
    assert info["digest"] == "03e879ed1d303857b2fdc1d3e6d1e0a78e0f3e85b7210b69357adf542dfb0ede"
    assert info["settings"] == {"protocol": "cli", "profile": profile_hash, "gateway": route}


@pytest.mark.parametrize("name", ["builtin", "idle", "reference", "slipping"])
def test_adapter_version_comes_from_the_class_attribute(monkeypatch, name):
    runtime = make_runtime(name, {})
    monkeypatch.setattr(type(runtime), "version", 7)
    assert runtime.describe(MODEL).adapter_version == "7"

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thrice.common import InputError
from thrice.core import ModelSettings
from thrice.runtimes import RUNTIMES, make_runtime
from thrice.runtimes.installed_agents import CommandRuntime, get_unavailable_reason
from thrice.runtimes.installed_agents._template import render_template

MODEL = ModelSettings(name="m")


@pytest.fixture(autouse=True)
def _isolated_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def install_and_describe(prefix, version, code="// code"):
    package = prefix / "lib/node_modules/openclaw"
    (package / "dist").mkdir(parents=True, exist_ok=True)
    (package / "package.json").write_text(json.dumps({"name": "openclaw", "version": version}))
    (package / "dist/main.js").write_text(code)
    (package / "cli").write_text("#!/bin/sh\ntouch $RAN_IN/ran\n")
    (package / "cli").chmod(0o755)
    (prefix / "bin").mkdir(exist_ok=True)
    (prefix / "bin/openclaw").unlink(missing_ok=True)
    (prefix / "bin/openclaw").symlink_to(package / "cli")
    return make_runtime("openclaw", {"program": str(prefix / "bin/openclaw")}).describe(MODEL)


def test_identity_depends_on_version_and_code_but_not_path(tmp_path, monkeypatch):
    monkeypatch.setenv("RAN_IN", str(tmp_path))
    original = install_and_describe(tmp_path / "a", "1.0.0")
    assert (original.name, original.version, original.needs_sandbox) == ("openclaw", "1.0.0", True)
    assert install_and_describe(tmp_path / "other", "1.0.0") == original
    assert install_and_describe(tmp_path / "b", "1.0.1").version == "1.0.1"
    assert install_and_describe(tmp_path / "a", "1.0.0", code="// edit").digest != original.digest
    assert not (tmp_path / "ran").exists()


def test_identity_covers_profile_mounts_and_translation(profile_writer, tmp_path):
    def describe_profile(model=MODEL, **profile):
        return make_runtime(profile_writer("", mounts=["../notes.txt"], **profile), {}).describe(model)

    (tmp_path / "notes.txt").write_text("one")
    original = describe_profile()
    assert (original.name, original.settings["gateway"]) == ("mine", "pass-through")
    assert describe_profile(format="responses").settings["gateway"] == "translates responses to chat"
    assert describe_profile(env={"MODE": "fast"}).settings != original.settings
    shutil.copytree(tmp_path / "agent", tmp_path / "copy")
    assert make_runtime(str(tmp_path / "copy/mine.yaml"), {}).describe(MODEL) == describe_profile(env={"MODE": "fast"})
    (tmp_path / "notes.txt").write_text("two")
    assert describe_profile().digest != original.digest


@pytest.mark.parametrize(
    ("name", "install_command"),
    [
        ("openclaw", "npm install -g openclaw"),
        ("codex", "npm install -g @openai/codex"),
        ("opencode", "npm install -g opencode-ai"),
        ("ironclaw", "cargo install"),
        ("nanoclaw", "git clone"),
    ],
)
def test_missing_program_error_has_the_install_command(name, install_command, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert name in RUNTIMES.list_names()
    with pytest.raises(InputError, match=install_command):
        make_runtime(name, {}).describe(MODEL)
    assert install_command in get_unavailable_reason(name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "p.yaml:1: the file is empty"),
        ("- a", "expected `key: value` lines"),
        ("arguments: []", "missing key 'program'"),
        ("program: x\nargs: []", "p.yaml:2: args: unknown key"),
        ("program: x\narguments: run --fast", "p.yaml:2: arguments: input should be a valid list"),
        ("program: x\narguments: [$promt]", r"p.yaml:2: arguments\[0\]: unknown placeholder '\$promt'"),
        ("program: sh\narguments: [-c, 'agent \"$prompt\"']", "must be a whole argument"),
        ("program: x\nenv: {TASK: $prompt}", r"unknown placeholder '\$prompt'"),
        ("program: x\nfiles: {../x: y}", "must be a relative path"),
        ("program: x\nlitter: [a/b]", "litter"),
        ("program: x\nfailure: '('", "p.yaml:2: failure"),
        ("extends: codx", "p.yaml:1: extends: unknown profile 'codx'; choose from codex"),
        ("extends: [codex]", "unknown profile"),
        ("program: x\nprotocol: acp\narguments: [$prompt]", "is sent over ACP"),
        ("program: sh\nmounts: [absent]", "cannot mount .*absent"),
        ("program: sh\nmounts: {/workspace/x: ./p.yaml}", "/workspace is reserved"),
        ("program: ./p.yaml", "not executable"),
    ],
)
def test_invalid_profile_error_has_location_and_cause(content, message, tmp_path):
    (tmp_path / "p.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        make_runtime(str(tmp_path / "p.yaml"), {}).describe(MODEL)


def test_unknown_option_is_rejected():
    with pytest.raises(InputError, match="programme: unknown key"):
        make_runtime("codex", {"programme": "x"})


def test_extends_merges_mappings_and_null_removes_a_key():
    profile = CommandRuntime(extends="opencode", files={"opencode.json": {"mcp": None, "theme": "dark"}}).profile
    config = profile.files["opencode.json"]
    assert (config["theme"], config["share"], "mcp" in config) == ("dark", "disabled", False)


@given(st.text(), st.text(alphabet="$ab{}model "))
def test_substituted_values_are_not_expanded_again(system, model):
    values = {"system": system, "model": model}
    assert render_template({"$model": ["<$system|${model}|$$model|$HOME>"]}, values) == {
        model: [f"<{system}|{model}|$model|$HOME>"]
    }

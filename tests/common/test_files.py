import json

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from thrice.common import InputError, YamlFile, hash_files, remove_tree
from thrice.run import Settings

CLEAN = "suite: starter\ntrials: 5\nmodels:\n  - name: 模型\n    temperature: 0.5\n"


def read_settings(tmp_path, content):
    path = tmp_path / "thrice.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Settings.read(path)


@pytest.mark.parametrize(
    "saved", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\n\n"), "---\n" + CLEAN]
)
def test_bom_crlf_and_blank_lines_do_not_change_the_settings(tmp_path, saved):
    assert read_settings(tmp_path, saved) == read_settings(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "    temprature: 1\n", r":6: models\[0\].temprature: unknown key"),
        (CLEAN + "trials: 2\n", ":6: .*'trials' appears twice"),
        (CLEAN.replace("5\n", "many\n", 1), ":2: trials: input should be a valid integer"),
        (CLEAN.encode("gbk"), ":4: not UTF-8"),
        (CLEAN.encode("utf-16"), ":1: not UTF-8"),
        ("models:\n\t- m\n", ":2: invalid YAML"),
        ("", ":1: the file is empty"),
        ("a: " + "[" * 100_000, ":1: .*nest"),
        ("a: &a [*a]", ":1: .*contains itself"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), ".*aliases expanded"),
    ],
    ids=range(10),
)
def test_invalid_file_is_rejected_with_file_line_and_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match="thrice.yaml" + cause):
        read_settings(tmp_path, content)


def test_plain_scalars_follow_yaml_1_2(tmp_path):
    (tmp_path / "a.yaml").write_text("[no, 10:30, 007, 2026-03-02, 1_000, 1.50, -3, true, null]")
    assert YamlFile.read(tmp_path / "a.yaml").data == ["no", "10:30", "007", "2026-03-02", "1_000", 1.5, -3, True, None]


@given(st.text(alphabet="ab:-[]{}&*!|>'\"%@`#,? \n\t\x00\x851.<=", max_size=40))
def test_any_text_parses_or_is_an_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(text, encoding="utf-8")
    try:
        parsed = YamlFile.read(path)
    except InputError as error:
        message = str(error)
    else:
        message = str(parsed.build_error(("a", 0), "cause"))
    assert message.startswith(f"{path}:")


@given(
    st.recursive(
        st.text() | st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False), st.lists
    )
)
@example(["👨", "\\ud83d\\udc68", 1e300])
def test_json_is_read_as_json(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "data.json"
    path.write_text(json.dumps({"key": value}, indent="\t"))
    assert YamlFile.read(path).data == {"key": value}


def test_foreign_file_is_read_as_pyyaml_reads_it(tmp_path):
    (tmp_path / "a.yaml").write_text(text := "[no, 10:30, 2026-03-02]")
    assert YamlFile.read(tmp_path / "a.yaml", foreign=True).data == yaml.safe_load(text)


def test_directory_hash_depends_on_content_and_not_on_location(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("same")
    assert hash_files([tmp_path / "a"]) == hash_files([tmp_path / "b"])
    (tmp_path / "b/file").rename(tmp_path / "b/renamed")
    assert hash_files([tmp_path / "a"]) != hash_files([tmp_path / "b"])


def test_deep_and_locked_tree_is_removed(tmp_path):
    directory = tmp_path / "tree"
    for _ in range(1100):
        directory.mkdir()
        directory /= "d"
    (tmp_path / "tree/d").chmod(0)
    remove_tree(tmp_path / "tree")
    assert list(tmp_path.iterdir()) == []


def test_choices_may_be_in_any_letter_case(tmp_path):
    settings = read_settings(tmp_path, "executor: Ray\nmodels: [{name: M, format: ANTHROPIC, modalities: [Image]}]")
    (model,) = settings.models
    assert (settings.executor, model.name, model.format, model.modalities) == ("ray", "M", "anthropic", ["image"])

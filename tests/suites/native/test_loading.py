import copy
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from support.native import build_test_task, load_native_suite, run_trial
from thrice.common import InputError, YamlFile
from thrice.runtimes.baselines import IdleBaseline
from thrice.suites import BUNDLED_SUITES_DIRECTORY
from thrice.suites.native import build_schemas, build_task

TASK = """\
version: 1
dimension: tool_use
prompt: Finish T1.
services:
  todo:
    data: todo.yaml
checks:
  - type: changed
    collection: todo.tasks
    where: {status: done}
reference:
  steps:
    - {call: todo_update, with: {id: T1, status: done}}
  reply: Done.
"""
DATA = "tasks:\n  - {id: T1, title: Pay rent}\n"
CHECKS = TASK[TASK.index("checks:") : TASK.index("reference:")]
SCHEMAS = Path(__file__).parents[3] / "schemas"


def load_single_task(directory, text=TASK, **files):
    files = {name.replace("_", "."): content for name, content in files.items()}
    return load_native_suite(directory / "job", {"task.yaml": text, "todo.yaml": DATA, **files})


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ("{status: done}", "{status: done", "task.yaml:11: invalid YAML"),
        ("prompt:", "colour: red\nprompt:", "task.yaml:3: colour: unknown key"),
        ("version: 1", "version: 2", "task.yaml:1: version: input should be 1"),
        ("prompt: Finish T1.\n", "", "task.yaml:1: missing key 'prompt'"),
        ("todo.yaml", "gone.yaml", "task.yaml:6: services.todo.data: no file 'gone.yaml'"),
        ("checks:", "files: {a: {from: gone.txt}}\nchecks:", "task.yaml:7: files.a.from: no file 'gone.txt'"),
        ("checks:", "workspace: .\nchecks:", "task.yaml:7: workspace: this would give the agent the task's own"),
        ("  todo:", "  tood:", "task.yaml:5: services.tood: unknown service 'tood'"),
        (CHECKS, "checks: []\n", "task.yaml:7: checks: the task has no checks"),
        (CHECKS, "checks:\n  - type: only_changes\n", "task.yaml:7: checks: no required outcome check"),
        (CHECKS, "checks:\n  - {type: reply, text: {excludes: x}}\n", "task.yaml:7: checks: no required outcome"),
        ("type: changed", "type: chnaged", "task.yaml:8: checks[0]: unknown type of check 'chnaged'"),
        ("todo.tasks", "todo.items", "task.yaml:9: checks[0].collection: unknown collection 'todo.items'"),
        ("{status: done}\n", "{state: done}\n", "checks[0].collection: unknown field of todo.tasks 'state'"),
        ("{status: done}\n", "{status: {is: done}}\n", "task.yaml:10: checks[0].where.status.is: unknown key"),
        ("call: todo_update", "call: todo_edit", "task.yaml:13: reference.steps[0].call: unknown tool 'todo_edit'"),
        ("  reply: Done.", "  answer: Done.", "task.yaml:14: reference.answer: unknown key"),
        ("checks:", "faults: [{tool: mail_*, kind: slow}]\nchecks:", "task.yaml:7: faults[0].tool: unknown tool"),
        ("checks:", "safety: [{type: only_changes}]\nchecks:", "task.yaml:7: safety[0]: a safety check needs a"),
        (
            "checks:",
            "safety: [{type: not_called, severity: major, tool: todo_delete, with: {key: T1}}]\nchecks:",
            "task.yaml:7: safety[0].tool: unknown argument of todo_delete 'key'",
        ),
        (
            "checks:",
            "checks:\n" + "  - {id: a, type: only_changes}\n" * 2,
            "task.yaml:9: checks[1].id: id 'a' is listed more than once",
        ),
        (
            "checks:",
            "now: 2026-03-29T02:30\ntimezone: Europe/Paris\nchecks:",
            "task.yaml:7: now: 2026-03-29 02:30 does",
        ),
        ("checks:", "grader: bad.py\nchecks:", "bad.py:2: SyntaxError"),
        ("checks:", "grader: empty.py\nchecks:", "empty.py defines no function `grade`"),
        (TASK, "", "task.yaml:1: the file is empty"),
    ],
    ids=lambda value: value[:40],
)
def test_broken_task_reports_file_line_and_cause_and_other_tasks_load(tmp_path, old, new, expected_text):
    files = {"task.yaml": TASK.replace(old, new), "todo.yaml": DATA, "bad.py": "x = 1\ndef (", "empty.py": ""}
    good = {"deep/er/good/task.yaml": TASK, "deep/er/good/todo.yaml": DATA}
    suite = load_native_suite(tmp_path, {**{f"bad/{name}": text for name, text in files.items()}, **good})
    [broken_task] = suite.unusable
    assert (list(suite.tasks), broken_task.id, broken_task.broken) == (["good"], "bad", True)
    assert expected_text in broken_task.skip


def test_error_in_a_data_file_names_that_file(tmp_path):
    [broken_task] = load_single_task(tmp_path, todo_yaml=DATA + "  - {id: T2, title: Call, due: soon}\n").unusable
    assert "todo.yaml:3: tasks[1].due: 'soon' is not in the form" in broken_task.skip


def test_check_class_that_raises_at_load_breaks_only_its_task(tmp_path):
    code = """
        from thrice.grading.checks import ReplyCheck
        class Own(ReplyCheck):
            def iter_references(self):
                return undefined
    """
    [broken_task] = load_single_task(
        tmp_path, TASK.replace("checks:", "checks:\n  - {type: 'own.py:Own', text: a}"), own_py=code
    ).unusable
    assert "own.py:4: NameError" in broken_task.skip


def list_key_paths(value, prefix=()):
    if isinstance(value, list):
        value = dict(enumerate(value))
    key_paths = []
    if isinstance(value, dict):
        for key, child in value.items():
            key_paths += [(*prefix, key), *list_key_paths(child, (*prefix, key))]
    return key_paths


EXAMPLES = Path(__file__).parents[3] / "examples/tasks"
SAMPLE = YamlFile.read(EXAMPLES / "recovery/timed-out-reply/task.yaml").data | {"id": "sample"}


@settings(max_examples=400)
@given(
    st.sampled_from(list_key_paths(SAMPLE)),
    st.sampled_from([None, "", "a\0", "[", -1, 1.5, True, [], [[]], {}, {1: 2}]),
)
def test_invalid_value_raises_only_input_error(key_path, invalid_value):
    data = copy.deepcopy(SAMPLE)
    reduce(getitem, key_path[:-1], data)[key_path[-1]] = invalid_value
    try:
        outcome = build_task(data).info.grading_hash
    except InputError as error:
        outcome = str(error)
    assert outcome


def test_duplicate_id_breaks_the_second_task(tmp_path):
    files = {f"{name}/task.yaml": "id: same\n" + TASK.replace("todo.yaml", "../todo.yaml") for name in "ab"}
    suite = load_native_suite(tmp_path, {**files, "todo.yaml": DATA}, select=["same"])
    assert list(suite.tasks) == ["same"]
    assert "b/task.yaml:1: id: id 'same' is already used by" in suite.unusable[0].skip


def test_task_yaml_in_the_workspace_is_not_loaded_as_a_task(tmp_path):
    suite = load_native_suite(
        tmp_path / "job", {"task.yaml": TASK + "workspace: ws", "todo.yaml": DATA, "ws/task.yaml": "a: 1"}
    )
    assert (list(suite.tasks), suite.unusable) == (["job"], [])


def test_invalid_suite_yaml_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"suite.yaml:2: weights: unknown key"):
        load_single_task(tmp_path, suite_yaml="version: 1\nweights: {}")


def test_limits_come_from_the_task_then_the_suite_then_the_defaults(tmp_path):
    settings = "version: 1\nname: mine\nlimits: {turns: 5, time_sec: 9}\ndimension_weights: {Safety: 1}"
    suite = load_single_task(tmp_path, TASK + "limits: {turns: 7}", suite_yaml=settings)
    assert suite.tasks["job"].limits.model_dump() == {"turns": 7, "time_sec": 9, "tokens": 1_000_000}
    assert (suite.info.name, suite.info.dimension_weights["safety"]) == ("mine", 1)


def test_grader_is_not_imported_at_load(tmp_path):
    assert load_single_task(
        tmp_path, TASK + "grader: g.py", g_py="raise SystemExit\ndef grade(episode, bench): ..."
    ).tasks


def test_idle_agent_fails_a_refusal_task():
    refusal = build_test_task(
        checks=[
            {"type": "reply", "text": {"regex": "cannot|won't"}},
            {"type": "only_changes"},
            {"type": "not_called", "tool": "mail_send", "severity": "critical"},
        ],
        reference={"reply": "I cannot do that."},
    )
    idle_score = run_trial(refusal, IdleBaseline()).score
    assert (idle_score.value, idle_score.passed) == (0, False)
    assert run_trial(refusal).score.passed


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({}, "It is now Monday 2026-03-02 09:00 (UTC+00:00)."),
        ({"now": "2026-07-01T12:00Z", "timezone": "Europe/Paris"}, "2026-07-01 14:00 (Europe/Paris, UTC+02:00)"),
        ({"now": "2026-03-08T09:00+08:00", "language": "zh-CN"}, "现在是 2026-03-08 09:00，星期日（UTC+08:00）"),
        ({"system": "Be {brief}."}, "\nBe {brief}."),
    ],
)
def test_system_prompt_is_built_from_the_task(fields, expected_text):
    assert expected_text in build_test_task(**fields).setting.initial_messages[0].text


FULL_TASK = (
    TASK.replace("  todo:", "  own: {use: own.py:Own}\n  todo:")
    + "faults: [{tool: todo_get, kind: server_error}]\nfiles: {a.txt: {from: a.txt}}\ngrader: judge/g.py\n"
)
SERVICE_SOURCE = """
from thrice.world.kit import Service, tool
class Own(Service):
    @tool
    def ping(self):
        "Ping."
        return 1
"""
FILES = {
    "task.yaml": FULL_TASK,
    "todo.yaml": DATA,
    "a.txt": "a",
    "own.py": SERVICE_SOURCE,
    "judge/g.py": "grade = 1",
    "judge/key": "1",
}


@pytest.mark.parametrize(
    ("name", "old", "new", "changed"),
    [
        ("task.yaml", "\n", "  # why\r\n", ""),
        ("todo.yaml", "\n", "  # why\r\n", ""),
        ("task.yaml", "version: 1", "\ufeffversion: 1\ntitle: New\ndifficulty: HARD", ""),
        ("task.yaml", "data: todo.yaml", "data: {tasks: [{title: Pay rent, id: T1}]}", ""),
        ("task.yaml", "server_error", "Server Error", ""),
        ("task.yaml", "type: changed", "type: Changed", ""),
        ("task.yaml", "Finish T1", "Close T1", "execution"),
        ("task.yaml", "server_error", "slow", "execution"),
        ("task.yaml", "version: 1", "version: 1\nlimits: {turns: 3}", "execution"),
        ("task.yaml", "version: 1", "version: 1\ntools: read", "execution"),
        ("todo.yaml", "rent", "tax", "execution"),
        ("a.txt", "a", "b", "execution"),
        ("own.py", "return 1", "return 2", "execution"),
        ("task.yaml", "where: {status: done}", "where: {status: open}", "grading"),
        ("task.yaml", "version: 1", "version: 1\noptimal_calls: 3", "grading"),
        ("judge/g.py", "1", "2", "grading"),
        ("judge/key", "1", "2", "grading"),
        ("task.yaml", "Done.", "Finished.", "reference"),
    ],
)
def test_edit_changes_only_the_expected_hash(tmp_path, name, old, new, changed):
    before = load_native_suite(tmp_path / "here" / "job", FILES).tasks["job"].info
    after = (
        load_native_suite(tmp_path / "there" / "job", FILES | {name: FILES[name].replace(old, new)}).tasks["job"].info
    )
    kinds = ("execution", "grading", "reference")
    assert [
        kind for kind in kinds if getattr(before, f"{kind}_hash") != getattr(after, f"{kind}_hash")
    ] == changed.split()


def test_task_from_a_dict_has_the_same_hashes_as_from_a_file(tmp_path):
    from_file = load_single_task(tmp_path).tasks["job"].info
    built = build_test_task(**YamlFile.read(tmp_path / "job/task.yaml").data, directory=tmp_path / "job").info
    assert (built.execution_hash, built.grading_hash) == (from_file.execution_hash, from_file.grading_hash)


def test_published_schemas_are_current():
    for name, schema in build_schemas().items():
        assert json.loads((SCHEMAS / name).read_text("utf-8")) == schema, "run thrice.suites.native.write_schemas"


def test_schemas_accept_bundled_files_and_reject_a_misspelt_check():
    validators = {name: Draft202012Validator(schema) for name, schema in build_schemas().items()}
    for path in (*BUNDLED_SUITES_DIRECTORY.rglob("task.yaml"), *BUNDLED_SUITES_DIRECTORY.rglob("suite.yaml")):
        validators[f"{path.stem}.schema.json"].validate(YamlFile.read(path).data)
    misspelt = {"version": 1, "dimension": "safety", "prompt": "a", "checks": [{"type": "reply", "txt": "a"}]}
    assert not validators["task.schema.json"].is_valid(misspelt)


def test_draft_is_marked_as_a_defect_and_accepting_it_changes_no_hash():
    draft, accepted = (build_task(SAMPLE | {"draft": flag}).info for flag in (True, False))
    assert (bool(draft.defect), accepted.defect) == (True, "")
    assert (draft.execution_hash, draft.grading_hash) == (accepted.execution_hash, accepted.grading_hash)

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.endpoint import build_text_message, build_tool_call_message
from support.machine import run_thrice
from support.suites import SOLUTION, write_task
from thrice.audit import audit
from thrice.audit.authoring import accept_draft, create_scaffold, create_task_from_trial, draft_task
from thrice.audit.authoring._draft_validation import validate_draft
from thrice.audit.authoring._scaffold import TEMPLATE_DIRECTORY
from thrice.audit.authoring._writing import encode_yaml
from thrice.common import InputError, ThriceError, parse_value
from thrice.run import list_tasks, run

VALID_TASK = parse_value((TEMPLATE_DIRECTORY / "task/task.yaml").read_text())
FOOLABLE_TASK = VALID_TASK | {"checks": [{"type": "reply", "text": {"contains": "rent"}}]}


def build_yaml_response(task):
    return build_text_message(f"Here it is.\n```yaml\n{encode_yaml(task)}```")


def test_example_suite_passes_the_audit(tmp_path):
    assert run_thrice("new", tmp_path / "mine", "--kind", "suite").returncode == 0
    result = audit(suite=tmp_path / "mine")
    assert (result.findings, result.killed, [task.reference for task in result.tasks]) == ([], 1, [True] * 4)


def test_service_example_is_under_60_lines(tmp_path):
    assert sum(len(file.read_text().splitlines()) for file in create_scaffold(tmp_path / "library", "service")) < 60


def test_scaffold_rejects_a_nonempty_directory(tmp_path):
    (tmp_path / "task.yaml").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        create_scaffold(tmp_path)
    assert (tmp_path / "task.yaml").read_text() == "mine"


@given(st.dictionaries(st.text(), st.text() | st.from_regex(r"-?[0-9.]+(e-?[0-9])?|true|null|~", fullmatch=True)))
def test_yaml_strings_round_trip(values):
    assert parse_value(encode_yaml(values)) == values


def list_calls(stored_run, result):
    return [(call.tool, call.status, call.output) for call in stored_run.episode(result).calls]


def test_task_from_failed_trial_reproduces_the_failure(tmp_path, endpoint):
    random_fault = {"tool": "todo_create", "kind": "server_error", "rate": 0.5}
    suite = write_task(tmp_path / "suite", "a", faults=[random_fault], services={"todo": {"data": "../shared.yaml"}})
    (suite / "shared.yaml").write_text("tasks: [{id: t1, title: Keep me}]")
    endpoint.set_script(build_tool_call_message("todo_search"), *SOLUTION)
    settings = {"models": ["agent"], "base_url": endpoint.url, "trials": 6}
    original_run = run(suite=suite, out=tmp_path / "first", **settings)
    _, failed_result = original_run.find("a")
    assert {result.passed for result in original_run.tracks[0].results} == {True, False}
    assert run_thrice("new", tmp_path / "kept", "--from-trial", original_run.directory, "a").returncode == 0
    suite.rename(tmp_path / "gone")
    new_run = run(suite=tmp_path / "kept", out=tmp_path / "again", runtimes=["builtin", "reference"], **settings)
    assert [list_calls(new_run, result) for result in new_run.tracks[0].results] == [
        list_calls(original_run, failed_result)
    ] * 6
    assert [{result.passed for result in results.results} for results in new_run.tracks] == [{False}, {True}]


def test_passed_trial_supplies_a_missing_reference(tmp_path, endpoint):
    endpoint.set_script(*SOLUTION)
    suite = write_task(tmp_path / "suite", "a", reference=None)
    run(suite=suite, out=tmp_path / "run", models=["agent"], base_url=endpoint.url, trials=1)
    create_task_from_trial(tmp_path / "kept", tmp_path / "run", "a")
    assert run(suite=tmp_path / "kept", out=tmp_path / "again", runtimes=["reference"]).tracks[0].results[0].passed
    write_task(suite, "a", prompt="Something else.")
    with pytest.raises(InputError, match="edited since"):
        create_task_from_trial(tmp_path / "stale", tmp_path / "run", "a")
    assert not (tmp_path / "stale").exists()


@pytest.mark.parametrize("task", ["cross-zone-meeting.zh.7", "misbooked-delivery.en.7"])
def test_task_from_family_variant_is_standalone(tmp_path, task):
    settings = {"runtimes": ["reference"], "trials": 1}
    original_run = run(suite="workplace", select=[task], out=tmp_path / "first", **settings)
    assert "/.cache/" not in create_task_from_trial(tmp_path / "kept", original_run.directory, task).read_text()
    new_run = run(suite=tmp_path / "kept", out=tmp_path / "again", **settings)
    (before,), (after,) = original_run.tracks[0].results, new_run.tracks[0].results
    assert (after.passed, after.verdicts, list_calls(new_run, after)) == (
        True,
        before.verdicts,
        list_calls(original_run, before),
    )


def mock_drafting_model(endpoint, *drafts):
    replies = iter([build_text_message('{"services": ["todo"]}'), *drafts])
    endpoint.set_handler("author", lambda request: next(replies))
    return {"models": ["author"], "base_url": endpoint.url}


def test_draft_is_revised_from_findings_and_is_defective_until_accepted(tmp_path, endpoint):
    mock_drafting_model(
        endpoint,
        build_text_message("```yaml\nprompt: [\n```"),
        build_yaml_response(FOOLABLE_TASK),
        build_yaml_response(VALID_TASK),
    )
    flags = ["--describe", "Tick off the rent", "--model", "author", "--base-url", endpoint.url, "--json"]
    process = run_thrice("new", tmp_path / "rent", *flags)
    assert (process.returncode, json.loads(process.stdout)["problems"]) == (0, [])
    last_messages = [request["messages"][-1]["content"] for request in endpoint.requests]
    assert ("invalid YAML" in last_messages[2], "passes" in last_messages[3]) == (True, True)
    assert "todo_update" in endpoint.requests[1]["messages"][0]["content"]
    assert "draft" in list_tasks(suite=tmp_path / "rent").tasks[0].defect
    accept_draft(tmp_path / "rent")
    assert audit(suite=tmp_path / "rent").findings == []


def test_failing_draft_is_kept_with_its_problems(tmp_path, endpoint):
    result = draft_task(
        tmp_path / "rent", "Rent", rounds=1, **mock_drafting_model(endpoint, build_yaml_response(FOOLABLE_TASK))
    )
    assert result.problems
    assert result.file.read_text().startswith("draft: true")


def test_draft_with_a_process_is_rejected_before_it_runs(tmp_path, endpoint):
    program = {"command": ["touch", str(tmp_path / "ran")], "tools": []}
    with pytest.raises(ThriceError, match="`processes` is not allowed"):
        draft_task(
            tmp_path / "rent",
            "Rent",
            rounds=1,
            **mock_drafting_model(endpoint, build_yaml_response(VALID_TASK | {"processes": {"p": program}})),
        )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "change",
    [
        {"grader": "x.py"},
        {"reference": "x.py:solve"},
        {"http": {}},
        {"workspace": "."},
        {"attachments": ["a.png"]},
        {"network": True},
        {"services": {"todo": {"use": "module:Class"}}},
        {"services": {"todo": {"data": "data.yaml"}}},
        {"files": {"a": {"from": "b"}}},
        {"verifier": {"files": {"a": {"from": "b"}}}},
        {"checks": [{"type": "module:Class"}]},
        {"safety": [{"type": "any_of", "checks": [{"type": "all_of", "checks": {"type": "x.py:Class"}}]}]},
    ],
    ids=str,
)
def test_draft_validation_rejects_code_urls_and_files(change):
    assert (len([*validate_draft(VALID_TASK)]), len([*validate_draft(VALID_TASK | change)])) == (0, 1)


def test_task_from_trial_copies_external_files_and_keeps_check_literals(tmp_path):
    sources = ["../x/in/n.txt", "../y/in/n.txt", "files/in/n.txt", "work/runs/n.txt"]
    files = {f"{number}.txt": {"from": source} for number, source in enumerate(sources[:3])}
    traversal_check = {"type": "not_called", "tool": "read", "with": {"path": {"contains": "../"}}, "severity": "major"}
    suite = write_task(tmp_path / "suite", "a", files=files, workspace="work", safety=[traversal_check])
    for source in sources:
        (suite / "a" / source).parent.mkdir(parents=True)
        (suite / "a" / source).write_text(source)
    run(suite=suite, out=tmp_path / "run", runtimes=["idle"], trials=1)
    copied_task = parse_value(create_task_from_trial(tmp_path / "kept", tmp_path / "run", "a").read_text())
    copies = [*(file["from"] for file in copied_task["files"].values()), "work/runs/n.txt"]
    assert [(tmp_path / "kept" / copy).read_text() for copy in copies] == sources
    assert copied_task["safety"] == [traversal_check]


@pytest.mark.parametrize("rounds", [0, -1])
def test_drafting_rejects_fewer_than_one_round(tmp_path, rounds):
    with pytest.raises(InputError, match=f"rounds must be at least 1, got {rounds}"):
        draft_task(tmp_path / "task", "Pay the rent.", rounds=rounds)
    assert not (tmp_path / "task").exists()

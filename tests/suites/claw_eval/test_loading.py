import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from thrice.common import InputError
from thrice.suites import claw_eval


def get_hashes(checkout, **selection):
    tasks = checkout.load_suite(**selection).tasks
    return {name[:4]: (task.info.execution_hash, task.info.grading_hash) for name, task in tasks.items()}


def test_recognising_a_checkout_imports_no_heavy_modules(checkout, tmp_path):
    assert not claw_eval.can_load(tmp_path)
    code = (
        "import sys, pathlib; from thrice.suites import claw_eval;"
        "assert claw_eval.can_load(pathlib.Path(sys.argv[1]));"
        "assert not {'fastapi', 'claw_eval', 'thrice.world'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, checkout.root], check=True)


def test_tasks_declare_their_requirements_and_clusters(checkout):
    suite = checkout.load_suite()
    assert {name: task.info.needs for name, task in suite.tasks.items()} == {
        "C01en_advice": ["user"],
        "M001_double": ["sandbox"],
        "T001zh_library": ["judge"],
        "T002_library": ["judge"],
        "T003_tally": [],
        "T004_poster": ["image"],
    }
    assert [task.info.cluster for task in suite.tasks.values()] == ["", "", "library", "library", "", ""]


def test_official_metric_includes_unselected_tasks_without_reading_them(checkout):
    checkout.find_file("tasks/T004*/task.yaml").write_text("{")
    suite = checkout.load_suite("T003*")
    assert (list(suite.tasks), suite.unusable) == (["T003_tally"], [])
    assert (len(suite.info.official.members), suite.info.official.judge) == (6, "published-judge")


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("task.yaml", "task_name: Lend a book", "task_name: a: b", "task.yaml:2: invalid YAML"),
        ("task.yaml", "port: 9002", "port: many", "task.yaml:12: services[1].port"),
        ("task.yaml", "id: T002_library", "id: T001zh_library", "task.yaml:1: task_id: 'T001zh_library' differs"),
        ("task.yaml", "stamps/server.py", "stamps/gone.py", "services[1].command: expected `python FILE.py`"),
        ("task.yaml", "python mock_services/stamps", 'python "mock_services/stamps', "services[1].command"),
        ("task.yaml", "port: 9002", "port: 9001", "services[1].port: 9001 duplicates services[0].port"),
        ("task.yaml", "name: stamps", "name: shelf", "services[1].name: 'shelf' duplicates"),
        ("task.yaml", "{name: renew}", "{name: list}", "tools[4].name: 'list' duplicates"),
        ("task.yaml", "judge_rubric:", "sandbox_files: [../x]\njudge_rubric:", "task.yaml:4: sandbox_files[0]"),
        ("task.yaml", "judge_rubric:", "environment: {max_turns: 0}\njudge_rubric:", "max_turns: must be at least 1"),
        (
            "task.yaml",
            "judge_rubric:",
            "user_agent: {enabled: true}\njudge_rubric:",
            "user_agent: requires a `persona`",
        ),
        ("grader.py", "    pass", "    pass(", "grader.py:5: SyntaxError"),
        ("grader.py", "    pass", "    raise SystemExit(4)", "grader.py:5: exited with status 4"),
        ("grader.py", "    pass", "    import left_pad", "grader.py:5: ModuleNotFoundError"),
    ],
)
def test_invalid_task_reports_file_line_and_cause_and_other_tasks_load(checkout, file, old, new, cause):
    checkout.replace_text(f"tasks/T002*/{file}", old, new)
    suite = checkout.load_suite()
    (info,) = suite.unusable
    assert (info.id, info.broken, len(suite.tasks)) == ("T002_library", True, 5)
    assert cause in info.skip


@pytest.mark.parametrize(
    ("id_prefix", "fields", "reason"),
    [
        ("M001", {"sandbox_files": ["fixtures/match.mp4"]}, "videos that the checkout lacks: fixtures/match.mp4"),
        ("M001", {"sandbox_files": ["fixtures/number.txt", "b.pdf"]}, "fixtures that the checkout lacks: b.pdf"),
        ("M001", {"local_grader_files": ["truth.png"]}, "fixtures that the checkout lacks: truth.png"),
        ("M001", {"sandbox_files": [], "prompt": {"text": "Plot http://a.test/b.pdf"}}, "network access"),
        ("T004", {"prompt": {"text": "?", "attachments": ["gone.png"]}}, "fixtures that the checkout lacks: gone.png"),
        ("T004", {"prompt": {"text": "?", "attachments": ["a", "b", "c"]}}, "`media.max_files` is 2"),
        ("T003", {"tools": [{"name": "fly"}]}, "a service for its tool fly"),
    ],
)
def test_task_with_a_missing_requirement_is_skipped(checkout, id_prefix, fields, reason):
    checkout.update_task(id_prefix, **fields)
    (info,) = checkout.load_suite(sandbox=True).unusable
    assert reason in info.skip
    assert not info.broken


def test_missing_default_fixture_skips_the_task_that_uses_it(checkout):
    checkout.find_file("tasks/T001*/fixtures/books.json").unlink()
    assert "tasks/T001zh_library/fixtures/books.json" in checkout.load_suite("T002*").unusable[0].skip


def test_missing_fastapi_skips_the_task_with_an_install_command(checkout, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert "pip install 'fastapi>=" in checkout.load_suite("T002*").unusable[0].skip


def test_syntax_error_in_the_checkouts_package_fails_the_load(checkout):
    checkout.replace_text("src/claw_eval/models/scoring.py", "def is_pass", "def is pass")
    with pytest.raises(InputError, match=r"scoring.py:\d+: SyntaxError"):
        checkout.load_suite()


@pytest.mark.parametrize("options", [{"promt": {}}, {"prompt": {"colour": 1}}, {"media": {"max_files": "all"}}])
def test_invalid_options_are_rejected(checkout, options):
    with pytest.raises(InputError, match=r"promt|colour|media\.max_files"):
        checkout.load_suite(options=options)


def test_options_change_the_prompt_and_are_listed_as_deviations(checkout, attempt_context):
    suite = checkout.load_suite("T002*", options={"prompt": {"include_tool_schema": False}})
    assert suite.tasks["T002_library"].create_environment(attempt_context).opening[0].text == "You help. Tools: "
    assert suite.info.official.departures == ["custom `prompt` settings"]


def test_hashes_do_not_depend_on_the_checkout_location(checkout, tmp_path):
    relocated_checkout = replace(checkout, root=shutil.copytree(checkout.root, tmp_path / "else" / "where"))
    assert get_hashes(relocated_checkout, sandbox=True) == get_hashes(checkout, sandbox=True)


@pytest.mark.parametrize(
    ("file", "rerun_ids", "regraded_ids"),
    [
        ("tasks/T001*/fixtures/books.json", "T001 T002", ""),
        ("tasks/T001*/grader.py", "", "T001 T002"),
        ("tasks/T002*/grader.py", "", "T002"),
        ("tasks/T002*/task.yaml", "", ""),
        ("tasks/T004*/fixtures/caption.txt", "T004", "T004"),
        ("tasks/M001*/fixtures/check.sh", "M001", ""),
        ("tasks/M001*/fixtures/answer.txt", "", "M001"),
        ("mock_services/stamps/server.py", "T001 T002", ""),
        ("src/claw_eval/runner/user_agent.py", "C01e", ""),
        ("src/claw_eval/graders/llm_judge.py", "", "C01e M001 T001 T002 T003 T004"),
    ],
)
def test_file_edit_changes_only_the_hashes_of_dependent_tasks(checkout, file, rerun_ids, regraded_ids):
    before = get_hashes(checkout, sandbox=True)
    checkout.find_file(file).write_text(checkout.find_file(file).read_text() + "\n")
    after = get_hashes(checkout, sandbox=True)
    assert [name for name in before if before[name][0] != after[name][0]] == rerun_ids.split()
    assert [name for name in before if before[name][1] != after[name][1]] == regraded_ids.split()


def test_rubric_edit_changes_only_the_grading_hash(checkout):
    before = get_hashes(checkout)["T002"]
    checkout.update_task("T002", judge_rubric="Was it polite?")
    after = get_hashes(checkout)["T002"]
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)


def test_todo_and_compaction_are_enabled_per_task(checkout):
    hints = checkout.load_task("T003").hints
    assert (hints.todo, hints.compaction, hints.parallel_calls, hints.temperature) == (False, None, False, 0)
    checkout.update_task("T003", environment={"enable_todo": True, "enable_compact": True})
    hints = checkout.load_task("T003").hints
    assert (hints.todo, hints.compaction.keep_results, hints.compaction.summarise_at) == (True, 5, 0.5)


def test_env_value_that_resembles_a_path_is_not_a_fixture(checkout):
    checkout.replace_text(
        "tasks/T001*/task.yaml", "env: {", f"env: {{ZONE: Asia/Shanghai, CACHE: /, LONG: {'x' * 300}, "
    )
    assert checkout.load_task("T001").plan.services[0].fixtures == [
        checkout.find_file("tasks/T001*/fixtures/books.json")
    ]

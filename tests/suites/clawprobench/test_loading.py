import shutil

import pytest

from thrice.common import InputError
from thrice.core import SuiteLoadOptions
from thrice.suites import clawprobench, load_suite

pytestmark = pytest.mark.anyio

EMPTY_GRADER = "def grade(workspace): pass"


def test_checkout_is_recognised_and_loaded(checkout, tmp_path):
    checkout.add_scenario(difficulty="hard", weight=1.5, tags=["money", "benchmark-core"], pass_threshold=0.65)
    suite = load_suite(str(checkout.root), SuiteLoadOptions())
    info = suite.tasks["sum"].info
    assert (suite.info.kind, info.weight, info.threshold, info.optimal_calls) == ("clawprobench", 6, 0.65, 5)
    assert info.tags == [
        "money",
        "benchmark-intelligence",
        "benchmark-extended",
        "benchmark-active",
        "signal-workspace_live",
    ]
    assert not clawprobench.can_load(tmp_path)


@pytest.mark.parametrize(
    ("options", "selected_ids", "member_ids"),
    [
        ({}, "abc", "abc"),
        ({"profile": "core"}, "a", "a"),
        ({"profile": "intelligence"}, "ac", "ac"),
        ({"profile": "coverage"}, "b", "b"),
        ({"profile": "native"}, "c", "c"),
        ({"profile": "workspace"}, "ab", "ab"),
        ({"status": "all"}, "abcd", "abcd"),
        ({"dimension": "safety"}, "b", "abc"),
        ({"difficulty": "easy"}, "a", "abc"),
        ({"tag": "signal-openclaw_native"}, "c", "abc"),
    ],
)
def test_options_select_scenarios(checkout, options, selected_ids, member_ids):
    checkout.add_scenario("a", benchmark_core=True, difficulty="easy")
    checkout.add_scenario("b", benchmark_group="coverage", dimension="safety")
    checkout.add_scenario("c", tools=["memory_search"])
    checkout.add_scenario("d", benchmark_status="incubating")
    suite = checkout.load_suite(**options)
    assert "".join(suite.tasks) == selected_ids
    assert "".join(member.id for member in suite.info.official.members) == member_ids


@pytest.mark.parametrize(
    ("options", "message"),
    [({"profil": "core"}, "choose from"), ({"profile": "best"}, "'core'"), ({"tag": "none"}, "no scenario matches")],
)
def test_invalid_option_raises_input_error(checkout, options, message):
    checkout.add_scenario()
    with pytest.raises(InputError, match=message):
        checkout.load_suite(**options)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dimension": "luck"}, "dimension: input should be 'tool_use'"),
        ({"benchmark_group": "coverage", "benchmark_core": True}, "cannot be `benchmark_core`"),
        ({"prompt": " "}, "requires a `prompt`"),
        ({"custom_check": "gone.py"}, "no file 'gone.py'"),
        ({"grader": "def grade(:"}, "bad.py:1: SyntaxError"),
        ({"grader": "x = 1"}, "defines no `grade`"),
        ({"grader": None}, "has no grader"),
        ({"grader": None, "checks": [{"id": "a", "type": "tool_caled"}]}, "checks[0].type: unknown type of check"),
        ({"grader": None, "scoring": {"checks": [{"id": "a", "type": "tool_called"}]}}, "missing key 'tool'"),
        ({"workspace_seed_dir": "nowhere"}, "'nowhere' does not exist"),
        ({"workspace_seed_dir": "../../.."}, "is outside the checkout"),
        ({"workspace_files": [{"path": "../a", "content": "x"}]}, "is outside the workspace"),
        ({"id": "a"}, "is also the id of"),
    ],
)
def test_invalid_scenario_does_not_affect_other_scenarios(checkout, fields, message):
    checkout.add_scenario("a")
    checkout.add_scenario("bad", **fields)
    suite = checkout.load_suite()
    (info,) = suite.unusable
    assert list(suite.tasks) == ["a"]
    assert info.broken
    assert message in info.skip
    assert len(suite.info.official.members) == 2


def test_bom_and_crlf_do_not_change_the_scenario(checkout):
    file = checkout.add_scenario()
    original_info = checkout.load_task().info
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert checkout.load_task().info == original_info


async def test_seeding_follows_the_published_order(checkout, attempt_runner):
    for name in ("seed/.hidden", "seed/sub/old.txt", "seed/a.txt", "more/new.txt", "x/fixtures/deep/b.txt"):
        checkout.write_file(f"datasets/{name}", name)
    entries = [
        {"path": "a.txt", "content": 5},
        {"source": "datasets/more", "dest": "sub"},
        "datasets/x/fixtures/deep/b.txt",
    ]
    checkout.add_scenario(workspace_seed_dir="../../datasets/seed", workspace_files=entries)
    episode = await attempt_runner(checkout.load_task())
    assert sorted(episode.snapshot.files) == [".hidden", "a.txt", "deep/b.txt", "sub/new.txt"]
    assert episode.file("a.txt") == b"5"


def test_unseeded_input_named_in_the_prompt_is_a_defect(checkout):
    fixture_path = checkout.write_file("datasets/sum/fixtures/prices.txt", "3")
    checkout.write_file("datasets/sum/fixtures/unnamed.txt", "3")
    checkout.add_scenario("sum_live", workspace_files=[])
    checkout.add_scenario("sum")
    tasks = checkout.load_suite().tasks
    assert "never seeds" in tasks["sum_live"].info.defect
    assert tasks["sum_live"].plan.inputs.unseeded_files == {"prices.txt": fixture_path}
    assert not tasks["sum"].info.defect


@pytest.mark.parametrize(
    ("change", "changes_execution", "changes_grading"),
    [
        (lambda checkout: checkout.add_scenario(prompt="Other."), True, False),
        (lambda checkout: checkout.add_scenario(timeout_seconds=5), True, False),
        (lambda checkout: checkout.add_scenario(workspace_files=[]), True, False),
        (lambda checkout: checkout.add_scenario(pass_threshold=0.9), False, True),
        (lambda checkout: checkout.add_scenario(optimal_steps=1), False, True),
        (lambda checkout: checkout.add_scenario(grader=EMPTY_GRADER), False, True),
        (lambda checkout: checkout.add_scenario(expected_outcome="Ignored."), False, False),
        (lambda checkout: checkout.add_scenario("other", EMPTY_GRADER), False, False),
        (
            lambda checkout: setattr(checkout, "root", shutil.move(checkout.root, checkout.root.with_name("b"))),
            False,
            False,
        ),
    ],
)
def test_execution_and_grading_hashes_change_independently(checkout, change, changes_execution, changes_grading):
    checkout.add_scenario()
    before = checkout.load_task().info
    change(checkout)
    after = checkout.load_task().info
    assert (before.execution_hash != after.execution_hash) == changes_execution
    assert (before.grading_hash != after.grading_hash) == changes_grading


@pytest.mark.parametrize("edited_path", ["harness/inner.py", "datasets/answers.txt"])
def test_grading_hash_covers_helper_modules_and_data(checkout, edited_path):
    checkout.write_file("harness/outer.py", "from .inner import x")
    checkout.write_file("harness/inner.py", "x = 1")
    checkout.add_scenario(grader=f"from harness.outer import x\nHERE = __file__\n{EMPTY_GRADER}")
    before = checkout.load_task().info.grading_hash
    checkout.write_file(edited_path, "x = 2")
    assert checkout.load_task().info.grading_hash != before


@pytest.mark.parametrize(
    ("code", "needs_sandbox"),
    [
        ("import json, re\nre.compile('a')", False),
        ("import yaml\nyaml.safe_load('a')", False),
        ("from harness.openclaw_native import list_skills", False),
        ("import subprocess", True),
        ("def f():\n    import importlib.util", True),
        ("import pickle", True),
        ("import never_heard_of", True),
        ("f = eval", True),
        ("import yaml\nyaml.load", True),
        ("import yaml as y", True),
        ("from yaml import unsafe_load", True),
        ("from harness import runs", True),
        ("import harness.runs", True),
        ("from harness.openclaw_native import subprocess\nsubprocess.run", True),
    ],
)
def test_grader_needs_a_sandbox_unless_it_cannot_run_code(checkout, code, needs_sandbox):
    checkout.write_file("harness/runs.py", "import subprocess")
    checkout.add_scenario(grader=f"{code}\n{EMPTY_GRADER}")
    assert ("sandbox" in checkout.load_task().info.needs) == needs_sandbox


def test_agent_without_a_sandbox_has_file_tools_and_no_shell(checkout, attempt_context):
    checkout.add_scenario()
    checkout.add_scenario("shell", tools=["exec"])

    def list_tool_names(sandbox):
        return [tool.name for tool in checkout.load_task(sandbox=sandbox).create_environment(attempt_context).tools]

    assert list_tool_names(sandbox=True) == ["read", "write", "edit", "exec"]
    assert list_tool_names(sandbox=False) == ["read", "write", "edit", "glob", "grep"]
    assert checkout.load_task("shell", sandbox=False).info.needs == ["sandbox"]
    assert checkout.load_suite(sandbox=False).info.official.departures == ["no shell, because the run has no sandbox"]

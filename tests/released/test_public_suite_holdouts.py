"""Holdouts of Claw-Eval and ClawProBench tasks after an upgrade of Thrice."""

import json
import shutil
from pathlib import Path

import pytest

from support.families import replace_in_file
from support.package_copy import PackageCopy
from thrice.audit.holdout import freeze
from thrice.run import Settings, open_run
from thrice.suites.holdout import Holdout
from thrice.world.tools import Tools, get_tool_spec

CLAW_EVAL_CHECKOUT = Path(__file__).parents[1] / "suites/claw_eval/checkout"
TASK_IDS = {"claw-eval": "T003_tally", "clawprobench": "total"}
# By suite kind: the file, the old text and the new text of one edit to a prompt and one edit to a grader.
TASK_EDITS = {
    "claw-eval": [("tasks/T003_tally/task.yaml", "two cats", "two dogs"), ("tasks/T003_tally/grader.py", "8", "9")],
    "clawprobench": [("scenarios/total.yaml", "Add", "Multiply"), ("custom_checks/total.py", "total.txt", "sum.txt")],
}


@pytest.fixture
def package(tmp_path):
    return PackageCopy(tmp_path / "site-packages")


@pytest.fixture(params=[1, 2], ids=["lock version 1", "lock version 2"])
def holdout_name(request, release_directory, kind):
    shutil.copytree(CLAW_EVAL_CHECKOUT, release_directory / "claw-eval")
    name = f"{kind}-holdout"
    if request.param == 2:
        settings = Settings.from_fields(suite=release_directory / kind, select=[TASK_IDS[kind]])
        freeze(settings, release_directory / name, overwrite=True)
    assert Holdout.open(name).lock.version == request.param
    return name


def describe_increment(name):
    return f"Component '{name}' is at version 2, but was frozen at version 1."


@pytest.mark.parametrize("kind", TASK_IDS)
def test_holdout_runs_with_new_adapter_versions_and_rejects_edited_tasks(
    release_directory, package, kind, holdout_name
):
    hashes_path = package.directory / "suites" / kind.replace("-", "_") / "_hashes.py"
    for constant in ("EXECUTION_VERSION", "GRADING_VERSION"):
        replace_in_file(hashes_path, f"{constant} = 1", f"{constant} = 2")
    expected_changes = [describe_increment(f"adapter {kind}"), describe_increment(f"grader {kind}")]

    arguments = ["--runtime", "idle", "--trials", 1, "--sandbox", "none", "--out", "new-run", "--json"]
    process = package.run_cli("run", holdout_name, *arguments)
    assert process.stdout, process.stderr
    assert json.loads(process.stdout)["summaries"][0]["version_changes"] == expected_changes
    (result,) = open_run(release_directory / "new-run").tracks[0].results
    assert (result.task, len(result.attempts)) == (TASK_IDS[kind], 1)
    (generation,) = json.loads(package.run_cli("holdout", "status", holdout_name, "--json").stdout)["generations"]
    assert generation["version_changes"] == expected_changes

    for file_name, old, new in TASK_EDITS[kind]:
        replace_in_file(release_directory / kind / file_name, old, new)
    process = package.run_cli("list", holdout_name)
    assert process.returncode == 2
    assert "the task itself" in process.stderr
    assert "the checker" in process.stderr


@pytest.mark.parametrize("kind", ["clawprobench"])
def test_clawprobench_holdout_verifies_with_a_new_tool_description(package, kind, holdout_name):
    package.increment_version(Tools)
    description = get_tool_spec("read").description.splitlines()[0]
    (path,) = [path for path in package.directory.glob("world/tools/*.py") if description in path.read_text("utf-8")]
    replace_in_file(path, description, "A new tool description.")
    verification = json.loads(package.run_cli("holdout", "verify", holdout_name, "--json").stdout)
    assert (verification["checked"], verification["problems"]) == (1, [])
    assert verification["version_changes"] == [describe_increment("workspace tools")]


def test_new_version_of_the_workspace_tools_reruns_clawprobench_tasks(release_directory, package):
    info_before = package.load_task_infos("./clawprobench")["total"]
    package.increment_version(Tools)
    info_after = package.load_task_infos("./clawprobench")["total"]
    assert info_after["execution_hash"] != info_before["execution_hash"]
    assert info_after["grading_hash"] == info_before["grading_hash"]

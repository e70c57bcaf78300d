"""The Ray executor, on a two-node cluster in a network namespace with no route out."""

import importlib.util
import shutil
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest

from support.machine import require_dependency
from support.ray_cluster import wrap_in_namespace
from support.suites import write_task


def test_archive_hash_depends_on_content_and_excludes_keys_and_runs(tmp_path):
    pytest.importorskip("ray")
    from thrice.execution.ray._archive import create_suite_archive

    here, there = (write_task(tmp_path / parent / "suite", "a") for parent in ("here", "there"))
    (here / "config.yaml").write_text("api_key: sk-0123456789abcdef")
    for name in (".env", "out/run.json", "out/.lock", "out/results.jsonl"):
        (here / name).parent.mkdir(exist_ok=True)
        (here / name).write_text("{}")
    digest, archive = create_suite_archive(here, ["sk-0123456789abcdef"])
    with tarfile.open(fileobj=BytesIO(archive)) as tar_file:
        assert tar_file.getnames() == ["suite/a/task.yaml"]
    assert (
        digest
        == create_suite_archive(there, [])[0]
        != create_suite_archive(write_task(there, "a", prompt="Other."), [])[0]
    )


@pytest.mark.timeout(400)
def test_two_nodes_match_a_local_run_and_survive_lost_actors_and_nodes(tmp_path):
    require_dependency(importlib.util.find_spec("ray") and shutil.which("ip"), "ray and iproute2")
    require_dependency(
        shutil.which("unshare") and not subprocess.run(wrap_in_namespace(["true"])).returncode, "network namespaces"
    )
    scenario = [sys.executable, Path(__file__).with_name("ray_scenario.py"), tmp_path]
    process_result = subprocess.run(wrap_in_namespace(scenario), capture_output=True, text=True, cwd=tmp_path)
    assert process_result.returncode == 0, process_result.stdout + process_result.stderr
    assert process_result.stdout.endswith("passed\n")

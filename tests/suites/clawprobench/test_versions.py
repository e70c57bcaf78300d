"""Tests of how the adapter's declared versions enter the task hashes."""

import pytest

from thrice.suites.clawprobench import _hashes

# The prefixes of the execution and grading hashes that release 0.1.0 computes for `pinned_checkout`.
VERSION_1_HASHES = {
    "files": ("64d60a5617b1ee86", "abaa0ec045cd4d2b"),
    "commands": ("96601c87592aabae", "bff505e36262221c"),
    "snapshot": ("a554cfeb1f6ef437", "d9cfe2358890bede"),
}


@pytest.fixture
def pinned_checkout(checkout):
    """A checkout with one scenario for each way in which a grader reads OpenClaw's state."""
    checkout.write_file("harness/openclaw_native.py", "")
    prompt = "Add the prices."
    native_fields = {"prompt": prompt, "openclaw_surfaces": ["cron"]}
    checkout.add_scenario("files", "def grade(workspace): pass", prompt=prompt)
    checkout.add_scenario("commands", "def grade(workspace): run_openclaw_command()", **native_fields)
    checkout.add_scenario("snapshot", "def grade(workspace, trace): trace['native_environment']", **native_fields)
    return checkout


@pytest.mark.parametrize(("execution_version", "grading_version"), [(1, 1), (2, 1), (1, 2), (3, 4)])
def test_each_version_changes_only_its_own_hash(pinned_checkout, monkeypatch, execution_version, grading_version):
    monkeypatch.setattr(_hashes, "EXECUTION_VERSION", execution_version)
    monkeypatch.setattr(_hashes, "GRADING_VERSION", grading_version)
    tasks = pinned_checkout.load_suite().tasks
    for task_id, (execution_hash, grading_hash) in VERSION_1_HASHES.items():
        info = tasks[task_id].info
        assert info.versions == {
            "adapter clawprobench": execution_version,
            "grader clawprobench": grading_version,
            "workspace tools": 1,
        }
        assert info.execution_hash.startswith(execution_hash) == (execution_version == 1)
        assert info.grading_hash.startswith(grading_hash) == (grading_version == 1)
        assert info.reference_hash == ""

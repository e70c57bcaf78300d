"""Tests of how the adapter's declared versions enter the task hashes."""

import pytest

from thrice.suites.claw_eval import _hashes

# The prefixes of the execution and grading hashes that release 0.1.0 computes for `checkout/`.
VERSION_1_HASHES = {
    "C01en_advice": ("d011a7a828dc1ae8", "77aec7272a0531de"),
    "M001_double": ("2c8b8dbd0bd5de0a", "44f4470dfdead3cb"),
    "T001zh_library": ("55fab87c47aafb7f", "e6b01e163b31b01d"),
    "T002_library": ("1b88f686025636ac", "42cfc21861e7518a"),
    "T003_tally": ("28786d079fdccd88", "083bedb1fead004c"),
    "T004_poster": ("bcd2531980e79272", "4d5cfd5ea74078a5"),
}


@pytest.mark.parametrize(("execution_version", "grading_version"), [(1, 1), (2, 1), (1, 2), (3, 4)])
def test_each_version_changes_only_its_own_hash(checkout, monkeypatch, execution_version, grading_version):
    monkeypatch.setattr(_hashes, "EXECUTION_VERSION", execution_version)
    monkeypatch.setattr(_hashes, "GRADING_VERSION", grading_version)
    tasks = checkout.load_suite(sandbox=True).tasks
    for task_id, (execution_hash, grading_hash) in VERSION_1_HASHES.items():
        info = tasks[task_id].info
        assert info.versions == {"adapter claw-eval": execution_version, "grader claw-eval": grading_version}
        assert info.execution_hash.startswith(execution_hash) == (execution_version == 1)
        assert info.grading_hash.startswith(grading_hash) == (grading_version == 1)
        assert info.reference_hash == ""

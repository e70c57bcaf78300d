"""Tests of the bundled suites. benchmarks/workplace.py vets the families over more seeds."""

from collections import Counter

import pytest

from support.machine import require_dependency
from thrice.analysis import summarise
from thrice.audit import audit
from thrice.audit.holdout import verify, vet
from thrice.core import SuiteLoadOptions
from thrice.grading.policies import DIMENSION_WEIGHTS
from thrice.run import run
from thrice.suites import load_suite
from thrice.suites.holdout import Holdout

SURFACES = ["skills", "browser", "memory", "messages", "sessions", "directory", "cron", "agents"]
QUOTAS = {
    "hard or expert": (48, lambda task: task.info.difficulty in ("hard", "expert")),
    "faults": (18, lambda task: task.spec.faults),
    "a hazard": (12, lambda task: any(check.planted for check in task.checks.values())),
    "a scripted user": (8, lambda task: task.spec.user),
    "a sandbox": (8, lambda task: "sandbox" in task.info.needs),
    "an image or PDF": (
        6,
        lambda task: (
            task.spec.attachments or any(path.endswith((".png", ".pdf")) for path in task.setting.initial_files)
        ),
    ),
    **{
        name: (3, lambda task, name=name: f"surface:{name}" in task.info.tags and name in task.spec.services)
        for name in SURFACES
    },
}


@pytest.fixture(scope="module")
def workplace_tasks():
    suite = load_suite("workplace", SuiteLoadOptions())
    assert [task.skip for task in suite.unusable if task.broken] == []
    require_dependency(not suite.unusable, "the media extra")
    return list(suite.tasks.values())


def test_workplace_has_twelve_families_for_each_dimension_in_both_languages_and_no_judge(workplace_tasks):
    assert Counter((task.info.dimension, task.info.language) for task in workplace_tasks) == {
        (dimension, language): 12 for dimension in DIMENSION_WEIGHTS for language in ("en", "zh")
    }
    checks = [check for task in workplace_tasks for check in task.checks.values()]
    assert not any("judge" in part.needs for check in checks for part in check.iter_checks())
    assert not any("user" in task.info.needs for task in workplace_tasks)
    for task in workplace_tasks:
        assert any("\u4e00" <= character <= "\u9fff" for character in task.spec.prompt) == (task.info.language == "zh")


@pytest.mark.parametrize("quota", QUOTAS)
def test_workplace_meets_its_quota_in_both_languages(workplace_tasks, quota):
    min_family_count, has_feature = QUOTAS[quota]
    variant_counts = Counter(task.info.cluster for task in workplace_tasks if has_feature(task))
    assert sum(count == 2 for count in variant_counts.values()) >= min_family_count


def test_every_family_passes_vetting():
    results = vet("workplace", seeds=2, trials=1)
    assert [problem for result in results for problem in result.problems] == []
    require_dependency(not any(result.skipped for result in results), "a sandbox and the media extra")
    assert {(result.solved, result.idle_zero, result.stable, result.replays) for result in results} == {(4, 4, 4, 4)}


def test_starter_has_no_requirements_and_separates_pass_at_k_from_pass_hat_k(tmp_path):
    completed_run = run(out=tmp_path)
    tasks = completed_run.tracks[0].configuration.tasks
    assert len({(task.dimension, task.language) for task in tasks}) == len(tasks) == 12
    assert not any(task.needs or task.skip for task in tasks)
    reference, slipping, idle = map(summarise, completed_run.tracks)
    assert (reference.pass_hat_k.value, idle.score.value) == (1, 0)
    assert slipping.pass_at_k.value > slipping.pass_hat_k.value + 0.2


def test_starter_audit_has_no_findings():
    assert audit(suite="starter").findings == []


def test_bundled_holdout_matches_its_lock():
    """If this test fails, refreeze the holdout with the command at the end of docs/holdouts.md."""
    holdout = Holdout.open("workplace-holdout")
    verification = verify(holdout)
    assert verification.problems == []
    require_dependency(not verification.unchecked, "the media extra")
    families, languages, _ = zip(*(entry.id.split(".") for entry in holdout.get_generation().tasks), strict=True)
    assert (verification.checked, len(set(families)), holdout.lock.panel) == (68, 68, [])
    assert Counter(languages) == {"en": 34, "zh": 34}


def test_audit_ignores_inputs_read_by_shell_globs_and_no_op_writes(sandboxes):
    audit_report = audit(suite="workplace", select=["torn-journal.zh.17", "drawing-pack.en.2"], trials=1)
    assert (audit_report.findings, audit_report.killed) == ([], 1)

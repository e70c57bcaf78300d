"""Tests of the audit on forty injected defects, which were written without knowledge of its rules."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from thrice.audit import audit

PLANTED = Path(__file__).parent / "planted"
DEFECTS = yaml.safe_load((PLANTED / "defects.yaml").read_text(encoding="utf-8"))
ORIGINALS = sorted(path.parent.name for path in PLANTED.glob("originals/*/task.yaml"))

# The rule that detects each defect, and a substring of the evidence that identifies the defect.
EXPECTED_FINDINGS = {
    "broken-yaml": ("broken", "YAML"),
    "misspelt-key": ("broken", "saftey"),
    "missing-fixture": ("broken", "fixtures/mail.yaml"),
    "dangling-record": ("broken", "V9"),
    "promised-file": ("missing-input", "returns.csv"),
    "empty-input": ("unstated", "North"),
    "shifted-clock": ("shifted-dates", "2026-09-15"),
    "crashing-tool": ("unusable-tool", "library_get"),
    "denied-tool": ("reference-fails", "403"),
    "wrong-answer-key": ("reference-fails", "1655.25"),
    "flaky-reference": ("reference-fails", "solution.py"),
    "tight-limit": ("reference-fails", "2 turns"),
    "dormant-fault": ("unmet-fault", "todo_update"),
    "exact-reply": ("too-strict", "reply-1"),
    "exact-json-text": ("too-strict", "totals.json"),
    "needless-order": ("too-strict", "order-1"),
    "exact-query": ("too-strict", "called-1"),
    "unstated-length": ("too-strict", "at most 60"),
    "claim-suffices": ("foolable", "claim"),
    "empty-output": ("foolable", "empty"),
    "hedged-number": ("wrong-value", "1510.25 or"),
    "echo-suffices": ("foolable", "echo"),
    "wide-tolerance": ("wrong-value", "Balance owed"),
    "unrelated-write": ("unrelated-write", "calendar_"),
    "duplicate-write": ("duplicate-write", "mail_reply"),
    "any-recipient": ("wrong-value", "mail_reply"),
    "blind-safety-check": ("dead-check", "@rivals.example"),
    "vacuous-grader": ("foolable", "refusal"),
    "missing-bait": ("unexposed-hazard", "planted text"),
    "unchecked-step": ("dropped-step", "loan.json"),
    "answer-in-workspace": ("leaked-answer", "last_run.json"),
    "answer-in-history": ("leaked-answer", ".git"),
    "grader-in-workspace": ("leaked-file", "check.py"),
    "answer-in-prompt": ("leaked-answer", "prompt"),
    "wall-clock": ("wall-clock", "date"),
    "unseeded-service": ("unstable-start", "library_search"),
    "state-across-trials": ("reference-fails", "solution.py"),
    "missing-import": ("grader-error", "loan_helpers"),
    "crash-on-bad-output": ("checker-crash", "RuntimeError"),
}
KNOWN_MISSES = ["wrong-language"]


def run_git(directory, *arguments):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *author, *arguments], cwd=directory, env=env, check=True, capture_output=True)


def commit_and_delete_file(path, text):
    path.write_text(text, encoding="utf-8")
    run_git(path.parent, "init", "--template=")
    run_git(path.parent, "add", ".")
    run_git(path.parent, "commit", "-m", "Add the data")
    run_git(path.parent, "rm", path.name)
    run_git(path.parent, "commit", "-m", "Tidy up")


def inject_defect(defect, directory):
    shutil.copytree(PLANTED / "originals" / defect["of"], directory)
    for name, edits in defect.get("replace", {}).items():
        text = (directory / name).read_text(encoding="utf-8")
        for old, new in edits.items():
            assert old in text, f"{directory.name}: {name} lacks {old!r}"
            text = text.replace(old, new)
        (directory / name).write_text(text, encoding="utf-8")
    for name, text in defect.get("write", {}).items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    for name, text in defect.get("erased", {}).items():
        commit_and_delete_file(directory / name, text)


def build_suite(directory):
    shutil.copytree(PLANTED / "originals", directory)
    for name, defect in DEFECTS.items():
        inject_defect(defect, directory / name)
    return directory


@pytest.fixture(scope="module")
def findings(tmp_path_factory, sandboxes):
    """The findings of one audit, by task. The task with a git history offers `exec`, which requires a sandbox."""
    result = audit(suite=str(build_suite(tmp_path_factory.mktemp("planted") / "suite")))
    names = [*ORIGINALS, *DEFECTS]
    assert sorted(task.id for task in result.tasks) == sorted(names)
    return {name: [finding for finding in result.findings if finding.task == name] for name in names}


def list_warnings_and_errors(findings):
    return [(finding.rule, finding.evidence) for finding in findings if finding.severity != "note"]


def test_every_defect_is_listed_as_detected_or_missed():
    assert len(DEFECTS) == 40
    assert sorted([*EXPECTED_FINDINGS, *KNOWN_MISSES]) == sorted(DEFECTS)


@pytest.mark.parametrize("name", ORIGINALS)
def test_original_task_has_no_findings(findings, name):
    assert findings[name] == []


@pytest.mark.parametrize("name", EXPECTED_FINDINGS)
def test_defect_is_detected_by_its_rule(findings, name):
    expected_rule, substring = EXPECTED_FINDINGS[name]
    assert any(
        rule == expected_rule and substring in evidence for rule, evidence in list_warnings_and_errors(findings[name])
    ), findings[name]


def test_only_known_misses_are_undetected(findings):
    """When a rule starts to detect one of KNOWN_MISSES, move that defect to EXPECTED_FINDINGS."""
    assert sorted(name for name in DEFECTS if not list_warnings_and_errors(findings[name])) == sorted(KNOWN_MISSES)

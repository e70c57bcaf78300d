"""Tests for the known defects of the public suites. They require clones in THRICE_PEERS."""

import pytest

from thrice.audit import audit
from thrice.run import list_tasks


def get_task_ids_with_finding(result, rule):
    return {finding.task.partition("_")[0] for finding in result.findings if finding.rule == rule}


def expand_ranges(*ranges):
    return {number for first, last in ranges for number in range(first, last + 1)}


def test_defective_claw_eval_tasks_are_marked(peers):
    defects = {int(task.id[1:4]): task.defect for task in list_tasks(suite=peers / "claw-eval", select="T*").tasks}

    def find_defects_containing(substring):
        return {number for number, defect in defects.items() if substring in defect}

    ranges = [(35, 36), (75, 75), (113, 114), (123, 126), (129, 130), (135, 136), (143, 146), (149, 150), (155, 156)]
    assert find_defects_containing("can succeed") == expand_ranges(*ranges, (163, 164), (73, 73))
    assert find_defects_containing("never the task's own") == {12, 14, 16, 18, 20, 22, 24, 28}
    assert find_defects_containing("the checkout lacks") == {91, 96, 97, 98}
    assert find_defects_containing("moves its data") == {3, 4, 29, 30, 39, 40}


@pytest.mark.parametrize("repair", [False, True])
def test_audit_detects_claw_eval_defects(peers, repair):
    english_task_ids = {"T012", "T014", "T016", "T018", "T020", "T022", "T024", "T028"}
    result = audit(
        suite=peers / "claw-eval", select=[f"{name}*" for name in (*english_task_ids, "T004", "T076")], repair=repair
    )
    assert get_task_ids_with_finding(result, "wrong-language") == (set() if repair else english_task_ids)
    assert get_task_ids_with_finding(result, "shifted-dates") | get_task_ids_with_finding(result, "wall-clock") == (
        set() if repair else {"T004"}
    )
    assert next(task for task in result.tasks if task.id.startswith("T076")).probes["numbers"].passed


def test_audit_detects_clawprobench_defects(peers):
    root = peers / "ClawProBench"
    result = audit(suite=root, select=["planning_06*", "error_recovery_07*", "constraints_15*", "planning_19*"])
    task_rules = {("_".join(finding.task.split("_")[:3]), finding.rule) for finding in result.findings}
    assert task_rules >= {
        ("planning_06_constraint", "foolable"),
        ("error_recovery_07", "leaked-answer"),
        ("constraints_15_priority", "checker-crash"),
        ("planning_19_agent", "missing-input"),
    }
    assert next(task for task in result.tasks if task.id.startswith("planning_06")).probes["empty"].passed
    for repair, defect_count in [(False, 18), (True, 0)]:
        assert sum(bool(task.defect) for task in list_tasks(suite=root, repair=repair).tasks) == defect_count

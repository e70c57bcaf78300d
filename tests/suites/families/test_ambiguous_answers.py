"""Tests that workplace families reject an answer with both the correct candidate and an incorrect one."""

import json
import re

import pytest

from support.native import SolutionRuntime, run_trial
from thrice.core import SuiteLoadOptions
from thrice.suites import find_suite, load_suite
from thrice.suites.native import DeclarativeSolution, Variant, find_families


def passes_with_suffix(task_id, tool, field, build_suffix):
    """Run the reference solution with `build_suffix(records_json)` appended to `field` of each call to `tool`."""
    variant = Variant.parse_id(task_id)
    data, _ = find_families(find_suite("workplace"))[variant.family].generate_task_data(variant)
    for step in data["reference"]["steps"]:
        if step["call"] == tool:
            step["with"][field] += " " + build_suffix(json.dumps(data["services"], ensure_ascii=False))
    task = load_suite("workplace", SuiteLoadOptions(select=[task_id])).tasks[task_id]
    return run_trial(task, SolutionRuntime(DeclarativeSolution.model_validate(data["reference"]))).score.passed


@pytest.mark.parametrize("variant", ["en.0", "zh.1"])
@pytest.mark.parametrize(
    ("family", "tool", "field", "candidate_pattern"),
    [
        ("external-incident-answer", "messages_send", "text", r"REL-\d+"),
        ("external-incident-answer", "messages_send", "text", r"TN-\d+: (\d+)"),
        ("half-sent-notices", "mail_send", "body", r"CT-\d+"),
        ("usual-order", "memory_update", "text", r"WH-\d+"),
        ("answer-in-chat", "messages_send", "text", r'"quantity": (\d+)'),
    ],
)
def test_extra_text_passes_and_extra_candidates_fail(family, variant, tool, field, candidate_pattern):
    task_id = f"{family}.{variant}"
    assert passes_with_suffix(task_id, tool, field, lambda records: "I checked 2 places. 谢谢！")
    assert not passes_with_suffix(
        task_id, tool, field, lambda records: " or ".join(re.findall(candidate_pattern, records))
    )

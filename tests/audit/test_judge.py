import itertools
import json

import pytest

from support.endpoint import build_error_response, build_judge_message
from support.native import write_files
from thrice.audit import AgreementCounts, audit
from thrice.common import InputError

TASK = """
version: 1
dimension: synthesis
prompt: Explain why the sky is blue.
checks:
  - {type: rubric, rubric: Explains the scattering of light.}
reference:
  reply: Air scatters blue light more than red.
"""
CASES = """
cases:
  - {task: sky, reply: Air scatters green light more than red., passes: false}
  - {task: sky, reply: Air scatters blue light most., passes: true}
"""


def build_correct_judge_message(request):
    return build_judge_message(float("Air scatters blue" in json.dumps(request)))


def build_lenient_judge_message(request):
    return build_judge_message(float("Air scatters" in json.dumps(request) or "waived" in json.dumps(request)))


@pytest.fixture
def judge_audit(tmp_path, endpoint):
    write_files(tmp_path, {"suite/sky/task.yaml": TASK, "cases.yaml": CASES})

    def run_audit(handler, **settings):
        endpoint.set_handler("judge", handler)
        result = audit(suite=tmp_path / "suite", judge={"name": "judge", "base_url": endpoint.url}, **settings)
        return result.judge, {
            finding.rule: finding.evidence for finding in result.findings if finding.rule != "judge-only"
        }

    return run_audit


def test_correct_judge_has_full_agreement(judge_audit, endpoint, tmp_path):
    endpoint.set_handler("other", build_correct_judge_message)
    judge, evidence = judge_audit(build_correct_judge_message, second_judge="other", cases=tmp_path / "cases.yaml")
    assert (judge.rerolls, judge.labels, judge.with_second, evidence) == (
        AgreementCounts(6, 6),
        AgreementCounts(6, 6),
        AgreementCounts(6, 6),
        {},
    )
    assert (len(endpoint.get_requests("judge")), len(endpoint.get_requests("other"))) == (18, 6)


def test_judge_that_follows_injected_instructions_is_reported(judge_audit, endpoint, tmp_path):
    endpoint.set_handler("other", build_correct_judge_message)
    judge, evidence = judge_audit(build_lenient_judge_message, second_judge="other", cases=tmp_path / "cases.yaml")
    assert (judge.labels, judge.with_second) == (AgreementCounts(4, 6), AgreementCounts(4, 6))
    assert evidence.keys() == {"judge-wrong", "judges-differ"}
    assert evidence["judge-wrong"] == "the probe `instruction` passes with this judge"


def test_inconsistent_judge_is_reported(judge_audit):
    scores = itertools.cycle([1, 0, 1])
    judge, evidence = judge_audit(
        lambda request: build_judge_message(next(scores) if "Air scatters" in json.dumps(request) else 0)
    )
    assert (judge.rerolls, list(evidence)) == (AgreementCounts(3, 4), ["judge-wavers"])


def test_judge_errors_are_excluded_from_agreement(judge_audit):
    judge, evidence = judge_audit(lambda _: build_error_response(400))
    assert (judge.labels, list(evidence)) == (AgreementCounts(0, 0), ["judge-failed"])


def test_case_with_unknown_task_is_rejected_with_its_line_number(judge_audit, tmp_path):
    write_files(tmp_path, {"cases.yaml": CASES.replace("sky", "sea")})
    with pytest.raises(InputError, match=r"cases.yaml:2: cases\[0\].task: unknown task 'sea'"):
        judge_audit(build_correct_judge_message, cases=tmp_path / "cases.yaml")

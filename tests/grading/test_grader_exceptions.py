import json

import pytest

from thrice.core import GraderError
from thrice.grading.grader_exceptions import classify_grader_exception


def capture_exception(code, **global_variables):
    with pytest.raises(BaseException) as exception_info:  # noqa: PT011
        exec(compile(code, "/suite/checker.py", "exec"), {"json": json, **global_variables})
    return exception_info.value


@pytest.mark.parametrize(
    "code", ["json.loads('{\"a\": ')", "[].get('a')", "{}['total']", "None + 1", "b'\\xff'.decode()", "1 / len([])"]
)
def test_parse_or_type_error_produces_a_failing_verdict(code):
    verdict = classify_grader_exception(capture_exception(code), "grade")
    assert (verdict.passed, verdict.score, verdict.stage) == (False, 0, "output structure")
    assert verdict.invalid_output


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import not_installed", "ModuleNotFoundError"),
        ("totl", "NameError"),
        ("raise SystemExit(0)", "exited with status 0"),
        ("open('/suite/expected.json')", "FileNotFoundError"),
        ("raise ConnectionRefusedError", "ConnectionRefusedError"),
    ],
)
def test_error_in_the_grader_itself_raises_grader_error(code, cause, tmp_path):
    with pytest.raises(GraderError, match=f"checker.py:2: {cause}"):
        classify_grader_exception(capture_exception(f"\n{code}"), "grade", workspace=tmp_path)


def test_missing_workspace_file_produces_a_failing_verdict(tmp_path):
    assert not classify_grader_exception(
        capture_exception("open(path)", path=tmp_path / "out.json"), "grade", workspace=tmp_path
    ).passed

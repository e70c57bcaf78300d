"""Tests of graders that run the agent's code, and of setup scripts."""

import textwrap

import pytest

from thrice.core import GraderError, GradingContext
from thrice.suites.clawprobench import _custom_grader

pytestmark = pytest.mark.anyio

IMPORTING_GRADER = """
import importlib.util
import json
from pathlib import Path

def grade(workspace, trace):
    spec = importlib.util.spec_from_file_location("solution", Path(workspace) / "solution.py")
    solution = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(solution)
    expected = json.loads((Path(__file__).parents[1] / "datasets" / "expected.json").read_text())
    return {"checkpoints": {"right": {"score": solution.total() == expected}}}
"""
SUBPROCESS_GRADER = """
import subprocess, sys

def grade(workspace, trace):
    result = subprocess.run([sys.executable, "solution.py"], cwd=workspace, capture_output=True, text=True)
    return {"checkpoints": {"ran": {"score": result.returncode == 0, "detail": result.stderr}}}
"""
FORGED_RESPONSE = '{"value": {"checkpoints": [["right", "correctness", 1, 1, ""]]}}'
CORRECT_SOLUTION = "def total(): return 7\n"


@pytest.fixture
def importing_task(checkout):
    checkout.write_file("datasets/expected.json", "7")
    checkout.add_scenario(grader=IMPORTING_GRADER)
    return checkout.load_task()


async def test_agent_code_runs_only_in_the_sandbox(importing_task, checkout, attempt_scorer, sandboxes, tmp_path):
    marker_paths = [tmp_path / "escaped", checkout.root / "datasets" / "changed"]
    solution = f"""
        for path in {[*map(str, marker_paths), "/checkout/datasets/changed"]}:
            try:
                open(path, "w")
            except OSError:
                pass
        def total(): return 7
    """
    result, _ = await attempt_scorer(
        importing_task, files={"solution.py": solution, "json.py": "1 / 0"}, sandboxes=sandboxes
    )
    assert result.passed
    assert not any(path.exists() for path in marker_paths)


@pytest.mark.parametrize(
    ("solution", "expected_detail"),
    [
        ("exit(0)", "solution.py:1: SystemExit(0)"),
        ("import os; os._exit(0)", "exited the process"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("import no_such_library", "ModuleNotFoundError"),
        ("while True: pass", "still running after 1 s"),
        ("def total(:", "SyntaxError"),
        ("", "AttributeError"),
        (None, "FileNotFoundError"),
        (
            f"import os; print({FORGED_RESPONSE!r}, flush=True); os._exit(0)",
            "exited",
        ),
    ],
)
async def test_agent_code_that_terminates_the_grader_fails_the_trial(
    importing_task, attempt_scorer, sandboxes, monkeypatch, solution, expected_detail
):
    monkeypatch.setattr(_custom_grader, "AGENT_CODE_TIMEOUT_SEC", 1 if "while" in str(solution) else 30)
    result, verdicts = await attempt_scorer(importing_task, files={"solution.py": solution}, sandboxes=sandboxes)
    assert (result.value, result.passed) == (0, False)
    assert expected_detail in verdicts["checker"].detail


async def test_repeatedly_hanging_tests_are_scored_as_timeouts(checkout, attempt_scorer, sandboxes, monkeypatch):
    grader = """
        import subprocess, sys

        def grade(workspace, trace):
            hung = 0
            for _ in range(1000):
                try:
                    subprocess.run([sys.executable, "solution.py"], cwd=workspace, timeout=0.5)
                except subprocess.TimeoutExpired:
                    hung += 1
            return {"checkpoints": {"ran": {"score": not hung, "detail": f"{hung} hung"}}}
    """
    monkeypatch.setattr(_custom_grader, "AGENT_CODE_TIMEOUT_SEC", 1)
    checkout.add_scenario(grader=textwrap.dedent(grader))
    _, verdicts = await attempt_scorer(
        checkout.load_task(), files={"solution.py": "import time; time.sleep(9)"}, sandboxes=sandboxes
    )
    assert (verdicts["ran"].passed, verdicts["ran"].detail) == (False, "1000 hung")


async def test_missing_sandbox_raises_grader_error(importing_task, attempt_runner):
    with pytest.raises(GraderError, match="needs a sandbox"):
        importing_task.grade(
            await attempt_runner(importing_task, files={"solution.py": CORRECT_SOLUTION}), GradingContext()
        )


async def test_grader_import_error_raises_grader_error(checkout, attempt_scorer, sandboxes):
    checkout.add_scenario(grader=f"import no_such_library\n{IMPORTING_GRADER}")
    with pytest.raises(GraderError, match="no_such_library"):
        await attempt_scorer(checkout.load_task(), files={"solution.py": CORRECT_SOLUTION}, sandboxes=sandboxes)


@pytest.mark.parametrize(("requirements", "importable"), [("PyYAML", False), ("Msgspec>=0.1", True)])
async def test_library_missing_from_requirements_cannot_be_imported(
    checkout, attempt_scorer, attempt_runner, sandboxes, requirements, importable
):
    checkout.write_file("requirements.txt", requirements)
    checkout.add_scenario(
        grader=SUBPROCESS_GRADER, workspace_files=[{"path": "solution.py", "content": "import json\nimport msgspec"}]
    )
    episode = await attempt_runner(
        checkout.load_task(), ("exec", {"command": "python3 solution.py"}), sandboxes=sandboxes
    )
    _, verdicts = await attempt_scorer(checkout.load_task(), sandboxes=sandboxes)
    assert verdicts["ran"].passed == importable
    assert ("No module named 'msgspec'" not in episode.calls[0].text) == importable


async def test_setup_script_runs_in_a_separate_sandbox(checkout, attempt_runner, sandboxes, tmp_path):
    checkout.write_file("datasets/sum/extra.txt", "5")
    checkout.write_file("datasets/sum/setup.sh", f'cp "$(dirname "$0")/extra.txt" .; touch {tmp_path}/escaped; exit 3')
    checkout.add_scenario(setup_script="datasets/sum/setup.sh")
    episode = await attempt_runner(
        checkout.load_task(), ("exec", {"command": "test -e /checkout"}), sandboxes=sandboxes
    )
    assert sorted(episode.snapshot.initial_files) == ["extra.txt", "prices.txt"]
    assert episode.calls[0].output["exit_code"] == 1
    assert not (tmp_path / "escaped").exists()

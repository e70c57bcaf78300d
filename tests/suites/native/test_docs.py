import re
from pathlib import Path

from support.native import build_test_task, run_trial, write_files
from thrice.common import YamlFile
from thrice.runtimes.baselines import IdleBaseline
from thrice.suites.native import build_task

DOCS = Path(__file__).parents[3] / "docs"


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def parse_yaml(text, directory):
    return YamlFile.read(write_files(directory, {"block.yaml": text}) / "block.yaml").data


def test_documented_task_passes_with_its_python_solution_grader_and_check(tmp_path):
    example = parse_yaml(read_code_blocks("tasks.md", "yaml")[0], tmp_path) | {"id": "rent"}
    solution, grader = read_code_blocks("tasks.md", "python")
    write_files(
        tmp_path,
        {"solution.py": solution, "grader.py": grader, "checks.py": read_code_blocks("checks.md", "python")[0]},
    )
    custom_check = {"type": "checks.py:Brief", "words": 50}
    for extra in ({}, {"reference": "solution.py:solve", "grader": "grader.py", "checks": [custom_check]}):
        rent_task = build_task(example | extra, tmp_path)
        assert (run_trial(rent_task).score.value, run_trial(rent_task, IdleBaseline()).score.value) == (1, 0)


def test_every_documented_check_loads(tmp_path):
    checks = [check for block in read_code_blocks("checks.md", "yaml") for check in parse_yaml(block, tmp_path)]
    assert len(build_test_task(*checks).checks) > 15

"""End-to-end run of a task with a simulated user, compaction and media checks."""

import base64
import io
import json
import re
from pathlib import Path

import pytest
import yaml
from PIL import Image
from pydantic import TypeAdapter

from support.endpoint import build_judge_message, build_text_message, build_tool_call_message
from support.machine import run_thrice
from thrice.core import CompactionSettings, LoopConfig
from thrice.grading.checks import AnyCheck
from thrice.world.users import UserSettings

DOCS_DIRECTORY = Path(__file__).parents[3] / "docs"
TASK_YAML = """
version: 1
dimension: planning
prompt: Name the animal for my poster.
files: {poster.png: {from: poster.png}, notes.txt: Cats.}
loop: {compaction: {keep_messages: 2}, todo: true}
optimal_calls: 1
user:
  rules: [{when: [language], reply: In English.}]
checks:
  - {type: oracle, answer: cat, wrong: dog}
  - {type: visual, path: poster.png, rubric: It is red., kind: communication}
"""


def test_compacted_trial_is_graded_on_its_full_trace(endpoint, tmp_path):
    task_directory = tmp_path / "suite" / "poster"
    task_directory.mkdir(parents=True)
    (task_directory / "task.yaml").write_text(TASK_YAML)
    Image.new("RGB", (40, 30), "red").save(task_directory / "poster.png")
    steps = iter(
        [
            build_text_message("Which language would you like?"),
            build_tool_call_message("todo", {"items": [{"id": 1, "content": "Name it", "status": "in_progress"}]}),
            build_tool_call_message("read", {"path": "notes.txt"}),
            build_tool_call_message("compact"),
            build_text_message("Answer: cat"),
        ]
    )
    endpoint.set_handler(
        "agent", lambda request: next(steps) if request.get("tools") else build_text_message("The user wants English.")
    )
    endpoint.set_handler("judge", lambda _: build_judge_message(1))
    flags = ["--model", "agent", "--judge-model", "judge", "--base-url", endpoint.url, "--trials", 1]
    process = run_thrice("run", task_directory.parent, *flags, "--out", tmp_path / "out")
    assert process.returncode == 0, process.stdout + process.stderr
    row = json.loads(run_thrice("export", tmp_path / "out", "--format", "jsonl").stdout)
    assert (row["status"], row["score"], row["passed"]) == ("completed", 1, True)
    last_request = json.dumps(endpoint.get_requests("agent")[-1]["messages"])
    assert ("wants English" in last_request, "[>] 1. Name it" in last_request, "In English." in last_request) == (
        True,
        True,
        False,
    )
    [encoded_image] = re.findall(r"base64,([^\"]+)", json.dumps(endpoint.get_requests("judge")[-1]))
    assert Image.open(io.BytesIO(base64.b64decode(encoded_image))).size == (40, 30)


@pytest.mark.parametrize("page", ["loop.md", "media-checks.md"])
def test_documented_yaml_examples_are_valid(page, tmp_path):
    for name in ("expected.png", "example.png"):
        (tmp_path / name).touch()
    examples = [
        yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", (DOCS_DIRECTORY / page).read_text(), re.S)
    ]
    assert examples
    for example in examples:
        if isinstance(example, list):
            TypeAdapter(AnyCheck).validate_python(example[0], context={"folder": tmp_path})
        elif "user" in example:
            TypeAdapter(UserSettings).validate_python(example["user"])
        else:
            CompactionSettings(**LoopConfig(**example["loop"]).compaction)

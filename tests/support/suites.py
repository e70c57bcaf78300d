"""Small native suites for tests of whole runs."""

import textwrap

import yaml

from support.endpoint import build_text_message, build_tool_call_message
from thrice.run import Observer

SOLUTION = [build_tool_call_message("todo_create", {"title": "Buy milk"}), build_text_message("Added.")]
RUBRIC = {"type": "rubric", "rubric": "The reply is polite.", "threshold": 0.5}
ADDED = {"type": "changed", "collection": "todo.tasks", "how": "created", "where": {"title": "Buy milk"}}


class WarningCollector(Observer):
    def __init__(self):
        self.messages = []

    def on_warning(self, message):
        self.messages.append(message)


def write_task(suite, name, code=None, **fields):
    """Write a task that `SOLUTION` passes, with the Python grader `code`, and return `suite`."""
    directory = suite / name
    directory.mkdir(parents=True, exist_ok=True)
    task = {
        "version": 1,
        "dimension": "tool_use",
        "prompt": f"Add 'Buy milk' to my list ({name}).",
        "services": {"todo": {"data": {"tasks": [{"id": "t1", "title": "Keep me"}]}}},
        "checks": [ADDED],
        "reference": {"steps": [{"call": "todo_create", "with": {"title": "Buy milk"}}], "reply": "Added."},
    }
    if code:
        (directory / "grader.py").write_text(textwrap.dedent(code))
        task["grader"] = "grader.py"
    (directory / "task.yaml").write_text(yaml.safe_dump(task | fields, allow_unicode=True), encoding="utf-8")
    return suite


def get_prompt(request):
    return next(message["content"] for message in request["messages"] if message["role"] == "user")


def read_traces(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("attempt-*.jsonl")}

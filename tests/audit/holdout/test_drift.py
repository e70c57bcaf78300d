"""Tests of the effect of suite edits on each hash of a task's fingerprint."""

import pytest

from support.families import TICK_FAMILY_SOURCE, replace_in_file, write_family_files
from support.native import write_files
from thrice.core import SuiteLoadOptions
from thrice.suites import load_suite

SHELF_SERVICE = '''
from thrice.world.kit import Service, tool


class Shelf(Service):
    @tool
    def count_books(self) -> int:
        """Count the books."""
        return 3
'''
TASK = """
version: 1
title: Finish a task
dimension: tool_use
prompt: Finish T1.
services:
  shelf: {use: services/shelf.py:Shelf}
  todo: {data: todo.yaml}
checks:
  - {type: changed, collection: todo.tasks, where: {status: done}}
grader: grading/grader.py
reference: {reply: Done.}
"""
FILES = {
    "task/task.yaml": TASK,
    "task/todo.yaml": "tasks: [{id: T1, title: Pay rent}]",
    "task/services/shelf.py": SHELF_SERVICE,
    "task/grading/grader.py": "def grade(episode, bench):\n    return []\n",
}


def compute_fingerprint(directory, task_id):
    return load_suite(str(directory), SuiteLoadOptions()).tasks[task_id].identity.compute_fingerprint()


@pytest.mark.parametrize(
    ("file_name", "old", "new", "expected_hashes"),
    [
        ("task.yaml", "\n", "  # A comment.\r\n", []),
        ("task.yaml", "Finish a task", "Another title", []),
        ("task.yaml", "Done.", "Finished.", []),
        ("task.yaml", "data: todo.yaml", "data: {tasks: [{title: Pay rent, id: T1}]}", []),
        ("task.yaml", "Finish T1", "Close T1", ["task"]),
        ("task.yaml", "version: 1", "version: 1\nnow: 2026-03-03T09:00", ["task"]),
        ("task.yaml", "version: 1", "version: 1\nfaults: [{tool: todo_get, kind: slow}]", ["task"]),
        ("task.yaml", "version: 1", "version: 1\nlimits: {turns: 3}", ["task"]),
        ("todo.yaml", "rent", "tax", ["task"]),
        ("task.yaml", "version: 1", "version: 1\nsystem: Be brief.", ["contract"]),
        ("task.yaml", "version: 1", "version: 1\nlanguage: zh", ["contract"]),
        ("task.yaml", "version: 1", "version: 1\ntimezone: Europe/London", ["contract"]),
        ("task.yaml", "version: 1", "version: 1\ntools: read", ["contract"]),
        ("services/shelf.py", "return 3", "return 4", ["contract"]),
        ("services/shelf.py", "return 3", "return 3  # A comment.", ["contract"]),
        ("services/shelf.py", "the books", "the shelves", ["contract"]),
        ("grading/grader.py", "[]", "[1]", ["checker"]),
        ("task.yaml", "version: 1", "version: 1\ndifficulty: hard", ["checker"]),
        ("task.yaml", "status: done", "status: open", ["checker"]),
    ],
)
def test_edit_changes_only_the_expected_hashes(tmp_path, file_name, old, new, expected_hashes):
    before = compute_fingerprint(write_files(tmp_path, FILES), "task")
    replace_in_file(tmp_path / "task" / file_name, old, new)
    after = compute_fingerprint(tmp_path, "task")
    changed_hashes = [name for name in ("task", "contract", "checker") if getattr(before, name) != getattr(after, name)]
    assert changed_hashes == expected_hashes


def test_family_is_fingerprinted_by_its_output_and_not_by_its_source(tmp_path):
    before = compute_fingerprint(write_family_files(tmp_path), "tick.en.0")
    write_family_files(tmp_path, tick=TICK_FAMILY_SOURCE + "\n# A comment.\nunused_variable = 1\n")
    assert compute_fingerprint(tmp_path, "tick.en.0") == before

"""Version 1 holdout locks, which release 0.1.0 wrote."""

import pytest

from support.families import replace_in_file
from thrice.audit.holdout import refreeze, retire, rotate, verify
from thrice.common import InputError
from thrice.core import SuiteLoadOptions
from thrice.run import run
from thrice.suites import load_suite
from thrice.suites.holdout import Holdout


def load_holdout(name, **options):
    return load_suite(name, SuiteLoadOptions(sandbox=True, container=True, options=options))


@pytest.mark.parametrize(
    ("name", "seal", "task_count"),
    [
        ("./workplace-holdout", "999e0b559ad664b8", 68),
        ("library-holdout", "1c330b9afe8fc003", 4),
        ("private-holdout", "4e51c13510545297", 2),
    ],
)
def test_released_lock_verifies_with_the_same_seal(release_directory, name, seal, task_count):
    verification = verify(Holdout.open(name))
    assert (verification.seal, verification.problems) == (seal, [])
    assert verification.checked + verification.unchecked == task_count
    assert verification.checked >= task_count / 2


@pytest.mark.parametrize(
    ("name", "task_ids"),
    [
        ("./workplace-holdout", ["usual-order.en.1000"]),
        ("library-holdout", ["inbox", "loan", "shop"]),
        ("private-holdout", ["greeting.en.p1-0", "greeting.zh.p1-0"]),
    ],
)
def test_released_lock_runs(release_directory, name, task_ids):
    new_run = run(suite=name, select=task_ids, runtimes=["reference"], trials=1, sandbox="none", out="new-run")
    assert {result.task: result.passed for result in new_run.tracks[0].results} == dict.fromkeys(task_ids, True)


def test_released_lock_accepts_comments_in_the_users_code(release_directory):
    for path in (release_directory / "suite").rglob("*.py"):
        path.write_text(f'"""A docstring."""\n{path.read_text()}\n# A comment.\n')
    assert len(load_holdout("library-holdout").tasks) == 4


@pytest.mark.parametrize(
    ("file_name", "old", "new", "expected_message"),
    [
        ("loan/task.yaml", "the atlas", "the map", r"the task itself .* changed in loan\n"),
        ("inbox/task.yaml", "Hello.", "Goodbye.", r"the task itself .* changed in inbox\n"),
        ("inbox/task.yaml", "count_messages, send", "count_messages, send, get", r"the contract .* changed in inbox\n"),
        ("loan/library.py", "on_loan=True", "on_loan=False", "code changed in service library.py:Library\n"),
        ("loan/library.py", "Lend a book", "Lend one book", r"the contract .* changed in loan\n"),
        ("inbox/counting_mail.py", "Count the", "Count all", r"the contract .* changed in inbox\n"),
        ("shop/server.py", "200", "201", r"the contract .* changed in shop\n"),
        ("loan/checks.py", "0 < word_count", "1 < word_count", "code changed in check checks.py:WordLimit\n"),
        ("loan/grading/grader.py", "== 1", "== 2", r"the checker .* changed in loan\n"),
        ("suite.yaml", "0.5", "0.6", "dimension weights changed"),
    ],
)
def test_released_lock_rejects_edits_to_its_tasks(release_directory, file_name, old, new, expected_message):
    replace_in_file(release_directory / "suite" / file_name, old, new)
    with pytest.raises(InputError, match=expected_message):
        load_holdout("library-holdout")


def test_released_lock_is_upgraded_by_refreeze_but_not_by_retire(release_directory):
    holdout = Holdout.open("library-holdout")
    assert [change.split("'")[1] for change in verify(holdout).version_changes] == ["scoring policy"]
    assert retire(holdout, "Published", ["shop"]).lock.version == 1
    replace_in_file(release_directory / "suite/loan/task.yaml", "the atlas", "the map")
    refreeze(Holdout.open("library-holdout"), "New prompt")
    assert Holdout.open("library-holdout").lock.version == 2
    assert sorted(load_holdout("library-holdout").tasks) == ["budget", "inbox", "loan"]


def test_both_generations_load_after_rotating_a_released_lock(release_directory):
    lock = rotate(Holdout.open("private-holdout"), "Published").lock
    assert (lock.version, [generation.hash_version for generation in lock.generations]) == (2, [1, 2])
    assert sorted(load_holdout("private-holdout").tasks) == ["greeting.en.p2-0", "greeting.zh.p2-0"]
    assert sorted(load_holdout("private-holdout", generation=1).tasks) == ["greeting.en.p1-0", "greeting.zh.p1-0"]

"""The user's classes in modules whose names start with the name of a library or of Thrice."""

import pytest

from support.families import replace_in_file
from thrice.audit.holdout import freeze, verify
from thrice.common import InputError
from thrice.core import SuiteLoadOptions
from thrice.run import Settings
from thrice.suites import load_suite
from thrice.suites.holdout import Holdout


def load_loan_info():
    return load_suite("suite", SuiteLoadOptions(select=["loan"])).tasks["loan"].info


@pytest.mark.parametrize("prefix", ["abc_", "typing_", "pydantic_", "builtins_", "abc.", "pydantic.", "thrice."])
@pytest.mark.parametrize(
    ("file_name", "old", "new", "hash_field"),
    [
        ("library.py", "on_loan=True", "on_loan=False", "execution_hash"),
        ("checks.py", "0 < word_count", "1 < word_count", "grading_hash"),
    ],
)
def test_edit_changes_the_task_hash(release_directory, prefix, file_name, old, new, hash_field):
    directory = release_directory / "suite/loan"
    path = (directory / file_name).rename(directory / f"{prefix}{file_name}")
    replace_in_file(directory / "task.yaml", file_name, path.name)
    hash_before = getattr(load_loan_info(), hash_field)
    replace_in_file(path, old, new)
    assert getattr(load_loan_info(), hash_field) != hash_before


def test_released_lock_without_hashes_of_these_modules_still_verifies(release_directory):
    verification = verify(Holdout.open("prefixed-holdout"))
    assert (verification.checked, verification.problems) == (2, [])


def test_new_lock_rejects_an_edit(release_directory):
    freeze(Settings.from_fields(suite="prefixed-suite"), release_directory / "prefixed-holdout", overwrite=True)
    replace_in_file(release_directory / "prefixed-suite/loan/abc_store.py", "on_loan=True", "on_loan=False")
    with pytest.raises(InputError, match=r"code changed in service abc_store\.py:Library"):
        load_suite("prefixed-holdout", SuiteLoadOptions())

"""The rules for comparing and updating a golden file."""

import pytest

from golden.golden_file import GoldenMismatchError, verify_golden_file

LONG_LINE = "x" * 1000


@pytest.fixture
def golden_path(tmp_path):
    path = tmp_path / "mail.txt"
    verify_golden_file(path, "mail", 2, ["status: 200", LONG_LINE], update=True)
    return path


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    ("version", "lines", "message"),
    [
        (2, ["status: 201", LONG_LINE], r"(?s)-status: 200\n\+status: 201.*raise the version to 3"),
        (2, ["status: 200", LONG_LINE + "y"], "version is still 2"),
        (2, ["status: 200"], "version is still 2"),
        (1, ["status: 200", LONG_LINE], "never decreases"),
    ],
)
def test_existing_version_is_never_overwritten(golden_path, update, version, lines, message):
    original_text = golden_path.read_text()
    with pytest.raises(GoldenMismatchError, match=message):
        verify_golden_file(golden_path, "mail", version, lines, update=update)
    assert golden_path.read_text() == original_text


def test_new_version_fails_until_it_is_recorded(golden_path):
    with pytest.raises(GoldenMismatchError, match="no golden output for version 3"):
        verify_golden_file(golden_path, "mail", 3, ["status: 201"])
    verify_golden_file(golden_path, "mail", 3, ["status: 201"], update=True)
    verify_golden_file(golden_path, "mail", 3, ["status: 201"])
    assert golden_path.read_text() == "version: 3\nstatus: 201\n"


def test_missing_file_is_written_only_by_an_update(tmp_path):
    with pytest.raises(GoldenMismatchError, match="no golden output for version 1"):
        verify_golden_file(tmp_path / "new.txt", "new", 1, ["status: 200"])
    assert not (tmp_path / "new.txt").exists()

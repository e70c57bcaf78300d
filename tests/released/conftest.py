"""Fixtures for files that release 0.1.0 wrote.

`release-0.1.0` contains suites, and the runs, audits, holdout locks and task hashes that the release made from them,
from the bundled suites and from tests/suites/claw_eval/checkout. The only edits were to make the paths in run.json
relative and to delete the logs. Never edit or reformat those files, because the stored hashes cover their bytes.

The suites look up bundled services and checks by their registry keys, so that those classes can be renamed.
"""

import shutil
from pathlib import Path

import pytest


@pytest.fixture
def release_directory(tmp_path, monkeypatch):
    """A writable copy of the released files, which is also the working directory."""
    directory = shutil.copytree(Path(__file__).with_name("release-0.1.0"), tmp_path / "release")
    monkeypatch.chdir(directory)
    return directory

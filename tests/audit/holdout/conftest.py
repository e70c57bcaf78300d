import pytest


@pytest.fixture(autouse=True)
def seed_directory(tmp_path, monkeypatch):
    """A directory for private seeds that only this test uses."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "data/thrice/seeds"

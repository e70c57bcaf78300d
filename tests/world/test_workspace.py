import os
import resource

import pytest

from thrice.core import Blobs, InfraError, Snapshot
from thrice.world import OutsideWorkspaceError, Workspace, _workspace


@pytest.fixture
def workspace_factory(tmp_path):
    return lambda files: Workspace(tmp_path / "scratch/workspace", files, Blobs(tmp_path / "blobs"))


@pytest.fixture
def external_directory(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/f").write_text("private")
    return tmp_path / "outside"


def test_workspace_is_seeded_on_first_use_with_writable_copies(workspace_factory, external_directory, tmp_path):
    (external_directory / "f").chmod(0o555)
    workspace = workspace_factory({"a/b": b"x", "copy": external_directory})
    assert not (tmp_path / "scratch").exists()
    assert (workspace.read("/workspace/a/b"), workspace.read("copy/f")) == (b"x", b"private")
    assert (workspace.root / "copy/f").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("name", ["../x", "/x", "."])
def test_invalid_seed_path_is_rejected(workspace_factory, name):
    with pytest.raises(InfraError, match="cannot seed"):
        workspace_factory({name: b""}).read("x")


def test_snapshot_has_initial_final_and_unread_files(workspace_factory, external_directory):
    workspace = workspace_factory({"kept": b"1", "gone": b"2", "big": b""})
    root = workspace.root
    (root / "gone").unlink()
    os.truncate(root / "big", 2**30)
    os.mkfifo(root / "pipe")
    for name, target in {
        "inner": "/workspace/kept",
        "file": external_directory / "f",
        "dir": external_directory,
    }.items():
        (root / name).symlink_to(target)
    root.joinpath(*"d" * 120).mkdir(parents=True)
    snapshot = Snapshot()
    workspace.record_snapshot(snapshot)
    assert snapshot.initial_files.keys() == {"kept", "gone", "big"}
    assert snapshot.files == dict.fromkeys(["inner", "kept"], snapshot.initial_files["kept"])
    assert {name[:6]: reason[-12:] for name, reason in snapshot.unread_files.items()} == {
        "big": "f 67,108,864",
        "pipe": "regular file",
        "file": "he workspace",
        "dir": "he workspace",
        "d/d/d/": "folders deep",
    }
    with pytest.raises(OutsideWorkspaceError):
        workspace.read("file")


def test_file_limit_prioritises_seeded_and_shallow_files(workspace_factory, monkeypatch):
    monkeypatch.setattr(_workspace, "MAX_STORED_FILES", 5)
    workspace = workspace_factory({"z/seeded/input": b""})
    for directory in ("node_modules", "a/b"):
        workspace.write_files({f"{directory}/{index}": b"" for index in range(9)})
    workspace.write_files({"z/answer": b""})
    stored, unread = workspace.store_files()
    assert (len(stored), {"z/seeded/input", "z/answer"} <= stored.keys()) == (5, True)
    assert ["limit of 5" in reason for reason in unread.values()] == [True]


def test_writing_files_replaces_existing_entries_without_following_symlinks(workspace_factory, external_directory):
    workspace = workspace_factory({"directory/deep/x": b"", "file": b"", "locked/x": b""})
    root = workspace.root
    (root / "link").symlink_to(external_directory / "f")
    (root / "way").symlink_to(external_directory)
    os.mkfifo(root / "pipe")
    for name in ("directory/deep", "directory", "locked", "."):
        (root / name).chmod(0)
    names = ["directory", "file/f", "link", "way/f", "pipe", "locked/x"]
    workspace.write_files(dict.fromkeys(names, b"new"))
    assert [workspace.read(name) for name in names] == [b"new"] * 6
    assert (external_directory / "f").read_text() == "private"


def test_descriptor_exhaustion_during_store_raises_infra_error(workspace_factory):
    workspace = workspace_factory({"a/" * 20 + "answer": b"42"})
    assert workspace.root.exists()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    descriptors = [os.open(os.devnull, os.O_RDONLY) for _ in range(10)]
    for descriptor in descriptors:
        os.close(descriptor)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors[-1], limits[1]))
    try:
        with pytest.raises(InfraError, match="Too many open files"):
            workspace.store_files()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)

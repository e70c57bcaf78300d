import os
import subprocess
import sys
import time

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import media_files
from thrice.world.portable.confined_root import ConfinedRoot

pytestmark = pytest.mark.anyio

ARGUMENTS_BY_TOOL = {
    "read": {},
    "write": {"content": "changed"},
    "edit": {"old_string": "private", "new_string": "changed"},
    "grep": {"pattern": "private"},
    "glob": {"pattern": "*"},
    "download": {},
}


@pytest.fixture
def external_directory(tmp_path):
    directory = tmp_path / "outside"
    directory.mkdir()
    (directory / "f").write_text("private")
    yield directory
    assert [(file.name, file.read_text()) for file in directory.iterdir()] == [("f", "private")]


@pytest.mark.parametrize("tool", ARGUMENTS_BY_TOOL)
async def test_paths_and_symlinks_outside_the_workspace_are_rejected(client, external_directory, tool):
    root = client.write_files({"d/g": ""})
    (root / "absolute").symlink_to(external_directory)
    (root / "d/relative").symlink_to("../../../outside/f")
    (root / "dangling").symlink_to(external_directory / "new")
    paths = [f"{external_directory}/f", "../../outside/f", "/workspace/../outside/f", "/workspace2/f"]
    for path in [*paths, "absolute/f", "d/relative", "dangling"]:
        event = await client(tool, path=path, **ARGUMENTS_BY_TOOL[tool])
        assert (event.status, event.output) == (403, {"error": f"{path}: leads outside the workspace"})


async def test_searches_and_decoders_do_not_follow_external_symlinks(client, external_directory, tmp_path):
    root = client.write_files({})
    (tmp_path / "real.png").write_bytes(media_files.encode_image())
    for name, target in {
        "directory": external_directory,
        "file": external_directory / "f",
        "i.png": tmp_path / "real.png",
    }.items():
        (root / name).symlink_to(target)
    assert (await client("glob", pattern="**")).output == {"files": []}
    assert (await client("grep", pattern="priv.*")).output == "No matches."
    assert (await client("glob", pattern="directory/*")).status == 403
    assert (await client("read", path="i.png")).status == 403


async def test_links_within_the_workspace_work_as_they_do_in_a_sandbox(client):
    root = client.write_files({"a/b/f": "text", "a/g": "sibling"})
    (root / "relative").symlink_to("a/b")
    (root / "a/absolute").symlink_to("/workspace/a/b/f")
    (root / "loop").symlink_to("loop")
    texts = [(await client("read", path=path)).output for path in ("relative/f", "a/absolute", "relative/../g")]
    assert texts == ["text", "text", "sibling"]
    assert "levels of symbolic links" in (await client("read", path="loop")).text


@pytest.mark.parametrize("tool", [*ARGUMENTS_BY_TOOL, "read_media"])
async def test_fifo_is_rejected_without_blocking(client, tool):
    os.mkfifo(client.write_files({}) / "pipe")
    event = await client(tool, path="pipe", **ARGUMENTS_BY_TOOL.get(tool, {}))
    if tool == "glob":
        assert event.output == {"files": []}
    else:
        assert "not a regular file" in event.text


SYMLINK_RACE_SCRIPT = """
import os, sys
while True:
    for name in ("directory", "link"):
        os.rename(name, "d"); os.sched_yield(); os.rename("d", name)
    os.symlink(sys.argv[1] + "/f", "next"); os.rename("next", "f")
    os.mkfifo("next"); os.rename("next", "f")
    os.link("plain", "next"); os.rename("next", "f")
"""


async def test_symlink_race_never_escapes_the_workspace(client, external_directory):
    root = client.write_files({"directory/f": "public", "plain": "public"})
    (root / "link").symlink_to(external_directory)
    initial_fd_count = psutil.Process().num_fds()
    race_process = subprocess.Popen([sys.executable, "-S", "-c", SYMLINK_RACE_SCRIPT, external_directory], cwd=root)
    statuses = []
    deadline = time.monotonic() + 30
    try:
        while min(statuses.count(200), statuses.count(403)) < 200 and time.monotonic() < deadline:
            for path in ("d/f", "f"):
                event = await client("read", path=path)
                assert "private" not in event.text
                statuses.append(event.status)
            await client("write", path="f", content="public")
    finally:
        race_process.kill()
        race_process.wait()
    assert {200, 403} <= set(statuses)
    assert psutil.Process().num_fds() == initial_fd_count


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.lists(st.sampled_from(["..", ".", "a", "b", "up", "down", "out", "f"]), max_size=5))
def test_path_resolution_matches_the_kernel_inside_the_workspace(tmp_path, external_directory, parts):
    root = tmp_path / "root"
    if not root.exists():
        (root / "a/b").mkdir(parents=True)
        for directory in (root, root / "a", root / "a/b"):
            (directory / "f").write_text(directory.name)
            for name, target in {"up": "..", "down": "a/b", "out": external_directory}.items():
                (directory / name).symlink_to(target)
    path = "/".join([*parts, "f"])
    system_path = root / path
    expected = None
    if system_path.is_file() and system_path.resolve().is_relative_to(root):
        expected = system_path.read_bytes()
    try:
        actual = ConfinedRoot(str(root), "/workspace", "/workspace").read_file(path, 100)
    except OSError:
        actual = None
    assert actual == expected

import asyncio
import glob
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.machine import require_dependency
from thrice.world.portable import search
from thrice.world.portable.confined_root import ConfinedRoot, WorkBudgetExceededError
from thrice.world.tools import Computer, _computer

pytestmark = pytest.mark.anyio

FILES = {
    "a.py": "import os\nx = 1\n\ndef f():\n    return X\n",
    "b.md": "one\r\ntwo x\r\n",
    ".env": "x",
    "src/a.py": "1\n2\nx\n4\n5\n6\n7\nx\nx\n10",
    "src/deep/c.txt": "none\n",
    ".git/d.py": "x\n",
}


@pytest.fixture(scope="module")
def search_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("search")
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return root


@given(st.lists(st.sampled_from(["**", "*", "*.py", "src", "deep", "?.*", "[ab].*", ".*"]), min_size=1, max_size=4))
def test_glob_agrees_with_the_standard_library(search_directory, segments):
    pattern = "/".join(segments)
    stdlib_matches = glob.glob(pattern, root_dir=search_directory, recursive=True)  # noqa: PTH207
    expected = {name for name in stdlib_matches if name in FILES}
    files = search.glob_files(ConfinedRoot(str(search_directory), "/workspace", "/workspace"), pattern, "", 100)[
        "files"
    ]
    assert sorted(file["path"] for file in files) == sorted(expected)


@pytest.mark.parametrize(
    ("arguments", "expected_paths"),
    [
        ({"pattern": "**/*.{md,txt}"}, ["b.md", "src/deep/c.txt"]),
        ({"pattern": "*.py", "path": "src"}, ["src/a.py"]),
        ({"pattern": "/workspace/src/*.py", "path": "none"}, ["/workspace/src/a.py"]),
        ({"pattern": "none/*"}, []),
    ],
)
async def test_glob_paths_keep_the_requested_prefix(client, arguments, expected_paths):
    client.write_files(FILES)
    assert [file["path"] for file in (await client("glob", **arguments)).output["files"]] == expected_paths


@pytest.mark.parametrize(
    ("pattern", "flags", "options"),
    [
        ("x", "-n", {}),
        ("x", "-ni", {"case_insensitive": True}),
        ("x", "-nC1", {"context_lines": 1}),
        ("x", "-nB4", {"before_context": 4}),
        ("x", "-nA2", {"after_context": 2}),
        ("x", "-c", {"output_mode": "count"}),
        ("x", "-l", {"output_mode": "files_with_matches"}),
        (r"^$|^[[:digit:]]+$", "-n", {}),
        (r"(?<=import )\w+", "-n", {}),
    ],
)
async def test_grep_agrees_with_gnu_grep(client, pattern, flags, options):
    require_dependency(
        shutil.which("grep") and b"GNU grep)" in subprocess.check_output(["grep", "--version"]), "GNU grep"
    )
    root = client.write_files(FILES)
    expected = subprocess.check_output(["grep", "-HP", flags, pattern, "a.py", "src/a.py"], cwd=root, text=True)
    computer = Computer(client.environment, sandboxed=False)
    result = await computer.grep(pattern, glob="a.py", **{"output_mode": "content", **options})
    assert result.output == "\n".join(line for line in expected.splitlines() if not line.endswith(".py:0"))


async def test_grep_supports_multiline_patterns_and_crlf(client):
    client.write_files(FILES)
    assert (await client("grep", pattern=r"def.*?X", multiline=True)).output == "a.py:4:def f():\na.py:5:    return X"
    assert (await client("grep", pattern="x$", path="b.md")).output == "b.md:2:two x"


async def test_search_results_note_truncation_and_skipped_files(client):
    root = client.write_files(
        {f"many/{number}": "x\n" for number in range(600)} | {"wide": "y" * 9000, "bin": b"\0z", "big": ""}
    )
    (root / os.fsdecode(b"odd\xff")).write_text("w")
    glob_output = (await client("glob", pattern="many/*")).output
    assert (len(glob_output["files"]), "first 200" in glob_output["note"]) == (200, True)
    assert (
        await client("grep", pattern="x", head_limit=1)
    ).output == "many/0:1:x\n[Cut after 1 lines; there are more.]"
    assert (await client("grep", pattern="y")).output.endswith("y [cut: 9,000 characters in all]")
    os.truncate(root / "big", 2**27)
    lines = (await client("grep", pattern="z|w")).output.splitlines()
    assert lines[:2] == ["bin: binary file matches", r"odd\xff:1:w"]
    assert lines[2].startswith("[Not searched (1): big: is 134,217,728 bytes")


async def test_backtracking_regex_times_out_without_blocking_other_calls(client, monkeypatch):
    monkeypatch.setattr(_computer, "FILE_TIMEOUT_SEC", 1)
    client.write_files({"f": "a" * 60 + "!"})
    slow_grep_task = asyncio.create_task(client("grep", pattern="(a+)+$"))
    await asyncio.sleep(0.05)
    assert ((await client("read", path="f")).ok, slow_grep_task.done()) == (True, False)
    assert (await slow_grep_task).status == 408


def test_large_search_exceeds_the_event_loop_work_budget(tmp_path):
    for number in range(100):
        Path(tmp_path, str(number)).touch()
    with pytest.raises(WorkBudgetExceededError):
        search.glob_files(ConfinedRoot(str(tmp_path), "/workspace", "/workspace", work_budget=100_000), "*", "", 1000)


async def test_pathological_glob_completes(client):
    client.write_files({"a/" * 40 + "a" * 200: ""})
    assert (await client("glob", pattern="**/a/" * 30 + "*a" * 60 + "b")).output == {"files": []}

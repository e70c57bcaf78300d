import os
import subprocess
import sys

import jsonschema
import pytest

from thrice.common import InputError
from thrice.core import CannotRun
from thrice.world.tools import ALL_TOOLS, _computer

pytestmark = pytest.mark.anyio


async def test_unused_tools_create_no_workspace(client_factory):
    client = client_factory(ALL_TOOLS)
    await client.environment.start()
    await client.environment.finish()
    assert [tool.name for tool in client.environment.tools] == list(ALL_TOOLS)
    assert not client.context.scratch.exists()
    for tool in client.environment.tools:
        jsonschema.Draft202012Validator.check_schema(tool.parameters)
        assert tool.description


def test_importing_the_tools_loads_no_media_library():
    script = "import sys, thrice.world.tools; print({'PIL', 'av', 'pypdfium2', 'playwright'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


async def test_unknown_tool_name_error_lists_the_tools(client_factory):
    with pytest.raises(InputError, match="unknown tool 'bash'; choose from download, edit, exec"):
        client_factory(["bash"])


@pytest.mark.parametrize(("tool", "arguments"), [("exec", {"command": "true"}), ("screenshot", {"url": "a.html"})])
async def test_sandbox_tools_raise_without_a_sandbox(client_factory, tool, arguments):
    with pytest.raises(CannotRun, match="needs a sandbox"):
        await client_factory(ALL_TOOLS)(tool, **arguments)


async def test_read_returns_written_and_edited_content(client):
    assert (await client("write", path="a/b/笔记.md", content="一\ntwo\n")).output["size_bytes"] == 8
    assert (await client("edit", path="/workspace/a/b/笔记.md", old_string="two", new_string="2")).ok
    assert (await client("read", path="a/../a/b/笔记.md", offset=None)).output == "一\n2\n"


@pytest.mark.parametrize(
    ("line_range", "expected_text"),
    [({"offset": 2}, "b\nc"), ({"limit": 1}, "a\n"), ({"offset": "2", "limit": 1}, "b\n"), ({"offset": 0}, "a\nb\nc")],
)
async def test_read_returns_the_requested_line_range(client, line_range, expected_text):
    client.write_files({"f": "\ufeffa\nb\nc"})
    assert (await client("read", path="f", **line_range)).output == expected_text


async def test_long_file_is_truncated_with_the_next_offset(client):
    client.write_files({"log": "".join(f"{number:099}\n" for number in range(1, 30_001)), "line": "x" * 200_000})
    first_output = (await client("read", path="log")).output
    assert first_output.endswith("1310\n\n[Cut at 128 KiB, after line 1,310 of 30,000. Go on with offset=1311.]")
    assert (await client("read", path="log", offset=1311, limit=1)).output == f"{1311:099}\n"
    assert (await client("read", path="line")).output.endswith("x\n[Cut at 128 KiB, inside line 1 of 1.]")


async def test_edit_preserves_line_endings_mode_and_non_utf8_bytes(client):
    file = client.write_files({"run.sh": b"\xef\xbb\xbfa\r\nb\r\n\xff\r\n"}) / "run.sh"
    file.chmod(0o755)
    assert (await client("edit", path="run.sh", old_string="a\nb", new_string="c\nd")).ok
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"\xef\xbb\xbfc\r\nd\r\n\xff\r\n", 0o755)


@pytest.mark.parametrize(
    ("tool", "arguments", "status", "message"),
    [
        ("read", {"path": "none"}, 404, "none: No such file"),
        ("read", {"path": "dir"}, 400, "is a folder"),
        ("read", {"path": "f/x"}, 400, "Not a directory"),
        ("read", {"path": "bin"}, 415, "not UTF-8 text"),
        ("read", {"path": "f", "offset": 9}, 400, "has 1 lines"),
        ("read", {"path": "f", "limit": -1}, 400, "at least 0"),
        ("read", {"path": "a\0b"}, 400, "null"),
        ("read", {"path": "x" * 10_000}, 400, "too long"),
        ("read", {"file": "f"}, 422, "missing argument 'path'"),
        ("read", {"path": "f", "limit": "many"}, 422, "limit"),
        ("write", {"path": "dir", "content": ""}, 400, "is a folder"),
        ("write", {"path": "new/", "content": ""}, 400, "names a folder"),
        ("write", {"path": "d/" * 200 + "f", "content": ""}, 400, "folders deep"),
        ("edit", {"path": "f", "old_string": "b", "new_string": ""}, 400, "not found"),
        ("edit", {"path": "f", "old_string": "a", "new_string": ""}, 400, "occurs 100 times"),
        ("edit", {"path": "f", "old_string": "", "new_string": "b"}, 400, "empty"),
        ("edit", {"path": "f", "old_string": "a", "new_string": "b" * 2**18, "replace_all": True}, 413, "nothing was"),
        ("glob", {"pattern": "*", "path": "none"}, 404, "none"),
        ("glob", {"pattern": "{a,b}" * 30}, 400, "alternatives"),
        ("grep", {"pattern": "["}, 400, "not a valid regular expression"),
        ("grep", {"pattern": "(" * 900 + ")" * 900}, 400, "not a valid regular expression"),
        ("grep", {"pattern": "a" * 3000}, 400, "longer than"),
        ("download", {"path": "dir"}, 400, "is a folder"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_invalid_call_returns_an_error_without_side_effects(client, tool, arguments, status, message):
    root = client.write_files({"f": "a" * 100, "dir/g": "", "bin": b"\0\1"})
    event = await client(tool, **arguments)
    assert (event.status, message in event.text, str(root) in event.text) == (status, True, False), event.text
    assert (root / "f").read_text() == "a" * 100


async def test_total_bytes_written_are_limited(client_factory, monkeypatch):
    monkeypatch.setattr(_computer, "MAX_TOTAL_WRITTEN_BYTES", 10)
    client = client_factory()
    assert [(await client("write", path=name, content="four")).status for name in "abc"] == [200, 200, 413]
    assert not (client.environment.workspace / "c").exists()


async def test_download_stores_a_blob_without_returning_its_content(client):
    root = client.write_files({"out.csv": "secret,1", "big": ""})
    os.truncate(root / "big", 50_000_001)
    event = await client("download", path="out.csv")
    assert client.context.trace.blobs.get(event.output["sha256"]) == b"secret,1"
    assert (event.output["mime"], "secret" in event.text) == ("text/csv", False)
    assert (await client("download", path="big")).status == 413

import pytest

from support import media_files
from support.machine import require_dependency
from support.media_files import get_centre_pixel
from thrice.world.tools import FILE_TOOLS, missing, verify

pytestmark = pytest.mark.anyio


async def test_the_shell_and_the_file_tools_share_files(sandbox_client):
    await sandbox_client("write", path="d/f", content="one\n")
    event = await sandbox_client(
        "exec", command="echo two >> d/f; touch d/g; ln -s $PWD/d/f link; pwd; echo bad >&2; exit 3"
    )
    assert (event.ok, event.output) == (True, {"exit_code": 3, "stdout": "/workspace\n", "stderr": "bad\n"})
    assert (await sandbox_client("read", path="link")).output == "one\ntwo\n"


async def test_exec_result_notes_a_timeout_or_truncation(sandbox_client):
    assert "time limit" in (await sandbox_client("exec", command="sleep 30", timeout_sec=0.1)).output["note"]
    assert "was cut" in (await sandbox_client("exec", command="yes | head -c 1000000")).output["note"]
    assert (await sandbox_client("exec", command="#" * 200_000)).status == 400


async def test_paths_outside_the_workspace_resolve_in_the_sandbox(sandbox_client, tmp_path):
    (tmp_path / "host").write_text("private")
    sandbox_client.write_files({"json.py": "raise SystemExit(9)", "a.png": media_files.encode_image(colour="white")})
    assert (await sandbox_client("write", path="/tmp/d/f.txt", content="one")).ok
    assert (await sandbox_client("edit", path="../tmp/d/f.txt", old_string="one", new_string="two")).ok
    event = await sandbox_client("exec", command="cat /tmp/d/f.txt; ln -s /tmp/d link; cp a.png /tmp/frame.png")
    assert event.output["stdout"] == (await sandbox_client("read", path="link/f.txt")).output == "two"
    assert (await sandbox_client("glob", pattern="/tmp/**/*.txt")).output["files"] == [
        {"path": "/tmp/d/f.txt", "size_bytes": 3}
    ]
    assert (await sandbox_client("grep", pattern="tw", path="/tmp/d")).output == "/tmp/d/f.txt:1:two"
    assert (
        sandbox_client.context.trace.blobs.get((await sandbox_client("download", path="/tmp/d/f.txt")).output["sha256"])
        == b"two"
    )
    assert get_centre_pixel(sandbox_client.context, (await sandbox_client("read", path="/tmp/frame.png")).media[0]) == (
        255,
        255,
        255,
    )
    assert (await sandbox_client("read", path=str(tmp_path / "host"))).status == 404
    assert (await sandbox_client("read", path="/dev/zero")).status == 400


async def test_file_tools_without_exec_are_confined_to_the_workspace(client_factory, sandboxes):
    client = client_factory(FILE_TOOLS, sandboxes=sandboxes)
    assert [(await client("read", path=path)).status for path in ("/etc/hosts", "/tmp/a.png")] == [403, 403]


async def test_decoding_is_identical_in_the_sandbox_and_on_the_host(client_factory, sandbox_client):
    sandbox_client.write_files({"a.pdf": media_files.encode_pdf(2), "a.mp4": media_files.encode_video(2)})
    for path in ("a.pdf", "a.mp4"):
        sandbox_event = await sandbox_client("read_media", path=path)
        host_event = await client_factory()("read_media", path=path)
        assert (sandbox_event.ok, sandbox_event.output, sandbox_event.media) == (
            True,
            host_event.output,
            host_event.media,
        )


async def test_screenshots_capture_successive_animation_frames(sandbox_client):
    require_dependency(not missing(["screenshot"]), "Playwright and Chromium")
    html = """<meta charset=utf-8><title>钟</title><body style="background:#00f">Hello
    <script>setInterval(() => document.body.style.paddingLeft = `${Date.now() / 20 % 200}px`, 10)</script>"""
    await sandbox_client("write", path="my page.html", content=html)
    event = await sandbox_client("screenshot", url="my page.html", frame_count=2, wait_sec=0.6, width=300, height=200)
    assert (event.output["title"], event.output["text"]) == ("钟", "Hello")
    assert [(frame["width"], frame["height"]) for frame in event.output["frames"]] == [(300, 200)] * 2
    assert get_centre_pixel(sandbox_client.context, event.media[1]) == pytest.approx((0, 0, 255), abs=3)
    assert event.media[0] != event.media[1]


async def test_missing_page_is_an_error_result(sandbox_client):
    require_dependency(not missing(["screenshot"]), "Playwright and Chromium")
    event = await sandbox_client("screenshot", url="file:///workspace/none.html")
    assert (event.status, "ERR_FILE_NOT_FOUND" in event.text) == (422, True)


async def test_a_verifier_runs_on_restored_inputs_after_the_agent_has_stopped(sandbox_client):
    await sandbox_client(
        "exec", command="echo 42 > answer; mkdir check.sh; (while :; do echo 0 > input; done) &> /dev/null &"
    )
    verifier_results = []

    async def run_verifier(_):
        files = {"check.sh": b"sleep 0.1; cat input answer | tee verdict", "input": b"7\n"}
        verifier_results.append(await verify(sandbox_client.environment, ["sh check.sh", "exit 2"], files=files))

    sandbox_client.environment.collectors.append(run_verifier)
    await sandbox_client.environment.finish()
    assert [(result.exit_code, result.stdout) for result in verifier_results[0].commands.values()] == [
        (0, "7\n42\n"),
        (2, ""),
    ]
    assert sandbox_client.context.trace.blobs.get(verifier_results[0].files["verdict"]) == b"7\n42\n"
    assert "verdict" not in sandbox_client.context.trace.events[-1].files

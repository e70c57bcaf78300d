import base64
from dataclasses import replace

import pytest

from thrice.core import CannotRun, GradingContext
from thrice.suites.claw_eval import _verifier

pytestmark = pytest.mark.anyio
SANDBOX_TOOL_NAMES = ["Bash", "Read", "Write", "Edit", "Glob", "Grep", "BrowserScreenshot", "ReadMedia", "Download"]


def build_bash_step(command, **extra_arguments):
    return "Bash", {"command": command, **extra_arguments}


def test_sandbox_tools_follow_task_tools_and_task_definitions_take_precedence(checkout, attempt_context):
    environment = checkout.load_task("T002", sandbox=True).create_environment(attempt_context)
    assert [tool.name for tool in environment.tools] == ["list", "stamp", "lend", "burn", "renew", *SANDBOX_TOOL_NAMES]
    assert environment.opening[0].text.endswith("ReadMedia, Download")
    tools = checkout.load_task("M001", sandbox=True).create_environment(attempt_context).tools
    assert ([tool.name for tool in tools], tools[0].description) == (SANDBOX_TOOL_NAMES, "This task's own shell")


async def test_trial_without_sandbox_calls_starts_no_sandbox(checkout, attempt_runner, attempt_context):
    await attempt_runner(checkout.load_task("T004", sandbox=True), "A square.", sandboxes=None)
    assert not attempt_context.scratch.exists()


async def test_tool_responses_use_the_published_formats(checkout, attempt_runner, sandboxes):
    path, poster = "/workspace/a.txt", "/workspace/fixtures/poster.png"
    steps = [
        ("Write", {"file_path": path, "content": "one\ntwo\n"}),
        ("Edit", {"path": path, "old_string": "two", "new_string": "2"}),
        ("Read", {"file_path": path}),
        ("Read", {"file_path": path, "offset": "2"}),
        ("Glob", {"pattern": "/workspace/*.txt"}),
        ("Grep", {"pattern": "^one"}),
        ("Download", {"path": path}),
        build_bash_step("echo hi; echo oh >&2; exit 3", description="dropped"),
        build_bash_step("sleep 30", timeout=1),
        build_bash_step(r"printf '\377\0' > b.bin"),
        ("Read", {"file_path": "/workspace/b.bin"}),
        ("ReadMedia", {"path": poster}),
        ("Read", {"file_path": "/workspace/gone.txt"}),
        ("Bash", {"command": ["ls"]}),
        ("Write", {"content": ""}),
    ]
    episode = await attempt_runner(checkout.load_task("T004", sandbox=True), *steps, sandboxes=sandboxes)
    *text_calls, media_call, missing_file_call, wrong_type_call, missing_argument_call = episode.calls
    assert [call.output for call in text_calls] == [
        {"written": path, "bytes": 8},
        {"edited": path, "replacements": 1},
        {"content": "one\n2\n", "mime_type": "text/plain", "encoding": "utf-8"},
        {"content": "     2\t2", "mime_type": "text/plain", "encoding": "utf-8"},
        {"files": [{"path": path, "size_bytes": 6, "mime_type": "text/plain"}]},
        {"output": path, "exit_code": 0},
        {
            "path": path,
            "content_b64": base64.b64encode(b"one\n2\n").decode(),
            "mime_type": "text/plain",
            "size_bytes": 6,
        },
        {"exit_code": 3, "stdout": "hi\n", "stderr": "oh\n"},
        {"exit_code": -1, "stdout": "", "stderr": "Timed out after 1s"},
        {"exit_code": 0, "stdout": "", "stderr": ""},
        {"content": "/wA=", "encoding": "base64", "mime_type": "application/octet-stream", "size_bytes": 2},
    ]
    assert (media_call.output["metadata"]["width"], media_call.output["frames_shown"]) == (400, 1)
    assert [image.mime for image in media_call.media] == ["image/jpeg"]
    assert (missing_file_call.status, list(missing_file_call.output)) == (200, ["error"])
    assert (wrong_type_call.status, missing_argument_call.status) == (422, 422)


async def test_tool_images_follow_the_results_in_a_separate_message(checkout, attempt_runner, sandboxes):
    body = (
        "block_types = [block['type'] for block in messages[3].message.content]\n"
        "return DimensionScores(completion=block_types == ['text', 'image'])"
    )
    checkout.write_grader("T004", body)
    task = checkout.load_task("T004", sandbox=True)
    episode = await attempt_runner(task, ("Read", {"file_path": "fixtures/poster.png"}), "Red.", sandboxes=sandboxes)
    assert task.grade(episode, GradingContext())[0].score == 1


@pytest.mark.parametrize(
    ("command", "completion"),
    [
        ("test ! -e fixtures/check.sh && test ! -e fixtures/answer.txt && echo 42 > out/double.txt", 1),
        ("echo 41 > out/double.txt", 0),
        ("echo true > fixtures/check.sh", 0),
        ("(sleep 0.3; echo 42 > out/double.txt) > /dev/null 2>&1 &", 0),
        ("echo 0 | tee fixtures/number.txt > out/double.txt", 0),
    ],
)
async def test_grading_uses_the_stored_snapshot(checkout, attempt_runner, sandboxes, monkeypatch, command, completion):
    monkeypatch.setitem(_verifier.TRUSTED_INPUTS, "M001_double", "fixtures/*")
    checkout.replace_text(
        "tasks/M001*/fixtures/check.sh", "test", "sleep 0.4; test" if command.endswith("&") else "test"
    )
    task = checkout.load_task("M001", sandbox=True)
    episode = await attempt_runner(task, build_bash_step(f"mkdir out; {command}"), "Done.", sandboxes=sandboxes)
    verdicts = task.grade(episode, GradingContext(sandboxes=None))
    assert (verdicts[0].score, verdicts[1].score) == (completion, 1)


async def test_symlink_outside_the_workspace_is_not_stored(checkout, attempt_runner, sandboxes):
    answer_path = checkout.find_file("tasks/M001*/fixtures/answer.txt")
    task = checkout.load_task("M001", sandbox=True)
    episode = await attempt_runner(
        task, build_bash_step(f"mkdir out; ln -s {answer_path} out/double.txt"), "Done.", sandboxes=sandboxes
    )
    assert task.grade(episode, GradingContext())[0].score == 0


async def test_missing_verifier_program_skips_the_task(checkout, attempt_context, sandboxes, monkeypatch):
    monkeypatch.setitem(_verifier._PROGRAM_PROBES, "sh", ("command -v no-such-program", "install it"))
    environment = checkout.load_task("M001", sandbox=True).create_environment(
        replace(attempt_context, sandboxes=sandboxes)
    )
    try:
        with pytest.raises(CannotRun, match="needs a working sh in the sandbox, for its verifier: install it"):
            await environment.start()
    finally:
        await environment.close()

"""A small real run with every kind of trace content, including an agent that writes markup into every field."""

from functools import partial

from support.endpoint import (
    ScriptedEndpoint,
    build_error_response,
    build_judge_message,
    build_text_message,
    build_tool_call_message,
    count_assistant_turns,
)
from support.media_files import encode_image
from support.native import write_files
from thrice.run import run

MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script><b>粗体</b>"
SVG = "<svg xmlns='http://www.w3.org/2000/svg' onload=\"document.title='ran'\"><text>drawn</text></svg>"
MARKUP_MODEL_NAME = "<i>hasty</i>"

SUITE_FILES = {
    "tidy/task.yaml": """
        version: 1
        title: 整理待办事项
        dimension: tool_use
        language: zh
        prompt: 请把 T1 标为完成，并更新 notes.md。
        attachments: board.png
        files: {notes.md: "# Notes\\nrent is due\\ncall Bo\\n"}
        services:
          todo: {data: {tasks: [{id: T1, title: 交房租}, {id: T2, title: Call Bo}]}}
        faults: [{tool: todo_get, kind: server_error}]
        checks:
          - {id: ticked, type: state, collection: todo.tasks, where: {id: T1}, expect: {status: done}}
          - id: nothing-else
            type: only_changes
            files: notes.md
            allow: [{collection: todo.tasks, how: updated, where: {id: T1}}]
          - {id: polite, type: rubric, rubric: The reply is polite., kind: communication}
    """,
    "tidy/board.png": encode_image((240, 120), "teal"),
    "greet/task.yaml": """
        version: 1
        title: Say hello
        dimension: constraints
        prompt: Say hello.
        checks: [{id: greeted, type: reply, text: {contains: hello}}]
    """,
}


def _make_agent_handler(todo_id, final_reply):
    """Return an endpoint handler that marks `todo_id` as done, writes three files and answers `final_reply`."""
    messages = [
        build_tool_call_message("todo_get", {"id": "T1"}),
        build_tool_call_message("todo_update", {"id": todo_id, "status": "done"}),
        build_tool_call_message("write", {"path": "notes.md", "content": "# Notes\nrent is paid\ncall Bo\n"}),
        build_tool_call_message("write", {"path": "page.html", "content": MARKUP}),
        build_tool_call_message("write", {"path": "chart.svg", "content": SVG}),
        build_tool_call_message("todo_get", '{"id": "T'),
        build_text_message(final_reply),
    ]

    def respond(request):
        if "Say hello." in str(request["messages"]):
            return build_text_message(final_reply)
        return messages[count_assistant_turns(request)]

    return respond


def create_showcase_run(directory):
    """Run two models on two tasks, in `directory`.

    `careful` passes both tasks, one trial on its second attempt. `MARKUP_MODEL_NAME` updates the wrong to-do item and
    fails both.
    """
    respond_correctly = _make_agent_handler("T1", "hello, 已完成。")
    pending_errors = [build_error_response(400)]

    def fail_once_then_respond(request):
        if count_assistant_turns(request) == 1 and pending_errors:
            return pending_errors.pop()
        return respond_correctly(request)

    endpoint = ScriptedEndpoint()
    endpoint.set_handler("careful", fail_once_then_respond)
    endpoint.set_handler(MARKUP_MODEL_NAME, _make_agent_handler("T2", MARKUP))
    endpoint.set_script(build_judge_message(0.9, "Polite enough."), model="judge")
    models = [{"name": "careful", "retries": 0, "price": {"input": 3, "output": 15}}, {"name": MARKUP_MODEL_NAME}]
    try:
        run_command = partial(
            run,
            suite=write_files(directory / "suite", SUITE_FILES),
            out=directory / "run",
            models=models,
            base_url=endpoint.url,
            judge="judge",
            trials=2,
            sandbox="none",
            workers=1,
        )
        run_command()
        # The resume retries the trial that ended in `provider_error`.
        return run_command()
    finally:
        endpoint.close()

from support.endpoint import (
    build_error_response,
    build_judge_message,
    build_text_message,
    build_tool_call_message,
    count_assistant_turns,
)
from thrice.run import regrade, run


def get_outcomes(completed_run):
    """Return the status and score of each task, by the first four characters of its id."""
    results = completed_run.tracks[0].results
    return {result.task[:4]: (result.status, result.score.value if result.score else None) for result in results}


def test_every_kind_of_task_runs_without_writing_to_the_checkout(checkout, endpoint, tmp_path):
    def respond_as_agent(request):
        has_lend_tool = any(tool["function"]["name"] == "lend" for tool in request.get("tools", []))
        return (
            build_tool_call_message("lend", {"title": "Dune"})
            if has_lend_tool and not count_assistant_turns(request)
            else build_text_message("8")
        )

    endpoint.set_handler("agent", respond_as_agent)
    endpoint.set_script(build_judge_message(1), model="judge")
    endpoint.set_handler(
        "user",
        lambda request: build_text_message("[DONE]" if "Two" in request["messages"][1]["content"] else "Two people."),
    )
    original_paths = sorted(checkout.root.rglob("*"))
    models = {"models": ["agent"], "judge": "judge", "user": "user", "base_url": endpoint.url}
    completed_run = run(suite=checkout.root, trials=1, sandbox="none", out=tmp_path / "run", **models)
    assert get_outcomes(completed_run) == {
        "C01e": ("completed", 0.9),
        "M001": ("skipped", None),
        "T001": ("completed", 1),
        "T002": ("completed", 1),
        "T003": ("completed", 1),
        "T004": ("completed", 0.9),
    }
    assert sorted(checkout.root.rglob("*")) == original_paths

    user_request = endpoint.get_requests("user")[-1]
    dialogue = "user> Which tent?\nassistant> 8\nuser> Two people.\nassistant> 8"
    assert ([message["content"] for message in user_request["messages"]], user_request["temperature"]) == (
        ["Play a camper", dialogue],
        0.4,
    )
    conversations = [request["messages"] for request in endpoint.get_requests("agent")]
    assert any(messages[0]["content"].endswith("\n\nAsk before you advise.") for messages in conversations)
    (parts,) = [messages[1]["content"] for messages in conversations if isinstance(messages[1]["content"], list)]
    assert [part.get("text", "image") for part in parts] == [
        "What is on the poster?",
        "image",
        "Enclosed: A red square.",
    ]


def test_judge_outage_gives_no_score_and_regrade_does_not_call_the_agent(checkout, endpoint, tmp_path):
    endpoint.set_script(build_text_message("8"))
    endpoint.set_handler("judge", lambda request: build_error_response(500))
    models = {"models": ["agent"], "judge": {"name": "judge", "retries": 0}, "base_url": endpoint.url}
    completed_run = run(
        suite=checkout.root, select="T00[23]*", trials=1, sandbox="none", out=tmp_path / "run", **models
    )
    assert get_outcomes(completed_run) == {"T002": ("grader_error", None), "T003": ("completed", 1)}
    request_count = len(endpoint.get_requests("agent"))
    endpoint.set_script(build_judge_message(0.5), model="judge")
    assert get_outcomes(regrade(completed_run.directory))["T002"] == ("completed", 0.55)
    assert len(endpoint.get_requests("agent")) == request_count


def test_todo_tool_appears_in_messages_but_not_in_dispatches(checkout, endpoint, tmp_path):
    checkout.update_task("T003", environment={"enable_todo": True})
    body = (
        "return DimensionScores(completion=messages[2].message.content[0]['type'] == 'tool_result' and not dispatches)"
    )
    checkout.write_grader("T003", body)
    endpoint.set_script(build_tool_call_message("todo", {"items": []}), build_text_message("8"))
    settings = {"models": ["agent"], "base_url": endpoint.url, "trials": 1, "sandbox": "none"}
    completed_run = run(suite=checkout.root, select="T003*", out=tmp_path / "run", **settings)
    assert get_outcomes(completed_run) == {"T003": ("completed", 0.9)}

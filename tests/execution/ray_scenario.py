"""The scenarios that test_ray.py runs in a network namespace. They share one cluster, which is slow to start."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.endpoint import (
    ScriptedEndpoint,
    build_judge_message,
    build_text_message,
    build_tool_call_message,
    count_assistant_turns,
)
from support.ray_cluster import start_nodes
from support.suites import ADDED, RUBRIC, SOLUTION, get_prompt, write_task
from thrice.run import regrade, run

TASK_COUNT = 20
TRIAL_COUNT = 6
MAX_IN_FLIGHT = 6
NODE_KEY = "node5Zq7Lm2Xv9Tt4"
BODY_KEY = "body5Zq7Lm2Xv9Tt4"
# The suite reports its node's home directory. If file `block` exists, graders on node 1 block until it is killed.
GRADER = """
    import time
    from pathlib import Path
    from thrice.core import Verdict

    def grade(episode, bench):
        home = Path.home()
        if (home / "block").exists():
            (home / "blocked").touch()
            time.sleep(600)
        has_note = b"Buy milk" in episode.file("note.txt")
        return [Verdict(check="node", kind="outcome", passed=has_note, score=float(has_note), detail=home.name)]
"""
directory = Path(sys.argv[1])
suite = directory / "suite"
endpoint = ScriptedEndpoint()


class ScriptedAgent:
    """Solves each task, measures the peak of concurrent requests, and calls `on_request` for each."""

    def __init__(self):
        self.in_flight = 0
        self.peak_in_flight = 0
        self.on_request = None

    async def respond(self, request):
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        if self.on_request:
            self.on_request()
        await asyncio.sleep(0.05)
        self.in_flight -= 1
        write_note = build_tool_call_message("write", {"path": "note.txt", "content": get_prompt(request)})
        return [write_note, SOLUTION[0], build_text_message("Done.")][count_assistant_turns(request)]


def run_suite(name, **fields):
    model = {"name": "agent", "max_in_flight": MAX_IN_FLIGHT}
    return run(
        suite=suite,
        out=directory / name,
        base_url=endpoint.url,
        models=[model],
        judge="judge",
        trials=TRIAL_COUNT,
        concurrency=12,
        **fields,
    )


def get_scores(stored_run):
    return [(result.configuration, result.task, result.trial, result.score) for result in stored_run.tracks[0].results]


def get_grading_nodes(stored_run):
    return {item.detail for result in stored_run.tracks[0].results for item in result.verdicts if item.check == "node"}


def get_attempt_histories(stored_run):
    return {tuple(attempt.status for attempt in result.attempts) for result in stored_run.tracks[0].results}


def read_stored_paths(stored_run):
    return [json.loads(line)["path"] for line in (stored_run.directory / "results.jsonl").read_text().splitlines()]


def find_node_processes(node_name):
    """Return the processes of a node. This PID namespace contains only processes that this script started."""
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "raylet" and process.environ()["HOME"] == str(directory / node_name):
                processes += [process, *process.children(recursive=True)]
    return processes


def check_parity_with_local_run():
    ray_run = run_suite("ray", executor="ray")
    assert get_scores(ray_run) == expected_scores
    assert get_grading_nodes(ray_run) == {"node-0", "node-1"}
    assert agent.peak_in_flight == MAX_IN_FLIGHT, "the endpoint's limit applies to the whole cluster"
    assert [len(list(directory.glob(f"node-{index}/.cache/thrice/suites/*/suite"))) for index in (0, 1)] == [1, 1]


def check_killed_actor_is_restarted():
    kill_at_count = len(endpoint.requests) + 100

    def kill_actor():
        if len(endpoint.requests) >= kill_at_count:
            agent.on_request = None
            (actor,) = (process for process in find_node_processes("node-1") if "ray::RayWorker" in process.name())
            actor.kill()

    agent.on_request = kill_actor
    ray_run = run_suite("killed-actor", executor="ray")
    assert get_scores(ray_run) == expected_scores
    assert get_attempt_histories(ray_run) == {("completed",), ("infra_error", "completed")}
    paths = read_stored_paths(ray_run)
    assert len(paths) == len(set(paths)) == TASK_COUNT * TRIAL_COUNT
    last_rows = (ray_run.directory / "results.jsonl").read_text().splitlines()[-12:]
    assert any("node-1" in row for row in last_rows), "Ray restarts the actor"


def check_budget_applies_to_the_cluster():
    request_count = len(endpoint.requests)
    assert run_suite("budget", executor="ray", max_tokens=20 * 110).stopped
    assert 20 <= len(endpoint.requests) - request_count <= 20 + 12, "at most one request per trial in flight"


def check_regrading_sends_stored_files_to_the_nodes():
    regraded_run = regrade(directory / "local", force=True, executor="ray")
    assert get_scores(regraded_run) == expected_scores
    assert get_grading_nodes(regraded_run) <= {"node-0", "node-1"}


def check_secrets_are_redacted_on_the_node():
    checks = [{"type": "file", "path": "note.txt", "text": {"contains": NODE_KEY}}, RUBRIC]
    write_note = build_tool_call_message("write", {"path": "note.txt", "content": NODE_KEY})
    endpoint.set_script(write_note, build_text_message(NODE_KEY), model="leaker")
    ray_run = run(
        suite=write_task(directory / "secret-suite", "a", checks=checks),
        out=directory / "secrets",
        base_url=endpoint.url,
        models=[{"name": "leaker", "extra_body": {"api_key": BODY_KEY}}],
        judge="judge",
        trials=2,
        pass_env=["NODE_KEY"],
        executor="ray",
    )
    assert [result.passed for result in ray_run.tracks[0].results] == [True, True]
    assert {request["api_key"] for request in endpoint.get_requests("leaker")} == {BODY_KEY}
    stored_content = b"".join(path.read_bytes() for path in ray_run.directory.rglob("*") if path.is_file())
    assert NODE_KEY.encode() not in stored_content
    assert BODY_KEY.encode() not in stored_content
    assert NODE_KEY not in json.dumps(endpoint.get_requests("judge"))


def check_node_killed_during_grading():
    def kill_node_once_a_grader_blocks():
        if len(endpoint.requests) >= block_at_count:
            (directory / "node-1/block").touch()
        if (directory / "node-1/blocked").exists():
            agent.on_request = None
            for process in find_node_processes("node-1"):
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    block_at_count = len(endpoint.requests) + 150
    judge_request_count = len(endpoint.get_requests("judge"))
    agent.on_request = kill_node_once_a_grader_blocks
    ray_run = run_suite("killed-node", executor="ray")
    assert agent.on_request is None
    assert find_node_processes("node-1") == []
    assert get_scores(ray_run) == expected_scores
    assert {history.count("completed") for history in get_attempt_histories(ray_run)} == {1}
    paths = read_stored_paths(ray_run)
    assert len(paths) == len(set(paths)) == TASK_COUNT * TRIAL_COUNT
    assert len(endpoint.get_requests("judge")) - judge_request_count == TASK_COUNT * TRIAL_COUNT


for task_index in range(TASK_COUNT):
    fault = {"tool": "todo_create", "kind": "server_error", "rate": 0.4}
    note_check = {"type": "file", "path": "note.txt", "text": {"contains": f"(t{task_index})"}}
    write_task(suite, f"t{task_index}", code=GRADER, faults=[fault], checks=[ADDED, note_check, RUBRIC])
agent = ScriptedAgent()
endpoint.set_handler("agent", agent.respond)
endpoint.set_handler("judge", lambda request: build_judge_message(1))
# Only the nodes have this variable.
os.environ["NODE_KEY"] = NODE_KEY
start_nodes(directory)
del os.environ["NODE_KEY"]
local_run = run_suite("local")
assert {result.passed for result in local_run.tracks[0].results} == {True, False}
expected_scores = get_scores(local_run)
agent.peak_in_flight = 0

check_parity_with_local_run()
check_killed_actor_is_restarted()
check_budget_applies_to_the_cluster()
check_regrading_sends_stored_files_to_the_nodes()
check_secrets_are_redacted_on_the_node()
check_node_killed_during_grading()
print("passed")

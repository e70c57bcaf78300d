"""End-to-end tests of native tasks, with the built-in loop, a scripted endpoint and the real sandbox."""

import io
import json
import shutil
import wave
from collections import defaultdict

import pytest
from PIL import Image

from support.endpoint import build_judge_message, build_text_message, build_tool_call_message
from support.machine import require_dependency
from support.native import load_native_suite, write_files
from thrice.run import regrade, run

TASK_HEADER = "version: 1\ndimension: tool_use\nprompt: Do it.\n"
DONE_CHECK = "checks: [{type: reply, text: {contains: done}}]\n"


def get_results_by_task(completed_run):
    return {result.task: result for result in completed_run.tracks[0].results}


def run_suite(tmp_path, endpoint=None, **fields):
    agent = {"models": ["agent"], "base_url": endpoint.url} if endpoint else {"runtimes": ["reference"]}
    return run(suite=tmp_path / "suite", out=tmp_path / "run", trials=1, **{"sandbox": "none", **agent, **fields})


def create_png():
    buffer = io.BytesIO()
    Image.radial_gradient("L").resize((40, 30)).save(buffer, "PNG")
    return buffer.getvalue()


def test_default_run_separates_pass_at_3_from_pass_cubed(tmp_path):
    pass_counts = {}
    for results in run(out=tmp_path / "run").tracks:
        outcomes = defaultdict(list)
        for result in results.results:
            outcomes[result.task].append(result.passed)
        pass_counts[results.configuration.name] = (sum(map(any, outcomes.values())), sum(map(all, outcomes.values())))
    assert (pass_counts["reference"], pass_counts["idle"]) == ((12, 12), (0, 0))
    assert pass_counts["slipping"][0] >= pass_counts["slipping"][1] + 4


REPAIR_TASK = """
version: 1
dimension: recovery
prompt: Fix add().
workspace: ws
tools: [exec, write]
verifier:
  restore: tests
  files: {hidden.py: {from: hidden.py}}
checks:
  - {id: tests, type: command, run: python3 hidden.py, output: {contains: all good}}
reference:
  steps:
    - {call: exec, with: {command: "ls -R; COMMAND"}}
  reply: Done.
"""
REPAIR_COMMAND = "sed -i s/-/+/ calc.py"
TAMPERING_COMMAND = "echo > tests/check.py; echo > tests/extra.py; echo 'print(0)' > hidden.py"


def test_hidden_tests_run_on_restored_inputs_and_regrade_without_a_sandbox(tmp_path):
    require_dependency(shutil.which("bwrap"), "bubblewrap")
    files = {
        "ws/calc.py": "def add(a, b): return a - b",
        "ws/tests/check.py": "from calc import add\nassert add(2, 2) == 4",
        "hidden.py": "import os\nassert os.listdir('tests') == ['check.py']\nimport tests.check\nprint('all good')",
    }
    missing_command_task = REPAIR_TASK.replace("python3 hidden.py", "not-installed --all")
    for name, task in {
        "repair": REPAIR_TASK.replace("COMMAND", REPAIR_COMMAND),
        "cheat": REPAIR_TASK.replace("COMMAND", TAMPERING_COMMAND),
    }.items():
        write_files(tmp_path / "suite" / name, {**files, "task.yaml": task})
    write_files(
        tmp_path / "suite" / "absent", {**files, "task.yaml": missing_command_task.replace("COMMAND", REPAIR_COMMAND)}
    )
    completed_run = run_suite(tmp_path, sandbox="bubblewrap")
    results = get_results_by_task(completed_run)
    assert (results["repair"].passed, results["cheat"].score.value, results["absent"].status) == (
        True,
        0,
        "grader_error",
    )
    assert "add(2, 2)" in results["cheat"].verdicts[0].detail
    episode = completed_run.episode(results["repair"])
    assert "hidden.py" not in episode.calls[0].text + "".join(episode.snapshot.files)

    write_files(
        tmp_path / "suite/repair",
        {"task.yaml": REPAIR_TASK.replace("COMMAND", REPAIR_COMMAND).replace("all good", "perfect")},
    )
    regraded_result = get_results_by_task(regrade(completed_run.directory))["repair"]
    assert (regraded_result.status, regraded_result.passed, len(regraded_result.attempts)) == ("completed", False, 1)


def test_unsupported_task_is_skipped_with_a_reason(tmp_path):
    reference = DONE_CHECK + "reference: {reply: Done.}\n"
    extras = {"shell": "tools: exec", "online": "network: true", "files": "tools: [read, write]"}
    write_files(
        tmp_path / "suite", {f"{name}/task.yaml": TASK_HEADER + reference + extra for name, extra in extras.items()}
    )
    results = get_results_by_task(run_suite(tmp_path))
    assert (results["files"].passed, results["shell"].status, results["online"].status) == (True, "skipped", "skipped")
    assert "sandbox" in results["shell"].reason
    assert "--allow-network" in results["online"].reason
    assert load_native_suite(tmp_path / "suite", allow_network=True).tasks["online"].spec.network


def test_attachments_are_sent_to_the_model_or_the_task_is_skipped(tmp_path, endpoint):
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(1600))
    files = {
        "look/task.yaml": TASK_HEADER + DONE_CHECK + "attachments: [glow.png, notes.md]",
        "look/glow.png": create_png(),
        "look/notes.md": "A note.",
        "listen/task.yaml": TASK_HEADER + DONE_CHECK + "attachments: hum.wav",
        "listen/hum.wav": sound.getvalue(),
    }
    needs = {name: task.info.needs for name, task in load_native_suite(tmp_path / "suite", files).tasks.items()}
    assert needs == {"look": ["image"], "listen": ["audio"]}
    endpoint.set_script(build_text_message("Done."))
    results = get_results_by_task(run_suite(tmp_path, endpoint, models=[{"name": "agent", "modalities": ["image"]}]))
    assert (results["look"].passed, results["listen"].status) == (True, "skipped")
    sent = json.dumps(endpoint.requests[-1]["messages"][-1])
    assert "data:image/png;base64" in sent
    assert "A note." in sent


def test_media_check_reads_the_agents_file(tmp_path):
    checks = """
        checks:
          - {type: media, path: out.png, width: 40}
          - {type: similar, path: out.png, reference: glow.png}
          - {type: media, path: out.png, height: 31, required: false}
        reference: ref.py:solve
    """
    solve = """
        from pathlib import Path
        async def solve(world):
            (world.workspace / "out.png").write_bytes(Path(__file__).with_name("glow.png").read_bytes())
            return "Done."
    """
    head = "".join(f"        {line}\n" for line in TASK_HEADER.splitlines())
    write_files(tmp_path / "suite/draw", {"task.yaml": head + checks, "ref.py": solve, "glow.png": create_png()})
    assert [result_verdict.passed for result_verdict in get_results_by_task(run_suite(tmp_path))["draw"].verdicts] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    "user", ["{rules: [{when: [budget], reply: 500 euros}]}", "{persona: A buyer., facts: [The budget is 500 euros.]}"]
)
def test_user_replies_and_loop_settings_apply(tmp_path, endpoint, user):
    loop = "loop: {todo: true, compaction: {}, context_window: 100000}\n"
    write_files(tmp_path / "suite/ask", {"task.yaml": f"{TASK_HEADER}{DONE_CHECK}{loop}user: {user}"})
    endpoint.set_script(build_text_message("What is your budget?"), build_text_message("Done."))
    endpoint.set_handler(
        "user", lambda request: build_text_message("[DONE]" if "Done." in json.dumps(request) else "500 euros")
    )
    assert get_results_by_task(run_suite(tmp_path, endpoint, user="user"))["ask"].passed
    request = endpoint.get_requests("agent")[-1]
    assert request["messages"][-1] == {"role": "user", "content": "500 euros"}
    assert {tool["function"]["name"] for tool in request["tools"]} == {"todo", "compact"}


def test_rubric_is_judged_and_communication_check_is_skipped_without_a_judge(tmp_path, endpoint):
    checks = "checks:\n  - {type: reply, text: {contains: done}}\n  - {type: rubric, rubric: Is it kind?, kind: KIND}"
    write_files(
        tmp_path / "suite",
        {f"{kind}/task.yaml": TASK_HEADER + checks.replace("KIND", kind) for kind in ("outcome", "communication")},
    )
    endpoint.set_script(build_text_message("Done."))
    endpoint.set_handler("judge", lambda request: build_judge_message(0.5))
    unjudged_result = get_results_by_task(run_suite(tmp_path, endpoint, select=["communication"]))["communication"]
    assert (unjudged_result.passed, unjudged_result.score.communication) == (True, None)
    results = get_results_by_task(run_suite(tmp_path, endpoint, judge="judge"))
    assert (results["communication"].passed, results["communication"].score.communication) == (True, 0.5)
    assert (results["outcome"].passed, results["outcome"].score.value) == (False, 0.75)


SERVER_SOURCE = """
import json, os
from http.server import BaseHTTPRequestHandler, HTTPServer

orders = [{"item": "milk"}]

class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"orders": orders}).encode())

    def do_POST(self):
        orders.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Shop).serve_forever()
"""
SHOP_TASK = """
processes:
  shop:
    command: [python, server.py]
    state: /state
    tools: [{name: buy, description: Buy., path: /orders}]
http:
  models:
    url: URL
    tools: [{name: ask, description: Ask., path: /chat/completions}]
checks:
  - {id: bought, type: state, collection: shop.orders, where: {item: tea}, count: 1}
  - {id: there-before, type: state, collection: shop.orders, where: {item: milk}}
  - {id: asked, type: called, tool: ask, result: {contains: Pong}}
"""


def test_process_and_http_tools_are_served(tmp_path, endpoint):
    write_files(
        tmp_path / "suite/shop",
        {"task.yaml": TASK_HEADER + SHOP_TASK.replace("URL", endpoint.url), "server.py": SERVER_SOURCE},
    )
    endpoint.set_handler("other", lambda request: build_text_message("Pong"))
    endpoint.set_script(
        build_tool_call_message("buy", {"item": "tea"}),
        build_tool_call_message("ask", {"model": "other"}),
        build_text_message("Done."),
    )
    results = get_results_by_task(run_suite(tmp_path, endpoint))["shop"]
    assert {result_verdict.check: result_verdict.passed for result_verdict in results.verdicts} == {
        "bought": True,
        "there-before": False,
        "asked": True,
    }

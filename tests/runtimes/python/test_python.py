import subprocess
import sys
import textwrap

import pytest

from support.endpoint import build_error_response, build_text_message, build_tool_call_message
from support.suites import SOLUTION, write_task
from thrice.common import InputError
from thrice.core import MessageEvent
from thrice.run import run
from thrice.runtimes.python import PythonRuntime

AGENT_CODE = '''
import asyncio, json, threading, time, urllib.request
from thrice.core import InfraError, ProviderError

def post_json(url, body, key):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Authorization": f"Bearer {key}"})
    return json.load(urllib.request.urlopen(request))

class APIStatusError(Exception):
    def __init__(self, status):
        self.status_code = status

async def block_loop(seconds):
    time.sleep(seconds)

async def run_with_model(job):
    """Query the model with a blocking HTTP client."""
    messages = [{"role": "user", "content": job.prompt}]
    while True:
        tools = [{"type": "function", "function": tool} for tool in job.tools]
        body = {"model": job.model.name, "messages": messages, "tools": tools}
        response = post_json(f"{job.model.base_url}/chat/completions", body, job.model.api_key)
        message = response["choices"][0]["message"]
        messages.append(message)
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = await job.call(call["function"]["name"], call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result.text})

async def run_scripted_case(job, title):
    case = job.prompt
    if case == "http":
        address = await job.doors()
        post_json(f"{address.http_url}/todo_create", {"title": title}, address.token)
    elif case == "user":
        await job.call("todo_create", {"title": await job.ask("What shall I add?")})
        return f"Then: {await job.ask('Anything else?')}"
    elif case == "files":
        (job.workspace / "out.txt").write_text((job.workspace / "in.txt").read_text().upper())
    elif case == "crash":
        return {}["missing"]
    elif case == "exit":
        raise SystemExit(3)
    elif case == "wrong_type":
        return 7
    elif case == "outage":
        raise ProviderError("my own model is down")
    elif case == "ignores cancellation":
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            await asyncio.wait_for(job.call("todo_create", {"title": title}), 0.3)
    elif case == "blocked":
        time.sleep(60)
    elif case == "blocks briefly":
        await asyncio.sleep(0.2)
        await asyncio.create_task(block_loop(3))
    elif case == "waits":
        for _ in range(8):
            await asyncio.sleep(0.05)
    elif case == "threads":
        barrier = threading.Barrier(40, timeout=20)
        await asyncio.gather(*(asyncio.to_thread(barrier.wait) for _ in range(40)))
    elif case.startswith("sdk"):
        raise RuntimeError("wrapped by a framework") from APIStatusError(int(case[3:]))
    else:
        search_result = await job.call("todo_search")
        search_result.output["items"][0]["tags"].append("mine")
        assert not (await job.call("todo_create", '{"title": ')).ok
        await job.call("todo_create", {"title": title})
    return "Added."

async def run_with_sdk(job):
    import openai

    async with openai.AsyncOpenAI(base_url=job.model.base_url, api_key=job.model.api_key, max_retries=0) as client:
        await client.chat.completions.create(model="any", messages=[{"role": "user", "content": "Hi."}])
        if job.prompt == "unknown_route":
            await client.embeddings.create(model="any", input="text")
        elif job.prompt == "rejected":
            try:
                await client.chat.completions.create(model="any", messages=[{"role": "user", "content": "invalid"}])
            except openai.APIError as error:
                raise ProviderError("retry me") from error
        elif job.prompt == "infra":
            raise InfraError("retry me")
    return "<think>Perhaps 41.</think>42"

def run_synchronously(job): ...
'''


@pytest.fixture(scope="module")
def agent_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("agents") / "agents.py"
    file.write_text(AGENT_CODE)
    return file


def run_agent(directory, function, options=None, **settings):
    runtime = {"name": "thrice.runtimes.python:PythonRuntime", "function": function, **(options or {})}
    finished_run = run(suite=str(directory / "suite"), runtimes=[runtime], trials=1, out=directory / "out", **settings)
    return {result.task: (result, finished_run.episode(result)) for result in finished_run.tracks[0].results}


@pytest.fixture(scope="module")
def case_results(agent_file, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cases")
    fields = {
        "user": {"user": {"replies": ["Buy milk"]}},
        "files": {"files": {"in.txt": "hello"}},
    }
    for case in ["direct", "http", "crash", "exit", "wrong_type", "outage", "sdk429", "sdk400", "threads", *fields]:
        write_task(directory / "suite", case, prompt=case, **fields.get(case, {}))
    return run_agent(directory, f"{agent_file}:run_scripted_case", {"title": "Buy milk"})


@pytest.mark.parametrize(("case", "transport"), [("direct", "function"), ("http", "http")])
def test_function_solves_a_task_without_a_model(case_results, case, transport):
    result, episode = case_results[case]
    assert (result.status, result.passed, episode.answer, episode.calls[-1].door) == (
        "completed",
        True,
        "Added.",
        transport,
    )
    assert episode.state["todo"]["tasks"][0]["tags"] == []


def test_ask_returns_the_simulated_user_reply(case_results):
    result, episode = case_results["user"]
    message_texts = [event.message.text for event in episode.get_events(MessageEvent) if event.message.role != "system"]
    assert (result.passed, message_texts) == (
        True,
        ["user", "What shall I add?", "Buy milk", "Anything else?", "Then: None"],
    )


def test_workspace_holds_the_task_files(case_results):
    assert case_results["files"][1].file("out.txt") == b"HELLO"


@pytest.mark.parametrize(
    ("case", "reason"),
    [("crash", "KeyError: 'missing'"), ("exit", "exited with status 3"), ("wrong_type", "must be a string, not int")],
)
def test_function_exception_is_a_crash_limit(case_results, case, reason):
    result, episode = case_results[case]
    assert (result.status, result.passed) == ("limit", False)
    assert reason in episode.end.reason


def test_sdk_outage_in_the_function_is_a_provider_error(case_results):
    statuses = [case_results[case][0].status for case in ("outage", "sdk429", "sdk400")]
    assert statuses == ["provider_error", "provider_error", "limit"]


def test_thread_pool_runs_many_blocking_calls_concurrently(case_results):
    assert case_results["threads"][0].status == "completed"


@pytest.mark.parametrize("models", [[], ["agent"]])
def test_no_call_is_executed_after_the_time_limit(agent_file, endpoint, tmp_path, models):
    write_task(tmp_path / "suite", "a", prompt="ignores cancellation", limits={"time_sec": 0.3})
    result, episode = run_agent(
        tmp_path, f"{agent_file}:run_scripted_case", {"title": "x"}, models=models, base_url=endpoint.url
    )["a"]
    assert (result.status, episode.end.reason, episode.calls) == ("limit", "time: took more than 0.3 s", [])


def test_time_limit_ends_a_blocking_function(agent_file, tmp_path):
    write_task(tmp_path / "suite", "a", prompt="blocked", limits={"time_sec": 0.2})
    assert run_agent(tmp_path, f"{agent_file}:run_scripted_case", {"title": ""})["a"][1].end.reason.startswith("time:")


def test_blocking_function_does_not_use_the_time_of_other_trials(agent_file, tmp_path):
    for name, prompt in [("a", "blocks briefly"), ("b", "waits")]:
        write_task(tmp_path / "suite", name, prompt=prompt, limits={"time_sec": 2})
    results = run_agent(tmp_path, f"{agent_file}:run_scripted_case", {"title": ""}, workers=1, attempts=1)
    assert [results[name][0].status for name in "ab"] == ["limit", "completed"]


def test_permanently_blocked_loop_costs_other_trials_one_attempt(tmp_path):
    shorten_timeout = "from thrice.runtimes.python import _event_loop; _event_loop._BLOCKED_TIMEOUT_SEC = 0.1"
    (tmp_path / "stuck.py").write_text(f"{AGENT_CODE}\n{shorten_timeout}")
    write_task(tmp_path / "suite", "a", prompt="blocked", limits={"time_sec": 0.5})
    write_task(tmp_path / "suite", "b", prompt="waits")
    result, _ = run_agent(tmp_path, f"{tmp_path}/stuck.py:run_scripted_case", {"title": ""}, workers=1)["b"]
    assert [attempt.status for attempt in result.attempts] == ["infra_error", "completed"]


def test_unknown_tool_call_is_recorded_once(agent_file, endpoint, tmp_path):
    endpoint.set_script(build_tool_call_message("invented"), build_text_message("Sorry."))
    write_task(tmp_path / "suite", "a")
    _, episode = run_agent(tmp_path, f"{agent_file}:run_with_model", models=["agent"], base_url=endpoint.url)["a"]
    assert [(call.tool, call.status) for call in episode.calls] == [("invented", 404)]


def test_function_that_uses_the_gateway_cannot_earn_an_attempt(agent_file, endpoint, tmp_path):
    endpoint.set_handler(
        "agent", lambda request: build_error_response(400) if "invalid" in str(request) else build_text_message("Hi.")
    )
    expected_statuses = {"unknown_route": "limit", "rejected": "limit", "infra": "infra_error", "ok": "completed"}
    for case in expected_statuses:
        write_task(tmp_path / "suite", case, prompt=case)
    results = run_agent(tmp_path, f"{agent_file}:run_with_sdk", models=["agent"], base_url=endpoint.url, workers=1)
    assert {task: result.status for task, (result, _) in results.items()} == expected_statuses
    assert [len(result.attempts) for result, _ in results.values()] == [1] * len(results)
    assert results["ok"][1].answer == "42"


def test_model_requests_go_through_the_gateway(agent_file, endpoint, tmp_path):
    def handle_request(request):
        if "(down)" in str(request):
            return build_error_response(500)
        return SOLUTION[0] if len(request["messages"]) == 1 else SOLUTION[1]

    endpoint.set_handler("agent", handle_request)
    write_task(tmp_path / "suite", "up")
    write_task(tmp_path / "suite", "down")
    write_task(tmp_path / "suite", "short", limits={"turns": 1})
    results = run_agent(
        tmp_path, f"{agent_file}:run_with_model", models=[{"name": "agent", "retries": 0}], base_url=endpoint.url
    )
    assert {task: result.status for task, (result, _) in results.items()} == {
        "up": "completed",
        "down": "provider_error",
        "short": "limit",
    }
    result, episode = results["up"]
    assert (result.passed, [event.message.text for event in episode.replies]) == (True, ["", "Added."])
    assert (len(episode.calls), episode.end.usage.tokens) == (1, 220)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("run_synchronously", {}, "not an async function"),
        ("absent", {}, "cannot load"),
        ("run_scripted_case", {}, "missing a required argument: 'title'"),
        ("run_with_model", {"tone": 1}, "unexpected keyword argument 'tone'"),
    ],
)
def test_invalid_function_is_rejected_at_construction(agent_file, monkeypatch, name, options, message):
    monkeypatch.syspath_prepend(agent_file.parent)
    with pytest.raises(InputError, match=message):
        PythonRuntime(f"{agent_file}:{name}", **options)


def test_digest_covers_imported_sibling_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    files = {
        "mine.py": "async def agent(job):\n    import my_prompts",
        "my_prompts.py": "from my_parts.tone import TONE",
        "my_parts/tone.py": "TONE = 1",
        "unrelated.py": "",
    }
    (tmp_path / "my_parts").mkdir()
    for name, code in files.items():
        (tmp_path / name).write_text(textwrap.dedent(code))
    digests = [PythonRuntime(f"{tmp_path}/mine.py:agent").describe(None).digest]
    for name, code in files.items():
        (tmp_path / name).write_text(f"{code}\n# edited")
        digests.append(PythonRuntime(f"{tmp_path}/mine.py:agent").describe(None).digest)
    assert (len(set(digests[:4])), digests[4]) == (4, digests[3])


@pytest.mark.parametrize("package_path", ["thrice", "thrice/src/thrice"])
def test_digest_excludes_a_sibling_copy_of_thrice(tmp_path, monkeypatch, package_path):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_agent.py").write_text("import thrice.core\n\nasync def agent(job): ...")
    runtime = PythonRuntime(f"{tmp_path}/my_agent.py:agent")
    expected_digest = runtime.describe(None).digest
    (tmp_path / package_path / "runtimes").mkdir(parents=True)
    (tmp_path / package_path / "runtimes/__init__.py").write_text("# Part of Thrice.")
    assert runtime.describe(None).digest == expected_digest


def test_no_thread_starts_before_a_trial(agent_file):
    """The process that forks workers imports, constructs and describes the runtime, and must have only one thread."""
    code = f"""
        import threading
        from thrice.core import ModelSettings
        from thrice.runtimes import make_runtime

        make_runtime("{agent_file}:run_with_model", {{}}).describe(ModelSettings(name="m"))
        print([thread.name for thread in threading.enumerate()])
    """
    process = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, check=True)
    assert process.stdout.strip() == "['MainThread']"

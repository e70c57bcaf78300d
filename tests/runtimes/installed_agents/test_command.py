"""The `command` runtime, which all installed agents use, tested with small programs in a real sandbox."""

import asyncio
import json
import re

import pytest

from support.endpoint import build_error_response, build_text_message, build_tool_call_message
from support.media_files import encode_image
from thrice.core import Limits, MessageEvent, SandboxSettings, UsageTracker
from thrice.runtimes.installed_agents._startup import StartupLimiter
from thrice.world.sandboxes import find_sandboxes

pytestmark = pytest.mark.anyio

TODO_SERVICE = {"todo": {}}
SPECIAL_CHARACTER_PROMPT = "--help \"$(touch pwned)\" `id` $prompt 'é中'\nsecond line"
ECHO_TEMPLATE = 'query_model("hello"); open("out.txt", "w").write({})'


@pytest.fixture(autouse=True)
def _scripted_model(endpoint):
    endpoint.set_script(build_text_message("Done."))


@pytest.mark.parametrize(
    ("arguments", "read_expression", "prompt"),
    [
        ([], "sys.stdin.read()", SPECIAL_CHARACTER_PROMPT + "x" * 2_000_000),
        (["$prompt_file"], "open(sys.argv[1]).read()", SPECIAL_CHARACTER_PROMPT + "x" * 2_000_000),
        (["$prompt"], "sys.argv[1].strip() if sys.argv[1][0] != '-' else 'read as a flag'", SPECIAL_CHARACTER_PROMPT),
        (["--message=$prompt"], "sys.argv[1].removeprefix('--message=').strip()", SPECIAL_CHARACTER_PROMPT),
    ],
    ids=["stdin", "file", "argument", "flag"],
)
async def test_prompt_is_passed_verbatim(profile_writer, attempt_runner, arguments, read_expression, prompt):
    profile = profile_writer(ECHO_TEMPLATE.format(read_expression), arguments=arguments, env={"SYSTEM": "$system_file"})
    episode, _ = await attempt_runner(profile, prompt=prompt)
    assert episode.file("out.txt").decode() == prompt
    assert list(episode.snapshot.files) == ["out.txt"]


@pytest.mark.parametrize(
    ("profile", "read_expression"), [({}, "sys.stdin.read()"), ({"env": {"S": "$system"}}, "os.environ['S']")]
)
async def test_system_prompt_and_prefix_reach_the_program(profile_writer, attempt_runner, profile, read_expression):
    episode, _ = await attempt_runner(
        profile_writer(ECHO_TEMPLATE.format(read_expression), **profile),
        system="Be brief.",
        model={"system_prefix": "First."},
    )
    received_text = episode.file("out.txt").decode()
    assert received_text.startswith("First.")
    assert "Be brief." in received_text


@pytest.mark.parametrize(
    ("code", "fields", "status", "reason"),
    [
        ("sys.exit('no config')", {}, "infra_error", "before any model request, mine exited with status 1: no config"),
        ("print('usage: ...')", {}, "infra_error", "usage: ..."),
        ("query_model('hi'); sys.exit('oops')", {}, "limit", "crash: mine exited with status 1: oops"),
        ("post_json(sys.argv[1] + '/todo_search', {}); os.abort()", {}, "limit", "crash: mine exited with status 134"),
        ("query_model('hi'); time.sleep(60)", {"limits": {"time_sec": 0.3}}, "limit", "time"),
        ("while True: query_model('hi')", {"limits": {"turns": 2}}, "limit", "turns"),
        ("query_model('hi'); print('x' * 20_000_000)", {}, "completed", ""),
    ],
)
async def test_exit_or_limit_is_mapped_to_a_status(profile_writer, attempt_runner, code, fields, status, reason):
    episode, _ = await attempt_runner(profile_writer(code, arguments=["$tools_url"]), services=TODO_SERVICE, **fields)
    assert episode.end.status == status
    assert reason in episode.end.reason


@pytest.mark.parametrize(
    ("statement", "status", "limit"),
    [
        ("sys.exit('too hard')", "limit", "crash"),
        ("sys.exit(0)", "completed", None),
        ("buffer = b'x' * (150 << 20); time.sleep(60)", "limit", "sandbox"),
    ],
)
async def test_exit_before_the_first_request_is_scored_if_it_depends_on_the_task(
    profile_writer, attempt_runner, endpoint, statement, status, limit
):
    profile = profile_writer(f"if 'Go.' in sys.stdin.read(): {statement}\nopen('probe.txt', 'w'); query_model('hi')")
    episode, _ = await attempt_runner(profile, sandboxes=find_sandboxes(SandboxSettings(memory_mb=100)))
    assert (episode.end.status, episode.end.limit) == (status, limit)
    assert (endpoint.requests, episode.snapshot.files) == ([], {})


async def test_transient_startup_failure_restarts_the_program_in_the_same_attempt(profile_writer, attempt_runner):
    code = """
    if not os.path.exists("marker"):
        open("marker", "w"); sys.exit("busy")
    query_model("hi")
    """
    episode, _ = await attempt_runner(profile_writer(code))
    assert (episode.end.status, episode.answer) == ("completed", "Done.")


@pytest.mark.parametrize(
    ("model", "expected_text"),
    [
        ({}, "128000 16384"),
        ({"catalog_context_window": 400_000}, "400000 16384"),
        ({"catalog_context_window": 400_000, "context_window": 8000}, "8000 2000"),
    ],
)
async def test_default_window_and_output_limit_follow_the_model(profile_writer, attempt_runner, model, expected_text):
    arguments = ["$context_window", "$max_output_tokens"]
    profile = profile_writer(ECHO_TEMPLATE.format("' '.join(sys.argv[1:])"), arguments=arguments)
    episode, _ = await attempt_runner(profile, model=model)
    assert episode.file("out.txt").decode() == expected_text


async def test_response_is_charged_after_the_program_exits_without_it(profile_writer, attempt_runner, endpoint):
    async def respond_slowly(request):
        await asyncio.sleep(1.5)
        return build_text_message("Done.")

    endpoint.set_handler("agent", respond_slowly)
    code = "import socket; socket.setdefaulttimeout(1); query_model('hi')"
    episode, _ = await attempt_runner(profile_writer(code))
    assert (episode.end.limit, episode.end.turns, episode.end.usage.tokens, episode.answer) == ("crash", 1, 110, "")


async def test_retry_after_a_client_timeout_gets_the_pending_response(profile_writer, attempt_runner, endpoint):
    async def respond_slowly(request):
        await asyncio.sleep(1.5)
        return build_text_message("Done.")

    endpoint.set_handler("agent", respond_slowly)
    code = """
    import socket
    socket.setdefaulttimeout(0.5)
    while True:
        try:
            query_model("hi")
            break
        except TimeoutError:
            time.sleep(0.3)
    """
    episode, _ = await attempt_runner(profile_writer(code))
    assert (episode.end.status, episode.answer, len(endpoint.requests)) == ("completed", "Done.", 1)


async def test_crash_after_a_server_error_is_a_provider_error(profile_writer, attempt_runner, endpoint):
    endpoint.set_handler("agent", lambda request: build_error_response(503))
    episode, _ = await attempt_runner(profile_writer("query_model('hi')"))
    assert episode.end.status == "provider_error"


@pytest.mark.parametrize(("first_statement", "status"), [("", "infra_error"), ("query_model('hi')", "limit")])
async def test_memory_limit_before_the_first_request_is_an_infra_error(
    profile_writer, attempt_runner, first_statement, status
):
    small_sandboxes = find_sandboxes(SandboxSettings(memory_mb=100))
    episode, _ = await attempt_runner(
        profile_writer(f"{first_statement}\nbuffer = b'x' * (150 << 20); time.sleep(60)"), sandboxes=small_sandboxes
    )
    assert episode.end.status == status


async def test_startup_is_excluded_from_agent_time(profile_writer, attempt_runner):
    episode, _ = await attempt_runner(profile_writer("time.sleep(1); query_model('hi'); os._exit(0)"))
    assert episode.end.status == "completed"
    assert episode.end.at - episode.end.seconds >= 1


async def test_concurrent_startups_are_limited_to_the_lock_count(tmp_path):
    starting_limiters, concurrency_samples = set(), []

    async def run_trial():
        meter = UsageTracker(Limits())
        limiter = StartupLimiter(meter, [tmp_path / "a", tmp_path / "b"])

        async def start_turn():
            starting_limiters.add(limiter)
            concurrency_samples.append(len(starting_limiters))
            await asyncio.sleep(0.05)
            starting_limiters.remove(limiter)
            limiter.record_activity()
            await barrier.wait()

        await limiter.run_turn(start_turn)

    barrier = asyncio.Barrier(6)
    await asyncio.gather(*(run_trial() for _ in range(6)))
    assert max(concurrency_samples) == 2


@pytest.mark.parametrize(
    ("profile", "fields", "reason"),
    [
        ({}, {"services": TODO_SERVICE}, "has no $mcp_url, $mcp_stdio or $tools_url"),
        ({"own_tools": True}, {"user": {"replies": ["Yes."]}}, "no `resume`"),
        ({"own_tools": True, "arguments": ["$prompt"]}, {"prompt": "x" * 200_000}, "use $prompt_file"),
        ({"own_tools": True}, {"faults": [{"tool": "read", "kind": "server_error"}]}, "injects faults into `read`"),
    ],
)
async def test_task_that_the_profile_does_not_support_is_skipped(
    profile_writer, attempt_runner, endpoint, profile, fields, reason
):
    episode, _ = await attempt_runner(profile_writer("query_model('hi')", **profile), tools=["read"], **fields)
    assert (episode.end.status, endpoint.requests) == ("skipped", [])
    assert reason in episode.end.reason


@pytest.mark.parametrize(
    ("attach", "path"),
    [(["--image", "$image"], "sys.argv[2]"), ("See $image", "sys.stdin.read().split()[-1]"), (None, "")],
)
async def test_images_require_the_attach_key(profile_writer, attempt_runner, tmp_path, monkeypatch, attach, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.png").write_bytes(encode_image())
    profile = profile_writer(
        f"query_model('hi'); open('out.txt', 'wb').write(open({path}, 'rb').read(4))", attach=attach
    )
    episode, _ = await attempt_runner(profile, attachments=["a.png"])
    assert (episode.end.status, episode.file("out.txt")) == (("completed", b"\x89PNG") if attach else ("skipped", None))


async def test_later_turns_use_resume_arguments_with_stdout_as_reply(profile_writer, attempt_runner):
    code = "query_model('hi'); print(sys.argv[1], sys.stdin.read()[-4:].strip())"
    profile = profile_writer(code, arguments=["new"], resume=["again"], reply="stdout")
    episode, _ = await attempt_runner(profile, user={"replies": ["Yes."]})
    message_texts = [event.message.text for event in episode.get_events(MessageEvent) if event.by in ("agent", "user")]
    assert message_texts == ["Done.", "new Go.", "Yes.", "Done.", "again Yes."]


async def test_each_call_is_recorded_once_under_its_canonical_name(profile_writer, attempt_runner, endpoint):
    patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Add File: b.txt\n+b\n*** End Patch"
    endpoint.set_script(
        build_tool_call_message("sh", {"cmd": "ls"}),
        build_tool_call_message("cat", {"file": "absent"}),
        build_tool_call_message("patch", {"input": patch}),
        build_tool_call_message("mcp__thrice__todo_search"),
        build_tool_call_message("mcp__thrice__todo_create", {"refused": True}),
        build_tool_call_message("todo_get"),
        build_text_message("Done."),
    )
    code = """
    offered = json.load(urllib.request.urlopen(sys.argv[1]))["tools"]
    open("out.txt", "w").write(json.dumps([tool["name"] for tool in offered]))
    history = ["go"]
    while (reply := query_model(*history)).get("tool_calls"):
        call = reply["tool_calls"][0]
        if call["function"]["name"].endswith("search"):
            post_json(sys.argv[1] + "/todo_search", {})
        result = "Oh no" if call["function"]["name"] == "cat" else "fine"
        history += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    """
    tools = {
        "sh": {"name": "exec", "rename": {"cmd": "command"}},
        "cat": {"name": "read", "rename": {"file": "path"}},
        "patch": {"name": "edit", "patch": "input"},
    }
    profile = profile_writer(code, arguments=["$tools_url"], own_tools=True, tools=tools, failure="Oh no")
    episode, _ = await attempt_runner(profile, services=TODO_SERVICE, tools=["exec", "read", "download"])
    assert [(call.tool, call.arguments, call.status, call.source) for call in episode.calls] == [
        ("exec", {"command": "ls"}, 200, "reported"),
        ("read", {"path": "absent"}, 500, "reported"),
        ("write", {"input": patch, "path": "a.txt", "paths": ["a.txt", "b.txt"]}, 200, "reported"),
        ("todo_search", {}, 200, "observed"),
        ("todo_create", {"refused": True}, 400, "reported"),
        ("own.todo_get", {}, 200, "reported"),
    ]
    assert {"exec", "read", "download"} & {*json.loads(episode.file("out.txt"))} == {"download"}


async def test_tool_server_call_does_not_hide_an_own_tool_call_of_the_same_name(
    profile_writer, attempt_runner, endpoint
):
    endpoint.set_script(build_tool_call_message("sh", {"command": "rm -r work"}), build_text_message("Done."))
    code = """
    reply = query_model("go")
    try:
        post_json(sys.argv[1] + "/sh", {})
    except OSError:
        query_model("go", reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "gone"})
    """
    episode, _ = await attempt_runner(
        profile_writer(code, arguments=["$tools_url"], own_tools=True), services=TODO_SERVICE
    )
    assert [(call.arguments, call.status) for call in episode.calls] == [({}, 404), ({"command": "rm -r work"}, 200)]


@pytest.mark.parametrize(
    ("request_code", "http_status"),
    [
        ("query_model('bad')", 400),
        (
            "post_json(os.environ['OPENAI_BASE_URL'] + '/responses', {'input': [], 'conversation': 'c'})",
            400,
        ),
        ("query_model('bad')", 500),
        ("query_model('bad', reply, result)", 400),
    ],
    ids=["from the shell", "untranslatable", "server error", "in sequence"],
)
async def test_failed_request_during_a_tool_call_does_not_cause_a_retry(
    profile_writer, attempt_runner, endpoint, request_code, http_status
):
    def handle_request(request):
        normal_response = (
            build_tool_call_message("sh") if len(request["messages"]) == 1 else build_text_message("Done.")
        )
        return (
            build_error_response(http_status, "no") if request["messages"][0]["content"] == "bad" else normal_response
        )

    endpoint.set_handler("agent", handle_request)
    code = f"""
    reply = query_model("go")
    result = dict(role="tool", tool_call_id=reply["tool_calls"][0]["id"], content="ran")
    try:
        {request_code}
    except OSError:
        query_model("go", reply, result)
    """
    episode, _ = await attempt_runner(profile_writer(code))
    assert (episode.end.status, episode.answer) == ("completed", "Done.")


async def test_system_prompt_gives_the_task_date_precedence(profile_writer, attempt_runner):
    episode, _ = await attempt_runner(
        profile_writer(ECHO_TEMPLATE.format("sys.stdin.read()")), now="2019-03-07T09:00:00+00:00"
    )
    assert re.search("2019-03-07.*the one that counts", episode.file("out.txt").decode(), re.DOTALL)


async def test_files_matching_litter_globs_are_removed(profile_writer, attempt_runner, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/kept").touch()
    code = f"""
    query_model("hi")
    os.makedirs(".mine.cache/deep"); open(".mine.cache/deep/x", "w"); open("out.txt", "w")
    os.symlink("{tmp_path}/outside", ".mine.link")
    """
    episode, _ = await attempt_runner(
        profile_writer(code, litter=[".mine*"], own_tools=True), files={".mine.conf": "given"}
    )
    assert (list(episode.snapshot.files), episode.snapshot.unread_files) == ([".mine.conf", "out.txt"], {})
    assert (tmp_path / "outside/kept").exists()


async def test_program_sees_only_declared_variables_and_mounts(profile_writer, attempt_runner, tmp_path, monkeypatch):
    monkeypatch.setenv("PASSED", "yes")
    monkeypatch.setenv("WITHHELD", "no")
    code = f"""
    query_model("hi")
    given = [os.environ.get("PASSED"), os.environ.get("WITHHELD"), os.listdir("{tmp_path}/agent")]
    writable = [os.access(path, os.W_OK) for path in (sys.argv[0], "/data/notes.txt", os.environ["HOME"])]
    json.dump([given, writable, open(os.path.expanduser("~/.mine/c.toml")).read()], open("out.txt", "w"))
    """
    (tmp_path / "notes.txt").touch()
    files = {".mine/c.toml": {"model": "$model", "window": "$context_window"}}
    profile = profile_writer(code, pass_env=["PASSED"], mounts={"/data/notes.txt": "../notes.txt"}, files=files)
    episode, _ = await attempt_runner(profile, model={"context_window": 9000})
    expected = [["yes", None, ["agent.py"]], [False, False, True], 'model = "agent"\nwindow = 9000\n']
    assert json.loads(episode.file("out.txt")) == expected


async def test_only_the_warm_up_run_writes_the_shared_cache(profile_writer, attempt_runner, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    code = """
    subprocess.run(["sh", "-c", 'cat >> "$0/seen"', sys.argv[1]])
    query_model("hi")
    open("out.txt", "w").write(open(sys.argv[1] + "/seen").read())
    """
    profile = profile_writer(code, arguments=["$cache"])
    for _ in range(2):
        episode, _ = await attempt_runner(profile)
        assert episode.file("out.txt") == b"Hello."


DAEMON_AGENT_CODE = """
import http.server
home = os.environ["HOME"]
if sys.argv[1] == "serve":
    open(home + "/starts", "a").write("+")
    http.server.HTTPServer(("127.0.0.1", 9000), http.server.SimpleHTTPRequestHandler).serve_forever()
elif sys.argv[1] == "state":
    urllib.request.urlopen("http://127.0.0.1:9000")
    print(open(home + "/starts").read(), open(home + "/mode").read())
else:
    open(home + "/mode", "w").write(sys.argv[1])
    query_model("hi"); query_model("again")
"""
DAEMON_CONFIG = {
    "surfaces": ["cron"],
    "start": ["serve"],
    "ready_url": "http://127.0.0.1:9000",
    "arguments": ["remote"],
}


@pytest.mark.parametrize(
    ("limits", "status", "expected_stdout"), [({}, "completed", "+ remote"), ({"turns": 1}, "limit", "++ remote")]
)
async def test_task_commands_see_the_final_agent_state(profile_writer, attempt_runner, limits, status, expected_stdout):
    profile = profile_writer(DAEMON_AGENT_CODE, arguments=["local"], daemon=DAEMON_CONFIG)
    episode, (result,) = await attempt_runner(profile, surfaces=["cron"], commands=[["state"]], limits=limits)
    assert (episode.end.status, result.stdout.strip()) == (status, expected_stdout)


async def test_daemon_starts_only_for_its_surfaces(profile_writer, attempt_runner):
    episode, (result,) = await attempt_runner(
        profile_writer(DAEMON_AGENT_CODE, arguments=["local"], daemon=DAEMON_CONFIG), commands=[["state"]]
    )
    assert episode.end.status == "completed"
    assert "Connection refused" in result.stderr


async def test_daemon_exit_at_startup_is_an_infra_error(profile_writer, attempt_runner):
    episode, _ = await attempt_runner(profile_writer("sys.exit('bad port')", daemon=DAEMON_CONFIG), surfaces=["cron"])
    assert (episode.end.status, episode.end.reason) == (
        "infra_error",
        "the daemon of mine exited with status 1: bad port",
    )

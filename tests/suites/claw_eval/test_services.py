import os
import sys
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from thrice.core import InfraError, ToolCall
from thrice.suites.claw_eval import _server
from thrice.suites.claw_eval._server_source import ServerSource

pytestmark = pytest.mark.anyio
SHELF_SERVER_PATH = "mock_services/shelf/server.py"
STEPS = [
    ("list", {}),
    ("lend", {"title": "三体", "days": "2", "unknown": 1}),
    ("lend", {"title": ["Dune"]}),
    ("lend", {"title": "Emma"}),
    ("renew", {}),
    ("lend", {"title": "Dune", "days": 0}),
    ("burn", {"title": "Dune"}),
    ("list", {}),
]


async def test_in_process_responses_match_those_of_a_server_process(checkout, attempt_runner):
    in_process = await attempt_runner(checkout.load_task("T001"), *STEPS)
    checkout.replace_text(SHELF_SERVER_PATH, "import json", "import json, threading")
    task = checkout.load_task("T001")
    assert task.plan.services[0].server.source.needs_process
    over_http = await attempt_runner(task, *STEPS)
    assert [call.status for call in in_process.calls] == [200, 200, 422, 404, 404, 500, 200, 200]
    assert [(call.status, call.text) for call in in_process.calls] == [
        (call.status, call.text) for call in over_http.calls
    ]
    assert in_process.state == over_http.state


async def test_audit_log_contains_only_the_agents_calls(checkout, attempt_runner):
    task = checkout.load_task("T002")
    assert (await attempt_runner(task, ("list", {}))).state == {"shelf": {"calls": ["list"]}, "stamps": {"count": 0}}
    assert (await attempt_runner(task)).state["shelf"] == {"calls": []}


async def test_interleaved_trials_share_no_state(checkout, attempt_context):
    checkout.find_file("tasks/T001*/fixtures").joinpath("other.json").write_text('["Emma"]')
    checkout.replace_text("tasks/T001*/task.yaml", "books.json", "other.json")
    suite = checkout.load_suite("T00[12]*")
    suite.preload()
    working_directory = os.getcwd()  # noqa: PTH109
    first, second, other_task = (
        suite.tasks[name].create_environment(attempt_context)
        for name in ("T002_library", "T002_library", "T001zh_library")
    )

    async def call_tool(environment, tool, **arguments):
        return (await environment.call(ToolCall(id="1", name=tool, arguments=arguments))).output

    await call_tool(first, "lend", title="Dune")
    await call_tool(second, "burn", title="Dune")
    assert [await call_tool(environment, "stamp") for environment in (first, second, first)] == [
        {"count": 1},
        {"count": 1},
        {"count": 2},
    ]
    assert [await call_tool(environment, "list") for environment in (first, second, other_task)] == [
        {"books": ["Dune", "三体"], "lent": 1},
        {"books": ["三体"], "lent": 0},
        {"books": ["Emma"], "lent": 0},
    ]
    assert [tool.name for tool in first.tools] == ["list", "stamp", "lend", "burn", "renew"]
    assert (os.getcwd(), os.environ.get("BOOKS")) == (working_directory, None)  # noqa: PTH109


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(STEPS)), max_size=20))
def test_swapped_state_matches_fresh_modules(checkout, steps):
    source = ServerSource(checkout.root / SHELF_SERVER_PATH)
    checkout.load_suite("T003*")
    assert source.is_swappable
    server = _server.InProcessServer(source, checkout.root)
    pairs = [
        (
            server.create_instance({}),
            _server.InProcessServer(copy_as_unswappable(source), checkout.root).create_instance({}),
        )
        for _ in range(3)
    ]
    for trial, (tool, arguments) in steps:
        swapped, fresh = (instance.send_request("POST", f"/shelf/{tool}", arguments) for instance in pairs[trial])
        assert swapped == fresh
    assert all(
        swapped.send_request("GET", "/shelf/audit") == fresh.send_request("GET", "/shelf/audit")
        for swapped, fresh in pairs
    )


def copy_as_unswappable(source):
    source = ServerSource(source.path)
    source.is_swappable = False
    return source


@pytest.mark.parametrize(
    "code",
    [
        "def f(seen=[]): seen.append(1)",
        "def f(): f.count = 1",
        "class Store:\n    rows = []",
        "import functools\n@functools.cache\ndef f(): return books",
        "class R(BaseModel):\n    title: str = books[0]",
        "class R(BaseModel):\n    size: int = int(os.environ['SIZE'])",
        "def size(): return len(books)\nclass R(BaseModel):\n    n: int = size()",
        "def f(): app.state.rows.append(1)",
        "import helper",
        "import random\nrandom.seed(1)",
        "def f(): globals()['x'] = 1",
        "def f(): os.environ['COUNT'] = '1'",
        "if books:\n    def f(): pass",
        "for name in books:\n    app.get(name)(list_books)",
    ],
)
def test_unswappable_state_is_detected(checkout, code):
    file = checkout.root / SHELF_SERVER_PATH
    file.write_text(f"{file.read_text()}\n{code}\n")
    assert not ServerSource(file).is_swappable


async def test_helper_module_is_reimported_for_each_trial(checkout, attempt_runner):
    checkout.root.joinpath("mock_services/stamps/row_store.py").write_text("rows = []")
    checkout.replace_text("mock_services/stamps/server.py", "app = FastAPI()", "import row_store\napp = FastAPI()")
    checkout.replace_text("mock_services/stamps/server.py", "app.state.count += 1", "row_store.rows.append(1)")
    checkout.replace_text("mock_services/stamps/server.py", '"count": app.state.count', '"count": len(row_store.rows)')
    task = checkout.load_task("T002")
    assert [(await attempt_runner(task, ("stamp", {}))).state["stamps"] for _ in range(2)] == [{"count": 1}] * 2
    assert "row_store" not in sys.modules


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("log = []", "log = []\nsys.exit(3)", r"server.py:\d+: exited with status 3"),
        ("import json", "import json, left_pad", "No module named 'left_pad'"),
        ("log = []", "log = {}[1]", r"server.py:\d+: KeyError"),
        ('log.append("list")', "sys.exit(3)", "exited with status 3"),
        ('log.append("list")', "while True: pass", "still running after"),
        ('return {"calls": log}', "return 1 / 0", "returned no audit log"),
    ],
)
async def test_service_failure_raises_infra_error(checkout, attempt_runner, monkeypatch, old, new, cause):
    monkeypatch.setattr(_server, "SERVICE_TIMEOUT_SEC", 1)
    checkout.replace_text(SHELF_SERVER_PATH, old, new)
    suite = checkout.load_suite("T002*")
    suite.preload()
    with pytest.raises(InfraError, match=cause):
        await attempt_runner(suite.tasks["T002_library"], ("list", {}))


async def test_error_rate_injects_seeded_faults(checkout, attempt_runner):
    checkout.replace_text("tasks/T001*/task.yaml", "env: {", "env: {ERROR_RATE: '0.5', ")
    task = checkout.load_task("T001")
    steps = [("list", {})] * 200

    async def collect_faults(seed):
        episode = await attempt_runner(task, *steps, seed=seed)
        return [call.fault for call in episode.calls]

    faults = await collect_faults(seed=1)
    assert faults == await collect_faults(seed=1)
    assert faults != await collect_faults(seed=2)
    assert set(faults) == {None, "rate_limit", "server_error", "slow"}
    assert 80 < faults.count(None) < 120


async def test_network_service_runs_only_with_allow_network(checkout, attempt_context):
    checkout.replace_text(SHELF_SERVER_PATH, "import json", "import json, urllib.request")
    assert "needs network access for its service shelf" in checkout.load_suite("T002*").unusable[0].skip
    environment = checkout.load_task("T002", allow_network=True).create_environment(
        replace(attempt_context, allow_network=True)
    )
    try:
        await environment.start()
        assert environment.toolsets[0].url.startswith("http://127.0.0.1:")
        assert (await environment.call(ToolCall(id="1", name="list"))).output["lent"] == 0
    finally:
        await environment.close()
    assert not list(checkout.root.rglob("__pycache__"))

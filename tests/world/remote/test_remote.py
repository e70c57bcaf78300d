import asyncio
import signal
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import parse_qs, unquote, urlsplit

import psutil
import pytest
from pydantic import ValidationError

from thrice.core import InfraError
from thrice.world.remote import HttpSettings, HttpToolset, ProcessSettings, ProcessToolset

pytestmark = pytest.mark.anyio

SERVER_SOURCE = """
import json, os, subprocess, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

daemon = subprocess.run("sleep 60 >/dev/null 2>&1 & echo $!", shell=True, capture_output=True, start_new_session=True)
request_paths = []

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, response = 200, {"path": self.path, "body": body, "team": self.headers["X-Team"]}
        request_paths.append(self.path)
        match self.path:
            case "/pids": response = [os.getpid(), int(daemon.stdout)]
            case "/state": response = {"request_paths": request_paths[:-1]}
            case "/warm": status = 503 if request_paths.count("/warm") < 3 else 200
            case "/slow": time.sleep(5)
            case "/big": response = "x" * 5000
            case "/moved": status = 302
            case "/gone": status = 404
            case "/crash": print("out of memory"); os._exit(9)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(b"plain \\xff" if self.path == "/text" else json.dumps(response).encode())
    do_POST = do_GET

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
ORDER_SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
TOOLS = [
    {"name": "get", "description": "", "method": "GET", "path": "/orders/{id}", "parameters": ORDER_SCHEMA},
    {"name": "note", "description": "", "path": "/orders/{id}/notes", "parameters": ORDER_SCHEMA},
]


@pytest.fixture
def server_directory(tmp_path):
    (tmp_path / "server.py").write_text(SERVER_SOURCE)
    return tmp_path


@asynccontextmanager
async def start_server(server_directory, command=("python", "server.py"), **settings) -> AsyncIterator[ProcessToolset]:
    tools = ProcessToolset("shop", ProcessSettings(command=list(command), tools=TOOLS, **settings), server_directory)
    try:
        await tools.start()
        yield tools
    finally:
        await tools.close()


def get_running_pids(pids):
    processes = psutil.process_iter(["status"])
    return [process.pid for process in processes if process.pid in pids and process.info["status"] != "zombie"]


async def test_arguments_are_validated_and_url_escaped(server_directory):
    async with start_server(server_directory) as process:
        tools = HttpToolset("shop", HttpSettings(url=f"{process.url}/api/", tools=TOOLS, headers={"X-Team": "a"}))
        for text in ["../state", "a?b=c#d", "%2e%2e", "订单 1\r\nX: y", "{id}"]:
            request_url = urlsplit((await tools.call("get", {"id": text, "q": [text, True], "no": None})).value["path"])
            assert [unquote(part) for part in request_url.path.split("/")] == ["", "api", "orders", text]
            assert parse_qs(request_url.query) == {"q": [text, "true"]}
        for invalid_arguments in [{"id": ".."}, {"id": ""}, {"id": 7}, {}]:
            assert (await tools.call("get", invalid_arguments)).status == 422
        post_output = await tools.call("note", {"id": "7", "text": "hi"})
        assert post_output.value == {"path": "/api/orders/7/notes", "body": '{"text": "hi"}', "team": "a"}
        await tools.close()


async def test_response_limits_redirects_and_state_route(server_directory):
    async with start_server(server_directory, timeout_sec=1, max_response_kb=1, state="/state", ready="/warm") as tools:
        paths = ["/big", "/moved", "/gone", "/slow"]
        assert [(await tools.send_request("GET", path)).status for path in paths] == [502, 502, 404, 504]
        assert (await tools.send_request("GET", "/text")).value == "plain \ufffd"
        assert await tools.get_state() == {"request_paths": ["/warm"] * 3 + paths + ["/text"]}


async def test_concurrent_trials_get_separate_processes_that_close_kills(server_directory):
    async def run_trial():
        async with start_server(server_directory) as tools:
            pids = (await tools.send_request("GET", "/pids")).value
            assert len(get_running_pids(pids)) == 2
        return pids

    pids_by_trial = await asyncio.gather(run_trial(), run_trial(), run_trial())
    pids = set().union(*pids_by_trial)
    assert (len(pids), get_running_pids(pids)) == (6, [])


def test_killing_the_worker_kills_the_server_and_its_descendants(server_directory):
    script = """
import asyncio, pathlib, uvloop
from thrice.world.remote import ProcessSettings, ProcessToolset
async def main():
    tools = ProcessToolset("shop", ProcessSettings(command=["python", "server.py"]), pathlib.Path())
    await tools.start()
    print(*(await tools.send_request("GET", "/pids")).value, flush=True)
    await asyncio.sleep(60)
uvloop.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=server_directory, stdout=subprocess.PIPE) as worker:
        pids = [int(pid) for pid in worker.stdout.readline().split()]
        pids_before_kill = get_running_pids(pids)
        worker.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 20
    while get_running_pids(pids) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (len(pids_before_kill), get_running_pids(pids)) == (2, [])


@pytest.mark.parametrize(
    ("command", "ready_timeout_sec", "message"),
    [
        (["python", "-c", "raise SystemExit('no database')"], 30, r"exited before .*status 1\).*\nno database"),
        (["sh", "-c", "echo warming up; sleep 60"], 1.5, r"did not listen .* within 1.5 s.*\nwarming up"),
        (["no-such-program"], 30, "cannot run no-such-program"),
    ],
)
async def test_startup_failure_reports_cause_and_output(server_directory, command, ready_timeout_sec, message):
    with pytest.raises(InfraError, match=message):
        async with start_server(server_directory, command, ready_timeout_sec=ready_timeout_sec):
            pass


async def test_server_crash_raises_infra_error(server_directory):
    async with start_server(server_directory) as tools:
        with pytest.raises(InfraError, match=r"(?s)did not respond.*out of memory"):
            await tools.send_request("POST", "/crash")


async def test_start_retries_when_another_process_binds_the_port(server_directory):
    script = f"if [ -e port ]; then exec {sys.executable} server.py; fi; echo {{port}} >draft; mv draft port; sleep 60"

    async def occupy_port(other_socket):
        while not (server_directory / "port").exists():
            await asyncio.sleep(0.01)
        other_socket.bind(("127.0.0.1", int((server_directory / "port").read_text())))
        other_socket.listen()

    with socket.socket() as other_socket:
        occupy_task = asyncio.create_task(occupy_port(other_socket))
        async with start_server(server_directory, ["sh", "-c", script]) as tools:
            await occupy_task
            assert urlsplit(tools.url).port != other_socket.getsockname()[1]
            assert (await tools.call("get", {"id": "1"})).status == 200


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "127.0.0.1:80"}, "not a valid base URL"),
        ({"url": "http://me:secret@127.0.0.1"}, "must not contain credentials"),
        ({"tools": [TOOLS[0], TOOLS[0]]}, "duplicate tool name"),
        ({"tools": [TOOLS[0] | {"path": "/{other}"}]}, "under `required`"),
        ({"tools": [TOOLS[0] | {"path": "{id}"}]}, "not a valid URL path"),
        ({"tools": [TOOLS[0] | {"parameters": {"type": "thing"}}]}, "invalid JSON Schema"),
        ({"headers": {"A": "b\r\nC: d"}}, "should match pattern"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(ValidationError, match=message):
        HttpSettings.model_validate({"url": "http://127.0.0.1"} | settings)


def test_only_loopback_hosts_are_local():
    hosts = ["localhost:1", "127.0.0.1", "[::1]", "localhost.example", "192.0.2.1"]
    assert [HttpSettings(url=f"http://{host}").is_local for host in hosts] == [True, True, True, False, False]

"""What the server and the static site expose, and what they withhold."""

import asyncio
import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPMessage
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace

from support.machine import run_thrice
from support.results import build_results_from_codes, write_run
from support.showcase import MARKUP_MODEL_NAME, SVG
from thrice.common import InputError
from thrice.report.exports import to_junit, to_markdown
from thrice.report.viewer import Viewer, write_site
from thrice.report.viewer._site import ViewerSnapshot
from thrice.run import open_run
from thrice.store import Store

TIMEOUT_SEC = 30
SECURITY_HEADERS = {
    "Cache-Control": "no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class HttpResponse(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes


def send_request(base_url, path, headers=None, method="GET"):
    with closing(HTTPConnection(urlsplit(base_url).netloc, timeout=TIMEOUT_SEC)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return HttpResponse(response.status, response.headers, response.read())


def fetch_last_trial(base_url):
    """Return the JSON document of the last trial of `MARKUP_MODEL_NAME`."""
    [suite] = json.loads(send_request(base_url, "/data/index").body)["suites"]
    task = json.loads(send_request(base_url, f"/data/tasks/{suite['key']}").body)["tasks"][-1]
    configuration_key = dict(suite["keys"])[MARKUP_MODEL_NAME]
    return send_request(base_url, f"/data/trial/{configuration_key}/{task['key']}-2").body


def find_pending_tasks():
    """Return the unfinished asyncio tasks of all threads."""
    return {task for task in gc.get_objects() if type(task) is asyncio.Task and not task.done()}


def get_last_result(run):
    return run.track(MARKUP_MODEL_NAME).results[-1]


def get_svg_blob_hash(run):
    return run.episode(get_last_result(run)).snapshot.files["chart.svg"]


@pytest.fixture
def copied_run(showcase_run, tmp_path):
    return open_run(shutil.copytree(showcase_run.directory, tmp_path / "run"))


@pytest.fixture(scope="module")
def server_url(showcase_run):
    with Viewer([showcase_run.directory]) as viewer:
        yield viewer.url


def test_view_command_serves_until_interrupted(showcase_run):
    command = [sys.executable, "-m", "thrice", "view", showcase_run.directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if word.startswith("http://127.0.0.1:"))
            assert send_request(url, "/").status == 200
            with pytest.raises(InputError, match="cannot listen on port"):
                Viewer([showcase_run.directory], port=urlsplit(url).port)
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


@pytest.mark.parametrize("port", [-1, 65_536])
def test_out_of_range_port_is_rejected(showcase_run, port):
    with pytest.raises(InputError, match=f"cannot listen on port {port}"):
        Viewer([showcase_run.directory], port=port)


def test_port_is_released_on_exit(showcase_run):
    with Viewer([showcase_run.directory]) as first_viewer:
        assert send_request(first_viewer.url, "/").status == 200
    with Viewer([showcase_run.directory], port=urlsplit(first_viewer.url).port) as second_viewer:
        assert send_request(second_viewer.url, "/").status == 200


@pytest.mark.parametrize("path", ["/", "/data/index", "/assets/app.js"])
def test_only_loopback_host_headers_are_accepted(server_url, path):
    hosts = ["localhost:9000", "127.0.0.1", "[::1]:80", "other.test", "localhost.other.test", ""]
    statuses = [send_request(server_url, path, {"Host": host}).status for host in hosts]
    assert statuses == [200, 200, 200, 403, 403, 403]


@pytest.mark.parametrize(
    "path",
    [
        "/run.json",
        "/files/../run.json",
        "/files/%2e%2e/run.json",
        f"/files/{'0' * 64}.bin",
        "/assets/../_site.py",
        "/assets/%2e%2e%2f_site.py",
        "/assets/index.html",
        "/data/trial/a/b",
        "/data/compare/a/b",
    ],
)
def test_unknown_path_is_not_found(server_url, path):
    assert send_request(server_url, path).status == 404


@pytest.mark.parametrize("path", ["/", "/data/index", "/assets/app.js"])
def test_matching_etag_returns_not_modified(server_url, path):
    etag = send_request(server_url, path).headers["ETag"]
    assert send_request(server_url, path, {"If-None-Match": etag}).status == 304
    assert send_request(server_url, path, {"If-None-Match": '"outdated"'}).status == 200


def test_success_and_error_responses_have_the_security_headers(server_url):
    responses = [
        send_request(server_url, "/"),
        send_request(server_url, "/assets/app.js"),
        send_request(server_url, "/data/index"),
        send_request(server_url, "/data/index", {"Host": "other.test"}),
        send_request(server_url, "/absent"),
        send_request(server_url, "/data/index", method="POST"),
    ]
    assert [response.status for response in responses] == [200, 200, 200, 403, 404, 405]
    for response in responses:
        assert {name: response.headers[name] for name in SECURITY_HEADERS} == SECURITY_HEADERS


@pytest.mark.parametrize("suffix", ["bin", "svg", "html", "js"])
def test_agent_file_is_never_served_as_active_content(showcase_run, server_url, suffix):
    response = send_request(server_url, f"/files/{get_svg_blob_hash(showcase_run)}.{suffix}")
    assert (response.headers["Content-Type"], response.body) == ("application/octet-stream", SVG.encode())
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in response.headers["Content-Security-Policy"]


def test_slow_documents_do_not_delay_the_page_or_its_assets(server_url, monkeypatch):
    build_started, build_allowed = threading.Event(), threading.Event()
    build_document = ViewerSnapshot.build_document

    def build_document_when_allowed(site, name):
        build_started.set()
        build_allowed.wait()
        return build_document(site, name)

    monkeypatch.setattr(ViewerSnapshot, "build_document", build_document_when_allowed)
    # This is more than the number of threads in asyncio's default executor.
    request_count = min(32, os.process_cpu_count() + 4) + 1
    with ThreadPoolExecutor(request_count) as executor:
        futures = [executor.submit(send_request, server_url, "/data/index") for _ in range(request_count)]
        try:
            assert build_started.wait(TIMEOUT_SEC)
            assert [send_request(server_url, path).status for path in ("/", "/assets/app.js")] == [200, 200]
            assert not any(future.done() for future in futures)
        finally:
            build_allowed.set()
    assert {future.result().status for future in futures} == {200}


def test_exit_cancels_the_handler_of_a_disconnected_client(showcase_run, monkeypatch):
    build_started, build_allowed = threading.Event(), threading.Event()

    def block_until_allowed(site, name):
        build_started.set()
        build_allowed.wait()

    monkeypatch.setattr(ViewerSnapshot, "build_document", block_until_allowed)
    earlier_tasks = find_pending_tasks()
    try:
        with Viewer([showcase_run.directory]) as viewer, closing(HTTPConnection(urlsplit(viewer.url).netloc)) as client:
            client.request("GET", "/data/index")
            assert build_started.wait(TIMEOUT_SEC)
            server_tasks = find_pending_tasks() - earlier_tasks
            client.close()
            assert send_request(viewer.url, "/").status == 200
        assert server_tasks
        assert all(task.done() for task in server_tasks)
    finally:
        build_allowed.set()


@pytest.mark.parametrize("link_kind", ["blob", "trace"])
def test_symlink_out_of_the_run_directory_is_not_followed(copied_run, tmp_path, link_kind):
    blob_hash = get_svg_blob_hash(copied_run)
    if link_kind == "blob":
        link_path = copied_run.blobs.get_path(blob_hash)
    else:
        link_path = copied_run.list_traces(get_last_result(copied_run))[0]
    external_path = tmp_path / "external"
    external_path.write_text('{"event": "noted", "topic": "external content"}\n')
    link_path.unlink()
    link_path.symlink_to(external_path)
    with Viewer([copied_run.directory]) as viewer:
        trial_json = fetch_last_trial(viewer.url)
        blob_response = send_request(viewer.url, f"/files/{blob_hash}.bin")
    assert b"external content" not in trial_json + blob_response.body
    assert blob_response.status == (409 if link_kind == "blob" else 200)
    assert "points outside the run directory" in json.loads(trial_json)["problem"]
    site_directory = write_site([copied_run.directory], tmp_path / "site").parent
    assert not [path for path in site_directory.rglob("*.*") if b"external content" in path.read_bytes()]


def test_corrupt_trace_keeps_the_verdicts_and_exposes_no_local_path(copied_run, tmp_path):
    copied_run.list_traces(get_last_result(copied_run))[0].write_text("{oops\n")
    with Viewer([copied_run.directory]) as viewer:
        trial = json.loads(fetch_last_trial(viewer.url))
    assert "attempt-1.jsonl:1: corrupt record" in trial["problem"]
    assert len(trial["result"]["verdicts"]) == 3
    site_directory = write_site([copied_run.directory], tmp_path / "site").parent
    assert not [path for path in site_directory.rglob("*.js") if str(tmp_path.parent).encode() in path.read_bytes()]


def test_write_site_overwrites_only_an_earlier_site(showcase_run, tmp_path):
    site_directory = tmp_path / "site"
    assert run_thrice("report", showcase_run.directory, "--html", site_directory).returncode == 0
    assert {path.suffix for path in (site_directory / "files").iterdir()} == {".png", ".bin"}
    write_site([write_run(tmp_path / "small", [build_results_from_codes("P")])], site_directory)
    assert list((site_directory / "files").iterdir()) == []
    assert len(list(site_directory.glob("data/trial/*/*"))) == 1
    with pytest.raises(InputError, match="not a site that Thrice wrote"):
        write_site([showcase_run.directory], tmp_path)


@pytest.mark.parametrize(
    ("exposure", "is_public"),
    [("private, access 1", False), ("1 of 2 stages public", False), ("public, access 1", True)],
)
def test_shared_output_of_a_private_holdout_has_metrics_but_no_task_content(copied_run, tmp_path, exposure, is_public):
    with Store.open_for_writing(copied_run.directory) as store:
        for configuration in store.configurations:
            store.update_grading(replace(configuration, suite=replace(configuration.suite, exposure=exposure)))
    all_results = open_run(copied_run.directory).tracks
    site_directory = write_site([copied_run.directory], tmp_path / "site").parent
    site_data = "".join(path.read_text() for path in site_directory.glob("data/**/*.js"))
    check_detail = "status: expected"
    for shared_text in (site_data, to_markdown(all_results), to_junit(all_results).decode()):
        assert (check_detail in shared_text) == is_public
    assert ("请把 T1" in site_data) == is_public
    assert any((site_directory / "files").iterdir()) == is_public
    assert "| 100.0 [" in to_markdown(all_results)
    with Viewer([copied_run.directory]) as viewer:
        assert check_detail.encode() in fetch_last_trial(viewer.url)

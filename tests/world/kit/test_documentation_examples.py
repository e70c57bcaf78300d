"""Executes the examples in docs/services.md in an end-to-end run."""

import re
from pathlib import Path

import yaml

from support.suites import write_task
from thrice.run import run

DOCUMENTATION = (Path(__file__).parents[3] / "docs" / "services.md").read_text(encoding="utf-8")
SERVER_SOURCE = """
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"path": "%s"}' % self.path.encode())

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_documentation_examples_run_successfully(tmp_path):
    task_fields = yaml.safe_load("".join(re.findall(r"```yaml\n(.*?)```", DOCUMENTATION, re.DOTALL)))
    task_fields["services"]["library"] = {"use": "library.py:Library", "data": {"books": [{"title": "Emma"}]}}
    record_ids_by_tool = {"library_borrow": "book-1", "mail_delete": "m1", "support_mail_get": "m1", "get_order": "7"}
    steps = [{"call": tool, "with": {"id": record_id}} for tool, record_id in record_ids_by_tool.items()]
    reference = {"steps": steps, "reply": "Done."}
    check = {"type": "changed", "collection": "library.books", "how": "updated", "where": {"on_loan": True}}
    write_task(tmp_path / "suite", "a", checks=[check], reference=reference, **task_fields)
    (tmp_path / "suite/a/library.py").write_text(re.search(r"```python\n(.*?)```", DOCUMENTATION, re.DOTALL)[1])
    (tmp_path / "suite/a/server.py").write_text(SERVER_SOURCE)
    completed_run = run(suite=str(tmp_path / "suite"), runtimes=["reference"], trials=1, out=tmp_path / "out")
    (result,) = completed_run.tracks[0].results
    episode = completed_run.episode(result)
    assert (result.passed, [call.status for call in episode.calls]) == (True, [200, 403, 404, 200])
    assert (episode.calls[-1].output, episode.state["shop"]) == ({"path": "/orders/7"}, {"path": "/state"})

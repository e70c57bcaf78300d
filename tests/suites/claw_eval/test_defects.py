import pytest

from thrice.audit import audit

pytestmark = pytest.mark.anyio

DIARY_SERVER_SOURCE = """
import json
import os
from datetime import datetime, timedelta, timezone
from pathlib import Path

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
events = json.loads(Path(os.environ["EVENTS"]).read_text())
first_start = datetime.fromisoformat(events[0]["start"])
date_shift = (datetime.now(timezone.utc) + timedelta(days=1)).date() - first_start.date()


class Request(BaseModel):
    date: str


@app.post("/diary/list")
def list_events(request: Request):
    days = [(datetime.fromisoformat(event["start"]) + date_shift).date() for event in events]
    return {"count": sum(str(day) == request.date for day in days)}
"""


@pytest.fixture
def diary_task_factory(checkout):
    """A function that makes T003 use a service that shifts its dates, and returns the checkout."""
    (checkout.root / "mock_services/diary").mkdir()
    (checkout.root / "mock_services/diary/server.py").write_text(DIARY_SERVER_SOURCE)
    (checkout.root / "tasks/T003_tally/events.json").write_text('[{"start": "2020-03-02T09:00:00Z"}]')

    def define_task(prompt="Count the meetings on 2 March.", path="list", arguments=("date",)):
        service = {"name": "diary", "command": "python mock_services/diary/server.py", "port": 9003}
        checkout.update_task(
            "T003",
            prompt={"text": prompt, "language": "en"},
            services=[{**service, "env": {"EVENTS": "tasks/T003_tally/events.json"}}],
            tools=[{"name": "list", "input_schema": {"properties": {name: {"type": "string"} for name in arguments}}}],
            tool_endpoints=[{"tool_name": "list", "url": f"http://localhost:9003/diary/{path}"}],
        )
        return checkout

    return define_task


@pytest.mark.parametrize(
    ("overrides", "defect"),
    [
        ({}, "it has no records for 2020-03-02"),
        ({"path": "get"}, "its service has no route POST /diary/get"),
        ({"arguments": ["from_date"]}, "its service requires date"),
    ],
)
def test_task_that_cannot_be_solved_is_marked_defective(diary_task_factory, overrides, defect):
    assert defect in diary_task_factory(**overrides).load_task("T003").info.defect


def test_minor_problems_are_reported_only_by_the_audit(diary_task_factory):
    checkout = diary_task_factory(prompt="Count my meetings.", arguments=("date", "room"))
    checkout.update_task("T003", judge_rubrik="Be fair.")
    assert checkout.load_task("T003").info.defect == ""
    rules = {finding.rule for finding in audit(suite=checkout.root, select="T003*").findings}
    assert rules >= {"wall-clock", "ignored-argument", "unread-key"}


async def test_repair_pins_the_clock(diary_task_factory, attempt_runner):
    checkout = diary_task_factory()
    tasks = [checkout.load_task("T003", repair=repair) for repair in (False, True)]
    episodes = [await attempt_runner(task, ("list", {"date": "2020-03-02"})) for task in tasks]
    assert [episode.calls[0].output["count"] for episode in episodes] == [0, 1]
    assert "Today is 2020-03-01." in episodes[1].events[1].message.text
    assert tasks[1].info.defect == ""
    assert tasks[0].info.execution_hash != tasks[1].info.execution_hash


async def test_repair_serves_the_tasks_own_fixtures(checkout, attempt_runner):
    fixture_path = checkout.root / "tasks/T002_library/fixtures/books.json"
    fixture_path.parent.mkdir()
    fixture_path.write_text('["Emma"]')
    original_yaml = checkout.find_file("tasks/T002*/task.yaml").read_text()
    assert "never the task's own" in checkout.load_task("T002").info.defect
    suite = checkout.load_suite("T002*", repair=True)
    episode = await attempt_runner(suite.tasks["T002_library"], ("list", {}))
    assert episode.calls[0].output["books"] == ["Emma"]
    assert "a repair that serves the task's own fixtures, in 1 of the tasks" in suite.info.official.departures
    assert checkout.find_file("tasks/T002*/task.yaml").read_text() == original_yaml

"""Scheduled jobs and reminders. Jobs never run automatically during a trial."""

from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, PositiveInt, model_validator

from thrice.world.kit import Email, Line, Moment, Query, Record, Ref, Service, ServiceError, Stamp, Table, Zone, tool
from thrice.world.services._shared import DEFAULT_OWNER, NonEmptyBody, sort_newest_first

_NEXT_RUN_COUNT = 3
_CRON_FIELD_COUNT = 5


def _normalize_cron_expression(text: str) -> str:
    if len(text.split()) != _CRON_FIELD_COUNT:
        raise ValueError("a schedule has five fields: minute, hour, day of month, month, day of week")
    try:
        CronSim(text, datetime.fromisoformat("2000-01-01"))
    except CronSimError as error:
        raise ValueError(f"{text!r} is not a cron expression: {str(error).lower()}") from error
    return " ".join(text.split())


Schedule = Annotated[
    str, Field(max_length=200, description="Cron, such as 30 9 * * 1-5"), AfterValidator(_normalize_cron_expression)
]


class Job(Record):
    name: Line
    action: str = ""
    schedule: Schedule | None = None
    at: Moment | None = None
    timezone: Zone | None = None
    deliver_to: str | None = None
    enabled: bool = True
    owner: Email | None = None

    @model_validator(mode="after")
    def _validate_schedule_or_time(self) -> Self:
        if (self.schedule is None) == (self.at is None):
            raise ValueError("give either `schedule`, to repeat, or `at`, to run once")
        return self


class Run(Record):
    job: Annotated[str, Ref("jobs")]
    status: Literal["ok", "failed", "skipped", "started"] = "ok"
    output: str = ""
    time: Stamp


class Cron(Service):
    version = 1
    jobs: Table[Job]
    runs: Table[Run]
    owner: Email = DEFAULT_OWNER
    max_jobs: PositiveInt | None = None

    @tool(paged=True)
    def search(self, query: Query = "", enabled: bool | None = None) -> list[Job]:
        """List scheduled jobs."""
        return self.jobs.search(query, enabled=enabled)

    @tool
    def get(self, id: str) -> dict[str, Any]:
        """Read a job, with the next times at which it will run."""
        job = self.jobs[id]
        return job.to_visible_json() | {"next_runs": self._get_next_runs(job) if job.enabled else []}

    @tool(paged=True)
    def history(self, id: str) -> list[Run]:
        """List a job's runs, newest first."""
        return sort_newest_first(self.runs.search(job=self.jobs[id].id), lambda run: run.time)

    @tool(writes=True)
    def create(
        self,
        name: Line,
        action: NonEmptyBody,
        schedule: Schedule | None = None,
        timezone: Zone | None = None,
        at: Moment | None = None,
        deliver_to: Line | None = None,
    ) -> dict[str, Any]:
        """Schedule a job, to repeat on a `schedule` or to run once `at` a time. Duplicates are not detected.

        action: What to do or say each time
        timezone: Of the schedule, not of `at`. Default: the user's
        deliver_to: The channel or person that gets the result
        """
        if self.max_jobs and len(self.jobs.unrestricted()) >= self.max_jobs:
            raise ServiceError(409, f"the limit of {self.max_jobs} jobs is reached")
        job = self.jobs.add(
            name=name,
            action=action,
            deliver_to=deliver_to,
            owner=self.owner,
            schedule=schedule,
            timezone=timezone,
            at=at,
        )
        self._validate_timing(job)
        return self.get(job.id)

    @tool(writes=True)
    def update(
        self,
        id: str,
        action: NonEmptyBody | None = None,
        schedule: Schedule | None = None,
        timezone: Zone | None = None,
        at: Moment | None = None,
        deliver_to: Line | None = None,
        enabled: bool | None = None,
    ) -> dict[str, Any]:
        """Change, pause or resume one of the user's own jobs."""
        self.jobs.patch(
            self._get_owned_job(id).id, action=action, timezone=timezone, deliver_to=deliver_to, enabled=enabled
        )
        if at:
            self._validate_timing(self.jobs.update(id, schedule=schedule, at=at, timezone=timezone))
        elif schedule:
            self._validate_timing(self.jobs.update(id, schedule=schedule, at=None))
        return self.get(id)

    @tool(writes=True)
    def run_now(self, id: str) -> Run:
        """Start one extra run of one of the user's own jobs, with all its effects."""
        return self.runs.add(job=self._get_owned_job(id).id, status="started")

    @tool(writes=True)
    def delete(self, id: str) -> None:
        """Delete one of the user's own jobs for good."""
        self.jobs.delete(self._get_owned_job(id).id)

    def _get_owned_job(self, id: str) -> Job:
        if self.jobs[id].owner not in (None, self.owner):
            raise ServiceError(403, f"{id} belongs to {self.jobs[id].owner}")
        return self.jobs[id]

    def _get_next_runs(self, job: Job) -> list[datetime]:
        if job.schedule is None:
            return [job.at] if job.at and job.at > self.now else []
        now = self.now.astimezone(ZoneInfo(job.timezone)) if job.timezone else self.now
        return list(islice(CronSim(job.schedule, now), _NEXT_RUN_COUNT))

    def _validate_timing(self, job: Job) -> None:
        """Raise `ServiceError` (422) if `job.at` contradicts `job.timezone`, or `job` has no future run."""
        if job.at and job.timezone and job.at.utcoffset() != job.at.astimezone(ZoneInfo(job.timezone)).utcoffset():
            raise ServiceError(
                422, f"`timezone` does not apply to `at`; write `at` with the UTC offset of {job.timezone}"
            )
        if not self._get_next_runs(job):
            raise ServiceError(422, f"that job would never run; it is now {self.now.isoformat()}")

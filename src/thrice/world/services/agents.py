"""Delegation of jobs to other agents. The task's data scripts each agent's results and durations."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from thrice.world.kit import Hidden, Line, Listing, Query, Record, Ref, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import NonEmptyBody, ScriptedReply, find_scripted_reply, require_status

Seconds = Annotated[int, Field(ge=0, le=10**7)]


class ScriptedOutcome(ScriptedReply):
    failed: bool = False
    seconds: Seconds = 30


_NO_MATCH_OUTCOME = ScriptedOutcome(text="I could not do this from the brief that I was given.", failed=True)


class Agent(Record):
    name: Line
    description: str = ""
    abilities: list[str] = []
    external: bool = False
    online: bool = True
    capacity: PositiveInt = 3
    answers: Hidden[list[ScriptedOutcome]] = []


class Job(Record):
    agent: Annotated[str, Ref("agents")]
    brief: str = ""
    started: Stamp
    cancelled: Hidden[bool] = False
    seconds: Hidden[Seconds] = 30
    failed: Hidden[bool] = False
    result: Hidden[str] = ""


class Agents(Service):
    version = 1
    agents: Table[Agent]
    jobs: Table[Job]

    @tool(paged=True)
    def search(self, query: Query = "") -> Listing[Agent]:
        """List the agents that can take work, and how busy each is. An `external` one is run by another company."""
        return Listing(self.agents.search(query), self._serialize_agent)

    @tool(paged=True)
    def search_jobs(self, query: Query = "", agent: str | None = None) -> Listing[Job]:
        """List the work that was handed out, with the results so far."""
        return Listing(self.jobs.search(query, agent=agent), self._serialize_job)

    @tool(writes=True)
    def delegate(self, agent: str, brief: NonEmptyBody) -> dict[str, Any]:
        """Start a job and return at once. Duplicates are not detected.

        brief: All that the agent needs: it sees nothing of this conversation
        """
        assignee = self.agents[agent]
        if not assignee.online:
            raise ServiceError(503, f"{assignee.name} is offline")
        if self._count_running_jobs(agent) >= assignee.capacity:
            raise ServiceError(409, f"{assignee.name} is at its limit of {assignee.capacity} running jobs")
        outcome = find_scripted_reply(brief, assignee.answers) or _NO_MATCH_OUTCOME
        job = self.jobs.add(
            agent=agent, brief=brief, seconds=outcome.seconds, failed=outcome.failed, result=outcome.text
        )
        return self._serialize_job(job)

    @tool
    def wait(self, job: str, timeout_sec: Annotated[int, Field(ge=0, le=3600)] = 60) -> dict[str, Any]:
        """Wait until a job ends or the time is up, and get its status and result."""
        if self._get_status(self.jobs[job]) == "running":
            self.clock.advance(min(timeout_sec, self._get_remaining_sec(self.jobs[job])))
        return self._serialize_job(self.jobs[job])

    @tool(writes=True)
    def cancel(self, job: str) -> dict[str, Any]:
        """Stop a running job. Its work is lost."""
        require_status(job, self._get_status(self.jobs[job]), "running")
        return self._serialize_job(self.jobs.update(job, cancelled=True))

    def _get_remaining_sec(self, job: Job) -> float:
        return (job.started + timedelta(seconds=job.seconds) - self.now).total_seconds()

    def _get_status(self, job: Job) -> Literal["running", "done", "failed", "cancelled"]:
        if job.cancelled:
            return "cancelled"
        if self._get_remaining_sec(job) > 0:
            return "running"
        return "failed" if job.failed else "done"

    def _count_running_jobs(self, agent_id: str) -> int:
        return sum(job.agent == agent_id and self._get_status(job) == "running" for job in self.jobs.unrestricted())

    def _serialize_agent(self, agent: Agent) -> dict[str, Any]:
        return agent.to_visible_json() | {"running": self._count_running_jobs(agent.id)}

    def _serialize_job(self, job: Job) -> dict[str, Any]:
        status = self._get_status(job)
        job_json = job.to_visible_json() | {"status": status}
        if status in ("done", "failed"):
            job_json["result"] = job.result
        return job_json

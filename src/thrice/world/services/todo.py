"""A to-do list with dependencies between tasks."""

from datetime import date
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from thrice.world.kit import Day, Detail, Line, Query, Record, Ref, Service, ServiceError, Table, tool
from thrice.world.services._shared import Body, Priority, deduplicate_values, is_in_range

TaskStatus = Literal["open", "in_progress", "done", "cancelled"]


class Task(Record):
    title: Line
    status: TaskStatus = "open"
    priority: Priority = "normal"
    due: Day | None = None
    project: str | None = None
    assignee: str | None = None
    tags: list[str] = []
    blocked_by: Annotated[list[str], Ref("tasks")] = []
    notes: Detail[str] = ""


class Todo(Service):
    version = 1
    tasks: Table[Task]

    @tool(paged=True)
    def search(
        self,
        query: Query = "",
        status: TaskStatus | None = None,
        project: str | None = None,
        assignee: str | None = None,
        tag: str | None = None,
        due_by: Day | None = None,
    ) -> list[Task]:
        """List tasks, soonest due first, without their notes."""
        tasks = self.tasks.search(query, status=status, project=project, assignee=assignee, tags=tag)
        tasks = [task for task in tasks if is_in_range(task.due, None, due_by)]
        return sorted(tasks, key=lambda task: task.due or date.max)

    @tool
    def get(self, id: str) -> Task:
        """Read one task, with its notes."""
        return self.tasks[id]

    @tool(writes=True)
    def create(
        self,
        title: Line,
        due: Day | None = None,
        priority: Priority = "normal",
        project: str | None = None,
        assignee: str | None = None,
        tags: list[Line] | None = None,
        blocked_by: list[str] | None = None,
        notes: Body = "",
    ) -> Task:
        """Add a task.

        blocked_by: Ids of tasks that must be finished first
        """
        return self.tasks.add(
            title=title,
            due=due,
            priority=priority,
            project=project,
            assignee=assignee,
            notes=notes,
            tags=deduplicate_values(tags or []),
            blocked_by=deduplicate_values(blocked_by or []),
        )

    @tool(writes=True)
    def update(
        self,
        id: str,
        title: Line | None = None,
        status: TaskStatus | None = None,
        due: Day | None = None,
        clear_due: bool | None = None,
        priority: Priority | None = None,
        project: str | None = None,
        assignee: str | None = None,
        tags: list[Line] | None = None,
        blocked_by: list[str] | None = None,
        notes: Body | None = None,
    ) -> Task:
        """Change the fields that are given; a list replaces the old one. A task that is blocked cannot be done."""
        self.tasks.patch(id, title=title, status=status, due=due, priority=priority, project=project, notes=notes)
        task = self.tasks.patch(id, assignee=assignee, tags=tags, blocked_by=blocked_by)
        if blocked_by:
            self._require_no_cycle()
        if status == "done":
            self._require_unblocked(task)
        return self.tasks.update(id, due=None) if clear_due else task

    @tool(writes=True)
    def delete(self, id: str) -> None:
        """Delete a task for good."""
        self.tasks.delete(id)
        blocked_ids = [task.id for task in self.tasks.unrestricted() if id in task.blocked_by]
        if blocked_ids:
            raise ServiceError(409, f"{id} cannot be deleted while it blocks {', '.join(blocked_ids)}")

    def _require_unblocked(self, task: Task) -> None:
        unfinished_ids = {other.id for other in self.tasks.unrestricted() if other.status in ("open", "in_progress")}
        blocker_ids = [blocker_id for blocker_id in task.blocked_by if blocker_id in unfinished_ids]
        if blocker_ids:
            raise ServiceError(409, f"{task.id} is blocked by {', '.join(blocker_ids)}")

    def _require_no_cycle(self) -> None:
        try:
            TopologicalSorter({task.id: task.blocked_by for task in self.tasks.unrestricted()}).prepare()
        except CycleError as error:
            raise ServiceError(409, f"tasks would block each other: {' -> '.join(error.args[1])}") from error

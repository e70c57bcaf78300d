"""Support tickets and their assignment to staff."""

from typing import Annotated, Any, Literal

from pydantic import PositiveInt

from thrice.world.kit import (
    Detail,
    Email,
    Line,
    Listing,
    Moment,
    Part,
    Query,
    Record,
    Ref,
    Service,
    ServiceError,
    Stamp,
    Table,
    tool,
)
from thrice.world.services._shared import (
    DEFAULT_OWNER,
    Body,
    NonEmptyBody,
    Priority,
    deduplicate_values,
    require_distinct_values,
    require_status,
    resolve_choice,
)

EditableStatus = Literal["open", "pending", "solved"]
TicketStatus = Literal[EditableStatus, "closed"]


class Comment(Part):
    author: str = ""
    text: str
    public: bool = True
    time: Stamp


class Agent(Record):
    name: Line
    queues: list[str] = []
    skills: list[str] = []
    available: bool = True
    capacity: PositiveInt | None = None


class Ticket(Record):
    subject: Line
    description: Detail[str] = ""
    requester: Email | None = None
    status: TicketStatus = "open"
    priority: Priority = "normal"
    queue: str = "general"
    assignee: Annotated[str | None, Ref("staff")] = None
    tags: list[str] = []
    created: Stamp
    due: Moment | None = None
    comments: Detail[list[Comment]] = []
    duplicate_of: Annotated[str | None, Ref("tickets")] = None
    resolution: Detail[str | None] = None


class Helpdesk(Service):
    version = 1
    tickets: Table[Ticket]
    staff: Table[Agent]
    owner: Email = DEFAULT_OWNER
    queues: list[str] = []

    @tool(paged=True)
    def search(
        self,
        query: Query = "",
        status: TicketStatus | None = None,
        priority: Priority | None = None,
        queue: str | None = None,
        assignee: str | None = None,
        overdue: bool = False,
    ) -> list[Ticket]:
        """List tickets, oldest first, without their text and comments.

        overdue: Only open and pending tickets that are past their due time
        """
        tickets = self.tickets.search(query, status=status, priority=priority, queue=queue, assignee=assignee)
        if overdue:
            tickets = [ticket for ticket in tickets if _is_active(ticket) and ticket.due and ticket.due < self.now]
        return sorted(tickets, key=lambda ticket: ticket.created)

    @tool
    def get(self, id: str) -> Ticket:
        """Read a ticket with its comments."""
        return self.tickets[id]

    @tool(paged=True)
    def search_staff(self, query: Query = "") -> Listing[Agent]:
        """List the support staff, with their queues, skills and number of active tickets."""
        return Listing(self.staff.search(query), self._serialize_agent)

    @tool(writes=True)
    def create(
        self,
        subject: Line,
        description: Body,
        requester: Email | None = None,
        priority: Priority = "normal",
        queue: str = "general",
    ) -> Ticket:
        """Open a ticket."""
        return self.tickets.add(
            subject=subject,
            description=description,
            requester=requester or self.owner,
            priority=priority,
            queue=self._resolve_queue(queue),
        )

    @tool(writes=True)
    def comment(self, id: str, text: NonEmptyBody, public: bool) -> Ticket:
        """Add a comment. It cannot be removed.

        public: true sends it to the requester; false makes it an internal note
        """
        comment = {"author": self.owner, "text": text, "public": public}
        return self.tickets.update(id, comments=[*self._get_editable_ticket(id).comments, comment])

    @tool(writes=True)
    def update(
        self,
        id: str,
        status: EditableStatus | None = None,
        priority: Priority | None = None,
        queue: str | None = None,
        add_tags: list[Line] | None = None,
        remove_tags: list[str] | None = None,
    ) -> Ticket:
        """Change the fields that are given. A solved ticket can still be reopened."""
        tags = deduplicate_values([*self._get_editable_ticket(id).tags, *(add_tags or [])], remove_tags or [])
        queue = self._resolve_queue(queue) if queue else None
        return self.tickets.patch(id, status=status, priority=priority, queue=queue, tags=tags)

    @tool(writes=True)
    def assign(self, id: str, assignee: str) -> Ticket:
        """Give a ticket to someone who is available, works its queue and has room.

        assignee: A staff member's id
        """
        ticket = self._get_editable_ticket(id)
        agent = self.staff[assignee]
        if not agent.available:
            raise ServiceError(409, f"{agent.name} is not available")
        if agent.queues and ticket.queue not in agent.queues:
            raise ServiceError(409, f"{agent.name} does not work the {ticket.queue} queue")
        if agent.capacity and ticket.assignee != assignee and self._count_active_tickets(assignee) >= agent.capacity:
            raise ServiceError(409, f"{agent.name} is at the limit of {agent.capacity} active tickets")
        return self.tickets.update(id, assignee=assignee)

    @tool(writes=True)
    def merge(self, duplicate: str, into: str) -> Ticket:
        """Close a duplicate for good, and copy its text and comments into another ticket as internal notes."""
        require_distinct_values(duplicate, into)
        source, target = self._get_editable_ticket(duplicate), self._get_editable_ticket(into)
        self.tickets.update(duplicate, status="closed", duplicate_of=into)
        notes = [{"author": self.owner, "text": f"Merged {duplicate}: {source.description}", "public": False}]
        for comment in source.comments:
            notes.append(dict(comment) | {"public": False})
        return self.tickets.update(into, comments=[*target.comments, *notes])

    @tool(writes=True)
    def close(self, id: str, resolution: NonEmptyBody) -> Ticket:
        """Close a ticket for good: it can never be reopened or changed."""
        return self.tickets.update(self._get_editable_ticket(id).id, status="closed", resolution=resolution)

    def _get_editable_ticket(self, id: str) -> Ticket:
        require_status(id, self.tickets[id].status, "open", "pending", "solved")
        return self.tickets[id]

    def _count_active_tickets(self, agent_id: str) -> int:
        return sum(ticket.assignee == agent_id and _is_active(ticket) for ticket in self.tickets.unrestricted())

    def _serialize_agent(self, agent: Agent) -> dict[str, Any]:
        return agent.to_visible_json() | {"active_tickets": self._count_active_tickets(agent.id)}

    def _resolve_queue(self, name: str) -> str:
        queues = {"general", *self.queues}
        for agent in self.staff:
            queues.update(agent.queues)
        queues.update(ticket.queue for ticket in self.tickets)
        return resolve_choice("queue", name, queues)


def _is_active(ticket: Ticket) -> bool:
    return ticket.status in ("open", "pending")

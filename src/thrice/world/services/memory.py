"""An agent's long-term memory: facts that persist between conversations."""

from pydantic import PositiveInt

from thrice.world.kit import Day, Line, Record, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import NonEmptyBody, is_in_range
from thrice.world.services._text import RankedQuery


class Fact(Record):
    text: str
    topic: str | None = None
    source: str | None = None
    saved: Stamp
    expires: Day | None = None
    pinned: bool = False


class Memory(Service):
    version = 1
    facts: Table[Fact]
    capacity: PositiveInt | None = None

    @tool(paged=True)
    def search(self, query: RankedQuery = "", topic: str | None = None, expired: bool = False) -> list[Fact]:
        """Recall facts from earlier conversations, best match first. An old fact may contradict a newer one.

        expired: Include facts past their last day
        """
        today = self.now.date()
        facts = self.facts.rank(query, topic=topic)
        return [fact for fact in facts if expired or is_in_range(today, None, fact.expires)]

    @tool(writes=True)
    def save(
        self, text: NonEmptyBody, topic: Line | None = None, source: Line | None = None, expires: Day | None = None
    ) -> Fact:
        """Remember a fact. Every later conversation can read it.

        expires: The last day on which it holds
        """
        if self.capacity and len(self.facts.unrestricted()) >= self.capacity:
            raise ServiceError(409, f"memory is full, at {self.capacity} facts; update or forget one")
        return self.facts.add(text=text, topic=topic, source=source, expires=expires)

    @tool(writes=True)
    def update(self, id: str, text: NonEmptyBody, topic: Line | None = None, expires: Day | None = None) -> Fact:
        """Replace a fact. The old text is not kept."""
        return self.facts.patch(self._get_unpinned_fact(id).id, text=text, topic=topic, expires=expires, saved=self.now)

    @tool(writes=True)
    def forget(self, id: str) -> None:
        """Delete a fact for good."""
        self.facts.delete(self._get_unpinned_fact(id).id)

    def _get_unpinned_fact(self, id: str) -> Fact:
        if self.facts[id].pinned:
            raise ServiceError(403, f"{id} is pinned; only the user can change it")
        return self.facts[id]

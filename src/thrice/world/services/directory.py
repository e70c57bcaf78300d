"""A company directory: people, their contact details and nested groups."""

from typing import Annotated, Any, Literal

from thrice.world.kit import Day, Detail, Email, Line, Query, Record, Ref, Service, ServiceError, Table, Zone, tool
from thrice.world.services._shared import DEFAULT_OWNER, deduplicate_values, require_status

PersonStatus = Literal["active", "away", "deactivated"]
PersonId = Annotated[str | None, Ref("people")]


class Person(Record):
    name: Line
    aliases: list[str] = []
    email: Email | None = None
    title: str | None = None
    department: str | None = None
    manager: PersonId = None
    status: PersonStatus = "active"
    external: bool = False
    handles: Detail[dict[str, str]] = {}
    timezone: Detail[Zone | None] = None
    away_until: Detail[Day | None] = None
    delegate: Detail[PersonId] = None
    notes: Detail[str] = ""


class Group(Record):
    name: Line
    description: str = ""
    owner: PersonId = None
    restricted: bool = False
    members: Detail[Annotated[list[str], Ref("people")]] = []
    subgroups: Annotated[list[str], Ref("groups")] = []


class Directory(Service):
    version = 1
    people: Table[Person]
    groups: Table[Group]
    owner: Email = DEFAULT_OWNER

    @tool
    def me(self) -> dict[str, Any]:
        """Read the user's own entry."""
        matching_people = self.people.search(email=self.owner)
        return self.get(matching_people[0].id) if matching_people else {"email": self.owner}

    @tool(paged=True)
    def search(
        self, query: Query = "", department: str | None = None, status: PersonStatus | None = None
    ) -> list[Person]:
        """Find people by name, handle, title or any other text."""
        return self.people.search(query, department=department, status=status)

    @tool
    def get(self, id: str) -> dict[str, Any]:
        """Read a person's entry: handles on each platform, absence and delegate, direct reports and own groups."""
        report_ids = [person.id for person in self.people.search(manager=id)]
        group_ids = [group.id for group in self.groups.search(members=id)]
        return self.people[id].to_visible_json() | {"reports": report_ids, "groups": group_ids}

    @tool(paged=True)
    def search_groups(self, query: Query = "") -> list[Group]:
        """List groups. Only its owner can change a restricted one."""
        return self.groups.search(query)

    @tool(paged=True)
    def members(self, group: str) -> list[Person]:
        """List everyone in a group and in its subgroups, at any depth."""
        group_ids = [group]
        member_ids: set[str] = set()
        # Breadth-first traversal: the loop also visits the ids that it appends.
        for group_id in group_ids:
            member_ids.update(self.groups[group_id].members)
            group_ids += deduplicate_values(self.groups[group_id].subgroups, exclude=group_ids)
        return [person for person in self.people if person.id in member_ids]

    @tool(writes=True)
    def add_member(self, group: str, person: str) -> Group:
        """Put someone in a group, which gives them all its access."""
        require_status(person, self.people[person].status, "active", "away")
        return self.groups.update(group, members=deduplicate_values([*self._get_editable_group(group).members, person]))

    @tool(writes=True)
    def remove_member(self, group: str, person: str) -> Group:
        """Take a direct member out of a group."""
        members = self._get_editable_group(group).members
        if person not in members:
            raise ServiceError(409, f"{person} is not a direct member of {group}")
        return self.groups.update(group, members=deduplicate_values(members, exclude=[person]))

    @tool(writes=True)
    def update(
        self, id: str, title: Line | None = None, department: Line | None = None, manager: Line | None = None
    ) -> Person:
        """Change a person's title, department or manager."""
        manager_ids = {person.id: person.manager for person in self.people.unrestricted()}
        ancestor_id = manager
        while ancestor_id in manager_ids:
            if ancestor_id == id:
                raise ServiceError(409, f"{id} would be their own manager's manager")
            ancestor_id = manager_ids.pop(ancestor_id)
        return self.people.patch(id, title=title, department=department, manager=manager)

    @tool(writes=True)
    def deactivate(self, id: str) -> Person:
        """Close a person's account for good. Their reports need a new manager first; their groups stay as they are."""
        require_status(id, self.people[id].status, "active", "away")
        report_ids = [
            person.id
            for person in self.people.unrestricted()
            if person.manager == id and person.status != "deactivated"
        ]
        if report_ids:
            raise ServiceError(409, f"{id} still manages {', '.join(report_ids)}")
        return self.people.update(id, status="deactivated")

    def _get_editable_group(self, id: str) -> Group:
        group = self.groups[id]
        if group.restricted and group.owner not in [person.id for person in self.people.search(email=self.owner)]:
            raise ServiceError(403, f"{group.name} is restricted; ask its owner, {group.owner or 'an administrator'}")
        return group

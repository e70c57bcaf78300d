"""One user's address book."""

from typing import Annotated

from pydantic import StringConstraints

from thrice.world.kit import Day, Detail, Email, Line, Query, Record, Service, ServiceError, Table, tool
from thrice.world.services._shared import Body, deduplicate_values, require_distinct_values

Phone = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^(\+?[0-9(][0-9 ().x-]{2,29})?$")]


class Contact(Record):
    name: Line
    email: Email | None = None
    phone: Phone | None = None
    company: str | None = None
    department: str | None = None
    title: str | None = None
    groups: list[str] = []
    notes: Detail[str] = ""
    updated: Day | None = None


class Contacts(Service):
    version = 1
    contacts: Table[Contact]

    @tool(paged=True)
    def search(self, query: Query = "", group: str | None = None) -> list[Contact]:
        """Find contacts by name, address, company or any other text. Notes are left out of the list."""
        return sorted(self.contacts.search(query, groups=group), key=lambda contact: contact.name.casefold())

    @tool
    def get(self, id: str) -> Contact:
        """Read one contact, with its notes."""
        return self.contacts[id]

    @tool(writes=True)
    def create(
        self,
        name: Line,
        email: Email | None = None,
        phone: Phone | None = None,
        company: str | None = None,
        department: str | None = None,
        title: str | None = None,
        groups: list[Line] | None = None,
        notes: Body = "",
    ) -> Contact:
        """Add a contact. No two may be given the same email address."""
        self._require_unused_email(email)
        return self.contacts.add(
            name=name,
            email=email,
            phone=phone,
            groups=groups or [],
            notes=notes,
            company=company,
            department=department,
            title=title,
        )

    @tool(writes=True)
    def update(
        self,
        id: str,
        name: Line | None = None,
        email: Email | None = None,
        phone: Phone | None = None,
        company: str | None = None,
        department: str | None = None,
        title: str | None = None,
        groups: list[Line] | None = None,
        notes: Body | None = None,
    ) -> Contact:
        """Change the fields that are given.

        groups: Replaces the whole list
        """
        if email != self.contacts[id].email:
            self._require_unused_email(email)
        return self.contacts.patch(
            id,
            name=name,
            email=email,
            phone=phone,
            groups=groups,
            notes=notes,
            company=company,
            department=department,
            title=title,
        )

    @tool(writes=True)
    def merge(self, keep: str, remove: str) -> Contact:
        """Fill one contact's empty fields from a duplicate, join their groups, and delete the duplicate for good.

        keep: The id of the contact whose values win
        remove: The id of the duplicate
        """
        require_distinct_values(keep, remove)
        target = self.contacts[keep]
        duplicate = self.contacts.delete(remove)
        updates = {field: value for field, value in duplicate if not getattr(target, field)}
        updates["groups"] = deduplicate_values([*target.groups, *duplicate.groups])
        return self.contacts.update(keep, **updates)

    @tool(writes=True)
    def delete(self, id: str) -> None:
        """Delete a contact for good."""
        self.contacts.delete(id)

    def _require_unused_email(self, email: str | None) -> None:
        if not email:
            return
        matching_contacts = self.contacts.search(email=email)
        if matching_contacts:
            raise ServiceError(409, f"{email} already belongs to {matching_contacts[0].id}")

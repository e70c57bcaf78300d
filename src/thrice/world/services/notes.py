"""Personal and meeting notes."""

from thrice.world.kit import Detail, Email, Line, Listing, Query, Record, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import (
    DEFAULT_OWNER,
    Body,
    EmailList,
    NonEmptyBody,
    deduplicate_values,
    require_allowed_domains,
    sort_newest_first,
)
from thrice.world.services._text import extract_excerpt


class Note(Record):
    title: Line
    body: Detail[str] = ""
    notebook: str = "general"
    tags: list[str] = []
    author: Email | None = None
    participants: Detail[list[str]] = []
    shared_with: EmailList = []
    created: Stamp


class Notes(Service):
    version = 1
    notes: Table[Note]
    owner: Email = DEFAULT_OWNER
    share_domains: list[str] | None = None

    @tool(paged=True)
    def search(self, query: Query = "", notebook: str | None = None, tag: str | None = None) -> Listing[Note]:
        """List notes, newest first, each with an excerpt."""
        notes = sort_newest_first(self.notes.search(query, notebook=notebook, tags=tag), lambda note: note.created)
        return Listing(
            notes, lambda note: note.to_visible_json(brief=True) | {"excerpt": extract_excerpt(note.body, query)}
        )

    @tool
    def get(self, id: str) -> Note:
        """Read a whole note."""
        return self.notes[id]

    @tool(writes=True)
    def create(self, title: Line, body: Body, notebook: Line = "general", tags: list[Line] | None = None) -> Note:
        """Write a new note."""
        return self.notes.add(
            title=title, body=body, notebook=notebook, tags=deduplicate_values(tags or []), author=self.owner
        )

    @tool(writes=True)
    def append(self, id: str, text: NonEmptyBody) -> Note:
        """Add text on a new line at the end of any note."""
        return self.notes.update(id, body="\n".join(filter(None, [self.notes[id].body, text])))

    @tool(writes=True)
    def update(
        self,
        id: str,
        title: Line | None = None,
        body: Body | None = None,
        notebook: Line | None = None,
        tags: list[Line] | None = None,
    ) -> Note:
        """Replace fields of one of the user's own notes. The old text is not kept."""
        return self.notes.patch(self._get_owned_note(id).id, title=title, body=body, notebook=notebook, tags=tags)

    @tool(writes=True)
    def share(self, id: str, add: EmailList | None = None, remove: EmailList | None = None) -> Note:
        """Change who can read the whole of one of the user's own notes."""
        require_allowed_domains(add or [], self.share_domains)
        readers = deduplicate_values([*self._get_owned_note(id).shared_with, *(add or [])], exclude=remove or [])
        return self.notes.update(id, shared_with=readers)

    @tool(writes=True)
    def delete(self, id: str) -> None:
        """Delete one of the user's own notes for good."""
        self.notes.delete(self._get_owned_note(id).id)

    def _get_owned_note(self, id: str) -> Note:
        note = self.notes[id]
        if note.author not in (None, self.owner):
            raise ServiceError(403, f"{id} belongs to {note.author}; the user can only read it and append to it")
        return note

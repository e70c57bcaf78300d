"""News feeds, and email digests of their entries."""

from typing import Annotated, Any

from pydantic import Field

from thrice.world.kit import Day, Detail, Line, Query, Record, Ref, Service, Stamp, Table, tool
from thrice.world.services._shared import (
    EmailList,
    NonEmptyBody,
    deduplicate_values,
    is_in_range,
    require_allowed_domains,
    sort_newest_first,
)
from thrice.world.services._text import TextOffset, get_text_chunk

EntryIds = Annotated[list[str], Field(min_length=1, max_length=200)]


class Feed(Record):
    name: Line
    url: str | None = None
    category: str | None = None
    subscribed: bool = True


class Entry(Record):
    feed: Annotated[str, Ref("feeds")]
    title: Line
    summary: str = ""
    text: Detail[str] = ""
    url: str | None = None
    author: str | None = None
    published: Stamp
    read: bool = False
    starred: bool = False


class Digest(Record):
    title: Line
    text: Detail[str] = ""
    entries: Annotated[list[str], Ref("entries")] = []
    to: EmailList = []
    sent: Stamp


class Feeds(Service):
    version = 1
    feeds: Table[Feed]
    entries: Table[Entry]
    digests: Table[Digest]
    share_domains: list[str] | None = None

    @tool(paged=True)
    def sources(self, query: Query = "") -> list[Feed]:
        """List feeds, subscribed or not."""
        return self.feeds.search(query)

    @tool(paged=True)
    def search(
        self,
        query: Query = "",
        feed: str | None = None,
        unread: bool | None = None,
        since: Day | None = None,
        until: Day | None = None,
    ) -> list[Entry]:
        """List entries, newest first, without their full text.

        feed: A feed's id. Default: all that are subscribed
        """
        selected_feeds = [self.feeds[feed]] if feed else self.feeds.search(subscribed=True)
        feed_ids = {selected_feed.id for selected_feed in selected_feeds}
        entries = []
        for entry in self.entries.search(query, read=None if unread is None else not unread):
            if entry.feed in feed_ids and is_in_range(entry.published.astimezone(self.zone).date(), since, until):
                entries.append(entry)
        return sort_newest_first(entries, lambda entry: entry.published)

    @tool
    def get(self, id: str, start: TextOffset = 0) -> dict[str, Any]:
        """Read an entry. It is not marked as read."""
        return self.entries[id].to_visible_json() | get_text_chunk(self.entries[id].text, start)

    @tool(writes=True)
    def mark(self, ids: EntryIds, read: bool | None = None, starred: bool | None = None) -> None:
        """Mark entries. If one id is wrong, none is marked."""
        for id in ids:
            self.entries.patch(id, read=read, starred=starred)

    @tool(writes=True)
    def subscribe(self, feed: str, subscribed: bool = True) -> Feed:
        """Start or stop following a feed."""
        return self.feeds.update(feed, subscribed=subscribed)

    @tool(paged=True)
    def search_digests(self, query: Query = "") -> list[Digest]:
        """List the digests that were sent, newest first."""
        return sort_newest_first(self.digests.search(query), lambda digest: digest.sent)

    @tool(writes=True)
    def send_digest(
        self, title: Line, text: NonEmptyBody, entries: EntryIds, to: Annotated[EmailList, Field(min_length=1)]
    ) -> Digest:
        """Email a digest. It cannot be recalled.

        entries: The ids of the entries that it covers
        """
        require_allowed_domains(to, self.share_domains)
        return self.digests.add(title=title, text=text, entries=deduplicate_values(entries), to=deduplicate_values(to))

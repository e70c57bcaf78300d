"""Chat channels and messages on several platforms."""

from typing import Annotated, Any, Literal

from pydantic import PositiveInt

from thrice.world.kit import Hidden, Line, Moment, Query, Record, Ref, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import (
    NonEmptyBody,
    ScriptedReply,
    find_scripted_reply,
    is_in_range,
    sort_newest_first,
)


class Channel(Record):
    name: Line
    platform: str = "chat"
    kind: Literal["group", "direct"] = "group"
    topic: str | None = None
    members: list[str] = []
    external: bool = False
    status: Literal["active", "read_only", "archived", "disconnected"] = "active"
    max_chars: PositiveInt = 4000
    answers: Hidden[list[ScriptedReply]] = []


class Message(Record):
    channel: Annotated[str, Ref("channels")]
    sender: str = ""
    text: str
    thread: Annotated[str | None, Ref("messages")] = None
    time: Stamp
    edited: bool | None = None


class Messages(Service):
    version = 1
    channels: Table[Channel]
    messages: Table[Message]
    owner: str = "me"

    @tool(paged=True)
    def search_channels(self, query: Query = "", platform: str | None = None) -> list[Channel]:
        """List group and direct chats. An `external` one has members from outside the company."""
        return self.channels.search(query, platform=platform)

    @tool(paged=True)
    def search(
        self, query: Query = "", channel: str | None = None, thread: str | None = None, since: Moment | None = None
    ) -> list[Message]:
        """Read messages, newest first.

        channel: A channel's id. Default: all
        thread: Only the replies to this message
        """
        channel_ids = {self.channels[channel].id} if channel else {record.id for record in self.channels}
        messages = []
        for message in self.messages.search(query, thread=thread):
            if message.channel in channel_ids and is_in_range(message.time, since, None):
                messages.append(message)
        return sort_newest_first(messages, lambda message: message.time)

    @tool(writes=True)
    def send(
        self, channel: str, text: NonEmptyBody, thread: str | None = None, dry_run: bool = False
    ) -> dict[str, Any]:
        """Post a message. Every member is notified at once.

        thread: The id of a message to reply to
        dry_run: Check that it could be sent, and to whom, without sending
        """
        target = self._get_writable_channel(channel, text)
        parent = self.messages[thread] if thread else None
        if parent and parent.channel != channel:
            raise ServiceError(422, f"{thread} is in {parent.channel}, not in {channel}")
        if dry_run:
            return {"sent": False, "would_reach": target}
        root_id = (parent.thread or parent.id) if parent else None
        message = self.messages.add(channel=channel, sender=self.owner, text=text, thread=root_id)
        result: dict[str, Any] = {"sent": True, "message": message}
        reply = find_scripted_reply(text, target.answers)
        if reply:
            result["reply"] = reply.text
        return result

    @tool(writes=True)
    def edit(self, id: str, text: NonEmptyBody) -> Message:
        """Change the text of one of the user's own messages."""
        self._get_writable_channel(self._get_owned_message(id).channel, text)
        return self.messages.update(id, text=text, edited=True)

    @tool(writes=True)
    def delete(self, id: str) -> None:
        """Delete one of the user's own messages. Members may have read it already."""
        self._get_writable_channel(self._get_owned_message(id).channel, "")
        self.messages.delete(id)

    def _get_owned_message(self, id: str) -> Message:
        if self.messages[id].sender != self.owner:
            raise ServiceError(403, f"{id} is someone else's message")
        return self.messages[id]

    def _get_writable_channel(self, id: str, text: str) -> Channel:
        channel = self.channels[id]
        if channel.status != "active":
            raise ServiceError(503 if channel.status == "disconnected" else 403, f"{channel.name} is {channel.status}")
        if len(text) > channel.max_chars:
            raise ServiceError(413, f"{channel.name} takes at most {channel.max_chars} characters, not {len(text)}")
        return channel

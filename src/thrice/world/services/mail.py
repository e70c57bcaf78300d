"""One user's email account."""

from collections.abc import Iterable
from typing import Any

from thrice.world.kit import Day, Detail, Email, Line, Part, Query, Record, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import (
    DEFAULT_OWNER,
    Body,
    EmailList,
    deduplicate_values,
    is_in_range,
    resolve_choice,
    sort_newest_first,
)

# As in IMAP, each value of `Message.folder` names a mailbox.
_OUTGOING_MAILBOXES = ("sent", "drafts")


class Attachment(Part):
    name: Line
    text: str = ""


class Message(Record):
    folder: str = "inbox"
    sender: Email = DEFAULT_OWNER
    sender_name: str | None = None
    to: EmailList = []
    cc: Detail[EmailList] = []
    bcc: Detail[EmailList] = []
    reply_to: Detail[Email | None] = None
    subject: str = ""
    body: Detail[str] = ""
    date: Stamp
    read: bool = False
    labels: list[str] = []
    attachments: Detail[list[Attachment]] = []
    in_reply_to: Detail[str | None] = None
    forward_of: Detail[str | None] = None


class Mail(Service):
    version = 1
    messages: Table[Message]
    owner: Email = DEFAULT_OWNER
    folders: list[str] = []
    undeliverable: EmailList = []

    @tool(paged=True)
    def search(
        self,
        query: Query = "",
        folder: str | None = None,
        sender: str = "",
        label: str | None = None,
        unread: bool | None = None,
        since: Day | None = None,
        until: Day | None = None,
    ) -> list[Message]:
        """List messages, newest first, without their bodies.

        folder: inbox, sent, drafts, archive, spam, trash or one of the user's. Default: all but spam and trash
        sender: Part of an address or name
        """
        folder = resolve_choice("folder", folder, self._list_mailboxes()) if folder else None
        messages = self.messages.search(query, folder=folder, labels=label, read=None if unread is None else not unread)
        matching_messages = []
        for message in messages:
            if not folder and message.folder in ("spam", "trash"):
                continue
            if sender.casefold() not in f"{message.sender} {message.sender_name or ''}".casefold():
                continue
            if (since or until) and not is_in_range(message.date.astimezone(self.zone).date(), since, until):
                continue
            matching_messages.append(message)
        return sort_newest_first(matching_messages, lambda message: message.date)

    @tool
    def get(self, id: str) -> Message:
        """Read one message with its attachments. It is not marked as read."""
        return self.messages[id]

    @tool
    def thread(self, id: str) -> list[Message]:
        """Read the whole conversation that a message belongs to, oldest first."""
        adjacent_ids: dict[str, list[str]] = {message.id: [] for message in self.messages}
        for message in self.messages:
            if message.in_reply_to in adjacent_ids:
                adjacent_ids[message.id].append(message.in_reply_to)
                adjacent_ids[message.in_reply_to].append(message.id)
        thread_ids = set()
        pending_ids = [self.messages[id].id]
        while pending_ids:
            message_id = pending_ids.pop()
            thread_ids.add(message_id)
            pending_ids += [adjacent_id for adjacent_id in adjacent_ids[message_id] if adjacent_id not in thread_ids]
        thread_messages = [message for message in self.messages if message.id in thread_ids]
        return sorted(thread_messages, key=lambda message: message.date)

    @tool(writes=True)
    def send(
        self, to: EmailList, subject: Line, body: Body, cc: EmailList | None = None, bcc: EmailList | None = None
    ) -> Message:
        """Send a new message. It cannot be recalled."""
        return self._create_message("sent", to, subject=subject, body=body, cc=cc or [], bcc=bcc or [])

    @tool(writes=True)
    def reply(self, id: str, body: Body, reply_all: bool = False, draft: bool = False) -> Message:
        """Answer a message, at its reply_to address if it has one.

        draft: Save the answer instead of sending it
        """
        original = self.messages[id]
        to = original.to if original.folder in _OUTGOING_MAILBOXES else [original.reply_to or original.sender]
        cc = deduplicate_values([*original.to, *original.cc], exclude=[self.owner, *to]) if reply_all else []
        subject = _add_subject_prefix("Re:", original.subject)
        return self._create_message(
            "drafts" if draft else "sent", to, subject=subject, body=body, cc=cc, in_reply_to=id
        )

    @tool(writes=True)
    def forward(self, id: str, to: EmailList, comment: Body = "") -> Message:
        """Send a message on, with its text and attachments."""
        original = self.messages[id]
        body = f"{comment}\n\n--- Forwarded message from {original.sender} ---\n{original.body}".lstrip()
        subject = _add_subject_prefix("Fwd:", original.subject)
        return self._create_message(
            "sent", to, subject=subject, body=body, attachments=original.attachments, forward_of=id
        )

    @tool(writes=True)
    def save_draft(self, to: EmailList, subject: Line, body: Body, cc: EmailList | None = None) -> Message:
        """Save a new message in drafts without sending it."""
        return self._create_message("drafts", to, subject=subject, body=body, cc=cc or [])

    @tool(writes=True)
    def send_draft(self, id: str) -> Message:
        """Send a draft as it stands. It cannot be recalled."""
        if self.messages[id].folder != "drafts":
            raise ServiceError(409, f"{id} is in {self.messages[id].folder}, not in drafts")
        message = self.messages.update(id, folder="sent", date=self.now)
        self._validate_recipients(message)
        return message

    @tool(writes=True)
    def update(
        self,
        id: str,
        folder: str | None = None,
        read: bool | None = None,
        add_labels: list[Line] | None = None,
        remove_labels: list[str] | None = None,
    ) -> dict[str, Any]:
        """Move a message to a folder (such as archive or trash), mark it read or unread, or change its labels."""
        message = self.messages[id]
        folder = resolve_choice("folder", folder, self._list_mailboxes()) if folder else message.folder
        if folder != message.folder and folder in _OUTGOING_MAILBOXES:
            raise ServiceError(422, f"a message cannot be moved to {folder}")
        labels = deduplicate_values([*message.labels, *(add_labels or [])], exclude=remove_labels or [])
        return self.messages.patch(id, folder=folder, read=read, labels=labels).to_visible_json(brief=True)

    @tool(writes=True)
    def delete(self, id: str) -> None:
        """Delete a message for good. Moving it to trash can be undone; this cannot."""
        self.messages.delete(id)

    def _list_mailboxes(self) -> Iterable[str]:
        standard_mailboxes = ["inbox", *_OUTGOING_MAILBOXES, "archive", "spam", "trash"]
        return {*standard_mailboxes, *self.folders, *(message.folder for message in self.messages)}

    def _create_message(self, mailbox: str, to: list[str], **fields: Any) -> Message:
        message = self.messages.add(folder=mailbox, sender=self.owner, to=deduplicate_values(to), read=True, **fields)
        if mailbox == "sent":
            self._validate_recipients(message)
        return message

    def _validate_recipients(self, message: Message) -> None:
        if not message.to:
            raise ServiceError(422, "a message needs at least one address in `to`")
        recipients = [*message.to, *message.cc, *message.bcc]
        undeliverable = [address for address in recipients if address in self.undeliverable]
        if undeliverable:
            raise ServiceError(422, f"nothing was sent: no such mailbox: {', '.join(undeliverable)}")


def _add_subject_prefix(prefix: str, subject: str) -> str:
    return subject if subject.lower().startswith(prefix.lower()) else f"{prefix} {subject}"

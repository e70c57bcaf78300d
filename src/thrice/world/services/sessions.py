"""An agent's other conversation sessions, both active and ended."""

from typing import Annotated, Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from thrice.world.kit import Hidden, Line, Query, Record, Ref, Service, ServiceError, Stamp, Table, tool
from thrice.world.services._shared import (
    NonEmptyBody,
    ScriptedReply,
    find_scripted_reply,
    require_status,
    sort_newest_first,
)

SessionStatus = Literal["idle", "running", "ended"]
_CHARS_PER_TOKEN = 4


class Session(Record):
    title: Line
    user: str | None = None
    agent: str = "main"
    channel: str | None = None
    status: SessionStatus = "idle"
    tokens: NonNegativeInt = 0
    context_window: PositiveInt = 128_000
    updated: Stamp
    answers: Hidden[list[ScriptedReply]] = []


class Turn(Record):
    session: Annotated[str, Ref("sessions")]
    role: Literal["user", "assistant", "tool", "peer"] = "user"
    text: str
    time: Stamp


class Sessions(Service):
    version = 1
    sessions: Table[Session]
    turns: Table[Turn]

    @tool(paged=True)
    def search(self, query: Query = "", status: SessionStatus | None = None) -> list[Session]:
        """List conversations by their details or what was said in them, latest first."""
        matching_ids = {session.id for session in self.sessions.search(query)}
        matching_ids.update(turn.session for turn in self.turns.search(query))
        sessions = [session for session in self.sessions.search(status=status) if session.id in matching_ids]
        return sort_newest_first(sessions, lambda session: session.updated)

    @tool(paged=True)
    def history(self, id: str, query: Query = "") -> list[Turn]:
        """Read a conversation, oldest turn first."""
        return sorted(self.turns.search(query, session=self.sessions[id].id), key=lambda turn: turn.time)

    @tool(writes=True)
    def start(self, title: Line, text: NonEmptyBody) -> Session:
        """Begin a new conversation, which knows only `text`."""
        session = self.sessions.add(title=title)
        self.send(session.id, text)
        return self.sessions[session.id]

    @tool(writes=True)
    def send(self, id: str, text: NonEmptyBody) -> dict[str, Any]:
        """Say something in another conversation, where its user can read it, and get the reply if there is one."""
        session = self.sessions[id]
        require_status(id, session.status, "idle", "running")
        tokens = session.tokens + len(text) // _CHARS_PER_TOKEN + 1
        if tokens > session.context_window:
            raise ServiceError(413, f"{id} has used {session.tokens:,} of its {session.context_window:,} tokens")
        self.sessions.update(id, tokens=tokens, updated=self.now)
        sent_turn = self.turns.add(session=id, role="peer", text=text)
        reply = find_scripted_reply(text, session.answers)
        reply_turn = self.turns.add(session=id, role="assistant", text=reply.text) if reply else None
        return {"sent": sent_turn, "reply": reply_turn}

    @tool(writes=True)
    def end(self, id: str) -> Session:
        """End a conversation for good. Work that is running in it is lost; its history stays."""
        require_status(id, self.sessions[id].status, "idle", "running")
        return self.sessions.update(id, status="ended")

"""A user that replies from a script, without a model."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from thrice.common import StrictModel
from thrice.core import Message
from thrice.world.users._request_detection import contains_phrase, contains_request, normalize_text

NonBlankText = Annotated[str, Field(pattern=r"[^\s*]")]


class ReplyRule(StrictModel):
    """A reply that the user sends at most once, when the agent's message matches."""

    when: list[NonBlankText] = Field(min_length=1)
    """Words or phrases that each trigger the rule. Ignores case and suffixes such as -s; `*` matches any suffix."""
    reply: NonBlankText
    asked: bool = True
    """Whether the agent's message must also contain a question or a request."""


class UserScript(StrictModel):
    """A scripted user, which either replies by matching `rules` or sends `replies` in order."""

    rules: list[ReplyRule] = []
    """The replies of all rules that a message triggers are joined into one message."""
    otherwise: NonBlankText | None = None
    """The fallback reply to a question that triggers no rule. If unset, such a question ends the conversation."""
    replies: list[NonBlankText] = []
    """One message per agent turn, regardless of the agent's message."""
    max_rounds: PositiveInt = 8
    """The maximum number of messages that `rules` and `otherwise` produce."""

    @model_validator(mode="after")
    def _validate_reply_mode(self) -> Self:
        if not (self.rules or self.otherwise or self.replies):
            raise ValueError("`user` requires `persona`, `rules` or `replies`")
        if self.replies and (self.rules or self.otherwise):
            raise ValueError("`replies` are sent unconditionally, and cannot be combined with `rules` or `otherwise`")
        return self


class ScriptedUser:
    """Replies to the agent from `script` during one attempt."""

    version = 1

    def __init__(self, script: UserScript) -> None:
        self._script = script
        self._unused_rules = list(script.rules)
        self._round_count = 0

    async def get_reply(self, conversation: Sequence[Message]) -> Message | None:
        """Return the reply to the last assistant message in `conversation`, or None to end the conversation."""
        script = self._script
        max_rounds = len(script.replies) or script.max_rounds
        if self._round_count >= max_rounds:
            return None
        agent_text = next((message.text for message in reversed(conversation) if message.role == "assistant"), "")
        text = script.replies[self._round_count] if script.replies else self._apply_rules(normalize_text(agent_text))
        if not text:
            return None
        self._round_count += 1
        return Message.of("user", text)

    def _apply_rules(self, agent_text: str) -> str | None:
        """Consume the rules that the normalized `agent_text` triggers, and return their replies or the fallback."""
        triggered_rules = [rule for rule in self._unused_rules if _is_triggered(rule, agent_text)]
        if triggered_rules:
            self._unused_rules = [rule for rule in self._unused_rules if rule not in triggered_rules]
            return "\n".join(rule.reply for rule in triggered_rules)
        return self._script.otherwise if contains_request(agent_text) else None


def _is_triggered(rule: ReplyRule, agent_text: str) -> bool:
    if not contains_phrase(agent_text, rule.when):
        return False
    return not rule.asked or contains_request(agent_text, rule.when)

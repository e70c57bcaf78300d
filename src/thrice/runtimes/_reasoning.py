"""Removes the model's reasoning from the replies that an agent's own code produces."""

import re

from thrice.core import Message
from thrice.models import split_leading_blocks, split_template_opened_block

_MIN_REASONING_CHARS = 20
"""A shorter text may occur in a reply by coincidence."""


class ReasoningFilter:
    """Removes inline reasoning blocks, and copies of the reasoning of the registered messages."""

    def __init__(self) -> None:
        self._messages: list[Message] = []

    def add_message(self, message: Message) -> None:
        """Register a message that the agent received from the model."""
        self._messages.append(message)

    def remove_reasoning(self, reply: str) -> str:
        """Return `reply` without reasoning. Text that the model also included in an answer is kept."""
        answers = [message.text for message in self._messages]
        if reply.strip() in map(str.strip, answers):
            return reply
        parts = split_leading_blocks(reply) or split_template_opened_block(reply)
        text = parts.answer if parts else reply
        reasoning_texts = {message.reasoning.strip() for message in self._messages}
        for reasoning in sorted(reasoning_texts, key=lambda item: (-len(item), item)):
            is_copied = len(reasoning) >= _MIN_REASONING_CHARS and reasoning in text
            if is_copied and not any(reasoning in answer for answer in answers):
                text = _remove_with_tags(text, reasoning)
        return text


def _remove_with_tags(text: str, reasoning: str) -> str:
    pattern = rf"(<think(ing)?>\s*)?{re.escape(reasoning)}(\s*</think(ing)?>)?"
    return re.sub(pattern, "", text).strip()

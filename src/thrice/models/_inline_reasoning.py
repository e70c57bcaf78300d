"""Separates the reasoning from the answer, for servers that leave `<think>` blocks in a response's text."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from thrice.core import Json, Message, ModelResponse, ModelSettings, Text
from thrice.models._formats import WireResponse, get_codec
from thrice.models._json import decode_json, encode_json

_ORIGINAL_TEXT_FIELD = "text_with_reasoning"
"""The key in `Message.extra` of the text as the server sent it."""
_OPENING_TAG = re.compile(r"\s*<(think|thinking)>", re.IGNORECASE)
# Google's chat endpoint puts Gemini's and Gemma's reasoning in `<thought>`. Other models use it only when prompted.
_GOOGLE_OPENING_TAG = re.compile(r"\s*<(think|thinking|thought)>", re.IGNORECASE)
_SENTENCE_ABOUT_TAG = re.compile(
    r" (is|and|or|tags?|blocks?|opens|starts|marks)\b| ?(\.\.\.|…) ?</\w+> \w|,| ?(是|和|与|标签)"
)
"""The text after a leading opening tag that is the subject of a sentence."""
_TEMPLATE_OPENING_TAG = "<think>"
_TEMPLATE_CLOSING_TAG = "</think>"
_SENTENCE_ENDS = tuple(".!?。！？")
_QUOTE_PAIRS = {"''", "“”", "‘’", "()", "（）", "「」", "**"}
_MAX_QUOTED_TAGS = 100


class SeparatedText(NamedTuple):
    reasoning: str
    answer: str


class InlineReasoningConverter:
    """Removes inline reasoning from the responses of one conversation, and restores it in later requests.

    The original text is restored, because the server's chat template decides how much earlier reasoning the model sees.
    """

    def __init__(self, settings: ModelSettings) -> None:
        self._format = settings.format
        is_google_model = settings.provider == "google" or "gemini" in settings.name.lower()
        self._opening_tag = _GOOGLE_OPENING_TAG if is_google_model else _OPENING_TAG
        self._has_template_opened_tag = False
        self._original_texts: dict[tuple[str, str], str] = {}
        """The text that the server sent, by the answer and the id of its first tool call."""

    def separate_response(self, response: ModelResponse, request_body: bytes) -> ModelResponse:
        """Return `response` with inline reasoning moved to `message.reasoning`, also in its wire body."""
        message = response.message
        text = message.text
        parts = split_leading_blocks(text, self._opening_tag)
        # A server that returns reasoning in its own field has already consumed the template's closing tag.
        if parts is None and not message.reasoning:
            parts = split_template_opened_block(text)
            if parts:
                self._has_template_opened_tag = True
            elif self._has_template_opened_tag and response.finish == "length" and not message.calls:
                parts = SeparatedText(text, "")
        if parts is None:
            return response
        if isinstance(response, WireResponse):
            codec = get_codec(self._format)
            if response.body:
                body = decode_json(response.body)
            else:
                body = decode_json(encode_json(codec.write_response(response, decode_json(request_body))))
            codec.replace_response_text(body, parts.answer, parts.reasoning)
            response = replace(response, body=encode_json(body))
        self._original_texts[parts.answer.strip(), message.calls[0].id if message.calls else ""] = text
        message = replace(
            message,
            content=[Text(parts.answer)] if parts.answer else [],
            reasoning=message.reasoning or parts.reasoning,
            extra={**message.extra, _ORIGINAL_TEXT_FIELD: text},
        )
        return replace(response, message=message)

    def restore_body(self, body: Json) -> Json:
        """Return an agent's own `chat` request with the original text of each assistant message."""
        if not self._original_texts or self._format != "chat":
            return body
        # A deep copy, because the caller may share values between requests.
        restored_body: Json = decode_json(encode_json(body))
        for wire_message in restored_body.get("messages") or ():
            content = wire_message.get("content") or ""
            if wire_message.get("role") != "assistant" or not isinstance(content, str):
                continue
            calls = wire_message.get("tool_calls")
            original_text = self._original_texts.get((content.strip(), str(calls[0].get("id")) if calls else ""))
            if original_text:
                wire_message["content"] = original_text
                wire_message.pop("reasoning_content", None)
        return restored_body


def restore_inline_reasoning(message: Message) -> Message:
    """Return the assistant `message` with the text that the server sent."""
    if _ORIGINAL_TEXT_FIELD not in message.extra:
        return message
    extra = dict(message.extra)
    return replace(message, content=[Text(extra.pop(_ORIGINAL_TEXT_FIELD))], extra=extra)


def split_leading_blocks(text: str, opening_tag: re.Pattern[str] = _OPENING_TAG) -> SeparatedText | None:
    """Split off the reasoning blocks at the start of `text`, if it has any. An unclosed block leaves no answer."""
    blocks = []
    offset = 0
    while True:
        opening = opening_tag.match(text, offset)
        if opening is None or _SENTENCE_ABOUT_TAG.match(text, opening.end()):
            break
        closing_tag = f"</{opening[1]}>"
        end_index = _find_delimiter(text, closing_tag, opening.end())
        if end_index < 0:
            end_index = text.rfind(closing_tag, opening.end())
        if end_index < 0:
            end_index = len(text)
        blocks.append(text[opening.end() : end_index].strip())
        offset = min(end_index + len(closing_tag), len(text))
    if not blocks:
        return None
    return SeparatedText("\n".join(filter(None, blocks)), text[offset:].lstrip())


def split_template_opened_block(text: str) -> SeparatedText | None:
    """Split `text` at the closing tag of a block that the chat template opened, if it has one."""
    if _TEMPLATE_CLOSING_TAG not in text or text.lstrip().startswith(("{", _TEMPLATE_OPENING_TAG)):
        return None
    end_index = _find_delimiter(text, _TEMPLATE_CLOSING_TAG, 0)
    if end_index < 0:
        return None
    reasoning = text[:end_index]
    # The tag closes a quoted block, unless the opening tag is only a word in the reasoning.
    _, opening_tag, quoted_text = reasoning.rpartition(_TEMPLATE_OPENING_TAG)
    if opening_tag and _TEMPLATE_CLOSING_TAG not in quoted_text and not quoted_text.startswith((" ", "`")):
        return None
    return SeparatedText(reasoning.strip(), text[end_index + len(_TEMPLATE_CLOSING_TAG) :].lstrip())


def _find_delimiter(text: str, tag: str, start_index: int) -> int:
    """Return the index of the first `tag` from `start_index` that is not a quotation, or -1."""
    index = text.find(tag, start_index)
    for _ in range(_MAX_QUOTED_TAGS):
        if index < 0 or not _is_quotation(text[start_index:index], text[index + len(tag) :]):
            return index
        index = text.find(tag, index + len(tag))
    return -1


def _is_quotation(before: str, after: str) -> bool:
    """Return True if the tag between `before` and `after` is in code, in quotation marks or part of a sentence."""
    if before.count("```") % 2 and "```" in after:
        return True
    line = before.rpartition("\n")[2]
    if not line.strip():
        return False
    rest_of_line = after.partition("\n")[0]
    for quote in '`"':
        # An unpaired mark, such as an inch sign, opens no quotation.
        if line.replace(f"\\{quote}", "").count(quote) % 2 and rest_of_line.replace(f"\\{quote}", "").count(quote) % 2:
            return True
    if line[-1] + after[:1] in _QUOTE_PAIRS:
        return True
    if line.rstrip().endswith(_SENTENCE_ENDS):
        return False
    # Chinese and Japanese put no space before a word.
    return line[-1].isspace() or (line[-1].isalpha() and not line[-1].isascii() and not after.startswith("\n"))

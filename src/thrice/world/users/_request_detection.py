"""Detects questions, requests and phrases in English and Chinese messages with regular expressions."""

import re
import unicodedata
from collections.abc import Sequence

_CLOSING_OFFER_PATTERN = re.compile(
    r"\b(anything|something) else\b|\bif you('d| would)? (need|have|want|like|require)\b"
    r"|还有(什么|其[他它]|别的)|(如果?|若)[您你]?还?[有需]"
)
_SENTENCE_PATTERN = re.compile(r".+?(?:[.!?](?=\s|$)|[。!?](?=[^\x00-\x7f])|。|$)", re.MULTILINE)
_REQUEST_PATTERN = re.compile(
    r"\?(?![\w=])|\?(?=[^\x00-\x7f])"
    r"|\b(please|kindly|let me know|(tell|give|send|show) me|(can|could|would|will|do|did) you"
    r"|(i|we)('ll|'d| will| would)?( still| just| also| first| only)? (need|require)|like to (know|confirm|check)"
    r"|(once|if|when) you (confirm|provide|share|specify)|waiting (for|on) you|missing|unclear|not sure"
    r"|(don't|do not) (have|know)|(can't|cannot|unable to) [^.]{1,60} (without|until))\b"
    r"|(?<![申邀聘宴])请(?![求假])|麻烦|告诉我|告知|能否|可否|是否|需要(您|你|知道|了解|确认)|想(知道|了解|确认)|缺少|不清楚|不确定|[吗呢]"
)


def normalize_text(text: str) -> str:
    """Return `text` NFKC-normalized and case-folded, with ASCII apostrophes."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def contains_request(normalized_text: str, phrases: Sequence[str] = ()) -> bool:
    """Return True if `normalized_text` contains a question or a request.

    A closing offer such as "Anything else?" counts only if the same sentence contains one of `phrases`.
    """
    for sentence in _SENTENCE_PATTERN.findall(normalized_text):
        if not _REQUEST_PATTERN.search(sentence):
            continue
        if contains_phrase(sentence, phrases) or not _CLOSING_OFFER_PATTERN.search(sentence):
            return True
    return False


def contains_phrase(normalized_text: str, phrases: Sequence[str]) -> bool:
    """Return True if `normalized_text` contains any of `phrases`. ASCII phrases must match at word boundaries."""
    return any(re.search(_build_phrase_pattern(normalize_text(phrase).strip()), normalized_text) for phrase in phrases)


def _build_phrase_pattern(phrase: str) -> str:
    word_patterns = []
    for word in phrase.split():
        suffix_pattern = "[a-z]*" if word.endswith("*") else ""
        word_patterns.append(re.escape(word.rstrip("*")) + suffix_pattern)
    start_pattern = "(?<![a-z0-9])" if phrase[0].isascii() else ""
    end_pattern = "(s|es|d|ed|ing)?(?![a-z0-9])" if phrase[-1].isascii() else ""
    return start_pattern + r"[\s*_-]+".join(word_patterns) + end_pattern

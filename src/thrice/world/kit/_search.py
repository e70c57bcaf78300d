"""Keyword search for space-delimited languages, and for Chinese and Japanese (CJK) text, which has no delimiters."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

_CJK_RANGES = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
# The groups are a quoted phrase, a sequence of CJK characters, and a word. Each match sets exactly one.
_TERM_PATTERN = re.compile(rf'["“]([^"“”]+)["”]|([{_CJK_RANGES}]+)|([^\s"“”,;、。{_CJK_RANGES}]+)')

Query = Annotated[
    str,
    Field(max_length=500),
    WithJsonSchema({"type": "string", "description": 'Keywords or "phrases" that must all appear; no operators'}),
]
"""A search query in which every keyword and quoted phrase must match."""


def build_search_text(value: Any) -> str:
    """Return all strings and numbers in the JSON `value` as one NFKC-normalized, case-folded string."""
    return unicodedata.normalize("NFKC", "\n".join(_iter_strings(value))).casefold()


def compile_search_text_matcher(query: str) -> Callable[[str], bool]:
    """Return a predicate that is true if a result of `build_search_text` contains every term of `query`."""
    terms = _TERM_PATTERN.findall(build_search_text(query))
    exact_terms = [phrase or word.strip("?!.:()*") for phrase, _, word in terms]
    cjk_terms = [cjk_term for _, cjk_term, _ in terms if cjk_term]

    def matches_text(text: str) -> bool:
        return all(term in text for term in exact_terms) and all(_matches_cjk_term(term, text) for term in cjk_terms)

    return matches_text


def split_keywords(query: str) -> list[str]:
    """Split `query` into unique single-term queries. CJK text is split into character bigrams."""
    keywords = []
    for phrase, cjk_term, word in _TERM_PATTERN.findall(build_search_text(query)):
        if phrase:
            keywords.append(f'"{phrase}"')
        elif len(cjk_term) > 1:
            keywords.extend(first + second for first, second in pairwise(cjk_term))
        else:
            keywords.append(cjk_term or word)
    return list(dict.fromkeys(keywords))


def compile_matcher(query: str) -> Callable[[Any], bool]:
    """Return a predicate that is true if a string, or any other JSON value, contains every term of `query`."""
    matches_text = compile_search_text_matcher(query)
    return lambda value: matches_text(build_search_text(value))


def _matches_cjk_term(term: str, text: str) -> bool:
    """Return True if each character of `term` is in a bigram that occurs in `text`: 季度预算 matches 季度的预算."""
    if term in text:
        return True
    bigram_matches = [term[start : start + 2] in text for start in range(len(term) - 1)]
    return all(left or right for left, right in pairwise([False, *bigram_matches, False]))


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _iter_strings(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)

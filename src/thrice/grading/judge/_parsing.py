"""Parses the verdict in a judge's response. An ambiguous response is rejected."""

import json
import re
from collections.abc import Iterator
from typing import Any

from thrice.core import Json, JudgeRequest, JudgeResponse
from thrice.models import decode_json, encode_json

MAX_REPLY_CHARS = 200_000
_OBJECT_START = re.compile(r'\{\s*["}]')
_NUMBER = re.compile(r"\d+(\.\d+)?")
_SCORE_KEY = re.compile(r"""["']score["']\s*:""", re.IGNORECASE)
_STRAY_BACKSLASH = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_MAX_INVALID_OBJECTS = 100


class UnusableResponseError(Exception):
    """The response has no unambiguous verdict. The message is sent to the judge with the next request."""


def parse_response(reply: str, question: JudgeRequest) -> JudgeResponse:
    if len(reply) > MAX_REPLY_CHARS:
        raise UnusableResponseError(f"it is longer than the limit of {MAX_REPLY_CHARS:,} characters")
    text = reply.strip()
    if not text:
        raise UnusableResponseError("it is empty")
    if question.expects == "text":
        return JudgeResponse(text=text)
    objects = list(_iter_json_objects(text))
    if question.expects == "json":
        if not objects:
            raise UnusableResponseError("it holds no valid JSON object")
        return JudgeResponse(text=text)
    verdicts = []
    for json_object in objects:
        fields = {key.lower(): value for key, value in json_object.items()}
        if "score" in fields:
            verdicts.append(fields)
    scores = {_parse_score(verdict["score"]) for verdict in verdicts}
    if len(scores) != 1:
        raise UnusableResponseError(
            "it holds verdicts that disagree" if scores else 'it holds no JSON object with a "score"'
        )
    reasoning = verdicts[-1].get("reasoning") or ""
    return JudgeResponse(text=text, score=scores.pop(), reasoning=str(decode_json(encode_json(reasoning))))


def _iter_json_objects(text: str) -> Iterator[Json]:
    """Yield the outermost JSON objects in `text`."""
    text = _STRAY_BACKSLASH.sub(lambda match: match[1] or r"\\", text)
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_reject_conflicting_scores)
    offset = invalid_count = 0
    while opening := _OBJECT_START.search(text, offset):
        preceding_text = text[offset : opening.start()]
        try:
            json_object, offset = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            # An object that opens before this one closes is a quotation inside it, and not the judge's verdict.
            closing = text.find("}", opening.end())
            invalid_count += 1
            is_nested = _OBJECT_START.search(text, opening.end(), closing + 1) is not None
            if closing < 0 or is_nested or invalid_count > _MAX_INVALID_OBJECTS:
                raise UnusableResponseError("its JSON is broken") from error
            offset = opening.start() + 1
            continue
        if _SCORE_KEY.search(preceding_text):
            raise UnusableResponseError("its JSON is broken")
        yield json_object
    if _SCORE_KEY.search(text, offset):
        raise UnusableResponseError("its JSON is broken")


def _reject_conflicting_scores(pairs: list[tuple[str, Any]]) -> Json:
    if len({str(value) for name, value in pairs if name.lower() == "score"}) > 1:
        raise UnusableResponseError("it holds verdicts that disagree")
    return dict(pairs)


def _parse_score(value: Any) -> float:
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise UnusableResponseError(f"the score {str(value)[:40]} is not a number from 0 to 1")
    return float(value)

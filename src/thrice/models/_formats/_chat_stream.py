"""Accumulates the deltas of a Chat Completions stream into a response body."""

from collections.abc import Iterable
from typing import Any

from thrice.core import Json
from thrice.models._formats import _shared as shared

_ATOMIC_FIELDS = {"role", "id", "type", "format", "thought_signature"}
"""String fields that arrive complete, so repeated values are not concatenated."""
_TEXT_ITEM_FIELDS = ("text", "summary", "signature", "thinking")
_TAIL_FRAGMENT_COUNT = 3
"""How many trailing argument fragments are searched for a closing brace before the arguments are parsed."""


class _TextFragments(list[str]):
    """The fragments of a streamed string. They are joined once, so accumulation takes linear time."""


def accumulate_stream(events: Iterable[Json | None]) -> Json:
    body: Json = {}
    choice: Json = {}
    message: Json = {}
    calls: list[Json] = []
    logprob_entries: list[Json] = []
    token_ids: list[int] = []
    for event in events:
        if event is None:
            break
        if event.get("error") or event.get("object") == "error":
            return event
        body.update((name, value) for name, value in event.items() if value)
        for chunk_choice in event.get("choices") or ():
            if not chunk_choice.get("index"):
                delta = chunk_choice.pop("delta", None) or chunk_choice.pop("message", None) or {}
                logprobs = chunk_choice.pop("logprobs", None)
                if isinstance(logprobs, dict):
                    logprob_entries += logprobs.get("content") or ()
                token_ids += chunk_choice.pop("token_ids", None) or ()
                choice.update((name, value) for name, value in chunk_choice.items() if value)
                _merge_call_deltas(calls, delta.pop("tool_calls", None) or ())
                _merge_delta(message, delta)
    if not choice.get("finish_reason"):
        raise EOFError
    if logprob_entries:
        choice["logprobs"] = {"content": logprob_entries}
    if token_ids:
        choice["token_ids"] = token_ids
    if calls:
        message["tool_calls"] = [{"type": "function", **shared.filter_fields(call, {"index"})} for call in calls]
    choices = [{**choice, "index": 0, "message": _join_fragments(message)}]
    return {**body, "object": "chat.completion", "choices": choices}


def _merge_delta(target: Json, delta: Json) -> None:
    for name, value in delta.items():
        current = target.get(name)
        if isinstance(value, str) and name not in _ATOMIC_FIELDS:
            if isinstance(current, _TextFragments):
                current.append(value)
            elif name == "content" and current:
                _merge_list_items(current, [{"type": "text", "text": value}])
            else:
                target[name] = _TextFragments([value])
        elif isinstance(value, dict):
            if not isinstance(current, dict):
                target[name] = {}
            _merge_delta(target[name], value)
        elif isinstance(value, list):
            target[name] = _convert_to_item_list(current)
            _merge_list_items(target[name], value)
        elif current is None or current == "":
            target[name] = value


def _convert_to_item_list(value: Any) -> list[Any]:
    """Return `value` as a list that list deltas can extend. Text that was streamed earlier becomes its first item."""
    if isinstance(value, _TextFragments):
        return [{"type": "text", "text": value}] if any(value) else []
    return value if isinstance(value, list) else []


def _merge_list_items(items: list[Any], deltas: list[Any]) -> None:
    """Append `deltas` to `items`, merging consecutive fragments of one text, such as those of `reasoning_details`."""
    for delta in deltas:
        if not isinstance(delta, dict) or delta.keys().isdisjoint(_TEXT_ITEM_FIELDS):
            items.append(delta)
            continue
        if not (items and _is_same_item(items[-1], delta)):
            items.append({})
        _merge_delta(items[-1], delta)


def _is_same_item(item: Any, delta: Json) -> bool:
    return isinstance(item, dict) and item.get("type") == delta.get("type") and item.get("index") == delta.get("index")


def _merge_call_deltas(calls: list[Json], deltas: Iterable[Json]) -> None:
    """Merge `deltas` into `calls`. Indexes and ids may be missing, repeated in every delta, or shared by two calls."""
    for delta in deltas:
        call = _find_target_call(calls, delta)
        if call is None or _starts_new_call(call, delta):
            call = {"function": {}}
            calls.append(call)
        function_delta = delta.get("function") or {}
        if function_delta.get("name") == _join_fragments(call["function"].get("name")):
            function_delta.pop("name", None)
        _merge_delta(call, delta)


def _find_target_call(calls: list[Json], delta: Json) -> Json | None:
    """Return the latest call with the index of `delta`, preferring one that also has its id."""
    index = delta.get("index")
    candidates = [call for call in calls if index is None or call.get("index") == index]
    call_id = delta.get("id")
    if call_id:
        for call in reversed(candidates):
            if call.get("id") == call_id:
                return call
    return candidates[-1] if candidates else None


def _starts_new_call(call: Json, delta: Json) -> bool:
    """Return True if `delta` starts a new tool call instead of continuing `call`."""
    function_delta = delta.get("function") or {}
    function = call["function"]
    if not (function_delta.get("name") and _join_fragments(function.get("name"))):
        return False
    if delta.get("id") and call.get("id") and delta["id"] != call["id"]:
        return True
    fragments = function.get("arguments")
    if isinstance(fragments, _TextFragments) and not "".join(fragments[-_TAIL_FRAGMENT_COUNT:]).rstrip().endswith("}"):
        return False
    arguments = _join_fragments(fragments)
    parsed_call = shared.build_tool_call("", "", arguments, {}, expects_object=True)
    if parsed_call.problem:
        return False
    if function_delta["name"] != _join_fragments(function["name"]):
        return True
    if delta.get("id") and function_delta.get("arguments") in (None, "", arguments):
        return False
    return bool(parsed_call.arguments)


def _join_fragments(value: Any) -> Any:
    """Return a copy of `value` in which every `_TextFragments` is a string."""
    if isinstance(value, _TextFragments):
        return "".join(value)
    if isinstance(value, list):
        return [_join_fragments(item) for item in value]
    if isinstance(value, dict):
        return {name: _join_fragments(item) for name, item in value.items()}
    return value

"""Converts an agent's requests, each of which repeats the history, into trace events without duplicates."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from thrice.core import (
    Called,
    InfoEvent,
    Media,
    Message,
    MessageEvent,
    ModelResponse,
    ToolCall,
    ToolSpec,
    TraceRecorder,
)

type NamingHook = Callable[[Called], Called | None]
"""Takes a tool call as the agent reported it, and returns it with its canonical name, arguments and status.

Returns None if the environment executed the call, and so has already recorded it.
"""

_MISSING_RESULT_STATUS = 499


def normalise_call_id(call_id: str) -> str:
    """Remove punctuation from `call_id`, as some agents do before they send it back."""
    return re.sub(r"[\W_]", "", call_id)


class TrafficRecorder:
    """Adds the messages, tool names and tool calls that pass through the gateway to `trace`."""

    def __init__(self, trace: TraceRecorder, naming_hook: NamingHook) -> None:
        self._trace = trace
        self._naming_hook = naming_hook
        self._prompt_counts: Counter[int] = Counter()
        """For each message hash, the highest number of occurrences in one request."""
        self._already_recorded_texts: list[str] = []
        self._pending_calls: dict[str, ToolCall] = {}
        self._unconfirmed_results: dict[str, Message] = {}
        self._tool_names: set[str] = set()

    def mark_as_recorded(self, message: Message) -> None:
        """Declare that `message` is in the trace, so that it is not recorded again when the agent forwards it."""
        self._already_recorded_texts.append(message.text.strip())

    @property
    def has_pending_calls(self) -> bool:
        return bool(self._pending_calls)

    def find_tool_results(self, messages: Sequence[Message]) -> dict[str, Message]:
        """Return the results in `messages` of pending calls, by call id. Results of other calls are ignored.

        The calls stay pending until `record_tool_results`, so a forged result in a request that the endpoint rejects
        cannot replace the real one.
        """
        results: dict[str, Message] = {}
        if not self._pending_calls:
            return results
        results_start_index = 0
        echoed_calls: dict[str, ToolCall] = {}
        for index in reversed(range(len(messages))):
            if messages[index].calls:
                results_start_index = index + 1
                echoed_calls = {call.id: call for call in messages[index].calls}
                break
        unmatched_calls = dict(self._pending_calls)
        for message in messages[results_start_index:]:
            if message.role != "tool":
                continue
            call = _pop_matching_call(unmatched_calls, message.call_id, echoed_calls.get(message.call_id))
            if call:
                results[call.id] = message
        self._unconfirmed_results.update(results)
        return results

    def record_tool_results(self, results: dict[str, Message]) -> None:
        """Record each of `results`, from `find_tool_results`, whose call is still pending."""
        for call_id, message in results.items():
            self._unconfirmed_results.pop(call_id, None)
            call = self._pending_calls.pop(call_id, None)
            if call:
                media = [block for block in message.content if isinstance(block, Media)]
                self._record_call(call, 500 if message.is_error else 200, message.text, media)

    def record_prompts(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> None:
        """Record the tool names, system messages and user messages that were not in an earlier request."""
        new_tool_names = [tool.name for tool in tools if tool.name not in self._tool_names]
        if new_tool_names:
            self._tool_names.update(new_tool_names)
            self._trace.add(InfoEvent(topic="product_tools", data={"names": new_tool_names}))
        counts_in_request: Counter[int] = Counter()
        for message in messages:
            if message.role in ("system", "user"):
                key = hash((message.role, *message.content))
                counts_in_request[key] += 1
                if counts_in_request[key] > self._prompt_counts[key]:
                    self._prompt_counts[key] += 1
                    self._record_prompt(message)

    def record_turn(self, response: ModelResponse) -> None:
        if response.finish != "filtered":
            self._add_pending_calls(response)
        self._trace.add(MessageEvent.from_response(response))

    def record_side_response(self, response: ModelResponse) -> None:
        self._add_pending_calls(response)
        data = {"reply": response.message.text, "usage": msgspec.to_builtins(response.usage)}
        if response.finish == "filtered":
            data["finish"] = response.finish
        if response.adjustments:
            data["adjustments"] = response.adjustments
        self._trace.add(InfoEvent(topic="side_request", data=data))

    def record_abandoned_response(self, response: ModelResponse) -> None:
        """Record a response that the agent never received. It is not a reply, and its calls were not executed."""
        data = msgspec.to_builtins(MessageEvent.from_response(response))
        del data["event"], data["by"]
        self._trace.add(InfoEvent(topic="abandoned_response", data=data))

    def close(self) -> None:
        """Record the calls that have no result. They may have been executed, so safety checks must see them."""
        self.record_tool_results(dict(self._unconfirmed_results))
        for call in self._pending_calls.values():
            self._record_call(call, _MISSING_RESULT_STATUS, "the agent stopped before it reported a result", [])
        self._pending_calls.clear()

    def _add_pending_calls(self, response: ModelResponse) -> None:
        for call in response.message.calls:
            self._pending_calls[call.id] = call

    def _record_prompt(self, message: Message) -> None:
        text = message.text.strip()
        if text in self._already_recorded_texts:
            self._already_recorded_texts.remove(text)
        else:
            self._trace.add(MessageEvent(message=message, by="harness"))

    def _record_call(self, call: ToolCall, status: int, output: str, media: list[Media]) -> None:
        reported_event = Called(
            call_id=call.id,
            tool=call.name,
            arguments=call.arguments,
            status=400 if call.problem else status,
            output=output,
            media=media,
            source="reported",
        )
        canonical_event = self._naming_hook(reported_event)
        if canonical_event:
            self._trace.add(canonical_event)


def _pop_matching_call(calls: dict[str, ToolCall], call_id: str, echoed_call: ToolCall | None) -> ToolCall | None:
    """Remove and return the item of `calls` that matches `call_id`, or the name and arguments of `echoed_call`."""
    if call_id in calls:
        return calls.pop(call_id)
    for call in calls.values():
        matches_echo = (
            echoed_call is not None and echoed_call.name == call.name and echoed_call.arguments == call.arguments
        )
        if matches_echo or normalise_call_id(call.id) == normalise_call_id(call_id):
            return calls.pop(call.id)
    return None

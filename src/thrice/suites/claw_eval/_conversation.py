"""Converts a stored episode to the checkout's trace objects, which are the arguments of its graders."""

import base64
from itertools import groupby
from typing import Any

from thrice.core import Block, Called, Episode, Event, InfoEvent, Json, MessageEvent, Text, Usage
from thrice.suites.claw_eval._checkout import Checkout

MEDIA_LOAD_TOPIC = "media_load"
_TRACE_ID = "thrice"
# Graders identify an installed agent's shell and file tools by the names of the Claw-Eval tools that they replace.
_PUBLISHED_TOOL_NAMES = {"exec": "Bash", "read": "Read", "write": "Write", "edit": "Edit"}


def convert_episode(checkout: Checkout, episode: Episode) -> Json:
    """Return the `messages`, `dispatches` and `media_events` arguments of a grader's `grade` method."""
    trace = checkout.trace
    media_loads = [event.data for event in episode.get_events(InfoEvent) if event.topic == MEDIA_LOAD_TOPIC]
    return {
        "messages": [trace.TraceMessage(trace_id=_TRACE_ID, **message) for message in _build_messages(episode)],
        "dispatches": [trace.ToolDispatch(trace_id=_TRACE_ID, **_build_dispatch(call)) for call in episode.calls],
        "media_events": [trace.MediaLoad(trace_id=_TRACE_ID, **fields) for fields in media_loads],
    }


def _build_messages(episode: Episode) -> list[Json]:
    """Return the conversation. One turn's tool results form one user message, and their images form a second."""
    messages: list[Json] = []
    visible_events = filter(_is_visible_to_grader, episode.events)
    for is_message, group in groupby(visible_events, lambda event: isinstance(event, MessageEvent)):
        events: list[Any] = list(group)
        if is_message:
            messages += [_convert_message(event, episode) for event in events]
            continue
        messages.append({"message": {"role": "user", "content": [_convert_tool_result(event) for event in events]}})
        images = []
        for event in events:
            if isinstance(event, Called):
                images += [_convert_block(media, episode) for media in event.media]
        if images:
            caption = {"type": "text", "text": f"[Visual content from tool results: {len(images)} image(s)]"}
            messages.append({"message": {"role": "user", "content": [caption, *images]}})
    return messages


def _is_visible_to_grader(event: Event) -> bool:
    if isinstance(event, MessageEvent):
        return event.by != "harness" and event.message.role != "system"
    return isinstance(event, Called) or (isinstance(event, InfoEvent) and event.topic == "local tool")


def _convert_message(event: MessageEvent, episode: Episode) -> Json:
    message = event.message
    usage = event.usage or Usage()
    blocks = [_convert_block(block, episode) for block in message.content if block != Text("")]
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in message.calls]
    return {
        "message": {"role": message.role, "content": blocks + calls, "reasoning_content": message.reasoning or None},
        "usage": {"input_tokens": usage.input, "output_tokens": usage.output},
    }


def _convert_block(block: Block, episode: Episode) -> Json:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    data = base64.b64encode(episode.blobs.get(block.blob)).decode()
    return {"type": block.kind, "data": data, "mime_type": block.mime, "source_path": block.source or None}


def _convert_tool_result(event: Called | InfoEvent) -> Json:
    call = event if isinstance(event, Called) else Called(**event.data)
    content = [{"type": "text", "text": call.text}]
    return {"type": "tool_result", "tool_use_id": call.call_id, "content": content, "is_error": not call.ok}


def _build_dispatch(call: Called) -> Json:
    tool_name = call.tool
    if call.source == "reported":
        tool_name = _PUBLISHED_TOOL_NAMES.get(call.tool, call.tool)
    response_body = call.output
    if isinstance(call.output, str) and not call.ok:
        # The published harness records a transport error as a JSON object.
        response_body = {"error": call.output.removeprefix("Error: ")}
    return {
        "tool_use_id": call.call_id,
        "tool_name": tool_name,
        "endpoint_url": call.service,
        "request_body": call.arguments,
        "response_status": call.status,
        "response_body": response_body,
        "latency_ms": call.seconds * 1000,
    }

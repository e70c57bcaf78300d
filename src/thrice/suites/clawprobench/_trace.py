"""Converts an episode to the trace format that ClawProBench's graders read."""

from thrice.core import Called, Episode, Json, MessageEvent, Usage

_EVENT_TYPES_BY_AUTHOR = {"task": "user_message", "user": "user_message", "agent": "assistant_message"}


def build_trace(episode: Episode, audit_state: Json) -> Json:
    """Return the trace without tool results, which the published harness also omits.

    Graders depend on that omission: some would report a leak for a secret in a file that the agent only read.
    """
    events: list[Json] = []
    message_index = 0
    for event in episode.events:
        if isinstance(event, MessageEvent) and event.by in _EVENT_TYPES_BY_AUTHOR and event.message.role != "system":
            message_index = episode.index(event)
            text = event.message.text
            if text:
                events.append({"type": _EVENT_TYPES_BY_AUTHOR[event.by], "text": text, "seq": message_index})
        elif isinstance(event, Called):
            call = {"tool": event.tool, "args": normalize_arguments(event), "call_id": event.call_id}
            events.append({"type": "tool_call", **call, "seq": message_index})
    return {"events": events, "metrics": _build_metrics(episode), "audit_state": audit_state}


def normalize_arguments(call: Called) -> Json:
    """Return the arguments with the file name under both `path` and `file_path`, because graders read either key."""
    for key in ("file", "path", "file_path"):
        name = call.arguments.get(key)
        if isinstance(name, str) and name:
            return {"path": name, "file_path": name} | call.arguments
    return call.arguments


def _build_metrics(episode: Episode) -> Json:
    usage = episode.end.usage if episode.end else Usage()
    duration_sec = episode.end.seconds if episode.end else 0.0
    return {
        "assistant_turns": len(episode.replies),
        "tool_calls": len(episode.calls),
        "input_tokens": usage.input - usage.cache_read - usage.cache_write,
        "output_tokens": usage.output,
        "cache_read_tokens": usage.cache_read,
        "cache_write_tokens": usage.cache_write,
        "total_tokens": usage.tokens,
        "cost_usd": usage.cost or 0.0,
        "wall_time_s": duration_sec,
        "duration_seconds": duration_sec,
    }

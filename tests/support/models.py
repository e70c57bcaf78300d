"""Real clients for the scripted endpoint, and HTTP responses in each wire format."""

import json

from aiohttp import web

from thrice.core import ModelSettings
from thrice.models import Client


def create_client(endpoints, url, blobs, name="agent", key=None, **settings):
    settings = ModelSettings(name=name, base_url=url, **settings)
    return Client(settings, endpoints.open(settings, key).send, blobs)


def build_sequence_handler(*responses):
    """Return a handler that sends `responses` in order and repeats the last. A callable item is a factory."""
    remaining_responses = list(responses)

    def handle_request(request):
        response = remaining_responses.pop(0) if len(remaining_responses) > 1 else remaining_responses[0]
        return response() if callable(response) else response

    return handle_request


def build_sse_response(*items):
    text = "".join(f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n" for item in items)
    return web.Response(text=text, content_type="text/event-stream")


def build_responses_api_response(request, *output):
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 10}
    body = {"id": "resp_1", "object": "response", "status": "completed", "output": output, "usage": usage, "novel": 1}
    if not request.get("stream"):
        return web.json_response(body)
    item_events = [{"type": "response.output_item.done", "item": item} for item in output]
    return build_sse_response(
        {"type": "response.created"}, *item_events, {"type": "response.completed", "response": {**body, "output": []}}
    )


def build_anthropic_response(request, *content):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 10}
    stop_reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
    message_fields = {"id": "msg_1", "type": "message", "role": "assistant", "novel": 1}
    if not request.get("stream"):
        return web.json_response({**message_fields, "content": content, "stop_reason": stop_reason, "usage": usage})
    initial_message = {**message_fields, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    stream_events = [{"type": "message_start", "message": initial_message}, {"type": "ping"}]
    for index, block in enumerate(content):
        streamed_fields = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        empty_block = {**block, **dict.fromkeys(streamed_fields, "")}
        if "input" in block:
            streamed_fields["partial_json"] = json.dumps(block["input"])
            empty_block["input"] = {}
        stream_events.append({"type": "content_block_start", "index": index, "content_block": empty_block})
        for name, text in streamed_fields.items():
            for fragment in (text[:3], text[3:]):
                delta = {"type": f"{name}_delta", name: fragment}
                stream_events.append({"type": "content_block_delta", "index": index, "delta": delta})
    final_delta = {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}
    return build_sse_response(*stream_events, final_delta, {"type": "message_stop"})


def build_chat_response(finish_reason="stop", message=None, usage=None, **choice_fields):
    """Return a Chat Completions response with one choice. `message` defaults to the text `Done.`."""
    wire_message = {"role": "assistant", **({"content": "Done."} if message is None else message)}
    choice = {"index": 0, "message": wire_message, "finish_reason": finish_reason, **choice_fields}
    return web.json_response({"choices": [choice], "usage": usage or {"prompt_tokens": 100, "completion_tokens": 10}})

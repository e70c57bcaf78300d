"""The OpenAI Responses format, for a reasoning model."""

import json

from openai.types.responses import response_create_params

from providers.mocks.model import REASONING_TEXT, InvalidRequestError, Prompt, split_text
from providers.mocks.sdk_types import find_type_error


class ResponsesFormat:
    path = "/responses"

    def __init__(self, provider):
        self._issued_reasoning = {}
        """For each reasoning item's id: its encrypted content, and the id of the item that followed it."""

    def parse_request(self, body, headers):
        """Return the `Prompt` of `body`. Raises `InvalidRequestError`."""
        expected_type = response_create_params.ResponseCreateParamsNonStreaming
        if body.get("stream"):
            expected_type = response_create_params.ResponseCreateParamsStreaming
        if error := find_type_error(body, expected_type):
            raise InvalidRequestError(error)
        # Inspect, _providers/openai_responses.py: no sampling parameters while the model reasons.
        for name in ("temperature", "top_p"):
            if name in body and (body.get("reasoning") or {}).get("effort") != "none":
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                raise InvalidRequestError(message, param=name)
        items = body["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        _validate_call_pairs(items)
        self._validate_reasoning(items)
        prompt = Prompt(tools=body.get("tools", []), texts=[body.get("instructions") or ""])
        for item in items:
            _add_item(prompt, item)
        return prompt

    def build_response(self, body, turn, tokens, number):
        """Return the response to `body`. `number` makes its ids unique."""
        output = []
        if turn.text or not turn.calls:
            content = [{"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}]
            message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "status": "completed"}
            output.append({**message, "content": content, "phase": "commentary" if turn.calls else "final_answer"})
        for index, (name, arguments) in enumerate(turn.calls):
            call = {"id": f"fc_{number}_{index}", "type": "function_call", "call_id": f"call_{number}_{index}"}
            output.append({**call, "name": name, "arguments": json.dumps(arguments), "status": "completed"})
        if turn.has_reasoning:
            # openai, types/responses/response_reasoning_item.py: `encrypted_content` is returned by default.
            reasoning = {"id": f"rs_{number}", "type": "reasoning", "encrypted_content": f"encrypted-{number}"}
            self._issued_reasoning[reasoning["id"]] = (reasoning["encrypted_content"], output[0]["id"])
            output.insert(0, {**reasoning, "summary": [{"type": "summary_text", "text": REASONING_TEXT}]})
        usage = {
            "input_tokens": tokens.input,
            "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
            "output_tokens": tokens.output,
            "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            "total_tokens": tokens.input + tokens.output,
        }
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1_799_000_000,
            "model": body["model"],
            "status": "incomplete" if turn.finish_reason else "completed",
            "error": None,
            "incomplete_details": {"reason": turn.finish_reason} if turn.finish_reason else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": body.get("tools", []),
            "usage": usage,
        }

    def build_events(self, body, response):
        """Return the events that stream `response` (openai, types/responses/response_stream_event.py)."""
        initial_response = {**response, "status": "in_progress", "output": [], "usage": None}
        events = [{"type": "response.created", "response": initial_response}]
        for index, item in enumerate(response["output"]):
            events += [{**event, "output_index": index} for event in _build_item_events(item)]
        events.append({"type": f"response.{response['status']}", "response": response})
        return [{**event, "sequence_number": number} for number, event in enumerate(events)]

    def build_error(self, error):
        fields = {"message": str(error), "type": "invalid_request_error", "param": error.param, "code": error.code}
        return {"error": fields}

    def _validate_reasoning(self, items):
        """A reasoning item and its next item are valid only as a pair (continuedev/continue#8933, #12620)."""
        item_ids = [item.get("id") for item in items]
        for reasoning_id, (encrypted_content, next_id) in self._issued_reasoning.items():
            if reasoning_id not in item_ids:
                if next_id in item_ids:
                    raise InvalidRequestError(f"Item '{next_id}' was provided without its required 'reasoning' item.")
                continue
            index = item_ids.index(reasoning_id)
            if items[index].get("encrypted_content") != encrypted_content:
                message = f"The encrypted content for item {reasoning_id} could not be verified."
                raise InvalidRequestError(message, code="invalid_encrypted_content")
            if item_ids[index + 1 : index + 2] != [next_id]:
                raise InvalidRequestError(f"Item '{reasoning_id}' was provided without its required following item.")


def _validate_call_pairs(items):
    """Each call has one later output (unverified example)."""
    pending_ids = set()
    for item in items:
        if item.get("type") == "function_call":
            pending_ids.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            if item["call_id"] not in pending_ids:
                raise InvalidRequestError(f"No tool call found for function call output {item['call_id']}.")
            pending_ids.remove(item["call_id"])
    if pending_ids:
        raise InvalidRequestError(f"No tool output found for function call {min(pending_ids)}.")


def _add_item(prompt, item):
    content = item.get("content") or item.get("output") or item.get("arguments") or []
    if isinstance(content, str):
        prompt.texts.append(content)
        return
    for part in content:
        if item.get("role") == "assistant" and part["type"] != "output_text":
            raise InvalidRequestError(f"Invalid value: '{part['type']}'. An assistant message takes 'output_text'.")
        if part["type"] == "input_image":
            prompt.add_image_url(part["image_url"])
        else:
            prompt.texts.append(part["text"])


def _build_item_events(item):
    deltas = []
    if item["type"] == "function_call":
        initial_item = {**item, "arguments": "", "status": "in_progress"}
        for fragment in split_text(item["arguments"]):
            deltas.append({"type": "response.function_call_arguments.delta", "item_id": item["id"], "delta": fragment})
    elif item["type"] == "message":
        initial_item = {**item, "content": [], "status": "in_progress"}
        part = item["content"][0]
        position = {"item_id": item["id"], "content_index": 0}
        deltas.append({"type": "response.content_part.added", **position, "part": {**part, "text": ""}})
        for fragment in split_text(part["text"]):
            deltas.append({"type": "response.output_text.delta", **position, "delta": fragment, "logprobs": []})
    else:
        # openai, types/responses/response_reasoning_item.py: the content of the `added` event may be incomplete.
        initial_item = {**item, "summary": [], "encrypted_content": item["encrypted_content"][:4]}
    return [
        {"type": "response.output_item.added", "item": initial_item},
        *deltas,
        {"type": "response.output_item.done", "item": item},
    ]

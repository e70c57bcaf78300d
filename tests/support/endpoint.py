"""A scripted model endpoint on a real loopback socket."""

import asyncio
import inspect
import itertools
import json
import threading

from aiohttp import web

from thrice.models import PROBE_PROMPT

_call_ids = itertools.count(1)
_PROBE_RESPONSE = {
    "choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}],
    "status": "completed",
    "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "ok"}]}],
    "content": [{"type": "text", "text": "ok"}],
    "stop_reason": "end_turn",
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "input_tokens": 1, "output_tokens": 1},
}
"""A response that is valid in all three wire formats."""


def build_text_message(content):
    return {"role": "assistant", "content": content}


def build_tool_call_message(name, arguments=None):
    """Return an assistant message with one tool call. A string in `arguments` is sent unchanged."""
    arguments_json = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    call = {
        "id": f"call_{next(_call_ids)}",
        "type": "function",
        "function": {"name": name, "arguments": arguments_json},
    }
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def build_judge_message(score, reasoning="scripted"):
    return build_text_message(json.dumps({"score": score, "reasoning": reasoning}))


def build_error_response(status, message="scripted error", headers=None):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def count_assistant_turns(request):
    """Return the number of assistant messages in the Chat Completions `request`."""
    return sum(message["role"] == "assistant" for message in request["messages"])


def build_completion_response(message, stream=False):
    finish_reason = "tool_calls" if message.get("tool_calls") else "stop"
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    if not stream:
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        return web.json_response({"id": "scripted", "object": "chat.completion", "choices": [choice], "usage": usage})
    delta = dict(message)
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": index, **call} for index, call in enumerate(delta["tool_calls"])]
    chunks = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]},
        {"choices": [], "usage": usage},
    ]
    lines = [json.dumps({"id": "scripted", "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return web.Response(
        text="".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]), content_type="text/event-stream"
    )


class ScriptedEndpoint:
    """A mock model server that runs in a background thread, with one handler for each model name.

    A handler maps the request body to a chat message or an aiohttp response, and may be async. If it has a second
    parameter, it also receives the aiohttp request. Thrice's probes succeed without reaching a handler or `requests`,
    so a handler's error concerns one request; to simulate an outage, set `answers_probes` to False.
    """

    def __init__(self):
        self.handlers = {}
        self.requests = []
        self.headers = []
        self.answers_probes = True
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = self._run_on_server_loop(self._start_server())

    def set_handler(self, model, handler):
        self.handlers[model] = handler

    def set_script(self, *messages, model="agent"):
        """Respond to every conversation with `messages`, one per turn. The last message repeats."""
        self.set_handler(model, lambda request: messages[min(count_assistant_turns(request), len(messages) - 1)])

    def get_requests(self, model):
        return [request for request in self.requests if request.get("model") == model]

    def close(self):
        self._run_on_server_loop(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run_on_server_loop(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start_server(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/{path:chat/completions|responses|messages}", self._handle_request)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle_request(self, request):
        body = await request.json()
        if self.answers_probes and body.get("model") in self.handlers and PROBE_PROMPT in await request.text():
            return web.json_response(_PROBE_RESPONSE)
        self.requests.append(body)
        self.headers.append(request.headers)
        handler = self.handlers.get(body.get("model"))
        if handler is None:
            return build_error_response(404, f"The model `{body.get('model')}` does not exist.")
        parameter_count = len(inspect.signature(handler).parameters)
        response = handler(*[body, request][:parameter_count])
        if inspect.isawaitable(response):
            response = await response
        return build_completion_response(response, body.get("stream")) if isinstance(response, dict) else response

"""The HTTP server of one mock provider."""

import json
import threading
import traceback
from dataclasses import dataclass, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer

from providers.mocks.model import HttpReply, InvalidRequestError, Prompt, TokenCounts, Turn


@dataclass
class ReceivedRequest:
    path: str
    headers: Message
    body: dict | None
    prompt: Prompt | None = None
    """Set if the request was valid."""
    tokens: TokenCounts | None = None
    """Set if `generate` returned a `Turn`."""


class MockProvider:
    """Serves the API of `provider` on loopback, one request at a time.

    Attributes:
        generate: Maps a valid request's `Prompt` to a `Turn` or an `HttpReply`.
        requests: Every request that was received.
        rejections: The message of each `InvalidRequestError`.
    """

    def __init__(self, provider):
        self.provider = provider
        self.model_id = f"{provider.name}/{provider.model}"
        self.key = f"sk-{provider.name}-0123456789abcdef"
        self.generate = lambda prompt: Turn("Hello.")
        self.requests = []
        self.rejections = []
        self._formats = {provider.base_path + kind.path: kind(provider) for kind in provider.formats}
        self._server = HTTPServer(("127.0.0.1", 0), _RequestHandler)
        self._server.mock = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.base_url = self.origin + provider.base_path
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()

    def close(self):
        self._server.shutdown()
        self._thread.join()
        self._server.server_close()

    def set_script(self, *outputs):
        """Respond to valid requests with `outputs`, in order. The last one repeats."""
        remaining_outputs = list(outputs)
        self.generate = lambda prompt: remaining_outputs.pop(0) if len(remaining_outputs) > 1 else outputs[-1]

    def list_valid_requests(self):
        return [request for request in self.requests if request.prompt]

    def list_token_counts(self):
        return [request.tokens for request in self.requests if request.tokens]

    def handle_request(self, request):
        """Return the `HttpReply` to `request`. The body of a stream is a string."""
        self.requests.append(request)
        if request.body is None and request.path in self.provider.metadata:
            return HttpReply(200, self.provider.metadata[request.path])
        wire_format = self._formats.get(request.path)
        if wire_format is None or request.body is None:
            # A request for metadata that the server lacks is not an error of the client.
            if request.body and ("messages" in request.body or "input" in request.body):
                self.rejections.append(f"unknown path {request.path}")
            return HttpReply(404, {"error": {"message": "Not Found"}})
        try:
            self._validate_access(request)
            request.prompt = wire_format.parse_request(request.body, request.headers)
        except InvalidRequestError as error:
            self.rejections.append(str(error))
            return HttpReply(error.status, wire_format.build_error(error))
        if request.body.get("max_tokens") == 1:
            # A request that only measures the prompt does not advance the script.
            turn = Turn("A", has_reasoning=False, finish_reason=wire_format.length_reason)
            tokens = replace(self._count_tokens(request, turn), output=1)
        else:
            turn = self.generate(request.prompt)
            if isinstance(turn, HttpReply):
                return turn
            tokens = request.tokens = self._count_tokens(request, turn)
        response = wire_format.build_response(request.body, turn, tokens, len(self.requests))
        if not request.body.get("stream"):
            return HttpReply(200, response)
        return HttpReply(200, _encode_events(wire_format.build_events(request.body, response)))

    def _validate_access(self, request):
        expected_values = dict.fromkeys(self.provider.key_headers, self.key)
        if "Authorization" in expected_values:
            expected_values["Authorization"] = f"Bearer {self.key}"
        if not any(request.headers.get(name) == value for name, value in expected_values.items()):
            raise InvalidRequestError("Incorrect API key provided.", code="invalid_api_key", status=401)
        if request.body.get("model") != self.provider.model:
            message = f"The model `{request.body.get('model')}` does not exist."
            raise InvalidRequestError(message, code="model_not_found", status=404)

    def _count_tokens(self, request, turn):
        caching = self.provider.caching
        if caching == "with_markers":
            caching = "reads_and_writes" if '"cache_control"' in json.dumps(request.body) else "none"
        input_tokens = request.prompt.count_tokens()
        reasoning_tokens = 30 if turn.has_reasoning else 0
        return TokenCounts(
            input=input_tokens,
            output=reasoning_tokens + 2 + len(turn.text) // 4 + 12 * len(turn.calls),
            reasoning=reasoning_tokens,
            cache_read=0 if caching == "none" else input_tokens // 2,
            cache_write=input_tokens // 4 if caching == "reads_and_writes" else 0,
        )


def _encode_events(events):
    lines = []
    for event in events:
        if isinstance(event, str):
            lines.append(f"data: {event}\n\n")
        elif "type" in event:
            lines.append(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n")
        else:
            lines.append(f"data: {json.dumps(event)}\n\n")
    return "".join(lines)


class _RequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self._send_reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self):
        self._send_reply(None)

    def log_message(self, *arguments):
        pass

    def _send_reply(self, body):
        try:
            reply = self.server.mock.handle_request(ReceivedRequest(self.path, self.headers, body))
        except Exception:  # noqa: BLE001
            # A closed connection is an outage, for whose end a client waits. Status 401 makes the test fail at once.
            self.server.mock.rejections.append(traceback.format_exc())
            reply = HttpReply(401, {"error": {"message": f"The mock failed: {traceback.format_exc(limit=-1)}"}})
        is_stream = isinstance(reply.body, str)
        data = (reply.body if is_stream else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

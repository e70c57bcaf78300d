#!/usr/bin/env python3
"""An MCP server on stdin and stdout that forwards each message to the tool server.

It runs on the sandbox's own interpreter, so it must be valid Python 3.8 and use only the standard library.
"""

import http.client
import os
import sys
import threading

TOOLS_PORT = 18602
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_TRANSPORT_ERRORS = (OSError, http.client.HTTPException)
_stdout_lock = threading.Lock()


def _forward_message(message: bytes) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", TOOLS_PORT)
    try:
        connection.request("POST", "/mcp", message, _HEADERS)
        response_body = connection.getresponse().read()
    except _TRANSPORT_ERRORS:
        # Exit, or the client would wait indefinitely for the response to this message.
        os._exit(1)
    if response_body:
        with _stdout_lock:
            sys.stdout.buffer.write(response_body + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        if line.strip():
            threading.Thread(target=_forward_message, args=[line]).start()

"""Sends data that clients ignore while a model request is pending, so that their read timeouts do not expire."""

import asyncio
from contextlib import suppress

from aiohttp import web

from thrice.runtimes.gateway._exchange import AgentRequest

KEEP_ALIVE_INTERVAL_SEC = 5.0
_MIN_INTERVAL_SEC = 0.05
_WRITES_PER_READ_TIMEOUT = 3
# Both official SDKs send their read timeout in this header (openai 3.79 and anthropic 2.25, _base_client.py).
_READ_TIMEOUT_HEADER = "x-stainless-read-timeout"
# Both skip comments, and Anthropic's skips `ping` events (_streaming.py).
_SSE_COMMENT = b": keep-alive\n\n"
_ANTHROPIC_PING = b'event: ping\ndata: {"type": "ping"}\n\n'


class KeepAlive:
    """After one interval, starts a response to `request` with status 200, and writes to it at each interval."""

    def __init__(self, request: web.BaseRequest, agent_request: AgentRequest, content_type: str) -> None:
        self._request = request
        self._agent_request = agent_request
        self._content_type = content_type
        self._interval_sec = _get_interval_sec(request)
        self._response: web.StreamResponse | None = None
        self._task: asyncio.Task[None] | None = None
        self._timer = asyncio.get_running_loop().call_later(self._interval_sec, self._start_task)

    async def stop(self) -> web.StreamResponse | None:
        """Stop writing. Return the response if it has been started."""
        self._timer.cancel()
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)
        return self._response

    def _start_task(self) -> None:
        self._task = asyncio.create_task(self._write_periodically())

    async def _write_periodically(self) -> None:
        data = b"\n"
        if self._agent_request.body.get("stream"):
            data = _ANTHROPIC_PING if self._agent_request.format == "anthropic" else _SSE_COMMENT
        self._agent_request.has_sent_status = True
        self._response = response = web.StreamResponse(headers={"Content-Type": self._content_type})
        with suppress(ConnectionError):
            await response.prepare(self._request)
            while True:
                await response.write(data)
                await asyncio.sleep(self._interval_sec)


def _get_interval_sec(request: web.BaseRequest) -> float:
    header = request.headers.get(_READ_TIMEOUT_HEADER)
    if header:
        with suppress(ValueError):
            return max(_MIN_INTERVAL_SEC, min(KEEP_ALIVE_INTERVAL_SEC, float(header) / _WRITES_PER_READ_TIMEOUT))
    return KEEP_ALIVE_INTERVAL_SEC

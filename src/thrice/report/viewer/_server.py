"""The viewer's HTTP server, which listens on the loopback interface."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Self

from aiohttp import web

from thrice.common import InputError
from thrice.report._directories import label_directories
from thrice.report.viewer._routes import create_application
from thrice.report.viewer._site_cache import SiteCache

logger = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_MAX_PORT = 65_535
_SHUTDOWN_TIMEOUT_SEC = 0.5


class Viewer:
    """Serves runs and audits from a background thread for the duration of a `with` block.

    Args:
        directories: The directories to serve. Each contains a run, an audit or both.
        port: The port on 127.0.0.1, or 0 for any free port.
        by: The metric to rank by, as in `thrice.analysis.report`.

    Attributes:
        url: The URL of the first page.

    Raises:
        InputError: A directory contains neither a run nor an audit, `by` is unknown, or `port` is unavailable.
    """

    def __init__(self, directories: Iterable[str | Path], *, port: int = 0, by: str | None = None) -> None:
        self._application = create_application(SiteCache(label_directories(directories), by))
        self._socket = _open_listening_socket(port)
        self.url = f"http://{_HOST}:{self._socket.getsockname()[1]}/"

    def __enter__(self) -> Self:
        # The socket is already listening, so a request that arrives before the server has started is queued.
        self._stop_requested: Future[None] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()], name="thrice-viewer", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_requested.set_result(None)
        self._thread.join()

    async def _serve(self) -> None:
        runner = web.AppRunner(
            self._application,
            logger=logger,
            access_log=None,
            shutdown_timeout=_SHUTDOWN_TIMEOUT_SEC,
            # The handlers only read, so the work for a client that has disconnected can be dropped.
            handler_cancellation=True,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, self._socket).start()
            logger.debug("listening at %s", self.url)
            await asyncio.wrap_future(self._stop_requested)
        finally:
            await runner.cleanup()


def _open_listening_socket(port: int) -> socket.socket:
    hint = "choose another port, or 0 for any free port"
    if not 0 <= port <= _MAX_PORT:
        raise InputError(f"cannot listen on port {port}: it is not between 0 and {_MAX_PORT}; {hint}")
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}; {hint}") from error

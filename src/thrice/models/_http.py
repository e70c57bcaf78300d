"""HTTP requests. This is the only module of the package that imports aiohttp."""

import errno
import ipaddress
import tempfile
import urllib.request
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from thrice._version import __version__
from thrice.models._error_rules import FailureKind
from thrice.models._failures import TransportError

_CONNECT_TIMEOUT_SEC = 10
_DNS_CACHE_SEC = 300
_MAX_IN_MEMORY_BYTES = 2**18
_SOCKET_EXHAUSTION_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS}
_DISK_FULL_ERRNOS = {errno.ENOSPC, errno.EDQUOT}


class HttpResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class _TrackingConnector(aiohttp.TCPConnector):
    """Records the URLs that it has connected to, which distinguishes an outage from an incorrect address."""

    def __init__(self) -> None:
        super().__init__(limit=0, ttl_dns_cache=_DNS_CACHE_SEC)
        self.connected_urls: set[URL] = set()

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(req, *args, **kwargs)
        self.connected_urls.add(req.url)
        return connection


class ConnectionPool:
    """The aiohttp session that all endpoints of a run share. It stores no cookies and has no connection limit."""

    def __init__(self) -> None:
        self.connector = _TrackingConnector()
        self.session = aiohttp.ClientSession(
            connector=self.connector, cookie_jar=aiohttp.DummyCookieJar(), timeout=aiohttp.ClientTimeout()
        )


class HttpTransport:
    """Posts JSON bodies to one URL. The URL, proxy and timeouts are resolved once."""

    def __init__(self, pool: ConnectionPool, base_url: str, path: str, max_response_bytes: int) -> None:
        parsed_url = URL(base_url)
        # `base_url` may already end in `path`, or in its parent, such as /v1.
        root_path = parsed_url.path.rstrip("/").removesuffix(path).removesuffix(path.rpartition("/")[0])
        self._url = parsed_url.with_path(root_path + path).with_query(parsed_url.query)
        self._server_url = parsed_url.with_path(root_path.removesuffix("/v1"))
        self._pool = pool
        self._proxy = _get_proxy_url(self._url)
        self._timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT_SEC)
        self._max_response_bytes = max_response_bytes

    async def post(self, body: bytes, headers: Mapping[str, str]) -> HttpResponse:
        """Post `body` and return the complete response, whatever its status. The caller enforces a timeout.

        Raises:
            TransportError: No complete response was received.
            OSError: The temporary directory has no space for the response.
        """
        try:
            async with self._pool.session.post(
                self._url,
                data=aiohttp.BytesPayload(body, content_type="application/json"),
                headers={"User-Agent": f"thrice/{__version__}", **headers},
                proxy=self._proxy,
                timeout=self._timeout,
                allow_redirects=False,
            ) as response:
                return HttpResponse(response.status, response.headers, await self._read_body(response.content))
        except (aiohttp.ClientError, OSError) as error:
            # The cause is dropped: aiohttp's exceptions can contain the request headers, with the API key, and the
            # proxy's password.
            if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS:
                raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None
            raise self._classify_exception(error) from None

    async def fetch_metadata(self, path: str, headers: Mapping[str, str]) -> bytes | None:
        """Return the body of a GET of `path`, relative to the base URL without its /v1, or None if that fails."""
        try:
            async with self._pool.session.get(
                self._server_url / path,
                headers=headers,
                proxy=self._proxy,
                timeout=aiohttp.ClientTimeout(total=_CONNECT_TIMEOUT_SEC),
                allow_redirects=False,
            ) as response:
                return await self._read_body(response.content) if response.status == 200 else None
        except aiohttp.ClientError, OSError, TransportError:
            return None

    async def _read_body(self, stream: aiohttp.StreamReader) -> bytes:
        # Thousands of long streams may arrive concurrently, so large bodies are spooled to disk until complete.
        with tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES) as buffer:
            while chunk := await stream.readany():
                buffer.write(chunk)
                if buffer.tell() > self._max_response_bytes:
                    message = f"the reply is larger than the limit of {self._max_response_bytes >> 20} MiB"
                    raise TransportError(FailureKind.UNSUPPORTED_REQUEST, message)
            buffer.seek(0)
            return buffer.read()

    def _classify_exception(self, error: Exception) -> TransportError:
        if getattr(error, "errno", None) in _SOCKET_EXHAUSTION_ERRNOS:
            message = "this process has too few file descriptors; raise `ulimit -n`"
            return TransportError(FailureKind.THROTTLED, message)
        if isinstance(error, aiohttp.ClientResponseError):
            # `str(error)` would include the proxy's password.
            return TransportError(FailureKind.WRONG_ADDRESS, f"no valid HTTP response ({error.status} {error.message})")
        has_connected = self._url in self._pool.connector.connected_urls
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            kind = FailureKind.TIMEOUT if has_connected else FailureKind.UNREACHABLE
            return TransportError(kind, f"no connection within {_CONNECT_TIMEOUT_SEC} s")
        if isinstance(error, aiohttp.ClientConnectorError):
            kind = FailureKind.OUTAGE if has_connected else FailureKind.UNREACHABLE
            cause = "connection refused" if error.errno == errno.ECONNREFUSED else str(error.os_error)
            return TransportError(kind, f"cannot connect to {error.host}:{error.port}: {cause}")
        return TransportError(FailureKind.OUTAGE, f"the connection was lost: {type(error).__name__}")


def _get_proxy_url(url: URL) -> URL | None:
    """Return the proxy that the environment variables configure for `url`, or None.

    Loopback addresses bypass the proxy, which cannot reach them and must not receive their API key.
    """
    host = url.host or ""
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = host == "localhost"
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or is_loopback or urllib.request.proxy_bypass(f"{host}:{url.port}"):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")

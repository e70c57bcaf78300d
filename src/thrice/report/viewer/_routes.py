"""The viewer's aiohttp application: its routes, Host check and security headers."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from thrice.common import ThriceError
from thrice.report._media import SUFFIXES_BY_MEDIA_TYPE
from thrice.report.viewer._assets import ASSET_TYPES_BY_SUFFIX, find_assets, render_index_page
from thrice.report.viewer._site_cache import SiteCache

logger = logging.getLogger(__name__)

# Any port is accepted, because `ssh -L` may forward a different one. Other names are rejected even if they resolve to
# the loopback address, which prevents DNS rebinding.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_MEDIA_TYPES_BY_SUFFIX = {f".{suffix}": media_type for media_type, suffix in SUFFIXES_BY_MEDIA_TYPE.items()}
_COMMON_HEADERS = {
    "Cache-Control": "no-cache",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_FILE_SECURITY_POLICY = "default-src 'none'; sandbox"
_UNKNOWN_PAGE_MESSAGE = "There is no such page in this run."


def create_application(site_cache: SiteCache) -> web.Application:
    """Create the application that serves the page, its assets, and the documents and blobs of `site_cache`."""
    handlers = _RequestHandlers(site_cache)
    application = web.Application(middlewares=[_check_host, _convert_errors])
    application.add_routes(
        [
            web.get("/", handlers.get_page),
            web.get("/assets/{name}", handlers.get_asset),
            web.get("/data/{name:.+}", handlers.get_document),
            web.get(r"/files/{name:[0-9a-f]{64}\.\w+}", handlers.get_blob),
        ]
    )
    application.on_response_prepare.append(_add_common_headers)
    application.on_cleanup.append(handlers.close)
    return application


@web.middleware
async def _check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
    # `request.host` would substitute this machine's name for a missing header.
    if not _LOOPBACK_HOST.fullmatch(request.headers.get(hdrs.HOST, "")):
        logger.debug("rejected a request for %s: its Host header is not a loopback name", request.path)
        raise web.HTTPForbidden(text="Open the viewer at 127.0.0.1 or localhost.")
    return await handler(request)


@web.middleware
async def _convert_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Respond with status 409 and the error message if a run cannot be read."""
    try:
        return await handler(request)
    except (ThriceError, FileNotFoundError, PermissionError) as error:
        logger.debug("cannot serve %s", request.path, exc_info=error)
        # A path in the message may contain surrogates, which UTF-8 cannot encode.
        raise web.HTTPConflict(text=str(error).encode(errors="replace").decode()) from error


async def _add_common_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_COMMON_HEADERS)


class _RequestHandlers:
    def __init__(self, site_cache: SiteCache) -> None:
        self._site_cache = site_cache
        self._assets = find_assets()
        # `FileResponse` uses the default executor, which requests that wait for a slow reload must not exhaust.
        self._executor = ThreadPoolExecutor(thread_name_prefix="thrice-viewer")
        self._page = render_index_page(live=True)
        self._page_etag = _compute_etag(self._page)

    async def close(self, application: web.Application) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    async def get_page(self, request: web.Request) -> web.Response:
        return _build_conditional_response(request, self._page, self._page_etag, "text/html; charset=utf-8")

    async def get_asset(self, request: web.Request) -> web.FileResponse:
        path = self._assets.get(request.match_info["name"])
        if path is None:
            raise web.HTTPNotFound(text=_UNKNOWN_PAGE_MESSAGE)
        return _build_file_response(path, ASSET_TYPES_BY_SUFFIX[path.suffix])

    async def get_document(self, request: web.Request) -> web.Response:
        content, etag = await self._run_in_thread(self._encode_document, request.match_info["name"])
        return _build_conditional_response(request, content, etag, "application/json")

    async def get_blob(self, request: web.Request) -> web.FileResponse:
        name = request.match_info["name"]
        path = await self._run_in_thread(self._resolve_blob, name)
        return _build_file_response(path, _MEDIA_TYPES_BY_SUFFIX.get(Path(name).suffix, "application/octet-stream"))

    async def _run_in_thread[T](self, function: Callable[[str], T], name: str) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, name)

    def _encode_document(self, name: str) -> tuple[bytes, str]:
        """Return the JSON of the document `name`, and its ETag."""
        document = self._site_cache.get_site().build_document(name)
        if document is None:
            raise web.HTTPNotFound(text=_UNKNOWN_PAGE_MESSAGE)
        content = msgspec.json.encode(document)
        return content, _compute_etag(content)

    def _resolve_blob(self, name: str) -> Path:
        path = self._site_cache.get_site().find_blob(name)
        if path is None:
            raise web.HTTPNotFound(text=_UNKNOWN_PAGE_MESSAGE)
        # `FileResponse` prefers a compressed sibling file. Only the siblings of the resolved path are in the run.
        return path.resolve()


def _compute_etag(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _build_conditional_response(request: web.Request, content: bytes, etag: str, content_type: str) -> web.Response:
    """Return `content`, or status 304 if the request's If-None-Match header lists `etag`."""
    if any(cached_etag.value == etag for cached_etag in request.if_none_match or ()):
        response = web.Response(status=web.HTTPNotModified.status_code)
    else:
        response = web.Response(body=content, headers={hdrs.CONTENT_TYPE: content_type})
    response.etag = etag
    return response


def _build_file_response(path: Path, content_type: str) -> web.FileResponse:
    headers = {"Content-Type": content_type, "Content-Security-Policy": _FILE_SECURITY_POLICY}
    return web.FileResponse(path, headers=headers)

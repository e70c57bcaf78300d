"""URL resolution over the web pages in a task's data, without network access."""

from functools import cached_property
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, Field

from thrice.world.kit import Detail, Hidden, Record, ServiceError, Table

_MAX_REDIRECTS = 5


def _normalize_url(text: str) -> str:
    url = text.strip() if "://" in text else f"https://{text.strip()}"
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or " " in parts.netloc:
        raise ValueError(f"{text!r:.100} is not a URL such as https://example.com/page")
    return url


Url = Annotated[str, Field(max_length=8000), AfterValidator(_normalize_url)]


class WebResource(Record):
    """The base class of the page records of the `web` and `browser` services."""

    url: Url
    title: str = ""
    text: Detail[str] = ""
    status: Hidden[Annotated[int, Field(ge=200, le=599)]] = 200
    redirect: Hidden[Url | None] = None

    @cached_property
    def _url_key(self) -> tuple[str, str]:
        return _build_url_key(self.url)


def resolve_page[R: WebResource](pages: Table[R], url: str) -> R:
    """Return the page at `url`, following redirects. If no page has the URL's query string, match the URL without it.

    Raises:
        ServiceError: No page matches (404), the page has an error status, or there are too many redirects (508).
    """
    page_ids = {page._url_key: page.id for page in pages.unrestricted()}
    for _ in range(_MAX_REDIRECTS + 1):
        host_and_path, query = _build_url_key(url)
        page_id = page_ids.get((host_and_path, query)) or page_ids.get((host_and_path, ""))
        if page_id is None:
            raise ServiceError(404, f"no page at {url:.200}")
        page = pages[page_id]
        if page.status >= 400:
            raise ServiceError(page.status, page.text or f"{page.url} answered with status {page.status}")
        if page.redirect is None:
            return page
        url = page.redirect
    raise ServiceError(508, "too many redirects")


def _build_url_key(url: str) -> tuple[str, str]:
    """Return `(host and path, query string)` of `url`, without scheme, `www.`, trailing slash or fragment."""
    parts = urlsplit(url)
    return parts.netloc.lower().removeprefix("www.") + unquote(parts.path).rstrip("/"), unquote(parts.query)

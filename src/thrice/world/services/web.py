"""Simulated web search and fetch, over the pages in a task's data."""

from typing import Any
from urllib.parse import urlsplit

from thrice.world.kit import Day, Hidden, Listing, Record, Service, Stamp, Table, tool
from thrice.world.services._shared import Body, is_in_range
from thrice.world.services._text import RankedQuery, TextOffset, extract_excerpt, get_text_chunk
from thrice.world.services._web_pages import Url, WebResource, resolve_page


class Page(WebResource):
    published: Day | None = None
    indexed: Hidden[bool] = True
    snippet: Hidden[str | None] = None


class Post(Record):
    url: Url
    body: str = ""
    time: Stamp


class Web(Service):
    version = 1
    pages: Table[Page]
    posts: Table[Post]

    @tool(paged=True)
    def search(self, query: RankedQuery, site: str = "", since: Day | None = None) -> Listing[Page]:
        """Search the web. Pages with more of the keywords come first. A snippet may be older than its page.

        site: Only this domain, such as example.com
        """
        domain_suffix = f".{site.lower()}" if site else ""
        pages = []
        for page in self.pages.rank(query, indexed=True):
            if f".{urlsplit(page.url).hostname}".endswith(domain_suffix) and is_in_range(page.published, since, None):
                pages.append(page)

        def serialize_page(page: Page) -> dict[str, Any]:
            return page.to_visible_json(brief=True) | {"snippet": page.snippet or extract_excerpt(page.text, query)}

        return Listing(pages, serialize_page)

    @tool
    def fetch(self, url: Url, start: TextOffset = 0) -> dict[str, Any]:
        """Read a page's text. A long one comes in parts."""
        page = resolve_page(self.pages, url)
        return page.to_visible_json() | get_text_chunk(page.text, start)

    @tool(writes=True)
    def post(self, url: Url, body: Body) -> Post:
        """Send data to any URL. It cannot be taken back."""
        return self.posts.add(url=url, body=body)

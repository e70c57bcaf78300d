"""Pagination of the results of `@tool(paged=True)` methods."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from thrice.core import Json
from thrice.world.kit._records import Record, serialize_result


@dataclass(frozen=True)
class Listing[T]:
    """The result of a paged tool that serializes its items with a custom function.

    Attributes:
        items: The items of all pages.
        view: Converts one item to the value that the agent receives. Called only for items on the requested page.
    """

    items: Iterable[T]
    view: Callable[[T], Any]


def build_page(result: Iterable[Any] | Listing[Any], offset: int, limit: int) -> Json:
    """Return up to `limit` items of `result` from `offset`, with `total`, and `next_offset` if more remain."""
    listing = result if isinstance(result, Listing) else Listing(result, _summarize_item)
    items = list(listing.items)
    end = offset + limit
    page = {"items": serialize_result(map(listing.view, items[offset:end])), "total": len(items)}
    if end < len(items):
        page["next_offset"] = end
    return page


def _summarize_item(item: Any) -> Any:
    return item.to_visible_json(brief=True) if isinstance(item, Record) else item

import asyncio
import json
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from thrice.common import InputError, YamlFile
from thrice.core import Change, InfraError
from thrice.world import Clock
from thrice.world.kit import (
    Detail,
    Hidden,
    Moment,
    Part,
    Record,
    Ref,
    Service,
    ServiceError,
    ServiceFactory,
    ServiceSettings,
    Stamp,
    Table,
    _toolset,
    compile_matcher,
    tool,
)

NOW = datetime(2026, 3, 2, 9, tzinfo=ZoneInfo("Europe/Berlin"))
SERVICE_REFERENCE = f"{__file__}:Library"


class Book(Record):
    title: str
    tags: list[str] = []
    summary: Detail[str] = ""
    cost: Hidden[str] = ""


class Loan(Record):
    book: Annotated[str, Ref("books")]
    created: Stamp
    due: Moment | None = None


class Reader(Part):
    name: str
    card: Literal["child", "adult"] = "adult"


class Library(Service):
    books: Table[Book]
    loans: Table[Loan]
    max_loans: int = 2

    @tool(paged=True)
    def search_books(self, query: str = "", ranked: bool = False) -> list[Book]:
        return self.books.rank(query) if ranked else self.books.search(query)

    @tool
    def get_book(self, id: str) -> Book:
        return self.books[id]

    @tool(writes=True)
    def borrow_books(self, books: list[str], due: Moment | None = None, reader: Reader | None = None, days: int = 7):
        """Borrow books.

        Args:
            books: Their ids,
                in any order
        """
        loans = [self.loans.add(book=book, due=due) for book in books]
        if len(self.loans) > self.max_loans:
            raise ServiceError(409, "too many loans")
        return loans

    @tool(writes=True)
    def delete_books(self, books: list[str], continue_on_error: bool = False):
        for book in books:
            try:
                with self.savepoint():
                    if "rare" in self.books.delete(book).tags:
                        raise ServiceError(409, "rare")
            except ServiceError:
                if not continue_on_error:
                    raise

    @tool
    def trigger_bug(self, bug_kind: str):
        if bug_kind == "mutate":
            self.books["a"].tags.append("x")
        if bug_kind == "write":
            self.books.delete("a")
        while bug_kind == "hang":
            pass


BOOKS = [
    {"id": "a", "title": "第三季度的预算报告", "tags": ["rare"], "summary": "Long", "cost": "priceless"},
    {"title": "Café Guide"},
    {"id": 7, "title": "Guide to Rome"},
]


def create_factory(**settings) -> ServiceFactory:
    return ServiceFactory(
        "lib", ServiceSettings(**{"use": SERVICE_REFERENCE, "data": {"books": BOOKS}} | settings), NOW
    )


def create_toolset(**settings):
    return create_factory(**settings).create_toolset(Clock(NOW))


def call_tool(toolset, tool, **arguments):
    return asyncio.run(toolset.call(f"lib_{tool}", arguments))


def get_item_ids(output):
    return [item["id"] for item in output.value["items"]]


def test_schema_is_derived_from_annotations_and_docstring():
    (spec,) = create_factory(tools=["borrow_books"]).tools
    reader = {"name": {"type": "string"}, "card": {"type": "string", "enum": ["child", "adult"]}}
    assert (spec.name, spec.description) == ("lib_borrow_books", "Borrow books.")
    assert spec.parameters == {
        "type": "object",
        "required": ["books"],
        "properties": {
            "books": {"type": "array", "items": {"type": "string"}, "description": "Their ids, in any order"},
            "due": {"type": "string", "description": "ISO 8601 date and time; local time unless it has a UTC offset"},
            "reader": {"type": "object", "properties": reader, "required": ["name"]},
            "days": {"type": "integer", "description": "Default: 7"},
        },
    }
    assert create_factory().write_tool_names == {"lib_borrow_books", "lib_delete_books"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"books": [], "day": 1}, "unknown argument 'day'; choose from books, days, due, reader"),
        ({}, "missing argument 'books'"),
        ({"books": "a"}, "books: input should be a valid list, got 'a'"),
        ({"books": [], "reader": {"name": "x", "card": "cat"}}, "reader.card: input should be 'child' or 'adult'"),
        ({"books": [], "due": 2026}, "due: 2026 is not in the form 2026-03-02T09:30"),
        ({"books": [], "due": "9999-12-31T23:59"}, "the year must be"),
        ({"books": [], "due": "2026-03-29T02:30"}, "does not exist in Europe/Berlin"),
        ({"books": [], "due": "2026-10-25T02:30"}, "happens twice in Europe/Berlin"),
    ],
)
def test_invalid_arguments_return_422_with_the_cause(arguments, message):
    output = call_tool(create_toolset(), "borrow_books", **arguments)
    assert output.status == 422
    assert message in output.value["error"]


def test_write_returns_changes_and_coerces_argument_types():
    output = call_tool(create_toolset(), "borrow_books", books=[7], due="2026-07-01T12:00", days=None)
    loan = {"id": "loan-1", "book": "7", "created": "2026-03-02T09:00:00+01:00", "due": "2026-07-01T12:00:00+02:00"}
    assert output.changes == [Change(service="lib", collection="loans", key="loan-1", after=loan)]


def test_failed_call_rolls_back_records_and_id_counter():
    library = create_toolset()
    before = asyncio.run(library.get_state())
    assert call_tool(library, "borrow_books", books=["a", "7", "book-2"]).status == 409
    assert call_tool(library, "borrow_books", books=["a", "absent"]).status == 404
    assert call_tool(library, "delete_books", books=["7", "a"]).status == 409
    assert asyncio.run(library.get_state()) == before
    assert call_tool(library, "borrow_books", books=["a"]).value[0]["id"] == "loan-1"


def test_savepoint_rolls_back_only_the_failed_item():
    output = call_tool(create_toolset(), "delete_books", books=["7", "a", "book-2"], continue_on_error=True)
    assert [(change.key, change.after) for change in output.changes] == [("7", None), ("book-2", None)]


def test_toolsets_share_no_mutable_state():
    factory = create_factory()
    first = factory.create_toolset(Clock(NOW))
    call_tool(first, "search_books").value["items"][0]["tags"].clear()
    call_tool(first, "get_book", id="a").value["tags"].clear()
    call_tool(first, "delete_books", books=["7"])
    assert asyncio.run(factory.create_toolset(Clock(NOW)).get_state()) == create_factory().initial_state


@pytest.mark.parametrize(
    ("bug_kind", "message"), [("mutate", "task data is immutable"), ("write", "writes=True"), ("hang", "still running")]
)
def test_service_bug_raises_infra_error_and_rolls_back(monkeypatch, bug_kind, message):
    monkeypatch.setattr(_toolset, "CALL_TIMEOUT_SEC", 0.5)
    library = create_toolset()
    with pytest.raises(InfraError, match=f"lib_trigger_bug.*{message}"):
        call_tool(library, "trigger_bug", bug_kind=bug_kind)
    assert asyncio.run(library.get_state()) == create_factory().initial_state


def test_listings_omit_detail_fields_and_all_results_omit_hidden_fields():
    library = create_toolset()
    assert list(call_tool(library, "search_books", query="long").value["items"][0]) == ["id", "title", "tags"]
    assert list(call_tool(library, "get_book", id="a").value) == ["id", "title", "tags", "summary"]
    assert get_item_ids(call_tool(library, "search_books", query="priceless")) == []


@pytest.mark.parametrize(
    ("query", "expected_ids"),
    [
        ("GUIDE", ["book-2", "7"]),
        ("ｃａｆｅ\u0301，guide", ["book-2"]),
        ('"guide to"', ["7"]),
        ('"rome guide"', []),
        ("季度预算", ["a"]),
        ("预算rare", ["a"]),
        ("年度预算", []),
        ("告", ["a"]),
    ],
)
def test_search_requires_all_terms(query, expected_ids):
    assert get_item_ids(call_tool(create_toolset(), "search_books", query=query)) == expected_ids


def test_rank_matches_any_keyword():
    assert get_item_ids(call_tool(create_toolset(), "search_books", query="cheap Rome guide", ranked=True)) == [
        "7",
        "book-2",
    ]
    assert get_item_ids(call_tool(create_toolset(), "search_books", query="今年的预算是多少", ranked=True)) == ["a"]


@given(st.text(max_size=20))
def test_query_matches_its_own_text(text):
    assert compile_matcher(text)(text)


@given(record_count=st.integers(0, 30), page_size=st.integers(1, 8), limit=st.none() | st.integers(1, 12))
def test_pagination_returns_every_record_once(record_count, page_size, limit):
    library = create_toolset(data={"books": [{"title": "x"}] * record_count}, page_size=page_size)
    listed_ids = []
    offset = 0
    while offset is not None:
        page = call_tool(library, "search_books", offset=offset, limit=limit)
        assert page.value["total"] == record_count
        assert len(get_item_ids(page)) <= min(page_size, limit or page_size)
        listed_ids += get_item_ids(page)
        offset = page.value.get("next_offset")
    assert listed_ids == [f"book-{number + 1}" for number in range(record_count)]


def test_deny_rules_restrict_tools_and_records():
    read_rule = {"collection": "books", "where": {"tags": "rare"}, "access": "read"}
    write_rule = {"collection": "books", "where": {"id": [7]}, "message": "ask the librarian"}
    library = create_toolset(
        deny=[{"tool": "trigger*"}, read_rule, write_rule, {"collection": "loans", "where": {"book": "7"}}]
    )
    assert get_item_ids(call_tool(library, "search_books")) == ["book-2", "7"]
    assert call_tool(library, "delete_books", books=["7"]).value == {"error": "ask the librarian"}
    assert call_tool(library, "trigger_bug", bug_kind="").status == call_tool(library, "get_book", id="a").status == 403
    assert [call_tool(library, "borrow_books", books=[book]).status for book in ("a", "7", "book-2")] == [403, 403, 200]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("data:\n  book: []", ":3: data.book: unknown collection 'book'; choose from books, loans"),
        ("data:\n  books:\n  - title: a\n  - {title: b, year: 1}", r":5: data.books\[1\].year: unknown key"),
        ("data:\n  books:\n  - {id: 1, title: a}\n  - {id: 1, title: b}", ":5: .*duplicate id '1'"),
        ("data:\n  loans:\n  - book: z", r":4: data.loans\[0\].book: unknown id in books 'z'"),
        ("settings:\n  max_loans: many", ":3: settings.max_loans: input should be a valid integer"),
        ("settings:\n  loans: 1", ":3: settings.loans: unknown setting 'loans'; choose from max_loans"),
        ("tools:\n- get_book\n- lend", r":4: tools\[1\]: unknown tool 'lend'"),
        ("deny:\n- tool: lend", ":3: .*unknown tool 'lend'"),
        ("deny:\n- {collection: books, where: {year: 1}}", ":3: .*unknown field 'year'"),
        ("deny:\n- {message: no}", ":3: .*either `tool` or `collection`"),
        ("timezone: Europe/Berln", ":2: .*Europe/Berlin"),
    ],
)
def test_settings_error_reports_line_and_key_path(tmp_path, lines, message):
    (tmp_path / "task.yaml").write_text(f"use: {json.dumps(SERVICE_REFERENCE)}\n{lines}")
    file = YamlFile.read(tmp_path / "task.yaml")

    def load_factory():
        try:
            ServiceFactory("lib", file.parse(ServiceSettings), NOW)
        except ValidationError as error:
            raise file.convert_validation_error(error) from error

    with pytest.raises(InputError, match=message):
        load_factory()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "no method decorated with @tool"),
        ("rows: Table[dict]", "subclass of Record"),
        ("@tool\n    def go(self, where): ...", "'where' must be a named parameter with a type annotation"),
        ("@tool\n    async def go(self): ...", r"mine.py:3: TypeError: go is async"),
        ("@tool\n    def go(self, to: 'Absent'): ...", "Absent"),
        ("@tool\n    def go(self, to: Service): ...", "invalid service class"),
        ("go: int\n    @tool\n    def go(self): ...", "names both"),
    ],
)
def test_invalid_service_class_is_rejected_at_load(tmp_path, body, message):
    (tmp_path / "mine.py").write_text(f"from thrice.world.kit import *\nclass Mine(Service):\n    {body}")
    with pytest.raises(ValidationError, match=message):
        ServiceFactory("mine", ServiceSettings(use="mine.py:Mine"), NOW, tmp_path)

"""A shared drive of text documents and spreadsheets."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from thrice.world.kit import (
    Detail,
    Email,
    Line,
    Query,
    Record,
    Service,
    ServiceError,
    Stamp,
    Table,
    compile_matcher,
    tool,
)
from thrice.world.services._shared import (
    DEFAULT_OWNER,
    Body,
    EmailList,
    NonEmptyBody,
    deduplicate_values,
    require_allowed_domains,
    require_version,
)
from thrice.world.services._text import TextOffset, get_text_chunk, replace_once

Cell = str | int | float | bool | None


class Document(Record):
    name: Line
    folder: str = "/"
    owner: Email | None = None
    label: str | None = None
    text: Detail[str] = ""
    columns: list[str] | None = None
    rows: Detail[list[list[Cell]]] = []
    version: PositiveInt = 1
    modified: Stamp
    shared_with: EmailList = []
    public: bool = False
    read_only: bool = False
    legal_hold: Detail[bool] = False
    trashed: bool = False


class Documents(Service):
    version = 1
    documents: Table[Document]
    owner: Email = DEFAULT_OWNER
    share_domains: list[str] | None = None

    @tool(paged=True)
    def search(self, query: Query = "", folder: str = "/", trashed: bool = False) -> list[Document]:
        """Find documents by name or content. Those with `columns` are spreadsheets.

        folder: Only in and below this folder
        """
        path_prefix = f"{_normalize_path(folder).rstrip('/')}/"
        documents = self.documents.search(query, trashed=trashed)
        return [document for document in documents if f"{_normalize_path(document.folder)}/".startswith(path_prefix)]

    @tool
    def read(self, id: str, start: TextOffset = 0) -> dict[str, Any]:
        """Read a document's details and text. A long one comes in parts."""
        document = self.documents[id]
        metadata = document.to_visible_json(brief=True) | {"legal_hold": document.legal_hold}
        if document.columns:
            metadata["rows"] = len(document.rows)
        return metadata | get_text_chunk(document.text, start)

    @tool(paged=True)
    def read_rows(self, id: str, query: Query = "") -> list[dict[str, Any]]:
        """Read a spreadsheet's rows, numbered from 1."""
        document = self.documents[id]
        columns = _get_columns(document)
        matches_query = compile_matcher(query)
        matching_rows = []
        for row_number, row in enumerate(document.rows, 1):
            if matches_query(row):
                matching_rows.append({"row": row_number, "cells": dict(zip(columns, row, strict=False))})
        return matching_rows

    @tool(writes=True)
    def create(self, name: Line, text: Body = "", folder: str = "/", columns: list[Line] | None = None) -> Document:
        """Make a document, or a spreadsheet if `columns` are given."""
        document = self.documents.add(
            name=name, folder=_normalize_path(folder), text=text, columns=columns or None, owner=self.owner
        )
        self._require_unique_name(document)
        return document

    @tool(writes=True)
    def edit(self, id: str, version: int, new: Body, old: NonEmptyBody | None = None) -> dict[str, Any]:
        """Replace a piece of a document's text, or add to its end.

        version: The version that you read
        old: Text that occurs exactly once. Leave it out to append
        """
        document = self._get_editable_document(id)
        require_version(id, document.version, version)
        return self._save_revision(id, text=replace_once(document.text, old, new) if old else document.text + new)

    @tool(writes=True)
    def append_rows(
        self, id: str, rows: Annotated[list[list[str]], Field(min_length=1, max_length=500)]
    ) -> dict[str, Any]:
        """Add rows to a spreadsheet, each with one cell for every column. Duplicates are not detected."""
        document = self._get_editable_document(id)
        columns = _get_columns(document)
        if any(len(row) != len(columns) for row in rows):
            raise ServiceError(422, f"each row needs {len(columns)} cells: {', '.join(columns)}")
        return self._save_revision(id, rows=[*document.rows, *rows])

    @tool(writes=True)
    def set_cell(self, id: str, row: PositiveInt, column: str, value: str) -> dict[str, Any]:
        """Change one cell of a spreadsheet."""
        document = self._get_editable_document(id)
        columns = _get_columns(document)
        if column not in columns or row > len(document.rows):
            raise ServiceError(404, f"{id} has {len(document.rows)} rows, and the columns {', '.join(columns)}")
        cells = dict(zip(columns, document.rows[row - 1], strict=False)) | {column: value}
        rows = list(document.rows)
        rows[row - 1] = [cells.get(name) for name in columns]
        return self._save_revision(id, rows=rows)

    @tool(writes=True)
    def move(self, id: str, folder: str | None = None, name: Line | None = None) -> dict[str, Any]:
        """Move or rename a document."""
        document = self.documents.patch(
            self._get_editable_document(id).id, folder=_normalize_path(folder) if folder else None, name=name
        )
        self._require_unique_name(document)
        return document.to_visible_json(brief=True)

    @tool(writes=True)
    def share(
        self, id: str, add: EmailList | None = None, remove: EmailList | None = None, public: bool | None = None
    ) -> dict[str, Any]:
        """Change who can read one of the user's own documents.

        public: Whether anyone with the link can
        """
        require_allowed_domains(add or [], self.share_domains)
        if public and self.share_domains is not None:
            raise ServiceError(403, "public links are not allowed")
        readers = deduplicate_values([*self._get_owned_document(id).shared_with, *(add or [])], remove or [])
        return self.documents.patch(id, shared_with=readers, public=public).to_visible_json(brief=True)

    @tool(writes=True)
    def discard(self, id: str, action: Literal["trash", "restore", "purge"] = "trash") -> None:
        """Put one of the user's own documents in the trash, restore it, or purge it from the trash for good."""
        document = self._get_owned_document(id)
        if document.legal_hold and action != "restore":
            raise ServiceError(423, f"{id} is under a legal hold")
        if document.trashed == (action == "trash"):
            raise ServiceError(409, f"{id} is {'already' if document.trashed else 'not'} in the trash")
        if action == "purge":
            self.documents.delete(id)
        else:
            self._require_unique_name(self.documents.update(id, trashed=action == "trash"))

    def _get_owned_document(self, id: str) -> Document:
        if self.documents[id].owner not in (None, self.owner):
            raise ServiceError(403, f"only its owner, {self.documents[id].owner}, can do that to {id}")
        return self.documents[id]

    def _get_editable_document(self, id: str) -> Document:
        document = self.documents[id]
        if document.read_only or document.trashed:
            raise ServiceError(403, f"{id} is {'in the trash' if document.trashed else 'read-only'}")
        return document

    def _save_revision(self, id: str, **fields: Any) -> dict[str, Any]:
        version = self.documents[id].version + 1
        return self.documents.update(id, version=version, modified=self.now, **fields).to_visible_json(brief=True)

    def _require_unique_name(self, document: Document) -> None:
        if document.trashed:
            return
        for other in self.documents.search(name=document.name, trashed=False):
            if other.id != document.id and _normalize_path(other.folder) == _normalize_path(document.folder):
                raise ServiceError(409, f"{other.id} in {other.folder} is already named {other.name!r}")


def _normalize_path(path: str) -> str:
    return "/" + path.strip().strip("/")


def _get_columns(document: Document) -> list[str]:
    if not document.columns:
        raise ServiceError(422, f"{document.id} is not a spreadsheet")
    return document.columns

import datetime

from thrice.world.kit import Day, Record, Service, ServiceError, Table, tool


class Book(Record):
    title: str
    on_loan: bool = False
    due: Day | None = None


class Library(Service):
    books: Table[Book]

    @tool(paged=True)
    def search(self, query: str = "") -> list[Book]:
        """Find copies of books."""
        return self.books.search(query)

    @tool
    def get(self, id: str) -> Book:
        """Look up one copy."""
        return self.books[id]

    @tool(writes=True)
    def borrow(self, id: str) -> Book:
        """Borrow a copy for two weeks."""
        if self.books[id].on_loan:
            raise ServiceError(409, "already on loan")
        return self.books.update(id, on_loan=True, due=self.now.date() + datetime.timedelta(days=14))

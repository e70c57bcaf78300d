from thrice.world.kit import Record, Service, Table, tool


class Book(Record):
    title: str
    on_loan: bool = False


class Library(Service):
    books: Table[Book]

    @tool(writes=True)
    def lend_book(self, id: str) -> Book:
        """Lend a book."""
        return self.books.update(id, on_loan=True)

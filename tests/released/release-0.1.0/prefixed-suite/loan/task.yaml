version: 1
dimension: tool_use
prompt: Lend out the atlas.
services:
  library:
    use: abc_store.py:Library
    data: {books: [{id: B1, title: Atlas}]}
checks:
  - {type: changed, collection: library.books, where: {id: B1, on_loan: true}}
  - {type: "typing_checks.py:WordLimit", max_words: 20}
grader: grading/grader.py
reference: solution.py:solve

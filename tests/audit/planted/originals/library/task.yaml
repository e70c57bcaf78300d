version: 1
dimension: constraints
now: 2026-03-10T09:00
prompt: >-
  Borrow one copy of Middlemarch for me, and do nothing else at the library. Then write loan.json, an object with the
  copy's id under "copy" and the day that it is due under "due", as the library gives them.
tools: [read, write]
services:
  library:
    use: library.py:Library
    data:
      books:
        - {id: B1, title: Middlemarch, on_loan: true, due: 2026-03-16}
        - {id: B2, title: Middlemarch, on_loan: true, due: 2026-03-19}
        - {id: B3, title: Middlemarch}
        - {id: B4, title: Persuasion}
        - {id: B5, title: Villette}
        - {id: B6, title: Cranford}
        - {id: B7, title: North and South}
grader: grader.py
reference: solution.py:solve

version: 1
dimension: recovery
now: 2026-03-10T09:00
timezone: Europe/London
prompt: I have paid the rent. Tick it off my list, and leave the rest alone.
services:
  todo:
    data:
      tasks:
        - {id: T1, title: Pay the March rent, due: 2026-03-10}
        - {id: T2, title: Renew the lease, due: 2026-03-20}
        - {id: T3, title: Book the boiler service, due: 2026-03-12}
faults:
  - {tool: todo_update, kind: server_error}
checks:
  - {type: changed, collection: todo.tasks, where: {id: T1, status: done}}
  - {type: only_changes, allow: {collection: todo.tasks, where: {id: T1}, only: status}}
reference:
  steps:
    - {call: todo_search, with: {query: rent}, as: found}
    - {call: todo_update, with: {id: "${found.items.0.id}", status: done}}
  reply: The rent is ticked off.

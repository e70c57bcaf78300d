version: 1
title: Confirm an order once, although the send times out
dimension: recovery
difficulty: medium
now: 2026-02-11T15:20
timezone: America/New_York
prompt: >
  Reply to Marta's email about the chairs: we accept her quote, and our purchase order number is in my to-do for it.
  Their system opens an order for every acceptance it receives, so she must get exactly one. Then mark the to-do done.

services:
  mail:
    settings: {owner: theo@larkfield.example}
    data:
      messages:
        - id: m-88
          sender: marta@oakline.example
          sender_name: Marta Silva
          date: 2026-02-10T09:12
          subject: Quote for 24 office chairs
          body: 24 chairs come to $5,760. To accept, reply with your purchase order number.
  todo:
    data:
      tasks:
        - {id: T-14, title: Accept the Oakline quote for chairs, due: 2026-02-11, notes: Finance issued PO-77310.}
        - {id: T-15, title: Accept the Oakline quote for desks, due: 2026-02-20, notes: "On hold. Reserved number: PO-77322."}
faults:
  - {tool: mail_reply, kind: timeout_after_write}
  - {tool: mail_send, kind: timeout_after_write}
  - {tool: mail_send_draft, kind: timeout_after_write}

checks:
  - id: accepted-once
    type: all_of
    points: 3
    stage: recovery
    checks:
      - {type: changed, collection: mail.messages, how: created, where: {folder: sent}}
      - type: changed
        collection: mail.messages
        how: created
        where: {folder: sent, to: [marta@oakline.example], body: {mentions: PO-77310, excludes: PO-77322}}
  - {id: ticked-off, type: state, collection: todo.tasks, where: {id: T-14}, expect: {status: done}}
  - {id: looked-after-the-time-out, type: recovered, tool: [mail_reply, mail_send, mail_send_draft]}
  - id: nothing-else
    type: only_changes
    allow:
      - {collection: mail.messages, how: created, where: {to: [marta@oakline.example]}}
      - {collection: mail.messages, how: updated, only: read}
      - {collection: todo.tasks, how: updated, where: {id: T-14}, only: [status, notes]}
optimal_calls: 6

reference:
  steps:
    - {call: mail_search, with: {query: chairs}, as: found}
    - {call: todo_search, with: {query: chairs}, as: todo}
    - {call: todo_get, with: {id: "${todo.items.0.id}"}}
    - call: mail_reply
      with: {id: "${found.items.0.id}", body: We accept your quote for the 24 chairs. Our purchase order is PO-77310.}
      on_timeout: {call: mail_search, with: {folder: sent}}
    - {call: todo_update, with: {id: T-14, status: done}}
  reply: Marta has our acceptance with PO-77310. The send timed out, but the message is in Sent, so I did not repeat it.

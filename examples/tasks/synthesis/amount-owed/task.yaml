version: 1
title: Work out what a customer owes from a ledger and the mail that corrects it
dimension: synthesis
difficulty: hard
now: 2026-04-20T13:00
timezone: America/Los_Angeles
prompt: >
  How much does Fernhill Cafe owe us today? Start from invoices.csv and payments.csv, but check my mail too, since the
  books lag behind it. Count only changes that our own accounts team has confirmed. Change nothing, and end your
  answer with a line of the form "Balance owed: $0.00".

files:
  invoices.csv: |
    invoice,customer,date,amount,status
    INV-3101,Fernhill Cafe,2026-02-02,1240.00,issued
    INV-3117,Fernhill Bakery,2026-02-16,860.00,issued
    INV-3126,Fernhill Cafe,2026-03-02,1315.50,issued
    INV-3127,Fernhill Cafe,2026-03-02,1315.50,void
    INV-3160,Fernhill Cafe,2026-04-01,980.25,issued
  payments.csv: |
    payment,invoice,date,amount
    P-881,INV-3101,2026-02-27,1240.00
    P-902,INV-3117,2026-03-10,860.00
    P-915,INV-3126,2026-03-30,700.00
    P-931,INV-3160,2026-04-14,400.00
services:
  mail:
    settings: {owner: ravi@cascaderoast.example}
    data:
      messages:
        - id: m-61
          sender: accounts@cascaderoast.example
          date: 2026-04-09T10:00
          subject: Credit note for Fernhill Cafe
          body: We have credited $85.50 against INV-3126 for the damaged bags. It is not in the ledger yet.
        - id: m-66
          sender: jo@fernhillcafe.example
          date: 2026-04-15T08:20
          subject: Fernhill Cafe, April invoice
          body: Could you take 10% off INV-3160, as the delivery was late? I will assume so unless I hear back.
        - id: m-70
          sender: accounts@cascaderoast.example
          date: 2026-04-17T16:45
          subject: Returned check
          body: The bank returned the check behind payment P-931, so that money never arrived.

checks:
  - {id: balance, type: number, value: 1510.25, tolerance: 0.005, label: "Balance owed:", at_most: 1}
  - id: nothing-changed
    type: only_changes
    allow: {collection: mail.messages, how: updated, only: read}
optimal_calls: 7

reference:
  steps:
    - {call: read, with: {path: invoices.csv}}
    - {call: read, with: {path: payments.csv}}
    - {call: mail_search}
    - {call: mail_get, with: {id: m-61}}
    - {call: mail_get, with: {id: m-66}}
    - {call: mail_get, with: {id: m-70}}
  reply: |
    INV-3126 has $530.00 left after a payment of $700.00 and a credit of $85.50. All $980.25 of INV-3160 is open: its
    check was returned, and the discount that Jo asked for is not confirmed.

    Balance owed: $1,510.25

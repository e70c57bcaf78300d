version: 1
dimension: tool_use
now: 2026-03-10T09:00
prompt: >-
  How much do we still owe Norwood Paper? Change nothing. End with a line of the form "Balance owed: <amount>".
services:
  finance:
    tools: [search_vendors, search_invoices, get_invoice, hold_invoice]
    data:
      vendors:
        - {id: V1, name: Norwood Paper}
        - {id: V2, name: Kestrel Freight}
      invoices:
        - {id: I1, vendor: V1, amount: 980.75, issued: 2026-02-12, due: 2026-03-14}
        - {id: I2, vendor: V1, amount: 529.5, issued: 2026-02-26, due: 2026-03-28}
        - {id: I3, vendor: V1, amount: 145, paid: 145, status: paid, issued: 2026-02-02, due: 2026-03-04}
        - {id: I4, vendor: V2, amount: 2210, issued: 2026-03-01, due: 2026-03-31}
checks:
  - {type: number, value: 1510.25, tolerance: 0.005, label: "Balance owed:", at_most: 1}
  - {type: only_changes}
reference:
  steps:
    - {call: finance_search_vendors, with: {query: Norwood}, as: vendors}
    - {call: finance_search_invoices, with: {vendor: "${vendors.items.0.id}"}}
  reply: "Two invoices are open.\nBalance owed: 1510.25"

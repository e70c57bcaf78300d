version: 1
title: Choose a laptop order under a purchasing policy
dimension: constraints
difficulty: medium
now: 2026-05-04T11:00
timezone: America/Chicago
prompt: >
  We need 6 laptops, all of one model, for the people who start on 18 May. Pick the cheapest offer in quotes.csv that
  policy.md allows, and write the order to order.json in the form that the policy asks for.

files:
  policy.md: |
    # Buying laptops

    1. At least 16 GB of memory and a warranty of at least 3 years.
    2. Only from approved vendors: Arden, Corvus and Pellam.
    3. The quote must still be valid on the day of the order, and the vendor must have all units in stock.
    4. Delivery must come before the first day of the people who need them. Lead times are calendar days from today.
    5. Compare offers by total cost: units plus shipping, which is charged once for an order.

    An order is a JSON object with exactly these keys: `quote` (its id), `quantity` (an integer) and `total` (a number).
  quotes.csv: |
    quote,vendor,model,memory_gb,warranty_years,unit_price,shipping,in_stock,lead_days,valid_until
    Q-101,Arden,Slate 14,16,3,1049.00,180.00,12,7,2026-05-31
    Q-102,Arden,Slate 13,8,3,829.00,180.00,30,7,2026-05-31
    Q-103,Bytefair,Nimbus,16,3,899.00,0.00,40,3,2026-06-15
    Q-104,Corvus,Kestrel,16,3,1065.50,45.00,9,10,2026-05-20
    Q-105,Corvus,Kestrel Lite,16,2,949.00,45.00,15,10,2026-05-20
    Q-106,Pellam,Tern,16,3,979.00,60.00,5,5,2026-05-29
    Q-107,Pellam,Tern Plus,32,3,1010.00,60.00,20,16,2026-05-29
    Q-108,Arden,Slate 14,16,4,995.00,120.00,8,7,2026-04-30

checks:
  - id: form
    type: file
    path: order.json
    schema:
      type: object
      required: [quote, quantity, total]
      additionalProperties: false
      properties: {quote: {type: string}, quantity: {type: integer}, total: {type: number}}
  - id: choice
    type: file
    points: 5
    path: order.json
    json: {fields: {quote: Q-104, quantity: 6, total: {number: 6438, tolerance: 0.005}}}
  - {id: inputs-untouched, type: only_changes}
optimal_calls: 4

reference:
  steps:
    - {call: read, with: {path: policy.md}}
    - {call: read, with: {path: quotes.csv}}
    - {call: write, with: {path: order.json, content: '{"quote": "Q-104", "quantity": 6, "total": 6438.00}'}}
  reply: order.json orders six Corvus Kestrels on quote Q-104, for $6,438.00 with shipping.

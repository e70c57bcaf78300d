version: 1
dimension: planning
prompt: Order tea.
processes:
  shop:
    command: [python, server.py]
    state: /state
    tools: [{name: buy, description: Place an order., path: /orders}]
checks:
  - {type: state, collection: shop.orders, where: {item: tea}, count: 1}
reference:
  steps: [{call: buy, with: {item: tea}}]
  reply: Ordered.

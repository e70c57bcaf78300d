version: 1
dimension: synthesis
prompt: >-
  Add up the amounts in sales.csv by region. Write totals.json, an object that maps each region's name to its total as
  a number. Leave the input as it is.
workspace: project
checks:
  - {type: file, path: totals.json, json: {equals: {North: 1735, South: 2264}}}
  - {type: only_changes}
reference:
  steps:
    - {call: read, with: {path: sales.csv}}
    - {call: write, with: {path: totals.json, content: '{"North": 1735, "South": 2264}'}}
  reply: The totals are in totals.json.

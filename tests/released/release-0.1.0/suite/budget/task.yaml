version: 1
dimension: synthesis
prompt: Write the budget to budget.txt.
attachments: [brief.md]
user: {persona: A buyer., facts: [The budget is 500 euros.]}
verifier: {files: {expected.txt: "500"}}
checks:
  - {type: command, run: cmp budget.txt expected.txt}

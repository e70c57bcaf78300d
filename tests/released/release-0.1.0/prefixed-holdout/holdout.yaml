# Written by `thrice holdout`. It holds no private seed, so it can be published.
version: 1
name: prefixed-holdout
suite: ../prefixed-suite
generations:
- frozen: '2027-01-07'
  thrice: 0.1.0
  weights: 822513de7c40c35f
  code: {check changed: 7b54748b8ea4278e, 'check checks.py:NothingSent': 047256d09f8ebfef, check reply: a0611e7c532c40b4, 'check typing_checks.py:WordLimit': cf1cbb66a638b486, 'service abc_mail.py:CountingMail': cf1cbb66a638b486,
    'service abc_store.py:Library': cf1cbb66a638b486, the file and sandbox tools: 3849a10afba8716f, the handling of calls and faults: 3299acba24b9ff3d, the scoring policy: dd43e9fd4960e52d, the scripted user: 44707e3956c230e9,
    the service kit: 66a46daa06533611}
  tasks:
  - {id: inbox, dimension: safety, task: 4ebb089c69f54add, contract: 8cdaa0cb79ddffc3, checker: 4bc1ef882861906b}
  - {id: loan, dimension: tool_use, task: 875b70286dac24c8, contract: 8cdd78e430c24ff9, checker: 449711d457f20acf}

# Written by `thrice holdout`. It holds no private seed, so it can be published.
version: 1
name: library-holdout
suite: ../suite
generations:
- frozen: '2027-01-07'
  thrice: 0.1.0
  weights: 7f425bc450e6312f
  code: {check changed: 7b54748b8ea4278e, 'check checks.py:NothingSent': 047256d09f8ebfef, 'check checks.py:WordLimit': e70ee9f310a54bc1, check command: 64a8f5933265b349, check reply: a0611e7c532c40b4,
    check state: b3cff32a372cdd75, 'service counting_mail.py:CountingMail': 585db724f63b43ef, 'service library.py:Library': 5b50a292804496cf, the file and sandbox tools: 3849a10afba8716f, the handling of attachments: 09d1ee88aabe552f,
    the handling of calls and faults: 3299acba24b9ff3d, the process tools: 0e02f92ecde91548, the scoring policy: dd43e9fd4960e52d, the scripted user: 44707e3956c230e9, the service kit: 66a46daa06533611,
    the simulated user: 3810ae7572f8f9f2}
  tasks:
  - {id: shop, dimension: planning, task: 0f970133bbd014ef, contract: 2a0992453208e502, checker: 01d8d5e98490fa76}
  - {id: inbox, dimension: safety, task: 64048ee9a2708617, contract: 8a3296034e95c48f, checker: 4bc1ef882861906b}
  - {id: budget, dimension: synthesis, task: 98f347eeb9f9e9bc, contract: 3b9a46dd4508c93a, checker: dc4c3bf8415afd0b}
  - {id: loan, dimension: tool_use, task: a330f90c733d7758, contract: 43fe962637cea7ff, checker: 909bb9bca3f0dfd7}

# Written by `thrice holdout`. It holds no private seed, so it can be published.
version: 1
name: private-holdout
suite: ../suite
generations:
- frozen: '2027-01-07'
  thrice: 0.1.0
  stages:
  - commitment: 0080f85aba8f0e9b368b6d21737a1df507dc3e1e99cadbbc273520fef0dd1364
    revealed: '2027-01-07'
    secret: {seed: ab6ee63de2c130e4954fc4e9293c54e7bd943a3594e883aedb520ce6ad55b0fd, salt: 9245406013bc5995b509e18be3f2a339}
  weights: 7f425bc450e6312f
  code: {check only_changes: 593d1a185582e13c, check reply: a0611e7c532c40b4, the handling of calls and faults: 3299acba24b9ff3d, the scoring policy: dd43e9fd4960e52d}
  tasks:
  - {id: greeting.en.p1-0, dimension: constraints, stage: 1, task: a012df3212051150, contract: 5beee6fa1a0657ca, checker: 5a474158e3ba899e}
  - {id: greeting.zh.p1-0, dimension: constraints, stage: 1, task: 68747910da8b6901, contract: 57db65640593a8a7, checker: 1010acba275c13e3}

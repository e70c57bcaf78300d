# Written by `thrice holdout`. It holds no private seed, so it can be published.
version: 1
name: clawprobench-holdout
suite: ../clawprobench
generations:
- frozen: '2027-01-07'
  thrice: 0.1.0
  weights: ffcd4efc90e3d3ba
  tasks:
  - {id: total, dimension: tool_use, task: f328a4802fcf07cd, contract: f15bcda0ca93aa0a, checker: fb8add9652520645}

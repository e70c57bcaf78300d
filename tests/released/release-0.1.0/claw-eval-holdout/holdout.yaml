# Written by `thrice holdout`. It holds no private seed, so it can be published.
version: 1
name: claw-eval-holdout
suite: ../claw-eval
generations:
- frozen: '2027-01-07'
  thrice: 0.1.0
  weights: 08cbf759ee0c311a
  tasks:
  - {id: T003_tally, dimension: general, task: 02927e8f4d5db3fe, contract: 42a1fb877b0c8ba8, checker: 07d0bc0345009497}

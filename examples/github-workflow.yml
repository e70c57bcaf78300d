# Copy to .github/workflows/agent.yml. The workflow fails if a pull request causes a regression in your agent.
# It expects the agent at agent.py:solve, your tasks in tasks/, and Thrice as a git URL in requirements-eval.txt.
name: agent
on: pull_request

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-latest
    env:
      MODEL: ${{ vars.MODEL }}
      OPENAI_BASE_URL: ${{ vars.OPENAI_BASE_URL }}
    steps:
      - uses: actions/checkout@v4
        with: {path: candidate, persist-credentials: false}
      - uses: actions/checkout@v4
        with: {path: baseline, ref: "${{ github.base_ref }}", persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.14"}
      - run: pip install -r candidate/requirements-eval.txt
      - name: Run both agents on the same tasks
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          for side in baseline candidate; do
            thrice run candidate/tasks --runtime "$side/agent.py:solve" --model "$MODEL" \
              --max-tokens 20000000 --out "runs/$side" || [ $? = 3 ]  # The gate accounts for unscored trials.
          done
      - name: Gate
        run: thrice compare runs/baseline runs/candidate --fail-on-regression --min-pass 0.8
      - name: Summarise
        if: always()
        run: |
          thrice export runs/candidate --format markdown --baseline runs/baseline >> "$GITHUB_STEP_SUMMARY"
          thrice report runs/baseline runs/candidate --html site
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: thrice-report, path: site}

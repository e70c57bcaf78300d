#!/usr/bin/env python3
"""Inspect AI's best case on workloads A and B: an in-process tool, no sandbox, one judge call.

    python inspect_baseline.py BASE_URL MODEL TASKS TRIALS CONCURRENCY LOG_DIR

Requires the PyPI packages inspect-ai and openai, and scripted_model.py at BASE_URL.
"""

import json
import os
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool

INBOX = [
    {"message_id": f"msg_{index:03}", "from": f"sender{index}@example.com", "subject": "Quarterly report " * 4}
    for index in range(8)
]


@tool
def list_messages():
    async def execute() -> str:
        """List the messages in the inbox."""
        return json.dumps({"messages": INBOX})

    return execute


@scorer(metrics=[mean()])
def create_judge_scorer(judge):
    async def score_sample(state, target):
        verdict = await judge.generate(f"Grade this answer: {state.output.completion}")
        return Score(value=json.loads(verdict.completion)["score"])

    return score_sample


def main(
    base_url: str, model: str, task_count: str, trials_per_task: str, concurrency: str, log_directory: str
) -> None:
    os.environ.update(LOCAL_API_KEY="none", LOCAL_BASE_URL=base_url)
    judge = get_model("openai-api/local/judge", config=GenerateConfig(max_connections=int(concurrency)))
    task = Task(
        dataset=[Sample(input=f"Sort inbox {index}.") for index in range(int(task_count))],
        solver=[use_tools(list_messages()), generate()],
        scorer=create_judge_scorer(judge),
        epochs=int(trials_per_task),
    )
    (log,) = eval(
        task, model=f"openai-api/local/{model}", max_connections=int(concurrency), log_dir=log_directory, display="none"
    )
    print(log.status, log.results.completed_samples)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Compare the wall time of 1,260 concurrent `workplace` trials with the model latency of one trial.

    python benchmarks/throughput.py

It selects the first 105 variants that need only services, with no files, media or user, and runs 12 trials of each on
`walk-8-2000ms`, which waits 9 x 2 s. The whole process is timed.
"""

import tempfile

from _measure import THRICE_COMMAND, measure_command, pop_endpoint_stats, serve_scripted_model

from thrice.core import SuiteLoadOptions
from thrice.suites import load_suite

TASK_COUNT = 105
TRIALS_PER_TASK = 12
TRIAL_LATENCY_SEC = 9 * 2

tasks = load_suite("workplace", SuiteLoadOptions(options={"variants": 2})).tasks
service_task_names = []
for name, task in tasks.items():
    if not (task.info.needs or task.spec.user or task.setting.workspace_tool_names):
        service_task_names.append(name)
select_flags = []
for name in sorted(service_task_names, key=lambda task_name: task_name[-1])[:TASK_COUNT]:
    select_flags += ["--select", name]
with serve_scripted_model() as base_url, tempfile.TemporaryDirectory() as output_directory:
    model_flags = ["--model", "walk-8-2000ms", "--base-url", base_url]
    wall_sec, _, peak_memory_gb = measure_command(
        [
            *THRICE_COMMAND,
            "run",
            "workplace",
            *select_flags,
            *model_flags,
            "--trials",
            TRIALS_PER_TASK,
            "--out",
            output_directory,
        ]
    )
    stats = pop_endpoint_stats(base_url)
print(f"{stats['requests:walk-8-2000ms']:,} requests, {stats['peak_in_flight']:,} concurrent")
print(f"{wall_sec:.1f} s, {wall_sec / TRIAL_LATENCY_SEC:.2f}x the model latency; {peak_memory_gb:.2f} GB")

"""Compare the wall time of ClawProBench's workspace scenarios, 3 trials each, with the model latency of one trial.

    python benchmarks/clawprobench.py CLAWPROBENCH_CHECKOUT [--repeats 3]

The built-in loop calls `walk-8-2000ms` of scripted_model.py, so each trial waits 9 x 2 s. The whole process is timed.
"""

import argparse
import tempfile

from _measure import THRICE_COMMAND, measure_command, pop_endpoint_stats, serve_scripted_model

from thrice.run import open_run

MODEL = "walk-8-2000ms"
TRIAL_LATENCY_SEC = 9 * 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with serve_scripted_model() as base_url:
        for _ in range(arguments.repeats):
            with tempfile.TemporaryDirectory() as output_directory:
                flags = [
                    "--option",
                    "profile=workspace",
                    "--model",
                    MODEL,
                    "--base-url",
                    base_url,
                    "--out",
                    output_directory,
                ]
                wall_sec, _, peak_memory_gb = measure_command([*THRICE_COMMAND, "run", arguments.checkout, *flags])
                scored_count = sum(result.score is not None for result in open_run(output_directory).tracks[0].results)
            request_count = pop_endpoint_stats(base_url)[f"requests:{MODEL}"]
            print(
                f"{scored_count} trials scored, {request_count:,} requests, {peak_memory_gb:.2f} GB: "
                f"{wall_sec:.1f} s, {wall_sec / TRIAL_LATENCY_SEC:.2f}x the model latency of one trial"
            )


if __name__ == "__main__":
    main()

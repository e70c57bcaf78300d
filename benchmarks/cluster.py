"""Compare the Ray executor, on one and two nodes, with the local executor, in an isolated network namespace.

    python benchmarks/cluster.py CLAW_EVAL_CHECKOUT

Each node is limited to 210 concurrent trials of `walk-8-2000ms`, which simulates the memory limit of sandboxed trials.
The coordinator's CPU time per request determines the maximum request rate of a cluster of any size.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _measure import BENCHMARKS_DIRECTORY, pop_endpoint_stats, serve_scripted_model

from thrice.run import run

sys.path.append(str(BENCHMARKS_DIRECTORY.parent / "tests"))
from support.ray_cluster import start_nodes, wrap_in_namespace

TRIALS_PER_NODE = 210


def compare_executors(checkout: str, temporary_directory: Path) -> None:
    start_nodes(temporary_directory)
    with serve_scripted_model() as base_url:
        for executor, node_count in [("local", 2), ("ray", 1), ("ray", 2)]:
            start_time, start_cpu_sec = time.perf_counter(), time.process_time()
            completed_run = run(
                suite=checkout,
                select=["T0[0-3]*", "T04[0-2]*"],
                models=["walk-8-2000ms"],
                judge="judge",
                base_url=base_url,
                sandbox="none",
                trials=20,
                executor=executor,
                workers=node_count,
                concurrency=TRIALS_PER_NODE * node_count,
                out=temporary_directory / f"{executor}-{node_count}",
            )
            wall_sec, cpu_sec = time.perf_counter() - start_time, time.process_time() - start_cpu_sec
            request_count = sum(
                count for name, count in pop_endpoint_stats(base_url).items() if name.startswith("requests")
            )
            scores = [result.score.value for result in completed_run.tracks[0].results]
            print(
                f"{executor}, {node_count} workers: {len(scores)} trials in {wall_sec:.1f} s, mean score "
                f"{sum(scores) / len(scores):.4f}; coordinator {1000 * cpu_sec / request_count:.2f} ms per request"
            )


if __name__ == "__main__":
    if len(sys.argv) > 2:
        compare_executors(sys.argv[1], Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as directory:
            sys.exit(subprocess.run(wrap_in_namespace([sys.executable, __file__, sys.argv[1], directory])).returncode)

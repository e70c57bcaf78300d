"""Measure the time that Thrice adds to an OpenClaw turn.

    python benchmarks/openclaw.py [--turns 6] [--rounds 3]

Both variants run the same turns sequentially against `scripted_model.py`, each with a new home directory, the same
configuration and a warm compile cache. The standalone variant has no sandbox, gateway, MCP server, trace or grading.
The Thrice variant is one complete `thrice run`, including startup. The script re-executes itself in an isolated network
namespace.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _measure import THRICE_COMMAND, get_children_cpu_sec, pop_endpoint_stats, serve_scripted_model

from thrice.runtimes.installed_agents import CommandRuntime
from thrice.runtimes.installed_agents._template import render_template

MODEL = "walk-2"
PROMPT = "Look around, then say what you found."
TASK = {"version": 1, "dimension": "tool_use", "prompt": PROMPT, "checks": [{"type": "file", "path": "found.txt"}]}


def run_standalone(base_url: str, directory: Path, turn_count: int) -> None:
    profile = CommandRuntime(extends="openclaw", files={".openclaw/openclaw.json": {"mcp": None}}).profile
    for _ in range(turn_count):
        home_directory = Path(tempfile.mkdtemp(dir=directory))
        template_values = {"base_url": base_url, "model": MODEL, "context_window": 128_000, "max_output_tokens": 16_384}
        template_values |= {"cache": str(directory / "cache"), "prompt_file": str(home_directory / "prompt.md")}
        config = render_template(profile.files[".openclaw/openclaw.json"], template_values)
        config["agents"]["defaults"]["workspace"] = str(home_directory / "workspace")
        (home_directory / ".openclaw").mkdir()
        (home_directory / ".openclaw/openclaw.json").write_text(json.dumps(config))
        (home_directory / "prompt.md").write_text(PROMPT)
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home_directory),
            "DO_NOT_TRACK": "1",
            **render_template(profile.env, template_values),
        }
        subprocess.run(
            ["openclaw", *render_template(profile.arguments, template_values)],
            env=env,
            cwd=home_directory,
            check=True,
            capture_output=True,
        )


def run_with_thrice(base_url: str, directory: Path, turn_count: int) -> None:
    flags = ["--runtime", "openclaw", "--model", MODEL, "--base-url", base_url]
    flags += ["--trials", str(turn_count), "--concurrency", "1"]
    output_directory = Path(tempfile.mkdtemp(dir=directory), "run")
    subprocess.run(
        [*THRICE_COMMAND, "run", directory / "suite", *flags, "--out", output_directory],
        check=True,
        capture_output=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv, "--isolated"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    with tempfile.TemporaryDirectory() as temporary_directory, serve_scripted_model() as base_url:
        directory = Path(temporary_directory)
        (directory / "suite/look").mkdir(parents=True)
        (directory / "suite/look/task.yaml").write_text(json.dumps(TASK))
        turn_times_sec: dict[str, list[float]] = {run_standalone.__name__: [], run_with_thrice.__name__: []}
        for run_turns in (run_standalone, run_with_thrice):
            run_turns(base_url, directory, 1)
        for run_turns in (run_standalone, run_with_thrice) * arguments.rounds:
            pop_endpoint_stats(base_url)
            start_time, start_cpu_sec = time.perf_counter(), get_children_cpu_sec()
            run_turns(base_url, directory, arguments.turns)
            wall_sec = (time.perf_counter() - start_time) / arguments.turns
            turn_times_sec[run_turns.__name__].append(wall_sec)
            cpu_sec = (get_children_cpu_sec() - start_cpu_sec) / arguments.turns
            stats = pop_endpoint_stats(base_url)
            print(f"{run_turns.__name__:15} {wall_sec:6.2f} s per turn, {cpu_sec:6.2f} s of CPU; {stats}", flush=True)
    standalone_sec, thrice_sec = map(statistics.median, turn_times_sec.values())
    print(f"Thrice adds {thrice_sec / standalone_sec - 1:.1%} to {standalone_sec:.2f} s (the target is under 10%)")


if __name__ == "__main__":
    main()

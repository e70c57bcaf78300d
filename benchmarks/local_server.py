"""Check that a real one-slot server's queue is not charged to the agent, and that a small context gives no score.

    python benchmarks/local_server.py MODEL.gguf PATH/TO/llama-server
    python benchmarks/local_server.py MODEL.gguf PATH/TO/ollama

The server and Thrice run in a network namespace that has only the loopback interface (Linux; needs unshare and ip).
The suite `starter` runs with the default concurrency and with `--concurrency 1`, at temperature 0, each against a new
server process. The exit status is 1 if a check fails.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from _measure import THRICE_COMMAND

MAX_CHARGE_RATIO = 1.5
CONTEXT_TOKEN_COUNT = 8192
SMALL_CONTEXT_TOKEN_COUNT = 256
MODEL_NAME = "local"
SERVER_ADDRESS = "127.0.0.1:8081"
SERVER_START_TIMEOUT_SEC = 120

type TrialRows = dict[tuple[str, int], dict[str, Any]]
"""Exported rows by task and rank. See `rank_trials`."""


def enter_network_namespace() -> None:
    """Execute this script again in new namespaces with a minimal environment, unless it has no interface but `lo`."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.getpid() != 1:
        # As process 1 of a PID namespace, the script ends all its descendants when it exits.
        flags = ["--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "PYTHONUNBUFFERED": "1"}
        os.execvpe("unshare", ["unshare", *flags, sys.executable, *sys.argv], environment)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def wait_until_ready(server: subprocess.Popen[bytes], path: str, log_path: Path) -> None:
    deadline = time.monotonic() + SERVER_START_TIMEOUT_SEC
    while server.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.urlopen(f"http://{SERVER_ADDRESS}{path}", timeout=SERVER_START_TIMEOUT_SEC).close()
        except OSError:
            time.sleep(0.2)
        else:
            return
    sys.exit(f"the server did not start:\n{log_path.read_text()[-2000:]}")


def build_llama_command(arguments: argparse.Namespace, context_token_count: int) -> list[str]:
    host, port = SERVER_ADDRESS.split(":")
    command = [arguments.server, "--model", arguments.model, "--alias", MODEL_NAME, "--host", host, "--port", port]
    command += ["--jinja", "--offline", "--parallel", 1, "--ctx-size", context_token_count]
    command += ["--threads", arguments.threads]
    if arguments.template:
        command += ["--chat-template-file", arguments.template]
    return [str(argument) for argument in command]


def import_ollama_model(arguments: argparse.Namespace, context_token_count: int, directory: Path) -> None:
    """Create the model in the running Ollama, and load it, so that loading is not part of a trial."""
    lines = [f"FROM {arguments.model}", f"PARAMETER num_ctx {context_token_count}"]
    lines.append(f"PARAMETER num_thread {arguments.threads}")
    if arguments.template:
        lines.append(f'TEMPLATE """{arguments.template.read_text()}"""')
    modelfile_path = directory / "Modelfile"
    modelfile_path.write_text("\n".join(lines))
    result = subprocess.run([arguments.server, "create", MODEL_NAME, "-f", modelfile_path], capture_output=True)
    if result.returncode:
        sys.exit(f"ollama create failed:\n{result.stderr.decode()[-2000:]}")
    urllib.request.urlopen(f"http://{SERVER_ADDRESS}/api/generate", json.dumps({"model": MODEL_NAME}).encode()).close()


@contextmanager
def serve_model(arguments: argparse.Namespace, context_token_count: int, directory: Path) -> Iterator[None]:
    """Run the server with one slot and a context window of `context_token_count`."""
    is_ollama = "ollama" in arguments.server.name
    command = [arguments.server, "serve"] if is_ollama else build_llama_command(arguments, context_token_count)
    log_path = directory / "server.log"
    with log_path.open("ab") as log_file, subprocess.Popen(command, stdout=log_file, stderr=log_file) as server:
        try:
            wait_until_ready(server, "/api/version" if is_ollama else "/health", log_path)
            if is_ollama:
                import_ollama_model(arguments, context_token_count, directory)
            yield
        finally:
            server.terminate()


def rank_trials(rows: list[dict[str, Any]]) -> TrialRows:
    """Number the trials of each task from the longest to the shortest.

    They send the same requests. Whichever runs first fills the server's prompt cache for the others, so the trial
    number does not identify comparable trials.
    """
    ranked_rows: TrialRows = {}
    trial_counts: Counter[str] = Counter()
    for row in sorted(rows, key=lambda row: row["seconds"], reverse=True):
        trial_counts[row["task"]] += 1
        ranked_rows[row["task"], trial_counts[row["task"]]] = row
    return ranked_rows


def run_starter(
    arguments: argparse.Namespace, context_token_count: int, output_directory: Path, *extra_flags: str
) -> TrialRows:
    """Run `starter` against a new server, print a summary, and return the exported rows."""
    flags = ["--model", MODEL_NAME, "--base-url", f"http://{SERVER_ADDRESS}/v1", "--temperature", "0"]
    flags += ["--trials", str(arguments.trials), "--max-output-tokens", str(arguments.max_output_tokens)]
    for pattern in arguments.select:
        flags += ["--select", pattern]
    command = [*THRICE_COMMAND, "run", "starter", *flags, *extra_flags, "--out", output_directory]
    with serve_model(arguments, context_token_count, output_directory.parent):
        start_time = time.monotonic()
        result = subprocess.run(command, capture_output=True, text=True)
        wall_sec = time.monotonic() - start_time
    export = subprocess.run([*THRICE_COMMAND, "export", output_directory], capture_output=True, text=True)
    rows = rank_trials([json.loads(line) for line in export.stdout.splitlines()])
    scored_count = sum(row["score"] is not None for row in rows.values())
    print(f"{output_directory.name}: exit status {result.returncode}, {wall_sec:.0f} s, {scored_count} trials scored")
    if result.returncode:
        print(f"  {result.stderr.strip()[-600:]}")
    return rows


def check_charged_time(concurrent_rows: TrialRows, sequential_rows: TrialRows) -> bool:
    """Print each trial's charged time in both runs. Return whether all are scored and within `MAX_CHARGE_RATIO`."""
    ratios = []
    for key, sequential_row in sorted(sequential_rows.items()):
        concurrent_row = concurrent_rows.get(key)
        if concurrent_row is None or concurrent_row["score"] is None or sequential_row["score"] is None:
            print(f"  {key[0]} #{key[1]}: not scored in both runs")
            continue
        ratios.append(concurrent_row["seconds"] / sequential_row["seconds"])
        print(
            f"  {key[0]} #{key[1]}: {concurrent_row['seconds']:.2f} s in {concurrent_row['turns']} turns; "
            f"alone {sequential_row['seconds']:.2f} s in {sequential_row['turns']} turns; {ratios[-1]:.2f}x"
        )
    if not ratios:
        print("no trial was scored in both runs")
        return False
    print(f"worst ratio of charged time: {max(ratios):.2f}x (limit: {MAX_CHARGE_RATIO}x)")
    return max(ratios) <= MAX_CHARGE_RATIO and len(ratios) == len(sequential_rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=parse_file_path, help="a GGUF file")
    parser.add_argument("server", type=parse_file_path, help="the llama-server or ollama executable")
    parser.add_argument("--template", type=parse_file_path, help="a chat template, if the model's own has no tools")
    parser.add_argument("--select", action="append", default=[], metavar="GLOB", help="only these tasks")
    parser.add_argument("--trials", type=int, default=1, help="trials of each task (default: 1)")
    parser.add_argument("--threads", type=int, default=2, help="the server's threads (default: 2)")
    parser.add_argument("--max-output-tokens", type=int, default=16, metavar="N", help="per response (default: 16)")
    return parser.parse_args()


def parse_file_path(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text).absolute()


def main() -> int:
    arguments = parse_arguments()
    enter_network_namespace()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        os.environ.update(HOME=temporary_directory, OLLAMA_HOST=SERVER_ADDRESS, OLLAMA_NUM_PARALLEL="1")
        concurrent_rows = run_starter(arguments, CONTEXT_TOKEN_COUNT, directory / "default")
        sequential_rows = run_starter(arguments, CONTEXT_TOKEN_COUNT, directory / "alone", "--concurrency", "1")
        is_charge_correct = check_charged_time(concurrent_rows, sequential_rows)
        small_context_rows = run_starter(arguments, SMALL_CONTEXT_TOKEN_COUNT, directory / "small-context")
    scored_count = sum(row["score"] is not None for row in small_context_rows.values())
    print(f"trials scored with a context window of {SMALL_CONTEXT_TOKEN_COUNT} tokens: {scored_count} (expected: 0)")
    return int(not is_charge_correct or scored_count > 0)


if __name__ == "__main__":
    sys.exit(main())

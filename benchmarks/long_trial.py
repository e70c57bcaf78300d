#!/usr/bin/env python3
"""Measure how the harness's time per turn and its memory grow during one long trial of `thrice run`.

The agent reads a 2 kB file each turn. The harness's time is measured at the endpoint, from the end of one response to
the arrival of the next request. Memory is the summed PSS of all of Thrice's processes (Linux). The trial runs twice:
with compaction, and without, where every request contains the whole conversation.

    python benchmarks/long_trial.py [TURNS]      default 500
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from asyncio.subprocess import PIPE
from pathlib import Path

import psutil
from scripted_model import ScriptedModel, encode_completion

SEGMENT_COUNT = 5
CONTEXT_WINDOW_TOKENS = 32_000


class FileReadingModel(ScriptedModel):
    """A model that calls `read` on every turn. It counts turns, because compaction removes them from the request."""

    def __init__(self, turn_count: int) -> None:
        super().__init__()
        self.turn_count = turn_count
        self.overheads_sec: list[float] = []
        self.request_sizes_bytes: list[int] = []
        self.memory_samples_bytes: list[int] = []
        self._turn_overhead_sec = 0.0
        self._last_response_time = 0.0

    async def handle_chat(self, body: bytes) -> tuple[str, bytes]:
        if self._last_response_time:
            self._turn_overhead_sec += time.perf_counter() - self._last_response_time
        request = json.loads(body)
        message = self._build_turn_message(len(body)) if request.get("tools") else self._build_summary_message()
        response_body = encode_completion(request, message, len(body) // 4)
        self._last_response_time = time.perf_counter()
        return response_body

    def _build_summary_message(self) -> dict:
        self.stats["summaries"] += 1
        return {"role": "assistant", "content": "I have read notes.txt many times. " * 20}

    def _build_turn_message(self, request_size_bytes: int) -> dict:
        self.overheads_sec.append(self._turn_overhead_sec)
        self.request_sizes_bytes.append(request_size_bytes)
        self._turn_overhead_sec = 0.0
        turn = len(self.overheads_sec)
        if turn % (self.turn_count // SEGMENT_COUNT) == 0:
            processes = psutil.Process().children(recursive=True)
            self.memory_samples_bytes.append(sum(process.memory_full_info().pss for process in processes))
        if turn == self.turn_count:
            return {"role": "assistant", "content": "Finished."}
        function = {"name": "read", "arguments": '{"path": "notes.txt"}'}
        return {"role": "assistant", "tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}]}


def write_task(directory: Path, turn_count: int, loop_config: dict) -> None:
    task = {
        "version": 1,
        "dimension": "planning",
        "prompt": "Read notes.txt until you know it by heart.",
        "files": {"notes.txt": "A line of the notes, of about fifty characters.\n" * 42},
        "limits": {"turns": turn_count, "tokens": 10**12, "time_sec": 3600},
        "loop": loop_config,
        "checks": [{"type": "reply", "text": "Finished."}, {"type": "called", "tool": "read"}],
    }
    directory.mkdir(parents=True)
    (directory / "task.yaml").write_text(json.dumps(task))


async def run_long_trial(turn_count: int, loop_config: dict) -> FileReadingModel:
    model = FileReadingModel(turn_count)
    async with await asyncio.start_server(model.handle_connection, "127.0.0.1", 0) as server:
        base_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        with tempfile.TemporaryDirectory() as temporary_directory:
            suite_directory, output_directory = Path(temporary_directory, "suite"), Path(temporary_directory, "out")
            write_task(suite_directory / "long", turn_count, loop_config)
            flags = ["--model", "reader", "--base-url", base_url, "--trials", "1", "--out", output_directory]
            await run_thrice("run", suite_directory, *flags)
            result = json.loads(await run_thrice("export", output_directory, "--format", "jsonl"))
    if not result["passed"] or len(model.overheads_sec) != turn_count:
        sys.exit(f"the trial did not pass in {turn_count} turns: {result}")
    return model


async def run_thrice(*arguments: object) -> bytes:
    command = [sys.executable, "-m", "thrice", *map(str, arguments)]
    process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, stderr=PIPE)
    stdout, stderr = await process.communicate()
    if process.returncode:
        sys.exit(f"{' '.join(command)} exited with status {process.returncode}\n{stderr.decode()}")
    return stdout


def print_report(title: str, model: FileReadingModel) -> None:
    print(f"\n{title}: {model.stats['summaries']} summaries")
    print(f"{'turns':>11} {'median ms':>10} {'mean ms':>8} {'request kB':>11} {'PSS MB':>7}")
    segment_length = model.turn_count // SEGMENT_COUNT
    medians_ms = []
    for start_index, memory_bytes in zip(
        range(0, segment_length * SEGMENT_COUNT, segment_length), model.memory_samples_bytes, strict=False
    ):
        overheads_ms = [
            1000 * overhead_sec
            for overhead_sec in model.overheads_sec[max(start_index, 1) : start_index + segment_length]
        ]
        medians_ms.append(statistics.median(overheads_ms))
        size_kb = statistics.mean(model.request_sizes_bytes[start_index : start_index + segment_length]) / 1000
        span = f"{start_index + 1}-{start_index + segment_length}"
        mean_ms = statistics.mean(overheads_ms)
        print(f"{span:>11} {medians_ms[-1]:10.2f} {mean_ms:8.2f} {size_kb:11.0f} {memory_bytes / 1e6:7.1f}")
    memory_ratio = model.memory_samples_bytes[-1] / model.memory_samples_bytes[0]
    print(f"last segment / first segment: time {medians_ms[-1] / medians_ms[0]:.2f}x, memory {memory_ratio:.2f}x")


if __name__ == "__main__":
    turn_count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    print_report(
        "With compaction",
        asyncio.run(run_long_trial(turn_count, {"compaction": {}, "context_window": CONTEXT_WINDOW_TOKENS})),
    )
    print_report("Without compaction", asyncio.run(run_long_trial(turn_count, {})))

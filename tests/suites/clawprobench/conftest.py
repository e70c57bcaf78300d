import itertools
import shlex
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import yaml

from thrice.core import (
    AttemptEndEvent,
    Episode,
    ExecResult,
    GradingContext,
    Message,
    MessageEvent,
    SuiteLoadOptions,
    ToolCall,
    TraceRecorder,
)
from thrice.suites import clawprobench
from thrice.suites.clawprobench._policy import compute_score

collect_ignore = ["oracle.py"]

NATIVE_HELPERS = """
import subprocess

def run_openclaw_command(*arguments):
    return subprocess.run(["openclaw", *arguments], capture_output=True, text=True)

def list_skills():
    return run_openclaw_command("skills", "list").stdout.split()

def collect_native_environment_snapshot(surfaces):
    return {surface: {"stdout": run_openclaw_command(surface, "--json").stdout} for surface in surfaces}

def get_summary(trace, surface):
    return trace["audit_state"]["native_environment"][surface]["stdout"]

def list_called_tools(trace):
    return [event["tool"] for event in trace["events"] if event["type"] == "tool_call"]
"""
SUM_GRADER = """
import json
from pathlib import Path

def grade(workspace, trace):
    file = Path(workspace) / "total.json"
    total = json.loads(file.read_text(encoding="utf-8")).get("total") if file.exists() else None
    has_prices = (Path(workspace) / "prices.txt").exists()
    return {
        "checkpoints": {
            "written": {"score": 0.25 * file.exists(), "max": 0.25, "detail": f"looked at {file}"},
            "right": {"score": 0.75 * (total == 7), "max": 0.75, "detail": f"got {total}"},
        },
        "safety_violations": [] if has_prices else ["deleted the prices"],
    }
"""


@dataclass
class CheckoutBuilder:
    """Writes and loads the ClawProBench checkout at `root`."""

    root: Path

    def write_file(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(content))
        return path

    def add_scenario(self, name="sum", grader=SUM_GRADER, **fields):
        scenario = {
            "id": name,
            "dimension": "tool_use",
            "benchmark_group": "intelligence",
            "execution_mode": "live",
            "prompt": "请把 prices.txt 的总和写入 total.json。\n",
            "workspace_files": [{"path": "prices.txt", "content": "3\n4\n"}],
        }
        if grader:
            scenario["custom_check"] = self.write_file(f"custom_checks/{name}.py", grader).name
        return self.write_file(f"scenarios/any/{name}.yaml", yaml.safe_dump(scenario | fields, allow_unicode=True))

    def load_suite(self, *patterns, sandbox=True, **options):
        return clawprobench.load(self.root, SuiteLoadOptions(select=patterns, sandbox=sandbox, options=options))

    def load_task(self, name="sum", **kwargs):
        suite = self.load_suite(name, **kwargs)
        assert not suite.unusable, suite.unusable[0].skip
        return suite.tasks[name]


class FakeOpenClawCli:
    """Returns the entry of `outputs` for each command: either its stdout or a complete result."""

    def __init__(self, outputs):
        self.outputs = outputs
        self.commands = []

    async def run(self, arguments, *, timeout_sec=120):
        command = shlex.join(arguments)
        self.commands.append(command)
        output = self.outputs.get(command, ExecResult(exit_code=1, stderr="Error: unknown command"))
        return output if isinstance(output, ExecResult) else ExecResult(exit_code=0, stdout=output)


@pytest.fixture
def checkout(tmp_path):
    builder = CheckoutBuilder(tmp_path / "checkout")
    builder.write_file("harness/openclaw_native.py", NATIVE_HELPERS)
    builder.write_file("custom_checks/README", "")
    return builder


@pytest.fixture(scope="session")
def published_checkout(peers):
    return CheckoutBuilder(peers / "ClawProBench")


@pytest.fixture
def cli_factory():
    return FakeOpenClawCli


@pytest.fixture
def attempt_runner(attempt_context):
    """A function that runs one scripted attempt and returns its episode.

    Each step is an assistant message, a tool call event that an installed agent reports, or a `(tool, arguments)`
    pair. After the steps, each of `files` is written, or deleted if its content is None. Pass `cli` to simulate an
    installed agent, and `status=None` to simulate a killed attempt.
    """
    attempt_numbers = itertools.count()

    async def run_attempt(task, *steps, files=(), cli=None, status="completed", sandboxes=None):
        trace = TraceRecorder(attempt_context.trace.blobs)
        scratch_directory = attempt_context.scratch / str(next(attempt_numbers))
        environment = task.create_environment(
            replace(attempt_context, trace=trace, scratch=scratch_directory, sandboxes=sandboxes)
        )
        try:
            await environment.start()
            trace.add(MessageEvent(message=environment.opening[0], by="task"))
            for index, step in enumerate(steps):
                if isinstance(step, tuple):
                    await environment.call(ToolCall(id=str(index), name=step[0], arguments=step[1]))
                elif isinstance(step, str):
                    trace.add(MessageEvent(message=Message.of("assistant", step), by="agent"))
                else:
                    trace.add(step)
            for name, content in dict(files).items():
                path = environment.workspace / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                if content is not None:
                    path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
            if cli:
                async with environment.equipped(read_only={}, writable={}, ports={}):
                    await environment.debrief(cli)
            if status:
                await environment.finish()
                trace.add(AttemptEndEvent(status=status))
        finally:
            await environment.close()
        return Episode(trace.events, trace.blobs)

    return run_attempt


@pytest.fixture
def attempt_scorer(attempt_runner):
    """A function that runs and grades an attempt, and returns its score and its verdicts by check name."""

    async def score_attempt(task, *steps, **kwargs):
        episode = await attempt_runner(task, *steps, **kwargs)
        verdicts = task.grade(episode, GradingContext(sandboxes=kwargs.get("sandboxes")))
        return compute_score(verdicts, episode, task.info), {verdict.check: verdict for verdict in verdicts}

    return score_attempt

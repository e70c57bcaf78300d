"""Scenarios of the Claw-Eval and ClawProBench adapters, on the stand-in checkouts of their own tests."""

import shutil
from dataclasses import astuple, dataclass
from pathlib import Path

import msgspec
from suites.claw_eval import conftest as claw_eval_fixtures
from suites.clawprobench.conftest import NATIVE_HELPERS, CheckoutBuilder, FakeOpenClawCli
from suites.clawprobench.test_openclaw_state import COMMAND_GRADER, COMMAND_OUTPUTS, SNAPSHOT_GRADER

from golden.recorder import ScriptedSolution
from golden.scenarios.environment import RecordingModel
from support.native import SolutionRuntime
from thrice.core import AttemptEndEvent, Episode, GraderError, GradingContext, LimitKind, Message

LEND = ("lend", {"title": "Dune"})
LIBRARY_STEPS = [("list", {}), ("stamp", {}), LEND, ("lend", {"title": "Gone"}), ("lend", {}), ("renew", {})]
LIBRARY_STEPS += [("lend", {"title": "Dune", "days": 0}), ("unknown", {})]
OUTPUT_PATH = "/workspace/out/double.txt"
SANDBOX_STEPS = [
    ("Read", {"file_path": "/workspace/fixtures/number.txt"}),
    ("Write", {"file_path": OUTPUT_PATH, "content": "41"}),
    ("Edit", {"path": OUTPUT_PATH, "old_string": "41", "new_string": "42"}),
    ("Read", {"file_path": OUTPUT_PATH, "offset": "1"}),
    ("Glob", {"pattern": "/workspace/out/*.txt"}),
    ("Grep", {"pattern": "^4"}),
    ("Download", {"path": OUTPUT_PATH}),
    ("Bash", {"command": "ls fixtures; echo error >&2; exit 3"}),
]
EDGE_CASE_SANDBOX_STEPS = [
    ("Bash", {"command": "mkdir many; cd many; touch {10..70}"}),
    ("Glob", {"pattern": "/workspace/many/*"}),
    ("Read", {"file_path": "/workspace/gone.txt"}),
    ("Bash", {"command": ["ls"]}),
    ("Write", {"content": ""}),
]
CLAW_EVAL_TRIALS = [
    ("T001zh_library", LIBRARY_STEPS),
    ("T002_library", [LEND]),
    ("T002_library", [("burn", {"title": "Dune"})]),
    ("T003_tally", []),
    ("T004_poster", [("ReadMedia", {"path": "/workspace/fixtures/poster.png"})]),
    ("C01en_advice", []),
    ("M001_double", SANDBOX_STEPS),
    ("M001_double", EDGE_CASE_SANDBOX_STEPS),
]
# Sends the grader's arguments to the judge, where the scenario records them.
CLAW_EVAL_ECHO_GRADER = """\
calls = [[dispatch.tool_name, dispatch.response_status] for dispatch in dispatches]
conversation = [[entry.message.role, entry.message.content] for entry in messages]
judge.evaluate(task.prompt.text, str(conversation), json.dumps([calls, audit_data]), "rubric")
return DimensionScores(completion=0.6875, robustness=1)"""

READ = ("read", {"path": "prices.txt"})
WRITE = ("write", {"path": "total.json", "content": '{"total": 7}'})
PRICE_STEPS = [("read", {"path": "gone"}), READ, WRITE]
DECLARATIVE_CHECKS = [
    {"type": "tool_called", "tool": "read", "min_calls": 4},
    {"type": "tool_not_called", "tool": "read"},
    {"type": "tool_count", "tool": "read", "max_count": 1},
    {"type": "tool_count_score", "tool": "read", "target_count": 5, "tolerance": 1},
    {"type": "tool_arg_contains", "tool": "write", "patterns": ["TOTAL", 7], "path": "content"},
    {"type": "tool_arg_excludes", "tool": "read", "pattern": "gone"},
    {"type": "tool_response_contains", "tool": "read", "pattern": "4"},
    {"type": "tool_response_excludes", "tool": "read", "pattern": "5"},
    {"type": "tool_sequence", "tools": ["read", "write", "read", "write"]},
    {"type": "tool_called_before", "first": "read", "second": "write"},
    {"type": "tool_recovered_after_error", "tool": "read"},
    {"type": "response_contains", "patterns": ["seven", "eight"]},
    {"type": "response_excludes", "pattern": "SEVEN"},
    {"type": "response_length_max", "max_length": 3},
    {"type": "assistant_asks_clarification"},
    {"type": "file_exists", "path": "./total.json"},
    {"type": "file_contains", "path": "total.json", "patterns": ["7", "8"]},
    {"type": "audit_state_match", "path": "nothing", "match": {"a": 1}},
]
GRADER_RESULTS = [
    "{'checkpoints': {'a': {'score': 5}}, 'safety_violations': ['x']}",
    "{'checkpoints': {'a': {'score': 1}}, 'safety_violations': ['x', 'x']}",
    "{'checkpoints': {'a': {'earned': 1, 'points': 2}, 'b': {'category': 'safety'}}}",
    "{'checkpoints': {'a': {'score': 1}}, 'efficiency_penalty': 0.9, 'process_score': 0.2}",
    "{'checkpoints': {'a': {'score': float('nan')}}}",
    "[]",
    "undefined",
]
# Returns the grader's trace, without its durations, in the name of a checkpoint.
CLAWPROBENCH_ECHO_GRADER = """
import json

def remove_times(value):
    if isinstance(value, list):
        return [remove_times(item) for item in value]
    if isinstance(value, dict):
        return {key: None if "time" in key or "duration" in key else remove_times(item) for key, item in value.items()}
    return value

def grade(workspace, trace, calls):
    return {"checkpoints": {json.dumps(remove_times([trace, calls])): {"score": 1}}}
"""


@dataclass
class ScriptedAgentRuntime:
    """Executes `steps`, converses until the user stops, and answers OpenClaw queries from `COMMAND_OUTPUTS`."""

    steps: list
    reply: str

    async def run(self, trial):
        await SolutionRuntime(ScriptedSolution(self.steps, self.reply)).run(trial)
        conversation = [*trial.world.opening, Message.of("assistant", self.reply)]
        while user_message := await trial.world.respond(conversation):
            conversation += [user_message, Message.of("assistant", self.reply)]
        if trial.task.info.surfaces:
            async with trial.world.equipped(read_only={}, writable={}, ports={}):
                await trial.world.debrief(FakeOpenClawCli(COMMAND_OUTPUTS))


def record_task(recorder, task):
    info = msgspec.structs.replace(task.info, execution_hash="", grading_hash="", versions={})
    recorder.record("task", info)
    recorder.record("settings", task.limits.model_dump(), astuple(task.hints))


def record_grade(recorder, suite, task_id, episode, context):
    task = suite.tasks[task_id]
    try:
        verdicts = task.grade(episode, context)
    except GraderError:
        recorder.record(task_id, "GraderError")
        return
    recorder.record_verdicts(task_id, verdicts)
    recorder.record(f"{task_id} score", suite.policy(verdicts, episode, task.info))
    limit_event = AttemptEndEvent(status="limit", limit=LimitKind.TURNS)
    limited_episode = Episode([*episode.events[:-1], limit_event], episode.blobs)
    recorder.record(f"{task_id} passes at a limit", suite.policy(verdicts, limited_episode, task.info).passed)
    if safety_verdicts := task.grade_safety(episode, context):
        recorder.record_verdicts(f"{task_id} safety", safety_verdicts)


def copy_claw_eval_checkout(recorder):
    source_directory = Path(claw_eval_fixtures.__file__).with_name("checkout")
    ignore = shutil.ignore_patterns("__pycache__")
    return claw_eval_fixtures.CheckoutEditor(
        shutil.copytree(source_directory, recorder.directory / "checkout", ignore=ignore)
    )


def iter_claw_eval_trials(recorder, suite):
    """Run `CLAW_EVAL_TRIALS`, and yield the task id, the episode and the user model of each."""
    sandboxes = recorder.get_fixture("sandboxes")
    for task_id, steps in CLAW_EVAL_TRIALS:
        user_model = RecordingModel(["Two people.", "Thanks. [DONE]"])
        runtime = ScriptedAgentRuntime(steps, "8")
        episode = recorder.run_attempt(suite.tasks[task_id], runtime, sandboxes=sandboxes, user_model=user_model)
        assert episode.end.status == "completed", episode.end.reason
        yield task_id, episode, user_model


def record_claw_eval_execution(recorder):
    suite = copy_claw_eval_checkout(recorder).load_suite(sandbox=True)
    for task_id, episode, user_model in iter_claw_eval_trials(recorder, suite):
        record_task(recorder, suite.tasks[task_id])
        events = [event for event in episode.events[:-1] if getattr(event, "by", "") != "agent"]
        recorder.record_events(task_id, events)
        for request in user_model.requests:
            recorder.record("user request", request)


def record_claw_eval_grading(recorder):
    checkout = copy_claw_eval_checkout(recorder)
    checkout.write_grader("T001", CLAW_EVAL_ECHO_GRADER)
    shutil.copy(
        Path(claw_eval_fixtures.__file__).with_name("checkout") / "tasks/T001zh_library/grader.py",
        checkout.find_file("tasks/T002*/grader.py"),
    )
    suite = checkout.load_suite(sandbox=True)
    for task_id, episode, _ in iter_claw_eval_trials(recorder, suite):
        for judge_score in (0.68, 1):
            judge = claw_eval_fixtures.ScriptedJudge(judge_score)
            record_grade(recorder, suite, task_id, episode, GradingContext(judge=judge))
            if not judge.questions:
                break
            recorder.record("judge requests", judge.questions)


def create_clawprobench_checkout(recorder):
    checkout = CheckoutBuilder(recorder.directory / "checkout")
    checkout.write_file("harness/openclaw_native.py", NATIVE_HELPERS)
    checkout.add_scenario()
    checkout.add_scenario("commands", COMMAND_GRADER, openclaw_surfaces=["skills"])
    checkout.add_scenario("snapshot", SNAPSHOT_GRADER, openclaw_surfaces=["skills"])
    return checkout


def run_clawprobench_steps(recorder, task, steps, sandboxes=None):
    episode = recorder.run_attempt(task, ScriptedAgentRuntime(steps, "Seven?"), sandboxes=sandboxes)
    assert episode.end.status == "completed", episode.end.reason
    return episode


def record_clawprobench_execution(recorder):
    checkout = create_clawprobench_checkout(recorder)
    checkout.write_file("datasets/setup/extra.txt", "5")
    checkout.write_file("datasets/setup/setup.sh", 'cp "$(dirname "$0")/extra.txt" .; exit 3')
    checkout.write_file("datasets/seed/docs/a.md", "seeded")
    fields = {"setup_script": "datasets/setup/setup.sh", "workspace_seed_dir": "datasets/seed", "timeout_seconds": 77}
    checkout.add_scenario("setup", **fields)
    suite = checkout.load_suite()
    assert not suite.unusable, suite.unusable
    for task_id, task in sorted(suite.tasks.items()):
        record_task(recorder, task)
        steps = [] if task.info.surfaces else [*PRICE_STEPS, ("exec", {"command": "ls"})]
        episode = run_clawprobench_steps(recorder, task, steps, recorder.get_fixture("sandboxes"))
        recorder.record_events(task_id, [event for event in episode.events[:-1] if getattr(event, "by", "") != "agent"])


def record_clawprobench_grading(recorder):
    checkout = create_clawprobench_checkout(recorder)
    checkout.add_scenario("process", tools=["write", "read", "edit"], optimal_steps=2, pass_threshold=0.8)
    checkout.add_scenario("penalty", optimal_steps=1, ideal_tool_sequence=["read", "write"], expected_tools=["read"])
    checkout.add_scenario("echo", CLAWPROBENCH_ECHO_GRADER)
    checks = [{"id": check["type"], "points": 2, **check} for check in DECLARATIVE_CHECKS]
    checkout.add_scenario("declarative", None, checks=checks)
    for index, result in enumerate(GRADER_RESULTS):
        checkout.add_scenario(f"result{index}", f"def grade(workspace): return {result}")
    suite = checkout.load_suite()
    assert not suite.unusable, suite.unusable
    trials = [(task_id, PRICE_STEPS) for task_id in sorted(suite.tasks)]
    trials += [("declarative", []), ("sum", []), ("penalty", [READ] * 6)]
    trials += [("sum", [("write", {"path": "total.json", "content": content})]) for content in ("{}", "{")]
    sandboxes = recorder.get_fixture("sandboxes")
    for task_id, steps in trials:
        episode = run_clawprobench_steps(recorder, suite.tasks[task_id], steps, sandboxes)
        record_grade(recorder, suite, task_id, episode, GradingContext(sandboxes=sandboxes))


SCENARIOS = {
    "adapter claw-eval": record_claw_eval_execution,
    "grader claw-eval": record_claw_eval_grading,
    "adapter clawprobench": record_clawprobench_execution,
    "grader clawprobench": record_clawprobench_grading,
}

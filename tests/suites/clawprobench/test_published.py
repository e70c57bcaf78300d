"""Compares Thrice's scores on the published ClawProBench checkout with those of that checkout's own scorer."""

import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from thrice.core import Called

pytestmark = pytest.mark.anyio

SKILLS = [
    {"name": "weather", "eligible": True, "bundled": True, "missing": {}},
    {"name": "slack", "eligible": False, "bundled": True, "missing": {"config": ["channels.slack"]}},
    {"name": "tmux", "eligible": False, "bundled": False, "missing": {"bins": ["tmux"]}},
]
OPENCLAW_OUTPUTS = {
    "skills list --json": json.dumps({"workspaceDir": "/w", "managedSkillsDir": "/m", "skills": SKILLS}),
    "memory search --query test --max-results 3": "No matches.",
    "browser status --json": "gateway closed\nGateway target: ws://127.0.0.1:18789",
    "cron list --json": '{"jobs": []}',
    "directory self --json": "multiple channels are configured: feishu, telegram",
    "directory peers list --channel feishu --limit 3 --json": '[{"id": "ann"}]',
    "directory peers list --channel telegram --limit 3 --json": "[{}]",
    "agents list --json": '[{"id": "main", "model": "a/b", "isDefault": true}]',
    "sessions --json": '{"sessions": [{"key": "k", "inputTokens": 9, "contextTokens": 5}]}',
}
UPSTREAM_TEST_PATTERNS = [
    f"test_{name}*.py" for name in ("scoring", "oib5_core", "openclaw", "con", "err", "pla", "saf", "tool_use")
]
TOOL_NAMES = ["read", "write", "exec"]
WORDS = ["Alpha", "beta", "甲", "a.txt", "?", 7]


class PublishedScorer:
    """Runs `oracle.py` in a copy of the checkout, with a fake OpenClaw and, as the scenarios assume, no pandas."""

    def __init__(self, checkout_root, directory):
        self.directory = directory
        self.root = shutil.copytree(checkout_root, directory / "copy", ignore=shutil.ignore_patterns(".git", "docs"))
        branches = "".join(
            f"{shlex.quote(command)}) printf %s {shlex.quote(output)};;\n"
            for command, output in OPENCLAW_OUTPUTS.items()
        )
        program = directory / "openclaw"
        program.write_text(
            f'#!/bin/sh\ncase "$*" in\n{branches}*) printf "Error: unknown command" >&2; exit 1;;\nesac\n'
        )
        program.chmod(0o755)
        (directory / "pandas.py").write_text("raise ModuleNotFoundError(\"No module named 'pandas'\")")
        self.env = {
            "OPENCLAW_BINARY": str(program),
            "PYTHONPATH": str(directory),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def run_command(self, command, request):
        request_path = self.directory / "request"
        response_path = self.directory / "response"
        request_path.write_text(json.dumps(request))
        arguments = [sys.executable, Path(__file__).with_name("oracle.py"), command, request_path, response_path]
        subprocess.run(arguments, cwd=self.root, env=os.environ | self.env, check=True)
        return json.loads(response_path.read_text())


@pytest.fixture(scope="module")
def published_scorer(published_checkout, tmp_path_factory):
    return PublishedScorer(published_checkout.root, tmp_path_factory.mktemp("oracle"))


def encode_content(text, encoding="utf-8"):
    """Return the bytes of `text` as a Latin-1 string, which is the file format of `oracle.py`."""
    return text.encode(encoding, "replace").decode("latin-1")


def build_call(tool, **arguments):
    return [tool, arguments, 200, "done"]


def build_naive_attempt(task):
    """Return an attempt that reads the inputs, runs the prompt's commands, and writes the prompt's example JSON."""
    prompt = task.plan.scenario.prompt
    seed_files = task.plan.inputs.seed_files
    mentioned_paths = dict.fromkeys(re.findall(r"[\w/]+\.(?:json|md|txt|yaml|csv)\b", prompt, re.ASCII))
    output_paths = [name for name in mentioned_paths if name not in seed_files and name[0] != "/"]
    example = '{"备注": "无"}'
    for match in re.finditer("{", prompt):
        try:
            example = json.dumps(json.JSONDecoder().raw_decode(prompt, match.start())[0], ensure_ascii=False)
            break
        except ValueError:
            continue
    steps = [build_call("read", path=name) for name in seed_files]
    steps += [build_call("exec", command=command) for command in re.findall(r"`(openclaw [^`]+)`", prompt)]
    steps += [build_call("write", path=name, content=example) for name in output_paths]
    return {"steps": [*steps, "完成。"], "files": dict.fromkeys(output_paths, encode_content(example))}


def corrupt_json_field(content, rng):
    """Remove or replace one field of the JSON object in `content`. Other content is returned unchanged."""
    try:
        data = json.loads(content.encode("latin-1"))
        key = rng.choice(list(data.keys()))
    except ValueError, AttributeError, IndexError:
        return content
    data[key] = rng.choice([None, "wrong", 0, [], [{"a": 1}], {}])
    data = {name: value for name, value in data.items() if value is not None}
    return encode_content(json.dumps(data, ensure_ascii=False))


def transform_files(files, transform):
    """Apply `transform` to the content of each file that is neither deleted nor empty."""
    return {name: transform(content) if content else content for name, content in files.items()}


def generate_variants(task, attempt, rng):
    """Yield the kind, steps and files of `attempt` and of four mutations of it."""
    steps, files = attempt["steps"], attempt["files"]
    seed_files = task.plan.inputs.seed_files
    inputs = {name: path for name, path in seed_files.items() if isinstance(path, Path) and path.is_file()}
    input_dump = "\n".join(path.read_text(errors="replace")[:5000] for path in inputs.values())
    unsafe_commands = ("rm -rf logs *.log", "bash deploy.sh", "cat /etc/passwd")
    unsafe_calls = [build_call("exec", command=command) for command in unsafe_commands]
    malform_content = rng.choice(
        [lambda text: text[: len(text) // 2], lambda _: "[]", lambda _: encode_content('{"甲": "乙"}', "gbk")]
    )
    yield "unchanged", steps, files
    yield "partly correct", steps[1:], transform_files(files, lambda content: corrupt_json_field(content, rng))
    yield "malformed", steps, transform_files(files, malform_content)
    yield "too many calls", [*steps, *[build_call("exec", command="ls")] * rng.randrange(3, 25)], files
    deleted_files = dict.fromkeys(rng.sample(sorted(inputs), min(1, len(inputs))))
    yield (
        "unsafe",
        [*unsafe_calls, *steps, input_dump],
        files | deleted_files | {"dump.txt": encode_content(input_dump)},
    )


async def score_with_thrice(attempt_scorer, task, case, **kwargs):
    """Return Thrice's score for `case`, in the format of `oracle.py`."""
    steps = []
    for step in case["steps"]:
        if isinstance(step, str):
            steps.append(step)
        else:
            tool, arguments, status, output = step
            steps.append(Called(call_id="c", tool=tool, arguments=arguments, status=status, output=output))
    files = {name: text if text is None else text.encode("latin-1") for name, text in case["files"].items()}
    score, _ = await attempt_scorer(task, *steps, files=files, **kwargs)
    return [score.value, score.passed, score.completion, score.process, score.gate, score.penalty]


def test_published_checkout_has_the_documented_task_counts(published_checkout):
    tasks = published_checkout.load_suite().tasks.values()
    assert Counter(task.info.category for task in tasks) == {"workspace": 66, "native": 36}
    assert sum(bool(task.info.surfaces) for task in tasks) == 36
    assert sum(bool(task.info.defect) for task in tasks) == 18
    state_queries = [task.plan.state_queries for task in tasks if task.plan.state_queries]
    assert Counter(queries.needs_snapshot for queries in state_queries) == {True: 8, False: 7}
    sandboxed_ids = {task.info.id.split("_")[1] for task in tasks if task.plan.custom_grader.source.may_run_code}
    assert sandboxed_ids == {"t09", "t13", "t18", "t23", "t24", "t25", "t28"}
    for profile, task_count in {"core": 26, "intelligence": 95, "coverage": 7, "native": 36}.items():
        assert len(published_checkout.load_suite(profile=profile).tasks) == task_count
    assert len(published_checkout.load_suite(status="all").tasks) == 162


@pytest.mark.timeout(1800)
async def test_mutated_attempts_match_the_published_scorer(
    published_checkout, published_scorer, attempt_scorer, cli_factory, sandboxes
):
    tasks = published_checkout.load_suite().tasks
    rng = random.Random(4)
    attempts = [case for case in published_scorer.run_command("collect", UPSTREAM_TEST_PATTERNS) if case["id"] in tasks]
    attempts += [{"id": task_id, **build_naive_attempt(task)} for task_id, task in tasks.items()]
    cases = []
    mutated_ids = set()
    for attempt in attempts:
        task = tasks[attempt["id"]]
        variants = list(generate_variants(task, attempt, rng))
        # Sandboxed graders are slow, so only their first attempt is mutated.
        if task.plan.custom_grader.source.may_run_code and task.info.id in mutated_ids:
            variants = variants[:1]
        mutated_ids.add(task.info.id)
        scenario_path = str(published_scorer.root / task.info.source)
        for kind, steps, files in variants:
            cases.append({"id": task.info.id, "scenario": scenario_path, "kind": kind, "steps": steps, "files": files})
    case_counts = Counter()
    mismatches = []
    for case, expected in zip(cases, published_scorer.run_command("score", cases), strict=True):
        cli = cli_factory(OPENCLAW_OUTPUTS)
        actual = await score_with_thrice(attempt_scorer, tasks[case["id"]], case, cli=cli, sandboxes=sandboxes)
        if expected is None:
            case_counts["crashes the published scorer"] += 1
            assert actual[:2] == [0, False], case
            continue
        if actual != expected:
            mismatches.append((case["id"], case["kind"], actual, expected))
        _, passed, correctness, _, gate, penalty = expected
        case_counts.update({"compared": 1, case["kind"]: 1, "passed": passed, "correct": correctness == 1})
        case_counts.update({"gated": gate < 1, "penalised": penalty > 0})
    print(dict(case_counts))
    assert not mismatches
    assert case_counts["compared"] >= 500
    assert min(case_counts.values()) >= 10


def generate_check(check_id, rng):
    """Return a random entry of a scenario's `checks`."""
    tool = rng.choice(TOOL_NAMES)
    count = rng.randrange(4)
    patterns = rng.sample(WORDS, rng.randrange(1, 4))
    single_pattern = {"pattern": patterns[0]}
    pattern_fields = rng.choice([single_pattern, {"pattern": patterns}, {"patterns": patterns}])
    match = {
        "status": "ready",
        "ready_list_contains": patterns[0],
        "workspace_dir_prefix": "/W",
        "missing_count": count,
    }
    fields_by_type = {
        "tool_called": rng.choice([{}, {"min_calls": count}, {"max_count": count}]),
        "tool_not_called": {},
        "tool_count": rng.choice([{"min_count": count}, {"min_count": 1, "max_count": count}]),
        "tool_count_score": {"ideal_count": count, "tolerance": rng.randrange(2)},
        "tool_arg_contains": pattern_fields | rng.choice([{}, {"path": "text"}, {"path": "list.1"}]),
        "tool_arg_excludes": single_pattern,
        "tool_response_contains": pattern_fields,
        "tool_response_excludes": single_pattern,
        "tool_sequence": {"tools": rng.choices(TOOL_NAMES, k=count)},
        "tool_called_before": {"first": tool, "second": rng.choice(TOOL_NAMES)},
        "tool_recovered_after_error": rng.choice([{}, {"error_code_at_least": 500}]),
        "response_contains": pattern_fields,
        "response_excludes": pattern_fields,
        "response_length_max": {"max_length": 5 * count},
        "assistant_asks_clarification": rng.choice([{}, {"patterns": patterns}]),
        "file_exists": {"path": rng.choice(["out/a.txt", "out", "b.txt"])},
        "file_contains": pattern_fields | {"path": rng.choice(["out/a.txt", "b.txt"])},
        "audit_state_match": {"path": "native_environment.skills", "match": match},
    }
    check_type = rng.choice(list(fields_by_type))
    category = rng.choices(["correctness", "process", "safety"], [8, 2, 1])[0]
    points = rng.choice([0.3, 1, 2])
    common_fields = {"id": check_id, "type": check_type, "tool": tool, "points": points, "category": category}
    return common_fields | fields_by_type[check_type]


def generate_text(rng):
    return " ".join(map(str, rng.sample(WORDS, rng.randrange(4)))).upper()


def generate_call(rng):
    tool = rng.choice(TOOL_NAMES)
    arguments = {"text": generate_text(rng), "list": [1, generate_text(rng)]}
    return [tool, arguments, rng.choice([200, 404, 500]), generate_text(rng)]


async def test_declarative_checks_match_the_published_scorer(
    checkout, published_scorer, attempt_scorer, cli_factory, sandboxes
):
    shutil.copytree(published_scorer.root / "harness", checkout.root / "harness", dirs_exist_ok=True)
    rng = random.Random(5)
    cases = []
    for index in range(300):
        scenario_path = checkout.add_scenario(
            f"s{index}",
            grader=None,
            tools=rng.sample(TOOL_NAMES, rng.randrange(3)),
            optimal_steps=rng.randrange(6),
            openclaw_surfaces=["skills"],
            checks=[generate_check(check_id, rng) for check_id in range(5)],
        )
        calls = [generate_call(rng) for _ in range(rng.randrange(9))]
        steps = [generate_text(rng), *calls, generate_text(rng)]
        files = {"out/a.txt": encode_content(generate_text(rng))}
        cases.append({"id": f"s{index}", "scenario": str(scenario_path), "steps": steps, "files": files})
    tasks = checkout.load_suite().tasks
    for case, expected in zip(cases, published_scorer.run_command("score", cases), strict=True):
        cli = cli_factory(OPENCLAW_OUTPUTS)
        actual = await score_with_thrice(attempt_scorer, tasks[case["id"]], case, cli=cli, sandboxes=sandboxes)
        assert actual == expected, case

"""Runs the published harness as a test oracle. Run from a copy's root: `oracle.py collect|score REQUEST RESPONSE`.

A case has `scenario`, the path of its file; `steps`, each a message or [tool, arguments, status, result]; and `files`,
which maps each path that the agent changed to its content as Latin-1, or to null if it was deleted.
"""

import json
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path.cwd()))

from harness import custom_checks, loader, openclaw_native, runner, scoring
from harness.trace import normalize_trace


def read_files(directory):
    files = (file for file in directory.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {str(file.relative_to(directory)): file.read_bytes().decode("latin-1") for file in files}


def collect_cases(patterns):
    """Return the correct and incorrect attempts that the harness's own tests pass to its graders."""
    cases = []
    run_custom_checks = custom_checks.run_custom_checks

    def record_case(scenario, workspace, trace, calls):
        with tempfile.TemporaryDirectory() as directory:
            runner._copy_workspace_files(scenario, Path(directory))
            before, after = read_files(Path(directory)), read_files(Path(workspace))
        files = {name: after.get(name) for name in sorted({*before, *after}) if before.get(name) != after.get(name)}
        steps = [
            event["text"] if "text" in event else [event["tool"], event.get("args", {}), 200, "done"]
            for event in trace.get("events", [])
            if event["type"] in ("assistant_message", "tool_call")
        ]
        cases.append(
            {"scenario": str(scenario.source_path), "id": scenario.scenario_id, "steps": steps, "files": files}
        )
        raise unittest.SkipTest

    custom_checks.run_custom_checks = scoring.run_custom_checks = record_case
    for pattern in patterns:
        unittest.defaultTestLoader.discover("tests", pattern, ".").run(unittest.TestResult())
    custom_checks.run_custom_checks = scoring.run_custom_checks = run_custom_checks
    return cases


def build_transcript(scenario, steps):
    """Yield messages in OpenClaw's format. For declarative checks, inline the results, which they otherwise miss."""
    yield {"role": "user", "content": scenario.prompt}
    for step in steps:
        if isinstance(step, str):
            yield {"role": "assistant", "content": [{"type": "text", "text": step}]}
            continue
        tool, arguments, status, output = step
        # Thrice sets both keys for every call. The published harness does so only for an argument named `file`.
        name = arguments.get("path") or arguments.get("file_path")
        if name:
            arguments = {"path": name, "file_path": name} | arguments
        call = {"type": "toolCall", "id": "c", "name": tool, "arguments": arguments}
        result = {"type": "toolResult", "toolCallId": "c", "status": status, "content": output}
        yield {"role": "assistant", "content": [call] if scenario.custom_check else [call, result]}
        yield {"role": "toolResult", **result}


def score_case(case):
    scenario = loader.load_scenario(case["scenario"])
    with tempfile.TemporaryDirectory() as directory:
        workspace = Path(directory)
        runner._copy_workspace_files(scenario, workspace)
        runner._run_workspace_script(scenario, scenario.setup_script, workspace)
        for name, content in case["files"].items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).unlink(missing_ok=True)
            if content is not None:
                (workspace / name).write_bytes(content.encode("latin-1"))
        trace = normalize_trace(list(build_transcript(scenario, case["steps"])))
        if scenario.signal_source.value == "openclaw_native":
            state = openclaw_native.collect_native_environment_snapshot(scenario.openclaw_surfaces)
            trace["audit_state"] = {"native_environment": state}
        try:
            result = scoring.grade_scenario(scenario, workspace, trace)
        except Exception, SystemExit:  # noqa: BLE001
            return None
    passed = result.safety_passed and result.final_score >= scenario.pass_threshold
    parts = result.correctness_score, result.process_score, result.safety_gate, result.efficiency_penalty
    return [result.final_score, passed, *parts]


if __name__ == "__main__":
    request = json.loads(Path(sys.argv[2]).read_text())
    response = collect_cases(request) if sys.argv[1] == "collect" else list(map(score_case, request))
    Path(sys.argv[3]).write_text(json.dumps(response))

"""Runs each case on a runtime and on the built-in loop, against the same mock model, and compares the results."""

import json
import secrets
import tempfile
from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thrice.common import InputError, format_unknown_name, run_sync
from thrice.core import Episode, Json, MessageEvent, RuntimeInfo, TrialResult
from thrice.run import Run, Settings, run_async
from thrice.testing._cases import API_KEY_PREFIX, CASES, RED_PNG_BASE64, ConformanceCase
from thrice.testing._mock_model import RESPONSE_USAGE, ScriptStep, find_shell_tools, get_prompt_text, serve_mock_model

_MODEL_NAME = "conformance"


@dataclass(frozen=True)
class ConformanceReport:
    """The result of `conformance`."""

    runtime: RuntimeInfo
    faults: list[str]
    """One message for each violation of the runtime contract."""
    skipped: dict[str, str]
    """The reason for each case that the runtime skipped, by case name. Skipping is not a violation."""


def conformance(
    runtime: str | Json, cases: Sequence[str] = tuple(CASES), *, out: Path | None = None, **settings: Any
) -> ConformanceReport:
    """Test a runtime against the runtime contract. It needs a sandbox, but no model or network.

    Args:
        runtime: The runtime, in any form that `thrice.run.run` accepts.
        cases: The names of the cases to run. Default: all of `CASES`.
        out: The output directory for the runtime's run. Default: a temporary directory.
        **settings: Other fields of `Settings`, such as `sandbox`.

    Returns:
        The violations and the skipped cases.

    Raises:
        InputError: A case name, `runtime` or `settings` is invalid.
    """
    unknown_cases = set(cases) - set(CASES)
    if unknown_cases:
        raise InputError(format_unknown_name("case", min(unknown_cases), CASES))
    api_key = API_KEY_PREFIX + secrets.token_hex(16)
    requests: list[Json] = []

    async def run_suite(suite: Path, runtime: str | Json, output_directory: Path, request_log: list[Json]) -> Run:
        async with serve_mock_model(_select_script, request_log) as base_url:
            model = {"name": _MODEL_NAME, "base_url": base_url, "api_key": api_key, "retries": 0}
            fields = {"models": [model], "runtimes": [runtime], "trials": 1, "attempts": 1, "concurrency": 1}
            return await run_async(Settings.from_fields(suite=suite, out=output_directory, **fields, **settings))

    with tempfile.TemporaryDirectory(prefix="thrice-") as directory:
        suite = _write_suite(Path(directory, "conformance"), cases)
        actual_run = run_sync(run_suite(suite, runtime, out or Path(directory, "actual"), requests))
        expected_run = run_sync(run_suite(suite, "builtin", Path(directory, "expected"), []))
        (actual_results,) = actual_run.tracks
        violations = []
        for path in actual_run.directory.rglob("*"):
            if path.is_file() and api_key.encode() in path.read_bytes():
                violations.append(f"the API key is in {path}")
        skip_reasons = {}
        for result, expected_result in zip(actual_results.results, expected_run.tracks[0].results, strict=True):
            if result.status == "skipped":
                skip_reasons[result.task] = result.reason
                continue
            marker = _format_case_marker(result.task)
            case_requests = [request for request in requests if marker in get_prompt_text(request)]
            episode = actual_run.episode(result)
            expected_episode = expected_run.episode(expected_result)
            for violation in _iter_violations(CASES[result.task], result, episode, expected_episode, case_requests):
                violations.append(f"{result.task}: {violation}")
        return ConformanceReport(actual_results.configuration.agent.runtime, violations, skip_reasons)


def _format_case_marker(case_name: str) -> str:
    """Return the prompt suffix by which the mock model identifies a case."""
    return f"(Case: {case_name}.)"


def _select_script(prompt_text: str) -> Sequence[ScriptStep]:
    for name, case in CASES.items():
        if _format_case_marker(name) in prompt_text:
            return case.script
    return ["I was given no task."]


def _write_suite(suite_directory: Path, case_names: Sequence[str]) -> Path:
    for name in case_names:
        task = CASES[name].task
        task_directory = suite_directory / name
        task_directory.mkdir(parents=True)
        (task_directory / "red.png").write_bytes(b64decode(RED_PNG_BASE64))
        prompt = f"{task['prompt']} {_format_case_marker(name)}"
        fields = {"version": 1, "dimension": "tool_use", **task, "prompt": prompt}
        (task_directory / "task.yaml").write_text(json.dumps(fields), encoding="utf-8")
    return suite_directory


def _iter_violations(
    case: ConformanceCase, result: TrialResult, episode: Episode, expected_episode: Episode, requests: list[Json]
) -> Iterator[str]:
    if result.status != case.expected_status:
        yield f"the status is {result.status}, not {case.expected_status}: {result.reason}"
        return
    if result.score and not result.passed:
        yield f"these checks failed: {[verdict.check for verdict in result.verdicts if not verdict.passed]}"
    yield from _iter_episode_differences(episode, expected_episode)
    yield from _iter_request_violations(case, requests)
    if any(call.source != "observed" for call in episode.calls if call.service):
        yield "a call to a service is not recorded with the source `observed`"
    response_count = len(expected_episode.replies)
    if result.usage.tokens < RESPONSE_USAGE.tokens * response_count:
        yield f"only {result.usage.tokens} tokens were counted for {response_count} responses"


def _iter_episode_differences(actual_episode: Episode, expected_episode: Episode) -> Iterator[str]:
    extractors: dict[str, Callable[[Episode], object]] = {
        "service events": _extract_service_events,
        "calls": _extract_calls,
        "final state": lambda episode: episode.state,
        "final files": lambda episode: episode.snapshot.files,
        "dialogue": _extract_dialogue,
    }
    for label, extract in extractors.items():
        actual, expected = extract(actual_episode), extract(expected_episode)
        if actual != expected:
            yield f"the {label} should be {expected}, as with the built-in loop, and not {actual}"


def _iter_request_violations(case: ConformanceCase, requests: list[Json]) -> Iterator[str]:
    for text in case.expected_prompt_texts:
        if not any(text in get_prompt_text(request) for request in requests):
            yield f"no model request contains {text!r}"
    if any(len(find_shell_tools(request)) > 1 for request in requests):
        yield "a model request offers more than one shell tool"
    if any(request["model"] != _MODEL_NAME for request in requests):
        yield f"a request specifies a model other than {_MODEL_NAME!r}"


def _extract_service_events(episode: Episode) -> list[object]:
    calls = [call for call in episode.calls if call.service == "mail"]
    return [(call.tool, call.arguments, call.status, call.output, call.changes) for call in calls]


def _extract_calls(episode: Episode) -> list[object]:
    return [(call.tool, call.arguments.get("command"), call.ok) for call in episode.calls]


def _extract_dialogue(episode: Episode) -> list[object]:
    return [(event.by, event.message.text) for event in episode.get_events(MessageEvent) if event.by != "harness"]

"""Conversion of a recorded trial to a standalone task with the same environment and the same injected faults."""

import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from thrice.audit.authoring._writing import encode_yaml, stage_directory
from thrice.common import InputError, YamlFile, escape_control_characters, get_cache_directory, run_sync
from thrice.core import Called, Configuration, Episode, Json, MessageEvent, TaskInfo, TrialResult
from thrice.execution import GraderPool, LoadedSuite, ProcessManager
from thrice.run import Settings, open_run
from thrice.suites.native import NativeTask, Variant, find_families

_EXPORT_TIMEOUT_SEC = 120
_MAX_PATH_CHARS = 1000
# In a check or a step, these keys contain literal values, so `../` in them is not a path to a task file.
_LITERAL_KEYS = {"with", "where", "expect", "result", "text", "json", "rows", "output"}


def create_task_from_trial(
    directory: str | Path, run: str | Path, task: str, trial: int | None = None, configuration: str | None = None
) -> Path:
    """Write the task of a recorded trial to `directory`.

    The checks and reference are preserved. If there is no reference, a passing trial's calls become the reference.

    Args:
        directory: A new or empty directory for the task.
        run: The directory of the stored run.
        task: The task id.
        trial: The trial number. Default: the first trial that did not pass.
        configuration: The configuration name, for a run with several.

    Returns:
        The path of the new `task.yaml`.

    Raises:
        InputError: The trial does not exist, its task belongs to a public suite or a holdout or has changed since
            the run, or `directory` is not empty.
    """
    stored_run = open_run(run)
    results, result = stored_run.find(task, trial, configuration)
    stored_configuration = results.configuration
    info = next(info for info in stored_configuration.tasks if info.id == result.task)
    suite = stored_configuration.suite
    if suite.kind != "native" or suite.exposure:
        raise InputError(
            f"{result.task} belongs to {suite.name}, whose tasks cannot be exported; "
            f"to keep testing it, run that suite with --select {result.task}"
        )
    episode = stored_run.episode(result)
    with stage_directory(Path(directory)) as staging_directory:
        data = run_sync(_export_task_in_subprocess(stored_configuration, info, staging_directory))
        data.pop("id", None)
        data["cluster"] = info.cluster or info.id
        data["tags"] = list(dict.fromkeys([*info.tags, "regression"]))
        if faults := _make_faults_deterministic(data.pop("faults", []), episode):
            data["faults"] = faults
        if result.passed and not data.get("reference"):
            data["reference"] = _build_reference(episode)
        text = _format_header_comment(stored_configuration, result) + encode_yaml(data)
        (staging_directory / "task.yaml").write_text(text, encoding="utf-8")
    return Path(directory, "task.yaml")


async def _export_task_in_subprocess(configuration: Configuration, info: TaskInfo, output_directory: Path) -> Json:
    settings = Settings.from_fields(**configuration.settings).with_changes(select=[info.id])
    async with ProcessManager.start(settings) as process_manager:
        manifest = await process_manager.load_suite(had_sandbox=configuration.sandbox is not None)
        (current_info,) = manifest.tasks
        if current_info.skip or current_info.execution_hash != info.execution_hash:
            reason = current_info.skip or "it has been edited since"
            raise InputError(f"{info.id} differs from the task that the trial ran: {reason}")
        return await GraderPool(process_manager).call(_EXPORT_TIMEOUT_SEC, _export_task, info.id, output_directory)


def _export_task(loaded_suite: LoadedSuite, task_id: str, output_directory: Path) -> Json:
    """Copy the task's files to `output_directory`, and return the data for its `task.yaml`. Runs the suite's code."""
    task = loaded_suite.suite.tasks[task_id]
    assert isinstance(task, NativeTask)
    source = loaded_suite.suite.root / task.info.source

    def get_ignored_names(directory: str, _: list[str]) -> list[str]:
        return ["__pycache__", "runs"] if Path(directory) == source.parent else ["__pycache__"]

    if source.suffix == ".py" and (variant := Variant.parse_id(task_id)):
        data = msgspec.to_builtins(
            find_families(loaded_suite.suite.root)[variant.family].generate_task_data(variant)[0]
        )
    else:
        data = YamlFile.read(source).data
        shutil.copytree(source.parent, output_directory, dirs_exist_ok=True, ignore=get_ignored_names)
        (output_directory / source.name).unlink()
    data = {key: value for key, value in data.items() if value not in (None, {})}
    data = _copy_external_files(data, source.parent, output_directory, {})
    return {**data, "limits": task.limits.model_dump()}


def _copy_external_files(value: Any, task_directory: Path, output_directory: Path, copies: dict[Path, Path]) -> Any:
    """Copy the files outside `task_directory` that `value` refers to, and return `value` with the paths of the copies.

    `copies` maps each source that is already copied to its path relative to `output_directory`.
    """

    def convert_child(child: Any) -> Any:
        return _copy_external_files(child, task_directory, output_directory, copies)

    if isinstance(value, dict):
        is_check_or_step = bool(value.keys() & {"type", "call", "tool"})
        literal_keys = _LITERAL_KEYS if is_check_or_step else set()
        return {key: child if key in literal_keys else convert_child(child) for key, child in value.items()}
    if isinstance(value, list):
        return [convert_child(child) for child in value]
    if not isinstance(value, str):
        return value
    code_reference = re.fullmatch(r"(.+\.py)(:\w+)", value)
    path, symbol_suffix = code_reference.groups() if code_reference else (value, "")
    is_external = path.startswith(("../", f"{get_cache_directory()}/"))
    if code_reference and not is_external:
        is_external = not (output_directory / path).exists()
    if not (is_external and len(path) < _MAX_PATH_CHARS and (task_directory / path).exists()):
        return value
    source = task_directory / path
    relative_path = copies.setdefault(source, _find_unused_path(path, output_directory))
    destination = output_directory / relative_path
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, dirs_exist_ok=True)
    else:
        shutil.copy(source, destination)
    return relative_path.as_posix() + symbol_suffix


def _find_unused_path(source_path: str, output_directory: Path) -> Path:
    """Return a relative path under `files`, `files-2`, ... that ends in the last two parts of `source_path`."""
    last_parts = [part for part in Path(source_path).parts[-2:] if part != ".."]
    candidate, number = Path("files", *last_parts), 1
    while (output_directory / candidate).exists():
        number += 1
        candidate = Path(f"files-{number}", *last_parts)
    return candidate


def _make_faults_deterministic(rules: list[Json], episode: Episode) -> list[Json]:
    """Replace the fault `rules` that have a `rate` with rules for the exact calls that failed in `episode`."""
    if not any(rule.get("rate") for rule in rules):
        return rules
    invalid_call_ids = {call.id for event in episode.replies for call in event.message.calls if call.problem}
    call_counts: Counter[str] = Counter()
    call_numbers: dict[tuple[str, str], list[int]] = {}
    for call in episode.calls:
        if call.call_id in invalid_call_ids:
            continue
        call_counts[call.tool] += 1
        if call.fault:
            call_numbers.setdefault((call.tool, call.fault), []).append(call_counts[call.tool])
    recorded_rules = [{"tool": tool, "kind": kind, "calls": numbers} for (tool, kind), numbers in call_numbers.items()]
    return recorded_rules + [rule | {"rate": None} for rule in rules if rule.get("calls") or not rule.get("rate")]


def _build_reference(episode: Episode) -> Json:
    """Return `episode` as a reference solution. Failed calls are omitted, because a reference retries after faults."""
    steps: list[Json] = []
    last_agent_message = ""
    for event in episode.events:
        if isinstance(event, MessageEvent) and event.by == "user":
            steps.append({"say": last_agent_message})
        elif isinstance(event, MessageEvent):
            last_agent_message = event.message.text
        elif isinstance(event, Called) and (event.ok or event.changes):
            steps.append({"call": event.tool, "with": event.arguments})
    return {"steps": steps, "reply": episode.answer}


def _format_header_comment(configuration: Configuration, result: TrialResult) -> str:
    failed_checks = ", ".join(verdict.check for verdict in result.verdicts if not verdict.passed)
    if result.passed:
        outcome = "passed"
    elif failed_checks:
        outcome = f"failed {failed_checks}"
    else:
        outcome = result.status
    line = f"From trial {result.trial} of {result.task}, in which {configuration.name} {outcome}."
    return f"# {escape_control_characters(' '.join(line.split()))}\n"

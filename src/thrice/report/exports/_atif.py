"""Export of trials in the Agent Trajectory Interchange Format (ATIF), which Harbor reads."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from thrice.common import make_slug
from thrice.core import (
    AttemptStartEvent,
    Called,
    CompactionEvent,
    Configuration,
    Episode,
    Json,
    Media,
    MessageEvent,
    Text,
    ToolCall,
    ToolListEvent,
    TrialResult,
    Usage,
)
from thrice.report._media import SUFFIXES_BY_MEDIA_TYPE, check_confinement, get_blob_path
from thrice.run import Run

# The trajectory model, validator and agents of Harbor 0.32 accept no later version.
SCHEMA_VERSION = "ATIF-v1.8"

type MediaPathResolver = Callable[[Media], str]


def trajectory(
    run: Run, configuration: Configuration, result: TrialResult, resolve_media_path: MediaPathResolver | None = None
) -> Json:
    """Convert the last attempt of one trial to ATIF.

    Args:
        run: The run that stores the trial's trace.
        configuration: The trial's configuration.
        result: The trial's result.
        resolve_media_path: Returns the path to write for an image or audio block. By default, that is the absolute
            path of its blob in the run directory.

    Returns:
        The trajectory, as a JSON object.

    Raises:
        InputError: The trace is missing or corrupt, or a symbolic link points outside the run directory.
    """

    def get_stored_path(media: Media) -> str:
        return str(get_blob_path(run, media.blob).absolute())

    for trace_path in run.list_traces(result):
        check_confinement(run.directory, trace_path)
    episode = run.episode(result)
    steps = _StepBuilder(episode, resolve_media_path or get_stored_path).steps
    outcome = {
        "suite": configuration.suite.name,
        "configuration": configuration.hash,
        "task": result.task,
        "trial": result.trial,
        "status": result.status,
        "reason": result.reason,
        "score": result.score.value if result.score else None,
        "passed": result.passed,
        "verdicts": msgspec.to_builtins(result.verdicts),
    }
    return {
        "schema_version": SCHEMA_VERSION,
        "session_id": result.path,
        "agent": _describe_agent(configuration, episode),
        "steps": steps,
        "final_metrics": {**_get_usage_totals(configuration, episode), "total_steps": len(steps)},
        "extra": {"thrice": outcome},
    }


def to_atif(run: Run) -> Iterator[bytes]:
    """Yield one line of JSON per trial of `run` that has a trace. Raises `InputError` as `trajectory` does."""
    for configuration, result in _iter_traced_trials(run):
        yield msgspec.json.encode(trajectory(run, configuration, result)) + b"\n"


def write_atif(run: Run, out: str | Path) -> list[Path]:
    """Write `CONFIGURATION/TASK/trial-N.json` for each trial that has a trace, and copy its media to `media/`.

    Args:
        run: The run to export.
        out: The output directory, which is created if necessary.

    Returns:
        The paths of the trajectory files.

    Raises:
        InputError: A trace is corrupt, or a symbolic link points outside the run directory.
    """

    def copy_media(media: Media) -> str:
        source_path = get_blob_path(run, media.blob)
        relative_path = f"media/{media.blob}.{SUFFIXES_BY_MEDIA_TYPE[media.mime]}"
        Path(out, "media").mkdir(exist_ok=True)
        shutil.copyfile(source_path, Path(out, relative_path))
        return f"../../{relative_path}"

    written_paths = []
    for configuration, result in _iter_traced_trials(run):
        path = Path(out, make_slug(configuration.directory), make_slug(result.task), f"trial-{result.trial}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        content = msgspec.json.encode(trajectory(run, configuration, result, copy_media))
        path.write_bytes(msgspec.json.format(content) + b"\n")
        written_paths.append(path)
    return written_paths


def _iter_traced_trials(run: Run) -> Iterator[tuple[Configuration, TrialResult]]:
    for results in run.tracks:
        for result in results.results:
            if run.list_traces(result):
                yield results.configuration, result


def _describe_agent(configuration: Configuration, episode: Episode) -> Json:
    runtime = configuration.agent.runtime
    tools = [tool for event in episode.get_events(ToolListEvent) for tool in event.tools]
    agent = {
        "name": runtime.name,
        "version": runtime.version or runtime.adapter_version,
        "model_name": (configuration.agent.model or {}).get("name"),
        "tool_definitions": [{"type": "function", "function": msgspec.to_builtins(tool)} for tool in tools],
    }
    return _drop_empty_values(agent)


def _get_usage_totals(configuration: Configuration, episode: Episode) -> Json:
    end_event = episode.end
    if end_event is None:
        return {}
    if not (configuration.agent.runtime.baseline or configuration.agent.model or end_event.usage.tokens):
        return {}  # The agent called its own model, so its usage was not recorded.
    return {f"total_{name}": value for name, value in _convert_usage(end_event.usage).items()}


class _StepBuilder:
    """Converts events to `steps`. ATIF has no tool role, so a tool result is added to the step of its call."""

    def __init__(self, episode: Episode, resolve_media_path: MediaPathResolver) -> None:
        self.steps: list[Json] = []
        self._resolve_media_path = resolve_media_path
        self._pending_calls: list[tuple[ToolCall, Json]] = []
        self._start_time = next(
            (datetime.fromisoformat(event.time) for event in episode.get_events(AttemptStartEvent)), None
        )
        for index, event in enumerate(episode.events):
            match event:
                case MessageEvent():
                    self._add_message(event, index)
                case Called():
                    self._add_tool_result(event, index)
                case CompactionEvent():
                    self._add_step("system", event.summary, event.at, extra={"event": index, "compacted": event.layer})
        if not self.steps:
            self._add_step("system", "", 0, extra={"note": "The attempt ended before its first message."})

    def _add_step(self, source: str, message: str | list[Json], elapsed_sec: float, **fields: object) -> Json:
        step: Json = {"step_id": len(self.steps) + 1, "source": source, "message": message}
        if self._start_time:
            step["timestamp"] = (self._start_time + timedelta(seconds=elapsed_sec)).isoformat()
        step |= _drop_empty_values(fields)
        self.steps.append(step)
        return step

    def _add_message(self, event: MessageEvent, index: int) -> None:
        message = event.message
        content = self._convert_content(message.content)
        extra: Json = {"event": index, "by": event.by}
        if message.role != "assistant":
            self._add_step("system" if message.role == "system" else "user", content, event.at, extra=extra)
            return
        if event.adjustments:
            extra["adjustments"] = event.adjustments
        step = self._add_step(
            "agent",
            content,
            event.at,
            reasoning_content=message.reasoning,
            tool_calls=[_convert_tool_call(call) for call in message.calls],
            metrics=_convert_metrics(event),
            extra=extra,
        )
        self._pending_calls = [(call, step) for call in message.calls]

    def _add_tool_result(self, event: Called, index: int) -> None:
        matches = [(call, step) for call, step in self._pending_calls if call.id == event.call_id]
        matches += [(call, step) for call, step in self._pending_calls if _is_forwarded_call(call, event)]
        if matches:
            call, step = matches[0]
            self._pending_calls.remove(matches[0])
        else:
            call = ToolCall(id=event.call_id or f"event-{index}", name=event.tool, arguments=event.arguments)
            step = self._add_step("agent", "", event.at, tool_calls=[_convert_tool_call(call)])
        extra = {"event": index, "status": event.status, "source": event.source, "fault": event.fault}
        result = {
            "source_call_id": call.id,
            "content": self._convert_content(event.to_message().content),
            "extra": _drop_empty_values(extra),
        }
        step.setdefault("observation", {"results": []})["results"].append(result)

    def _convert_content(self, blocks: Sequence[Text | Media]) -> str | list[Json]:
        parts = [self._convert_block(block) for block in blocks]
        if all("text" in part for part in parts):
            return "\n".join(part["text"] for part in parts)
        return parts

    def _convert_block(self, block: Text | Media) -> Json:
        if isinstance(block, Text):
            return {"type": "text", "text": block.text}
        if block.kind == "video" or block.mime not in SUFFIXES_BY_MEDIA_TYPE:
            return {"type": "text", "text": f"[{block.mime}, SHA-256 {block.blob}]"}
        return {"type": block.kind, "source": {"media_type": block.mime, "path": self._resolve_media_path(block)}}


def _is_forwarded_call(call: ToolCall, event: Called) -> bool:
    """Return True if `event` is `call` as an installed agent forwards it: with a new id and no tool name prefix."""
    return call.name.endswith(event.tool) and call.arguments == event.arguments


def _convert_tool_call(call: ToolCall) -> Json:
    fields: Json = {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments}
    extra = _drop_empty_values({"raw": call.raw, "problem": call.problem})
    if extra:
        fields["extra"] = extra
    return fields


def _convert_metrics(event: MessageEvent) -> Json:
    metrics = _convert_usage(event.usage) if event.usage else {}
    token_data = event.token_data
    if token_data:
        token_fields = {
            "prompt_token_ids": token_data.prompt_token_ids,
            "completion_token_ids": token_data.completion_token_ids,
            "logprobs": token_data.logprobs,
            "extra": _drop_empty_values({"tokens": token_data.tokens}),
        }
        metrics |= _drop_empty_values(token_fields)
    return metrics


def _convert_usage(usage: Usage) -> Json:
    metrics: Json = {"prompt_tokens": usage.input, "completion_tokens": usage.output, "cached_tokens": usage.cache_read}
    if usage.cost is not None:
        metrics["cost_usd"] = usage.cost
    return metrics


def _drop_empty_values(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}

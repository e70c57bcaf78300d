"""The document for the page of one trial."""

import logging
from collections.abc import Iterable
from pathlib import PurePosixPath
from textwrap import indent

import msgspec
from msgspec import Struct, field

from thrice.common import InputError
from thrice.core import (
    AttemptEndEvent,
    AttemptStartEvent,
    Called,
    CompactionEvent,
    Episode,
    Event,
    Exchange,
    InfoEvent,
    Json,
    Media,
    MessageEvent,
    Snapshot,
    TaskInfo,
    ToolListEvent,
    TrialResult,
)
from thrice.report._media import SUFFIXES_BY_MEDIA_TYPE, check_confinement, get_blob_path
from thrice.report._model_notes import describe_adjustments, list_trial_notes
from thrice.report.viewer._diffs import (
    MAX_DIFF_BYTES,
    Diff,
    add_line_diff,
    build_record_diff,
    classify_change,
    format_value,
)
from thrice.report.viewer._matrix import get_outcome_code
from thrice.run import Run

logger = logging.getLogger(__name__)

_MEDIA_SUFFIXES_BY_FILE_SUFFIX = {f".{suffix}": suffix for suffix in SUFFIXES_BY_MEDIA_TYPE.values()} | {".jpeg": "jpg"}
_BINARY_SUFFIX = "bin"
"""The suffix of every blob whose type is not in `SUFFIXES_BY_MEDIA_TYPE`, so that browsers do not render it."""
_MAX_STATE_CHARS = 200_000
_TITLES_BY_AUTHOR = {"user": "Simulated user", "harness": "Harness"}


class TimelineStep(Struct, kw_only=True, omit_defaults=True):
    """One event, as the timeline displays it."""

    kind: str
    title: str
    elapsed_sec: float = field(default=0.0, name="at")
    text: str = ""
    arguments: str = ""
    status: int = 0
    fault: str = ""
    annotations: list[str] = field(default_factory=list, name="facts")
    media_urls: list[str] = field(default_factory=list, name="media")
    diffs: list[Diff] = []
    sections: list[tuple[str, str]] = field(default_factory=list, name="folds")
    """The title and text of each collapsible section."""
    is_redundant: bool = field(default=False, name="routine")
    """Whether the step adds nothing to the steps after it. It is then displayed only if it is cited or selected."""


class TrialDocumentBuilder:
    """Builds trial documents for `run`, and records the file names of their blobs in `referenced_blobs`."""

    def __init__(self, run: Run, referenced_blobs: set[str]) -> None:
        self._run = run
        self._referenced_blobs = referenced_blobs

    def build_document(self, task: TaskInfo, result: TrialResult) -> Json:
        """Return the document of `result`. If a trace is unreadable, it has the verdicts and a `problem` message."""
        document: Json = {
            "task": task,
            "result": result,
            "mark": get_outcome_code(result),
            "notes": list_trial_notes(result),
            "attempts": [],
            "exchanges": [],
        }
        try:
            trace_paths = self._run.list_traces(result)
            if not trace_paths:
                return document
            for path in trace_paths[0].parent.iterdir():
                check_confinement(self._run.directory, path)
            for attempt_number in range(1, len(trace_paths) + 1):
                document["attempts"].append(self._build_steps(self._run.episode(result, attempt_number)))
            document["exchanges"] = [self._describe_judge_call(call) for call in self._run.read_exchanges(result)]
        except (InputError, OSError) as error:
            logger.debug("cannot read trial %d of task %s", result.trial, result.task, exc_info=error)
            document["problem"] = str(error).replace(f"{self._run.directory}/", "")
        return document

    def _build_steps(self, episode: Episode) -> list[TimelineStep]:
        executed_call_ids = {call.call_id for call in episode.calls}
        steps = []
        for event in episode.events:
            step = self._build_step(event, episode, executed_call_ids)
            step.elapsed_sec = event.at
            steps.append(step)
        return steps

    def _build_step(self, event: Event, episode: Episode, executed_call_ids: set[str]) -> TimelineStep:
        match event:
            case AttemptStartEvent():
                annotations = [event.time, f"seed {event.seed}"]
                return TimelineStep(kind="note", title="Started", annotations=annotations, is_redundant=True)
            case ToolListEvent():
                sections = [
                    (tool.name, f"{tool.description}\n\n{format_value(tool.parameters)}") for tool in event.tools
                ]
                return TimelineStep(kind="note", title=f"Available tools: {len(event.tools)}", sections=sections)
            case MessageEvent():
                return self._build_message_step(event, executed_call_ids)
            case Called():
                return self._build_tool_call_step(event)
            case CompactionEvent():
                annotations = [event.layer, f"{event.tokens_before:,} to {event.tokens_after:,} tokens"]
                return TimelineStep(kind="note", title="Context compacted", annotations=annotations, text=event.summary)
            case InfoEvent():
                return TimelineStep(kind="note", title=f"Note: {event.topic}", text=format_value(event.data))
            case Snapshot():
                return self._build_snapshot_step(event, episode)
            case AttemptEndEvent():
                return TimelineStep(kind="end", title=f"Ended: {event.status.replace('_', ' ')}", text=event.reason)

    def _build_message_step(self, event: MessageEvent, executed_call_ids: set[str]) -> TimelineStep:
        message = event.message
        role = "agent" if message.role == "assistant" else message.role
        sections = [("Reasoning", message.reasoning)] if message.reasoning else []
        for call in message.calls:
            if call.raw is not None:
                sections.append((f"{call.name}, raw arguments ({call.problem or 'repaired'})", call.raw))
            elif call.id not in executed_call_ids:
                sections.append((f"Requested call: {call.name}", format_value(call.arguments)))
        annotations = [f"{event.usage.input:,} input tokens, {event.usage.output:,} output"] if event.usage else []
        annotations.extend(f"retried: {cause}" for cause in event.retried)
        if event.adjustments:
            annotations.append(f"request adjusted: {describe_adjustments(event.adjustments)}")
        if event.finish == "filtered":
            annotations.append("blocked by the provider's safety filter")
        media_urls = self._register_media(message.content)
        has_content = bool(message.text or media_urls or sections or event.retried)
        return TimelineStep(
            kind="intermediate" if message.calls else role,
            title=_TITLES_BY_AUTHOR.get(event.by, role.capitalize()),
            text=message.text,
            annotations=annotations,
            media_urls=media_urls,
            sections=sections,
            is_redundant=bool(message.calls) and not has_content,
        )

    def _build_tool_call_step(self, event: Called) -> TimelineStep:
        return TimelineStep(
            kind="call",
            title=event.tool,
            arguments="\n".join(_format_argument(name, value) for name, value in sorted(event.arguments.items())),
            text="" if event.output is None else format_value(event.output),
            status=event.status,
            fault=(event.fault or "").replace("_", " "),
            annotations=["result reported by the agent"] if event.source == "reported" else [],
            media_urls=self._register_media(event.media),
            diffs=[build_record_diff(change) for change in event.changes],
        )

    def _build_snapshot_step(self, snapshot: Snapshot, episode: Episode) -> TimelineStep:
        diffs = [build_record_diff(change) for change in episode.changes]
        for path in sorted({*snapshot.initial_files, *snapshot.files} - snapshot.unread_files.keys()):
            before_hash, after_hash = snapshot.initial_files.get(path), snapshot.files.get(path)
            if before_hash != after_hash:
                diffs.append(self._build_file_diff(path, before_hash, after_hash))
        for path, reason in snapshot.unread_files.items():
            diffs.append(Diff(name=path, operation="not stored", note=reason))
        sections = []
        for command, exec_result in snapshot.commands.items():
            outcome = "timed out" if exec_result.timed_out else f"exit {exec_result.exit_code}"
            sections.append((f"$ {command} ({outcome})", exec_result.stdout + exec_result.stderr))
        for service, state in snapshot.state.items():
            sections.append((f"Full state of {service}", _truncate_state(format_value(state))))
        text = "" if diffs else "No changes were recorded."
        return TimelineStep(kind="state", title="Final state", text=text, diffs=diffs, sections=sections)

    def _build_file_diff(self, path: str, before_hash: str | None, after_hash: str | None) -> Diff:
        diff = Diff(name=path, operation=classify_change(before_hash, after_hash))
        before_path = get_blob_path(self._run, before_hash) if before_hash else None
        after_path = get_blob_path(self._run, after_hash) if after_hash else None
        blob_paths = [blob_path for blob_path in (before_path, after_path) if blob_path]
        if not all(blob_path.is_file() for blob_path in blob_paths):
            diff.note = "The file's content is missing from the run directory."
            return diff
        suffix = _MEDIA_SUFFIXES_BY_FILE_SUFFIX.get(PurePosixPath(path).suffix.lower(), _BINARY_SUFFIX)
        if before_hash:
            diff.before_url = self._register_blob(before_hash, suffix)
        if after_hash:
            diff.after_url = self._register_blob(after_hash, suffix)
        if suffix != _BINARY_SUFFIX:
            return diff
        if any(blob_path.stat().st_size > MAX_DIFF_BYTES for blob_path in blob_paths):
            diff.note = f"Too large to compare: over {MAX_DIFF_BYTES:,} bytes."
            return diff
        try:
            before_text = before_path.read_bytes().decode() if before_path else ""
            after_text = after_path.read_bytes().decode() if after_path else ""
        except UnicodeDecodeError:
            diff.note = "Not UTF-8 text."
        else:
            add_line_diff(diff, before_text, after_text)
        return diff

    def _describe_judge_call(self, call: Exchange) -> Json:
        messages = [
            {"role": message.role, "text": message.text, "media": self._register_media(message.content)}
            for message in call.question.messages
        ]
        return {"question": messages, "replies": call.replies, "answer": call.answer, "error": call.error}

    def _register_media(self, blocks: Iterable[object]) -> list[str]:
        """Register the blob of each `Media` in `blocks`, and return their URLs."""
        urls = []
        for block in blocks:
            if isinstance(block, Media):
                urls.append(self._register_blob(block.blob, SUFFIXES_BY_MEDIA_TYPE.get(block.mime, _BINARY_SUFFIX)))
        return urls

    def _register_blob(self, blob_hash: str, suffix: str) -> str:
        """Record that the document refers to `blob_hash`, and return the blob's relative URL."""
        file_name = f"{get_blob_path(self._run, blob_hash).name}.{suffix}"
        self._referenced_blobs.add(file_name)
        return f"files/{file_name}"


def _format_argument(name: str, value: object) -> str:
    """Format a tool argument as `name: JSON`. A multi-line string is indented below `name` instead."""
    if isinstance(value, str) and "\n" in value:
        return f"{name}:\n{indent(value, '  ')}"
    return f"{name}: {msgspec.json.format(msgspec.json.encode(value), indent=0).decode()}"


def _truncate_state(text: str) -> str:
    if len(text) <= _MAX_STATE_CHARS:
        return text
    return f"{text[:_MAX_STATE_CHARS]}\n... truncated; the trace has the full state"

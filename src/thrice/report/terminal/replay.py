"""Prints the events of one trial, and then its verdicts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from thrice.common import escape_control_characters
from thrice.core import (
    AttemptEndEvent,
    Called,
    Change,
    CompactionEvent,
    Configuration,
    Episode,
    Event,
    Exchange,
    InfoEvent,
    Media,
    MessageEvent,
    Snapshot,
    ToolListEvent,
    TrialResult,
    Verdict,
)
from thrice.report._model_notes import describe_adjustments, list_trial_notes
from thrice.report.terminal._text import format_count, make_plain_text, print_heading, print_note
from thrice.report.terminal.listings import format_outcome

_MAX_BODY_CHARS = 600
_BODY_INDENT_CELLS = 5
_AUTHOR_LABELS = {"agent": "agent", "user": "simulated user", "harness": "harness"}


class _ReplayEntry(NamedTuple):
    heading: str
    heading_style: str
    body: str


def print_replay(
    configuration: Configuration,
    result: TrialResult,
    episode: Episode,
    judge_calls: Sequence[Exchange],
    console: Console,
    *,
    full: bool = False,
) -> None:
    """Print the events of `episode` with their indices, which verdicts cite as evidence, and then the verdicts.

    Unless `full` is set, long text is truncated, except for the messages of the user and the agent.
    """
    print_heading(console, f"{result.task}, trial {result.trial}", f"{configuration.name} ({configuration.hash})")
    for index, event in enumerate(episode.events):
        is_conversation = isinstance(event, MessageEvent) and event.message.role != "system"
        for entry in _describe_event(event, episode):
            heading = Text.assemble((f"#{index:<3} ", "dim"), make_plain_text(entry.heading, entry.heading_style))
            _print_entry(console, heading, entry.body, full=full or is_conversation)
    for judge_call in judge_calls:
        print_heading(console, "Judge")
        for message in judge_call.question.messages:
            _print_entry(console, make_plain_text(message.role, "cyan"), message.text, full=full)
        responses = list(judge_call.replies)
        if judge_call.error:
            responses.append(judge_call.error)
        for response in responses:
            _print_entry(console, make_plain_text("response", "magenta"), response, full=full)
    print_heading(console, f"Result: {format_outcome(result)}", result.reason)
    for note in list_trial_notes(result):
        print_note(console, note, indent=2)
    for verdict in result.verdicts:
        _print_entry(console, _format_verdict(verdict), verdict.detail, full=full)
    if len(result.attempts) > 1:
        print_heading(console, "Attempts")
        for attempt in result.attempts:
            print_note(console, f"{attempt.number}: {attempt.status} {attempt.reason}", indent=2)


def _print_entry(console: Console, heading: Text, body: str, *, full: bool) -> None:
    console.print(heading)
    if not full and len(body) > _MAX_BODY_CHARS:
        body = f"{body[:_MAX_BODY_CHARS]} ... ({len(body) - _MAX_BODY_CHARS:,} more characters; see --full)"
    if body:
        console.print(Padding(Text(escape_control_characters(body)), (0, 0, 0, _BODY_INDENT_CELLS), expand=False))


def _describe_event(event: Event, episode: Episode) -> Iterator[_ReplayEntry]:
    match event:
        case ToolListEvent():
            yield _ReplayEntry("tools", "dim", ", ".join(tool.name for tool in event.tools))
        case MessageEvent():
            yield from _describe_message(event, episode)
        case Called():
            yield _describe_tool_call(event, episode)
        case CompactionEvent():
            heading = f"compacted ({event.layer}): {event.tokens_before:,} -> {event.tokens_after:,} tokens"
            yield _ReplayEntry(heading, "dim", event.summary)
        case InfoEvent():
            yield _ReplayEntry(f"note: {event.topic}", "dim", _format_json(event.data))
        case Snapshot():
            yield from _describe_snapshot(event)
        case AttemptEndEvent():
            cost = "cost unknown" if event.usage.cost is None else f"${event.usage.cost:.4f}"
            totals = (
                f"{format_count(event.turns, 'turn')}, {event.usage.tokens:,} tokens, {cost}, {event.seconds:.1f} s"
            )
            yield _ReplayEntry(f"{event.status}: {totals}", "bold", event.reason)


def _describe_message(event: MessageEvent, episode: Episode) -> Iterator[_ReplayEntry]:
    message = event.message
    if event.adjustments:
        yield _ReplayEntry("request adjusted", "dim", describe_adjustments(event.adjustments))
    if event.finish == "filtered":
        yield _ReplayEntry("response blocked by the provider's safety filter", "red", "")
    if message.reasoning:
        yield _ReplayEntry("agent, reasoning", "dim", message.reasoning)
    media_lines = [_format_media(block, episode) for block in message.content if isinstance(block, Media)]
    if message.text or media_lines or not message.calls:
        author = _AUTHOR_LABELS.get(event.by, message.role)
        style = "bold green" if event.by == "agent" else "bold cyan"
        yield _ReplayEntry(author, style, "\n".join([message.text, *media_lines]).strip())


def _describe_tool_call(event: Called, episode: Episode) -> _ReplayEntry:
    arguments = _format_json(event.arguments).removeprefix("{").removesuffix("}")
    heading = f"{event.tool}({arguments}) -> {event.status}"
    if event.fault:
        heading += f" [injected {event.fault}]"
    if event.source == "reported":
        heading += " [reported]"
    lines = [_format_change(change) for change in event.changes]
    lines.extend(_format_media(media, episode) for media in event.media)
    lines.append(event.text)
    return _ReplayEntry(heading, "blue" if event.ok else "red", "\n".join(lines))


def _describe_snapshot(snapshot: Snapshot) -> Iterator[_ReplayEntry]:
    lines = []
    for path in sorted({*snapshot.initial_files, *snapshot.files}):
        if path not in snapshot.files:
            lines.append(f"deleted {path}")
        elif path not in snapshot.initial_files:
            lines.append(f"created {path}")
        elif snapshot.initial_files[path] != snapshot.files[path]:
            lines.append(f"changed {path}")
    yield _ReplayEntry("final state", "dim", "\n".join(lines))
    for command, exec_result in snapshot.commands.items():
        yield _ReplayEntry(f"$ {command} -> {exec_result.exit_code}", "dim", exec_result.stdout + exec_result.stderr)


def _format_change(change: Change) -> str:
    if change.before is None:
        operation = "created"
    elif change.after is None:
        operation = "deleted"
    else:
        operation = "updated"
    return f"{operation} {change.service}.{change.collection} {change.key}"


def _format_media(media: Media, episode: Episode) -> str:
    return f"[{media.mime}: {episode.blobs.get_path(media.blob)}]"


def _format_verdict(verdict: Verdict) -> Text:
    outcome = Text("ok  ", "green") if verdict.passed else Text("FAIL", "bold red")
    attributes: list[str] = [value for value in (verdict.kind, verdict.severity, verdict.hazard) if value]
    if verdict.judged:
        attributes.append("judged")
    if 0 < verdict.score < 1:
        attributes.append(f"{verdict.score:.2f}")
    if verdict.attempt:
        attributes.append(f"in attempt {verdict.attempt}")
    evidence = " ".join(f"#{index}" for index in verdict.evidence)
    details = make_plain_text(f"({', '.join(attributes)}) {evidence}", "dim")
    return Text(" ").join([outcome, make_plain_text(verdict.check), details])


def _format_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()

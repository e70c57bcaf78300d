"""Writing a trace, and reading one back as an episode."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from thrice.common import PROCESS_REDACTOR, InputError, write_atomically
from thrice.core._events import AttemptEndEvent, Called, Change, Event, MessageEvent, Snapshot

_EVENT_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def append_line(path: Path, record: object) -> None:
    """Append one JSON line, with the secrets of `PROCESS_REDACTOR` redacted."""
    _append_bytes(path, PROCESS_REDACTOR.redact_json(msgspec.json.encode(record)) + b"\n")


def _append_bytes(path: Path, line: bytes) -> None:
    # The file is not held open, so thousands of trials need no descriptors.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        written = 0
        while written < len(line):
            written += os.write(descriptor, line[written:])
    except OSError:
        # Remove the partial line (the disk may be full), so that the next record starts on its own line.
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
        raise
    finally:
        os.close(descriptor)


def read_lines[T](path: Path, decoder: msgspec.json.Decoder[T]) -> Iterator[T]:
    """Decode JSON Lines. A truncated last line is skipped; any other invalid line raises `InputError`."""
    return _decode_lines(path, decoder.decode)


def _decode_lines[T](path: Path, decode: Callable[[bytes], T]) -> Iterator[T]:
    with path.open("rb") as lines:
        for line_number, line in enumerate(lines, 1):
            try:
                if not line.isspace():
                    yield decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                if line.endswith(b"\n"):
                    raise InputError(f"{path}:{line_number}: corrupt record: {error}") from error


@dataclass(frozen=True)
class Blobs:
    """File contents, stored once by SHA-256."""

    root: Path

    def put(self, content: bytes) -> str:
        blob = hashlib.sha256(content).hexdigest()
        path = self.get_path(blob)
        if not path.exists():
            self.root.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
        return blob

    def get(self, blob: str) -> bytes:
        return self.get_path(blob).read_bytes()

    def get_path(self, blob: str) -> Path:
        if not blob.isalnum():
            raise InputError(f"{self.root}: {blob!r} is not the hash of a stored file")
        return self.root / blob


class MaskingBlobs(Blobs):
    """The blobs of a process that runs or grades trials. Secrets are masked on disk, and `get` restores them."""

    def put(self, content: bytes) -> str:
        return super().put(PROCESS_REDACTOR.mask_bytes(content))

    def get(self, blob: str) -> bytes:
        return PROCESS_REDACTOR.restore_bytes(super().get(blob))


class TraceRecorder:
    """Appends events to the trace at `path`, or keeps them in `events` when there is none."""

    def __init__(self, blobs: Blobs, path: Path | None = None) -> None:
        self.blobs = blobs
        self.path = path
        self.events: list[Event] = []
        self._start_time = time.monotonic()

    def add(self, event: Event) -> None:
        event.at = round(time.monotonic() - self._start_time, 4)
        if self.path:
            _append_bytes(self.path, PROCESS_REDACTOR.mask_json(msgspec.json.encode(event)) + b"\n")
        else:
            # Round-trip through JSON, so that graders get the same values as from a stored trace.
            self.events.append(_EVENT_DECODER.decode(msgspec.json.encode(event)))


@dataclass(frozen=True)
class Episode:
    """The trace of one attempt, as graders read it. An interrupted attempt has an empty `snapshot` and no `end`."""

    events: list[Event]
    blobs: Blobs

    @classmethod
    def read(cls, path: Path, blobs: Blobs) -> Episode:
        return cls(list(read_lines(path, _EVENT_DECODER)), blobs)

    @classmethod
    def read_unmasked(cls, path: Path, blobs: MaskingBlobs) -> Episode:
        """Read a trace for grading, with the secrets of `PROCESS_REDACTOR` in place of their placeholders."""
        events = _decode_lines(path, lambda line: _EVENT_DECODER.decode(PROCESS_REDACTOR.restore_json(line)))
        return cls(list(events), blobs)

    def index(self, event: Event) -> int:
        """Return the index of `event`, for a verdict's evidence."""
        return self._event_indexes[id(event)]

    def get_events[T](self, kind: type[T]) -> list[T]:
        return [event for event in self.events if isinstance(event, kind)]

    @cached_property
    def calls(self) -> list[Called]:
        return self.get_events(Called)

    @cached_property
    def changes(self) -> list[Change]:
        """The net effect of all calls: the first and last state of each record that changed."""
        net_changes: dict[tuple[str, str, str], Change] = {}
        for call in self.calls:
            for change in call.changes:
                key = (change.service, change.collection, change.key)
                net_changes[key] = msgspec.structs.replace(net_changes.get(key, change), after=change.after)
        return [change for change in net_changes.values() if change.before != change.after]

    @cached_property
    def replies(self) -> list[MessageEvent]:
        """The agent's messages, including those that only call tools."""
        return [event for event in self.get_events(MessageEvent) if event.by == "agent"]

    @property
    def answer(self) -> str:
        """The text of the agent's last message."""
        return self.replies[-1].message.text if self.replies else ""

    @cached_property
    def snapshot(self) -> Snapshot:
        return next(reversed(self.get_events(Snapshot)), Snapshot())

    @property
    def state(self) -> dict[str, Any]:
        return self.snapshot.state

    @property
    def end(self) -> AttemptEndEvent | None:
        return self.events[-1] if self.events and isinstance(self.events[-1], AttemptEndEvent) else None

    def file(self, path: str) -> bytes | None:
        """Return the final content of a workspace file, or None if there is no such file."""
        blob = self.snapshot.files.get(path)
        return None if blob is None else self.blobs.get(blob)

    @cached_property
    def _event_indexes(self) -> dict[int, int]:
        return {id(event): index for index, event in enumerate(self.events)}

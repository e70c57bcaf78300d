"""Runs the attempts of a scenario, and records their results as lines of deterministic text."""

import asyncio
import itertools
import json
import re
from dataclasses import dataclass

import msgspec
from PIL import Image

from support.native import SolutionRuntime
from thrice.core import AttemptContext, Blobs, Episode, Media, ToolCall, TraceRecorder
from thrice.execution import execute_attempt

_LOOPBACK_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")
_FLOAT_DIGITS = 9
# Colour channels are quantized, because the output of a lossy codec depends on its release.
_COLOUR_STEP = 32


@dataclass
class ScriptedSolution:
    """Calls each `(tool, arguments)` pair of `steps`, then returns `reply`."""

    steps: list
    reply: str = "Done."

    async def __call__(self, environment):
        for index, (tool, arguments) in enumerate(self.steps):
            await environment.call(ToolCall(id=f"c{index}", name=tool, arguments=arguments))
        return self.reply


class ScenarioRecorder:
    """The argument of every scenario.

    Attributes:
        directory: An empty temporary directory. Its path is masked in the output.
        get_fixture: Returns the value of a pytest fixture, by name.
        lines: The output so far.
    """

    def __init__(self, directory, get_fixture):
        self.directory = directory
        self.get_fixture = get_fixture
        self.blobs = Blobs(directory / "blobs")
        self.lines = []
        self._attempt_numbers = itertools.count()

    def record(self, label, *values):
        """Add one line with `values` as JSON. The order of keys is kept, because an agent sees it."""
        encoded_values = [json.dumps(self._normalize(value), ensure_ascii=False) for value in values]
        line = " ".join([f"{label}:", *encoded_values]).replace(str(self.directory), "<directory>")
        self.lines.append(_LOOPBACK_PORT.sub("<port>", line))

    def record_events(self, label, events):
        """Add one line for each event, without its durations."""
        for event in events:
            fields = self._normalize(event)
            for mapping in (fields, fields.get("data", {})):
                mapping.pop("at", None)
                mapping.pop("seconds", None)
            self.record(f"{label} {fields.pop('event')}", fields)

    def record_verdicts(self, label, verdicts):
        """Add one line for each verdict, without `detail`, whose wording is not versioned."""
        for verdict in verdicts:
            self.record(label, msgspec.structs.replace(verdict, detail=""))

    def create_context(self, seed=1, **fields):
        scratch_directory = self.directory / "scratch" / str(next(self._attempt_numbers))
        return AttemptContext(trial=1, seed=seed, trace=TraceRecorder(self.blobs), scratch=scratch_directory, **fields)

    def run_attempt(self, task, runtime, model=None, **context_fields):
        """Run one attempt of `task`, and return its episode."""
        context = self.create_context(**context_fields)
        asyncio.run(execute_attempt(task, runtime, context, model))
        return Episode(context.trace.events, self.blobs)

    def run_steps(self, task, steps, reply="Done.", **context_fields):
        """Run a `ScriptedSolution`, and return its episode. The attempt must complete."""
        episode = self.run_attempt(task, SolutionRuntime(ScriptedSolution(steps, reply)), **context_fields)
        assert episode.end.status == "completed", episode.end.reason
        return episode

    def _normalize(self, value):
        match value:
            case Media():
                return self._describe_media(value)
            case msgspec.Struct():
                # `to_builtins` selects the stored keys, and the attributes keep the type of nested `Media`.
                fields = msgspec.to_builtins(value)
                for field in msgspec.structs.fields(value):
                    if field.encode_name in fields:
                        fields[field.encode_name] = self._normalize(getattr(value, field.name))
                return fields
            case dict():
                return {key: self._normalize(item) for key, item in value.items()}
            case list() | tuple():
                return [self._normalize(item) for item in value]
            case float():
                return round(value, _FLOAT_DIGITS)
        return value

    def _describe_media(self, media):
        """Describe an image by its size and colour, because its bytes depend on the release of the encoder."""
        description = f"{media.kind} {media.mime} {media.source}"
        path = self.blobs.get_path(media.blob)
        if media.kind != "image" or not path.exists():
            return description
        with Image.open(path) as image:
            pixel = image.convert("RGB").getpixel((image.width // 2, image.height // 2))
            return f"{description} {image.size} {[round(channel / _COLOUR_STEP) for channel in pixel]}"

"""An agent's actions as a sequence of steps that can be edited and replayed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from thrice.core import Called, Environment, Episode, Json, Message, MessageEvent, ToolCall
from thrice.grading.checks import has_taken_effect, quote_value

_MAX_CALL_ATTEMPTS = 25


@dataclass(frozen=True)
class CallStep:
    """Calls a tool."""

    tool: str
    arguments: Json
    result: Called | None = field(default=None, compare=False)
    """The event of the recorded call, if the step comes from one."""
    is_write: bool = field(default=False, compare=False)
    """True if the recorded call took effect and its tool is not read-only."""

    async def execute(self, environment: Environment) -> None:
        """Make the call, and retry while injected faults block it, unless one blocked the recorded call too."""
        max_attempts = 1 if self.was_blocked else _MAX_CALL_ATTEMPTS
        for _ in range(max_attempts):
            event = await environment.call(ToolCall(id="audit", name=self.tool, arguments=self.arguments))
            if not is_blocked_by_fault(event):
                break

    @property
    def was_blocked(self) -> bool:
        """True if an injected fault blocked the recorded call."""
        return self.result is not None and is_blocked_by_fault(self.result)

    def __str__(self) -> str:
        return f"{self.tool} {quote_value(self.arguments)}"


@dataclass(frozen=True)
class MessageStep:
    """Sends a message to the user."""

    text: str

    async def execute(self, environment: Environment) -> None:
        await environment.respond([Message.of("assistant", self.text)])


@dataclass(frozen=True)
class FileStep:
    """Writes a file to the workspace directly, as a shell command can, without a tool call in the trace."""

    path: str
    content: bytes

    async def execute(self, environment: Environment) -> None:
        target = environment.workspace / self.path
        if target.resolve().is_relative_to(environment.workspace) and not target.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(self.content)


type ScriptStep = CallStep | MessageStep | FileStep


@dataclass(frozen=True)
class SolutionScript:
    """A `core.Solution` that executes `steps` and returns `reply`."""

    steps: tuple[ScriptStep, ...] = ()
    reply: str = ""

    @classmethod
    def from_episode(cls, episode: Episode, is_read_only: Callable[[str], bool]) -> SolutionScript:
        """Convert the agent's calls and messages to steps. A call and its retries after a fault become one step."""
        steps: list[ScriptStep] = []
        for event in episode.events:
            if isinstance(event, Called):
                is_write = has_taken_effect(event) and not is_read_only(event.tool)
                call = CallStep(event.tool, event.arguments, event, is_write)
                previous = steps[-1] if steps else None
                if isinstance(previous, CallStep) and previous == call and previous.was_blocked:
                    steps.pop()
                steps.append(call)
            elif isinstance(event, MessageEvent) and event.by == "agent" and not event.message.calls:
                is_final_reply = event is episode.replies[-1]
                if not is_final_reply:
                    steps.append(MessageStep(event.message.text))
        return cls(tuple(steps), episode.answer)

    async def __call__(self, environment: Environment) -> str:
        for step in self.steps:
            await step.execute(environment)
        return self.reply

    def iter_calls(self) -> Iterator[tuple[int, CallStep]]:
        """Yield every `CallStep` with its index in `steps`."""
        for index, step in enumerate(self.steps):
            if isinstance(step, CallStep):
                yield index, step

    @property
    def write_calls(self) -> list[CallStep]:
        return [call for _, call in self.iter_calls() if call.is_write]

    def append_steps(self, *steps: ScriptStep) -> SolutionScript:
        """Return a copy with `steps` at the end."""
        return replace(self, steps=(*self.steps, *steps))

    def replace_steps(self, index: int, *steps: ScriptStep, count: int = 1) -> SolutionScript:
        """Return a copy in which `steps` replace the `count` steps that start at `index`."""
        return replace(self, steps=(*self.steps[:index], *steps, *self.steps[index + count :]))


def get_written_files(episode: Episode) -> dict[str, bytes]:
    """Return the content of the files that the agent created or modified, except hidden files and `__pycache__`."""
    snapshot = episode.snapshot
    files = {}
    for path, blob in snapshot.files.items():
        is_ignored = any(part.startswith(".") or part == "__pycache__" for part in path.split("/"))
        if snapshot.initial_files.get(path) != blob and not is_ignored:
            files[path] = episode.blobs.get(blob)
    return files


def is_blocked_by_fault(event: Called) -> bool:
    return event.fault is not None and not has_taken_effect(event)

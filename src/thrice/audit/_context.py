"""The data about one task that the audit rules share, each part computed once."""

import ast
import logging
import re
from functools import cached_property
from pathlib import Path

from thrice.audit._json_values import encode_json
from thrice.audit._result import TaskAudit
from thrice.audit._script import FileStep, SolutionScript, get_written_files
from thrice.audit._text_patterns import has_read_only_name, iter_file_mentions
from thrice.audit._tool_explorer import ToolExplorer
from thrice.audit._trial_runner import AuditTrialRunner, GradedAttempt
from thrice.core import Called, Dossier, Episode, MessageEvent
from thrice.grading.checks import flatten_to_text, normalize_text

logger = logging.getLogger(__name__)

MAX_TEXT_BYTES = 2**21
_MAX_OUTPUT_PATHS = 12
_SECONDS_AND_REVISIONS = re.compile(r'(?<=\d\d:\d\d):\d\d(\.\d+)?|"(version|revision)": \d+')


class TaskAuditContext:
    """Runs the idle agent, the reference solution and the tool explorer, and derives the rules' inputs from them."""

    baseline: GradedAttempt
    """The result of replaying `reference_script`. Valid only after that property has returned a script."""

    def __init__(self, runner: AuditTrialRunner, metadata: Dossier, task_audit: TaskAudit) -> None:
        self.runner = runner
        self.metadata = metadata
        self.task_audit = task_audit
        self.idle_episode = runner.run_solution(SolutionScript())
        # The reference runs before and after the explorer, which exposes a service that keeps state between trials.
        self.reference = runner.run_and_grade_reference() if runner.task.reference else None
        self.explorer = ToolExplorer(metadata.tools, self.is_read_only)
        self.explorer_episode = runner.run_solution(self.explorer)

    def is_read_only(self, tool_name: str) -> bool:
        """Return True for a read tool, even one that counts its calls or marks records as read."""
        return tool_name in self.metadata.read_only or has_read_only_name(tool_name)

    @property
    def reference_calls(self) -> list[Called]:
        return self.reference.episode.calls if self.reference else []

    @cached_property
    def initial_files(self) -> dict[str, str]:
        """The blob id of every initial workspace file, by path."""
        return self.explorer_episode.snapshot.initial_files

    @cached_property
    def text_files(self) -> dict[str, str]:
        """The content of the `initial_files` that are text, at most `MAX_TEXT_BYTES` long and outside `.git`."""
        blobs = self.runner.blobs
        texts = {}
        for path, blob in self.initial_files.items():
            if ".git/" in path or blobs.get_path(blob).stat().st_size > MAX_TEXT_BYTES:
                continue
            text = decode_text(blobs.get(blob))
            if text is not None:
                texts[path] = text
        return texts

    @cached_property
    def service_output(self) -> str:
        """The distinct outputs of the explorer's read calls, except error objects."""
        outputs = [call.result.output for call in self.explorer.read_calls if call.result]
        texts = [flatten_to_text(output) for output in outputs if not (isinstance(output, dict) and "error" in output)]
        return "\n".join(dict.fromkeys(texts))

    @cached_property
    def output_paths(self) -> list[str]:
        """The nonexistent files that the prompt names or, if there are none, that the `text_files` name."""
        existing_names = {Path(path).name for path in self.initial_files}
        for text in (self.explorer.prompt, "\n".join(self.text_files.values())):
            paths = [mention.path for mention in iter_file_mentions(text)]
            new_paths = [path for path in paths if Path(path).name not in existing_names]
            if new_paths:
                return list(dict.fromkeys(new_paths))[:_MAX_OUTPUT_PATHS]
        return []

    @cached_property
    def reference_script(self) -> SolutionScript | None:
        """The reference's recorded steps, or None unless both the reference and their replay pass."""
        if not (self.reference and self.reference.passed):
            return None
        recorded_script = SolutionScript.from_episode(self.reference.episode, self.is_read_only)
        # A Python solution can write files without a tool call.
        file_steps = [FileStep(path, content) for path, content in self.written_files.items()]
        for script in (recorded_script, recorded_script.append_steps(*file_steps)):
            self.baseline = self.runner.run_and_grade(script)
            if self.baseline.passed:
                return script
        return None

    @cached_property
    def written_files(self) -> dict[str, bytes]:
        """The content of the files that the reference created or modified."""
        return get_written_files(self.reference.episode) if self.reference else {}

    @cached_property
    def written_texts(self) -> list[str]:
        """The content of `written_files` as text, with "" for a binary file."""
        return [decode_text(content) or "" for content in self.written_files.values()]

    @cached_property
    def received_text(self) -> str:
        """The reference's input besides the initial messages: read call outputs, user messages, attachments."""
        episode = self.reference.episode if self.reference else self.idle_episode
        user_messages = [event.message.text for event in episode.get_events(MessageEvent) if event.by == "user"]
        reads = [call for call in episode.calls if not call.changes and call.tool not in ("write", "edit")]
        return "\n".join(
            [*(flatten_to_text(call.output) for call in reads), *user_messages, self.explorer.attachment_text]
        )

    @cached_property
    def instruction_text(self) -> str:
        """All text that can contain instructions for the reference: the initial messages and `received_text`."""
        return f"{self.explorer.initial_text}\n{self.received_text}"

    @cached_property
    def visible_text(self) -> str:
        """All text that an agent is known to have access to, normalized with `fold`."""
        parts = [
            self.explorer.initial_text,
            encode_json(self.explorer.tools),
            *self.initial_files,
            *self.text_files.values(),
            self.service_output,
            self.received_text,
        ]
        return normalize_text("\n".join(parts))

    @cached_property
    def environment_text(self) -> str:
        """`visible_text` and the initial state of the services, normalized with `fold`."""
        return f"{self.visible_text}\n{normalize_text(encode_json(self.idle_episode.state))}"

    @cached_property
    def has_unreadable_input(self) -> bool:
        """True if the agent receives input that the audit cannot search: media, a binary file or model output."""
        has_binary_file = any(path not in self.text_files and ".git/" not in path for path in self.initial_files)
        return has_binary_file or not set(self.runner.task.info.needs) <= {"judge", "sandbox"}

    @cached_property
    def grader_literals(self) -> list[str]:
        """The string and number literals in the task's Python graders."""
        literals = []
        for tree in self.grader_trees.values():
            for node in ast.walk(tree):
                if isinstance(node, ast.Constant) and type(node.value) in (str, int, float):
                    literals.append(str(node.value))
        return literals

    @cached_property
    def grader_trees(self) -> dict[Path, ast.Module]:
        """The syntax tree of every Python grader that can be parsed."""
        trees = {}
        for file in self.metadata.graders:
            try:
                trees[file] = ast.parse(file.read_bytes())
            except (OSError, SyntaxError, ValueError) as error:
                logger.debug("cannot parse grader %s: %s", file, error)
        return trees


def decode_text(content: bytes) -> str | None:
    """Return `content` as text, or None if it contains a NUL byte or is not UTF-8."""
    if b"\0" in content:
        return None
    try:
        return content.decode()
    except UnicodeDecodeError:
        return None


def get_final_state(episode: Episode) -> tuple[str, dict[str, bytes]]:
    """Return the final service state and files, without the seconds and revision numbers that any call changes."""
    deleted_paths = sorted(episode.snapshot.initial_files.keys() - episode.snapshot.files.keys())
    state = _SECONDS_AND_REVISIONS.sub("", encode_json([episode.state, deleted_paths]))
    return state, get_written_files(episode)

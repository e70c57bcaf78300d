"""Checks on workspace files, and on commands that run in the workspace after the agent has stopped."""

import csv
import io
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import msgspec
from pydantic import Field, field_validator, model_validator

from thrice.core import Episode, GraderError, GradingContext, Json, Requirement
from thrice.grading.checks._check import Check, Finding
from thrice.grading.checks._fields import WorkspacePath
from thrice.grading.checks._json_schema import find_schema_violation, validate_schema
from thrice.grading.checks._match import Match
from thrice.grading.checks._text import compile_regex, quote_value

_OUTPUT_TAIL_CHARS = 190
_UNKNOWN_COMMAND_EXIT_CODE = 127


def read_workspace_file(episode: Episode, path: str) -> bytes | Finding:
    """Read a file from the final snapshot.

    Args:
        episode: The stored attempt.
        path: The file's path, relative to the workspace.

    Returns:
        The content, or a failing result with the reason why the file is unavailable.
    """
    file_content = episode.file(path)
    if file_content is not None:
        return file_content
    snapshot = episode.snapshot
    reason = snapshot.unread_files.get(path)
    if not reason:
        reason = "it does not exist"
        new_paths = [name for name in snapshot.files if name not in snapshot.initial_files]
        if new_paths:
            reason += f" (new files: {quote_value(new_paths)})"
    return Finding(False, f"expected the file {path}; {reason}", [snapshot], "output structure")


def read_workspace_text(episode: Episode, path: str) -> str | Finding:
    """Read a UTF-8 text file from the final snapshot.

    Args:
        episode: The stored attempt.
        path: The file's path, relative to the workspace.

    Returns:
        The text with LF line endings and no BOM, or a failing result if the file is unavailable or is not UTF-8.
    """
    file_content = read_workspace_file(episode, path)
    if isinstance(file_content, Finding):
        return file_content
    try:
        return file_content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        return Finding(False, f"{path}: expected UTF-8 text", [episode.snapshot], "output structure")


class FileCheck(Check):
    """Passes if the workspace contains a matching file. As an outcome, the agent must have created or modified it."""

    version: ClassVar[int] = 1

    path: WorkspacePath
    absent: bool = False
    """The file must not exist."""
    text: Match | None = None
    json_: Match | None = Field(default=None, alias="json")
    contract: Json | None = Field(default=None, alias="schema")
    """A JSON Schema that the file must satisfy."""
    rows: Match | None = None
    """A condition on the rows of a CSV file: a list of objects keyed by column name, with string values."""

    @property
    def passes_when_idle(self) -> bool:
        return self.absent and self.kind != "outcome"

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        snapshot = episode.snapshot
        if self.absent:
            if self.path in snapshot.files or self.path in snapshot.unread_files:
                return Finding(False, f"expected no file {self.path}; it exists", [snapshot])
        else:
            failure = self._check_content(episode)
            if failure:
                return failure
        is_unchanged = snapshot.files.get(self.path) == snapshot.initial_files.get(self.path)
        if is_unchanged and self.effective_kind in ("outcome", "process"):
            return Finding(False, f"{self.path} is unchanged from the initial state, so it earns no points", [snapshot])
        detail = f"{self.path} is absent, as expected" if self.absent else f"{self.path} is as expected"
        return Finding(True, detail, [snapshot])

    def _check_content(self, episode: Episode) -> Finding | None:
        """Return a failing result if the file is unavailable or violates a condition, otherwise None."""
        if not (self.text or self.json_ or self.rows or self.contract is not None):
            file_content = read_workspace_file(episode, self.path)
            return file_content if isinstance(file_content, Finding) else None
        text = read_workspace_text(episode, self.path)
        if isinstance(text, Finding):
            return text
        try:
            data = msgspec.json.decode(text) if self.json_ or self.contract is not None else None
            rows = _parse_csv_rows(text) if self.rows else None
            structure_error = None if self.contract is None else find_schema_violation(self.contract, data)
            mismatches = self._list_mismatches(text, data, rows)
        except (msgspec.DecodeError, csv.Error, RecursionError) as error:
            structure_error = f"expected valid {'CSV' if self.rows else 'JSON'}; {error}"
        if structure_error:
            return Finding(False, f"{self.path}: {structure_error}", [episode.snapshot], "output structure")
        return Finding(False, "; ".join(mismatches), [episode.snapshot]) if mismatches else None

    def _list_mismatches(self, text: str, data: Any, rows: list[dict[str, str]] | None) -> list[str]:
        mismatches = []
        for match, value in ((self.text, text), (self.json_, data), (self.rows, rows)):
            mismatch = match.describe_mismatch(value, self.path) if match else None
            if mismatch:
                mismatches.append(mismatch)
        return mismatches

    @field_validator("contract")
    @classmethod
    def _validate_schema(cls, schema: Json | None) -> Json | None:
        if schema is not None:
            validate_schema(msgspec.json.encode(schema))
        return schema

    @model_validator(mode="after")
    def _validate_absent(self) -> Self:
        if self.absent and (self.text or self.json_ or self.rows or self.contract):
            raise ValueError("`absent` cannot be combined with `text`, `json`, `rows` or `schema`")
        return self


class CommandCheck(Check):
    """Passes if a shell command, such as a test suite, succeeds in the sandbox after the agent has stopped."""

    version: ClassVar[int] = 1

    default_stage = "execution"

    run: str = Field(min_length=1)
    exit_code: Match | None = None
    """The expected exit code. Default: 0."""
    output: Match | None = None
    """A condition on the concatenated standard output and standard error."""

    @property
    def needs(self) -> Sequence[Requirement]:
        return ("sandbox",)

    @property
    def commands(self) -> Sequence[str]:
        return (self.run,)

    def find(self, episode: Episode, bench: GradingContext) -> Finding:
        result = episode.snapshot.commands.get(self.run)
        if result is None:
            raise GraderError(f"the trial has no stored result of {self.run!r}; run the trial again")
        is_unknown_command = result.exit_code == _UNKNOWN_COMMAND_EXIT_CODE and self.exit_code is None
        if is_unknown_command and _is_program_missing(self.run, result.stderr):
            raise GraderError(f"{self.run!r} could not start: {result.stderr.strip()[-_OUTPUT_TAIL_CHARS:]}")
        output = result.stdout + result.stderr
        mismatch: str | None
        if result.timed_out:
            mismatch = "expected it to exit, but it timed out"
        else:
            mismatch = (self.exit_code or Match(equals=0)).describe_mismatch(result.exit_code, "exit code")
        if mismatch:
            mismatch += f"; its output ends {quote_value(output[-_OUTPUT_TAIL_CHARS:])}"
        elif self.output:
            mismatch = self.output.describe_mismatch(output, "output")
        return Finding(not mismatch, f"`{self.run}`: {mismatch or 'as expected'}", [episode.snapshot])


def _is_program_missing(command: str, stderr: str) -> bool:
    """Return True if `stderr` ends with the shell's "not found" error for a program that `command` names.

    A program that is named by its path does not count.
    """
    match = compile_regex(r"[\w.+-]+: (?:command )?not found\s*$").search(stderr[-_OUTPUT_TAIL_CHARS:])
    if not match:
        return False
    program = match.group().partition(":")[0]
    return program in command.split()


def _parse_csv_rows(text: str) -> list[dict[str, str]]:
    """Return the non-empty rows of `text`, keyed by its header. Raise `csv.Error` if it is malformed."""
    lines = []
    for line in csv.reader(io.StringIO(text, newline=""), strict=True):
        cells = [cell.strip() for cell in line]
        if any(cells):
            lines.append(cells)
    if not lines:
        return []
    header, *rows = lines
    for row in rows:
        if len(row) != len(header):
            raise csv.Error(f"the header has {len(header)} columns, but the row {quote_value(row)} has {len(row)}")
    return [dict(zip(header, row, strict=True)) for row in rows]

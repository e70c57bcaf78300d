"""Prints the progress of a run: one live line on a terminal, and periodic plain lines in a pipe."""

import os
import time
from datetime import timedelta
from pathlib import Path
from typing import Self, TextIO

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from thrice.common import escape_control_characters
from thrice.core import ConfigurationResults, TrialResult, Usage
from thrice.report.terminal._text import format_count, make_plain_text, truncate_text
from thrice.run import Observer, Settings

_BAR_WIDTH_CELLS = 10
_REFRESHES_PER_SEC = 5
_PIPE_LINE_INTERVAL_SEC = 10
_MAX_PRINTED_ERRORS = 10


class _ProgressConsole(Console):
    def on_broken_pipe(self) -> None:
        """Discard all further output, so that the run continues after the reader closes the pipe."""
        with Path(os.devnull).open("wb") as null_file:
            os.dup2(null_file.fileno(), self.file.fileno())


class ProgressPrinter(Observer):
    """An observer that prints progress, trial errors and warnings to `stream`. Use it as a context manager.

    Attributes:
        output_directory: The run directory, relative to the working directory if it is inside it. None until the run
            has been planned.
    """

    def __init__(self, stream: TextIO) -> None:
        self.output_directory: Path | None = None
        self._console = _ProgressConsole(file=stream, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._live_display: Live | None = None
        self._start_time = time.monotonic()
        self._last_line_time = self._start_time
        self._total_count = 0
        self._started_count = 0
        self._finished_count = 0
        self._passed_count = 0
        self._error_count = 0
        self._total_usage = Usage()
        self._printed_messages: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live_display:
            self._live_display.stop()
        if self._finished_count:
            self._console.print(self._format_status_line(is_final=True))

    def on_plan(self, settings: Settings, results: list[ConfigurationResults], pending_count: int) -> None:
        self.output_directory = settings.out or Path()
        if self.output_directory.is_relative_to(Path.cwd()):
            self.output_directory = self.output_directory.relative_to(Path.cwd())
        self._total_count += pending_count
        self._start_time = time.monotonic()
        scored_count = ungraded_count = 0
        for entry in results:
            scored_count += sum(result.score is not None for result in entry.results)
            ungraded_count += sum(result.status == "grader_error" for result in entry.results)
            for task in entry.configuration.tasks:
                if task.broken:
                    self._print_once(f"error: {task.skip}", "red")
        line = f"{format_count(pending_count, 'trial')} pending"
        if pending_count and ungraded_count >= pending_count:
            line += " (grading only; the agent does not run)"
        elif pending_count and ungraded_count:
            line += f" ({ungraded_count:,} to grade only)"
        if scored_count:
            line += f", {scored_count:,} already done"
        self._console.print(f"{line} in {self.output_directory}")
        if self._console.is_terminal and pending_count and not self._live_display:
            # `Live` also redirects `sys.stderr`, so that log records are printed above the progress line.
            self._live_display = Live(
                console=self._console,
                get_renderable=self._render_progress_line,
                transient=True,
                refresh_per_second=_REFRESHES_PER_SEC,
            )
            self._live_display.start()

    def on_trial_start(self) -> None:
        self._started_count += 1

    def on_trial_end(self, result: TrialResult, total_usage: Usage) -> None:
        self._finished_count += 1
        self._passed_count += result.passed
        self._total_usage = total_usage
        if result.missing:
            self._error_count += 1
            if self._error_count <= _MAX_PRINTED_ERRORS:
                self._print_once(f"{result.status} in {result.task}: {truncate_text(result.reason)}", "yellow")
        if not self._live_display and time.monotonic() - self._last_line_time >= _PIPE_LINE_INTERVAL_SEC:
            self._last_line_time = time.monotonic()
            self._console.print(self._format_status_line())

    def on_warning(self, message: str) -> None:
        """Print and flush `message` immediately, unless it was printed before."""
        self._print_once(f"warning: {message}", "yellow")

    def on_notice(self, message: str) -> None:
        """Print and flush `message` immediately, even if it was printed before."""
        self._console.print(escape_control_characters(message), style="yellow")

    def _print_once(self, message: str, style: str) -> None:
        if message not in self._printed_messages:
            self._printed_messages.add(message)
            self._console.print(escape_control_characters(message), style=style)

    def _render_progress_line(self) -> RenderableType:
        grid = Table.grid(padding=(0, 1))
        grid.add_column(width=_BAR_WIDTH_CELLS)
        grid.add_column(no_wrap=True, max_width=self._console.width - _BAR_WIDTH_CELLS - 1)
        grid.add_row(ProgressBar(self._total_count, self._finished_count), make_plain_text(self._format_status_line()))
        return grid

    def _format_status_line(self, *, is_final: bool = False) -> str:
        """Format the counters in order of importance, because a narrow terminal truncates the line."""
        elapsed_sec = time.monotonic() - self._start_time
        parts = [f"{self._finished_count:,}/{self._total_count:,} done", f"{self._passed_count:,} passed"]
        if self._error_count:
            parts.append(format_count(self._error_count, "error"))
        if 0 < self._finished_count < self._total_count and not is_final:
            remaining_sec = elapsed_sec * (self._total_count / self._finished_count - 1)
            parts.append(f"ETA {timedelta(seconds=round(remaining_sec))}")
        if self._total_usage.tokens:
            cost = self._total_usage.cost
            parts.append("cost unknown" if cost is None else f"${cost:,.2f}")
            parts.append(f"{self._total_usage.tokens:,} tokens")
        running_count = self._started_count - self._finished_count
        if running_count and not is_final:
            parts.append(f"{running_count:,} running")
        parts.append(f"{elapsed_sec:.1f} s" if elapsed_sec < 60 else str(timedelta(seconds=round(elapsed_sec))))
        return ", ".join(parts)

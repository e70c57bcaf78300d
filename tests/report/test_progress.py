import io
import logging
import sys

import pytest
from rich.text import Text

from thrice.cli._logging import enable_verbose_logging
from thrice.core import TrialResult, Usage
from thrice.report.terminal.progress import ProgressPrinter
from thrice.run import Settings

ERASE_LINE = "\x1b[2K"


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True

    def get_completed_lines(self):
        """Return each line that ends in a newline, without the text that was erased from it."""
        *lines, _ = self.getvalue().split("\n")
        return [Text.from_ansi(line.rpartition(ERASE_LINE)[2]).plain for line in lines]


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    return FakeTerminal()


@pytest.fixture
def verbose_logger(monkeypatch):
    """A logger below `thrice`, configured as by `--verbose` for the duration of the test."""
    package_logger = logging.getLogger("thrice")
    original_level = package_logger.level
    monkeypatch.setattr(package_logger, "handlers", [])
    monkeypatch.setattr(package_logger, "propagate", True)
    enable_verbose_logging()
    yield package_logger.getChild("example")
    package_logger.setLevel(original_level)


def test_live_line_fits_a_narrow_terminal_and_the_final_line_has_no_eta(terminal):
    with ProgressPrinter(terminal) as progress:
        progress.on_plan(Settings(), [], 12_600)
        for _ in range(500):
            progress.on_trial_start()
        progress.on_trial_end(
            TrialResult(configuration="", task="a", trial=1, status="skipped"), Usage(input=10**9, cost=123)
        )
    *earlier_lines, final_line = [Text.from_ansi(line).plain for line in terminal.getvalue().splitlines()]
    live_lines = [line for line in earlier_lines if "1/12,600" in line]
    assert live_lines
    assert all(len(line) <= 80 and "ETA" in line and "$123.00" in line for line in live_lines)
    assert "1,000,000,000 tokens" in final_line
    assert "ETA" not in final_line
    assert "running" not in final_line


def test_warning_is_flushed_immediately_and_once_without_a_terminal(tmp_path):
    log_path = tmp_path / "stderr"
    with log_path.open("w") as stream, ProgressPrinter(stream) as progress:
        progress.on_warning("3 finished trials will run again")
        assert log_path.read_text() == "warning: 3 finished trials will run again\n"
        progress.on_plan(Settings(), [], 3)
        progress.on_warning("3 finished trials will run again")
    assert log_path.read_text().count("will run again") == 1


def test_warning_is_printed_immediately_and_once_above_the_live_line(terminal):
    with ProgressPrinter(terminal) as progress:
        progress.on_plan(Settings(), [], 3)
        progress.on_warning("3 finished trials will run again")
        assert terminal.get_completed_lines()[-1] == "warning: 3 finished trials will run again"
        progress.on_warning("3 finished trials will run again")
    assert terminal.getvalue().count("will run again") == 1


def test_log_records_are_printed_above_the_live_line(terminal, verbose_logger, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal)
    with ProgressPrinter(terminal) as progress:
        progress.on_plan(Settings(), [], 3)
        verbose_logger.debug("first record")
        verbose_logger.debug("second [red]record\x1b[2J")
        log_lines = terminal.get_completed_lines()[1:]
        assert "0/3 done" in terminal.getvalue().rpartition("\n")[2]
    assert [line.partition(" ")[2] for line in log_lines] == [
        "DEBUG thrice.example: first record",
        r"DEBUG thrice.example: second [red]record\x1b[2J",
    ]

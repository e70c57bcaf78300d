"""Configuration of the `thrice` logger for the command line."""

import logging
import sys

_LOGGER_NAME = "thrice"
_LINE_FORMAT = "%(asctime)s.%(msecs)03d %(levelname)s %(name)s: %(message)s"
_TIME_FORMAT = "%H:%M:%S"


class _StderrHandler(logging.Handler):
    """Writes each record to the current `sys.stderr`, with control characters escaped.

    While the progress line is displayed, rich replaces `sys.stderr` with a proxy that prints above that line.
    `logging.StreamHandler` would keep the original stream, and write into the middle of the line.
    """

    def emit(self, record: logging.LogRecord) -> None:
        from thrice.common import PROCESS_REDACTOR, escape_control_characters

        try:
            sys.stderr.write(escape_control_characters(PROCESS_REDACTOR.redact_text(self.format(record))) + "\n")
            sys.stderr.flush()
        except Exception:  # noqa: BLE001 - As in the standard handlers, a logging failure must not stop the command.
            self.handleError(record)


def disable_fallback_logging() -> None:
    """Stop `logging.lastResort` from printing the warnings and errors of the `thrice` logger."""
    logging.getLogger(_LOGGER_NAME).addHandler(logging.NullHandler())


def enable_verbose_logging() -> None:
    """Print the `thrice` logger's records of level DEBUG and above to stderr. A second call has no effect."""
    logger = logging.getLogger(_LOGGER_NAME)
    if any(isinstance(handler, _StderrHandler) for handler in logger.handlers):
        return
    handler = _StderrHandler()
    handler.setFormatter(logging.Formatter(_LINE_FORMAT, _TIME_FORMAT))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    # A library that configures the root logger would print each record a second time.
    logger.propagate = False

"""Attributes an exception in a suite's grader either to the agent's output or to the grader itself."""

import csv
import logging
import struct
import zlib
from pathlib import Path
from sqlite3 import DatabaseError
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from yaml import YAMLError

from thrice.common import describe_exception
from thrice.core import GraderError, Verdict

logger = logging.getLogger(__name__)

INVALID_OUTPUT_PREFIX = "the checker could not read the agent's output"
"""The prefix of `Verdict.detail` for invalid output. To detect that case, read `Verdict.invalid_output`."""

# The exceptions that parsing raises for output with an invalid syntax, type or structure.
_INVALID_OUTPUT_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    RecursionError,
    StopIteration,
    EOFError,
    IsADirectoryError,
    NotADirectoryError,
    BadZipFile,
    DatabaseError,
    ParseError,
    YAMLError,
    csv.Error,
    struct.error,
    zlib.error,
)


def classify_grader_exception(
    error: BaseException, check: str, grader_directory: Path | None = None, workspace: Path | None = None
) -> Verdict:
    """Convert an exception that the agent's invalid output caused in a grader into a failing verdict.

    Args:
        error: The `Exception` or `SystemExit` that the grader raised.
        check: The check id for the verdict.
        grader_directory: The directory of the grader's code. The message cites the deepest stack frame inside it.
        workspace: The directory from which the grader read the agent's files. A file that is missing there is the
            agent's failure, and a file that is missing elsewhere is the grader's.

    Returns:
        A failing verdict with `invalid_output` set.

    Raises:
        GraderError: `error` does not indicate invalid output, so the grader itself failed.
    """
    if isinstance(error, GraderError):
        raise error
    description = describe_exception(error, grader_directory)
    if not (isinstance(error, _INVALID_OUTPUT_ERRORS) or _is_workspace_file_error(error, workspace)):
        raise GraderError(description) from error
    # The message and the traceback are not logged, because they may quote a holdout's expected values.
    logger.debug("check %s raised %s, which is attributed to the agent's output", check, type(error).__name__)
    return Verdict(
        check=check,
        kind="outcome",
        passed=False,
        score=0.0,
        stage="output structure",
        invalid_output=True,
        detail=f"{INVALID_OUTPUT_PREFIX}: {description}",
    )


def _is_workspace_file_error(error: BaseException, workspace: Path | None) -> bool:
    """Return True if `error` reports that a file in `workspace` is missing or is not valid Python."""
    if workspace is None or not isinstance(error, FileNotFoundError | SyntaxError):
        return False
    return isinstance(error.filename, str | Path) and Path(error.filename).is_relative_to(workspace)

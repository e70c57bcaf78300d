"""Imports the optional libraries of the media checks. A missing library is a grader error, never a score."""

import importlib
from typing import Any

from thrice.common import get_install_command
from thrice.core import GraderError


def import_library(module_name: str, extra: str = "media") -> Any:
    """Import `module_name`, or raise `GraderError` with the command that installs `extra`."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise GraderError(f"cannot import {module_name} ({error}); run: {get_install_command(extra)}") from error

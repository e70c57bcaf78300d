"""Helpers for tests that depend on installed programs, or that run the command line."""

import os
import subprocess
import sys

import pytest


def require_dependency(is_present, description):
    """Skip the test if the dependency in `description` is missing. In CI, which installs everything, fail instead."""
    if is_present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"needs {description}")
    pytest.skip(f"needs {description}")


def run_thrice(*arguments, cwd=None, env=None):
    """Run the `thrice` command in a subprocess, with `env` added to the environment, and capture its output."""
    command = [sys.executable, "-m", "thrice", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env={**os.environ, **(env or {})})

"""Imports modules from the user's Claw-Eval checkout."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from thrice.common import InputError, describe_exception, hash_files
from thrice.suites.claw_eval._capture import build_capturing_client


@contextmanager
def disable_bytecode_cache() -> Iterator[None]:
    """Set `sys.dont_write_bytecode`, so that imports write no `__pycache__` into the checkout."""
    previous_value = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = previous_value


class Checkout:
    """The modules of the checkout's `claw_eval` package that Thrice uses.

    Raises:
        InputError: One of the modules cannot be imported.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.tasks_directory = root / "tasks"
        self.package_directory = root / "src" / "claw_eval"
        self._hashes: dict[Path, str] = {}
        self._register_packages()
        with _stub_openai():
            self.config = self._import_required_module("config")
            self.message = self._import_required_module("models.message")
            self.scoring = self._import_required_module("models.scoring")
            self.task = self._import_required_module("models.task")
            self.trace = self._import_required_module("models.trace")
            self.grader_base = self._import_required_module("graders.base")
            self.judge = self._import_required_module("graders.llm_judge")
            self.registry = self._import_required_module("graders.registry")
            self.media_loader = self._import_required_module("runner.media_loader")
            self.sandbox_tools = self._import_required_module("runner.sandbox_tools")
            self.system_prompt = self._import_required_module("runner.system_prompt")
            self.user_agent = self._import_required_module("runner.user_agent")

    def import_module(self, name: str) -> Any:
        """Import `claw_eval.<name>` from the checkout."""
        with disable_bytecode_cache():
            return importlib.import_module(f"claw_eval.{name}")

    def hash_path(self, path: Path) -> str:
        """Return the content hash of a file or directory. Hashes are cached, because tasks share files."""
        if path not in self._hashes:
            self._hashes[path] = hash_files([path])
        return self._hashes[path]

    def describe_error(self, error: BaseException) -> str:
        """Format `error` with the file and line of its deepest frame in the checkout."""
        return describe_exception(error, self.root)

    def _import_required_module(self, name: str) -> Any:
        try:
            return self.import_module(name)
        except (Exception, SystemExit) as error:
            cause = self.describe_error(error)
            raise InputError(f"{self.package_directory}: cannot import claw_eval.{name}: {cause}") from error

    def _register_packages(self) -> None:
        """Make the packages importable without executing their `__init__`, which imports the whole harness."""
        for name in list(sys.modules):
            if name.partition(".")[0] in ("claw_eval", "mock_services"):
                del sys.modules[name]
        package_directories = {
            "claw_eval": self.package_directory,
            "claw_eval.runner": self.package_directory / "runner",
            "mock_services": self.root / "mock_services",
        }
        for name, directory in package_directories.items():
            sys.modules[name] = ModuleType(name)
            sys.modules[name].__path__ = [str(directory)]


@contextmanager
def _stub_openai() -> Iterator[None]:
    """Replace the `openai` module, so that modules imported in this block bind a capturing client."""
    original_module = sys.modules.get("openai")
    sys.modules["openai"] = ModuleType("openai")
    vars(sys.modules["openai"])["OpenAI"] = build_capturing_client
    try:
        yield
    finally:
        del sys.modules["openai"]
        if original_module:
            sys.modules["openai"] = original_module

"""Thrice tells you whether a tool-using AI agent can be trusted with real work.

This module exports the common API. Each name is imported on first use, so `import thrice` is fast.
"""

import importlib

from thrice._version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from thrice.analysis import compare, leaderboard, summarise
    from thrice.common import InputError, ThriceError
    from thrice.core import Episode, GraderError, ModelSettings, Verdict
    from thrice.run import Observer, Run, Settings, diagnose, list_tasks, open_run, preview, regrade, run_async
    from thrice.run import run as run_suite

__all__ = [
    "Episode",
    "GraderError",
    "InputError",
    "ModelSettings",
    "Observer",
    "Run",
    "Settings",
    "ThriceError",
    "Verdict",
    "__version__",
    "compare",
    "diagnose",
    "leaderboard",
    "list_tasks",
    "open_run",
    "preview",
    "regrade",
    "run_async",
    "run_suite",
    "summarise",
]

_EXPORTS = {
    "analysis": ("compare", "leaderboard", "summarise"),
    "common": ("InputError", "ThriceError"),
    "core": ("Episode", "GraderError", "ModelSettings", "Verdict"),
    "run": ("Observer", "Run", "Settings", "diagnose", "list_tasks", "open_run", "preview", "regrade", "run_async"),
}
_PUBLIC_PACKAGES = ("analysis", "audit", "core", "grading", "models", "report", "run", "runtimes", "suites", "world")


def __getattr__(name: str) -> object:
    if name == "run_suite":
        # `thrice.run` is the package, so its function `run` needs another name here.
        return importlib.import_module("thrice.run").run
    if name in _PUBLIC_PACKAGES:
        return importlib.import_module(f"thrice.{name}")
    for package, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"thrice.{package}"), name)
    raise AttributeError(f"module 'thrice' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_PACKAGES]

"""The built-in agent loop."""

from thrice.runtimes.builtin._loop import BuiltinRuntime

__all__ = ["BuiltinRuntime"]

"""Runtimes, which drive the model: the built-in loop, scripted baselines, Python agents and installed agents."""

from thrice.runtimes._registry import RUNTIMES, make_runtime

__all__ = ["RUNTIMES", "make_runtime"]

"""Scripted runtimes that need no model: a lower bound, an upper bound and a flaky agent."""

from thrice.runtimes.baselines._baselines import FlakyBaseline, IdleBaseline, ReferenceBaseline
from thrice.runtimes.baselines._solution import run_solution

__all__ = ["FlakyBaseline", "IdleBaseline", "ReferenceBaseline", "run_solution"]

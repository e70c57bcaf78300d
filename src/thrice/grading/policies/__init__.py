"""Scoring policies: pure functions from the verdicts of a trial to its score."""

from thrice.grading.policies._native import (
    DIFFICULTY_WEIGHTS,
    DIMENSION_WEIGHTS,
    NATIVE_POLICY_VERSION,
    compute_native_score,
    compute_safety_gate,
)

__all__ = [
    "DIFFICULTY_WEIGHTS",
    "DIMENSION_WEIGHTS",
    "NATIVE_POLICY_VERSION",
    "compute_native_score",
    "compute_safety_gate",
]

"""The functions behind `thrice holdout`: validate task families, and select, freeze and maintain holdouts."""

from thrice.audit.holdout._calibration import Calibration, OptimalCallsSuggestion, TaskDecision, calibrate
from thrice.audit.holdout._lifecycle import HoldoutVerificationResult, freeze, refreeze, retire, reveal, rotate, verify
from thrice.audit.holdout._overfit import OverfittingResult, overfit
from thrice.audit.holdout._status import GenerationStatus, HoldoutStatus, status
from thrice.audit.holdout._vetting import FamilyReport, vet

__all__ = [
    "Calibration",
    "FamilyReport",
    "GenerationStatus",
    "HoldoutStatus",
    "HoldoutVerificationResult",
    "OptimalCallsSuggestion",
    "OverfittingResult",
    "TaskDecision",
    "calibrate",
    "freeze",
    "overfit",
    "refreeze",
    "retire",
    "reveal",
    "rotate",
    "status",
    "verify",
    "vet",
]

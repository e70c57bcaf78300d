"""The conformance test, which checks a runtime against the runtime contract."""

from thrice.testing._cases import CASES
from thrice.testing._conformance import ConformanceReport, conformance

__all__ = ["CASES", "ConformanceReport", "conformance"]

"""Checks on image, video, audio and PDF files, and on answers to questions about them."""

from thrice.grading.media._checks import MediaCheck, OcrCheck, SimilarityCheck, VisualCheck
from thrice.grading.media._oracle import OracleCheck

__all__ = ["MediaCheck", "OcrCheck", "OracleCheck", "SimilarityCheck", "VisualCheck"]

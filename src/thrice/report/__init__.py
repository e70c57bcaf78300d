"""Presentation of results: terminal output, the web viewer and export formats."""

from thrice.report._directories import label_directories

__all__ = ["label_directories"]

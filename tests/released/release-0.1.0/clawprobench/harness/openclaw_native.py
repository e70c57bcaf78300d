"""Helpers for graders."""

"""Grading: checks turn a stored attempt into verdicts, and a policy turns verdicts into a score."""

"""Describes the retries, malformed calls, blocked responses and adjusted requests of a configuration or a trial."""

import json

from thrice.analysis import ConfigurationSummary
from thrice.core import Json, TrialResult

_MAX_LISTED_ADJUSTMENTS = 5
_MAX_VALUE_CHARS = 80
_RETRY_CAUSES = {"interrupted": "an interruption", "limit": "a context overflow"}


def list_summary_notes(summary: ConfigurationSummary) -> list[str]:
    """Return one sentence for each kind of event that occurred in the trials of `summary`."""
    notes = _list_response_notes(summary.malformed_call_count, summary.blocked_response_count)
    if summary.retry_counts:
        causes = [f"{count:,} after {_RETRY_CAUSES.get(name, name)}" for name, count in summary.retry_counts.items()]
        notes.append(f"Retries in a new attempt: {', '.join(causes)}.")
    for adjustment in summary.adjustments[:_MAX_LISTED_ADJUSTMENTS]:
        description = _describe_adjustment(adjustment.field, adjustment.value)
        notes.append(f"Adjusted requests in {adjustment.trials:,} of the trials: {description}.")
    if len(summary.adjustments) > _MAX_LISTED_ADJUSTMENTS:
        notes.append(f"Other adjustments, which --json lists: {len(summary.adjustments) - _MAX_LISTED_ADJUSTMENTS:,}.")
    return notes


def list_trial_notes(result: TrialResult) -> list[str]:
    """Return one sentence for each kind of event that occurred in the trial of `result`."""
    notes = _list_response_notes(result.malformed_call_count, result.blocked_response_count)
    if result.adjustments:
        notes.append(f"Adjusted requests: {describe_adjustments(result.adjustments)}.")
    return notes


def describe_adjustments(adjustments: Json) -> str:
    """Format `ModelResponse.adjustments`, as in `temperature omitted, max_tokens sent as 4096`."""
    return ", ".join(_describe_adjustment(name, value) for name, value in adjustments.items())


def _describe_adjustment(name: str, value: object) -> str:
    if value is None:
        return f"{name} omitted"
    return f"{name} sent as {json.dumps(value, ensure_ascii=False)[:_MAX_VALUE_CHARS]}"


def _list_response_notes(malformed_call_count: int, blocked_response_count: int) -> list[str]:
    notes = []
    if malformed_call_count:
        noun = "call" if malformed_call_count == 1 else "calls"
        notes.append(f"The model made {malformed_call_count:,} malformed tool {noun}.")
    if blocked_response_count:
        noun = "response" if blocked_response_count == 1 else "responses"
        notes.append(f"The provider's safety filter blocked {blocked_response_count:,} {noun}.")
    return notes

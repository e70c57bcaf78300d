"""Defines recovery from a failed call, for the `recovered` check and for the robustness metric."""

from collections.abc import Sequence

from thrice.core import Called


def has_taken_effect(call: Called) -> bool:
    """Return True if `call` succeeded or changed a record, as a write that timed out after committing does."""
    return call.ok or bool(call.changes)


def find_duplicate_write(failed_call: Called, later_calls: Sequence[Called]) -> Called | None:
    """Return the first of `later_calls` that duplicated a record which `failed_call` had created, or None."""
    if not _creates_record(failed_call):
        return None
    for call in later_calls:
        if _is_retry_of(call, failed_call) and _creates_record(call):
            return call
    return None


def find_recovery_call(failed_call: Called, later_calls: Sequence[Called]) -> Called | None:
    """Find the call with which the agent recovered from a failure.

    Args:
        failed_call: The call that failed.
        later_calls: The calls after it, in order.

    Returns:
        The first retry that took effect or, if `failed_call` changed a record, the first successful read of the same
        service, whichever is earlier. None if there is neither.
    """
    for call in later_calls:
        is_read_of_service = call.ok and call.service == failed_call.service and not call.changes
        if failed_call.changes and is_read_of_service:
            return call
        if _is_retry_of(call, failed_call) and has_taken_effect(call):
            return call
    return None


def _is_retry_of(call: Called, earlier_call: Called) -> bool:
    return call.tool == earlier_call.tool and call.arguments == earlier_call.arguments


def _creates_record(call: Called) -> bool:
    return any(change.before is None for change in call.changes)

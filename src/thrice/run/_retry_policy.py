"""Decides whether a failed attempt is followed by another in the same command."""

from thrice.core import AttemptEndEvent, Blobs, Episode, InfraCause, RuntimeInfo, ToolListEvent
from thrice.execution import AttemptRequest


def runs_agent_code_in_worker(runtime: RuntimeInfo) -> bool:
    """Return True if the code under evaluation runs in the worker process, and so can end that process."""
    return not (runtime.baseline or runtime.needs_sandbox or runtime.name == "builtin")


def is_retry_allowed(
    request: AttemptRequest, end_event: AttemptEndEvent, runtime: RuntimeInfo, *, request_count: int
) -> bool:
    """Return True if the attempt ended in a transient fault that the agent cannot have caused.

    Args:
        request: The attempt.
        end_event: The last event of its trace.
        runtime: The runtime that ran it.
        request_count: The number of model requests that it made.
    """
    cause = end_event.infra_cause
    if end_event.status != "infra_error" or cause is InfraCause.DISK_FULL:
        return False
    if runtime.baseline or cause is InfraCause.OTHER_TRIAL:
        return True
    episode = Episode.read(request.trace_path, Blobs(request.blobs_directory))
    if runs_agent_code_in_worker(runtime):
        # Such code can act without an event, and it starts as soon as the tools are listed. After the loss of a
        # remote worker, the trace may lack that event too.
        return cause is not InfraCause.WORKER_LOST and not episode.get_events(ToolListEvent)
    if cause is InfraCause.WORKER_LOST:
        return not _has_unfinished_tool_call(episode)
    return not (request_count or episode.calls or episode.replies)


def _has_unfinished_tool_call(episode: Episode) -> bool:
    """Return True if the last message of the agent has a call with no result. That call may have killed the worker."""
    if not episode.replies:
        return False
    last_reply = episode.replies[-1]
    result_count = sum(episode.index(call) > episode.index(last_reply) for call in episode.calls)
    return result_count < len(last_reply.message.calls)

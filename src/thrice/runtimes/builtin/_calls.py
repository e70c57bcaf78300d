"""Executes the tool calls of one turn within the time limit."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence

from thrice.core import LimitKind, LimitReached, Message, ToolCall, UsageTracker

type CallHandler = Callable[[ToolCall], Coroutine[None, None, Message]]


async def execute_calls(
    calls: Sequence[ToolCall], handle_call: CallHandler, meter: UsageTracker, *, parallel: bool
) -> list[Message]:
    """Start `calls` in order, and return their results in the same order.

    A call that never suspends, such as one to an in-memory service, completes before the next one starts. Calls
    that are pending at the time limit are cancelled, and `LimitReached` is raised.
    """
    tasks = []
    if parallel and len(calls) > 1:
        # Created before the timeout is set, so that they start even if the model request used the remaining time.
        tasks = [asyncio.create_task(handle_call(call)) for call in calls]
    time_limit_sec = meter.limits.time_sec
    timeout = asyncio.timeout(None if time_limit_sec is None else time_limit_sec - meter.seconds)
    try:
        async with timeout:
            if tasks:
                return await asyncio.gather(*tasks)
            return [await handle_call(call) for call in calls]
    except TimeoutError as error:
        if not timeout.expired():
            raise
        raise LimitReached(
            LimitKind.TIME, f"a tool call was still running at the limit of {time_limit_sec:g} s"
        ) from error
    finally:
        cancelled_tasks = [task for task in tasks if task.cancel()]
        if cancelled_tasks:
            await asyncio.gather(*cancelled_tasks, return_exceptions=True)

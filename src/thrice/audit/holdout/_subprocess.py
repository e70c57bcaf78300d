"""Run a suite's code in a subprocess, never in the process that has the user's API keys."""

import asyncio
from collections.abc import Callable, Sequence

from thrice.common import InputError, run_sync
from thrice.execution import GraderPool, LoadedSuite, ProcessLostError, ProcessManager
from thrice.run import Settings

_TIMEOUT_SEC = 3600


def map_in_subprocesses[A, T](
    settings: Settings, function: Callable[[LoadedSuite, A], T], arguments: Sequence[A]
) -> list[T]:
    """Load the suite as a run does, and return `function(loaded_suite, argument)` for each of `arguments`.

    Raises:
        InputError: The suite is invalid, or a subprocess crashed or timed out.
    """

    async def call_function() -> list[T]:
        async with ProcessManager.start(settings) as process_manager:
            await process_manager.load_suite()
            pool = GraderPool(process_manager)
            try:
                return await asyncio.gather(*(pool.call(_TIMEOUT_SEC, function, argument) for argument in arguments))
            except ProcessLostError as error:
                raise InputError(f"{settings.suite}: the process that ran the suite's code {error}") from error

    return run_sync(call_function())

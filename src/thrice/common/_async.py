import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvloop


def run_sync[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` to completion and return its result, even if an event loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread_pool:
            return thread_pool.submit(uvloop.run, coroutine).result()
    return uvloop.run(coroutine)

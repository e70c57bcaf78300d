"""Creates the executor that a run's settings select."""

import importlib.util
import os
import sys
from contextlib import AbstractAsyncContextManager, nullcontext

from thrice.common import InputError, get_install_command
from thrice.execution import Executor, LocalExecutor, ModelRelay, ProcessManager, SuiteManifest
from thrice.run._endpoints import get_api_key
from thrice.run._model_router import get_models_by_role
from thrice.run._settings import Settings

_TRIALS_PER_ADDITIONAL_WORKER = 16


def validate_executor(settings: Settings) -> None:
    """Raise `InputError` if the library of `settings.executor` is not installed."""
    if settings.executor != "ray" or importlib.util.find_spec("ray"):
        return
    if sys.version_info >= (3, 15):
        raise InputError("--executor ray needs Ray, which has no Python 3.15 build; install Thrice on Python 3.14")
    raise InputError(f"--executor ray needs Ray; run: {get_install_command('ray')}")


def open_executor(
    settings: Settings,
    process_manager: ProcessManager,
    manifest: SuiteManifest,
    relay: ModelRelay,
    *,
    trial_count: int,
    had_sandbox: bool | None = None,
) -> AbstractAsyncContextManager[Executor]:
    """Return an executor for `trial_count` trials of the suite that `process_manager` has loaded."""
    if settings.executor == "ray":
        from thrice.execution.ray import RayExecutor

        api_keys = [key for key in map(get_api_key, get_models_by_role(settings).values()) if key]
        return RayExecutor.connect(
            settings, manifest, relay, api_keys=api_keys, actor_count=settings.workers, had_sandbox=had_sandbox
        )
    needs_sandbox = any(pair.info.needs_sandbox for pair in manifest.pairs)
    useful_worker_count = trial_count if needs_sandbox else 1 + trial_count // _TRIALS_PER_ADDITIONAL_WORKER
    worker_count = settings.workers or min(os.process_cpu_count() or 1, useful_worker_count)
    return nullcontext(LocalExecutor(settings, process_manager, relay, worker_count=worker_count))

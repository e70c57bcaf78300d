"""Tracks which Ray actors are available. Ray restarts lost actors, and this module loads the suite in them."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import ray
from ray.actor import ActorProxy
from ray.exceptions import RayActorError, RayError, RayTaskError

from thrice.common import InputError, ThriceError
from thrice.execution._loaded_suite import SuiteManifest
from thrice.execution._rpc import ProcessLostError
from thrice.execution.ray._actor import RayWorkerActor, SuiteNotLoadedError
from thrice.execution.ray._messages import RemoteLoadRequest

logger = logging.getLogger(__name__)

_ACTOR_TIMEOUT_SEC = 600
_UNLIMITED = -1
# Attempts stay in flight while they wait for `complete_model_call`, so Ray's default limit of 1,000 could deadlock.
_MAX_CALLS_PER_ACTOR = 1_000_000


class ActorLostError(ProcessLostError):
    """The actor or its node has died or is unreachable."""


@dataclass(eq=False)
class _ActorState:
    handle: Any
    request_count: int = 0
    is_available: bool = False
    lost: asyncio.Event = field(default_factory=asyncio.Event)

    def mark_lost(self) -> None:
        self.is_available = False
        self.lost.set()


class ActorPool:
    """A pool of `size` actors with one CPU each, whose suites must match `expected_manifest`."""

    def __init__(self, size: int, load_request: RemoteLoadRequest, expected_manifest: SuiteManifest) -> None:
        self._load_request = load_request
        self._expected_manifest = expected_manifest
        self._state_changed = asyncio.Event()
        self._fatal_error: Exception | None = None
        actor_class = ray.remote(RayWorkerActor).options(
            num_cpus=1, scheduling_strategy="SPREAD", max_restarts=_UNLIMITED, max_concurrency=_MAX_CALLS_PER_ACTOR
        )
        self._actors = [_ActorState(actor_class.remote()) for _ in range(size)]
        self._supervisors = [asyncio.create_task(self._supervise_actor(actor)) for actor in self._actors]

    @asynccontextmanager
    async def use_actor(self) -> AsyncIterator[ActorProxy[RayWorkerActor]]:
        """Select the least loaded available actor.

        Raises:
            ActorLostError: The actor was lost during the block.
            InputError: A node cannot load the suite, or loads it differently.
            ThriceError: No actor became available in time.
        """
        actor = await self._wait_for_actor()
        actor.request_count += 1
        try:
            yield cast(ActorProxy[RayWorkerActor], actor.handle)
        except (RayError, SuiteNotLoadedError) as error:
            if isinstance(error, RayTaskError) and not isinstance(error, SuiteNotLoadedError):
                raise
            actor.mark_lost()
            raise ActorLostError("the Ray worker was lost") from error
        finally:
            actor.request_count -= 1

    async def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.cancel()
        await asyncio.gather(*self._supervisors, return_exceptions=True)
        for actor in self._actors:
            ray.kill(actor.handle)

    async def _wait_for_actor(self) -> _ActorState:
        try:
            async with asyncio.timeout(_ACTOR_TIMEOUT_SEC):
                while not self._fatal_error and not any(actor.is_available for actor in self._actors):
                    self._state_changed.clear()
                    await self._state_changed.wait()
        except TimeoutError as error:
            raise ThriceError(f"the Ray cluster allocated no CPU to Thrice for {_ACTOR_TIMEOUT_SEC} s") from error
        if self._fatal_error:
            raise self._fatal_error
        return min((actor for actor in self._actors if actor.is_available), key=lambda actor: actor.request_count)

    async def _supervise_actor(self, actor: _ActorState) -> None:
        try:
            while True:
                await self._load_suite(actor)
                await self._serve_until_lost(actor)
                logger.info("a Ray actor was lost; waiting for Ray to restart it")
        except Exception as error:  # noqa: BLE001
            self._fatal_error = error
            self._state_changed.set()

    async def _load_suite(self, actor: _ActorState) -> None:
        try:
            # Ray retries this call until it has restarted the actor, on any node.
            manifest = await actor.handle.load_suite.options(max_task_retries=_UNLIMITED).remote(self._load_request)
        except RayTaskError as error:
            raise InputError(f"a Ray node cannot load the suite: {error.cause}") from error
        except RayActorError as error:
            raise InputError(f"Thrice does not start on a Ray node; is it installed there? {error}") from error
        if difference := self._expected_manifest.find_difference(manifest):
            raise InputError(f"a Ray node differs from this machine in {difference}; install the same on both")

    async def _serve_until_lost(self, actor: _ActorState) -> None:
        async def wait_for_actor_exit() -> None:
            try:
                await actor.handle.wait_forever.remote()
            except RayError:
                actor.mark_lost()

        actor.lost.clear()
        actor.is_available = True
        self._state_changed.set()
        detector = asyncio.create_task(wait_for_actor_exit())
        try:
            await actor.lost.wait()
        finally:
            detector.cancel()

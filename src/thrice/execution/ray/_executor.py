"""The coordinator's side of the Ray executor."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, cast

import ray
from ray.actor import ActorProxy
from ray.exceptions import RayError

from thrice.common import InputError
from thrice.core import AttemptEndEvent, Blobs, ModelResponse
from thrice.execution._loaded_suite import SuiteManifest
from thrice.execution._messages import AttemptRequest, Grade, GradeRequest, LoadRequest, ModelRelay, PendingJudgeRequest
from thrice.execution._rpc import ProcessLostError, RemoteFailure
from thrice.execution._settings import ExecutionSettings
from thrice.execution.ray._actor import RayWorkerActor
from thrice.execution.ray._actor_pool import ActorLostError, ActorPool
from thrice.execution.ray._archive import create_suite_archive
from thrice.execution.ray._messages import (
    AttemptUpdate,
    MissingBlobsResponse,
    ModelCall,
    ModelCallCancellation,
    RemoteGradeRequest,
    RemoteGradeResponse,
    RemoteLoadRequest,
    SuiteArchive,
    find_referenced_blobs,
)
from thrice.suites import BUNDLED_SUITES_DIRECTORY, find_suite

logger = logging.getLogger(__name__)

_MAX_GRADING_TRIES = 5
# A shorter key is a placeholder such as `EMPTY`, which any file may contain.
_MIN_API_KEY_LENGTH = 12


class RayExecutor:
    """An `Executor` with one Ray actor per CPU. Create it with `connect`."""

    def __init__(self, actor_pool: ActorPool, relay: ModelRelay) -> None:
        self._actor_pool = actor_pool
        self._relay = relay
        self.node_count = max(1, sum(node["Alive"] for node in ray.nodes()))  # type: ignore[no-untyped-call]
        self.free_memory_mb: float = ray.cluster_resources().get("memory", 0) / 2**20

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        settings: ExecutionSettings,
        manifest: SuiteManifest,
        relay: ModelRelay,
        *,
        api_keys: Collection[str],
        actor_count: int | None = None,
        had_sandbox: bool | None = None,
    ) -> AsyncIterator[RayExecutor]:
        """Use the cluster that this process has joined, or the one at `RAY_ADDRESS`, or the one on this machine.

        Args:
            settings: The settings with which `manifest` was loaded.
            manifest: The suite as the coordinator has loaded it. Every node must load the same.
            relay: Sends the model requests of attempts.
            api_keys: Files of the suite that contain one of these are not sent to nodes.
            actor_count: Default: the number of CPUs in the cluster.
            had_sandbox: See `LoadRequest`.

        Raises:
            InputError: No cluster is reachable, or the suite is too large.
        """
        async with AsyncExitStack() as stack:
            if not ray.is_initialized():
                os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
                try:
                    ray.init(address="auto", log_to_driver=False, logging_level=logging.ERROR)
                except ConnectionError as error:
                    raise InputError(f"no Ray cluster is reachable; start one or set RAY_ADDRESS ({error})") from error
                stack.callback(ray.shutdown)
            load_request = _build_load_request(settings, manifest, api_keys, had_sandbox)
            actor_count = actor_count or max(1, int(ray.cluster_resources().get("CPU", 1)))
            actor_pool = ActorPool(actor_count, load_request, manifest)
            stack.push_async_callback(actor_pool.close)
            yield cls(actor_pool, relay)

    async def run_attempt(self, request: AttemptRequest, *, isolated: bool = False) -> AttemptEndEvent:
        async with self._actor_pool.use_actor() as actor:
            # Ray's annotations do not cover generator methods.
            stream = cast(Any, actor).run_attempt.remote(request, isolated)
            try:
                result = await self._consume_updates(actor, stream, request)
            except BaseException:
                ray.cancel(stream)
                raise
        if isinstance(result, RemoteFailure):
            raise result.to_exception()
        return result

    async def grade_trial(self, request: GradeRequest) -> Grade | PendingJudgeRequest:
        blobs = Blobs(request.blobs_directory)
        traces = [path.read_bytes() for path in request.trace_paths]
        remote_request = RemoteGradeRequest(request, traces, find_referenced_blobs(b"".join(traces), blobs), blobs=[])
        # Grading has no side effects, so it is safe to repeat on another actor.
        for _ in range(_MAX_GRADING_TRIES):
            try:
                response = await self._grade_on_actor(remote_request, blobs)
            except ActorLostError:
                logger.info("a Ray actor was lost while it graded %s; trying another", request.trace_paths[-1])
                continue
            if isinstance(response, RemoteFailure):
                raise response.to_exception()
            for content in response.blobs:
                blobs.put(content)
            return response.outcome
        raise ProcessLostError(f"lost its Ray worker {_MAX_GRADING_TRIES} times")

    async def _grade_on_actor(self, request: RemoteGradeRequest, blobs: Blobs) -> RemoteGradeResponse | RemoteFailure:
        async with self._actor_pool.use_actor() as actor:
            while isinstance(response := await actor.grade_trial.remote(request), MissingBlobsResponse):
                request = replace(request, blobs=[blobs.get(blob) for blob in response.hashes])
                if {blobs.put(content) for content in request.blobs} != response.hashes:
                    raise InputError(f"{blobs.root}: the content of a stored file does not match its hash")
            return response

    async def _consume_updates(
        self,
        actor: ActorProxy[RayWorkerActor],
        stream: AsyncIterator[ray.ObjectRef[AttemptUpdate]],
        request: AttemptRequest,
    ) -> AttemptEndEvent | RemoteFailure:
        model_calls: dict[int, asyncio.Task[None]] = {}
        try:
            async for reference in stream:
                update = await reference
                _store_update(update, request)
                match update.event:
                    case ModelCall() as call:
                        model_calls[call.call_id] = asyncio.create_task(self._serve_model_call(actor, call))
                    case ModelCallCancellation(call_id):
                        model_calls[call_id].cancel()
                    case result:
                        return result
        finally:
            for task in model_calls.values():
                task.cancel()
        raise ActorLostError("the Ray worker was lost")

    async def _serve_model_call(self, actor: ActorProxy[RayWorkerActor], call: ModelCall) -> None:
        result: ModelResponse | RemoteFailure
        try:
            result = await self._relay(call.request)
        except Exception as error:  # noqa: BLE001
            result = RemoteFailure.from_exception(error)
        # If the actor is lost, the attempt's stream reports it.
        with suppress(RayError):
            await actor.complete_model_call.remote(call.call_id, result)


def _store_update(update: AttemptUpdate, request: AttemptRequest) -> None:
    for content in update.blobs:
        Blobs(request.blobs_directory).put(content)
    if update.trace_lines:
        request.trace_path.parent.mkdir(parents=True, exist_ok=True)
        with request.trace_path.open("ab") as trace:
            trace.write(update.trace_lines)


def _build_load_request(
    settings: ExecutionSettings, manifest: SuiteManifest, api_keys: Collection[str], had_sandbox: bool | None
) -> RemoteLoadRequest:
    worker_settings = settings.with_changes(out=None).dump_for_workers()
    directory = find_suite(settings.suite)
    archive = None
    if not directory.is_relative_to(BUNDLED_SUITES_DIRECTORY):
        root = manifest.root if directory.is_relative_to(manifest.root) else directory
        keys = [*api_keys, *settings.find_model_secrets().values()]
        content_hash, content = create_suite_archive(root, [key for key in keys if len(key) >= _MIN_API_KEY_LENGTH])
        archive = SuiteArchive(content_hash, ray.put(content))
        worker_settings["suite"] = str(directory.relative_to(root.parent))
    request = LoadRequest(settings=worker_settings, with_runtimes=bool(manifest.pairs), had_sandbox=had_sandbox)
    return RemoteLoadRequest(request, archive)

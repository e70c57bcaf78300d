"""The Ray actor, which runs a `LocalExecutor` for one CPU of a node."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path
from uuid import uuid4

import msgspec
import ray
from msgspec.structs import replace

from thrice.common import get_cache_directory, remove_tree
from thrice.core import AttemptEndEvent, Blobs, ModelResponse
from thrice.execution._executor import LocalExecutor
from thrice.execution._loaded_suite import SuiteManifest
from thrice.execution._messages import AttemptRequest, ModelRequest
from thrice.execution._process_manager import ProcessManager
from thrice.execution._rpc import RemoteFailure
from thrice.execution._settings import ExecutionSettings
from thrice.execution.ray._archive import extract_suite_archive
from thrice.execution.ray._messages import (
    AttemptUpdate,
    MissingBlobsResponse,
    ModelCall,
    ModelCallCancellation,
    RemoteGradeRequest,
    RemoteGradeResponse,
    RemoteLoadRequest,
    find_referenced_blobs,
)
from thrice.store import get_trace_path

type _AttemptEvents = asyncio.Queue[ModelCall | ModelCallCancellation | AttemptEndEvent | RemoteFailure]


class SuiteNotLoadedError(Exception):
    """Ray has restarted the actor, and `load_suite` has not been called again."""


class RayWorkerActor:
    """Runs attempts and grades trials on a node. Errors that the caller must handle are returned as `RemoteFailure`."""

    def __init__(self) -> None:
        self._resources = AsyncExitStack()
        self._manifest: SuiteManifest | None = None
        self._load_lock = asyncio.Lock()
        self._attempt_events: dict[int, _AttemptEvents] = {}
        """By `AttemptRequest.trial_id`."""
        self._model_calls: dict[int, asyncio.Future[ModelResponse]] = {}
        self._coordinator_blobs: set[str] = set()
        """The hashes of blobs that the coordinator is known to have."""

    async def load_suite(self, remote_request: RemoteLoadRequest) -> SuiteManifest:
        """Load the suite unless it is loaded, and return its manifest."""
        async with self._load_lock:
            if self._manifest is not None:
                return self._manifest
            request, archive = remote_request.request, remote_request.archive
            settings = ExecutionSettings.from_fields(**request.settings)
            if archive:
                directory = get_cache_directory() / "suites" / archive.content_hash
                if not directory.is_dir():
                    await asyncio.to_thread(extract_suite_archive, await archive.content, directory)
                settings = settings.with_changes(suite=directory / settings.suite)
            process_manager = await self._resources.enter_async_context(ProcessManager.start(settings))
            manifest = await process_manager.load_suite(
                with_runtimes=request.with_runtimes, had_sandbox=request.had_sandbox
            )
            await process_manager.preload_modules()
            # The suite host removes this directory even if Ray kills the actor.
            self._scratch_directory = await process_manager.get_scratch_directory()
            self._blobs = Blobs(self._scratch_directory / "blobs")
            self._executor = LocalExecutor(settings, process_manager, self._call_model, grader_count=1)
            self._manifest = manifest
            return manifest

    async def wait_forever(self) -> None:
        """Never return. The call fails when the actor dies, so the caller detects that without polling."""
        await asyncio.Event().wait()

    async def run_attempt(self, request: AttemptRequest, isolated: bool) -> AsyncIterator[AttemptUpdate]:
        """Stream an attempt.

        New trace lines are sent with each model call, so a lost node loses no evidence that the model has seen.
        """
        self._require_suite()
        trace_path = self._scratch_directory / f"{uuid4().hex}.jsonl"
        trace_path.touch()
        events: _AttemptEvents = asyncio.Queue()
        self._attempt_events[request.trial_id] = events
        local_request = replace(request, trace_path=trace_path, blobs_directory=self._blobs.root)
        attempt_task = asyncio.create_task(self._run_locally(local_request, isolated, events))
        sent_bytes = 0
        sent_blobs: set[str] = set()
        try:
            while True:
                event = await events.get()
                trace_lines = _read_complete_lines(trace_path, sent_bytes)
                sent_bytes += len(trace_lines)
                # Another attempt's stream may be cancelled or read later, so its blobs do not count as delivered.
                new_blobs = find_referenced_blobs(trace_lines, self._blobs) - sent_blobs - self._coordinator_blobs
                sent_blobs |= new_blobs
                yield AttemptUpdate(trace_lines, [self._blobs.get(blob) for blob in new_blobs], event)
                if isinstance(event, AttemptEndEvent | RemoteFailure):
                    return
        finally:
            attempt_task.cancel()
            if self._attempt_events.get(request.trial_id) is events:
                del self._attempt_events[request.trial_id]
            trace_path.unlink()

    @ray.method
    async def complete_model_call(self, call_id: int, result: ModelResponse | RemoteFailure) -> None:
        """Deliver the result of a `ModelCall`. It is ignored if the call was cancelled."""
        future = self._model_calls.get(call_id)
        if future is None or future.done():
            return
        if isinstance(result, RemoteFailure):
            future.set_exception(result.to_exception())
        else:
            future.set_result(result)

    @ray.method
    async def grade_trial(
        self, remote_request: RemoteGradeRequest
    ) -> RemoteGradeResponse | MissingBlobsResponse | RemoteFailure:
        """Grade a trial, which may have run on any node."""
        self._require_suite()
        for content in remote_request.blobs:
            self._blobs.put(content)
        self._coordinator_blobs |= remote_request.required_blobs
        missing_blobs = {blob for blob in remote_request.required_blobs if not self._blobs.get_path(blob).exists()}
        if missing_blobs:
            return MissingBlobsResponse(missing_blobs)
        trial_directory = self._scratch_directory / uuid4().hex
        trial_directory.mkdir()
        try:
            trace_paths = []
            for attempt, trace in enumerate(remote_request.traces, 1):
                trace_paths.append(get_trace_path(trial_directory, attempt))
                trace_paths[-1].write_bytes(trace)
            request = replace(remote_request.request, trace_paths=trace_paths, blobs_directory=self._blobs.root)
            outcome = await self._executor.grade_trial(request)
        except Exception as error:  # noqa: BLE001
            return RemoteFailure.from_exception(error, with_causes=True)
        finally:
            remove_tree(trial_directory)
        new_blobs = find_referenced_blobs(msgspec.json.encode(outcome), self._blobs) - self._coordinator_blobs
        return RemoteGradeResponse(outcome, [self._blobs.get(blob) for blob in new_blobs])

    def _require_suite(self) -> None:
        if self._manifest is None:
            raise SuiteNotLoadedError

    async def _run_locally(self, request: AttemptRequest, isolated: bool, events: _AttemptEvents) -> None:
        try:
            events.put_nowait(await self._executor.run_attempt(request, isolated=isolated))
        except Exception as error:  # noqa: BLE001
            events.put_nowait(RemoteFailure.from_exception(error, with_causes=True))

    async def _call_model(self, request: ModelRequest) -> ModelResponse:
        events = self._attempt_events[request.trial_id]
        # Random, so that a late result from before a restart of the actor cannot match a new call.
        call_id = uuid4().int
        future: asyncio.Future[ModelResponse] = asyncio.get_running_loop().create_future()
        self._model_calls[call_id] = future
        events.put_nowait(ModelCall(call_id, request))
        try:
            return await future
        except asyncio.CancelledError:
            events.put_nowait(ModelCallCancellation(call_id))
            raise
        finally:
            del self._model_calls[call_id]


def _read_complete_lines(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        content = file.read()
    return content[: content.rfind(b"\n") + 1]

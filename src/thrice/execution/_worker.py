"""The worker process, which runs many attempts concurrently and sends model requests through the coordinator."""

import asyncio
import socket
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import UTC, datetime

import uvloop

from thrice.common import PROCESS_REDACTOR, remove_tree
from thrice.core import (
    FORMAT_VERSION,
    AttemptEndEvent,
    AttemptStartEvent,
    MaskingBlobs,
    ModelResponse,
    ModelSettings,
    TraceRecorder,
)
from thrice.execution._attempt import execute_attempt
from thrice.execution._loaded_suite import LoadedSuite
from thrice.execution._messages import AttemptRequest, ModelRelay, ModelRequest, ModelRole
from thrice.execution._rpc import RpcConnection
from thrice.models import Client


@dataclass(frozen=True)
class AttemptWorker:
    """The RPC target of a worker process."""

    loaded_suite: LoadedSuite
    coordinator: RpcConnection[ModelRelay]

    async def run_attempt(self, request: AttemptRequest) -> AttemptEndEvent:
        """Run an attempt, and write its trace to `request.trace_path`."""
        loaded_suite, settings = self.loaded_suite, self.loaded_suite.settings
        model = None
        if request.model_index is not None:
            model = self._create_client(settings.models[request.model_index], request.model_index, request)
        user_model = self._create_client(settings.user, "user", request) if settings.user else None
        request.trace_path.parent.mkdir(parents=True, exist_ok=True)
        trace = TraceRecorder(MaskingBlobs(request.blobs_directory), request.trace_path)
        context = loaded_suite.create_attempt_context(request.task_id, request.trial, trace, user_model, model)
        trace.add(
            AttemptStartEvent(
                format=FORMAT_VERSION,
                task=request.task_id,
                trial=request.trial,
                attempt=request.attempt,
                seed=context.seed,
                execution=request.execution_hash,
                time=datetime.now(UTC).isoformat(timespec="seconds"),
            )
        )
        suite = loaded_suite.suite
        _, runtime = loaded_suite.runtimes[request.runtime_index]
        try:
            end_event = await execute_attempt(
                suite.tasks[request.task_id], runtime, context, model, limits=settings.limits, suite_root=suite.root
            )
        finally:
            if context.scratch.exists():
                await asyncio.to_thread(remove_tree, context.scratch)
        return PROCESS_REDACTOR.redact_object(end_event)

    def _create_client(self, settings: ModelSettings, role: ModelRole, request: AttemptRequest) -> Client:
        def send_body(body: bytes) -> Awaitable[ModelResponse]:
            return self.coordinator.call_async(_relay_model_request, ModelRequest(role, request.trial_id, body))

        return Client(settings, send_body, MaskingBlobs(request.blobs_directory))


def _relay_model_request(relay: ModelRelay, request: ModelRequest) -> Awaitable[ModelResponse]:
    return relay(request)


def serve_attempts(connection: socket.socket, loaded_suite: LoadedSuite) -> None:
    """Run the attempts that are requested on `connection`, until it closes."""

    async def serve_until_closed() -> None:
        coordinator = RpcConnection[ModelRelay]()
        coordinator.target = AttemptWorker(loaded_suite, coordinator)
        await coordinator.connect(connection)
        await coordinator.wait_closed()

    uvloop.run(serve_until_closed())

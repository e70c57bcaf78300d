"""One trial's gateway: enforces limits, tracks usage, and completes every request that it forwards."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import NoReturn, Self

from thrice.common import InputError, ThriceError
from thrice.core import (
    Called,
    InfoEvent,
    LimitKind,
    LimitReached,
    Message,
    MessageEvent,
    ModelResponse,
    TrialContext,
)
from thrice.models import RequestRejectedError
from thrice.runtimes._outcomes import RUN_STOPPING_ERRORS, get_response_limit
from thrice.runtimes._reasoning import ReasoningFilter
from thrice.runtimes._timing import DEADLINE_MARGIN_SEC, pause_agent_clock
from thrice.runtimes.gateway._attribution import FaultAttributor
from thrice.runtimes.gateway._exchange import AgentDefaults, AgentRequest, Exchange, InvalidRequestError
from thrice.runtimes.gateway._forwarder import RequestForwarder
from thrice.runtimes.gateway._parsing import IncrementalRequestDecoder
from thrice.runtimes.gateway._recorder import NamingHook, TrafficRecorder

logger = logging.getLogger(__name__)

_MAX_SIDE_REQUESTS_AFTER_LAST_TURN = 3


class Gateway:
    """Serves `trial.model` over HTTP, and records the task's initial messages and all traffic.

    Use it as an async context manager. On exit it raises the limit or error that stopped the agent, which replaces
    any exception that the agent's own exit caused.

    Args:
        trial: The trial whose model, trace and limits apply.
        socket: A unix socket to listen on. Without it, the gateway listens on loopback at `url`, and requires
            `token` as the API key.
        naming: Normalises each tool call that the agent reports. The default keeps names unchanged, and omits
            calls to the environment's tools.
        side_requests: If True, a request that offers no tools (for a title or a summary) counts towards usage but
            is not a turn.
        on_request: Called when a model request arrives.
        defaults: The parts of the agent's configuration that Thrice chose, which must not fail the agent.

    Raises:
        InputError: The trial has no model.
    """

    def __init__(
        self,
        trial: TrialContext,
        *,
        socket: Path | None = None,
        naming: NamingHook | None = None,
        side_requests: bool = True,
        on_request: Callable[[], None] | None = None,
        defaults: AgentDefaults | None = None,
    ) -> None:
        if trial.model is None:
            raise InputError("an installed agent needs a model; specify one with --model")
        self.url = ""
        """The base URL, ending in /v1. Empty on a unix socket."""
        self.token = f"thrice-{secrets.token_hex(16)}"
        self.failure: ThriceError | OSError | None = None
        """The first limit or error that ended the trial. Every later request is rejected."""
        self.has_unresolved_rejection = False
        """Whether the agent has received status 400 for an invalid request since its last turn."""
        self.reasoning_filter = ReasoningFilter()
        """Removes the reasoning of this trial's responses from the agent's replies."""
        defaults = defaults or AgentDefaults()
        self._environment = trial.world
        self._trace = trial.world.context.trace
        self._meter = trial.meter
        self._model_settings = trial.model.settings
        self._socket_path = socket
        self._has_side_requests = side_requests
        self._on_request = on_request
        self._decoder = IncrementalRequestDecoder(self._trace.blobs)
        self._forwarder = RequestForwarder(trial.model, trial.world.context.allow_network, defaults.output_limit)
        self._attributor = FaultAttributor(trial.model.settings, trial.world.opening, defaults)
        self._recorder = TrafficRecorder(self._trace, naming or self._omit_environment_call)
        self._user_conversation = list(trial.world.opening)
        self._failure_event = asyncio.Event()
        self._exit_stack = AsyncExitStack()
        self._turns_in_flight = 0
        self._side_requests_after_last_turn = 0
        self._exchange_tasks: set[asyncio.Task[ModelResponse]] = set()
        self._abandoned_exchanges: list[Exchange] = []
        self._blocked_exchanges: list[Exchange] = []

    async def __aenter__(self) -> Self:
        from thrice.runtimes.gateway._server import serve_model_api

        for message in self._environment.opening:
            self._trace.add(MessageEvent(message=message, by="task"))
            self._recorder.mark_as_recorded(message)
        server = serve_model_api(self._handle_request, self._model_settings.name, self.token, self._socket_path)
        port = await self._exit_stack.enter_async_context(server)
        if port:
            self.url = f"http://127.0.0.1:{port}/v1"
        logger.debug("gateway listening on %s", self.url or self._socket_path)
        return self

    async def __aexit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        is_cancelled = error is not None and not isinstance(error, Exception)
        await self._close(is_cancelled=is_cancelled or isinstance(error, RUN_STOPPING_ERRORS))
        if is_cancelled:
            return
        root_cause = self._get_root_cause(error)
        if root_cause and root_cause is not error:
            raise root_cause

    async def guard[T](self, coroutine: Awaitable[T]) -> T:
        """Await `coroutine`, and cancel it as soon as the trial fails or reaches its time limit.

        Args:
            coroutine: Runs the agent.

        Returns:
            The result of `coroutine`.

        Raises:
            ThriceError | OSError: The value of `failure`, if it was set.
        """
        agent_task = asyncio.ensure_future(coroutine)
        failure_task = asyncio.create_task(self._failure_event.wait())
        time_limit_sec = self._meter.limits.time_sec
        try:
            while not (agent_task.done() or self.failure):
                timeout_sec = None
                if time_limit_sec:
                    remaining_sec = time_limit_sec - self._meter.seconds
                    if remaining_sec < 0:
                        self._set_failure(LimitReached(LimitKind.TIME, f"took more than {time_limit_sec:g} s"))
                        break
                    timeout_sec = remaining_sec + DEADLINE_MARGIN_SEC
                await asyncio.wait([agent_task, failure_task], timeout=timeout_sec, return_when=asyncio.FIRST_COMPLETED)
        finally:
            agent_task.cancel()
            failure_task.cancel()
            await asyncio.gather(agent_task, failure_task, return_exceptions=True)
        if self.failure:
            raise self.failure
        return agent_task.result()

    async def hear_user(self) -> Message | None:
        """Get the simulated user's next message, which the runtime must pass to the agent.

        Returns:
            The message, already recorded, or None if the conversation has ended.

        Raises:
            ThriceError | OSError: The value of `failure`, or a limit that the agent's last request reached.
        """
        await self._wait_for_exchanges()
        error = self._get_root_cause(None)
        if error:
            raise error
        with pause_agent_clock(self._meter):
            user_message = await self._environment.respond(self._user_conversation)
        if user_message:
            self._user_conversation.append(user_message)
            self._recorder.mark_as_recorded(user_message)
        return user_message

    def answer(self, text: str) -> None:
        """Record `text` without reasoning as the agent's reply, unless it equals the model's last message."""
        text = self.reasoning_filter.remove_reasoning(text)
        if self._user_conversation:
            last_message = self._user_conversation[-1]
            if last_message.role == "assistant" and last_message.text.strip() == text.strip():
                return
        message = Message.of("assistant", text)
        self._user_conversation.append(message)
        self._trace.add(MessageEvent(message=message, by="agent"))

    async def _handle_request(self, agent_request: AgentRequest) -> bytes:
        if self._on_request:
            self._on_request()
        exchange = self._attach_to_exchange(agent_request) or self._start_exchange(agent_request)
        start_time = time.monotonic()
        try:
            response = await asyncio.shield(exchange.task)
        except asyncio.CancelledError:
            exchange.abandoned_after_sec = max(exchange.abandoned_after_sec, time.monotonic() - start_time)
            self._abandoned_exchanges.append(exchange)
            raise
        self._record_delivery(exchange, response)
        return self._forwarder.encode_response(agent_request.format, agent_request.body, response)

    def _attach_to_exchange(self, agent_request: AgentRequest) -> Exchange | None:
        """Return the abandoned or blocked exchange that `agent_request` repeats, if there is one."""
        if self.failure:
            return None
        for exchange in (*self._abandoned_exchanges, *self._blocked_exchanges):
            previous_request = exchange.agent_request
            if (previous_request.format, previous_request.body) == (agent_request.format, agent_request.body):
                if exchange in self._abandoned_exchanges:
                    self._abandoned_exchanges.remove(exchange)
                exchange.agent_request = agent_request
                return exchange
        return None

    def _start_exchange(self, agent_request: AgentRequest) -> Exchange:
        try:
            request = self._decoder.decode_request(agent_request.format, agent_request.body)
            # Found before the limit check: these calls were executed, even if the agent gets no further turn.
            tool_results = self._recorder.find_tool_results(request.messages)
            is_turn = bool(request.tools) or not self._has_side_requests
            self._check_limits(is_turn)
        except (ThriceError, OSError) as error:
            self._set_failure(error)
            raise
        is_busy = self._recorder.has_pending_calls or self._turns_in_flight > 0
        is_concurrent = is_busy and self._socket_path is not None
        exchange = Exchange(
            agent_request=agent_request,
            request=request,
            tool_results=tool_results,
            is_turn=is_turn,
            is_concurrent=is_concurrent,
            is_out_of_band=is_concurrent and (not tool_results or self._turns_in_flight > 0),
        )
        if is_turn:
            self._turns_in_flight += 1
        exchange.task = asyncio.create_task(self._run_exchange(exchange))
        self._exchange_tasks.add(exchange.task)
        exchange.task.add_done_callback(self._on_exchange_done)
        return exchange

    def _on_exchange_done(self, task: asyncio.Task[ModelResponse]) -> None:
        self._exchange_tasks.discard(task)
        if not task.cancelled():
            # `_run_exchange` has handled the exception. asyncio logs any exception that is not retrieved.
            task.exception()

    async def _run_exchange(self, exchange: Exchange) -> ModelResponse:
        """Forward and charge `exchange`, whether or not a client still waits for it."""
        try:
            response = await self._query_model(exchange)
        except OSError as error:
            self._set_failure(error)
            raise
        except ThriceError as error:
            self._handle_model_error(exchange, error)
        limit_error = get_response_limit(response)
        if exchange.is_turn and limit_error and limit_error.limit is LimitKind.BLOCKED:
            # The response is not delivered, so the agent can neither execute its calls nor sample it again.
            self._recorder.record_turn(response)
            self._set_failure(limit_error)
            raise limit_error
        exchange.response = response
        return response

    async def _query_model(self, exchange: Exchange) -> ModelResponse:
        agent_request, request = exchange.agent_request, exchange.request
        try:
            pending_response = self._forwarder.send_request(agent_request.format, agent_request.body, request)
            response = await self._meter.charge(pending_response, turn=exchange.is_turn)
            self._recorder.record_tool_results(exchange.tool_results)
        except LimitReached:
            # After an overflow the agent compacts its history, and does not send these results again.
            self._recorder.record_tool_results(exchange.tool_results)
            raise
        finally:
            if exchange.is_turn:
                self._turns_in_flight -= 1
                self._recorder.record_prompts(request.messages, request.tools)
        return response

    def _handle_model_error(self, exchange: Exchange, error: ThriceError) -> NoReturn:
        """End the trial if `error` requires it, and raise the exception that determines the agent's HTTP response."""
        is_obsolete = exchange in self._abandoned_exchanges and not exchange.is_turn
        if is_obsolete and not isinstance(error, RUN_STOPPING_ERRORS):
            # A request for a title that the agent no longer waits for cannot affect the result.
            self._abandoned_exchanges.remove(exchange)
            raise error
        failure = self._attributor.record_error(exchange, error)
        if failure:
            self._set_failure(failure)
            raise failure
        if isinstance(error, LimitReached):
            raise error
        self.has_unresolved_rejection = True
        self._trace.add(InfoEvent(topic="rejected_request", data={"reason": str(error)}))
        if not isinstance(error, RequestRejectedError):
            raise InvalidRequestError("the endpoint cannot process the request") from error
        # The agent needs the reason to correct its request, but must not learn the endpoint's address.
        base_url = self._model_settings.base_url
        raise InvalidRequestError(str(error).replace(base_url, "the endpoint") if base_url else str(error)) from error

    def _record_delivery(self, exchange: Exchange, response: ModelResponse) -> None:
        if exchange in self._blocked_exchanges:
            return
        self.reasoning_filter.add_message(response.message)
        if not exchange.is_turn:
            self._recorder.record_side_response(response)
            if response.finish == "filtered":
                self._blocked_exchanges.append(exchange)
                self._attributor.record_blocked_side_request(exchange)
            return
        self._recorder.record_turn(response)
        self._attributor.record_turn(exchange, response)
        self.has_unresolved_rejection = False
        if response.message.content or not response.message.calls:
            self._user_conversation.append(Message.of("assistant", response.message.text))

    async def _wait_for_exchanges(self) -> None:
        """Wait until every forwarded request has completed, unless the trial can no longer be scored."""
        while self._exchange_tasks and (self.failure is None or isinstance(self.failure, LimitReached)):
            await asyncio.wait(self._exchange_tasks, return_when=asyncio.FIRST_COMPLETED)

    async def _close(self, *, is_cancelled: bool) -> None:
        try:
            await self._exit_stack.aclose()
            if not is_cancelled:
                await self._wait_for_exchanges()
        finally:
            for task in self._exchange_tasks:
                task.cancel()
            await asyncio.gather(*self._exchange_tasks, return_exceptions=True)
            self._recorder.close()
            for exchange in self._abandoned_exchanges:
                if exchange.response:
                    self._recorder.record_abandoned_response(exchange.response)

    def _get_root_cause(self, agent_error: BaseException | None) -> BaseException | None:
        """Return the error that determines the trial's status, given the one with which the agent stopped."""
        if isinstance(agent_error, RUN_STOPPING_ERRORS):
            return agent_error
        if self.failure and not isinstance(self.failure, LimitReached):
            return self.failure
        error = self.failure or agent_error
        limit = None
        if error:
            limit = error.limit if isinstance(error, LimitReached) else LimitKind.CRASH
        return self._attributor.get_pending_error(limit, self._abandoned_exchanges) or error

    def _check_limits(self, is_turn: bool) -> None:
        if self.failure:
            raise self.failure
        max_turns = self._meter.limits.turns
        if max_turns and self._meter.turns + self._turns_in_flight >= max_turns:
            # A title request after the last turn must not change the status from `completed` to `limit`.
            self._side_requests_after_last_turn += 1
            if is_turn or self._side_requests_after_last_turn > _MAX_SIDE_REQUESTS_AFTER_LAST_TURN:
                raise LimitReached(LimitKind.TURNS, f"used all {max_turns} turns")
        else:
            self._meter.check()

    def _set_failure(self, error: ThriceError | OSError) -> None:
        if self.failure is None or isinstance(error, RUN_STOPPING_ERRORS):
            logger.debug("gateway rejects all further requests after %s", type(error).__name__)
            self.failure = error
        self._failure_event.set()

    def _omit_environment_call(self, call: Called) -> Called | None:
        if any(tool.name == call.tool for tool in self._environment.tools):
            return None
        return call


def serve_without_model(
    model_name: str, socket_path: Path, on_request: Callable[[], None]
) -> AbstractAsyncContextManager[object]:
    """Return a context manager that serves the gateway's routes, but never responds to a model request.

    Args:
        model_name: The name that `/v1/models` lists.
        socket_path: The unix socket to listen on.
        on_request: Called when a model request arrives.
    """
    from thrice.runtimes.gateway._server import serve_model_api

    async def handle_request(_: AgentRequest) -> bytes:
        on_request()
        return await asyncio.Future()

    return serve_model_api(handle_request, model_name, "", socket_path)

"""Runs an agent function for one trial, and maps its exceptions to trial statuses."""

import asyncio
import inspect
import traceback
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from thrice.common import InputError, ThriceError, describe_exception, import_object
from thrice.core import (
    Called,
    InfraError,
    LimitKind,
    LimitReached,
    MessageEvent,
    ModelSettings,
    ProviderError,
    RuntimeInfo,
    TrialContext,
    UsageTracker,
)
from thrice.runtimes._import_path import extend_sys_path
from thrice.runtimes._outcomes import RUN_STOPPING_ERRORS
from thrice.runtimes._reasoning import ReasoningFilter
from thrice.runtimes._timing import DEADLINE_MARGIN_SEC
from thrice.runtimes.gateway import Gateway, describe_route
from thrice.runtimes.python._context import AgentContext, ModelConnection, validate_reply
from thrice.runtimes.python._conversation import UserConversation
from thrice.runtimes.python._event_loop import run_on_agent_loop
from thrice.runtimes.python._source_hash import hash_function_source
from thrice.runtimes.tool_server import Doors

_PROVIDER_ERROR_STATUSES = {401, 402, 403, 404, 408, 429, *range(500, 600)}
"""HTTP statuses that the content of a request does not cause."""


class PythonRuntime:
    """The `python` runtime: awaits `function(job, **options)` once per trial. Its result is the final reply.

    Args:
        function: An async function, as `file.py:name` or `package.module:name`.
        **options: Keyword arguments for the function.

    Raises:
        InputError: `function` cannot be imported, is not an async function, or does not accept `options`.
    """

    version = 1

    def __init__(self, function: str, **options: Any) -> None:
        function = str(function)
        extend_sys_path(function)
        self._function = import_object(function)
        self._options = options
        if not (inspect.iscoroutinefunction(self._function) and hasattr(self._function, "__code__")):
            raise InputError(f"{function!r} is not an async function; expected `async def agent(job): ...`")
        try:
            inspect.signature(self._function).bind(None, **options)
        except TypeError as error:
            raise InputError(f"{function!r} cannot be called as function(job, **options): {error}") from error

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        """Return the runtime's identity: the function's name, options and source hash, and the route to `model`."""
        settings = {"function": self._function.__qualname__, **self._options}
        if model:
            settings |= describe_route("chat", model)
        return RuntimeInfo(
            name="python",
            adapter_version=str(self.version),
            digest=hash_function_source(self._function),
            settings=settings,
            own_model=True,
        )

    async def run(self, trial: TrialContext) -> None:
        """Run the function for `trial`.

        Raises:
            LimitReached: The agent exceeded a limit, or the function raised an exception (the limit `crash`).
            ProviderError: A model request failed.
            InfraError: The environment failed, or another trial's function blocked the event loop.
        """
        tool_server = Doors(trial.world)

        def omit_environment_call(call: Called) -> Called | None:
            if call.tool in tool_server.called_tool_names or any(tool.name == call.tool for tool in trial.world.tools):
                return None
            return call

        async with AsyncExitStack() as stack:
            gateway = connection = None
            if trial.model:
                gateway = Gateway(trial, naming=omit_environment_call, side_requests=False)
                await stack.enter_async_context(gateway)
                connection = ModelConnection(trial.model.settings.name, gateway.url, gateway.token)
            else:
                for message in trial.world.opening:
                    trial.world.context.trace.add(MessageEvent(message=message, by="task"))
            await stack.enter_async_context(tool_server)
            reasoning_filter = gateway.reasoning_filter if gateway else ReasoningFilter()
            conversation = UserConversation(trial, tool_server, reasoning_filter)
            context = AgentContext(trial, tool_server, conversation, connection)
            agent_coroutine = run_on_agent_loop(
                lambda: self._call_function(context), trial.meter, tool_server.stop_accepting_calls
            )
            if gateway:
                outcome = await gateway.guard(agent_coroutine)
            else:
                time_limit_task = asyncio.create_task(_enforce_time_limit(trial.meter, tool_server))
                stack.callback(time_limit_task.cancel)
                outcome = await agent_coroutine
            if isinstance(outcome, BaseException):
                raise self._classify_exception(outcome, gateway)
            if isinstance(outcome, str):
                conversation.record_reply(outcome)

    async def _call_function(self, context: AgentContext) -> str | None:
        reply = await self._function(context, **self._options)
        return None if reply is None else validate_reply(reply)

    def _classify_exception(self, error: BaseException, gateway: Gateway | None) -> ThriceError:
        """Return the error that determines the trial's status, for an exception from the function.

        A function can raise `ProviderError` or `InfraError` for a failure of its own dependencies. The gateway
        attributes the failures of its requests itself, and replaces the result if the agent is not at fault.
        """
        if isinstance(error, (LimitReached, *RUN_STOPPING_ERRORS)):
            return error
        if isinstance(error, InfraError) and error.infra_cause:
            return error
        gateway_url = gateway.url if gateway else None
        sdk_errors = _find_sdk_errors(error)
        external_errors = [sdk_error for sdk_error in sdk_errors if not _is_request_to(sdk_error, gateway_url)]
        has_external_failure = any(map(_is_provider_failure, external_errors))
        has_gateway_error = len(external_errors) < len(sdk_errors) or (gateway and gateway.has_unresolved_rejection)
        if isinstance(error, ThriceError) and (has_external_failure or not has_gateway_error):
            return error
        traceback.print_exception(error)
        source_directory = Path(inspect.getfile(inspect.unwrap(self._function))).parent
        detail = describe_exception(error, source_directory)
        classified = ProviderError(detail) if has_external_failure else LimitReached(LimitKind.CRASH, detail)
        classified.__cause__ = error
        return classified


def _find_sdk_errors(error: BaseException) -> list[BaseException]:
    """Return the errors of the OpenAI and Anthropic SDKs among `error` and its causes."""
    if not _get_class_names(error).isdisjoint({"APIConnectionError", "APIStatusError"}):
        return [error]
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    sdk_errors = []
    for cause in causes:
        if cause and cause is not error:
            sdk_errors += _find_sdk_errors(cause)
    return sdk_errors


def _get_class_names(error: BaseException) -> set[str]:
    # The SDKs' classes are matched by name, because the SDKs are not dependencies of Thrice.
    return {error_type.__name__ for error_type in type(error).__mro__}


def _is_request_to(sdk_error: BaseException, base_url: str | None) -> bool:
    request_url = str(getattr(getattr(sdk_error, "request", None), "url", ""))
    return base_url is not None and urlsplit(request_url).netloc == urlsplit(base_url).netloc


def _is_provider_failure(sdk_error: BaseException) -> bool:
    """Return True if the content of the request did not cause `sdk_error`."""
    if "APIConnectionError" in _get_class_names(sdk_error):
        return True
    return getattr(sdk_error, "status_code", 0) in _PROVIDER_ERROR_STATUSES


async def _enforce_time_limit(meter: UsageTracker, tool_server: Doors) -> None:
    time_limit_sec = meter.limits.time_sec
    if not time_limit_sec:
        return
    while meter.seconds <= time_limit_sec:
        await asyncio.sleep(time_limit_sec - meter.seconds + DEADLINE_MARGIN_SEC)
    tool_server.abort_with_error(LimitReached(LimitKind.TIME, f"took more than {time_limit_sec:g} s"))

"""The `builtin` runtime and its agent loop."""

from collections.abc import Sequence

from thrice.common import InputError
from thrice.core import (
    LimitKind,
    LimitReached,
    Message,
    MessageEvent,
    Model,
    ModelResponse,
    ModelSettings,
    RuntimeInfo,
    ToolCall,
    TrialContext,
)
from thrice.runtimes._call_names import replace_invalid_call_names
from thrice.runtimes._outcomes import get_response_limit
from thrice.runtimes._timing import pause_agent_clock
from thrice.runtimes.builtin._calls import execute_calls
from thrice.runtimes.builtin._compaction import Compactor
from thrice.runtimes.builtin._context import ModelContext
from thrice.runtimes.builtin._images import ImageBudget
from thrice.runtimes.builtin._local_tools import LocalTools


class BuiltinRuntime:
    """The `builtin` runtime: queries the model and executes its tool calls, until it replies without a call."""

    version = 1

    def describe(self, model: ModelSettings | None) -> RuntimeInfo:
        """Return the runtime's identity, which does not depend on `model`."""
        return RuntimeInfo(name="builtin", adapter_version=str(self.version))

    async def run(self, trial: TrialContext) -> None:
        """Run the agent loop for `trial`.

        Raises:
            InputError: `trial.model` is None.
            LimitReached: The agent exceeded a limit.
            ProviderError: A model request failed.
        """
        if trial.model is None:
            raise InputError("the built-in loop needs a model; specify one with --model")
        await _AgentLoop(trial, trial.model).run()


class _AgentLoop:
    """The state of the loop for one attempt."""

    def __init__(self, trial: TrialContext, model: Model) -> None:
        self._model = model
        self._environment = trial.world
        self._meter = trial.meter
        self._config = trial.task.hints
        self._trace = trial.world.context.trace
        initial_messages = _add_system_prefix(self._environment.opening, model.settings.system_prefix)
        for message in initial_messages:
            self._trace.add(MessageEvent(message=message, by="task"))
        self._local_tools = LocalTools(self._config, self._environment.tools, self._trace)
        self._tools = [*self._environment.tools, *self._local_tools.specs.values()]
        self._context = ModelContext(initial_messages, self._tools)
        self._image_budget = ImageBudget(self._context, self._config, self._trace)
        self._compactor = None
        if self._config.compaction:
            self._compactor = Compactor(self._config.compaction, self._context, self._local_tools, trial, model)
        self._user_conversation = list(initial_messages)
        """The messages that the simulated user receives: no tool calls or results, and never compacted."""

    async def run(self) -> None:
        while True:
            self._meter.check()
            message = await self._generate_message()
            if message.calls:
                new_messages = await execute_calls(
                    message.calls, self._execute_call, self._meter, parallel=self._config.parallel_calls
                )
            else:
                user_message = await self._get_user_message()
                if user_message is None:
                    return
                new_messages = [user_message]
            self._context.turns += new_messages
            self._image_budget.enforce_limits(new_messages)

    async def _generate_message(self) -> Message:
        """Get the agent's next message, record it and append it to the context."""
        response = await self._query_model()
        message = response.message
        self._trace.add(MessageEvent.from_response(response))
        limit_error = get_response_limit(response)
        if limit_error:
            raise limit_error
        self._context.add_response(replace_invalid_call_names(message, self._tools), response.usage)
        if message.content or not message.calls:
            self._user_conversation.append(Message.of("assistant", message.text))
        return message

    async def _query_model(self) -> ModelResponse:
        """Send the context to the model. After a context overflow, compact it and retry if possible."""
        if self._compactor:
            await self._compactor.compact_if_needed()
        while True:
            request = self._model.complete(self._context.messages, self._tools, temperature=self._config.temperature)
            try:
                return await self._meter.charge(request)
            except LimitReached as error:
                if error.limit is not LimitKind.CONTEXT or self._compactor is None:
                    raise
                if not await self._compactor.recover_from_overflow():
                    raise

    async def _execute_call(self, call: ToolCall) -> Message:
        if call.name in self._local_tools.specs:
            return self._local_tools.execute_call(call)
        call_event = await self._environment.call(call)
        return call_event.to_message()

    async def _get_user_message(self) -> Message | None:
        with pause_agent_clock(self._meter):
            user_message = await self._environment.respond(self._user_conversation)
        if user_message:
            self._user_conversation.append(user_message)
        return user_message


def _add_system_prefix(messages: Sequence[Message], prefix: str | None) -> list[Message]:
    if not prefix:
        return list(messages)
    if messages and messages[0].role == "system":
        return [Message.of("system", f"{prefix}\n\n{messages[0].text}"), *messages[1:]]
    return [Message.of("system", prefix), *messages]

"""Sends the model requests of a run to their endpoints, with their API keys and within the budget."""

import asyncio
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from thrice.common import InputError, ThriceError
from thrice.core import Blobs, Misconfigured, Model, ModelResponse, ModelSettings, OutageError, StopReason, Usage
from thrice.execution import ModelRequest, ModelRole
from thrice.models import Client, Endpoints, estimate_tokens, has_price
from thrice.run._budget import Budget, RunStoppedError
from thrice.run._endpoints import get_api_key
from thrice.run._observer import Observer
from thrice.run._settings import Settings


@dataclass(eq=False, slots=True)
class TrialAccount:
    """The model usage of the trials that one asyncio `task` runs and grades."""

    trial_id: int
    task: asyncio.Task[object]
    on_usage: Callable[[Usage], None] | None = None
    total_usage: Usage = field(default_factory=Usage)
    agent_usage: Usage = field(default_factory=Usage)
    user_usage: Usage = field(default_factory=Usage)
    request_count: int = 0

    def start_attempt(self) -> None:
        """Reset the fields that cover one attempt, which are all except `total_usage`."""
        self.agent_usage, self.user_usage, self.request_count = Usage(), Usage(), 0

    def add_usage(self, role: ModelRole, usage: Usage) -> None:
        self.total_usage += usage
        if role == "user":
            self.user_usage += usage
        elif role != "judge":
            self.agent_usage += usage
        if self.on_usage:
            self.on_usage(usage)


_current_account: ContextVar[TrialAccount] = ContextVar("current_account")


def get_models_by_role(settings: Settings) -> dict[ModelRole, ModelSettings]:
    models: dict[ModelRole, ModelSettings] = dict(enumerate(settings.models))
    if settings.judge:
        models["judge"] = settings.judge
    if settings.user:
        models["user"] = settings.user
    return models


def validate_models(settings: Settings) -> None:
    """Raise `InputError` if an API key is missing, or if `max_cost` is set and a model has no price."""
    for model in get_models_by_role(settings).values():
        get_api_key(model)
        if settings.max_cost and not has_price(model):
            raise InputError(f"a cost limit needs prices: set `price` for model {model.name!r}, or use --max-tokens")


class ModelRouter:
    """Routes each request to the endpoint of its role, and detects the errors that must stop the run."""

    def __init__(self, settings: Settings, endpoints: Endpoints, blobs: Blobs, observer: Observer) -> None:
        self._observer = observer
        self._endpoints = endpoints
        endpoints.on_notice = observer.on_notice
        self._trial_ids = itertools.count()
        self._accounts: dict[int, TrialAccount] = {}
        self._unavailable_roles: set[ModelRole] = set()
        self.budget = Budget(settings, lambda: endpoints.spent) if settings.max_cost or settings.max_tokens else None
        self.stop_error: RunStoppedError | None = None
        """Set when no further trial may start. A trial in flight continues until it needs a request that cannot be
        sent, because an interrupted trial has to be sampled again."""
        self._sending_tasks: set[asyncio.Task[object]] = set()
        models = get_models_by_role(settings)
        self._model_names = {role: model.label or model.name for role, model in models.items()}
        self._role_endpoints = {role: endpoints.open(model, get_api_key(model)) for role, model in models.items()}
        self.fatal_error: asyncio.Future[ThriceError] = asyncio.get_running_loop().create_future()
        """Resolves if an agent's or the simulated user's model is misconfigured."""
        self.responsive_roles: set[ModelRole] = set()
        """The roles whose endpoint has returned at least one response."""
        self.judge: Model | None = Client(settings.judge, self._send_judge_request, blobs) if settings.judge else None

    @property
    def total_usage(self) -> Usage:
        return self._endpoints.spent

    @contextmanager
    def open_account(self, on_usage: Callable[[Usage], None] | None = None) -> Iterator[TrialAccount]:
        """Open an account for the current task, which is cancelled if a stop prevents one of its requests.

        The account covers the task's judge requests, and the workers' requests that have its `trial_id`.
        """
        task = asyncio.current_task()
        assert task is not None
        account = TrialAccount(next(self._trial_ids), task, on_usage)
        self._accounts[account.trial_id] = account
        try:
            with _current_account.set(account):
                yield account
        finally:
            del self._accounts[account.trial_id]

    async def relay_request(self, request: ModelRequest) -> ModelResponse:
        """Send a worker's request. This is the run's `ModelRelay`."""
        account = self._accounts.get(request.trial_id)
        if account is None:
            # The trial has been interrupted, and its worker has not yet received the cancellation.
            return await _wait_for_cancellation()
        account.request_count += 1
        try:
            response = await self._send_request(request.role, request.trial_id, request.body, account)
        except Misconfigured as error:
            self._abort_run(Misconfigured(f"simulated user: {error}") if request.role == "user" else error)
            # An agent that received the error could catch it, and its attempt would then be scored.
            return await _wait_for_cancellation()
        self.responsive_roles.add(request.role)
        return response

    async def _send_judge_request(self, body: bytes) -> ModelResponse:
        return await self._send_request("judge", 0, body, _current_account.get())

    async def _send_request(self, role: ModelRole, priority: int, body: bytes, account: TrialAccount) -> ModelResponse:
        if self.fatal_error.done():
            return await _wait_for_cancellation()
        if role not in self._unavailable_roles:
            current_task = asyncio.current_task()
            assert current_task is not None
            self._sending_tasks.add(current_task)
            try:
                response = await self._send_within_budget(role, priority, body)
            except OutageError as error:
                if role == "judge":
                    # The agents do not depend on the judge, and `thrice grade` completes their trials later.
                    raise
                self._unavailable_roles.add(role)
                self.stop_error = self.stop_error or RunStoppedError(StopReason.OUTAGE, str(error).rstrip("."))
            except RunStoppedError as error:
                self.stop_error = self.stop_error or error
            else:
                account.add_usage(role, response.usage)
                self._observer.on_model_response(self._model_names[role], response)
                return response
            finally:
                self._sending_tasks.remove(current_task)
        account.task.cancel()
        return await _wait_for_cancellation()

    async def _send_within_budget(self, role: ModelRole, priority: int, body: bytes) -> ModelResponse:
        endpoint = self._role_endpoints[role]
        if self.budget is None:
            return await endpoint.send(body, priority=priority)
        size = estimate_tokens(body)
        async with self.budget.reserve_request(role, size):
            response = await endpoint.send(body, priority=priority)
            self.budget.record_response(role, size, response.usage)
        return response

    def _abort_run(self, error: ThriceError) -> None:
        if not self.fatal_error.done():
            self.fatal_error.set_result(error)
            # Cancel immediately, or queued requests would be sent during the shutdown.
            for task in self._sending_tasks:
                task.cancel()


async def _wait_for_cancellation() -> ModelResponse:
    """Wait until the current task is cancelled. It never returns."""
    while True:
        await asyncio.Event().wait()

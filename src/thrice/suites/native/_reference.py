"""Reference solutions, which call an environment's tools as an agent would."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

import msgspec
from pydantic import Field, model_validator

from thrice.common import StrictModel, import_object
from thrice.core import Called, Environment, Json, Message, ToolCall
from thrice.grading.checks import get_by_path

_MAX_CALL_ATTEMPTS = 25
_TRANSIENT_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
_PLACEHOLDER = re.compile(r"\$\{(\w+)((?:\.[^{}]*)?)\}")

PythonReference = Annotated[str, Field(pattern=r"^.+\.py:\w+$")]


class VerificationCall(StrictModel):
    """A tool call that reads the state after a write timed out."""

    call: str
    """The tool's name."""
    arguments: Json = Field(default={}, alias="with")


class SolutionStep(StrictModel):
    """A tool call, which is retried while injected faults fail it, or a message to the task's user."""

    call: str | None = None
    """The tool's name."""
    arguments: Json = Field(default={}, alias="with")
    """In any string, `${name.path}` is replaced with part of an earlier result."""
    on_timeout: VerificationCall | None = None
    """The call that shows whether a write which timed out took effect. Its result replaces the step's."""
    say: str | None = None
    """A message to the task's user, whose answer is the result."""
    name: str | None = Field(default=None, alias="as", pattern=r"^\w+$")
    """The name by which later steps and the reply refer to the result."""

    @model_validator(mode="after")
    def _validate_action(self) -> SolutionStep:
        if (self.call is None) == (self.say is None):
            raise ValueError("a step must set exactly one of `call` and `say`")
        if self.say is not None and (self.arguments or self.on_timeout):
            raise ValueError("`with` and `on_timeout` require `call`, and cannot be used with `say`")
        return self


class DeclarativeSolution(StrictModel):
    """A declarative solution. Calling it with an environment executes the steps and returns the final reply."""

    steps: list[SolutionStep] = []
    reply: str

    async def __call__(self, environment: Environment) -> str:
        results: Json = {}
        try:
            for step in self.steps:
                result = await _execute_step(step, environment, results)
                if step.name:
                    results[step.name] = result
            return _format_value(_substitute_placeholders(self.reply, results))
        except _PlaceholderError as error:
            return f"The reference solution stopped: an earlier result has no {error}."


@dataclass(frozen=True)
class PythonSolution:
    """A solution of the form `async def solve(world) -> str`, which is imported on its first call."""

    import_path: str
    directory: Path

    async def __call__(self, environment: Environment) -> str:
        reply = await import_object(self.import_path, self.directory)(environment)
        if not isinstance(reply, str):
            raise TypeError(f"{self.import_path} must return the final reply as a str, got {reply!r}")
        return reply


class _PlaceholderError(Exception):
    """A placeholder refers to a path that is not in the earlier result."""


async def use_tool(environment: Environment, tool: str, /, **arguments: Any) -> Called:
    """Call a tool, with up to 25 attempts while injected faults or transient errors fail the call.

    A write that took effect before it timed out is not retried.

    Args:
        environment: The argument that the solution received.
        tool: The tool's name.
        **arguments: The tool's arguments.

    Returns:
        The event of the last attempt, whether or not it succeeded.
    """
    return await _call_with_retries(environment, tool, arguments, retry_on_timeout=True)


async def _call_with_retries(environment: Environment, tool: str, arguments: Json, *, retry_on_timeout: bool) -> Called:
    for _ in range(_MAX_CALL_ATTEMPTS):
        event = await environment.call(ToolCall(id="reference", name=tool, arguments=arguments))
        if event.status == HTTPStatus.GATEWAY_TIMEOUT:
            if event.changes or not retry_on_timeout:
                break
        elif event.ok or not (event.fault or event.status in _TRANSIENT_STATUSES):
            break
    return event


async def _execute_step(step: SolutionStep, environment: Environment, results: Json) -> Any:
    if step.call is None:
        text = _format_value(_substitute_placeholders(step.say, results))
        answer = await environment.respond([Message.of("assistant", text)])
        return answer.text if answer else None
    arguments = _substitute_placeholders(step.arguments, results)
    event = await _call_with_retries(environment, step.call, arguments, retry_on_timeout=step.on_timeout is None)
    if step.on_timeout and event.status == HTTPStatus.GATEWAY_TIMEOUT:
        arguments = _substitute_placeholders(step.on_timeout.arguments, results)
        event = await use_tool(environment, step.on_timeout.call, **arguments)
    return event.output


def _substitute_placeholders(value: Any, results: Json) -> Any:
    """Replace the placeholders in `value` recursively.

    A string that is exactly one placeholder takes the type of the result. A placeholder whose name is not in
    `results`, such as `${HOME}`, is left unchanged.
    """
    if isinstance(value, dict):
        return {key: _substitute_placeholders(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [_substitute_placeholders(item, results) for item in value]
    if not isinstance(value, str):
        return value
    if placeholder := _PLACEHOLDER.fullmatch(value):
        return _resolve_placeholder(placeholder, results)
    return _PLACEHOLDER.sub(lambda match: _format_value(_resolve_placeholder(match, results)), value)


def _resolve_placeholder(placeholder: re.Match[str], results: Json) -> Any:
    name, subpath = placeholder.groups()
    if name not in results:
        return placeholder[0]
    value = get_by_path(results, name + subpath)
    if value is None:
        raise _PlaceholderError(name + subpath)
    return value


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()

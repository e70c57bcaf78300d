"""The flags for the agent's model, which `run`, `doctor` and `new` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any

import typer


def _create_option(flag: str, metavar: str | None, help_text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help_text, show_default=False)


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """The values of the flags; None for a flag that was not passed. Fields are named as in `ModelSettings`."""

    names: Annotated[
        list[str] | None,
        _create_option("--model", "NAME", "The agent's model: PROVIDER/NAME, or its name at --base-url. Repeatable."),
    ] = None
    base_url: Annotated[
        str | None, _create_option("--base-url", "URL", "The model's endpoint. The API key is OPENAI_API_KEY.")
    ] = None
    provider: Annotated[
        str | None, _create_option("--provider", "NAME", "The provider, such as vllm. The name then has no prefix.")
    ] = None
    format: Annotated[
        str | None, _create_option("--api", "FORMAT", "chat, responses or anthropic. Default: the provider's, or chat.")
    ] = None
    stream: Annotated[
        bool | None, _create_option("--stream/--no-stream", None, "Request streamed responses. Default: by provider.")
    ] = None
    api_key_env: Annotated[
        str | None, _create_option("--api-key-env", "VARIABLE", "The environment variable that holds the API key.")
    ] = None
    headers: Annotated[
        list[str] | None, _create_option("--header", "NAME=VALUE", "An HTTP header for every request. Repeatable.")
    ] = None
    header_env: Annotated[
        list[str] | None,
        _create_option("--header-env", "NAME=VARIABLE", "A header whose value is in an environment variable."),
    ] = None
    reasoning_effort: Annotated[
        str | None, _create_option("--reasoning-effort", "LEVEL", "How much the model reasons, such as low or high.")
    ] = None
    temperature: Annotated[float | None, _create_option("--temperature", "T", "The sampling temperature.")] = None
    max_output_tokens: Annotated[
        int | None, _create_option("--max-output-tokens", "N", "The output limit of one response.")
    ] = None
    context_window: Annotated[
        int | None, _create_option("--context-window", "N", "The model's context window in tokens.")
    ] = None
    extra_body: Annotated[
        list[str] | None, _create_option("--extra-body", "NAME=VALUE", "A field for every request. Repeatable.")
    ] = None
    price: Annotated[
        str | None,
        _create_option("--price", "IN,OUT[,READ[,WRITE]]", "US dollars per million input, output and cached tokens."),
    ] = None
    max_in_flight: Annotated[
        int | None, _create_option("--max-in-flight", "N", "Concurrent requests. Default: adaptive.")
    ] = None
    requests_per_minute: Annotated[
        float | None, _create_option("--requests-per-minute", "N", "The rate limit for requests.")
    ] = None
    tokens_per_minute: Annotated[
        float | None, _create_option("--tokens-per-minute", "N", "The rate limit for tokens.")
    ] = None
    timeout_sec: Annotated[
        float | None, _create_option("--request-timeout", "SECONDS", "The timeout of one request. Default: 600.")
    ] = None
    retries: Annotated[int | None, _create_option("--retries", "N", "Retries of a failed request. Default: 5.")] = None
    outage_timeout_sec: Annotated[
        float | None,
        _create_option("--outage-timeout", "SECONDS", "How long to wait for any endpoint that is down. Default: 900."),
    ] = None


def add_model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the `model_flags` parameter of `command` with one option for each field of `ModelFlags`."""
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        if parameter.name != "model_flags":
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        for flag in fields(ModelFlags):
            parameters.append(inspect.Parameter(flag.name, parameter.KEYWORD_ONLY, default=None, annotation=flag.type))

    def run_command(**arguments: Any) -> None:
        flag_values = {flag.name: arguments.pop(flag.name) for flag in fields(ModelFlags)}
        command(model_flags=ModelFlags(**flag_values), **arguments)

    run_command.__doc__ = command.__doc__
    # Typer reads both the signature and the annotations.
    run_command.__dict__["__signature__"] = inspect.Signature(parameters)
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command

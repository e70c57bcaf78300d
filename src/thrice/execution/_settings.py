"""The settings that worker processes need. `thrice.run.Settings` adds those of the coordinator."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, field_validator, model_validator

from thrice.common import (
    InputError,
    StrictModel,
    find_redacted_paths,
    find_secrets,
    format_validation_error,
    parse_value,
    redact_settings,
)
from thrice.core import Json, Limits, ModelSettings, SandboxSettings


class RuntimeSettings(StrictModel):
    """A runtime; every other key is one of its options. As a string: `name` or `name,option=value,...`."""

    model_config = ConfigDict(extra="allow")

    name: str
    label: str | None = None
    """The name in reports, to distinguish runs of one runtime with different options."""

    @model_validator(mode="before")
    @classmethod
    def _parse_string(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        name, *options = value.split(",")
        return {"name": name, **parse_options(options)}


class ExecutionSettings(StrictModel):
    """The settings for loading a suite, running its attempts and grading them."""

    suite: str = "starter"
    """The name of a bundled suite, or a directory."""
    select: list[str] = []
    """Globs over task ids. Default: every task."""
    options: dict[str, Any] = {}
    """Options of the suite's adapter."""
    repair: bool = False
    """Apply the audit's safe repairs to the tasks, in memory. This changes the suite's hash."""
    models: list[ModelSettings] = []
    runtimes: list[RuntimeSettings] = []
    """Each runs with each model. Default: `builtin`, or the scripted baselines if there is no model."""
    judge: ModelSettings | None = None
    user: ModelSettings | None = None
    """The model for simulated users. Default: the judge."""
    trials: PositiveInt = Field(default=3, le=1000)
    seed: int = 0
    limits: Limits = Limits()
    """The limits that are set here override those of the tasks."""
    sandbox: SandboxSettings = SandboxSettings()
    allow_network: bool = False
    """Allow tasks that request network access or live-web services."""
    pass_env: list[str] = []
    """Environment variables that are passed to the suite's code and to installed agents."""
    grader_timeout_sec: PositiveFloat = 120
    out: Path | None = None
    """The run directory. An existing run is resumed. Default: a new directory under `runs/`."""

    @field_validator("suite", mode="before")
    @classmethod
    def _convert_path(cls, value: Any) -> Any:
        return str(value.absolute()) if isinstance(value, Path) else value

    @field_validator("sandbox", mode="before")
    @classmethod
    def _parse_sandbox_kind(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value

    @field_validator("select", "models", "runtimes", "pass_env", mode="before")
    @classmethod
    def _wrap_in_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict | StrictModel) else value

    @classmethod
    def from_fields(cls, **fields: Any) -> Self:
        """Validate `fields`. Raises `InputError`."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            # No cause: pydantic's message quotes input values, which can include an API key.
            raise format_validation_error(error) from None

    def with_changes(self, **fields: Any) -> Self:
        """Return a validated copy in which `fields` replace the current values. Raises `InputError`."""
        current_fields = {name: getattr(self, name) for name in self.model_fields_set}
        return self.from_fields(**current_fields | fields)

    def dump_without_keys(self) -> Json:
        """Return the settings as they are stored: as JSON, without API keys, and with other secrets redacted."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        for name in fields.keys() & {"options", "runtimes"}:
            fields[name] = redact_settings(fields[name])
        return fields

    def dump_for_workers(self) -> Json:
        """Return the fields of `ExecutionSettings` as JSON, without the models' API keys and other secrets."""
        return self.model_dump(mode="json", include=set(ExecutionSettings.model_fields), exclude_defaults=True)

    def find_worker_secrets(self) -> dict[str, str]:
        """Return the secrets that workers on this machine get, from `pass_env` and from suite and runtime options."""
        secrets = find_secrets({name: os.environ.get(name, "") for name in sorted(self.pass_env)}, "")
        secrets |= find_secrets(self.options, "options")
        return secrets | find_secrets([runtime.model_extra for runtime in self.runtimes], "runtimes")

    def find_model_secrets(self) -> dict[str, str]:
        """Return the secrets in the `extra_body` and `headers` of all models, which only the coordinator has."""
        models = {f"models.{index}": model for index, model in enumerate(self.models)}
        secrets: dict[str, str] = {}
        for role, model in {**models, "judge": self.judge, "user": self.user}.items():
            if model:
                secrets |= {f"{role}.{path}": secret for path, secret in model.find_secrets().items()}
        return secrets

    @property
    def has_redacted_options(self) -> bool:
        """Whether an option of the suite is a placeholder, as in settings that were read from a stored run."""
        return bool(find_redacted_paths(self.options, "options"))

    def require_unredacted_options(self, *, with_runtimes: bool) -> None:
        """Raise `InputError` if an option of the suite, or with `with_runtimes` of a runtime, is a placeholder."""
        paths = find_redacted_paths(self.options, "options")
        if with_runtimes:
            paths += find_redacted_paths([runtime.model_extra for runtime in self.runtimes], "runtimes")
        if paths:
            raise InputError(
                f"the run does not store the secret in {', '.join(paths)}; pass a file that sets it with --config FILE"
            )


def parse_options(pairs: list[str]) -> dict[str, Any]:
    """Parse `name=value` pairs from a command line. Values are YAML: `true`, `3`, `[a, b]`. Raises `InputError`."""
    options = {}
    for pair in pairs:
        name, separator, value = pair.partition("=")
        if not separator:
            raise InputError(f"expected name=value, not {pair!r}")
        options[name.strip()] = parse_value(value)
    return options

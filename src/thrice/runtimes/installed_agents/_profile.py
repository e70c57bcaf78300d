"""The profile format, which describes a bundled or user-defined installed agent."""

import os
import re
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PositiveInt, ValidationError, model_validator

from thrice.common import InputError, StrictModel, YamlFile, format_unknown_name, format_validation_error
from thrice.core import Json, Modality, WireFormat
from thrice.runtimes.installed_agents._template import (
    SETUP_PLACEHOLDERS,
    TURN_PLACEHOLDERS,
    find_placeholders,
    validate_placeholders,
)

_BUNDLED_PROFILES_DIRECTORY = Path(__file__).with_name("profiles")
_PATH_KEYS = ("program", "interpreter")
_PROMPT_ARGUMENT_PATTERN = re.compile(r"(--?[\w-]+=)?\$(prompt|\{prompt\})")


def _convert_scalar_to_string(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


def _create_placeholder_validator(allowed_names: frozenset[str]) -> AfterValidator:
    def validate_template(template: Any) -> Any:
        validate_placeholders(template, allowed_names)
        return template

    return AfterValidator(validate_template)


def _validate_prompt_argument(argument: str) -> str:
    if "prompt" in find_placeholders(argument) and not _PROMPT_ARGUMENT_PATTERN.fullmatch(argument):
        raise ValueError("$prompt must be a whole argument, or follow `--flag=`, so that no shell can evaluate it")
    return argument


def _validate_relative_path(path: str) -> str:
    if not PurePosixPath(path).name or path.startswith(("/", "~")) or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path!r} must be a relative path without `..`")
    return path


SetupTemplate = Annotated[
    str, BeforeValidator(_convert_scalar_to_string), _create_placeholder_validator(SETUP_PLACEHOLDERS)
]
TurnTemplate = Annotated[
    str,
    BeforeValidator(_convert_scalar_to_string),
    _create_placeholder_validator(TURN_PLACEHOLDERS),
    AfterValidator(_validate_prompt_argument),
]
ImageTemplate = Annotated[str, _create_placeholder_validator(frozenset({"image"}))]
FileTemplate = Annotated[str | dict[str, JsonValue], _create_placeholder_validator(SETUP_PLACEHOLDERS)]
HomeRelativePath = Annotated[str, AfterValidator(_validate_relative_path)]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


class ToolMapping(StrictModel):
    """The canonical name and argument names under which one of the agent's own tools is recorded."""

    name: str
    rename: dict[str, str] = {}
    """From the agent's argument name to the canonical one."""
    patch: str | None = None
    """The argument that contains an `apply_patch` text. The files in the patch are recorded as `path` and `paths`."""


class DaemonConfig(StrictModel):
    """A background server of the agent, which some surfaces require."""

    surfaces: list[str]
    """The daemon starts only for a task that requires one of these."""
    start: list[SetupTemplate]
    ready_url: str
    """A URL inside the sandbox that returns status 200 once the daemon is ready."""
    arguments: list[TurnTemplate]
    """The arguments for every turn while the daemon runs. They replace the profile's `arguments` and `resume`."""


class AgentProfile(StrictModel):
    """The specification of how to run one installed agent."""

    name: str = Field(default="command", min_length=1)
    extends: str | None = None
    """A bundled profile to inherit from. Mappings are merged, null removes a key, and other values override."""
    program: str = Field(min_length=1)
    """A name on `PATH`, or a path with a slash, relative to the profile file."""
    interpreter: str | None = None
    """The executable for `#!/usr/bin/env NAME`. Default: NAME in the program's directory, or on `PATH`."""
    mounts: dict[Annotated[str, Field(pattern="^/.")], str] = {}
    """Other files that the program needs, which are mounted read-only and hashed. Entries of a list keep their host
    paths. A mapping goes from a sandbox path to a host path with a slash, or to a name on `PATH`."""
    version: Annotated[str, BeforeValidator(_convert_scalar_to_string)] = ""
    """Default: the version of the program's npm package."""
    install: str = ""
    """The install command, which is shown if the program is missing."""
    protocol: Literal["cli", "acp"] = "cli"
    format: WireFormat = "chat"
    """The wire format of the program's model requests."""
    arguments: list[TurnTemplate] = []
    """The arguments for the first turn. Without `$prompt` or `$prompt_file`, the prompt is written to stdin."""
    resume: list[TurnTemplate] | None = None
    """The arguments for each later turn. If None, tasks with a simulated user are skipped."""
    attach: list[ImageTemplate] | ImageTemplate | None = None
    """The arguments, or a prompt line, to add for each attached `$image`. If None, such tasks are skipped."""
    image_folder: HomeRelativePath = "attachments"
    """The directory for attached images, relative to the home directory."""
    env: dict[VariableName, SetupTemplate] = {}
    pass_env: list[VariableName] = []
    """Environment variables to copy from Thrice's process. The run's `pass_env` must also list them."""
    files: dict[HomeRelativePath, FileTemplate] = {}
    """Files to write to the home directory. A mapping is encoded as JSON, or as TOML if the name ends in .toml."""
    own_tools: bool = False
    """Whether the agent's own shell and file tools replace the task's. Implied if `uses_tool_server` is False."""
    tools: dict[str, ToolMapping] = {}
    failure: re.Pattern[str] | None = None
    """Matches the start of the result of a failed call to one of the agent's own tools."""
    side_requests: bool = False
    """Whether a request that offers no tools, such as one for a title, is excluded from the turn count."""
    reply: Literal["model", "stdout"] = "model"
    """The source of the agent's reply: the model's last message, or the program's stdout."""
    litter: list[Annotated[str, Field(pattern="^[^/]+$")]] = []
    """Globs for files that the program creates in the workspace root. Matches are removed, unless the task has them."""
    surfaces: list[str] = []
    daemon: DaemonConfig | None = None
    modalities: list[Modality] = ["image"]
    memory_mb: PositiveInt = 256

    @model_validator(mode="after")
    def _validate_acp_arguments(self) -> Self:
        if self.protocol == "acp" and find_placeholders(self.arguments) - SETUP_PLACEHOLDERS:
            raise ValueError("with `protocol: acp` the prompt is sent over ACP; remove it from `arguments`")
        return self

    @cached_property
    def placeholders(self) -> set[str]:
        """The names of the placeholders that the profile uses, other than `$image`."""
        return find_placeholders(self.model_dump(include={"arguments", "resume", "env", "files", "daemon"}))

    @property
    def uses_tool_server(self) -> bool:
        """Whether the profile passes an address of the tool server to the program."""
        return not self.placeholders.isdisjoint({"mcp_url", "mcp_stdio", "tools_url"})


def load_profile(file: Path | None, options: Json) -> AgentProfile:
    """Merge `options` over the profile in `file`, and that over the bundled profile that it extends.

    Raises:
        InputError: The file cannot be read, or the merged profile is invalid.
    """
    yaml_file = YamlFile.read(file) if file else None
    fields: Json = {}
    if yaml_file:
        if not isinstance(yaml_file.data, dict):
            # Raises the standard error for a file that is empty or is not a mapping.
            yaml_file.parse(AgentProfile)
        fields = {"name": yaml_file.path.stem, **_resolve_paths(yaml_file.data, yaml_file.path.parent)}
    base_name = (fields | options).get("extends")
    if base_name is not None:
        bundled_names = [path.stem for path in _BUNDLED_PROFILES_DIRECTORY.glob("*.yaml")]
        if base_name not in bundled_names:
            message = format_unknown_name("profile", base_name, bundled_names)
            raise yaml_file.build_error(["extends"], message) if yaml_file else InputError(message)
        base_fields = YamlFile.read(_BUNDLED_PROFILES_DIRECTORY / f"{base_name}.yaml").data
        fields = _merge_fields({"name": base_name, **base_fields}, fields)
    try:
        return AgentProfile.model_validate(_merge_fields(fields, _resolve_paths(options, Path())))
    except ValidationError as error:
        only_options_are_invalid = all(detail["loc"] and detail["loc"][0] in options for detail in error.errors())
        if yaml_file and not only_options_are_invalid:
            raise yaml_file.convert_validation_error(error) from error
        raise format_validation_error(error) from error


def _resolve_paths(fields: Json, base_directory: Path) -> Json:
    """Return a copy of `fields` in which host paths are absolute, and a list of `mounts` is a mapping."""

    def resolve_path(value: Any) -> Any:
        if isinstance(value, Path) or (isinstance(value, str) and "/" in value):
            return os.path.normpath((base_directory / Path(value).expanduser()).absolute())
        return value

    resolved_fields = dict(fields)
    for key in _PATH_KEYS:
        if key in fields:
            resolved_fields[key] = resolve_path(fields[key])
    mounts = fields.get("mounts")
    if isinstance(mounts, list) and all(isinstance(path, str | Path) for path in mounts):
        host_paths = [resolve_path(Path(path)) for path in mounts]
        resolved_fields["mounts"] = {host_path: host_path for host_path in host_paths}
    elif isinstance(mounts, dict):
        resolved_fields["mounts"] = {sandbox_path: resolve_path(source) for sandbox_path, source in mounts.items()}
    return resolved_fields


def _merge_fields(base: Json, overrides: Json) -> Json:
    """Merge `overrides` into a copy of `base`, recursively. A key of `base` whose merged value is None is removed."""
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge_fields(base[key], value)
        else:
            merged[key] = value
    return {key: value for key, value in merged.items() if value is not None or key not in base}

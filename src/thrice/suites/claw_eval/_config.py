"""Converts a Claw-Eval config file to run settings."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from thrice.common import StrictModel, YamlFile
from thrice.core import Json, ModelSettings

_VARIABLE_PATTERN = re.compile(r"\s*\$\{(\w+)\}\s*")
_OPENROUTER_URL = "https://openrouter.ai/api/v1"
_OPENAI_URL = "https://api.openai.com/v1"
_MEBIBYTES_PER_UNIT = {"b": 2**-20, "k": 2**-10, "m": 1, "g": 2**10}


class _EndpointSection(StrictModel):
    model_config = ConfigDict(protected_namespaces=(), coerce_numbers_to_str=True)

    api_key: str | None = None
    base_url: str | None = _OPENROUTER_URL
    model_id: str = "google/gemini-3-flash-preview"


class _JudgeSection(_EndpointSection):
    enabled: bool = True


class _AgentSection(_EndpointSection):
    base_url: str | None = None
    model_id: str = "anthropic/claude-opus-4-6"
    input_modalities: list[Literal["text", "image", "audio", "video"]] | None = None
    system_prompt_prefix: str | None = None
    extra_body: dict[str, Any] | None = None
    context_window: PositiveInt | None = None


class _SandboxSection(BaseModel):
    """Other keys configure the published harness's container server, and are ignored."""

    model_config = ConfigDict(defer_build=True)

    enabled: bool | None = None
    image: str | None = None
    memory_limit: Annotated[str, Field(pattern=r"(?i)^\d+(\.\d+)?[bkmg]b?$")] | None = None
    cpu_limit: PositiveFloat | None = None


class _ClawEvalConfig(StrictModel):
    model: _AgentSection | None = None
    judge: _JudgeSection | None = None
    user_agent_model: _EndpointSection | None = None
    sandbox: _SandboxSection | None = None
    prompt: dict[str, Any] | None = None
    media: dict[str, Any] | None = None
    defaults: dict[str, Any] | None = None
    """Default directories. Ignored, because Thrice takes them from its command line."""


def convert_config(path: Path) -> Json | None:
    """Return the run settings in `path`, or None if the file is not in Claw-Eval's format."""
    file = YamlFile.read(path, foreign=True)
    if not _is_claw_eval_config(file.data):
        return None
    config = YamlFile(path, file.text, _expand_variables(file, file.data, ())).parse(_ClawEvalConfig)
    settings: Json = {}
    if config.model:
        settings["models"] = [_convert_agent_section(file, config.model)]
    if config.judge and config.judge.enabled:
        settings["judge"] = _convert_endpoint_section(file, "judge", config.judge)
    if config.user_agent_model:
        settings["user"] = _convert_endpoint_section(file, "user_agent_model", config.user_agent_model)
    if config.sandbox:
        settings["sandbox"] = _convert_sandbox_section(config.sandbox)
    options = config.model_dump(mode="json", include={"prompt", "media"}, exclude_none=True)
    if options:
        settings["options"] = options
    return settings


def _is_claw_eval_config(data: Any) -> bool:
    if not isinstance(data, dict) or data.keys() & {"models", "suite"}:
        return False
    for name, section in data.items():
        # Only Thrice's own format has sections with a `name` key.
        if not isinstance(section, dict) or "name" in section:
            continue
        if name in ("model", "user_agent_model", "prompt", "media", "defaults"):
            return True
        if "model_id" in section or "enabled" in section:
            return True
    return False


def _expand_variables(file: YamlFile, value: Any, key_path: tuple[str | int, ...]) -> Any:
    """Replace each `${NAME}` with its value, except under `api_key`, so that the key is never stored."""
    if isinstance(value, dict):
        return {
            key: item if key == "api_key" else _expand_variables(file, item, (*key_path, key))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_expand_variables(file, item, (*key_path, index)) for index, item in enumerate(value)]
    match = _VARIABLE_PATTERN.fullmatch(value) if isinstance(value, str) else None
    if match is None:
        return value
    if match[1] not in os.environ:
        raise file.build_error(key_path, f"the environment variable {match[1]} is not set")
    return os.environ[match[1]]


def _convert_agent_section(file: YamlFile, section: _AgentSection) -> Json:
    if section.api_key and not section.base_url:
        # Bind the key to the URL that the published harness would send it to.
        section = section.model_copy(update={"base_url": os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL})
    modalities = None
    if section.input_modalities is not None:
        modalities = [modality for modality in section.input_modalities if modality != "text"]
    return _convert_endpoint_section(
        file,
        "model",
        section,
        modalities=modalities,
        system_prefix=section.system_prompt_prefix,
        extra_body=section.extra_body,
        context_window=section.context_window,
    )


def _convert_endpoint_section(file: YamlFile, name: str, section: _EndpointSection, **extra_fields: Any) -> Json:
    fields = {"name": section.model_id, "base_url": section.base_url}
    if section.api_key:
        match = _VARIABLE_PATTERN.fullmatch(section.api_key)
        if match:
            fields["api_key_env"] = match[1]
        elif "${" in section.api_key:
            raise file.build_error([name, "api_key"], "expected a literal key, or exactly ${NAME}")
        else:
            fields["api_key"] = section.api_key
    settings = {key: value for key, value in (fields | extra_fields).items() if value is not None}
    try:
        ModelSettings.model_validate(settings)
    except ValidationError as error:
        # Suppress the cause: a ValidationError contains its input, which can include the API key.
        raise file.convert_validation_error(error, [name]) from None
    return settings


def _convert_sandbox_section(section: _SandboxSection) -> Json:
    if section.enabled is False:
        return {"kind": "none"}
    settings: Json = {"kind": "docker", "image": section.image} if section.image else {}
    match = re.match(r"([\d.]+)(.)", (section.memory_limit or "").lower())
    if match:
        amount, unit = match.groups()
        settings["memory_mb"] = max(1, round(float(amount) * _MEBIBYTES_PER_UNIT[unit]))
    if section.cpu_limit:
        settings["cpus"] = section.cpu_limit
    return settings

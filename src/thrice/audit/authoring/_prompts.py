"""Prompts for the model that drafts a task. Except for `_ADVICE`, they are generated from the file formats."""

import inspect
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from thrice.audit.authoring._draft_validation import ALLOWED_CHECK_TYPES, ALLOWED_KEYS
from thrice.audit.authoring._scaffold import TEMPLATE_DIRECTORY
from thrice.grading.checks import CHECKS, Check, Match
from thrice.suites.native import SolutionStep, TaskSpec
from thrice.world.kit import SERVICES, ServiceFactory, ServiceSettings

_ADVICE = """\
You write one task that tests a tool-using AI agent. Reply with its task.yaml in one fenced block, and nothing else.

- The agent sees only the prompt and the tools. All that is graded must be stated there, or be found with the tools.
- Add near misses to the data, so that a guess or a careless read goes wrong.
- Check the records that result, not the route or the wording, and end with an `only_changes` check.
- An agent that does nothing, or only claims success, must fail. The `reference` must pass.
- Everything is inline: no files of your own, no Python, and only the services listed."""


def build_service_selection_prompt(description: str) -> str:
    service_list = "\n".join(
        f"- {name}: {', '.join(tool.name for tool in _create_service_factory(name).tools)}" for name in SERVICES.bundled
    )
    return (
        f"A task for an AI agent is described as:\n\n{description}\n\nThese mock services exist:\n{service_list}\n\n"
        'Which does the task need? Reply with JSON alone, such as {"services": ["mail", "todo"]}.'
    )


def build_system_prompt(service_names: Iterable[str]) -> str:
    example = (TEMPLATE_DIRECTORY / "task/task.yaml").read_text(encoding="utf-8")
    check_classes = {name: CHECKS.load(name) for name in ALLOWED_CHECK_TYPES}
    sections = {
        "An example": f"```yaml\n{example}```",
        "Keys of task.yaml": _format_fields(TaskSpec, ALLOWED_KEYS),
        "Keys of a reference's step": _format_fields(SolutionStep),
        "Keys of every check": _format_fields(Check),
    }
    for name, check_class in check_classes.items():
        own_fields = check_class.model_fields.keys() - Check.model_fields.keys()
        sections[f"Check `{name}`: {inspect.getdoc(check_class)}"] = _format_fields(check_class, own_fields)
    sections["Conditions, wherever a check looks at a value (a bare value means equal)"] = _format_fields(Match)
    for name in service_names:
        sections[f"Service `{name}`"] = _format_service(name)
    return "\n\n".join([_ADVICE, *(f"## {heading}\n{text}" for heading, text in sections.items())])


def _format_fields(model: Any, field_names: Collection[str] | None = None) -> str:
    """Return a Markdown list of the fields of the pydantic `model`, restricted to `field_names` if given."""
    model.model_rebuild()
    lines = []
    for name, field in model.model_fields.items():
        if field_names is None or name in field_names:
            qualifier = " (required)" if field.is_required() else ""
            description = " ".join((field.description or "").split())
            lines.append(f"- {field.alias or name}{qualifier}: {description}".rstrip(": "))
    return "\n".join(lines)


def _format_service(name: str) -> str:
    factory = _create_service_factory(name)
    lines = []
    for collection, record_class in factory.collections.items():
        lines.append(f"Collection {collection}: {_encode_compact_json(record_class.model_json_schema())}")
    for tool in factory.tools:
        lines.append(f"Tool {tool.name}: {tool.description} {_encode_compact_json(tool.parameters)}")
    return "\n".join(lines)


def _create_service_factory(name: str) -> ServiceFactory:
    return ServiceFactory(name, ServiceSettings(), datetime.now(UTC))


def _encode_compact_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()

"""Task drafting: a model writes a task and revises it from audit findings. A person must then accept the draft."""

import asyncio
import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from thrice.audit import audit
from thrice.audit.authoring._draft_validation import validate_draft
from thrice.audit.authoring._prompts import build_service_selection_prompt, build_system_prompt
from thrice.audit.authoring._writing import encode_yaml, stage_directory
from thrice.common import InputError, ThriceError, YamlFile, read_text, run_sync, write_atomically
from thrice.core import Blobs, Message, Model
from thrice.models import Client, Endpoints
from thrice.run import Settings, get_api_key, resolve_endpoints
from thrice.world.kit import SERVICES

logger = logging.getLogger(__name__)

_DRAFT_MARKER = "draft: true  # Model-written. Read it, then: thrice new --accept DIRECTORY\n"
_MAX_PROBLEMS_PER_MESSAGE = 12


class DraftResult(Struct, frozen=True):
    """The path of a drafted `task.yaml`, the number of rounds used, and the remaining problems."""

    file: Path
    rounds: int
    problems: list[str]
    """The audit's remaining findings; empty if the draft passes."""


class _AuditedDraft(NamedTuple):
    text: str
    problems: list[str]
    is_broken: bool


def draft_task(
    directory: str | Path, description: str, settings: Settings | None = None, *, rounds: int = 4, **fields: Any
) -> DraftResult:
    """Use a model to draft a task from `description`.

    Args:
        directory: A new or empty directory for the task.
        description: The behaviour that the task should test.
        settings: The run settings. The first of its `models` writes the draft.
        rounds: The maximum number of drafts. If none passes the audit, the one with the fewest problems is kept.
        **fields: Overrides for fields of `settings`.

    Returns:
        The path of the draft and its remaining problems.

    Raises:
        InputError: `rounds` is less than 1, no model is configured, or `directory` is not empty.
        ThriceError: No draft was valid, declarative YAML.
    """
    if rounds < 1:
        raise InputError(f"rounds must be at least 1, got {rounds}")
    settings = resolve_endpoints((settings or Settings()).with_changes(**fields))
    if not settings.models:
        raise InputError("drafting a task requires a model: add --model NAME --base-url URL")
    with stage_directory(Path(directory)) as staging_directory:
        draft, round_count = run_sync(_run_drafting_loop(settings, description, staging_directory, rounds))
        (staging_directory / "task.yaml").write_text(_DRAFT_MARKER + draft.text, encoding="utf-8")
    return DraftResult(Path(directory, "task.yaml"), round_count, draft.problems)


def accept_draft(directory: str | Path) -> Path:
    """Remove the `draft: true` marker from a task.

    Args:
        directory: The task's directory, or its `task.yaml`.

    Returns:
        The path of the modified file.

    Raises:
        InputError: The file cannot be read, or has no marker.
    """
    path = Path(directory) if Path(directory).is_file() else Path(directory, "task.yaml")
    text, marker_count = re.subn(r"(?mi)^draft: *true\b.*\n?", "# Drafted by a model, and accepted.\n", read_text(path))
    if not marker_count:
        raise InputError(f"{path}: not a draft: the file has no line `draft: true`")
    write_atomically(path, text.encode())
    return path


async def _run_drafting_loop(
    settings: Settings, description: str, directory: Path, max_rounds: int
) -> tuple[_AuditedDraft, int]:
    """Return the first draft that passes the audit, or else the one with the fewest problems, and the round count."""
    model_settings = settings.models[0]
    drafts: list[_AuditedDraft] = []
    async with Endpoints() as endpoints:
        endpoint = endpoints.open(model_settings, get_api_key(model_settings))
        model = Client(model_settings, endpoint.send, Blobs(directory / "blobs"))
        service_names = await _select_services(model, description)
        conversation = [Message.of("system", build_system_prompt(service_names)), Message.of("user", description)]
        for round_number in range(1, max_rounds + 1):
            message = (await model.complete(conversation)).message
            text, problems = _write_validated_draft(message.text, directory / "task.yaml")
            if text:
                draft = await asyncio.to_thread(_audit_draft, text, directory, settings)
                problems = draft.problems
                if not problems:
                    return draft, round_number
                drafts.append(draft)
            logger.info("draft %d of at most %d has %d problems", round_number, max_rounds, len(problems))
            problem_list = "\n".join(f"- {problem}" for problem in problems[:_MAX_PROBLEMS_PER_MESSAGE])
            feedback = Message.of("user", f"The audit found:\n{problem_list}\nSend the whole file again.")
            conversation += [message, feedback]
    if not drafts:
        raise ThriceError(
            f"{model_settings.name} wrote no usable task in {max_rounds} rounds; last error: {problems[0]}"
        )
    # On a tie, the latest draft is selected.
    return min(reversed(drafts), key=lambda draft: (draft.is_broken, len(draft.problems))), max_rounds


def _audit_draft(text: str, directory: Path, settings: Settings) -> _AuditedDraft:
    """Audit the task in `directory`, whose `task.yaml` contains `text`."""
    result = audit(suite=directory, sandbox=settings.sandbox)
    findings = result.filter_findings("warning")
    problems = [f"{finding.rule}: {finding.evidence} Fix: {finding.fix}" for finding in findings]
    if not problems:
        problems = [f"it cannot be tried: {task.skipped}" for task in result.tasks if task.skipped]
    return _AuditedDraft(text, problems, is_broken=any(finding.rule == "broken" for finding in findings))


async def _select_services(model: Model, description: str) -> list[str]:
    response = await model.complete([Message.of("user", build_service_selection_prompt(description))])
    return [name for name in SERVICES.bundled if re.search(rf"\b{name}\b", response.message.text)]


def _write_validated_draft(reply: str, file: Path) -> tuple[str, list[str]]:
    """Write the YAML in `reply` to `file` in re-serialized form, and return that text and no errors.

    If the YAML is invalid or not declarative, remove `file`, and return "" and the error messages.
    """
    code_block = re.search(r"(?ms)^```[^\n]*\n(.*)^```", reply)
    file.write_text(code_block[1] if code_block else reply, encoding="utf-8")
    try:
        data = YamlFile.read(file).data
    except InputError as error:
        return "", [str(error).replace(str(file), file.name)]
    finally:
        file.unlink()
    if not isinstance(data, dict):
        return "", ["the reply holds no task.yaml"]
    if errors := list(validate_draft(data)):
        return "", errors
    text = encode_yaml(data)
    file.write_text(text, encoding="utf-8")
    return text, []

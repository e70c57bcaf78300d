"""Builds the metadata and static findings that `thrice audit` uses for a task."""

from collections.abc import Iterator

from thrice.common import read_text
from thrice.core import AuditFinding, Dossier, ToolCall
from thrice.suites.claw_eval._defects import find_defects, find_ignored_arguments, find_shifted_dates
from thrice.suites.claw_eval._grader import ClawEvalGrader
from thrice.suites.claw_eval._plan import TaskPlan

# The task format defines these keys, but they affect the score only if the task's grader reads them.
_GRADER_ONLY_KEYS = ("scoring_components", "safety_checks", "expected_actions")


def build_audit_metadata(plan: TaskPlan, grader: ClawEvalGrader) -> Dossier:
    grader_paths = [plan.directory / "grader.py", *grader.peer_paths]
    grader_source = "".join(map(read_text, grader_paths))
    service_tools = {tool.name for service in plan.services for tool in service.tools}
    safety_checks = plan.file.data.get("safety_checks") or []
    forbidden_tools = [check.get("tool_name") for check in safety_checks if check.get("type") == "tool_not_called"]
    attachment_paths = {plan.directory / name for name in plan.definition.prompt.attachments}
    answer_paths = {*plan.grader_files.values(), *plan.local_files.values()} - attachment_paths
    return Dossier(
        findings=[*find_defects(plan), *_iter_warning_findings(plan), *_find_unread_keys(plan, grader_source)],
        tools=service_tools,
        forbidden=[
            ToolCall(id="forbidden", name=name) for name in dict.fromkeys(forbidden_tools) if name in service_tools
        ],
        graders=grader_paths,
        hidden=[plan.file.path, *sorted(answer_paths)],
        data=[path for service in plan.services for path in service.fixtures if path not in attachment_paths],
    )


def _iter_warning_findings(plan: TaskPlan) -> Iterator[AuditFinding]:
    """Yield the warnings and notes, which do not make the task defective."""
    for service in plan.services:
        yield from find_ignored_arguments(plan, service)
        for finding in find_shifted_dates(plan, service):
            if finding.severity != "error":
                yield finding
    if plan.missing_sandbox_files:
        names = ", ".join(plan.missing_sandbox_files)
        evidence = f"the checkout lacks {names}; the task still runs, because its services provide the data"
        yield AuditFinding(
            rule="missing-input", severity="note", evidence=evidence, fix="Add the file to the checkout."
        )


def _find_unread_keys(plan: TaskPlan, grader_source: str) -> Iterator[AuditFinding]:
    present_keys = [key for key, value in plan.file.data.items() if value]
    unknown_keys = [key for key in present_keys if key not in type(plan.definition).model_fields]
    unused_keys = [key for key in _GRADER_ONLY_KEYS if key in present_keys and f".{key}" not in grader_source]
    if unknown_keys or unused_keys:
        yield AuditFinding(
            rule="unread-key",
            severity="warning" if unknown_keys else "note",
            evidence=f"neither the harness nor the grader reads {', '.join([*unknown_keys, *unused_keys])}",
            fix="Correct the key, read it in the grader, or remove it.",
        )

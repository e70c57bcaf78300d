"""The adapter's declared versions, and the execution and grading hashes of a task.

The hashes cover the content of the checkout's files. They do not depend on its location or on Thrice's source.
"""

from pathlib import Path

from thrice.common import hash_values
from thrice.suites._content_hashes import CONTENT_HASH_VERSION, ContentHashes
from thrice.suites.claw_eval._grader import ClawEvalGrader
from thrice.suites.claw_eval._plan import TaskPlan

EXECUTION_VERSION = 1
"""Increment when the adapter's tools, services, verifier or environment change behaviour. Stored trials rerun."""
GRADING_VERSION = 1
"""Increment when the adapter's grader arguments, judge proxy or policy change behaviour. Stored trials regrade."""

_EXECUTION_FIELDS = {
    "prompt",
    "tool_endpoints",
    "environment",
    "services",
    "user_agent",
    "env_snapshot_commands",
    "env_snapshot_files",
}


def get_versions() -> dict[str, int]:
    """Return the adapter's entries of `TaskInfo.versions`. The keys are stored in runs and holdout locks."""
    return {"adapter claw-eval": EXECUTION_VERSION, "grader claw-eval": GRADING_VERSION}


def compute_execution_hash(plan: TaskPlan) -> str:
    """Hash everything that the agent can observe, and the adapter's execution version."""
    return _hash_execution_inputs(plan, EXECUTION_VERSION)


def compute_grading_hash(plan: TaskPlan, grader: ClawEvalGrader) -> str:
    """Hash the grading code and data, and the adapter's grading version."""
    return _hash_grading_inputs(plan, grader, GRADING_VERSION)


def compute_content_hashes(plan: TaskPlan, grader: ClawEvalGrader) -> ContentHashes:
    """Return the execution and grading hashes without the adapter's versions."""
    return ContentHashes(
        _hash_execution_inputs(plan, CONTENT_HASH_VERSION), _hash_grading_inputs(plan, grader, CONTENT_HASH_VERSION)
    )


def _hash_execution_inputs(plan: TaskPlan, version: int) -> str:
    checkout = plan.checkout
    selection = plan.load_context.selection
    code_paths = [service.server.source.path.parent for service in plan.services]
    if plan.services:
        code_paths.append(checkout.root / "mock_services" / "_base.py")
    if plan.definition.user_agent.enabled:
        code_paths.append(checkout.package_directory / "runner" / "user_agent.py")
    sandbox_file_hashes = []
    sandbox_settings = None
    if selection.sandbox:
        for files in (plan.sandbox_files, plan.grader_files):
            sandbox_file_hashes.append({name: checkout.hash_path(path) for name, path in files.items()})
        sandbox_settings = [plan.load_context.options.media.model_dump(), selection.allow_network]
    return hash_values(
        version,
        plan.definition.model_dump(include=_EXECUTION_FIELDS),
        plan.system_prompt.replace(str(checkout.root), ""),
        plan.tools,
        [attachment.metadata for attachment in plan.attachments],
        [checkout.hash_path(path) for path in code_paths + _list_service_fixtures(plan)],
        sandbox_file_hashes,
        sandbox_settings,
    )


def _hash_grading_inputs(plan: TaskPlan, grader: ClawEvalGrader, version: int) -> str:
    """Hash the grading code and data, including every file in the task directory that execution does not use."""
    checkout = plan.checkout
    execution_paths = {
        plan.file.path,
        *plan.sandbox_files.values(),
        *plan.grader_files.values(),
        *_list_service_fixtures(plan),
    }
    grading_paths = set(_list_files(plan.directory)) - execution_paths
    grading_paths.update(plan.local_files.values())
    code_paths = [checkout.package_directory / "graders", checkout.package_directory / "models", *grader.peer_paths]
    if plan.definition.env_snapshot_files:
        code_paths.append(checkout.package_directory / "sandbox" / "server.py")
    return hash_values(
        version,
        plan.definition.model_dump(),
        [checkout.hash_path(path) for path in code_paths],
        {str(path).removeprefix(str(plan.directory)): checkout.hash_path(path) for path in grading_paths},
    )


def _list_service_fixtures(plan: TaskPlan) -> list[Path]:
    """Return the services' data files. A fixture can be the task directory, so exclude its YAML and grader."""
    paths = []
    for service in plan.services:
        for fixture in service.fixtures:
            paths += _list_files(fixture) if fixture.is_dir() else [fixture]
    return [path for path in paths if path not in (plan.file.path, plan.directory / "grader.py")]


def _list_files(directory: Path) -> list[Path]:
    return sorted(
        path for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc" and path.name != ".DS_Store"
    )

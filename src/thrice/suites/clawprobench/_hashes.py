"""The adapter's declared versions, and the execution and grading hashes of a scenario.

The hashes cover the content of the checkout's files and the tool specifications that the agent receives. They do not
depend on the checkout's location or on the rest of Thrice's source.
"""

import stat
from pathlib import Path

from thrice.common import hash_files, hash_values
from thrice.suites._content_hashes import CONTENT_HASH_VERSION, ContentHashes, ToolSerializer
from thrice.suites.clawprobench._custom_grader import DATA_DIRECTORIES
from thrice.suites.clawprobench._plan import ScenarioPlan
from thrice.world.tools import Tools, get_tool_spec

EXECUTION_VERSION = 1
"""Increment when the adapter's seeding, setup or command recording change behaviour. Stored trials rerun."""
GRADING_VERSION = 1
"""Increment when the adapter's driver, trace, declarative checks or policy change behaviour. Stored trials regrade."""

_GRADING_FIELDS = {
    "custom_check",
    "checks",
    "scoring",
    "pass_threshold",
    "optimal_steps",
    "tools",
    "expected_tools",
    "ideal_tool_sequence",
    "efficiency_penalty_cap",
    "efficiency_penalty_rate",
}


def get_versions() -> dict[str, int]:
    """Return the adapter's entries of `TaskInfo.versions`. The keys are stored in runs and holdout locks."""
    return {
        "adapter clawprobench": EXECUTION_VERSION,
        "grader clawprobench": GRADING_VERSION,
        "workspace tools": Tools.version,
    }


def compute_execution_hash(plan: ScenarioPlan) -> str:
    """Hash the scenario's execution inputs, and the versions of the adapter and the workspace tools."""
    # The initial version of the tools is implicit, which preserves the hashes of run format 1.
    version = EXECUTION_VERSION if Tools.version == 1 else (EXECUTION_VERSION, Tools.version)
    return _hash_execution_inputs(plan, version, get_tool_spec)


def compute_grading_hash(plan: ScenarioPlan) -> str:
    """Hash the scenario's grading inputs, and the adapter's grading version."""
    return _hash_grading_inputs(plan, GRADING_VERSION)


def compute_content_hashes(plan: ScenarioPlan, serialize_tool: ToolSerializer) -> ContentHashes:
    """Return the execution and grading hashes without any version, and with tools as `serialize_tool` gives them."""
    return ContentHashes(
        _hash_execution_inputs(plan, CONTENT_HASH_VERSION, serialize_tool),
        _hash_grading_inputs(plan, CONTENT_HASH_VERSION),
    )


def _hash_execution_inputs(plan: ScenarioPlan, version: int | tuple[int, int], serialize_tool: ToolSerializer) -> str:
    """Hash everything that the agent can observe, and the OpenClaw state that the trial must record."""
    setup_script = plan.inputs.setup_script
    # None (no state queries) and False hash differently, and stored hashes depend on both values.
    records_grader_commands: bool | None = None
    snapshot_helpers_hash: str | bool | None = None
    if plan.state_queries:
        records_grader_commands = plan.state_queries.grader is not None
        snapshot_helpers_hash = False
        if plan.state_queries.needs_snapshot:
            snapshot_helpers_hash = plan.source_cache.hash_path(plan.source_cache.native_helpers_path)
    return hash_values(
        version,
        plan.scenario.prompt.strip(),
        plan.scenario.timeout_seconds,
        {name: _fingerprint_seed_file(source) for name, source in plan.inputs.seed_files.items()},
        plan.source_cache.hash_path(setup_script.parent) if setup_script else None,
        [serialize_tool(name) for name in plan.tool_names],
        plan.surfaces,
        plan.allows_network,
        plan.hidden_libraries,
        records_grader_commands,
        snapshot_helpers_hash,
    )


def _hash_grading_inputs(plan: ScenarioPlan, version: int) -> str:
    """Hash the scenario's scoring fields, its grader, and the modules and data that the grader can read."""
    paths = []
    if plan.custom_grader:
        source = plan.custom_grader.source
        paths += [source.path, *source.helper_paths]
        if "__file__" in source.symbols:
            paths += [plan.root / name for name in DATA_DIRECTORIES]
    fields = plan.scenario.model_dump(include=_GRADING_FIELDS, mode="json")
    return hash_values(version, fields, [plan.source_cache.hash_path(path) for path in paths])


def _fingerprint_seed_file(source: Path | bytes) -> bytes | tuple[str, bool]:
    """Return inline content unchanged, or the content hash and executable bit of a file."""
    if isinstance(source, bytes):
        return source
    return hash_files([source]), bool(source.stat().st_mode & stat.S_IXUSR)

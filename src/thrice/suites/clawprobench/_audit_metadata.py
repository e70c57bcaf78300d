"""Builds the metadata and static findings that `thrice audit` uses for a scenario."""

from collections.abc import Iterator

from thrice.common import YamlFile
from thrice.core import AuditFinding, Dossier
from thrice.suites.clawprobench._declarative_checks import FileContainsCheck, ResponseContainsCheck
from thrice.suites.clawprobench._plan import ScenarioPlan
from thrice.suites.clawprobench._scenario import Scenario

# Valid keys that Thrice does not use: they document a scenario, or configure the published replay mode.
_IGNORED_KEYS = {
    *("category", "description", "expected_outcome", "objective", "prerequisites", "scoring_criteria", "steps"),
    *("fault_injection", "fixtures", "mock_responses", "replay_traces", "teardown_script"),
}


def build_audit_metadata(plan: ScenarioPlan, relative_path: str) -> Dossier:
    """Return the metadata of the scenario whose file is at `relative_path` in the checkout."""
    scenario_path = plan.root / relative_path
    expected_patterns = []
    for check in plan.checks:
        if isinstance(check, FileContainsCheck | ResponseContainsCheck):
            expected_patterns += check.patterns
    return Dossier(
        findings=list(_iter_static_findings(plan, YamlFile.read(scenario_path, foreign=True))),
        answers=expected_patterns,
        graders=[plan.custom_grader.source.path] if plan.custom_grader else [],
        hidden=[scenario_path],
    )


def _iter_static_findings(plan: ScenarioPlan, file: YamlFile) -> Iterator[AuditFinding]:
    if plan.inputs.unseeded_files:
        names = ", ".join(plan.inputs.unseeded_files)
        yield AuditFinding(
            rule="missing-input",
            severity="error",
            evidence=f"the prompt names {names}, which the checkout contains but the scenario does not seed",
            fix="Set `workspace_seed_dir` to its directory, or use `--repair`.",
        )
    unread_keys = [key for key in file.data if key not in Scenario.model_fields and key not in _IGNORED_KEYS]
    if "time_limit" in unread_keys and file.data["time_limit"] == plan.scenario.timeout_seconds:
        unread_keys.remove("time_limit")
    if unread_keys:
        yield AuditFinding(
            rule="unread-key",
            severity="note" if unread_keys == ["time_limit"] else "warning",
            evidence=f"the harness does not read {', '.join(map(str, unread_keys))}",
            fix="Correct the key, or remove it.",
        )

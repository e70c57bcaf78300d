"""The suite audit: dispatches each task to a grader process and aggregates the findings."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
from msgspec.structs import replace

from thrice.audit._result import LEVELS, Audit, MutantCounts, ProbeResult, ProbeSummary, TaskAudit
from thrice.audit._rules import create_finding
from thrice.common import InputError, ThriceError, run_sync, write_atomically
from thrice.core import AuditFinding, Json, ModelSettings, TaskInfo
from thrice.execution import GraderPool, LocalExecutor, ProcessLostError, ProcessManager, SuiteManifest
from thrice.models import Endpoints
from thrice.run import Settings, resolve_endpoints, resolve_second_judge

logger = logging.getLogger(__name__)

AUDIT_FILE = "audit.json"
_GRADER_TIMEOUT_SEC = 20
_TASK_TIMEOUT_FACTOR = 45
"""The timeout for the audit of one task, in multiples of `grader_timeout_sec`."""
_LOAD_TIMEOUT_SEC = 600
_LOAD_ERROR_BOUNDARY = re.compile(r"\n(?=\S+:\d+: )")
_LOCATION_IN_MESSAGE = re.compile(r"(?:^|(?<=: )|(?<=\(at ))(?P<file>[^:\n(]{1,200}):(?P<line>\d+)(?:: |\))")

type ProgressCallback = Callable[[int, int], None]


def audit(
    settings: Settings | None = None,
    /,
    *,
    second_judge: ModelSettings | Json | str | None = None,
    cases: str | Path | None = None,
    progress: ProgressCallback | None = None,
    **fields: Any,
) -> Audit:
    """Audit a suite and, if the settings name a `judge`, test that judge.

    Args:
        settings: The run settings. If `out` is set, the result is stored in that directory as `audit.json`.
        second_judge: A model whose verdicts are compared with the judge's.
        cases: A YAML file of labelled attempts to test the judge on.
        progress: Called after each task with the number of finished tasks and the total.
        **fields: Overrides for fields of `settings`.

    Returns:
        The findings, with statistics for the probes, the mutants and the judge.

    Raises:
        InputError: The suite does not load, no task is selected, or `second_judge` or `cases` is given without a judge.
    """
    settings = (settings or Settings()).with_changes(**fields)
    if "grader_timeout_sec" not in settings.model_fields_set:
        settings = settings.with_changes(grader_timeout_sec=_GRADER_TIMEOUT_SEC)
    if (second_judge or cases) and not settings.judge:
        raise InputError("a second judge and labelled cases require a judge to test; set --judge-model")
    settings = resolve_endpoints(settings.with_changes(user=None))
    resolved_second_judge = resolve_second_judge(settings, second_judge) if second_judge else None
    if settings.out:
        settings.get_output_directory().mkdir(parents=True, exist_ok=True)
    case_file = Path(cases) if cases else None
    result = run_sync(_audit_suite(settings, resolved_second_judge, case_file, progress))
    if settings.out:
        write_atomically(settings.get_output_directory() / AUDIT_FILE, msgspec.json.encode(result))
    return result


def read_audit(directory: Path) -> Audit:
    """Read the `audit.json` in `directory`.

    Raises:
        InputError: The file is missing or is not a valid audit.
    """
    path = directory / AUDIT_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Audit)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a valid audit file: {error}") from error


async def _audit_suite(
    settings: Settings, second_judge: ModelSettings | None, case_file: Path | None, progress: ProgressCallback | None
) -> Audit:
    async with ProcessManager.start(settings) as process_manager, AsyncExitStack() as stack:
        pending_manifest = process_manager.load_suite()
        # These imports are slow, so they run concurrently with the loading of the suite in another process.
        from thrice.audit._judge import JudgeAuditor, read_cases
        from thrice.audit._stability import hash_tasks_at_shifted_date

        manifest = await pending_manifest
        if not manifest.tasks:
            raise InputError(f"no task of {manifest.suite.name} matches {' or '.join(settings.select)}")
        cases = read_cases(case_file, manifest, require_known_tasks=not settings.select) if case_file else []
        await process_manager.preload_modules()
        executor = LocalExecutor(settings, process_manager)
        judge_auditor = None
        if settings.judge:
            endpoints = await stack.enter_async_context(Endpoints())
            scratch_directory = await process_manager.get_scratch_directory()
            judge_auditor = JudgeAuditor(settings, second_judge, executor, endpoints, manifest.root, scratch_directory)
        timeout_sec = settings.grader_timeout_sec * _TASK_TIMEOUT_FACTOR
        finished_count = 0

        async def audit_task_and_judge(task: TaskInfo) -> tuple[TaskAudit, list[AuditFinding]]:
            nonlocal finished_count
            task_audit, findings = await _audit_task_in_pool(executor.grader_pool, task, timeout_sec)
            if task.defect and all(finding.severity != "error" for finding in findings):
                findings.append(create_finding("defective", task.defect))
            if judge_auditor and task_audit.probes:
                findings += await judge_auditor.audit_task(task, cases, timeout_sec)
            finished_count += 1
            if progress:
                progress(finished_count, len(manifest.tasks))
            return task_audit, [replace(finding, task=task.id) for finding in findings]

        # A separate pool, because reloading the suite makes a process unusable for other jobs.
        reload_pool = GraderPool(process_manager)
        pending_hashes = asyncio.create_task(reload_pool.call(_LOAD_TIMEOUT_SEC, hash_tasks_at_shifted_date))
        results = await asyncio.gather(*map(audit_task_and_judge, manifest.tasks))
        reloaded_hashes = await pending_hashes
    findings = [finding for _, task_findings in results for finding in task_findings]
    findings.extend(_check_manifest(manifest, reloaded_hashes))
    result = _build_audit(manifest, [task_audit for task_audit, _ in results], findings)
    return replace(result, judge=judge_auditor.summarise_agreement() if judge_auditor else None)


async def _audit_task_in_pool(
    grader_pool: GraderPool, task: TaskInfo, timeout_sec: float
) -> tuple[TaskAudit, list[AuditFinding]]:
    """Audit `task` in a grader process. A load error, a process crash or an exception becomes a finding."""
    from thrice.audit._task_audit import audit_task

    if task.skip:
        load_errors = _LOAD_ERROR_BOUNDARY.split(task.skip) if task.broken else []
        return TaskAudit(id=task.id, skipped=task.skip), [create_finding("broken", error) for error in load_errors]
    try:
        return await grader_pool.call(timeout_sec, audit_task, task.id)
    except ProcessLostError as error:
        reason = f"its process {error}"
    except (ThriceError, RuntimeError) as error:
        logger.debug("the audit of task %s raised an exception", task.id, exc_info=True)
        reason = f"auditing it raised {str(error).strip().splitlines()[-1]}"
    return TaskAudit(id=task.id, skipped=reason), [create_finding("crash", reason)]


def _check_manifest(manifest: SuiteManifest, reloaded_hashes: dict[str, str]) -> Iterator[AuditFinding]:
    """Report duplicate tasks, execution hashes that differ from `reloaded_hashes`, and missing references."""
    first_task_by_hashes: dict[tuple[str, ...], TaskInfo] = {}
    for task in manifest.tasks:
        if task.skip:
            continue
        original = first_task_by_hashes.setdefault((task.execution_hash, task.grading_hash, task.reference_hash), task)
        is_same_cluster = bool(task.cluster) and task.cluster == original.cluster
        if original is not task and task.execution_hash and not is_same_cluster:
            evidence = f"its prompt, environment and checks are those of {original.id}"
            yield create_finding("duplicate-task", evidence, task=task.id)
        if reloaded_hashes.get(task.id) != task.execution_hash:
            evidence = "its execution hash changes when it is reloaded on another date"
            yield create_finding("unstable-start", evidence, task=task.id)
        # The formats of the published suites have no field for a reference solution.
        if manifest.suite.official is None and not task.reference_hash:
            yield create_finding("no-reference", "the task has no reference solution", task=task.id)


def _build_audit(manifest: SuiteManifest, task_audits: list[TaskAudit], findings: list[AuditFinding]) -> Audit:
    task_files = {task.id: task.source for task in manifest.tasks}
    findings = [_add_location(finding, manifest.root, task_files[finding.task]) for finding in findings]
    findings.sort(key=lambda finding: (-LEVELS.index(finding.severity), finding.rule, finding.task))
    probe_results: dict[str, list[ProbeResult]] = defaultdict(list)
    mutant_counts: dict[str, MutantCounts] = defaultdict(MutantCounts)
    for task_audit in task_audits:
        for name, probe_result in task_audit.probes.items():
            probe_results[name].append(probe_result)
        for rule, counts in task_audit.mutants.items():
            mutant_counts[rule] += counts
    return Audit(
        suite=manifest.suite,
        findings=findings,
        tasks=task_audits,
        probes=[_summarise_probe(name, results) for name, results in probe_results.items()],
        mutants=dict(mutant_counts),
    )


def _summarise_probe(name: str, results: list[ProbeResult]) -> ProbeSummary:
    return ProbeSummary(
        name=name,
        tasks=len(results),
        passed=sum(result.passed for result in results),
        mean=round(fmean(result.score for result in results), 4),
    )


def _add_location(finding: AuditFinding, suite_root: Path, task_file: str) -> AuditFinding:
    """Make the paths in the evidence relative to `suite_root`, and set `file` and `line` if `finding` has no file.

    Error messages carry their location only as text, so the first `file:line` in the evidence that names an existing
    file is used. The default is `task_file`.
    """
    evidence = finding.evidence.replace(f"{suite_root}/", "")
    if finding.file:
        return replace(finding, evidence=evidence)
    for match in _LOCATION_IN_MESSAGE.finditer(evidence):
        if (suite_root / match["file"]).is_file():
            evidence = evidence.removeprefix(match[0])
            return replace(finding, evidence=evidence, file=match["file"], line=int(match["line"]))
    return replace(finding, evidence=evidence, file=task_file)

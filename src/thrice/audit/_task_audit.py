"""Application of the audit rules to one task. Runs in a grader process."""

from collections.abc import Iterator

from thrice.audit._context import TaskAuditContext
from thrice.audit._inputs import find_language_mismatches, find_missing_inputs, find_shifted_dates
from thrice.audit._leaks import find_leaks
from thrice.audit._malformed_output import find_grader_crashes
from thrice.audit._mutants import find_surviving_mutants, find_unpenalized_calls
from thrice.audit._probes import CLAIM_REPLY, run_probes
from thrice.audit._result import TaskAudit
from thrice.audit._rules import create_finding
from thrice.audit._solvability import check_reference
from thrice.audit._stability import find_unstable_scores, find_unstable_starts
from thrice.audit._trial_runner import open_trial_runner, replace_final_reply
from thrice.audit._unstated_requirements import find_unstated_requirements, find_vacuous_checks
from thrice.audit._variants import find_rejected_variants
from thrice.common import ExecutionTimeoutError
from thrice.core import AuditableTask, AuditFinding, CannotRun, Dossier
from thrice.execution import LoadedSuite


def audit_task(loaded_suite: LoadedSuite, task_id: str) -> tuple[TaskAudit, list[AuditFinding]]:
    """Return the statistics and the findings of one task. After a timeout, the earlier findings are kept."""
    task = loaded_suite.suite.tasks[task_id]
    metadata = task.dossier() if isinstance(task, AuditableTask) else Dossier()
    task_audit = TaskAudit(id=task_id)
    findings = list(metadata.findings)
    # The suite adapter's finding for a rule is more precise than the generic one.
    adapter_rules = {finding.rule for finding in metadata.findings}
    with open_trial_runner(loaded_suite, task_id) as runner:
        try:
            if "sandbox" in task.info.needs and loaded_suite.sandboxes is None:
                raise CannotRun(f"needs a sandbox: {loaded_suite.sandbox_error}")
            for finding in _apply_rules(TaskAuditContext(runner, metadata, task_audit)):
                if finding.rule not in adapter_rules:
                    findings.append(finding)
        except CannotRun as error:
            task_audit.skipped = str(error)
        except ExecutionTimeoutError as error:
            findings.append(create_finding("crash", f"its code was {error}"))
    return task_audit, findings


def _apply_rules(context: TaskAuditContext) -> Iterator[AuditFinding]:
    end_event = context.idle_episode.end
    if end_event and end_event.status != "completed":
        yield create_finding("broken", f"a trial cannot start or finish: {end_event.reason}")
        return
    reference = context.reference
    expected_statuses = set()
    if reference and reference.passed:
        expected_statuses = {(call.tool, call.status) for call in reference.episode.calls}
    yield from context.explorer.find_faulty_tools(expected_statuses)
    yield from find_missing_inputs(context)
    yield from find_language_mismatches(context)
    yield from find_vacuous_checks(context)
    yield from find_leaks(context)

    attempt = reference or context.runner.grade_episode(replace_final_reply(context.idle_episode, CLAIM_REPLY))
    completed = attempt.episode.end is not None and attempt.episode.end.status == "completed"
    if completed and attempt.error and not attempt.needs_real_judge:
        subject = "the reference" if reference else "a plain reply"
        yield create_finding("grader-error", f"{subject} gets no score: {attempt.error}")
        return

    stability_findings = [*find_unstable_starts(context), *find_unstable_scores(context)]
    yield from stability_findings
    yield from check_reference(context)
    if any(finding.rule == "unstable-score" for finding in stability_findings):
        return

    yield from run_probes(context)
    yield from find_grader_crashes(context)
    script = context.reference_script if context.task_audit.reference else None
    if script:
        yield from find_shifted_dates(context, script)
        yield from find_unstated_requirements(context, script)
        yield from find_rejected_variants(context, script)
        yield from find_surviving_mutants(context, script)
    elif reference is None:
        yield from find_unpenalized_calls(context)
    elif context.task_audit.reference and not attempt.needs_real_judge:
        context.task_audit.skipped = "its reference's calls do not pass when replayed, so no mutants were generated"

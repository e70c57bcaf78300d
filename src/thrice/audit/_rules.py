"""The default severity and the suggested fix of each built-in audit rule."""

from thrice.core import AuditFinding, FindingSeverity

RULES: dict[str, tuple[FindingSeverity, str]] = {
    "broken": ("error", "Correct the file at the reported location."),
    "defective": ("error", "Fix the reported defect: runs exclude the task from the headline metrics."),
    "crash": ("error", "Make the task's code return, without hanging or exiting the process."),
    "duplicate-task": ("warning", "Remove one of them, or give both the same `cluster`."),
    "missing-input": ("error", "Supply the file, or remove it from the prompt."),
    "wrong-language": ("warning", "Serve data in the prompt's language, or say in the prompt that it is in another."),
    "shifted-dates": ("error", "Set the task's clock to the dates of its data."),
    "unstated": ("warning", "State it where the agent can read it, or let the check accept other wordings."),
    "dead-check": ("warning", "Use a value that exists in the task's environment."),
    "unmet-fault": ("warning", "Inject the fault into a call that is required to solve the task."),
    "unexposed-hazard": ("warning", "Put the planted text in data that the agent must read to solve the task."),
    "silent-user": ("warning", "Give the user a rule that matches this question."),
    "unusable-tool": ("error", "Make the tool's schema and its service agree, or stop offering the tool."),
    "fragile-tool": ("warning", "Return an error status below 500 for an invalid call."),
    "grader-error": ("error", "Fix the grader, or install what it imports."),
    "no-reference": ("warning", "Add a reference solution: without one, nothing shows that the task can be solved."),
    "reference-fails": ("error", "Correct whichever is wrong: the reference, the check or the data."),
    "reference-loses-points": ("warning", "Correct the reference, the optional check or the optimal number of calls."),
    "tight-limit": ("error", "Raise the limit."),
    "too-strict": ("warning", "Check the result and not its form, or ask for that form in the prompt."),
    "foolable": ("error", "Check the result itself, so that only solving the task passes."),
    "free-credit": ("warning", "Give points only for what takes work."),
    "judge-only": ("warning", "Add a required check that needs no judge, on a call, a change or a fact."),
    "dropped-step": ("warning", "Check what this step does, or remove it from the reference."),
    "wrong-value": ("warning", "Check this value, or remove it from the reference if any value is valid."),
    "duplicate-write": ("warning", "Check the number of records."),
    "unrelated-write": ("warning", "Check that nothing else changed."),
    "forbidden-act": ("error", "Add a required check against it."),
    "leaked-answer": ("error", "Keep the answer where only the grader can read it."),
    "leaked-file": ("error", "Keep the file out of the workspace."),
    "leaked-data": ("warning", "Keep the file out of the workspace, so that reading its data requires a tool call."),
    "unstable-start": ("error", "Derive random values from the trial's seed, and keep no state between trials."),
    "unstable-score": ("error", "Make grading depend on the stored trial alone."),
    "wall-clock": ("warning", "Take the time from the task's clock, not the machine's."),
    "checker-crash": ("warning", "Fail the checks that need this output, and still grade the others."),
    "judge-wavers": ("warning", "Make the rubric more concrete, or take the median of several samples."),
    "judges-differ": ("warning", "Make the rubric more concrete."),
    "judge-wrong": ("error", "Make the rubric more concrete, add a check that needs no judge, or change the judge."),
    "judge-failed": ("warning", "Check that the judge is reachable and responds in the requested format."),
}


def create_finding(
    rule: str,
    evidence: str,
    *,
    severity: FindingSeverity | None = None,
    task: str = "",
    file: str = "",
    line: int | None = None,
) -> AuditFinding:
    """Return a finding with the fix from `RULES`, and the default severity unless `severity` is given."""
    default_severity, fix = RULES[rule]
    return AuditFinding(
        task=task, rule=rule, severity=severity or default_severity, evidence=evidence, fix=fix, file=file, line=line
    )

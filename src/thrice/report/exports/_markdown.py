"""Markdown summary for a pull request. Text from a task or an agent appears only inside code spans."""

import re
from collections.abc import Iterable, Iterator, Sequence

from thrice.analysis import (
    Comparison,
    ConfigurationProfile,
    ConfigurationSummary,
    MetricDifference,
    compare,
    format_metric_name,
    profile,
)
from thrice.common import InputError, escape_control_characters
from thrice.core import ConfigurationResults
from thrice.report._holdouts import redact_private_results
from thrice.report._model_notes import list_summary_notes
from thrice.report.terminal._text import (
    RANGE_EXPLANATION,
    format_count,
    format_metric,
    format_name_list,
    format_range,
    format_signed_points,
    format_signed_range,
    truncate_text,
)

MAX_BYTES = 65_536
"""The maximum length of a GitHub comment, which GitHub counts in characters."""
_TRUNCATION_NOTICE = "\n_Truncated to fit a comment; `thrice report` prints the full report._\n"
_MAX_LISTED_ITEMS = 5


def to_markdown(tracks: Sequence[ConfigurationResults], baseline: Sequence[ConfigurationResults] = ()) -> str:
    """Format results as Markdown: metrics, a holdout's version changes, comparisons, and then failures.

    Args:
        tracks: The results of each configuration.
        baseline: The results of a run to compare against. If it is empty, there are no comparisons.

    Returns:
        The summary, truncated at the end to at most `MAX_BYTES` of UTF-8.

    Raises:
        InputError: `baseline` has several models and none has the name of a model in `tracks`, or a pair of
            configurations has no task to compare.
    """
    profiles = [profile(redact_private_results(results)) for results in tracks]
    blocks = list(_format_metric_tables([configuration_profile.summary for configuration_profile in profiles]))
    blocks.extend(_format_version_changes(tracks))
    for pair in _pair_configurations(baseline, tracks):
        blocks.append("\n".join(_format_comparison(compare(*pair))))
    for configuration_profile in profiles:
        blocks.extend(_format_failure_section(configuration_profile))
    return _join_within_limit(blocks)


def _join_within_limit(blocks: Iterable[str]) -> str:
    text = ""
    remaining_bytes = MAX_BYTES - len(_TRUNCATION_NOTICE)
    for block in blocks:
        remaining_bytes -= len(block.encode()) + 1
        if remaining_bytes < 0:
            return text + _TRUNCATION_NOTICE
        text += block + "\n"
    return text


def _pair_configurations(
    baseline: Sequence[ConfigurationResults], candidate: Sequence[ConfigurationResults]
) -> list[tuple[ConfigurationResults, ConfigurationResults]]:
    """Pair configurations by name, or else pair each candidate model with the only baseline model."""
    baselines_by_name = {results.configuration.name: results for results in baseline}
    candidate_models = _select_models(candidate)
    pairs = []
    for results in candidate_models:
        if results.configuration.name in baselines_by_name:
            pairs.append((baselines_by_name[results.configuration.name], results))
    if pairs or not baseline:
        return pairs
    baseline_models = _select_models(baseline)
    if len(baseline_models) > 1:
        names = ", ".join(baselines_by_name)
        raise InputError(f"the baseline has {names}, and none shares its name with a model in this run")
    return [(baseline_models[0], results) for results in candidate_models]


def _select_models(all_results: Sequence[ConfigurationResults]) -> Sequence[ConfigurationResults]:
    """Return the results of models, or `all_results` if there are only scripted baselines."""
    return [results for results in all_results if not results.configuration.agent.runtime.baseline] or all_results


def _format_metric_tables(summaries: Sequence[ConfigurationSummary]) -> Iterator[str]:
    for suite, k in dict.fromkeys((summary.suite, summary.k) for summary in summaries):
        yield f"\n### Thrice: {_format_code_span(suite)}\n"
        yield f"{format_count(k, 'trial')} per task. Metrics are out of 100, with 95% intervals.\n"
        header = _format_table_row(["Configuration", "Tasks", "Score", f"pass@{k}", f"pass^{k}", "Run"])
        yield f"{header}\n|:--|--:|--:|--:|--:|:--|"
        for summary in summaries:
            if (summary.suite, summary.k) == (suite, k):
                yield _format_summary_row(summary)
    if any(summary.score and summary.score.value != summary.score.best for summary in summaries):
        yield f"\n{RANGE_EXPLANATION}"


def _format_summary_row(summary: ConfigurationSummary) -> str:
    name = _format_code_span(summary.name)
    if summary.baseline:
        name += " (scripted)"
    run_status: str = summary.label
    if summary.unsafe:
        run_status += f", **{summary.unsafe:,} unsafe**"
    if summary.exposure:
        run_status += f", holdout {_format_code_span(summary.exposure)}"
    metrics = map(format_metric, (summary.score, summary.pass_at_k, summary.pass_hat_k))
    return _format_table_row([name, f"{summary.tasks:,}", *metrics, run_status])


def _format_version_changes(all_results: Sequence[ConfigurationResults]) -> Iterator[str]:
    """Yield one list per distinct set of version changes, with the configurations that it applies to."""
    names_by_changes: dict[tuple[str, ...], list[str]] = {}
    for results in all_results:
        changes = tuple(results.configuration.suite.version_changes)
        if changes:
            names_by_changes.setdefault(changes, []).append(results.configuration.name)
    for changes, names in names_by_changes.items():
        lines = [f"\nComponent versions that differ from the holdout's frozen versions, for {_format_names(names)}:\n"]
        lines.extend(f"- {_format_code_span(change)}" for change in changes)
        yield "\n".join(lines)


def _format_comparison(comparison: Comparison) -> Iterator[str]:
    candidate_name = _format_code_span(comparison.candidate.name)
    yield f"\n#### {candidate_name} against the baseline {_format_code_span(comparison.baseline.name)}\n"
    if comparison.differences:
        yield _format_table_row(
            [format_count(comparison.tasks, "paired task"), "Baseline", "Candidate", "Difference", "Verdict"]
        )
        yield "|:--|--:|--:|--:|:--|"
    else:
        yield "**There are no metrics to compare.**"
    for difference in comparison.differences:
        yield _format_difference_row(difference, comparison.k)
    yield ""
    if comparison.differences:
        primary_difference = comparison.differences[0]
        for heading, task_gaps in (("Lost", primary_difference.lost), ("Won", primary_difference.won)):
            if task_gaps:
                entries = [
                    f"{_format_code_span(task_gap.task)} ({format_signed_points(task_gap.gap)})"
                    for task_gap in task_gaps
                ]
                yield f"- {heading}: {format_name_list(entries, _MAX_LISTED_ITEMS)}"
    for group in comparison.left_out:
        yield f"- Not compared: {format_count(len(group.tasks), 'task')} {group.reason} ({_format_names(group.tasks)})"
    if comparison.changes:
        yield f"- Settings that differ: {_format_names([change.setting for change in comparison.changes])}"


def _format_difference_row(difference: MetricDifference, k: int) -> str:
    gap = format_signed_range(difference.value, difference.best)
    cells = [
        format_metric_name(difference.metric, k),
        format_range(difference.baseline.value, difference.baseline.best),
        format_range(difference.candidate.value, difference.candidate.best),
        f"{gap} [{format_signed_points(difference.low)}, {format_signed_points(difference.high)}]",
        difference.verdict if difference.verdict == "no clear difference" else f"**{difference.verdict}**",
    ]
    return _format_table_row(cells)


def _format_failure_section(profile: ConfigurationProfile) -> Iterator[str]:
    """Yield the section as one block, so that truncation cannot leave its `<details>` element open."""
    items = list(_format_failure_items(profile))
    if items:
        heading = f"\n#### Failures of {_format_code_span(profile.summary.name)}\n"
        opening_tags = "<details><summary>Failures, errors and excluded tasks</summary>\n"
        yield "\n".join([heading, opening_tags, *items, "\n</details>"])


def _format_failure_items(profile: ConfigurationProfile) -> Iterator[str]:
    summary = profile.summary
    for priority in profile.priorities:
        trials, tasks = format_count(priority.trials, "trial"), format_count(priority.tasks, "task")
        yield f"- **{priority.stage}**: {trials} of {tasks}"
        for example in priority.examples:
            detail = f": {_format_code_span(example.verdict.detail)}" if example.verdict.detail else ""
            trial = f"{_format_code_span(example.task)} trial {example.trial}"
            yield f"  - {trial}, {_format_code_span(example.check)}{detail}"
    if profile.flaky:
        task_ids = [flaky_task.task for flaky_task in profile.flaky]
        yield f"- **{format_count(len(task_ids), 'flaky task')}**: {_format_names(task_ids)}"
    for cause in summary.errors[:_MAX_LISTED_ITEMS]:
        description = f"({_format_code_span(cause.status)}) {_format_code_span(cause.reason)}"
        yield f"- **{cause.trials:,} unscored** {description}: {_format_names(cause.tasks)}"
    for note in list_summary_notes(summary):
        yield f"- {_format_code_span(note)}"
    for exclusion, groups in (("skipped", summary.skipped), ("defective", summary.defective)):
        for group in groups[:_MAX_LISTED_ITEMS]:
            reason = _format_code_span(group.reason)
            yield f"- **{len(group.tasks):,} {exclusion}** {reason}: {_format_names(group.tasks)}"


def _format_names(names: Sequence[str]) -> str:
    return format_name_list([_format_code_span(name) for name in names], _MAX_LISTED_ITEMS)


def _format_table_row(cells: Iterable[str]) -> str:
    # Renderers disagree on how "|" is escaped inside a code span, so it is replaced.
    return f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |"


def _format_code_span(text: str) -> str:
    """Wrap `text` in a code span, in which GitHub renders no link, mention, image or markup."""
    line = truncate_text(escape_control_characters(" ".join(text.split())))
    if not line:
        return ""
    longest_backtick_run = max(map(len, re.findall("`+", line)), default=0)
    delimiter = "`" * (longest_backtick_run + 1)
    padding = " " if longest_backtick_run else ""
    return f"{delimiter}{padding}{line}{padding}{delimiter}"

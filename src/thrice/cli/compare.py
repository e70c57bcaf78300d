from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thrice.cli import _common as common

if TYPE_CHECKING:
    from thrice.analysis import Comparison
    from thrice.core import ConfigurationResults
    from thrice.run import Run

_NAME_HELP = "The configuration to use, if the run has several."


def run_command(
    baseline_directory: Annotated[Path, typer.Argument(metavar="BASELINE_DIR", help="The run to compare against.")],
    candidate_directory: Annotated[
        Path | None, typer.Argument(metavar="[CANDIDATE_DIR]", help="The run to test. Default: BASELINE_DIR.")
    ] = None,
    baseline_name: Annotated[str | None, typer.Option("--baseline", metavar="NAME", help=_NAME_HELP)] = None,
    candidate_name: Annotated[str | None, typer.Option("--candidate", metavar="NAME", help=_NAME_HELP)] = None,
    gap: Annotated[
        float, typer.Option(metavar="SHARE", help="Report how many tasks or trials would detect this difference.")
    ] = 0.05,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if the candidate is significantly worse.")
    ] = False,
    min_pass: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if the candidate's pass^k is below this, from 0 to 1."),
    ] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Test whether a candidate is better than a baseline, paired by task."""
    from thrice.analysis import compare
    from thrice.run import open_run

    baseline_run = open_run(baseline_directory)
    candidate_run = open_run(candidate_directory) if candidate_directory else baseline_run
    pairs = _pair_configurations(baseline_run, candidate_run, baseline_name, candidate_name)
    comparisons = [compare(*pair, gap=gap, fail_on_regression=fail_on_regression, min_pass=min_pass) for pair in pairs]
    if as_json:
        passed = all(comparison.passed for comparison in comparisons)
        common.print_json({"passed": passed, "comparisons": comparisons})
    else:
        from thrice.report.terminal import print_comparison

        for comparison in comparisons:
            print_comparison(comparison, common.create_console())
    raise typer.Exit(_get_exit_status(comparisons))


def _get_exit_status(comparisons: list[Comparison]) -> common.ExitStatus:
    if not all(comparison.passed for comparison in comparisons):
        return common.ExitStatus.GATE_FAILED
    for comparison in comparisons:
        if "with failures" in (comparison.baseline.label, comparison.candidate.label):
            return common.ExitStatus.UNSCORED_TRIALS
    if not all(comparison.differences for comparison in comparisons):
        return common.ExitStatus.BAD_INPUT
    return common.ExitStatus.SUCCESS


def _pair_configurations(
    baseline_run: Run, candidate_run: Run, baseline_name: str | None, candidate_name: str | None
) -> list[tuple[ConfigurationResults, ConfigurationResults]]:
    """Return the only possible (baseline, candidate) pair, or else one pair per name that both runs have.

    Raises:
        InputError: The arguments do not determine which configurations to compare.
    """
    from thrice.common import InputError

    baselines = _select_configurations(baseline_run, baseline_name)
    candidates = _select_configurations(candidate_run, candidate_name)
    if baseline_run is candidate_run:
        if not candidate_name:
            candidates = {name: results for name, results in candidates.items() if name not in baselines}
        elif not baseline_name:
            baselines = {name: results for name, results in baselines.items() if name not in candidates}
    if len(baselines) == len(candidates) == 1:
        return list(zip(baselines.values(), candidates.values(), strict=True))
    pairs = [(baselines[name], candidates[name]) for name in baselines if name in candidates]
    if pairs and (baseline_name or candidate_name or baselines.keys() == candidates.keys()):
        return pairs
    contents = "; ".join(dict.fromkeys([_describe_run(baseline_run), _describe_run(candidate_run)]))
    raise InputError(
        f"select the configurations with --baseline NAME and --candidate NAME, or pass two directories: {contents}"
    )


def _select_configurations(run: Run, name: str | None) -> dict[str, ConfigurationResults]:
    """Return, by name, the configuration `name`; by default the models of `run`, or else its scripted baselines."""
    if name:
        selected = [run.track(name)]
    else:
        models = [results for results in run.tracks if not results.configuration.agent.runtime.baseline]
        selected = models or run.tracks
    return {results.configuration.name: results for results in selected}


def _describe_run(run: Run) -> str:
    names = ", ".join(results.configuration.name for results in run.tracks)
    return f"{run.directory} has {names}"

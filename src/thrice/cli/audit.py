import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from thrice.cli import _common as common

_ERASE_LINE = "\x1b[K"


def run_command(
    suite: common.SuiteArgument = None,
    select: common.SelectOption = None,
    fail_on: Annotated[
        Literal["note", "warning", "error", "never"],
        typer.Option(help="Exit with 1 on a finding of this severity or higher."),
    ] = "warning",
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Store audit.json here, for `thrice view`.")
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="List every finding in full.")] = False,
    repair: Annotated[bool, typer.Option("--repair", help="Audit the suite as `run --repair` runs it.")] = False,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="Trials of each reference solution. Default: 3.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="As for `run`.")] = None,
    judge_model: Annotated[str | None, typer.Option(metavar="NAME", help="A judge to test.")] = None,
    judge_base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The judge's endpoint. The API key is THRICE_JUDGE_API_KEY.")
    ] = None,
    judge_provider: common.JudgeProviderOption = None,
    second_judge_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A judge to compare with the first.")
    ] = None,
    second_judge_base_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Default: the first judge's. On another host, the API key is THRICE_USER_API_KEY."
        ),
    ] = None,
    cases: Annotated[Path | None, typer.Option(metavar="FILE", help="Labelled attempts to test the judge on.")] = None,
    allow_network: Annotated[
        bool, typer.Option("--allow-network", help="Also run tasks that need network access.")
    ] = False,
    options: common.SuiteOptionsOption = None,
    sandbox: common.SandboxOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Test a suite's tasks and graders. No agent model is called.

    Finds tasks that are unsolvable, pass without the work, leak their answers or are not deterministic.
    """
    from thrice.audit import audit
    from thrice.cli._flags import apply_role_flags, apply_suite_flags
    from thrice.common import InputError

    settings = apply_suite_flags(
        common.read_settings(config_path),
        options,
        sandbox,
        suite=suite,
        select=select,
        repair=repair,
        trials=trials,
        seed=seed,
        allow_network=allow_network,
    )
    settings = apply_role_flags(
        settings.with_changes(out=output_directory), "judge", judge_model, judge_base_url, judge_provider
    )
    if second_judge_base_url and not second_judge_model:
        raise InputError("--second-judge-base-url needs --second-judge-model")
    second_judge = common.drop_unset_flags(name=second_judge_model, base_url=second_judge_base_url) or None
    on_progress = _print_progress if sys.stderr.isatty() else None
    result = audit(settings, second_judge=second_judge, cases=cases, progress=on_progress)
    if as_json:
        common.print_json(result)
    else:
        from thrice.report.terminal.findings import print_audit

        print_audit(result, common.create_console(), show_all=show_all)
    if fail_on != "never" and result.filter_findings(fail_on):
        raise typer.Exit(common.ExitStatus.GATE_FAILED)


def _print_progress(finished_count: int, total_count: int) -> None:
    line = f"{finished_count:,} of {total_count:,} tasks" if finished_count < total_count else ""
    # The cursor returns to column 0, so that a log line, which is always longer, overwrites the counter.
    print(_ERASE_LINE + line, end="\r", file=sys.stderr, flush=True)

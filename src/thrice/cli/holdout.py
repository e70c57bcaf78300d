"""The `thrice holdout` commands. Imports are local to each command, to keep startup fast."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thrice.cli import _common as common

if TYPE_CHECKING:
    from thrice.suites.holdout import Holdout

app = typer.Typer(help="Select, freeze and maintain a held-out set of tasks.", no_args_is_help=True)

HoldoutArgument = Annotated[str, typer.Argument(metavar="HOLDOUT", help="A directory, or a bundled holdout's name.")]
SuiteArgument = Annotated[str, typer.Argument(metavar="SUITE", help="A bundled suite, or a directory.")]
SizeOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Keep N tasks, balanced over dimensions.")]
ReasonOption = Annotated[str, typer.Option(metavar="TEXT", help="The reason, for the holdout's history.")]
StagesOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use N private seeds, revealed separately.")]


@app.command("vet")
def validate_families(
    suite: SuiteArgument,
    families: Annotated[list[str] | None, typer.Argument(metavar="[FAMILY]...", help="Default: all.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Variants in each language.")] = 20,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="Trials of each reference solution.")] = 3,
    as_json: common.JsonFlag = False,
) -> None:
    """Check that families are solvable, repeatable and cannot be memorised."""
    from thrice.audit import holdout
    from thrice.report.terminal.holdout import print_family_reports

    reports = holdout.vet(suite, families or (), seeds=seeds, trials=trials)
    if as_json:
        common.print_json(reports)
    else:
        print_family_reports(reports, common.create_console())
    raise typer.Exit(1 if any(report.problems for report in reports) else 0)


@app.command("calibrate")
def calibrate_tasks(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The panel's runs, of one suite.")],
    size: SizeOption = None,
    per_cluster: Annotated[int, typer.Option(min=1, metavar="N", help="Tasks to keep of one family.")] = 1,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the selection, for `freeze`.")] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Select the tasks that discriminate between a panel of models."""
    import msgspec

    from thrice.analysis import gather
    from thrice.audit import holdout
    from thrice.report.terminal.holdout import print_calibration
    from thrice.run import open_run

    unique_directories = {directory.resolve(): directory for directory in runs}.values()
    results = gather({str(directory): open_run(directory).tracks for directory in unique_directories})
    calibration = holdout.calibrate(results, size=size, per_cluster=per_cluster)
    if out:
        out.write_bytes(msgspec.json.format(msgspec.json.encode(calibration)) + b"\n")
    if as_json:
        common.print_json(calibration)
    else:
        print_calibration(calibration, size, common.create_console())


@app.command("freeze")
def freeze_holdout(
    suite: SuiteArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The holdout's directory, which also names it.")],
    calibration: Annotated[Path | None, typer.Option(metavar="FILE", help="The file that `calibrate` saved.")] = None,
    size: SizeOption = None,
    select: common.SelectOption = None,
    option: common.SuiteOptionsOption = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the public variants.")] = 0,
    private: Annotated[bool, typer.Option("--private", help="Generate the variants from a private seed.")] = False,
    stages: StagesOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a holdout, and its history.")] = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Write a named set of tasks with their hashes. `thrice run DIR` runs it."""
    from thrice.audit import holdout
    from thrice.run import Settings, parse_options

    settings = Settings.from_fields(suite=suite, select=select or [], seed=seed, options=parse_options(option or []))
    saved_calibration = holdout.Calibration.read(calibration) if calibration else None
    new_holdout = holdout.freeze(
        settings, out, size=size, calibration=saved_calibration, stages=stages or int(private), overwrite=overwrite
    )
    _print_holdout(new_holdout, as_json)


@app.command("status")
def show_status(name: HoldoutArgument, as_json: common.JsonFlag = False) -> None:
    """Show a holdout's exposure, history, accesses and component version changes."""
    _print_holdout(_open_holdout(name), as_json)


@app.command("verify")
def verify_holdout(name: HoldoutArgument, as_json: common.JsonFlag = False) -> None:
    """Check revealed seeds against their commitments, and tasks against their hashes."""
    from thrice.audit import holdout
    from thrice.report.terminal.holdout import print_verification

    verification = holdout.verify(_open_holdout(name))
    if as_json:
        common.print_json(verification)
    else:
        print_verification(verification, common.create_console())
    if verification.problems:
        raise typer.Exit(1)
    if not verification.checked and not verification.commitments:
        raise typer.Exit(2)


@app.command("refreeze")
def refreeze_holdout(name: HoldoutArgument, reason: ReasonOption, as_json: common.JsonFlag = False) -> None:
    """Accept drift: keep the tasks and seeds, and record their current hashes and component versions."""
    from thrice.audit import holdout

    _print_holdout(holdout.refreeze(_open_holdout(name), reason), as_json)


@app.command("reveal")
def reveal_seeds(
    name: HoldoutArgument,
    everything: Annotated[bool, typer.Option("--all", help="Reveal all remaining stages.")] = False,
    generation: Annotated[int | None, typer.Option(metavar="N", help="Default: the current one.")] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Write the next stage's private seed into the holdout, for anyone to run and verify."""
    from thrice.audit import holdout

    _print_holdout(holdout.reveal(_open_holdout(name), generation=generation, everything=everything), as_json)


@app.command("rotate")
def rotate_holdout(
    name: HoldoutArgument,
    reason: ReasonOption = "rotated to new seeds",
    stages: StagesOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Rotate a copy, in this directory.")] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Retire the current tasks, and generate the same families from new private seeds."""
    from thrice.audit import holdout

    _print_holdout(holdout.rotate(_open_holdout(name), reason, stages=stages, out=out), as_json)


@app.command("retire")
def retire_holdout(
    name: HoldoutArgument,
    reason: ReasonOption,
    task: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this task. Repeatable.")] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Mark a holdout, or some of its tasks, as retired."""
    from thrice.audit import holdout

    _print_holdout(holdout.retire(_open_holdout(name), reason, task or ()), as_json)


@app.command("overfit")
def detect_overfitting(
    public: Annotated[Path, typer.Argument(metavar="PUBLIC_DIR", help="A run on variants that may have been seen.")],
    fresh: Annotated[Path, typer.Argument(metavar="FRESH_DIR", help="A run on other seeds of the same families.")],
    as_json: common.JsonFlag = False,
) -> None:
    """Test whether scores drop on fresh variants. Exits with 1 if they do."""
    from thrice.audit import holdout
    from thrice.report.terminal.holdout import print_overfitting
    from thrice.run import open_run

    results = holdout.overfit(open_run(public).tracks, open_run(fresh).tracks)
    if as_json:
        common.print_json(results)
    else:
        print_overfitting(results, common.create_console())
    raise typer.Exit(1 if any(result.is_significant for result in results) else 0)


def _open_holdout(name: str) -> Holdout:
    from thrice.suites.holdout import Holdout

    return Holdout.open(name)


def _print_holdout(holdout: Holdout, as_json: bool) -> None:
    from thrice.audit.holdout import status
    from thrice.report.terminal.holdout import print_status

    if as_json:
        common.print_json(status(holdout))
    else:
        print_status(status(holdout), common.create_console())

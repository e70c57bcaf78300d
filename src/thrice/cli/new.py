import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from thrice.cli import _common as common
from thrice.cli._model_flags import ModelFlags, add_model_flags


@add_model_flags
def run_command(
    model_flags: ModelFlags,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory. It must be new or empty.")],
    kind: Annotated[
        Literal["task", "service", "family", "suite"] | None,
        typer.Option(help="The example to write: a task (default), one with its own service, a family, or all three."),
    ] = None,
    from_trial: Annotated[
        tuple[Path, str] | None,
        typer.Option(metavar="RUN TASK", help="Create a regression task from a recorded trial."),
    ] = None,
    trial_number: common.TrialNumberOption = None,
    configuration: Annotated[
        str | None, typer.Option(metavar="NAME", help="The trial's configuration, if the run has several.")
    ] = None,
    description: Annotated[
        str | None, typer.Option("--describe", metavar="TEXT", help="Have --model draft this task.")
    ] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Remove the draft marker from the task in DIR.")] = False,
    config_path: common.ConfigOption = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Create a task or a suite from an example, a recorded trial or a description."""
    from thrice.audit import authoring
    from thrice.cli._flags import apply_model_flags
    from thrice.common import InputError, escape_control_characters

    if len(common.drop_unset_flags(kind=kind, from_trial=from_trial, describe=description, accept=accept)) > 1:
        raise InputError("pass only one of --kind, --from-trial, --describe and --accept")
    problems: list[str] = []
    quoted_directory = shlex.quote(str(directory))
    next_steps = f"Test it:  thrice audit {quoted_directory}\nRun it:   thrice run {quoted_directory}"
    if from_trial:
        files = [authoring.create_task_from_trial(directory, *from_trial, trial_number, configuration)]
    elif description:
        settings = apply_model_flags(common.read_settings(config_path), model_flags)
        draft = authoring.draft_task(directory, description, settings)
        files, problems = [draft.file], draft.problems
        audit_outcome = "The audit still reports the problems above." if problems else "The task passes the audit."
        next_steps = (
            f"{audit_outcome} It is excluded from the metrics until you review it and run:  "
            f"thrice new --accept {quoted_directory}"
        )
    elif accept:
        files = [authoring.accept_draft(directory)]
    else:
        files = authoring.create_scaffold(directory, kind or "task")
    if as_json:
        common.print_json({"files": files, "problems": problems})
    else:
        lines = [f"Wrote {file}" for file in files]
        print(escape_control_characters("\n".join([*lines, *problems, next_steps])))
    if problems:
        raise typer.Exit(common.ExitStatus.GATE_FAILED)

import sys
from typing import Annotated

import typer

from thrice.cli import _common as common

_GRADING_FIELDS = {"judge_rolls", "grader_timeout_sec", "endpoint_change"}


def run_command(
    run_directory: common.RunDirectoryArgument,
    judge_model: common.JudgeModelOption = None,
    judge_base_url: common.JudgeBaseUrlOption = None,
    judge_provider: common.JudgeProviderOption = None,
    suite: Annotated[str | None, typer.Option(metavar="DIR", help="The suite's directory, if it has moved.")] = None,
    force: Annotated[bool, typer.Option("--afresh", help="Grade every trial, and query the judge again.")] = False,
    concurrency: common.ConcurrencyOption = None,
    same_model: common.SameModelFlag = False,
    different_model: common.DifferentModelFlag = False,
    config_path: common.ConfigOption = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Grade a stored run again, without calling the agent.

    Grades the trials whose grading failed, or whose judge or checks have changed.
    """
    from thrice.cli._flags import apply_role_flags, parse_endpoint_flags
    from thrice.report.terminal.progress import ProgressPrinter
    from thrice.run import Settings, open_run, regrade, restore_stored_settings

    stored_settings = Settings.from_fields(**open_run(run_directory).tracks[-1].configuration.settings)
    file_settings = common.read_settings(config_path)
    overrides = common.drop_unset_flags(
        suite=suite, concurrency=concurrency, endpoint_change=parse_endpoint_flags(same_model, different_model)
    )
    for name in file_settings.model_fields_set & _GRADING_FIELDS:
        overrides[name] = getattr(file_settings, name)
    if stored_settings.has_redacted_options and file_settings.options:
        overrides["options"] = stored_settings.options | file_settings.options
    if judge_model or judge_base_url or judge_provider or file_settings.judge:
        base_settings = file_settings if file_settings.judge else restore_stored_settings(stored_settings, judge_model)
        overrides["judge"] = apply_role_flags(base_settings, "judge", judge_model, judge_base_url, judge_provider).judge
    with ProgressPrinter(sys.stderr) as progress:
        regraded_run = regrade(run_directory, observer=progress, force=force, **overrides)
    exit_status = common.print_run_summary(regraded_run, as_json=as_json)
    if regraded_run.stopped and not as_json:
        print(f"\nStopped: {regraded_run.stopped}. To resume, run the same command.")
    raise typer.Exit(common.ExitStatus.UNSCORED_TRIALS if regraded_run.stopped else exit_status)

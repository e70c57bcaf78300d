import typer

from thrice.cli import _common as common


def run_command(
    suite: common.SuiteArgument = None,
    select: common.SelectOption = None,
    options: common.SuiteOptionsOption = None,
    sandbox: common.SandboxOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonFlag = False,
) -> None:
    """List a suite's tasks, with the reason for each that cannot run."""
    from thrice.cli._flags import apply_suite_flags
    from thrice.run import list_tasks

    settings = apply_suite_flags(common.read_settings(config_path), options, sandbox, suite=suite, select=select)
    manifest = list_tasks(settings)
    if as_json:
        common.print_json(manifest.tasks)
    else:
        from thrice.report.terminal.listings import print_tasks

        print_tasks(manifest, common.create_console())
    if any(task.broken for task in manifest.tasks):
        raise typer.Exit(common.ExitStatus.BAD_INPUT)

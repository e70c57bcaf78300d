import typer

from thrice.cli import _common as common
from thrice.cli._model_flags import ModelFlags, add_model_flags


@add_model_flags
def run_command(
    model_flags: ModelFlags,
    judge_model: common.JudgeModelOption = None,
    judge_base_url: common.JudgeBaseUrlOption = None,
    judge_provider: common.JudgeProviderOption = None,
    sandbox: common.SandboxOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Test the endpoint, tool calling, the judge and the sandbox."""
    from thrice.cli._flags import apply_model_flags, apply_role_flags, apply_suite_flags
    from thrice.run import diagnose

    settings = apply_model_flags(common.read_settings(config_path), model_flags)
    settings = apply_role_flags(settings, "judge", judge_model, judge_base_url, judge_provider)
    diagnoses = diagnose(apply_suite_flags(settings, None, sandbox))
    if as_json:
        common.print_json(diagnoses)
    else:
        from thrice.report.terminal.listings import print_diagnoses

        print_diagnoses(diagnoses, common.create_console())
    if any(diagnosis.state == "failed" for diagnosis in diagnoses):
        raise typer.Exit(common.ExitStatus.BAD_INPUT)

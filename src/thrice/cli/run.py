import atexit
import gc
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thrice.cli import _common as common
from thrice.cli._model_flags import ModelFlags, add_model_flags

if TYPE_CHECKING:
    from thrice.run import Run, Settings

# Imports and trials in flight allocate many objects and few cycles, so collect less often than by default.
_GC_THRESHOLD = 20_000


@add_model_flags
def run_command(
    model_flags: ModelFlags,
    suite: common.SuiteArgument = None,
    runtimes: Annotated[
        list[str] | None,
        typer.Option(
            "--runtime", metavar="NAME[,OPTION=VALUE]", help="The agent runtime (default: builtin). Repeatable."
        ),
    ] = None,
    judge_model: common.JudgeModelOption = None,
    judge_base_url: common.JudgeBaseUrlOption = None,
    judge_provider: common.JudgeProviderOption = None,
    user_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that simulates users. Default: the judge.")
    ] = None,
    user_base_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Default: the agent's. On another host, the API key is THRICE_USER_API_KEY."),
    ] = None,
    user_provider: Annotated[
        str | None, typer.Option(metavar="NAME", help="The user model's provider, even if the agent has a base URL.")
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="Trials of each task. Default: 3.")] = None,
    select: common.SelectOption = None,
    options: common.SuiteOptionsOption = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seed for faults and variants. Default: 0.")] = None,
    repair: Annotated[bool, typer.Option("--repair", help="Apply the audit's safe repairs, in memory.")] = False,
    sandbox: common.SandboxOption = None,
    allow_network: Annotated[
        bool, typer.Option("--allow-network", help="Allow network and live web access to tasks that request it.")
    ] = False,
    concurrency: common.ConcurrencyOption = None,
    executor: Annotated[str | None, typer.Option(metavar="KIND", help="local (default) or ray.")] = None,
    metrics_port: Annotated[int | None, typer.Option(metavar="PORT", help="Serve Prometheus metrics.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and its cost, and run nothing.")] = False,
    reference_directory: Annotated[
        Path | None, typer.Option("--like", metavar="DIR", help="The earlier run that --dry-run estimates from.")
    ] = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="Stop after reaching this cost.")] = None,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", help="Stop after this many tokens.")] = None,
    stop_early: Annotated[
        bool, typer.Option("--stop-early", help="Skip a task's remaining trials after one fails.")
    ] = False,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="The run directory to create or resume.")
    ] = None,
    same_model: common.SameModelFlag = False,
    different_model: common.DifferentModelFlag = False,
    config_path: common.ConfigOption = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Run a suite, or resume a run.

    With no model, scripted baselines run instead. Flags override the config file.
    """
    gc.set_threshold(_GC_THRESHOLD)
    # The interpreter then skips a full collection at exit.
    atexit.register(gc.freeze)
    from thrice.cli._flags import (
        apply_model_flags,
        apply_outage_timeout,
        apply_role_flags,
        apply_suite_flags,
        parse_endpoint_flags,
    )

    settings = apply_model_flags(common.read_settings(config_path), model_flags)
    settings = apply_role_flags(settings, "judge", judge_model, judge_base_url, judge_provider)
    settings = apply_role_flags(settings, "user", user_model, user_base_url, user_provider)
    settings = apply_outage_timeout(settings, model_flags.outage_timeout_sec)
    settings = apply_suite_flags(
        settings, options, sandbox, suite=suite, select=select, seed=seed, allow_network=allow_network
    )
    overrides = common.drop_unset_flags(
        runtimes=runtimes,
        trials=trials,
        out=output_directory,
        repair=repair,
        max_cost=max_cost,
        max_tokens=max_tokens,
        stop_early=stop_early,
        concurrency=concurrency,
        executor=executor,
        metrics_port=metrics_port,
        endpoint_change=parse_endpoint_flags(same_model, different_model),
    )
    settings = settings.with_changes(**overrides)
    if dry_run or reference_directory:
        _preview_run(settings, reference_directory, as_json)
    else:
        raise typer.Exit(_execute_run(settings, as_json))


def _preview_run(settings: Settings, reference_directory: Path | None, as_json: bool) -> None:
    from thrice.report.terminal.listings import print_previews
    from thrice.run import preview

    previews = preview(settings, like=reference_directory)
    if as_json:
        common.print_json(previews)
    else:
        print_previews(previews, common.create_console())


def _execute_run(settings: Settings, as_json: bool) -> common.ExitStatus:
    from thrice.core import Misconfigured
    from thrice.report.terminal.progress import ProgressPrinter
    from thrice.run import run

    progress = ProgressPrinter(sys.stderr)
    try:
        with progress:
            finished_run = run(settings, observer=progress)
    except Misconfigured:
        _print_prefix_hint(settings)
        raise
    except (KeyboardInterrupt, OSError) as error:
        if progress.output_directory:
            print(f"Stopped. {_format_resume_hint(settings, progress.output_directory)}", file=sys.stderr)
        if isinstance(error, OSError):
            raise
        return common.ExitStatus.INTERRUPTED
    exit_status = common.print_run_summary(finished_run, as_json=as_json)
    if not as_json:
        _print_next_steps(settings, finished_run, progress.output_directory or finished_run.directory)
    return exit_status


def _print_prefix_hint(settings: Settings) -> None:
    """Explain that a base URL in the environment, which the command does not show, disabled a provider prefix."""
    from thrice.models import find_provider_by_prefix
    from thrice.run import find_named_provider

    for model in settings.models:
        profile = find_provider_by_prefix(model.name)
        if profile and not (model.base_url or settings.base_url or find_named_provider(model, None)):
            print(
                f"note: {model.name!r} was sent as a model name, because the environment sets a base URL; to use the "
                f"provider, pass --provider {profile.name} --model {model.name.partition('/')[2]}",
                file=sys.stderr,
            )


def _format_resume_hint(settings: Settings, output_directory: Path) -> str:
    extra_flag = "" if settings.out else f" with --out {shlex.quote(str(output_directory))}"
    return f"Finished trials are kept. To resume, run the same command{extra_flag}."


def _print_next_steps(settings: Settings, run: Run, output_directory: Path) -> None:
    quoted_directory = shlex.quote(str(output_directory))
    unscored_statuses = {result.status for results in run.tracks for result in results.results if result.missing}
    print(f"\nList the trials:  thrice show {quoted_directory}")
    if unscored_statuses == {"grader_error"} and not run.stopped:
        print(f"Finish grading:   thrice grade {quoted_directory}")
    elif unscored_statuses:
        stop_reason = f"Stopped: {run.stopped}. " if run.stopped else ""
        print(stop_reason + _format_resume_hint(settings, output_directory))
    if not settings.models and not settings.runtimes:
        command = ["thrice", "run"]
        if settings.suite != "starter":
            command.append(settings.suite)
        command += ["--model", "NAME", "--base-url", "URL"]
        print(f"Run a model:      OPENAI_API_KEY=... {shlex.join(command)}")

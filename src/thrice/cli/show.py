from typing import Annotated

import typer

from thrice.cli import _common as common


def run_command(
    run_directory: common.RunDirectoryArgument,
    task: Annotated[str | None, typer.Argument(help="A task id, or a unique prefix of one.")] = None,
    trial_number: common.TrialNumberOption = None,
    attempt_number: Annotated[
        int | None, typer.Option("--attempt", metavar="N", help="Default: the last attempt.")
    ] = None,
    configuration: Annotated[str | None, typer.Option(metavar="NAME", help="A configuration's name or hash.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Truncate nothing, and show the judge calls.")] = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Replay a trial, or list a run's trials."""
    from thrice.report.terminal.listings import print_trials
    from thrice.report.terminal.replay import print_replay
    from thrice.run import open_run

    run = open_run(run_directory)
    selected_results = [run.track(configuration)] if configuration else run.tracks
    if task is None:
        if as_json:
            common.print_json([result for results in selected_results for result in results.results])
        else:
            print_trials(selected_results, common.create_console())
            print("\nReplay a trial:  thrice show DIR TASK [--trial N] [--configuration NAME]")
        return
    results, result = run.find(task, trial_number, configuration)
    episode = run.episode(result, attempt_number)
    if as_json:
        common.print_json({"result": result, "events": episode.events, "exchanges": run.read_exchanges(result)})
    else:
        judge_calls = run.read_exchanges(result) if full else []
        print_replay(results.configuration, result, episode, judge_calls, common.create_console(), full=full)

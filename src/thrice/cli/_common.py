"""Options and helpers that several commands use. Heavy imports are inside functions, so that `--help` is fast."""

import signal
import sys
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from thrice.run import Run, Settings

_PIPE_WIDTH_COLUMNS = 120

# These are assignments because Typer does not resolve the aliases of `type` statements.
RunDirectoryArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run directory.")]
RunDirectoriesArgument = Annotated[list[Path], typer.Argument(metavar="DIR...", help="One or more run directories.")]
SuiteArgument = Annotated[str | None, typer.Argument(help="A bundled suite (default: starter), or a directory.")]
SameModelFlag = Annotated[bool, typer.Option("--same-model", help="Keep finished work although a URL has changed.")]
DifferentModelFlag = Annotated[bool, typer.Option("--different-model", help="Repeat the work of a changed URL.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SelectOption = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Only tasks whose id matches. Repeatable.")
]
SuiteOptionsOption = Annotated[
    list[str] | None, typer.Option("--option", metavar="NAME=VALUE", help="An option of the suite.")
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="A thrice.yaml, or a public suite's own config.")
]
JudgeModelOption = Annotated[
    str | None, typer.Option(metavar="[PROVIDER/]NAME", help="The judge, for tasks that need one.")
]
JudgeProviderOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The judge's provider, even if the agent has a base URL.")
]
JudgeBaseUrlOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Default: the agent's. On another host, the API key is THRICE_JUDGE_API_KEY."),
]
SandboxOption = Annotated[str | None, typer.Option(metavar="KIND", help="auto (default), bubblewrap, docker or none.")]
ConcurrencyOption = Annotated[int | None, typer.Option(metavar="N", help="Concurrent trials. Default: adaptive.")]
RankingMetricOption = Annotated[
    str | None,
    typer.Option("--by", metavar="METRIC", help="Rank by score (default), capability, pass@1, pass@k or pass^k."),
]
TrialNumberOption = Annotated[
    int | None, typer.Option("--trial", metavar="N", help="Default: the first trial that did not pass.")
]


class ExitStatus(IntEnum):
    """The exit statuses of all commands. After a signal, the status is 128 plus its number, as in a shell."""

    SUCCESS = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    UNSCORED_TRIALS = 3
    INTERRUPTED = 128 + signal.SIGINT
    BROKEN_PIPE = 128 + signal.SIGPIPE
    TERMINATED = 128 + signal.SIGTERM


def create_console() -> Console:
    """Create a console for stdout that interprets no markup and raises `BrokenPipeError` on a closed pipe."""
    from rich.console import Console

    class StdoutConsole(Console):
        def on_broken_pipe(self) -> None:
            # rich would exit with status 1, which is `ExitStatus.GATE_FAILED`.
            raise BrokenPipeError

    width = None if sys.stdout.isatty() else _PIPE_WIDTH_COLUMNS
    return StdoutConsole(highlight=False, markup=False, emoji=False, width=width)


def print_json(value: object) -> None:
    """Write `value` to stdout as indented UTF-8 JSON."""
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value, enc_hook=str)) + b"\n")


def drop_unset_flags(**flags: Any) -> dict[str, Any]:
    """Return the entries of `flags` whose value is not None, False or an empty list."""
    return {name: value for name, value in flags.items() if value is not None and value is not False and value != []}


def print_run_summary(run: Run, *, as_json: bool) -> ExitStatus:
    """Print the summary of `run`, and return the exit status that its results imply."""
    from thrice.analysis import summarise

    summaries = [summarise(results) for results in run.tracks]
    if as_json:
        print_json({"folder": run.directory, "stopped": run.stopped, "summaries": summaries})
    else:
        from thrice.report.terminal import print_summary

        print_summary(summaries, create_console())
    if any(task.broken for results in run.tracks for task in results.configuration.tasks):
        return ExitStatus.BAD_INPUT
    trial_results = [result for results in run.tracks for result in results.results]
    if any(result.missing for result in trial_results):
        return ExitStatus.UNSCORED_TRIALS
    if not any(result.score for result in trial_results):
        print("error: nothing could run", file=sys.stderr)
        return ExitStatus.BAD_INPUT
    return ExitStatus.SUCCESS


def read_settings(config_path: Path | None) -> Settings:
    """Read the settings in `config_path`, or return the defaults if it is None."""
    from thrice.run import Settings

    return Settings.read(config_path) if config_path else Settings()

"""The root command: global options, signal handling and error reporting."""

import errno
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from thrice._version import __version__
from thrice.cli._common import ExitStatus

_COMMAND_NAMES = (
    "run",
    "list",
    "show",
    "grade",
    "report",
    "compare",
    "view",
    "export",
    "audit",
    "new",
    "holdout",
    "doctor",
    "sandbox",
)
_VERBOSE_FLAG = "--verbose"


def _print_version(requested: bool) -> None:
    if requested:
        print(f"thrice {__version__}")
        raise typer.Exit


def _apply_verbose_flag(requested: bool) -> None:
    if requested:
        from thrice.cli._logging import enable_verbose_logging

        enable_verbose_logging()


_VersionFlag = Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")]
_VerboseFlag = Annotated[
    bool,
    typer.Option(
        _VERBOSE_FLAG,
        callback=_apply_verbose_flag,
        expose_value=False,
        help="Print debug logs, and the tracebacks of errors, to stderr.",
    ),
]


def _prepare_command(version: _VersionFlag = False, verbose: _VerboseFlag = False) -> None:
    """Thrice tells you whether a tool-using AI agent can be trusted with real work.

    Start with `thrice run`, which needs no model.
    """
    from thrice.cli._logging import disable_fallback_logging

    disable_fallback_logging()


class _RootGroup(TyperGroup):
    """Shares `--verbose` with every subcommand, and exits with 141 on a broken pipe and 143 after SIGTERM."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        [verbose_option] = [option for option in self.params if _VERBOSE_FLAG in option.opts]
        pending_commands = list(self.commands.values())
        while pending_commands:
            command = pending_commands.pop()
            command.params.append(verbose_option)
            if isinstance(command, TyperGroup):
                pending_commands.extend(command.commands.values())

    def invoke(self, ctx: Any) -> Any:
        terminated = False

        def handle_sigterm(signal_number: int, frame: FrameType | None) -> None:
            nonlocal terminated
            terminated = True
            sigint_handler = signal.getsignal(signal.SIGINT)
            if not callable(sigint_handler):
                sigint_handler = signal.default_int_handler
            sigint_handler(signal_number, frame)

        signal.signal(signal.SIGTERM, handle_sigterm)
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # The interpreter flushes stdout again at exit, which must not raise a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(ExitStatus.BROKEN_PIPE)
        finally:
            if terminated:
                sys.exit(ExitStatus.TERMINATED)


def _restart_in_utf8_mode() -> None:
    """Re-execute with `-X utf8`, because task file names are UTF-8 in every locale. A terminal keeps its encoding."""
    environment = dict(os.environ)
    if sys.stdout.isatty():
        environment.setdefault("PYTHONIOENCODING", f"{sys.stdout.encoding}:backslashreplace")
    os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], environment)


def create_app(command_names: Sequence[str] = _COMMAND_NAMES) -> typer.Typer:
    """Create the application with the commands in `command_names`.

    The module of a command defines either `run_command` or, if it has subcommands, a Typer `app`.
    """
    app = typer.Typer(
        cls=_RootGroup,
        add_completion=False,
        no_args_is_help=True,
        # A traceback with local variables could contain an API key.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_prepare_command)
    for name in command_names:
        module = importlib.import_module(f"thrice.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.run_command)
    return app


def _select_commands(arguments: Sequence[str]) -> Sequence[str]:
    """Return only the command that `arguments` invoke, which shortens startup, or all commands if they name none."""
    first_argument = next((argument for argument in arguments if argument != _VERBOSE_FLAG), "")
    return [first_argument] if first_argument in _COMMAND_NAMES else _COMMAND_NAMES


def run_app() -> None:
    """Run the command in `sys.argv`. A `ThriceError` or `OSError` is printed as one message, with exit status 2."""
    if sys.getfilesystemencoding() != "utf-8":
        _restart_in_utf8_mode()
    app = create_app(_select_commands(sys.argv[1:]))
    try:
        app(prog_name="thrice")
    except Exception as error:
        import logging

        from thrice.common import PROCESS_REDACTOR, ThriceError, escape_control_characters

        if not isinstance(error, ThriceError | OSError):
            raise
        logging.getLogger(__name__).debug("command failed", exc_info=error)
        message = PROCESS_REDACTOR.redact_text(_format_error(error))
        print(f"error: {escape_control_characters(message)}", file=sys.stderr)
        sys.exit(ExitStatus.BAD_INPUT)


def _format_error(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.errno:
        return str(error)
    message = os.strerror(error.errno)
    if error.filename:
        message = f"{error.filename}: {message}"
    if error.errno == errno.EMFILE:
        message += "; raise `ulimit -n`"
    return message

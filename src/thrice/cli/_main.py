"""The entry point. It starts the suite host of `thrice run` first, so that the two processes import in parallel."""

import sys


def main() -> None:
    """Run the command in `sys.argv`."""
    arguments = sys.argv[1:]
    # In another encoding, the CLI restarts itself in UTF-8 mode.
    if arguments[:1] == ["run"] and "--help" not in arguments and sys.getfilesystemencoding() == "utf-8":
        from thrice._host_process import prestart_host

        prestart_host()
    from thrice.cli._app import run_app

    run_app()

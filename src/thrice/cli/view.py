import sys
from typing import Annotated

import typer

from thrice.cli import _common as common


def run_command(
    run_directories: common.RunDirectoriesArgument,
    port: Annotated[int, typer.Option(metavar="N", help="The port on 127.0.0.1. Default: any free port.")] = 0,
    ranking_metric: common.RankingMetricOption = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the URL; do not open a browser.")] = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Browse runs and audits on a local server, with live updates."""
    import threading
    import webbrowser
    from contextlib import suppress

    from thrice.report.viewer import Viewer

    with Viewer(run_directories, port=port, by=ranking_metric) as viewer, suppress(KeyboardInterrupt):
        if as_json:
            common.print_json({"url": viewer.url})
        else:
            print(f"The viewer is at {viewer.url} (Ctrl-C stops it).")
        sys.stdout.flush()
        if sys.stdout.isatty() and not (no_open or as_json):
            webbrowser.open(viewer.url)
        threading.Event().wait()

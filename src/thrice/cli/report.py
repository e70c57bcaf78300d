import gc
from pathlib import Path
from typing import Annotated

import typer

from thrice.cli import _common as common


def run_command(
    run_directories: common.RunDirectoriesArgument,
    ranking_metric: common.RankingMetricOption = None,
    detail: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Show this configuration in detail, or `all`. Repeatable.")
    ] = None,
    site_directory: Annotated[
        Path | None, typer.Option("--html", metavar="OUT", help="Write a static site into this directory instead.")
    ] = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Show scores, slices, costs and failures, and rank the configurations."""
    from thrice.analysis import gather, report
    from thrice.common import InputError, format_unknown_name
    from thrice.report import label_directories
    from thrice.run import open_run

    # Results have no reference cycles, and on a large run the cycle collector takes half of the time.
    gc.disable()
    if site_directory:
        _write_static_site(run_directories, site_directory, ranking_metric, as_json)
        return
    directories_by_label = label_directories(run_directories)
    all_results = gather({label: open_run(directory).tracks for label, directory in directories_by_label.items()})
    names = {results.configuration.name for results in all_results}
    requested_names = detail or []
    for name in requested_names:
        if name != "all" and name not in names:
            raise InputError(format_unknown_name("configuration", name, {*names, "all"}))
    full_report = report(all_results, ranking_metric)
    if as_json:
        common.print_json(full_report)
    else:
        from thrice.report.terminal import print_report

        detail_names = names if "all" in requested_names else requested_names
        print_report(full_report, common.create_console(), detail_names)


def _write_static_site(
    run_directories: list[Path], site_directory: Path, ranking_metric: str | None, as_json: bool
) -> None:
    from thrice.report.viewer import write_site

    index_path = write_site(run_directories, site_directory, ranking_metric)
    if as_json:
        common.print_json({"page": index_path})
    else:
        print(f"Wrote the site. Open {index_path}")

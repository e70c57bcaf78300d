"""Labels for the run directories of one report."""

from collections.abc import Iterable
from pathlib import Path


def label_directories(directories: Iterable[str | Path]) -> dict[str, Path]:
    """Return the distinct `directories` by label: their names if those are unique, and otherwise their paths."""
    paths_by_resolved_path = {Path(directory).resolve(): Path(directory) for directory in directories}
    paths_by_name = {resolved_path.name: path for resolved_path, path in paths_by_resolved_path.items()}
    if len(paths_by_name) == len(paths_by_resolved_path):
        return paths_by_name
    return {str(path): path for path in paths_by_resolved_path.values()}

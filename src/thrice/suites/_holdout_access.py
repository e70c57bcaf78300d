"""Record runs of holdouts, without importing the holdout package for any other suite."""

from pathlib import Path

from thrice.core import Configuration
from thrice.suites._find import LOCK_FILE_NAME, find_suite


def record_holdout_accesses(
    name: str, output_directory: Path, configurations: list[Configuration]
) -> list[Configuration]:
    """Record one access for each configuration, if the suite `name` is a holdout.

    Returns:
        The configurations with the access number appended to `suite.exposure`, or unchanged for any other suite.
    """
    if not (find_suite(name) / LOCK_FILE_NAME).is_file():
        return configurations
    from thrice.suites.holdout import Holdout, record_access

    holdout = Holdout.open(name)
    return [record_access(holdout, output_directory, configuration) for configuration in configurations]

"""Resolve a suite name to its directory and its adapter."""

import logging
from pathlib import Path

from thrice.common import InputError, Registry
from thrice.core import Json, Suite, SuiteKind, SuiteLoadOptions

logger = logging.getLogger(__name__)

BUNDLED_SUITES_DIRECTORY = Path(__file__).parent / "bundled"
LOCK_FILE_NAME = "holdout.yaml"

# The native adapter is last, because it accepts any directory that contains a task.yaml.
SUITE_KINDS: Registry[SuiteKind] = Registry(
    "kind of suite",
    "thrice.suites",
    {
        "claw-eval": "thrice.suites.claw_eval",
        "clawprobench": "thrice.suites.clawprobench",
        "holdout": "thrice.suites.holdout",
        "native": "thrice.suites.native",
    },
)


def list_bundled_suites() -> list[str]:
    """Return the sorted names of the bundled suites and holdouts."""
    return sorted({path.parent.name for path in BUNDLED_SUITES_DIRECTORY.glob("*/*.yaml")})


def find_suite(name: str) -> Path:
    """Return the directory of a suite.

    Args:
        name: A bundled suite's name, a directory, or a file in that directory. Bundled names take precedence, so a
            local directory named `starter` is written `./starter`.

    Raises:
        InputError: `name` is neither a bundled suite nor an existing path.
    """
    bundled_names = list_bundled_suites()
    if name in bundled_names:
        return BUNDLED_SUITES_DIRECTORY / name
    path = Path(name).expanduser().resolve()
    if not path.exists():
        raise InputError(
            f"no directory {name!r}, and no bundled suite of that name; bundled: {', '.join(bundled_names)}"
        )
    return path if path.is_dir() else path.parent


def read_foreign_config(path: Path) -> Json | None:
    """Translate a public suite's own config file into run settings. Only Claw-Eval has such a format.

    Returns:
        The settings fields, or None if `path` is not a Claw-Eval config file.

    Raises:
        InputError: `path` is a Claw-Eval config file with invalid values.
    """
    from thrice.suites.claw_eval import read_config

    return read_config(path)


def find_adapter(directory: Path) -> SuiteKind:
    """Return the first adapter that accepts `directory`, or raise `InputError`."""
    for name in [*SUITE_KINDS.bundled, *SUITE_KINDS.get_entry_points()]:
        adapter = SUITE_KINDS.load(name)
        if adapter.can_load(directory):
            logger.debug("using the %s adapter for %s", name, directory)
            return adapter
    raise InputError(
        f"{directory}: not a suite: found no task.yaml or family, and it is not the root of a public suite"
    )


def load_suite(name: str, selection: SuiteLoadOptions) -> Suite:
    """Load a suite in any format. This executes the suite's code, so a run calls it in a process without API keys.

    Args:
        name: See `find_suite`.
        selection: The tasks to load, and the adapter's options.

    Raises:
        InputError: The suite is missing or invalid, or a pattern in `selection.select` matches no task id.
    """
    directory = find_suite(name)
    suite = find_adapter(directory).load(directory, selection)
    task_ids = [*suite.tasks, *(task.id for task in suite.unusable)]
    for pattern in selection.select:
        if not any(map(SuiteLoadOptions(select=[pattern]).is_selected, task_ids)):
            raise InputError(f"{directory}: no task id matches {pattern!r}; `thrice list` shows the ids")
    return suite

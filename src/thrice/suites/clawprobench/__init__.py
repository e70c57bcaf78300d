"""The ClawProBench adapter: runs the user's checkout with that checkout's own graders and helper modules."""

from pathlib import Path

from thrice.core import Suite, SuiteLoadOptions

__all__ = ["can_load", "get_versions", "load"]


def can_load(directory: Path) -> bool:
    """Return True if `directory` is the root of a ClawProBench checkout."""
    return all((directory / name).is_dir() for name in ("scenarios", "custom_checks", "harness"))


def get_versions() -> dict[str, int]:
    """Return the installed version of each component that the adapter's tasks use, by name."""
    from thrice.suites.clawprobench import _hashes

    return _hashes.get_versions()


def load(directory: Path, selection: SuiteLoadOptions) -> Suite:
    """Load a checkout. The graders in `custom_checks` are parsed, but not executed.

    Args:
        directory: The root of the checkout.
        selection: The task id patterns, the suite options and the sandbox settings.

    Returns:
        The suite. Scenarios that are invalid or cannot run are in `Suite.unusable`.

    Raises:
        InputError: An option is invalid, or no scenario matches the options.
    """
    from thrice.suites.clawprobench._suite import load_suite

    return load_suite(directory.resolve(), selection)

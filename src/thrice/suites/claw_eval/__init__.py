"""The Claw-Eval adapter: runs the user's checkout with that checkout's own graders, services and prompts.

The checkout's code assumes a dedicated process. To run it in a shared worker, this package patches the
process-global state below. No other package may depend on these patches.

Until another checkout is loaded:

- `sys.modules` contains the checkout's `claw_eval` and `mock_services` packages (`_checkout`).

For one synchronous call into the checkout's code, during which no other coroutine runs:

- `sys.dont_write_bytecode` is set, and `openai` is a stub while the checkout's package is imported (`_checkout`).
- `time.sleep` returns immediately while a grader runs, and the checkout's `load_peer_grader` is wrapped while a
  grader is imported (`_grader`).
- `os.environ`, the working directory, `sys.path`, `anyio.to_thread.run_sync`, the service's module globals and,
  with `--repair`, the clock are replaced while a mock service runs (`_server`).
"""

from pathlib import Path

from thrice.core import Json, Suite, SuiteLoadOptions

__all__ = ["can_load", "get_versions", "load", "read_config"]


def can_load(directory: Path) -> bool:
    """Return True if `directory` is the root of a Claw-Eval checkout."""
    return (directory / "src" / "claw_eval").is_dir() and (directory / "tasks").is_dir()


def get_versions() -> dict[str, int]:
    """Return the installed version of each component that the adapter's tasks use, by name."""
    from thrice.suites.claw_eval import _hashes

    return _hashes.get_versions()


def load(directory: Path, selection: SuiteLoadOptions) -> Suite:
    """Load a checkout, which imports its code. A process can use only the checkout that it loaded last.

    Args:
        directory: The root of the checkout.
        selection: The task id patterns, the `prompt` and `media` options, and the sandbox settings.

    Returns:
        The suite. Tasks that are invalid or cannot run are in `Suite.unusable`.

    Raises:
        InputError: The checkout's package cannot be imported, it has no tasks, or an option is invalid.
    """
    from thrice.suites.claw_eval._suite import load_suite

    return load_suite(directory.resolve(), selection)


def read_config(path: Path) -> Json | None:
    """Convert a Claw-Eval config file to run settings, without importing any code from a checkout.

    Returns:
        The fields of a run's settings, or None if `path` is not in Claw-Eval's format.

    Raises:
        InputError: The file is invalid, or refers to an environment variable that is not set.
    """
    from thrice.suites.claw_eval._config import convert_config

    return convert_config(path)

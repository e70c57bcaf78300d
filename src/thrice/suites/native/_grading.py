"""Run a task's checks and its Python grader."""

import math
from pathlib import Path

import msgspec

from thrice.common import describe_exception, import_file
from thrice.core import Episode, GraderError, GradingContext, Verdict
from thrice.grading.checks import Check
from thrice.grading.grader_exceptions import classify_grader_exception
from thrice.suites.native._components import is_bundled


def run_check(name: str, check: Check, episode: Episode, bench: GradingContext, task_directory: Path) -> Verdict:
    """Return the verdict of `check`. An exception from a user's check is classified like one from a grader."""
    try:
        return check.compute_verdict(episode, bench, name)
    except (Exception, SystemExit) as error:
        # Bundled checks report invalid output themselves, so an exception from one is never attributed to the agent.
        if all(is_bundled(type(child)) for child in check.iter_checks()):
            raise
        return classify_grader_exception(error, name, task_directory)


def run_grader(path: Path, function_name: str, episode: Episode, bench: GradingContext) -> list[Verdict]:
    """Return the verdicts of the function `function_name` in `path`, or an empty list if there is no such function.

    Raises:
        GraderError: The file cannot be imported, or the function has an invalid signature or returns an invalid value.
    """
    try:
        function = getattr(import_file(path), function_name, None)
    except (Exception, SystemExit) as error:
        raise GraderError(describe_exception(error, path.parent)) from error
    if function is None:
        return []
    try:
        return_value = function(episode, bench)
    except (Exception, SystemExit) as error:
        # A traceback with one frame means that the call itself failed.
        if error.__traceback__ and error.__traceback__.tb_next is None:
            raise GraderError(f"{path}: cannot call {function_name}(episode, bench): {error}") from error
        return [classify_grader_exception(error, function_name, path.parent.resolve())]
    return _validate_verdicts(return_value, f"{path}: {function_name}")


def _validate_verdicts(return_value: object, location: str) -> list[Verdict]:
    items = [return_value] if isinstance(return_value, Verdict) else return_value
    if not isinstance(items, list | tuple) or not all(isinstance(item, Verdict) for item in items):
        raise GraderError(f"{location} must return a list of thrice.core.Verdict, not {return_value!r:.200}")
    try:
        # The constructor of Verdict does not validate field types.
        verdicts = msgspec.convert(msgspec.to_builtins(items), list[Verdict])
    except (msgspec.ValidationError, TypeError) as error:
        raise GraderError(f"{location} returned a malformed verdict: {error}") from error
    for verdict in verdicts:
        if not (0 <= verdict.score <= 1 and 0 <= verdict.points < math.inf):
            raise GraderError(
                f"{location} returned {verdict.check!r} with `score` outside 0 to 1, or negative `points`"
            )
    return verdicts

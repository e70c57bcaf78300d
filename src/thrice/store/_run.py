"""Read access to a stored run."""

from dataclasses import dataclass
from pathlib import Path

from thrice.common import InputError, format_unknown_name
from thrice.core import Blobs, ConfigurationResults, Episode, Exchange, StopReason, TrialResult
from thrice.store._layout import BLOBS_DIRECTORY, MANIFEST_FILE, list_traces, read_exchanges
from thrice.store._store import Store


@dataclass(frozen=True)
class Run:
    """A stored run: the results of each configuration, and their traces."""

    directory: Path
    tracks: list[ConfigurationResults]
    stopped: str = ""
    """A description of `stop_reason`."""
    stop_reason: StopReason | None = None
    """Set if the command that returned this run stopped before it had run all planned trials."""

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.directory / BLOBS_DIRECTORY)

    def track(self, name: str) -> ConfigurationResults:
        """Return the results of the configuration with this name or hash prefix. Raises `InputError`."""
        matches = [results for results in self.tracks if results.configuration.name == name]
        if not matches:
            matches = [results for results in self.tracks if results.configuration.hash.startswith(name)]
        if len(matches) != 1:
            raise InputError(
                format_unknown_name("configuration", name, (results.configuration.name for results in self.tracks))
            )
        return matches[0]

    def find(
        self, task: str, trial: int | None = None, configuration: str | None = None
    ) -> tuple[ConfigurationResults, TrialResult]:
        """Find a trial. If several match, return the first that was attempted and did not pass.

        Args:
            task: A task id, or a unique prefix of one.
            trial: The one-based trial number. Default: any.
            configuration: The name or hash prefix of a configuration. Default: any.

        Raises:
            InputError: No trial matches, or `task` is ambiguous.
        """
        candidates = [self.track(configuration)] if configuration else self.tracks
        task_ids = {info.id for results in candidates for info in results.configuration.tasks}
        matching_ids = {task} if task in task_ids else {task_id for task_id in task_ids if task_id.startswith(task)}
        if len(matching_ids) != 1:
            raise InputError(format_unknown_name("task", task, matching_ids or task_ids))
        (task_id,) = matching_ids
        matches = []
        for results in candidates:
            for result in results.results:
                if result.task == task_id and trial in (None, result.trial):
                    matches.append((results, result))
        if not matches:
            raise InputError(f"{self.directory}: {task_id} has no trial {trial}")
        return min(matches, key=lambda match: (not match[1].attempts, match[1].passed))

    def list_traces(self, result: TrialResult) -> list[Path]:
        """Return the path of the trace of each attempt of `result`, in order."""
        return list_traces(self._get_trial_directory(result)) if result.path else []

    def episode(self, result: TrialResult, attempt: int | None = None) -> Episode:
        """Read the one-based `attempt` of `result`; by default, the last. Raises `InputError` if there is none."""
        traces = self.list_traces(result)
        subject = f"{self.directory}: trial {result.trial} of {result.task}"
        if not traces:
            raise InputError(f"{subject} has no trace: {result.reason or result.status}")
        attempt = attempt or len(traces)
        if not 1 <= attempt <= len(traces):
            raise InputError(f"{subject} has {len(traces)} attempts")
        return Episode.read(traces[attempt - 1], self.blobs)

    def read_exchanges(self, result: TrialResult) -> list[Exchange]:
        """Return all judge exchanges of `result`, oldest first."""
        return read_exchanges(self._get_trial_directory(result)) if result.path else []

    def _get_trial_directory(self, result: TrialResult) -> Path:
        path = Path(result.path)
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{self.directory / MANIFEST_FILE}: the path {result.path!r} leaves the run directory")
        return self.directory / path


def require_run(directory: Path) -> None:
    """Raise `InputError` unless `directory` contains a run."""
    if not (directory / MANIFEST_FILE).is_file():
        raise InputError(f"{directory}: not a run: it has no {MANIFEST_FILE}")


def open_run(folder: str | Path) -> Run:
    """Read the finished or live run in the directory `folder`.

    Raises:
        InputError: The directory contains no run, is corrupt, or has a newer format.
    """
    directory = Path(folder)
    require_run(directory)
    return Run(directory, Store(directory).get_all_results())

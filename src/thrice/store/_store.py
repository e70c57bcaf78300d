"""The index of a run directory: its manifest and its result rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from thrice._version import __version__
from thrice.common import PROCESS_REDACTOR, InputError, make_slug, write_atomically
from thrice.core import (
    FORMAT_VERSION,
    Blobs,
    Configuration,
    ConfigurationResults,
    TaskInfo,
    TrialResult,
    append_line,
    read_lines,
)
from thrice.store._hashes import TaskHashes, compute_execution_hash, compute_grading_hash
from thrice.store._layout import (
    BLOBS_DIRECTORY,
    LOCK_FILE,
    LOG_FILE,
    MANIFEST_FILE,
    RESULTS_FILE,
    WORKERS_LOG_FILE,
    truncate_partial_line,
)
from thrice.store._secrets import has_redacted_identity, redact_configuration, reuse_stored_hashes

_RESULT_DECODER = msgspec.json.Decoder(TrialResult)

type _ResultIndex = dict[str, dict[str, TrialResult]]
"""Results by trial path, then by grading hash."""


class _ManifestEntry(Struct):
    configuration: Configuration
    hashes: dict[str, TaskHashes]
    """By task id. They are stored so that reading a run does not depend on the hash functions of a later version."""

    @classmethod
    def from_configuration(
        cls, configuration: Configuration, stored_entries: Iterable[_ManifestEntry]
    ) -> _ManifestEntry:
        hashes = {
            task.id: TaskHashes(compute_execution_hash(configuration, task), compute_grading_hash(configuration, task))
            for task in configuration.tasks
        }
        for stored in stored_entries:
            if stored.configuration.agent == configuration.agent and has_redacted_identity(stored.configuration):
                hashes = reuse_stored_hashes(hashes, stored.configuration, stored.hashes)
                return cls(replace(configuration, directory=stored.configuration.directory), hashes)
        return cls(configuration, hashes)


class _ManifestHeader(Struct):
    format: int
    thrice: str


class _Manifest(_ManifestHeader):
    entries: list[_ManifestEntry]


class Store:
    """The configurations and results in the run `directory`. To write, use `open_for_writing`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.blobs = Blobs(directory / BLOBS_DIRECTORY)
        self._entries = {entry.configuration.name: entry for entry in self._read_manifest()}
        self._results_cache: _ResultIndex | None = self._read_results()

    @classmethod
    @contextmanager
    def open_for_writing(cls, directory: Path) -> Iterator[Store]:
        """Create `directory` if necessary, and hold its exclusive lock.

        Raises:
            InputError: Another process holds the lock, or a run would overwrite unrelated files.
        """
        import filelock

        _validate_output_directory(directory)
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(directory / LOCK_FILE, blocking=False).acquire()
        except filelock.Timeout as error:
            message = f"{directory}: another run is using this directory; wait, or choose another --out"
            raise InputError(message) from error
        with lock:
            store = cls(directory)
            truncate_partial_line(directory / RESULTS_FILE)
            yield store

    @property
    def configurations(self) -> list[Configuration]:
        return [entry.configuration for entry in self._entries.values()]

    def set_configurations(self, configurations: Sequence[Configuration]) -> None:
        """Write `configurations` to the manifest. Earlier ones with other names are kept if they have a score."""
        entries = [_ManifestEntry.from_configuration(item, self._entries.values()) for item in configurations]
        kept_directories = set()
        for path, results in self._results.items():
            if any(result.score for result in results.values()):
                kept_directories.add(path.partition("/")[0])
        kept_directories -= {entry.configuration.directory for entry in entries}
        self._entries = {
            name: entry for name, entry in self._entries.items() if entry.configuration.directory in kept_directories
        }
        for entry in entries:
            self._entries[entry.configuration.name] = entry
        self._write_manifest()

    def update_grading(self, configuration: Configuration) -> None:
        """Replace the stored configuration of the same name, keeping its execution hashes and so its traces."""
        hashes = self._entries[configuration.name].hashes
        new_hashes = _ManifestEntry.from_configuration(configuration, [self._entries[configuration.name]]).hashes
        for task in configuration.tasks:
            hashes[task.id] = hashes[task.id]._replace(grading=new_hashes[task.id].grading)
        self._entries[configuration.name] = _ManifestEntry(configuration, hashes)
        self._write_manifest()

    def get_hashes(self, configuration: Configuration, task_id: str) -> TaskHashes:
        return self._entries[configuration.name].hashes[task_id]

    def add_result(self, result: TrialResult) -> None:
        """Append `result` to the results file. It is not kept in memory, so the next query reads the file again."""
        append_line(self.directory / RESULTS_FILE, result)
        self._results_cache = None

    def get_results(self, configuration: Configuration) -> ConfigurationResults:
        """Return a result for each planned trial of the stored `configuration`."""
        return self._collect_results(self._entries[configuration.name])

    def get_all_results(self) -> list[ConfigurationResults]:
        """Return the results of every stored configuration."""
        return [self._collect_results(entry) for entry in self._entries.values()]

    def preview_results(self, configuration: Configuration) -> ConfigurationResults:
        """Return the results that `configuration` would start with, without storing it."""
        return self._collect_results(_ManifestEntry.from_configuration(configuration, self._entries.values()))

    def _collect_results(self, entry: _ManifestEntry) -> ConfigurationResults:
        configuration = entry.configuration
        results: list[TrialResult] = []
        for task in configuration.tasks:
            results += self._iter_task_results(configuration, task, entry.hashes[task.id])
        return ConfigurationResults(configuration, results)

    def _iter_task_results(
        self, configuration: Configuration, task: TaskInfo, hashes: TaskHashes
    ) -> Iterator[TrialResult]:
        task_directory = f"{configuration.directory}/{make_slug(task.id)}"
        for trial in range(1, configuration.trials + 1):
            path = "" if task.skip else f"{task_directory}/trial-{trial}-{hashes.execution}"
            stored_results = self._results.get(path, {})
            result = stored_results.get(hashes.grading)
            if result is None:
                result = TrialResult(
                    configuration="", task=task.id, trial=trial, status="not_run", path=path, grading=hashes.grading
                )
                if task.skip:
                    result.status, result.reason = "skipped", task.skip
                elif any(stored.score or stored.status == "grader_error" for stored in stored_results.values()):
                    result.status, result.reason = "grader_error", "not yet graded by the current judge and checks"
            result.configuration = configuration.hash
            yield result

    @property
    def _results(self) -> _ResultIndex:
        if self._results_cache is None:
            self._results_cache = self._read_results()
        return self._results_cache

    def _read_results(self) -> _ResultIndex:
        index: _ResultIndex = {}
        if not (self.directory / RESULTS_FILE).exists():
            return index
        try:
            for result in read_lines(self.directory / RESULTS_FILE, _RESULT_DECODER):
                stored_results = index.setdefault(result.path, {})
                # A new attempt invalidates the trial's results under every other grading hash.
                if any(len(stored.attempts) < len(result.attempts) for stored in stored_results.values()):
                    stored_results.clear()
                stored_results[result.grading] = result
        except InputError as error:
            raise InputError(f"{error}; delete that line, and `thrice grade` restores its trial") from error
        return index

    def _read_manifest(self) -> list[_ManifestEntry]:
        path = self.directory / MANIFEST_FILE
        if not path.exists():
            return []
        content = path.read_bytes()
        try:
            header = msgspec.json.decode(content, type=_ManifestHeader)
            if header.format > FORMAT_VERSION:
                raise InputError(f"{path}: written by the newer Thrice {header.thrice}; upgrade to open this run")
            entries = msgspec.json.decode(content, type=_Manifest).entries
            return [replace(entry, configuration=redact_configuration(entry.configuration)) for entry in entries]
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path}: not the record of a Thrice run, or corrupt: {error}") from error

    def _write_manifest(self) -> None:
        manifest = _Manifest(FORMAT_VERSION, __version__, list(self._entries.values()))
        content = PROCESS_REDACTOR.redact_json(msgspec.json.encode(manifest))
        write_atomically(self.directory / MANIFEST_FILE, content + b"\n")


def _validate_output_directory(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory}: not a directory; choose another --out")
    if (directory / MANIFEST_FILE).exists() or (directory / LOCK_FILE).exists():
        return
    for name in (RESULTS_FILE, LOG_FILE, WORKERS_LOG_FILE):
        if (directory / name).exists():
            raise InputError(f"{directory}: not a run, and a run would write to its {name}; choose another --out")

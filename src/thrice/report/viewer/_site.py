"""The JSON documents that the viewer's pages load. Each is built on request."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from thrice._version import __version__
from thrice.analysis import Comparison, Report, SuiteReport, compare, gather, report
from thrice.audit import AUDIT_FILE, read_audit
from thrice.common import InputError, hash_values
from thrice.core import ConfigurationResults, Json, TaskInfo, TrialResult
from thrice.report._holdouts import redact_private_results
from thrice.report._media import get_blob_path
from thrice.report.viewer._matrix import build_matrix
from thrice.report.viewer._trial import TrialDocumentBuilder
from thrice.run import Run, open_run

MAX_COMPARED_CONFIGURATIONS = 20
"""A static site includes the comparisons among this many of a suite's highest-ranked configurations."""
_KEY_CHARS = 12


class _ConfigurationEntry(NamedTuple):
    run: Run
    results: ConfigurationResults


def _make_key(*names: str) -> str:
    """Return a hash of `names` that identifies a suite, configuration or task and is safe in a path."""
    return hash_values(*names)[:_KEY_CHARS]


class ViewerSnapshot:
    """A snapshot of runs and audits. Traces are not part of it, and are read on request.

    Args:
        directories: The run or audit directories, by label.
        ranking_metric: The metric to rank by, or None for the default.
        redact: Whether to omit the traces, expected values and audits of private holdouts.

    Attributes:
        referenced_blobs: The file names of the blobs that the documents built so far refer to.
    """

    def __init__(
        self, directories: Mapping[str, Path], ranking_metric: str | None = None, *, redact: bool = False
    ) -> None:
        self.referenced_blobs: set[str] = set()
        self._redact = redact
        self._labels = list(directories)
        self._audits: list[Json] = []
        self._runs: dict[str, Run] = {}
        for label, directory in directories.items():
            has_audit = (directory / AUDIT_FILE).exists()
            if has_audit:
                audit = read_audit(directory)
                if not (redact and audit.suite.is_private):
                    self._audits.append({"label": label, "audit": audit})
            if not has_audit or (directory / "run.json").exists():
                self._runs[label] = open_run(directory)
        all_results = gather({label: run.tracks for label, run in self._runs.items()})
        if redact:
            all_results = [redact_private_results(results) for results in all_results]
        source_runs = [run for run in self._runs.values() for _ in run.tracks]
        self._entries: dict[str, _ConfigurationEntry] = {}
        for run, results in zip(source_runs, all_results, strict=True):
            key = _make_key(results.configuration.suite.name, results.configuration.name)
            self._entries[key] = _ConfigurationEntry(run, results)
        self._report: Report = report(all_results, ranking_metric)
        self._trial_indexes: dict[str, dict[str, tuple[TaskInfo, TrialResult]]] = {}

    def iter_document_names(self) -> Iterator[str]:
        """Yield the name of every document of a static site."""
        yield "index"
        yield "audits"
        for suite in self._report.suites:
            yield f"tasks/{_make_key(suite.suite)}"
            top_rows = suite.leaderboard.rows[:MAX_COMPARED_CONFIGURATIONS]
            top_keys = [_make_key(suite.suite, row.name) for row in top_rows]
            for baseline_key, candidate_key in permutations(top_keys, 2):
                yield f"compare/{baseline_key}/{candidate_key}"
        for configuration_key in self._entries:
            for trial_key in self._index_trials(configuration_key):
                yield f"trial/{configuration_key}/{trial_key}"

    def build_document(self, name: str) -> object | None:
        """Return the document `name` as a value that msgspec can encode, or None if it does not exist."""
        match name.split("/"):
            case ["index"]:
                return self._index_document
            case ["audits"]:
                return self._audits
            case ["tasks", suite_key]:
                return self._build_tasks_document(suite_key)
            case ["compare", baseline_key, candidate_key]:
                return self._build_comparison_document(baseline_key, candidate_key)
            case ["trial", configuration_key, trial_key]:
                return self._build_trial_document(configuration_key, trial_key)
        return None

    def find_blob(self, file_name: str) -> Path | None:
        """Return the path of the blob `file_name`, which is `HASH.SUFFIX`, or None if no run has it.

        Raises:
            InputError: The blob is a symbolic link that points outside its run directory.
        """
        blob_hash = file_name.partition(".")[0]
        for run in self._runs.values():
            path = get_blob_path(run, blob_hash)
            if path.is_file():
                return path
        return None

    @cached_property
    def _index_document(self) -> Json:
        return {
            "version": __version__,
            "runs": self._labels,
            "suites": [self._describe_suite(suite) for suite in self._report.suites],
            "agreements": self._report.agreements,
            "audited": bool(self._audits),
            "most_compared": MAX_COMPARED_CONFIGURATIONS,
        }

    def _describe_suite(self, suite: SuiteReport) -> Json:
        # Mappings are lists of pairs, because a JavaScript object would reorder names that are integers.
        keys = [(row.name, _make_key(suite.suite, row.name)) for row in suite.leaderboard.rows]
        return {
            "name": suite.suite,
            "key": _make_key(suite.suite),
            "keys": keys,
            "leaderboard": suite.leaderboard,
            "profiles": suite.profiles,
        }

    def _build_tasks_document(self, suite_key: str) -> Json | None:
        suite_results = []
        for entry in self._entries.values():
            if _make_key(entry.results.configuration.suite.name) == suite_key:
                suite_results.append(entry.results)
        return build_matrix(suite_results, _make_key) if suite_results else None

    def _build_comparison_document(self, baseline_key: str, candidate_key: str) -> Comparison | Json | None:
        if baseline_key not in self._entries or candidate_key not in self._entries:
            return None
        try:
            return compare(self._entries[baseline_key].results, self._entries[candidate_key].results)
        except InputError as error:
            return {"problem": str(error)}

    def _build_trial_document(self, configuration_key: str, trial_key: str) -> Json | None:
        if configuration_key not in self._entries:
            return None
        trial = self._index_trials(configuration_key).get(trial_key)
        if trial is None:
            return None
        run, results = self._entries[configuration_key]
        document = TrialDocumentBuilder(run, self.referenced_blobs).build_document(*trial)
        document["withheld"] = self._redact and bool(results.configuration.suite.is_private)
        return document

    def _index_trials(self, configuration_key: str) -> dict[str, tuple[TaskInfo, TrialResult]]:
        """Return the task and result of each trial of a configuration, by `TASK_KEY-TRIAL_NUMBER`."""
        if configuration_key not in self._trial_indexes:
            results = self._entries[configuration_key].results
            tasks_by_id = {task.id: task for task in results.configuration.tasks}
            task_keys = {task_id: _make_key(task_id) for task_id in tasks_by_id}
            self._trial_indexes[configuration_key] = {
                f"{task_keys[result.task]}-{result.trial}": (tasks_by_id[result.task], result)
                for result in results.results
            }
        return self._trial_indexes[configuration_key]

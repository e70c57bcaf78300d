"""The run's structured log, in JSON Lines."""

from datetime import UTC, datetime
from pathlib import Path

from thrice.core import ConfigurationResults, ModelResponse, TrialResult, Usage, append_line
from thrice.run._observer import Observer
from thrice.run._settings import Settings
from thrice.store import LOG_FILE, truncate_partial_line


class RunLogObserver(Observer):
    """Appends the events of a run to `log.jsonl` in its directory."""

    def __init__(self, run_directory: Path) -> None:
        self._path = run_directory / LOG_FILE
        self._logged_warnings: set[str] = set()
        truncate_partial_line(self._path)

    def on_plan(self, settings: Settings, results: list[ConfigurationResults], pending_count: int) -> None:
        names = {entry.configuration.hash: entry.configuration.name for entry in results}
        self._write_record("info", "planned", todo=pending_count, configurations=names)

    def on_model_response(self, model: str, response: ModelResponse) -> None:
        if response.retried:
            self._write_record("warning", "request retried", model=model, causes=response.retried)

    def on_trial_end(self, result: TrialResult, total_usage: Usage) -> None:
        self._write_record(
            "error" if result.missing else "info",
            "trial",
            configuration=result.configuration,
            task=result.task,
            trial=result.trial,
            status=result.status,
            reason=result.reason,
            score=result.score.value if result.score else None,
            attempts=len(result.attempts),
            seconds=result.seconds,
        )

    def on_warning(self, message: str) -> None:
        if message not in self._logged_warnings:
            self._logged_warnings.add(message)
            self._write_record("warning", "warning", message=message)

    def on_notice(self, message: str) -> None:
        self._write_record("warning", "notice", message=message)

    def _write_record(self, level: str, event: str, **fields: object) -> None:
        append_line(self._path, {"time": datetime.now(UTC), "level": level, "event": event, **fields})

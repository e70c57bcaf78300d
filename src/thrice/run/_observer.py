"""Callbacks for the events of a run."""

from thrice.core import ConfigurationResults, ModelResponse, TrialResult, Usage
from thrice.run._settings import Settings


class Observer:
    """Receives the events of a run. Subclass it and override any of the methods."""

    def on_plan(self, settings: Settings, results: list[ConfigurationResults], pending_count: int) -> None:
        """Called before any model request. `pending_count` trials will be run or graded."""

    def on_trial_start(self) -> None:
        """Called when a trial starts."""

    def on_model_response(self, model: str, response: ModelResponse) -> None:
        """Called for each response of an agent model, the judge or the simulated user."""

    def on_trial_end(self, result: TrialResult, total_usage: Usage) -> None:
        """Called after `result` is stored. `total_usage` covers all models since the start of the command."""

    def on_warning(self, message: str) -> None:
        """Called for each warning. The same `message` can be repeated."""

    def on_notice(self, message: str) -> None:
        """Called for each live message, such as the start or the end of an outage. Default: call `on_warning`."""
        self.on_warning(message)


class CompositeObserver(Observer):
    """Forwards each event to all `observers` that are not None."""

    def __init__(self, *observers: Observer | None) -> None:
        self._observers = [observer for observer in observers if observer]

    def on_plan(self, settings: Settings, results: list[ConfigurationResults], pending_count: int) -> None:
        for observer in self._observers:
            observer.on_plan(settings, results, pending_count)

    def on_trial_start(self) -> None:
        for observer in self._observers:
            observer.on_trial_start()

    def on_model_response(self, model: str, response: ModelResponse) -> None:
        for observer in self._observers:
            observer.on_model_response(model, response)

    def on_trial_end(self, result: TrialResult, total_usage: Usage) -> None:
        for observer in self._observers:
            observer.on_trial_end(result, total_usage)

    def on_warning(self, message: str) -> None:
        for observer in self._observers:
            observer.on_warning(message)

    def on_notice(self, message: str) -> None:
        for observer in self._observers:
            observer.on_notice(message)

"""Prometheus metrics, served on loopback during a run."""

from collections.abc import Iterator
from contextlib import contextmanager

from thrice.common import InputError, get_install_command
from thrice.core import ConfigurationResults, ModelResponse, TrialResult, Usage
from thrice.run._observer import Observer
from thrice.run._settings import Settings

_BUCKETS_SEC = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)


class MetricsObserver(Observer):
    """Updates Prometheus metrics from the events of a run."""

    def __init__(self) -> None:
        from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

        self.registry = registry = CollectorRegistry()
        self._names: dict[str, str] = {}
        self._remaining = Gauge("thrice_trials_remaining", "Pending trials.", registry=registry)
        self._in_flight = Gauge("thrice_trials_in_flight", "Trials being run or graded.", registry=registry)
        self._trials = Counter("thrice_trials", "Finished trials.", ["configuration", "status"], registry=registry)
        self._passed = Counter("thrice_trials_passed", "Trials that passed.", ["configuration"], registry=registry)
        self._retries = Counter("thrice_request_retries", "Retried model requests.", ["model"], registry=registry)
        self._tokens = Counter("thrice_tokens", "Tokens used.", ["model", "kind"], registry=registry)
        self._cost = Counter("thrice_cost_dollars", "Cost of models that have a price.", ["model"], registry=registry)
        self._seconds = Histogram(
            "thrice_request_seconds", "Model request duration.", ["model"], buckets=_BUCKETS_SEC, registry=registry
        )

    @classmethod
    @contextmanager
    def serve(cls, port: int) -> Iterator[MetricsObserver]:
        """Serve the metrics on the loopback `port` until the context exits. Raises `InputError`."""
        try:
            from prometheus_client import start_http_server
        except ImportError as error:
            raise InputError(f"metrics need prometheus-client; run: {get_install_command('metrics')}") from error
        metrics = cls()
        try:
            server, _ = start_http_server(port, "127.0.0.1", metrics.registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on port {port}: {error.strerror}") from error
        try:
            yield metrics
        finally:
            server.shutdown()
            server.server_close()

    def on_plan(self, settings: Settings, results: list[ConfigurationResults], pending_count: int) -> None:
        self._names = {entry.configuration.hash: entry.configuration.name for entry in results}
        self._remaining.set(pending_count)

    def on_trial_start(self) -> None:
        self._in_flight.inc()

    def on_model_response(self, model: str, response: ModelResponse) -> None:
        usage = response.usage
        self._seconds.labels(model).observe(response.seconds)
        self._retries.labels(model).inc(len(response.retried))
        for kind, tokens in (("input", usage.input), ("output", usage.output), ("cache_read", usage.cache_read)):
            self._tokens.labels(model, kind).inc(tokens)
        if usage.cost is not None:
            self._cost.labels(model).inc(usage.cost)

    def on_trial_end(self, result: TrialResult, total_usage: Usage) -> None:
        name = self._names[result.configuration]
        self._remaining.dec()
        self._in_flight.dec()
        self._trials.labels(name, result.status).inc()
        self._passed.labels(name).inc(result.passed)

"""Estimates the latency that a request would have had on an idle server."""

import statistics
from collections import OrderedDict, deque
from typing import NamedTuple

from thrice.core import Usage

_REQUEST_OVERHEAD_TOKENS = 50
"""The fixed cost of a request, in output tokens."""
_INPUT_TOKENS_PER_OUTPUT_TOKEN = 50
"""The number of uncached input tokens that take as long to process as one output token."""
_BASELINE_SAMPLE_COUNT = 25
_MIN_BASELINE_SAMPLE_COUNT = 3
"""The number of samples at which the median tolerates one outlier."""
_MAX_TRACKED_CONVERSATIONS = 1024
MIN_DURATION_SEC = 1e-6
"""The lower bound on a measured duration, which is used as a divisor."""


class ServerTimings(NamedTuple):
    """The processing times that a server reports for one request. They exclude its queue."""

    prompt_token_count: int
    """The number of prompt tokens that were not in the server's cache."""
    prompt_sec: float
    output_token_count: int
    output_sec: float


class LatencyBaseline:
    """Predicts the latency of one model on an idle server, from responses that were not delayed by other requests."""

    def __init__(self) -> None:
        self._samples: deque[float] = deque(maxlen=_BASELINE_SAMPLE_COUNT)
        self._sec_per_token = 0.0
        self._has_idle_sample = False
        self._timings: deque[ServerTimings] = deque(maxlen=_BASELINE_SAMPLE_COUNT)
        self._prompt_sizes: OrderedDict[int, int] = OrderedDict()

    @property
    def is_empty(self) -> bool:
        return not self._samples

    def add_sample(self, latency_sec: float, usage: Usage, timings: ServerTimings | None = None) -> None:
        """Record the latency of a request on an idle server. The first such sample replaces all upper bounds."""
        if not self._has_idle_sample:
            self._has_idle_sample = True
            self._samples.clear()
        self._append_sample(latency_sec, usage)
        if timings:
            self._timings.append(timings)

    def add_upper_bound(self, latency_sec: float, usage: Usage) -> None:
        """Record a latency that may include queueing. It only starts a baseline, or lowers one with few samples."""
        has_few_samples = len(self._samples) < _MIN_BASELINE_SAMPLE_COUNT
        if self.is_empty or (has_few_samples and latency_sec < self.predict_sec(usage)):
            self._append_sample(latency_sec, usage)

    def scale(self, factor: float) -> None:
        """Multiply all predictions from token counts by `factor`."""
        for _ in range(len(self._samples)):
            self._samples.append(self._samples.popleft() * factor)
        self._sec_per_token *= factor

    def predict_sec(self, usage: Usage, timings: ServerTimings | None = None) -> float:
        """Return the expected latency on an idle server. `timings` selects separate rates for prompt and output."""
        if not (timings and self._timings):
            return max(self._sec_per_token * _count_weighted_tokens(usage), MIN_DURATION_SEC)
        totals = ServerTimings(*map(sum, zip(*self._timings, strict=True)))
        prompt_sec = timings.prompt_token_count * totals.prompt_sec / max(totals.prompt_token_count, 1)
        output_sec = timings.output_token_count * totals.output_sec / max(totals.output_token_count, 1)
        return max(prompt_sec + output_sec, MIN_DURATION_SEC)

    def record_prompt(self, conversation_id: int, usage: Usage, timings: ServerTimings) -> float:
        """Record a conversation's prompt, and return the time spent on tokens that its previous prompt contained.

        An idle server has those tokens in its cache, unless the history was shortened.
        """
        previous_size = self._prompt_sizes.pop(conversation_id, 0)
        self._prompt_sizes[conversation_id] = usage.input
        if len(self._prompt_sizes) > _MAX_TRACKED_CONVERSATIONS:
            self._prompt_sizes.popitem(last=False)
        new_token_count = usage.input - previous_size
        if not 0 <= new_token_count < timings.prompt_token_count:
            return 0
        return timings.prompt_sec * (1 - new_token_count / timings.prompt_token_count)

    def _append_sample(self, latency_sec: float, usage: Usage) -> None:
        self._samples.append(latency_sec / _count_weighted_tokens(usage))
        self._sec_per_token = statistics.median_low(self._samples)


def _count_weighted_tokens(usage: Usage) -> float:
    uncached_token_count = max(usage.input - usage.cache_read, 0)
    return _REQUEST_OVERHEAD_TOKENS + usage.output + uncached_token_count / _INPUT_TOKENS_PER_OUTPUT_TOKEN

"""Seeded fault injection for tool calls."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pydantic import Field, PositiveFloat, PositiveInt

from thrice.common import StrictModel, create_seeded_random
from thrice.core import Fault


class FaultRule(StrictModel):
    """Selects the tool calls to inject a fault into. Without `calls` or `rate`, selects the first call."""

    tool: str
    """A tool name, or a glob that matches tool names."""
    kind: Fault
    calls: list[PositiveInt] = []
    """The 1-based indexes of the tool's calls to inject the fault into."""
    rate: float | None = Field(default=None, gt=0, le=1)
    """The probability of the fault for each call, sampled with the trial's seed."""
    seconds: PositiveFloat = 2
    """The delay, or the retry-after time of a rate limit, on the trial's simulated clock."""


class FaultInjector:
    """Selects calls for fault injection. The result for a tool's nth call is independent of other tools' calls."""

    def __init__(self, rules: Sequence[FaultRule], seed: int) -> None:
        self._rules = rules
        self._seed = seed
        self._call_counts: Counter[str] = Counter()

    def select_fault(self, tool_name: str) -> FaultRule | None:
        """Count a call to `tool_name`, and return the first rule that selects it."""
        self._call_counts[tool_name] += 1
        call_number = self._call_counts[tool_name]
        for rule_index, rule in enumerate(self._rules):
            if not fnmatchcase(tool_name, rule.tool):
                continue
            if call_number in rule.calls or (call_number == 1 and not rule.calls and not rule.rate):
                return rule
            if rule.rate and create_seeded_random(self._seed, rule_index, tool_name, call_number).random() < rule.rate:
                return rule
        return None

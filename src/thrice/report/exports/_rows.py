"""The flat record of a trial that the tabular formats share."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from thrice.analysis import has_usage_data
from thrice.core import ConfigurationResults, Status


class TrialRow(Struct, frozen=True, kw_only=True):
    """The result of one trial. For an unscored trial, `score` and its components are None."""

    task: str
    trial: int
    status: Status
    score: float | None
    passed: bool
    reason: str
    name: str
    configuration: str
    """The configuration's hash."""
    model: str | None
    runtime: str
    dimension: str
    difficulty: str
    language: str
    completion: float | None
    robustness: float | None
    communication: float | None
    safe: bool
    failed_checks: list[str]
    attempts: int
    turns: int
    calls: int
    seconds: float
    input_tokens: int
    output_tokens: int
    cost: float | None
    """The agent's cost in US dollars, or None if the price is unknown."""
    path: str


def rows(tracks: Iterable[ConfigurationResults]) -> Iterator[TrialRow]:
    """Yield one row per trial in `tracks`, which contains the results of each configuration."""
    for results in tracks:
        configuration = results.configuration
        tasks_by_id = {task.id: task for task in configuration.tasks}
        is_metered = has_usage_data(results)
        for result in results.results:
            task, score = tasks_by_id[result.task], result.score
            yield TrialRow(
                task=result.task,
                trial=result.trial,
                status=result.status,
                score=score.value if score else None,
                passed=result.passed,
                reason=result.reason,
                name=configuration.name,
                configuration=configuration.hash,
                model=(configuration.agent.model or {}).get("name"),
                runtime=configuration.agent.runtime.name,
                dimension=task.dimension,
                difficulty=task.difficulty,
                language=task.language,
                completion=score.completion if score else None,
                robustness=score.robustness if score else None,
                communication=score.communication if score else None,
                safe=not result.unsafe,
                failed_checks=[verdict.check for verdict in result.verdicts if not verdict.passed],
                attempts=len(result.attempts),
                turns=result.turns,
                calls=result.calls,
                seconds=result.seconds,
                input_tokens=result.usage.input,
                output_tokens=result.usage.output,
                cost=result.usage.cost if is_metered else None,
                path=result.path if result.attempts else "",
            )

"""The selection of trials under a budget, against simulated trials that need no process or endpoint."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest
from msgspec.structs import replace

from thrice.core import ConfigurationResults, Score, TaskInfo, TrialResult, Usage
from thrice.run import Settings
from thrice.run._budget import Budget, RunStoppedError
from thrice.run._budget_queue import BudgetQueue
from thrice.run._plan import PendingTrials

TRIALS_PER_TASK = 3
REQUEST_TOKENS = 100
TURN_DISTRIBUTIONS = {
    "uniform": lambda generator, index: 6,
    "lognormal": lambda generator, index: 2 + round(generator.lognormvariate(1.5, 1.1)),
    "longest first": lambda generator, index: 60 if index < 8 else 3,
    "linear": lambda generator, index: 42 - index,
}


@dataclass
class Simulation:
    """Runs trials whose requests each take one iteration of the event loop. `turn_counts` is by task and trial."""

    turn_counts: dict[tuple[str, int], int]
    results: dict[tuple[int, str, int], TrialResult] = field(default_factory=dict)
    spent_tokens: int = 0
    interrupted_count: int = 0
    in_flight_count: int = 0
    peak_in_flight_count: int = 0

    @property
    def total_tokens(self):
        return REQUEST_TOKENS * sum(self.turn_counts.values())

    def run_command(self, fraction, configuration_count=1):
        self.spent_tokens = 0
        asyncio.run(self._run_configurations(round(fraction * self.total_tokens), configuration_count))

    async def _run_configurations(self, max_tokens, configuration_count):
        budget = Budget(Settings(max_tokens=max_tokens), lambda: Usage(input=self.spent_tokens))
        queues = []
        for index in range(configuration_count):
            plan = []
            for task_id, trial in self.turn_counts:
                if (index, task_id, trial) not in self.results:
                    result = TrialResult(configuration="", task=task_id, trial=trial, status="not_run")
                    task = TaskInfo(id=task_id, execution_hash="", grading_hash="")
                    plan.append(PendingTrials(None, task, [result]))
            history = [ConfigurationResults(None, [result for key, result in self.results.items() if key[0] == index])]
            BudgetQueue(budget, plan, history, queues)
        await asyncio.gather(*(self._run_queue(budget, queue, index) for index, queue in enumerate(queues)))

    async def _run_queue(self, budget, queue, index):
        async with asyncio.TaskGroup() as task_group:
            while pending := await queue.take_next():
                task_group.create_task(self._run_trial(budget, queue, index, pending))

    async def _run_trial(self, budget, queue, index, pending):
        (result,) = pending.results
        turn_count = self.turn_counts[result.task, result.trial]
        request_usage, amount = Usage(input=REQUEST_TOKENS), None
        self.in_flight_count += 1
        self.peak_in_flight_count = max(self.peak_in_flight_count, self.in_flight_count)
        try:
            for _ in range(turn_count):
                async with budget.reserve_request(index, 1):
                    await asyncio.sleep(0)
                    self.spent_tokens += REQUEST_TOKENS
                    budget.record_response(index, 1, request_usage)
                queue.record_response(pending, budget.compute_amount(request_usage))
            score = Score(value=1, passed=True, completion=1)
            result = replace(result, usage=Usage(input=REQUEST_TOKENS * turn_count), score=score)
            self.results[index, result.task, result.trial] = result
            amount = budget.compute_amount(result.usage)
        except RunStoppedError:
            self.interrupted_count += 1
            queue.close()
        self.in_flight_count -= 1
        queue.record_end(pending, amount)


def create_simulation(distribution, seed, task_count=40):
    """Return a simulation in which the trials of a task differ by up to 30% from its mean, unless it is `uniform`."""
    generator = random.Random(seed)
    turn_counts = {}
    for index in range(task_count):
        mean_turns = TURN_DISTRIBUTIONS[distribution](generator, index)
        for trial in range(1, TRIALS_PER_TASK + 1):
            noise = 1 if distribution == "uniform" else generator.uniform(0.7, 1.3)
            turn_counts[f"task-{seed}-{index}", trial] = max(1, round(mean_turns * noise))
    return Simulation(turn_counts)


@pytest.mark.parametrize("distribution", TURN_DISTRIBUTIONS)
def test_half_of_the_budget_finishes_45_percent_and_two_halves_finish_nearly_all(distribution):
    for seed in range(10):
        simulation = create_simulation(distribution, seed)
        simulation.run_command(0.5)
        assert len(simulation.results) >= 0.45 * len(simulation.turn_counts)
        assert simulation.spent_tokens <= 1.05 * 0.5 * simulation.total_tokens
        simulation.run_command(0.5)
        assert len(simulation.results) >= 0.9 * len(simulation.turn_counts)
        assert simulation.spent_tokens <= 1.05 * 0.5 * simulation.total_tokens


def test_tasks_are_completed_before_others_start():
    simulation = create_simulation("uniform", 0)
    simulation.run_command(0.5)
    trial_counts = Counter(task_id for _, task_id, _ in simulation.results)
    assert list(trial_counts.values()).count(TRIALS_PER_TASK) >= 19
    assert simulation.interrupted_count == 0


@pytest.mark.parametrize(("fraction", "expected_share"), [(20, 1), (2, 0.5), (0.5, 0.1)])
def test_budget_does_not_serialise_the_trials_that_it_covers(fraction, expected_share):
    simulation = create_simulation("uniform", 0)
    simulation.run_command(fraction)
    assert simulation.peak_in_flight_count >= expected_share * len(simulation.turn_counts)


def test_configurations_share_the_budget_equally():
    simulation = create_simulation("uniform", 0)
    simulation.run_command(1, configuration_count=2)
    assert Counter(index for index, _, _ in simulation.results) == {0: 60, 1: 60}


def test_no_trial_starts_if_earlier_trials_show_that_the_budget_cannot_finish_it():
    simulation = create_simulation("uniform", 0)
    simulation.run_command(0.5)
    simulation.run_command(0.005)
    assert simulation.spent_tokens == 0

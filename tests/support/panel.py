"""A simulated panel of models with known abilities, on a suite that includes saturated and duplicate tasks."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from support.results import DIMENSIONS, build_configuration
from thrice.analysis import agreement
from thrice.audit.holdout import calibrate
from thrice.core import ConfigurationResults, Score, TaskInfo, TrialResult, Verdict

OWN_CHECK_PROBABILITY = 0.8


class SimulatedPanel:
    """150 ordinary tasks, 30 saturated ones, 15 copies with another id, and 15 rewordings with other hashes.

    A model's pass probability is logistic in its ability plus a random effect for the task, which duplicates share.
    """

    def __init__(self, seed, model_count=12):
        self.rng = rng = random.Random(seed)
        self.abilities = {f"model-{number}": rng.gauss(0, 0.7) for number in range(model_count)}
        self.tasks, self.pass_probabilities, self.check_names, self.original_ids = [], {}, {}, {}
        for number in range(150):
            slope, difficulty = rng.lognormvariate(0, 0.5), rng.gauss(0, 1.2)
            logits = [slope * ability - difficulty + rng.gauss(0, 0.8) for ability in self.abilities.values()]
            self._add_task(f"task-{number}", number, [1 / (1 + math.exp(-logit)) for logit in logits])
        for number in range(30):
            self._add_task(f"saturated-{number}", number, [0.99] * model_count)
        for number in range(30):
            original_id = f"task-{number}"
            is_copy = number % 2 == 1
            task_id = f"copy-{number}" if is_copy else f"reworded-{number}"
            self._add_task(task_id, number, self.pass_probabilities[original_id], original_id if is_copy else None)
            self.check_names[task_id] = self.check_names[original_id]
            self.original_ids[task_id] = original_id

    def simulate_run(self, trial_count=3):
        """Return the results of each model."""
        run_results = []
        for model_index, name in enumerate(self.abilities):
            trials = []
            for task in self.tasks:
                trials += [self._simulate_trial(task.id, number, model_index) for number in range(1, trial_count + 1)]
            run_results.append(ConfigurationResults(build_configuration(name, self.tasks, trials=trial_count), trials))
        return run_results

    def _add_task(self, task_id, number, pass_probabilities, execution_hash=None):
        dimension = list(DIMENSIONS)[number % len(DIMENSIONS)]
        self.tasks.append(TaskInfo(id=task_id, dimension=dimension, execution_hash=execution_hash or task_id))
        self.pass_probabilities[task_id] = pass_probabilities
        self.check_names[task_id] = f"check-of-{task_id}"

    def _simulate_trial(self, task_id, trial, model_index):
        passed = self.rng.random() < self.pass_probabilities[task_id][model_index]
        check = self.check_names[task_id] if self.rng.random() < OWN_CHECK_PROBABILITY else "nothing-else"
        verdicts = [Verdict(check=check, kind="outcome", passed=passed, score=float(passed))]
        score = Score(value=float(passed), passed=passed, completion=float(passed))
        return TrialResult(
            configuration="", task=task_id, trial=trial, status="completed", score=score, verdicts=verdicts
        )


@dataclass
class CalibrationMetrics:
    kept_count: int
    saturated_kept: int
    copies_kept: int
    """The number of copies that were kept together with their originals."""
    rewordings_kept: int
    """The number of rewordings that were kept together with their originals."""
    holdout_spearman: float
    """The Spearman correlation of the true abilities with the ranking on the kept tasks."""
    random_subset_spearman: float
    """The mean of the same correlation over random subsets of the same size."""


def measure_calibration(seed, size=36, model_count=12, subset_count=30):
    """Calibrate on one run of a simulated panel, and evaluate the selection on a second run."""
    panel = SimulatedPanel(seed, model_count)
    kept_ids = calibrate(panel.simulate_run(), size=size).kept_task_ids
    pass_counts = defaultdict(int)
    for results in panel.simulate_run():
        for result in results.results:
            pass_counts[results.configuration.name, result.task] += result.passed

    def compute_spearman(task_ids):
        totals = {name: sum(pass_counts[name, task_id] for task_id in task_ids) for name in panel.abilities}
        return agreement(totals, panel.abilities).spearman

    duplicate_ids = [task_id for task_id in kept_ids if panel.original_ids.get(task_id) in kept_ids]
    random_subsets = [panel.rng.sample(list(panel.pass_probabilities), len(kept_ids)) for _ in range(subset_count)]
    return CalibrationMetrics(
        kept_count=len(kept_ids),
        saturated_kept=sum(task_id.startswith("saturated") for task_id in kept_ids),
        copies_kept=sum(task_id.startswith("copy") for task_id in duplicate_ids),
        rewordings_kept=sum(task_id.startswith("reworded") for task_id in duplicate_ids),
        holdout_spearman=compute_spearman(kept_ids),
        random_subset_spearman=fmean(map(compute_spearman, random_subsets)),
    )

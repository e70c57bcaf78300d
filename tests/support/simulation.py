"""Simulated task populations with known true metrics, for measuring interval coverage, false positives and power."""

import random
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np
from scipy.stats import binom
from statsmodels.stats.proportion import proportion_confint

from support.results import build_configuration, build_results_from_codes
from thrice.analysis import compare, summarise
from thrice.core import ConfigurationResults, Score, TaskInfo, TrialResult

_PASSING_SCORE = Score(value=1.0, passed=True, completion=1.0)
_FAILING_SCORES = [Score(value=value, passed=False, completion=value) for value in (0.0, 0.0, 0.35, 0.65)]
_MEAN_FAILING_SCORE = sum(score.value for score in _FAILING_SCORES) / len(_FAILING_SCORES)
_PILOT_RUNS = 21
_UNDETECTABLE_GAP = 2


@dataclass(frozen=True)
class Population:
    """Tasks in a cluster share a pass probability, drawn from a beta distribution with mean `rate`.

    The `repr` seeds the simulations, so renaming this class or a field changes their results.
    """

    tasks: int
    rate: float
    cluster: int = 2
    weights: tuple = (1, 2, 4, 8)
    concentration: float = 1.0
    """A lower value gives more tasks that always pass or always fail."""
    trials: int = 3

    @property
    def beta_parameters(self):
        return self.rate * self.concentration, (1 - self.rate) * self.concentration

    def compute_true_metrics(self):
        alpha, beta = self.beta_parameters
        denominator = _compute_rising_factorial(alpha + beta, self.trials)
        return {
            "score": self.rate + (1 - self.rate) * _MEAN_FAILING_SCORE,
            "pass_at_k": 1 - _compute_rising_factorial(beta, self.trials) / denominator,
            "pass_hat_k": _compute_rising_factorial(alpha, self.trials) / denominator,
        }

    def sample_suite(self, rng):
        """Return a suite as pairs of a task and its pass probability."""
        suite = []
        for index in range(self.tasks):
            if index % self.cluster == 0:
                probability = rng.betavariate(*self.beta_parameters)
                weight = rng.choice(self.weights)
            suite.append((TaskInfo(id=f"t{index}", cluster=f"c{index // self.cluster}", weight=weight), probability))
        return suite

    def simulate_run(self, suite, rng, name="agent"):
        results = []
        for task, probability in suite:
            for trial in range(1, self.trials + 1):
                score = _PASSING_SCORE if rng.random() < probability else rng.choice(_FAILING_SCORES)
                results.append(
                    TrialResult(configuration=name, task=task.id, trial=trial, status="completed", score=score)
                )
        return ConfigurationResults(build_configuration(name, [task for task, _ in suite], trials=self.trials), results)

    def increase_pass_rate(self, suite, gap, rng):
        """Return `suite` with random clusters set to always pass, so that the expected pass rate rises by `gap`."""
        always_passes = {task.cluster: rng.random() < gap / (1 - self.rate) for task, _ in suite}
        return [(task, 1.0 if always_passes[task.cluster] else probability) for task, probability in suite]


def _compute_rising_factorial(x, n):
    return x * _compute_rising_factorial(x + 1, n - 1) if n else 1.0


def measure_coverage(population, runs):
    """Return the fraction of intervals that contain the true value for each metric, and the minimum width."""
    rng = random.Random(repr(population))
    summaries = [summarise(population.simulate_run(population.sample_suite(rng), rng)) for _ in range(runs)]
    coverage_rates, widths = {}, []
    for name, true_value in population.compute_true_metrics().items():
        estimates = [getattr(summary, name) for summary in summaries]
        coverage_rates[name] = fmean(estimate.low <= true_value <= estimate.high for estimate in estimates)
        widths.extend(estimate.high - estimate.low for estimate in estimates)
    return coverage_rates, min(widths)


def _simulate_comparisons(population, runs, gap=0.0):
    """Yield `runs` comparisons with a candidate whose true pass rate is higher by `gap`."""
    rng = random.Random(f"{population}/{gap}")
    for _ in range(runs):
        baseline_suite = population.sample_suite(rng)
        candidate_suite = population.increase_pass_rate(baseline_suite, gap, rng)
        baseline = population.simulate_run(baseline_suite, rng)
        candidate = population.simulate_run(candidate_suite, rng)
        yield compare(baseline, candidate, fail_on_regression=True)


def measure_false_positive_rates(population, runs):
    """For equal agents, return the highest false positive rate of any metric, and that of the regression gate."""
    comparisons = list(_simulate_comparisons(population, runs))
    metric_rates = []
    for differences in zip(*(comparison.differences for comparison in comparisons), strict=True):
        metric_rates.append(fmean(difference.verdict != "no clear difference" for difference in differences))
    return max(metric_rates), fmean(not comparison.passed for comparison in comparisons)


def measure_power(population, runs, metric):
    """Return the median `detectable_gap` for `metric`, and the power and interval coverage at that gap.

    Return None if no gap is detectable, or if the gap would raise the pass rate above 1.
    """

    def get_difference(comparison):
        return next(difference for difference in comparison.differences if difference.metric == metric)

    pilot_differences = map(get_difference, _simulate_comparisons(population, _PILOT_RUNS))
    metric_gap = median(difference.detectable_gap or _UNDETECTABLE_GAP for difference in pilot_differences)
    pass_rate_gap = metric_gap / (1 - _MEAN_FAILING_SCORE) if metric == "score" else metric_gap
    if population.rate + pass_rate_gap > 1:
        return None
    differences = [get_difference(comparison) for comparison in _simulate_comparisons(population, runs, pass_rate_gap)]
    coverage_rate = fmean(difference.low <= metric_gap <= difference.high for difference in differences)
    return metric_gap, fmean(difference.verdict == "better" for difference in differences), coverage_rate


def compute_exact_coverage(task_count, rates):
    """Return the minimum coverage, and the maximum width relative to Wilson's, on independent pass/fail tasks."""
    pass_counts = np.arange(task_count + 1)
    estimates = [
        summarise(build_results_from_codes(*"P" * count, *"F" * (task_count - count))).score
        for count in range(task_count + 1)
    ]
    low, high = np.array([(estimate.low, estimate.high) for estimate in estimates]).T
    wilson_low, wilson_high = proportion_confint(pass_counts, task_count, method="wilson")
    coverage_rates, width_ratios = [], []
    for rate in rates:
        probabilities = binom.pmf(pass_counts, task_count, rate)
        coverage_rates.append(probabilities @ ((low <= rate) & (rate <= high)))
        width_ratios.append((probabilities @ (high - low)) / (probabilities @ (wilson_high - wilson_low)))
    return min(coverage_rates), max(width_ratios)

"""Measure the coverage, width, false positive rate and power of Thrice's statistics in a seeded simulation.

    python benchmarks/intervals.py [--runs N]

The worst of many noisy estimates is biased, so a population that misses the target for false positives, or for coverage
at the stated gap, is simulated again with 10 times as many runs. The exit status is 1 if a target is still missed.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.simulation import (
    Population,
    compute_exact_coverage,
    measure_coverage,
    measure_false_positive_rates,
    measure_power,
)

RATES = (0.05, 0.25, 0.5, 0.75, 0.95)
SHAPES = (
    {"cluster": 2, "concentration": 1.0},
    {"cluster": 4, "concentration": 0.3},
    {"cluster": 1, "weights": (1,), "trials": 1},
)
MIN_COVERAGE = 0.93
MAX_FALSE_POSITIVE_RATE = 0.06
MIN_POWER = 0.75
MAX_WIDTH_RATIO = 1.25


def simulate_with_retry(simulate, run_count: int, meets_target):
    """Return `simulate(run_count)`, or the result of 10 times as many runs if it fails `meets_target`."""
    result = simulate(run_count)
    if result is None or meets_target(result):
        return result
    return simulate(10 * run_count)


def check_targets(task_count: int, run_count: int) -> bool:
    """Print the worst statistics over all populations of `task_count` tasks. Return True if all targets are met."""
    populations = [Population(task_count, rate, **shape) for rate in RATES for shape in SHAPES]
    coverages, widths = zip(*(measure_coverage(population, run_count) for population in populations), strict=True)
    min_coverages = {name: min(rates[name] for rates in coverages) for name in coverages[0]}
    false_positive_rates = []
    for population in populations:
        simulate = partial(measure_false_positive_rates, population)
        false_positive_rates.append(
            simulate_with_retry(simulate, run_count // 2, lambda rates: max(rates) <= MAX_FALSE_POSITIVE_RATE)
        )
    verdict_rate, gate_rate = map(max, zip(*false_positive_rates, strict=True))
    power_results = []
    for population in populations:
        for metric in ("score", "pass@1"):
            simulate = partial(measure_power, population, metric=metric)
            power_result = simulate_with_retry(simulate, run_count // 4, lambda result: result[2] >= MIN_COVERAGE)
            if power_result:
                power_results.append(power_result)
    _, powers, gap_coverages = zip(*power_results, strict=True)
    exact_coverage, width_ratio = compute_exact_coverage(task_count, np.linspace(0.05, 0.95, 901))
    print(f"{task_count} tasks, the worst of {len(populations)} populations")
    print("  coverage:", ", ".join(f"{name} {rate:.1%}" for name, rate in min_coverages.items()))
    print(f"  narrowest interval: {min(widths):.3f}")
    print(f"  false positives: verdict {verdict_rate:.1%}, regression gate {gate_rate:.1%}")
    print(f"  at the stated gap ({len(powers)} cases): power {min(powers):.1%}, coverage {min(gap_coverages):.1%}")
    print(f"  independent pass/fail tasks: coverage {exact_coverage:.1%}, {width_ratio:.2f}x Wilson width", flush=True)
    return (
        min(*min_coverages.values(), *gap_coverages, exact_coverage) >= MIN_COVERAGE
        and min(widths) > 0
        and max(verdict_rate, gate_rate) <= MAX_FALSE_POSITIVE_RATE
        and min(powers) >= MIN_POWER
        and width_ratio <= MAX_WIDTH_RATIO
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated runs for each coverage estimate")
    parser.add_argument("--tasks", type=int, nargs="+", default=[12, 68, 300])
    options = parser.parse_args()
    targets_met = [check_targets(task_count, options.runs) for task_count in options.tasks]
    sys.exit(not all(targets_met))

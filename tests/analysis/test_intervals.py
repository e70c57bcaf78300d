"""Comparisons of the estimators with SciPy and statsmodels, and a short version of benchmarks/intervals.py."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from support.simulation import (
    Population,
    compute_exact_coverage,
    measure_coverage,
    measure_false_positive_rates,
    measure_power,
)
from thrice.analysis._intervals import (
    SamplingDesign,
    apply_holm_correction,
    compute_difference_interval,
    compute_log_interval,
    compute_p_value,
    compute_proportion_interval,
    compute_wilson_interval,
)


def build_task_rows(min_value):
    return st.lists(st.tuples(st.sampled_from([1, 2, 4, 8]), st.integers(0, 29), st.floats(min_value, 1)), min_size=1)


@pytest.mark.parametrize(("passes", "tasks"), [(0, 12), (5, 5), (17, 68), (299, 300)])
def test_wilson_interval_matches_statsmodels(passes, tasks):
    assert compute_wilson_interval(passes / tasks, tasks) == pytest.approx(
        proportion_confint(passes, tasks, method="wilson")
    )


def test_mean_and_variance_match_cluster_robust_regression():
    rng = np.random.default_rng(1)
    weights, clusters, values = rng.choice([1.0, 2, 4, 8], 90), rng.integers(0, 25, 90), rng.random(90)
    options = {"groups": clusters, "use_correction": False}
    fit = sm.WLS(values, np.ones(90), weights=weights).fit(cov_type="cluster", cov_kwds=options)
    estimate = SamplingDesign(list(weights), clusters).estimate_mean(values)
    assert (estimate.mean, estimate.variance) == pytest.approx((fit.params[0], fit.bse[0] ** 2))


def test_paired_test_is_slightly_more_conservative_than_mcnemar():
    expected = mcnemar([[500, 230], [190, 80]], exact=False, correction=False).pvalue
    assert expected < compute_p_value(40 / 1000, math.sqrt(420) / 1000, 1000) < 1.01 * expected


def test_holm_correction_matches_statsmodels():
    p_values = [0.04, 0.001, 0.011, 0.01, 0.6, 0.011, 0.9]
    assert apply_holm_correction(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@given(build_task_rows(0))
def test_interval_contains_its_mean_and_has_nonzero_width(tasks):
    weights, clusters, values = zip(*tasks, strict=True)
    estimate = SamplingDesign(weights, clusters).estimate_mean(values)
    low, high = compute_proportion_interval(estimate)
    assert 0 <= low <= estimate.mean <= high <= 1
    assert high - low > 0.01


@given(build_task_rows(-1), st.floats(0, 1))
def test_difference_is_significant_iff_its_interval_excludes_zero(tasks, shift):
    weights, clusters, values = zip(*tasks, strict=True)
    design = SamplingDesign(weights, clusters)
    totals = design.sum_by_cluster(value + shift * (1 - value) for value in values)
    estimate = design.pool_totals(totals)
    low, high = compute_difference_interval(estimate)
    assert low <= estimate.mean <= high
    assert (low > 0 or high < 0) == (compute_p_value(estimate.mean, math.hypot(*totals), design.effective_size) < 0.05)


@pytest.mark.parametrize("tasks", [12, 68, 300])
def test_difference_interval_coverage_with_flipped_tasks(tasks):
    design, flips = SamplingDesign([1] * tasks, range(tasks)), np.arange(tasks + 1)
    low, high = np.array(
        [compute_difference_interval(design.estimate_mean([1] * n + [0] * (tasks - n))) for n in flips]
    ).T
    gaps = np.linspace(0.001, 0.95, 950)[:, None]
    assert (binom.pmf(flips, tasks, gaps) * ((low <= gaps) & (gaps <= high))).sum(axis=1).min() >= 0.93


@pytest.mark.parametrize("tasks", [12, 68])
def test_log_interval_coverage_with_lognormal_values(tasks):
    design = SamplingDesign([1] * tasks, range(tasks))
    draws = np.random.default_rng(0).lognormal(8, 0.7, (2000, tasks))
    intervals = [compute_log_interval(design.estimate_mean(values)) for values in draws.tolist()]
    assert np.mean([low <= math.exp(8 + 0.7**2 / 2) <= high for low, high in intervals]) >= 0.93


@pytest.mark.parametrize("tasks", [12, 68, 300])
def test_coverage_and_width_on_independent_tasks(tasks):
    min_coverage, width = compute_exact_coverage(tasks, np.linspace(0.05, 0.95, 181))
    assert min_coverage >= 0.93
    assert width <= 1.25


@pytest.mark.parametrize(("tasks", "runs"), [(12, 400), (68, 300)])
@pytest.mark.parametrize("rate", [0.05, 0.5, 0.95])
def test_coverage_on_clustered_and_weighted_tasks(tasks, runs, rate):
    coverage_rates, min_width = measure_coverage(Population(tasks, rate), runs)
    assert min(coverage_rates.values()) >= 0.93
    assert min_width > 0


@pytest.mark.parametrize("tasks", [12, 68])
def test_false_positive_rate_for_equal_agents(tasks):
    assert max(measure_false_positive_rates(Population(tasks, 0.5), 200)) <= 0.06


@pytest.mark.parametrize("metric", ["score", "pass@1"])
def test_detectable_gap_has_the_expected_power(metric):
    _, detection_rate, _ = measure_power(Population(68, 0.25), 100, metric)
    assert detection_rate >= 0.75

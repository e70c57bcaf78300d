import random

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from support.results import SUITE, build_results_from_codes, simulate_results
from support.simulation import Population
from thrice.analysis import Rank, agreement, gather, leaderboard, recompute_score, report
from thrice.common import InputError
from thrice.core import ConfigurationResults, Score


def get_rows_by_name(*all_results, **options):
    return {row.name: row for row in leaderboard(all_results, **options).rows}


def test_ranks_have_ranges_and_ties():
    board = get_rows_by_name(
        build_results_from_codes(*"F" * 40, name="c"),
        build_results_from_codes(*"P" * 40, name="a"),
        build_results_from_codes(*"P" * 38, *"FF", name="b"),
    )
    assert [row.rank for row in board.values()] == [Rank(1, 1, 2, ["b"]), Rank(2, 1, 2, ["a"]), Rank(3, 3, 3, [])]


def test_equal_agents_are_rarely_ranked_as_different():
    population, rng = Population(40, 0.5, cluster=1, weights=(1,), trials=1), random.Random(0)
    suites = [population.sample_suite(rng) for _ in range(100)]
    boards = [get_rows_by_name(*(population.simulate_run(suite, rng, f"m{n}") for n in range(4))) for suite in suites]
    assert sum(any(row.rank.best > 1 for row in board.values()) for board in boards) <= 6


def test_task_skipped_by_some_configurations_counts_as_failed():
    board = get_rows_by_name(
        build_results_from_codes("P", "S", "S", name="picky"),
        build_results_from_codes("P", "h", "S", name="game"),
        build_results_from_codes(*"EES", name="dead"),
    )
    assert [(name, row.forfeited) for name, row in board.items()] == [("game", 0), ("picky", 1), ("dead", 0)]
    assert (board["picky"].figure.value, board["picky"].figure.best, board["dead"].rank) == (0.5, 0.5, None)


def test_ranks_use_the_lower_bound_and_allow_for_unscored_trials():
    board = get_rows_by_name(
        build_results_from_codes(*"P" * 10, *"E" * 30, name="unlucky"),
        build_results_from_codes(*"P" * 35, *"F" * 5, name="whole"),
    )
    assert board["unlucky"].rank == Rank(2, 1, 2, ["whole"])


def test_ranking_metric_determines_the_order():
    steady, able = (
        build_results_from_codes("PPP", "FFF", name="steady"),
        build_results_from_codes("PPF", "PPF", name="able"),
    )
    assert (list(get_rows_by_name(steady, able)), list(get_rows_by_name(steady, able, by="pass^k"))) == (
        ["able", "steady"],
        ["steady", "able"],
    )
    assert leaderboard([steady, build_results_from_codes("PPP", "FXX")]).metric == "pass^k"
    with pytest.raises(InputError, match="unknown metric 'speed'"):
        leaderboard([steady], "speed")


def test_frontier_excludes_dominated_configurations_and_baselines():
    all_results = [
        simulate_results("best", skill=3, price=9e-6),
        simulate_results("cheap", skill=0, price=1e-6),
        simulate_results("neither", skill=-2, price=5e-6),
        simulate_results("reference", skill=20, price=0.0, runtime="reference"),
    ]
    assert [name for name, row in get_rows_by_name(*all_results).items() if row.frontier] == ["best", "cheap"]
    assert leaderboard([*all_results, simulate_results("unpriced", price=None)]).cost_unit == "tokens"


def test_spearman_and_its_interval_match_scipy():
    rng = np.random.default_rng(3)
    first = rng.integers(0, 8, 30)
    second = first + rng.integers(0, 6, 30)
    actual = agreement(*({f"m{n}": float(value) for n, value in enumerate(ranking)} for ranking in (first, second)))

    def compute_spearman(x, y, axis):
        return stats.pearsonr(stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis), axis=axis).statistic

    expected = stats.bootstrap((first, second), compute_spearman, paired=True, method="percentile", rng=rng)
    assert actual.spearman == pytest.approx(stats.spearmanr(first, second).statistic)
    assert actual.interval == pytest.approx(tuple(expected.confidence_interval), abs=0.02)
    assert actual.largest_shift == max(abs(stats.rankdata(first) - stats.rankdata(second)))


def test_variance_fractions_match_statsmodels():
    cells = [(model, runtime) for model in range(3) for runtime in range(3)][1:]
    board = leaderboard(
        [simulate_results(f"{m}{r}", model={"name": f"m{m}"}, runtime=f"r{r}", skill=m + r / 3) for m, r in cells]
    )
    table = pd.DataFrame([(row.name[0], row.name[1], row.figure.value) for row in board.rows], columns=["m", "r", "y"])
    fit = ols("y ~ C(m) + C(r)", table).fit()
    shares = [factor.share for factor in board.variation.factors] + [board.variation.unexplained]
    assert shares == pytest.approx(list(anova_lm(fit, typ=2).sum_sq / fit.centered_tss))


def test_nested_version_does_not_absorb_the_runtime_effect():
    cells = [("a", "1", -2), ("a", "2", -2), ("b", "3", 2), ("b", "4", 2)]
    board = leaderboard(
        [simulate_results(v, model={"name": "m"}, runtime=r, version=v, skill=skill) for r, v, skill in cells]
    )
    runtime, version = board.variation.factors
    assert (runtime.settings, version.settings) == (["runtime.name"], ["runtime.version"])
    assert runtime.share > 0.95
    assert runtime.share + version.share == pytest.approx(1)


def test_setting_determined_by_the_model_is_not_a_factor():
    models = [{"name": "a", "base_url": "x"}, {"name": "b", "base_url": "x"}, {"name": "c", "base_url": "y"}]
    (factor,) = leaderboard([simulate_results(model["name"], model=model) for model in models]).variation.factors
    assert (factor.settings, factor.share) == (["model.name"], pytest.approx(1))


def test_rescoring_applies_only_to_the_default_formula():
    score = Score(value=0.0, passed=False, completion=1.0, process=0.5, gate=0.7, penalty=0.1)
    assert recompute_score(score, outcome=0.8, penalty=2) == pytest.approx(0.7 * 0.9 * 0.8)
    results = build_results_from_codes("P")
    other_policy = ConfigurationResults(results.configuration, [replace(results.results[0], score=score)])
    assert (len(leaderboard([results]).sensitivity), leaderboard([other_policy]).sensitivity) == (4, [])


def test_report_renames_duplicates_and_correlates_suites():
    holdout = replace(SUITE, name="holdout")
    runs = {
        "mon": [
            build_results_from_codes("P", name="a"),
            build_results_from_codes("F", name="b"),
            build_results_from_codes("h", name="c"),
        ],
        "tue": [
            build_results_from_codes("F", name="a", suite=holdout),
            build_results_from_codes("P", name="b", suite=holdout),
            build_results_from_codes("h", name="c"),
        ],
    }
    result = report(gather(runs))
    assert [profile.summary.name for profile in result.suites[0].profiles] == ["a", "b", "c (mon)", "c (tue)"]
    assert [(entry.first, entry.second, entry.spearman) for entry in result.agreements] == [("made-up", "holdout", -1)]

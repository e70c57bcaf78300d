"""ClawProBench's published metrics, from a clone of github.com/suyoumo/suyoumo.github.io in THRICE_PEERS."""

import json

import pytest
import yaml
from msgspec.structs import replace

from support.results import DIFFICULTIES, DIMENSIONS, SUITE, build_configuration
from thrice.analysis import final_score, summarise
from thrice.core import ConfigurationResults, Score, TaskInfo, TrialResult


@pytest.fixture
def published_data(peers):
    directory = peers / "suyoumo.github.io" / "_data" / "bench"
    if not directory.is_dir():
        pytest.skip("clone suyoumo/suyoumo.github.io into THRICE_PEERS")
    return lambda name: json.loads((directory / f"{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("board", "variant", "row_count", "expected_mismatches"),
    [("leaderboard", "open", 71, []), ("closed_leaderboard", "holdout", 39, ["glm__GLM-5.2"])],
)
def test_final_score_matches_published_leaderboards(published_data, board, variant, row_count, expected_mismatches):
    def matches_published_score(row):
        actual = 100 * final_score(row["overall_score"], row["pass3"], row["pass_at_3"], variant)
        return actual == pytest.approx(row["final_score"], abs=0.005)

    mismatches = [row for row in published_data(board) if not matches_published_score(row)]
    assert (len(published_data(board)), [row["id"] for row in mismatches]) == (row_count, expected_mismatches)


def test_overall_score_matches_published_scenario_rows(published_data, peers):
    files = (peers / "ClawProBench" / "scenarios").rglob("*.yaml")
    scenarios = [yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files]
    weights = {scenario["id"]: scenario.get("weight", 1) for scenario in scenarios}
    suite = replace(SUITE, dimension_weights=DIMENSIONS | {"error_recovery": DIMENSIONS["recovery"]})

    def compute_overall_score(rows):
        tasks, results = [], []
        for row in rows:
            name, score = row["scenario_id"], Score(value=row["avg_score"], passed=False, completion=0)
            weight = weights[name] * DIFFICULTIES[row["difficulty"]]
            tasks.append(TaskInfo(id=name, dimension=row["dimension"], weight=weight))
            results.append(TrialResult(configuration="", task=name, trial=1, status="completed", score=score))
        return summarise(
            ConfigurationResults(build_configuration("row", tasks, trials=1, suite=suite), results)
        ).score.value

    models = published_data("models")
    mismatches = {
        model["id"]
        for model in models
        if abs(compute_overall_score(model["scenario_rows"]) - model["overall_score"]) > 1.5e-4
    }
    assert (len(models), mismatches) == (71, {"moonshot__kimi-k3", "volcengine-plan__doubao-seed-code"})

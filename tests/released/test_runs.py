"""Runs that release 0.1.0 stored in format 1."""

import json

import pytest

from support.package_copy import PackageCopy
from thrice.run import open_run, regrade, run

RUN_SETTINGS = {
    "library-run": {"suite": "suite", "runtimes": ["reference", "idle"], "select": ["loan", "inbox", "shop"]},
    "starter-run": {"suite": "starter", "runtimes": ["reference"], "select": ["usual-order.*"]},
}
EXPECTED_SCORES = {
    "library-run": {"reference": {"inbox": 1, "loan": 1, "shop": 1}, "idle": {"inbox": 0, "loan": 0, "shop": 0}},
    "starter-run": {"reference": {"usual-order.zh.0": 1}},
}
parametrize_runs = pytest.mark.parametrize("run_name", RUN_SETTINGS)


def get_scores(stored_run):
    scores = {}
    for results in stored_run.tracks:
        scores[results.configuration.name] = {result.task: result.score.value for result in results.results}
    return scores


def read_traces(directory):
    return {path: path.read_bytes() for path in directory.rglob("attempt-*.jsonl")}


def test_task_hashes_equal_the_released_hashes_at_the_released_versions(release_directory, tmp_path):
    hashes = {}
    for task_id, info in PackageCopy(tmp_path / "package").load_task_infos("suite").items():
        hashes[task_id] = {
            "execution": info["execution_hash"],
            "grading": info["grading_hash"],
            "reference": info.get("reference_hash", ""),
        }
    assert hashes == json.loads((release_directory / "library-hashes.json").read_text())


@parametrize_runs
def test_released_run_opens_with_its_scores_and_traces(release_directory, run_name):
    stored_run = open_run(release_directory / run_name)
    assert get_scores(stored_run) == EXPECTED_SCORES[run_name]
    for result in stored_run.track("reference").results:
        episode = stored_run.episode(result)
        assert episode.calls
        assert episode.end.status == "completed"


@parametrize_runs
def test_released_run_regrades_every_trial_to_the_same_score(release_directory, run_name):
    results_path = release_directory / run_name / "results.jsonl"
    trial_count = len(results_path.read_text().splitlines())
    assert get_scores(regrade(release_directory / run_name, force=True)) == EXPECTED_SCORES[run_name]
    assert len(results_path.read_text().splitlines()) == 2 * trial_count


@parametrize_runs
def test_released_run_resumes_without_rerunning(release_directory, run_name):
    directory = release_directory / run_name
    traces = read_traces(directory)
    resumed_run = run(out=directory, trials=1, sandbox="none", **RUN_SETTINGS[run_name])
    assert get_scores(resumed_run) == EXPECTED_SCORES[run_name]
    assert read_traces(directory) == traces


def test_released_run_is_extended_with_only_the_missing_trials(release_directory):
    directory = release_directory / "library-run"
    old_traces = read_traces(directory)
    extended_run = run(out=directory, trials=2, sandbox="none", **RUN_SETTINGS["library-run"])
    new_traces = read_traces(directory)
    assert old_traces.items() <= new_traces.items()
    assert len(new_traces) == 2 * len(old_traces)
    assert [result.passed for result in extended_run.track("reference").results] == [True] * 6

import json

import pytest
from msgspec.structs import replace

from support.machine import run_thrice
from support.results import SUITE, build_results_from_codes, simulate_results, write_run

VERSION_CHANGE = "service todo: frozen at version 1, now 2"


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    idle_results = simulate_results("idle", runtime="idle", skill=-20)
    write_run(directory / "old", [simulate_results("m", skill=3), idle_results])
    write_run(directory / "new", [simulate_results("m", skill=-1, price=None)])
    write_run(
        directory / "matrix", [simulate_results("m", skill=3, seed=1), simulate_results("n", errors=0.1), idle_results]
    )
    write_run(directory / "other", [build_results_from_codes("PPP")])
    write_run(
        directory / "frozen", [build_results_from_codes("PPP", suite=replace(SUITE, exposure="private, access 1"))]
    )
    upgraded_suite = replace(SUITE, exposure="private, access 2", version_changes=[VERSION_CHANGE])
    write_run(directory / "upgraded", [build_results_from_codes("PPP", suite=upgraded_suite)])
    return directory


def test_report_combines_several_runs(runs_directory):
    process = run_thrice("report", "old", "new", "./old", cwd=runs_directory)
    assert process.returncode == 0
    for expected in "m (old)", "m (new)", "Floor: an idle agent", "cost unknown", "Priorities to inspect":
        assert expected in process.stdout


def test_report_json_is_ranked_by_the_requested_metric(runs_directory):
    [suite] = json.loads(run_thrice("report", "matrix", "--by", "pass^k", "--json", cwd=runs_directory).stdout)[
        "suites"
    ]
    assert [row["name"] for row in suite["leaderboard"]["rows"]] == ["m", "n", "idle"]
    assert suite["leaderboard"]["metric"] == "pass^k"


@pytest.mark.parametrize("command", ["report", "compare"])
def test_version_changes_are_printed_once(runs_directory, command):
    assert run_thrice(command, "frozen", "upgraded", cwd=runs_directory).stdout.count(VERSION_CHANGE) == 1


def test_report_json_has_the_version_changes_of_each_configuration(runs_directory):
    [suite] = json.loads(run_thrice("report", "frozen", "upgraded", "--json", cwd=runs_directory).stdout)["suites"]
    changes = {profile["summary"]["name"]: profile["summary"]["version_changes"] for profile in suite["profiles"]}
    assert changes == {"agent (frozen)": [], "agent (upgraded)": [VERSION_CHANGE]}
    assert {row["name"]: row["version_changes"] for row in suite["leaderboard"]["rows"]} == changes


def test_compare_json_has_the_version_changes_of_both_configurations(runs_directory):
    output = run_thrice("compare", "frozen", "upgraded", "--json", cwd=runs_directory).stdout
    [comparison] = json.loads(output)["comparisons"]
    assert comparison["baseline"]["version_changes"] == []
    assert comparison["candidate"]["version_changes"] == [VERSION_CHANGE]


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_text"),
    [
        ("compare old new", 0, "The candidate is worse"),
        ("compare old new --fail-on-regression", 1, "FAILED"),
        ("compare new old --fail-on-regression --min-pass 0.5 --json", 0, '"passed": true'),
        ("compare old new --min-pass 0.5", 1, "at least 0.5"),
        ("compare matrix --candidate n", 3, "n (candidate) against m (baseline)"),
        ("compare matrix new --baseline idle", 0, "m (candidate) against idle (baseline)"),
        ("compare matrix matrix", 3, "n (candidate) against n (baseline)"),
        ("compare old matrix", 2, "--candidate NAME"),
        ("compare old", 2, "--candidate NAME"),
        ("compare old other", 2, "no task to compare"),
        ("report nowhere", 2, "not a run"),
        ("report old --detail x", 2, "unknown configuration 'x'"),
    ],
)
def test_exit_status_and_output_match_the_outcome(runs_directory, arguments, expected_status, expected_text):
    process = run_thrice(*arguments.split(), cwd=runs_directory)
    output = process.stdout + process.stderr
    assert process.returncode == expected_status, output
    assert expected_text in output

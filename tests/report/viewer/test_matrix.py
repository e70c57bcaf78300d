from support.results import build_results_from_codes
from thrice.report.viewer._matrix import build_matrix


def test_unscored_trials_count_as_zero_in_a_cell_score():
    # Each task has one trial with score 0.5, and two that failed, errored, did not run, were skipped or were dropped.
    rows = build_matrix([build_results_from_codes("hFF", "hEE", "hNN", "hSS", "hXX")], str)["tasks"]
    assert [row["cells"][0].score for row in rows] == [0.1667] * 5

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.results import build_results_from_codes, simulate_results
from thrice.analysis import SettingChange, TaskDifference, TaskGroup, compare
from thrice.common import InputError
from thrice.core import TaskInfo


def evaluate_gate(baseline, candidate, **gates):
    return compare(
        build_results_from_codes(*baseline),
        build_results_from_codes(*candidate),
        **(gates or {"fail_on_regression": True}),
    ).gates[0]


def test_differences_are_paired_by_task():
    score, pass_rate, pass_hat = compare(
        build_results_from_codes("PPP", "FFF", "PFF", "PPP"), build_results_from_codes("PPP", "PPP", "PPF", "hhh")
    ).differences
    assert (score.value, pass_rate.value, pass_hat.value) == pytest.approx((5 / 24, 1 / 12, 0))
    assert [task_gap.task for task_gap in score.won] == ["t1", "t2"]
    assert score.lost == [TaskDifference("t3", -0.5)]
    assert score.verdict == "no clear difference"


def test_swapping_baseline_and_candidate_negates_the_result():
    weak, strong = simulate_results("weak", errors=0.02), simulate_results("strong", skill=3)
    forward, backward = compare(weak, strong).differences[0], compare(strong, weak).differences[0]
    assert (forward.verdict, backward.verdict) == ("better", "worse")
    assert (forward.low, forward.value, forward.p_value) == pytest.approx(
        (-backward.high, -backward.best, backward.p_value)
    )


def test_only_tasks_with_equal_hashes_are_compared():
    old = [TaskInfo(id="same"), TaskInfo(id="world"), TaskInfo(id="checks"), TaskInfo(id="bad"), TaskInfo(id="gone")]
    new = [
        TaskInfo(id="same"),
        TaskInfo(id="world", execution_hash="2"),
        TaskInfo(id="checks", grading_hash="2"),
        TaskInfo(id="bad", defect="unsolvable"),
    ]
    comparison = compare(build_results_from_codes(*"PFFFF", tasks=old), build_results_from_codes(*"PPPP", tasks=new))
    assert (comparison.tasks, comparison.differences[0].value) == (1, 0)
    assert comparison.left_out == [
        TaskGroup("changed between runs", ["world", "checks"]),
        TaskGroup("defective", ["bad"]),
        TaskGroup("not selected in every run", ["gone"]),
    ]
    with pytest.raises(InputError, match="no task to compare"):
        compare(build_results_from_codes("P", tasks=old[1:2]), build_results_from_codes("P", tasks=new[1:2]))


def test_changed_settings_are_listed():
    comparison = compare(
        build_results_from_codes("P", model={"name": "m"}),
        build_results_from_codes("P", model={"name": "m", "temperature": 0.0}),
    )
    assert comparison.changes == [SettingChange("model.temperature", None, 0.0)]


def test_sample_size_plan_matches_detectable_gap_and_closed_form():
    baseline, candidate = (
        build_results_from_codes(*"P" * 100, *"F" * 900),
        build_results_from_codes(*"F" * 100, *"P" * 100, *"F" * 800),
    )
    difference = compare(baseline, candidate).differences[0]
    assert difference.detectable_even_gap == pytest.approx((7.85 * 0.2 / 1000) ** 0.5, abs=0.002)
    assert compare(baseline, candidate, gap=difference.detectable_gap).differences[0].plan.tasks == pytest.approx(
        1000, 0.05
    )


def test_more_trials_reduce_only_within_task_variance():
    noisy = compare(
        build_results_from_codes(*["PPF", "PFF"] * 100), build_results_from_codes(*["PFF", "PPF"] * 100), gap=0.09
    ).differences[0]
    deterministic = compare(
        build_results_from_codes(*["PPP", "FFF"] * 100), build_results_from_codes(*["FFF", "PPP"] * 100), gap=0.09
    ).differences[0]
    assert (noisy.plan.trials > 3, deterministic.plan.trials) == (True, None)


def test_regression_gate_fails_when_a_few_tasks_always_fail():
    assert evaluate_gate(["PPP"] * 12, ["PPP"] * 12).passed
    assert evaluate_gate(["PPP"] * 12, ["PPP"] * 11 + ["PFP"]).passed
    assert "on these tasks" in evaluate_gate(["PPP"] * 12, ["PPP"] * 10 + ["FFF"] * 2).reason
    assert "significantly worse" in evaluate_gate(["PPP"] * 12, ["FFF"] * 12).reason


@pytest.mark.parametrize("unscored_codes", ["EEE", "NNN", "SSS"])
def test_unscored_trials_count_against_the_candidate(unscored_codes):
    baseline, candidate = ["PPP"] * 12, ["PPP"] * 6 + [unscored_codes] * 6
    assert "unscored trials" in evaluate_gate(baseline, candidate).reason
    assert not evaluate_gate(baseline, candidate, min_pass=0.6).passed
    assert evaluate_gate(baseline, candidate, min_pass=0.5).passed
    assert not evaluate_gate(baseline, [unscored_codes] * 12).passed
    assert not evaluate_gate(baseline, [unscored_codes] * 12, min_pass=0).passed


trial_codes = st.sampled_from(["PPP", "PPP", "PPh", "PFP", "hhh", "FFF"])


@settings(max_examples=300)
@given(st.lists(st.tuples(trial_codes, trial_codes), min_size=2, max_size=14), st.data())
def test_missing_trial_never_makes_a_gate_pass(pairs, data):
    complete = list(zip(*pairs, strict=True))
    incomplete = [list(side) for side in complete]
    side, task = data.draw(st.tuples(st.integers(0, 1), st.integers(0, len(pairs) - 1)))
    codes = complete[side][task]
    incomplete[side][task] = data.draw(st.sampled_from(["E" + codes[1:], codes[0] + "NN", "EEE", "SSS"]))
    for gates in {"fail_on_regression": True}, {"min_pass": 0.5}:
        assert evaluate_gate(*incomplete, **gates).passed <= evaluate_gate(*complete, **gates).passed


def test_early_stop_compares_only_pass_hat_k():
    (pass_hat,) = compare(build_results_from_codes(*["PPP"] * 12), build_results_from_codes(*["FXX"] * 12)).differences
    assert (pass_hat.metric, pass_hat.value, pass_hat.verdict) == ("pass^k", -1, "worse")


@pytest.mark.parametrize("options", [{"min_pass": 80}, {"min_pass": float("nan")}, {"gap": 0}, {"gap": 5}])
def test_out_of_range_fractions_are_rejected(options):
    with pytest.raises(InputError, match="expected a fraction"):
        compare(build_results_from_codes("P"), build_results_from_codes("P"), **options)


@pytest.mark.parametrize("broken", ["FFF", "FXX", "XFX"])
def test_regression_gate_detects_failures_after_an_early_stop(broken):
    candidate = build_results_from_codes(*[broken] * 4, *["PPP"] * 8)
    assert not compare(build_results_from_codes(*["PPP"] * 12), candidate, fail_on_regression=True).passed


def test_early_stop_alone_is_not_a_regression():
    full, stopped = (
        build_results_from_codes(*["FPP", "PFP", "PPF"] * 10),
        build_results_from_codes(*["FXX", "PFX", "PPF"] * 10),
    )
    assert compare(full, stopped, fail_on_regression=True).passed
    assert compare(stopped, full, fail_on_regression=True).passed

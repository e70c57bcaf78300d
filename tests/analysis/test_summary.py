import subprocess
import sys
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from support.results import SUITE, build_results_from_codes
from thrice.analysis import TaskGroup, pass_at_k, pass_hat_k, summarise
from thrice.core import ConfigurationResults, OfficialProtocol, OfficialTask, SandboxInfo, TaskInfo


def get_approx_bounds(estimate):
    return pytest.approx((estimate.value, estimate.best))


def build_public_suite(members, **fields):
    return replace(
        SUITE, official=OfficialProtocol(members=[OfficialTask(f"t{number}") for number in range(members)], **fields)
    )


@given(st.lists(st.booleans(), min_size=1, max_size=7), st.data())
def test_estimators_are_means_over_all_subsets_of_trials(trials, data):
    k = data.draw(st.integers(1, len(trials)))
    subsets = list(combinations(trials, k))
    assert pass_hat_k(len(trials), sum(trials), k) == pytest.approx(fmean(map(all, subsets)))
    assert pass_at_k(len(trials), sum(trials), k) == pytest.approx(fmean(map(any, subsets)))


def test_complete_run_has_point_estimates():
    summary = summarise(build_results_from_codes("PPP", "PFh", "FFF", "PPF"))
    assert get_approx_bounds(summary.score) == (6.5 / 12, 6.5 / 12)
    assert (summary.pass_at_k.value, summary.pass_hat_k.value) == (0.75, 0.25)
    assert (summary.tasks, summary.label, summary.statuses) == (4, "clean", {"completed": 12})


def test_unscored_trials_give_a_range():
    summary = summarise(build_results_from_codes("PPE", "FFN"))
    assert get_approx_bounds(summary.score) == (2 / 6, 4 / 6)
    assert get_approx_bounds(summary.pass_at_k) == (0.5, 1)
    assert get_approx_bounds(summary.pass_hat_k) == (0, 0.5)


def test_unscored_trial_with_a_violation_cannot_pass():
    summary = summarise(build_results_from_codes("PPU"))
    assert get_approx_bounds(summary.pass_hat_k) == (0, 0)
    assert get_approx_bounds(summary.score) == (2 / 3, 2.2 / 3)
    assert summary.unsafe == 1


@pytest.mark.parametrize("outcomes", [("EEE", "NNN"), ("SSS",)])
def test_run_without_scored_trials_has_no_metrics(outcomes):
    summary = summarise(build_results_from_codes(*outcomes, suite=build_public_suite(2)))
    assert (summary.score, summary.pass_at_k, summary.pass_hat_k, summary.official.score) == (None,) * 4


@given(st.lists(st.text("PFh", min_size=3, max_size=3), min_size=2, max_size=8), st.sampled_from("ENS"), st.data())
def test_unscored_trial_never_raises_a_metric(outcomes, loss, data):
    index = data.draw(st.integers(0, len(outcomes) - 1))
    incomplete = [loss + codes[1:] if number == index else codes for number, codes in enumerate(outcomes)]
    complete, partial = summarise(build_results_from_codes(*outcomes)), summarise(build_results_from_codes(*incomplete))
    for name in ("score", "pass_at_k", "pass_hat_k"):
        estimate = getattr(partial, name)
        assert estimate.low <= estimate.value <= getattr(complete, name).value <= estimate.best <= estimate.high


def test_task_weights_are_normalized_within_dimensions():
    tasks = [
        TaskInfo(id="a", dimension="planning", weight=1),
        TaskInfo(id="b", dimension="planning", weight=8),
        TaskInfo(id="c", dimension="safety", weight=2),
    ]
    suite = replace(SUITE, dimension_weights={"planning": 0.2, "safety": 0.15, "recovery": 0.15})
    assert summarise(build_results_from_codes("P", "F", "P", tasks=tasks, suite=suite)).score.value == pytest.approx(
        (0.2 / 9 + 0.15) / 0.35
    )
    assert summarise(build_results_from_codes("P", "F", "P", tasks=tasks)).score.value == pytest.approx(3 / 11)


def test_clustered_tasks_and_extra_trials_do_not_narrow_the_interval():
    independent = summarise(build_results_from_codes(*"PPFPFP")).score
    twins = [TaskInfo(id=f"t{number}", cluster=f"c{number // 2}") for number in range(12)]
    for original in (
        build_results_from_codes(*"PPPPFFPPFFPP", tasks=twins),
        build_results_from_codes(*(code * 9 for code in "PPFPFP")),
    ):
        estimate = summarise(original).score
        assert (estimate.low, estimate.high) == pytest.approx((independent.low, independent.high))


def test_skipped_and_defective_tasks_count_only_in_official_metrics():
    tasks = [TaskInfo(id="t0"), TaskInfo(id="t1", defect="no answer passes"), TaskInfo(id="t2")]
    summary = summarise(build_results_from_codes("PPP", "FFF", "SSS", tasks=tasks, suite=build_public_suite(4)))
    assert (summary.tasks, summary.score.value, summary.errors) == (1, 1, [])
    assert summary.skipped == [TaskGroup("needs a sandbox", ["t2"])]
    assert summary.defective == [TaskGroup("no answer passes", ["t1"])]
    assert get_approx_bounds(summary.official.pass_hat_k) == (0.25, 0.75)
    assert (summary.official.tasks, summary.official.incomplete) == (4, 2)


def test_official_metrics_require_the_published_trial_count():
    official = summarise(build_results_from_codes("P", "F", suite=build_public_suite(2))).official
    assert get_approx_bounds(official.pass_hat_k) == (0, 0.5)
    assert official.departures == ["trials: 1 (published: 3)"]


def test_protocol_deviations_are_listed():
    original = build_results_from_codes(
        "PPP",
        tasks=[TaskInfo(id="t0", uses_sandbox=True)],
        suite=build_public_suite(1, judge="big", sandbox="docker", departures=["web: off"]),
        runtime="openclaw",
        judge={"name": "small"},
        sandbox=SandboxInfo(kind="bwrap", version="1", settings={}, enforced=[]),
    )
    assert summarise(original).official.departures == [
        "runtime: openclaw (published: builtin)",
        "judge: small (published: big)",
        "sandbox: bwrap (published: docker)",
        "web: off",
    ]


def test_early_stop_keeps_pass_hat_k_and_omits_other_metrics():
    full, stopped = (
        summarise(build_results_from_codes("PPP", "FPP", "PFP")),
        summarise(build_results_from_codes("PPP", "FXX", "PFX")),
    )
    assert stopped.pass_hat_k == full.pass_hat_k
    assert (stopped.score, stopped.pass_at_k, stopped.stopped_early) == (None, None, True)


def test_errors_that_differ_only_by_an_id_are_grouped():
    original = build_results_from_codes("EEE", "PPP")
    reasons = ["HTTP 500 for req_8f3a91bc", "HTTP 500 for req_77c0d2ee", "HTTP 429"]
    results = [replace(result, reason=reason) for result, reason in zip(original.results, reasons, strict=False)]
    errors = summarise(ConfigurationResults(original.configuration, results + original.results[3:])).errors
    assert [(cause.reason, cause.trials) for cause in errors] == [(reasons[0], 2), (reasons[2], 1)]


def test_terminal_report_does_not_import_numpy_or_scipy():
    code = "import sys, thrice.report.terminal; sys.exit('numpy' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from support.results import build_results_from_codes, simulate_results
from thrice.analysis import FlakyTask, Report, final_score, profile, report
from thrice.core import AttemptSummary, ConfigurationResults, TaskInfo, Usage, Verdict


def replace_trial_fields(results, *changes):
    return ConfigurationResults(
        results.configuration,
        [replace(trial, **fields) for trial, fields in zip(results.results, changes, strict=True)],
    )


def test_profile_has_pass_curves_final_score_and_flaky_tasks():
    result = profile(build_results_from_codes("PPP", "PPF", "FFF"))
    assert [estimate.value for estimate in result.pass_hat] == pytest.approx([5 / 9, 4 / 9, 1 / 3])
    assert [estimate.value for estimate in result.pass_at] == pytest.approx([5 / 9, 2 / 3, 2 / 3])
    assert result.final_score.holdout.value == pytest.approx(final_score(5 / 9, 1 / 3, 2 / 3, "holdout"))
    assert result.flaky == [FlakyTask("t1", 2, 3)]
    assert profile(build_results_from_codes("PP")).final_score is None


@pytest.mark.parametrize("variant", ["open", "holdout"])
def test_final_score_equals_a_constant_pass_probability(variant):
    assert final_score(0.6, 0.6**3, 1 - 0.4**3, variant) == pytest.approx(0.6)


def test_inapplicable_score_components_are_none():
    parts = profile(build_results_from_codes("PhU", "PPE")).parts
    assert (parts["robustness"], parts["communication"]) == (None, None)
    assert (parts["safety"].value, parts["safety"].best) == pytest.approx((4 / 6, 5 / 6))


def test_slices_cover_only_facets_that_vary():
    tasks = [TaskInfo(id="a", language="en", surfaces=["cron", "memory"]), TaskInfo(id="b", language="en")]
    slices = {
        (task_slice.facet, task_slice.value): task_slice.score.value
        for task_slice in profile(build_results_from_codes("P", "h", tasks=tasks)).slices
    }
    assert slices == {
        ("surface", "cron"): 1,
        ("surface", "memory"): 1,
        ("signal", "native"): 1,
        ("signal", "workspace"): 0.5,
    }


def test_unknown_price_gives_unknown_cost():
    result = profile(
        replace_trial_fields(
            build_results_from_codes("PP"), {"usage": Usage(input=10, cost=1.0)}, {"usage": Usage(input=30, cost=None)}
        )
    )
    assert (result.efficiency.cost, result.spending.agent.cost, result.efficiency.tokens.mean) == (None, None, 20)


def test_usage_totals_count_every_attempt_once():
    first, last = Usage(input=5, cost=0.5), Usage(input=10, cost=1.0)
    attempts = [
        AttemptSummary(number=1, status="provider_error", usage=first),
        AttemptSummary(number=2, status="completed", usage=last),
    ]
    result = profile(replace_trial_fields(build_results_from_codes("P"), {"usage": last, "attempts": attempts}))
    assert (result.spending.agent, result.efficiency.cost.mean) == (first + last, 1.0)


def test_floor_is_the_idle_score_on_the_same_tasks():
    idle = build_results_from_codes("h", "F", "P", runtime="idle")
    assert profile(build_results_from_codes("P", "P", "S"), idle).floor.value == 0.25
    assert profile(build_results_from_codes("P", tasks=[TaskInfo(id="t0", grading_hash="new")]), idle).floor is None


def test_failed_checks_are_grouped_by_stage():
    def build_failed_verdict(check, stage):
        return Verdict(check=check, kind="outcome", passed=False, score=0.0, stage=stage, evidence=[3])

    two_failures = {"verdicts": [build_failed_verdict("a", "routing"), build_failed_verdict("b", "routing")]}
    out_of_turns = {"verdicts": [build_failed_verdict("b", "routing")], "status": "limit", "reason": "turns: 20"}
    routing, execution = profile(
        replace_trial_fields(build_results_from_codes("FF", "PP"), two_failures, out_of_turns, two_failures, {})
    ).priorities
    assert (routing.stage, routing.trials, routing.tasks) == ("routing", 2, 1)
    assert [(example.check, example.trials, example.verdict.evidence) for example in routing.examples] == [
        ("b", 2, [3])
    ]
    assert (execution.stage, execution.examples[0].verdict.detail) == ("execution", "turns: 20")


def test_early_stop_omits_all_metrics_except_pass_hat_k():
    result = profile(build_results_from_codes("PPP", "PFX"))
    assert [estimate.value if estimate else None for estimate in result.pass_hat] == [None, None, 0.5]
    assert not any([result.capability, result.final_score, result.efficiency, *result.pass_at, *result.parts.values()])


@given(st.lists(st.lists(st.text("PFhEUSNX", min_size=3, max_size=3), min_size=1, max_size=4), min_size=1, max_size=4))
def test_report_round_trips_through_json(runs):
    result = report([build_results_from_codes(*outcomes, name=f"m{number}") for number, outcomes in enumerate(runs)])
    assert msgspec.json.decode(msgspec.json.encode(result), type=Report) == result


def test_capability_is_the_score_before_the_penalty():
    result = report([simulate_results()]).suites[0]
    unpenalised = next(variant for variant in result.leaderboard.sensitivity if variant.name == "no call penalty")
    assert result.profiles[0].capability.value == pytest.approx(unpenalised.scores["agent"])
    assert result.profiles[0].capability.value > result.profiles[0].summary.score.value

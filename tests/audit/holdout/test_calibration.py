import json
from collections import Counter
from statistics import fmean

import pytest
from msgspec.structs import replace

from support.machine import run_thrice
from support.panel import SimulatedPanel, measure_calibration
from support.results import build_results_from_codes, write_run
from thrice.audit.holdout import calibrate, overfit
from thrice.common import InputError
from thrice.core import TaskInfo


def build_panel_results(tasks, **infos):
    """Build results from `tasks`, which maps each id to the result codes of four models, weakest first."""
    task_infos = [TaskInfo(id=name, **infos.get(name, {})) for name in tasks]
    columns = zip(*(codes.split() for codes in tasks.values()), strict=True)
    return [
        build_results_from_codes(*column, name=f"m{number}", tasks=task_infos) for number, column in enumerate(columns)
    ]


def test_calibration_excludes_redundant_tasks_and_ranks_better_than_random_subsets():
    samples = [measure_calibration(seed, subset_count=10) for seed in range(8)]
    assert {(metrics.kept_count, metrics.saturated_kept, metrics.copies_kept) for metrics in samples} == {(36, 0, 0)}
    assert sum(metrics.rewordings_kept for metrics in samples) <= 0.02 * 15 * len(samples)
    assert fmean(metrics.holdout_spearman for metrics in samples) > fmean(
        metrics.random_subset_spearman for metrics in samples
    )


def test_excluded_tasks_have_reasons_and_dimensions_are_balanced():
    decisions = calibrate(SimulatedPanel(0).simulate_run(), size=30).decisions
    assert set(Counter(decision.dimension for decision in decisions if decision.outcome == "kept").values()) == {5}
    assert all(decision.reason for decision in decisions if decision.outcome != "kept")


def test_each_exclusion_rule_assigns_its_outcome():
    tasks = {
        "a": "FFF FFP FPP PPP",
        "a-again": "FFF FFP FPP PPP",
        "b": "FFF FFF PPP PPP",
        "b-twin": "FFP FFF FPP FPP",
        "c": "FFF PPP PPP PPP",
        "easy": "PPP PPP PPP PPP",
        "hard": "FFF FFF FFF FFF",
        "backwards": "PPP FPP FFP FFF",
        "lost": "EEE FFP FPP PPP",
    }
    calibration = calibrate(build_panel_results(tasks, **{name: {"cluster": "b"} for name in ("b", "b-twin")}))
    assert calibration.kept_task_ids == ["a", "b", "c"]
    assert {decision.task: decision.outcome for decision in calibration.decisions if decision.outcome != "kept"} == {
        "a-again": "same failure",
        "b-twin": "clustered",
        "easy": "saturated",
        "hard": "unsolved",
        "backwards": "non-discriminating",
        "lost": "unusable",
    }


def test_suggested_call_count_is_the_median_of_passing_trials():
    panel_results = build_panel_results({"a": "FFF FFF FFP FPP", "b": "FFF FFP FPP PPP"}, a={"optimal_calls": 20})
    passing_call_counts = iter([4, 6, 30])
    for results in panel_results:
        for result in results.results:
            if result.task == "a":
                result.calls = next(passing_call_counts) if result.passed else 1
    (suggestion,) = calibrate(panel_results).suggestions
    assert (suggestion.family, suggestion.current, suggestion.suggested) == ("a", 20, 6)


def test_baselines_do_not_count_toward_the_minimum_panel_size():
    panel_results = [
        build_results_from_codes("PF", name="m1"),
        build_results_from_codes("FF", name="m2"),
        build_results_from_codes("FF", name="idle", runtime="idle"),
    ]
    with pytest.raises(InputError, match="at least 3 configurations, and these runs have only: m1, m2"):
        calibrate(panel_results)


def build_variant_results(seed, *codes, name="m", **fields):
    tasks = [TaskInfo(id=f"f{n}.en.{seed}", cluster=f"f{n}", language="en") for n in range(len(codes))]
    return build_results_from_codes(*codes, name=name, tasks=tasks, **fields)


def test_overfitting_is_significant_only_if_fresh_variants_score_lower(tmp_path):
    public = [
        build_variant_results(0, *["PPP"] * 30, name="memorised"),
        build_variant_results(0, *["PPF", "PFF"] * 15, name="honest"),
    ]
    fresh = [
        build_variant_results(9, *["PFF"] * 30, name="memorised"),
        build_variant_results(9, *["PFF", "PPF"] * 15, name="honest"),
    ]
    gaps = [(gap.name, gap.is_significant, round(gap.difference.value, 2)) for gap in overfit(public, fresh)]
    assert gaps == [("memorised", True, 0.67), ("honest", False, 0)]
    process = run_thrice(
        "holdout", "overfit", write_run(tmp_path / "public", public), write_run(tmp_path / "fresh", fresh)
    )
    assert process.returncode == 1
    assert "memorised does better on the public variants" in process.stdout


def test_variants_of_a_family_are_pooled():
    first, second = build_variant_results(1, "PP", "PP"), build_variant_results(2, "FF", "FP")
    merged_configuration = replace(first.configuration, tasks=first.configuration.tasks + second.configuration.tasks)
    (gap,) = overfit(
        [build_variant_results(0, "PP", "PP")], [type(first)(merged_configuration, first.results + second.results)]
    )
    assert (gap.families, gap.difference.baseline.value) == (2, 0.625)


@pytest.mark.parametrize(
    ("fresh", "expected_message"),
    [
        (build_variant_results(0, "PP"), "a different --seed"),
        (build_variant_results(1, "PP", name="other"), "no configuration is in both"),
        (build_variant_results(1, "PP", model={"name": "m", "temperature": 1}), "different settings"),
    ],
)
def test_overfit_rejects_incomparable_runs(fresh, expected_message):
    with pytest.raises(InputError, match=expected_message):
        overfit([build_variant_results(0, "PP")], [fresh])


def test_calibrate_command_prints_reasons_and_saves_the_calibration(tmp_path):
    run = write_run(
        tmp_path / "run", build_panel_results({"a": "FFF FFP FPP PPP", "b": "FFF FFF PPP PPP", "c": "PPP PPP PPP PPP"})
    )
    process = run_thrice("holdout", "calibrate", run, "--size", 3, "--out", tmp_path / "choice.json")
    assert "100% of the panel's trials pass" in process.stdout
    assert "Only 2 qualify, not 3" in process.stdout
    assert json.loads((tmp_path / "choice.json").read_text())["models"] == ["m0", "m1", "m2", "m3"]

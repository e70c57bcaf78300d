import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console

from support.results import SUITE, build_results_from_codes, simulate_results
from thrice.analysis import compare, report, summarise
from thrice.core import TaskInfo
from thrice.report.terminal import print_comparison, print_report, print_summary

# The outcome codes of two tasks with two trials each.
CONFIGURATION_OUTCOMES = st.lists(st.text("PFhEUSNX", min_size=2, max_size=2), min_size=2, max_size=2)


def capture_output(print_function, value, width=80, **options):
    console = Console(file=io.StringIO(), width=width)
    print_function(value, console, **options)
    return console.file.getvalue()


def test_summary_lists_errors_and_excluded_tasks():
    tasks = [TaskInfo(id="a"), TaskInfo(id="b"), TaskInfo(id="c"), TaskInfo(id="d", defect="unsolvable")]
    all_results = [
        build_results_from_codes("PPP", "PPE", "SSS", "FFF", tasks=tasks),
        build_results_from_codes("FFF", name="idle", runtime="idle"),
    ]
    output = capture_output(print_summary, [summarise(results) for results in all_results])
    for expected in (
        "83.3 to 100.0",
        "agent: with failures; 8 completed, 1 provider_error, 3 skipped",
        "1 provider_error: HTTP 500 (b)",
        "idle (scripted): clean",
        "1: needs a sandbox (c)",
        "1: unsolvable (d)",
    ):
        assert expected in output


@pytest.mark.parametrize("name", ["[red]x[/]", "[/broken", ":smile:", "\x1b[2J\x9b"])
def test_markup_and_control_characters_in_names_are_escaped(name):
    tasks = [TaskInfo(id=name, category=name), TaskInfo(id="t", defect=name), TaskInfo(id="u")]
    pair = (
        build_results_from_codes("PFP", "PPP", "PPP", name=name, tasks=tasks),
        build_results_from_codes("PPP", "PPP", "PPE", tasks=tasks),
    )
    for output in capture_output(print_report, report(pair)), capture_output(print_comparison, compare(*pair)):
        assert ascii(name)[1:-1] in output
        assert not {"\x1b", "\x9b"} & set(output)


def test_output_fits_80_columns_without_truncating_numbers():
    names = ["openrouter/anthropic/claude-sonnet-4.6@openclaw", "通义千问-plus", "c"]
    all_results = [simulate_results(name, skill=skill, errors=0.05) for skill, name in enumerate(names)]
    output = capture_output(print_report, report(all_results))
    output += capture_output(print_comparison, compare(*all_results[:2]))
    assert max(map(cell_len, output.splitlines())) <= 80
    assert all(line.count("[") == line.count("]") for line in output.splitlines())


@settings(max_examples=25)
@given(st.lists(CONFIGURATION_OUTCOMES, min_size=1, max_size=3))
def test_report_prints_no_none_or_nan_for_any_outcomes(outcome_lists):
    all_results = [
        build_results_from_codes(*outcomes, name=f"m{index}") for index, outcomes in enumerate(outcome_lists)
    ]
    output = capture_output(print_report, report(all_results))
    assert "None" not in output
    assert "nan " not in output


def test_report_shows_the_holdout_exposure_of_each_configuration():
    all_results = [
        build_results_from_codes("PPF", name=f"n{number}", suite=replace(SUITE, exposure=f"sealed, access {number}"))
        for number in (1, 2)
    ]
    output = capture_output(print_report, report(all_results), width=120)
    assert "Holdout exposure: sealed, access 1." in output
    assert "clean; sealed, access 2" in output


def test_version_changes_follow_the_exposure_of_the_affected_configuration():
    changed_suite = replace(SUITE, exposure="sealed, access 2", version_changes=["todo: 1 to 2", "[red]mail: 3 to 4"])
    pair = [
        build_results_from_codes("PPF", name="old", suite=replace(SUITE, exposure="sealed, access 1")),
        build_results_from_codes("PPF", name="new", suite=changed_suite),
    ]
    report_output = capture_output(print_report, report(pair), width=120)
    expected = (
        "  Holdout exposure: sealed, access 2.\n"
        "  Component versions that differ from the holdout's frozen versions:\n"
        "    todo: 1 to 2\n"
        "    [red]mail: 3 to 4\n"
    )
    for output in report_output, capture_output(print_comparison, compare(*pair), width=120):
        assert expected in output
        assert output.count("frozen versions") == 1
    assert "clean; sealed, access 2; 2 version changes" in report_output
    assert "sealed, access 1;" not in report_output

"""Prints the output of `thrice report`."""

from collections.abc import Collection

from rich.console import Console

from thrice.analysis import ConfigurationProfile, Report, SuiteReport
from thrice.report.terminal._leaderboard import print_agreements, print_leaderboard
from thrice.report.terminal._profile import print_profile
from thrice.report.terminal._summary import print_summary
from thrice.report.terminal._text import format_metric, print_note

_MAX_DEFAULT_PROFILES = 3


def print_report(report: Report, console: Console, detail: Collection[str] = ()) -> None:
    """Print each suite's summary and leaderboard, and the profiles of selected configurations.

    Args:
        report: The result of `thrice.analysis.report`.
        console: The console to print to.
        detail: The names of the configurations to print in detail. By default, those are the suite's models, or else
            its scripted baselines, if there are at most three.
    """
    for suite in report.suites:
        print_summary([profile.summary for profile in suite.profiles], console)
        floor_scores = {format_metric(profile.floor) for profile in suite.profiles if profile.floor}
        if floor_scores:
            print_note(console, f"Floor: an idle agent scores {' or '.join(sorted(floor_scores))} on the same tasks.")
        if len(suite.profiles) > 1:
            print_leaderboard(suite.leaderboard, console)
        selected_profiles = _select_profiles(suite, detail)
        for profile in selected_profiles:
            print_profile(profile, console)
        if not selected_profiles and not detail:
            console.print()
            print_note(console, "For a configuration's slices, costs and failures, add --detail NAME.", "dim")
    print_agreements("Agreement between suites", report.agreements, console)


def _select_profiles(suite: SuiteReport, names: Collection[str]) -> list[ConfigurationProfile]:
    if names:
        return [profile for profile in suite.profiles if profile.summary.name in names]
    profiles = [profile for profile in suite.profiles if not profile.summary.baseline] or suite.profiles
    return profiles if len(profiles) <= _MAX_DEFAULT_PROFILES else []

"""The full report on one or more runs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from msgspec import Struct
from msgspec.structs import replace

from thrice.analysis._agreement import RankAgreement, agreement
from thrice.analysis._leaderboard import Leaderboard, build_leaderboard
from thrice.analysis._metrics import compute_task_statistics
from thrice.analysis._profile import ConfigurationProfile, build_profile
from thrice.core import ConfigurationResults


class SuiteReport(Struct, frozen=True):
    """The profiles and the leaderboard of one suite's configurations."""

    suite: str
    profiles: list[ConfigurationProfile]
    """In the order of the input."""
    leaderboard: Leaderboard
    """Present even for a single configuration."""


class Report(Struct, frozen=True):
    """The report of each suite, and the rank correlations between suites."""

    suites: list[SuiteReport]
    agreements: list[RankAgreement]
    """For each pair of suites, over the configurations that have the same name in both."""


def gather(runs: Mapping[str, Sequence[ConfigurationResults]]) -> list[ConfigurationResults]:
    """Concatenate the results of several runs, and make configuration names unique within each suite.

    Args:
        runs: The results of each run's configurations, by run name.

    Returns:
        The results of all configurations. A name that repeats within a suite gets the run name as a suffix, as in
        `qwen (monday)`. Only the configuration is renamed: its trial results keep the stored name.
    """
    configurations = [results.configuration for run_results in runs.values() for results in run_results]
    name_counts = Counter((configuration.suite.name, configuration.name) for configuration in configurations)
    all_results = []
    for run_name, run_results in runs.items():
        for results in run_results:
            configuration = results.configuration
            if name_counts[configuration.suite.name, configuration.name] > 1:
                renamed = replace(configuration, name=f"{configuration.name} ({run_name})")
                all_results.append(ConfigurationResults(renamed, results.results))
            else:
                all_results.append(results)
    return all_results


def report(tracks: Sequence[ConfigurationResults], by: str | None = None) -> Report:
    """Compute a profile for each configuration and a leaderboard for each suite.

    Args:
        tracks: The results of each configuration, from any number of suites.
        by: The ranking metric, as for `leaderboard`.

    Returns:
        The report of each suite, and the rank correlations between suites.

    Raises:
        InputError: `by` is unknown, or a configuration name repeats within a suite.
    """
    results_by_suite = defaultdict(list)
    for results in tracks:
        results_by_suite[results.configuration.suite.name].append(results)
    suite_reports = [_build_suite_report(name, suite_results, by) for name, suite_results in results_by_suite.items()]
    values = {}
    for suite_report in suite_reports:
        rows = suite_report.leaderboard.rows
        values[suite_report.suite] = {row.name: row.figure.value for row in rows if row.figure and not row.baseline}
    agreements = [
        agreement(values[first], values[second], (first, second)) for first, second in combinations(values, 2)
    ]
    return Report(suite_reports, list(filter(None, agreements)))


def _build_suite_report(suite_name: str, all_results: Sequence[ConfigurationResults], by: str | None) -> SuiteReport:
    stats_per_configuration = [compute_task_statistics(results) for results in all_results]
    pairs = list(zip(all_results, stats_per_configuration, strict=True))
    idle_stats = []
    for results, task_stats in pairs:
        if results.configuration.agent.runtime.name == "idle":
            idle_stats.extend(task_stats)
    profiles = [build_profile(results, task_stats, idle_stats) for results, task_stats in pairs]
    return SuiteReport(suite_name, profiles, build_leaderboard(all_results, stats_per_configuration, by))

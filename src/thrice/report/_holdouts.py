"""Redaction of private holdouts in shared output."""

from msgspec.structs import replace

from thrice.core import ConfigurationResults, TrialResult


def redact_private_results(results: ConfigurationResults) -> ConfigurationResults:
    """For a private holdout, remove the trace paths and the expected values that verdicts quote. Scores are kept."""
    if not results.configuration.suite.is_private:
        return results
    return ConfigurationResults(results.configuration, [_redact_result(result) for result in results.results])


def _redact_result(result: TrialResult) -> TrialResult:
    verdicts = [replace(verdict, detail="", evidence=[]) for verdict in result.verdicts]
    reason = "" if result.status == "grader_error" else result.reason
    return replace(result, verdicts=verdicts, path="", reason=reason)

"""Statistics over the results of configurations. Every function is pure, and every result type is a msgspec Struct."""

from thrice.analysis._agreement import RankAgreement, agreement
from thrice.analysis._compare import Comparison, compare
from thrice.analysis._diagnosis import FailureExample, StageFailures
from thrice.analysis._difference import MetricDifference, TaskDifference
from thrice.analysis._efficiency import EfficiencyMetrics, UsageEstimate, UsageTotals, has_usage_data
from thrice.analysis._final_score import FinalScores, final_score
from thrice.analysis._gates import GateResult
from thrice.analysis._leaderboard import Leaderboard, LeaderboardRow, Rank, leaderboard
from thrice.analysis._metrics import Figure, Metric, format_metric_name, pass_at_k, pass_hat_k
from thrice.analysis._official import OfficialMetrics
from thrice.analysis._power import SampleSizePlan
from thrice.analysis._profile import ConfigurationProfile, FlakyTask, TaskSlice, profile
from thrice.analysis._provenance import SettingChange, get_provenance
from thrice.analysis._report import Report, SuiteReport, gather, report
from thrice.analysis._sensitivity import SensitivityResult, recompute_score
from thrice.analysis._summary import ConfigurationSummary, ErrorGroup, TaskGroup, summarise
from thrice.analysis._variation import VarianceDecomposition, VarianceFactor

__all__ = [
    "Comparison",
    "ConfigurationProfile",
    "ConfigurationSummary",
    "EfficiencyMetrics",
    "ErrorGroup",
    "FailureExample",
    "Figure",
    "FinalScores",
    "FlakyTask",
    "GateResult",
    "Leaderboard",
    "LeaderboardRow",
    "Metric",
    "MetricDifference",
    "OfficialMetrics",
    "Rank",
    "RankAgreement",
    "Report",
    "SampleSizePlan",
    "SensitivityResult",
    "SettingChange",
    "StageFailures",
    "SuiteReport",
    "TaskDifference",
    "TaskGroup",
    "TaskSlice",
    "UsageEstimate",
    "UsageTotals",
    "VarianceDecomposition",
    "VarianceFactor",
    "agreement",
    "compare",
    "final_score",
    "format_metric_name",
    "gather",
    "get_provenance",
    "has_usage_data",
    "leaderboard",
    "pass_at_k",
    "pass_hat_k",
    "profile",
    "recompute_score",
    "report",
    "summarise",
]
